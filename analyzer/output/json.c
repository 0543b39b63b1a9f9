/* Reports are one object with an array per report; a query's result is a bare array. */
#include "analyzer/output/json_writer.h"
#include "analyzer/output/printer.h"

static void write_to_stream(void *stream, const char *text, size_t length) {
    fwrite_unlocked(text, 1, length, stream);
}

static void begin(struct printer *printer) {
    const char *name = printer->head->name;
    if (!printer->state) {
        printer->state = allocated(yajl_gen_alloc(NULL));
        yajl_gen_config(printer->state, yajl_gen_print_callback, write_to_stream, printer->stream);
        yajl_gen_config(printer->state, yajl_gen_beautify, 1);
        yajl_gen_config(printer->state, yajl_gen_indent_string, "  ");
        if (name)
            yajl_gen_map_open(printer->state);
    }
    if (name)
        json_text(printer->state, name);
    yajl_gen_array_open(printer->state);
}

static void row(struct printer *printer, const struct value *values) {
    yajl_gen json = printer->state;
    yajl_gen_map_open(json);
    for (size_t i = 0; i < printer->head->column_count; i++)
        json_put(json, printer->head->columns[i].name, values[i]);
    yajl_gen_map_close(json);
}

static void end(struct printer *printer) {
    yajl_gen_array_close(printer->state);
}

static void close_document(struct printer *printer) {
    if (!printer->state)
        return;
    yajl_gen_map_close(printer->state); /* does nothing after a bare array, which is complete */
    yajl_gen_free(printer->state);
}

const struct format_functions json_format = {begin, row, end, close_document};
