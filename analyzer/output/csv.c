/* RFC 4180. Null is an empty field, and empty text is "". */
#include <csv.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/output/numbers.h"

static void write_text(const struct printer *printer, const char *text) {
    char *guarded = NULL;
    if (!printer->options.verbatim && *text && strchr("=+-@\t\r", *text))
        text = guarded = formatted("'%s", text);
    if (!*text || strpbrk(text, ",\"\r\n ;\t"))
        csv_fwrite(printer->stream, text, strlen(text));
    else
        fputs_unlocked(text, printer->stream);
    free(guarded);
}

static void end_field(const struct printer *printer, size_t column) {
    fputs_unlocked(column + 1 < printer->head->column_count ? "," : "\r\n", printer->stream);
}

static void begin(struct printer *printer) {
    for (size_t i = 0; i < printer->head->column_count; i++) {
        write_text(printer, printer->head->columns[i].name);
        end_field(printer, i);
    }
}

static void row(struct printer *printer, const struct value *values) {
    char number[NUMBER_BYTES];
    for (size_t i = 0; i < printer->head->column_count; i++) {
        if (values[i].type == VALUE_TEXT)
            write_text(printer, values[i].text);
        else if (values[i].type != VALUE_NULL)
            fputs_unlocked(exact_number(values[i], number), printer->stream);
        else if (printer->head->column_count == 1) /* readers skip an empty line */
            write_text(printer, "");
        end_field(printer, i);
    }
}

const struct format_functions csv_format = {begin, row, NULL, NULL};
