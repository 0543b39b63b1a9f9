/* GitHub-flavoured tables with every column under its own name, and reals to a readable length. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyzer/output/numbers.h"
#include "common/text.h"

static void write_text(FILE *stream, const char *text) {
    char *safe = printable(text);
    for (const char *c = safe; *c; c++) {
        bool within_word =
            c > safe && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        if (strchr("\\`*[]<>|~&$", *c) || (*c == '_' && !within_word))
            putc('\\', stream);
        putc(*c, stream);
    }
    free(safe);
}

static void begin(struct printer *printer) {
    const struct table_head *head = printer->head;
    if (head->title)
        fprintf(printer->stream, "%s### %s\n\n", printer->tables ? "\n" : "", head->title);
    for (size_t i = 0; i < head->column_count; i++) {
        fputs("| ", printer->stream);
        write_text(printer->stream, head->columns[i].name);
        putc(' ', printer->stream);
    }
    fputs("|\n", printer->stream);
    for (size_t i = 0; i < head->column_count; i++) {
        enum unit unit = head->columns[i].unit;
        bool is_quantity = unit != UNIT_NONE && unit != UNIT_KERNEL_NAME && unit != UNIT_PROSE;
        fputs(is_quantity ? "| ---: " : "| --- ", printer->stream);
    }
    fputs("|\n", printer->stream);
}

static void row(struct printer *printer, const struct value *values) {
    char number[NUMBER_BYTES];
    for (size_t i = 0; i < printer->head->column_count; i++) {
        struct value value = values[i];
        fputs("| ", printer->stream);
        if (value.type == VALUE_TEXT)
            write_text(printer->stream, value.text);
        else if (value.type == VALUE_INTEGER)
            fputs(exact_number(value, number), printer->stream);
        else if (value.type == VALUE_REAL)
            fprintf(printer->stream, fabs(value.real) >= 1e5 ? "%.1f" : "%.6g", value.real);
        putc(' ', printer->stream);
    }
    fputs("|\n", printer->stream);
}

const struct format_functions markdown_format = {begin, row, NULL, NULL};
