/* A report is an array of structs, and a list of fields that says how to read them as a table. */
#pragma once

#include "analyzer/output/printer.h"
#include "analyzer/stats/timing.h"
#include "analyzer/trace.h"

struct field {
    struct column column;
    enum value_type type;
    size_t offset;
};

/* The rest of the arguments continue struct column, from its heading. A field with no name is
 * only for people. */
#define FIELD_AT(row_type, member, name, ...)                                                        \
    {                                                                                                \
        {name, .heading = __VA_ARGS__},                                                            \
            _Generic(((row_type *)0)->member, int64_t: VALUE_INTEGER, double: VALUE_REAL,          \
                     const char *: VALUE_TEXT),                                                    \
            offsetof(row_type, member) \
    }
#define FIELD(row_type, member, ...) FIELD_AT(row_type, member, #member, __VA_ARGS__)

#define TIMING_FIELD(row_type, member, ...) FIELD_AT(row_type, timing.member, #member, __VA_ARGS__)
#define TIMING_FIELDS(row_type)                                                                    \
    TIMING_FIELD(row_type, count, "count", UNIT_COUNT, .rank = 1),                                 \
        TIMING_FIELD(row_type, total_time_ns, "total", UNIT_NS, .rank = 1),                        \
        TIMING_FIELD(row_type, min_time_ns, "min", UNIT_NS),                                       \
        TIMING_FIELD(row_type, max_time_ns, "max", UNIT_NS),                                       \
        TIMING_FIELD(row_type, avg_time_ns, "avg", UNIT_NS, .rank = 2),                            \
        TIMING_FIELD(row_type, median_time_ns, "median", UNIT_NS, .rank = 5),                      \
        TIMING_FIELD(row_type, p95_time_ns, "p95", UNIT_NS),                                       \
        TIMING_FIELD(row_type, p99_time_ns, "p99", UNIT_NS, .rank = 3),                            \
        TIMING_FIELD(row_type, stddev_time_ns, "stddev", UNIT_NS)

struct value field_value(const struct field *field, const void *row);

struct report_options {
    int64_t every_ns;       /* 0 for the whole window */
    int64_t interval_count; /* without every_ns; 0 for the report's own choice */
    bool fold;              /* range names that differ only in their numbers */
};

/* The rows belong to the trace. */
struct rows {
    const void *items;
    size_t count;
};

/* Frees a vector, and gives its items as rows. */
#define TAKE_ROWS(trace, vector) take_rows(trace, vector, arrlenu(vector), sizeof *(vector))
struct rows take_rows(gtrace_trace *trace, void *vector, size_t count, size_t row_size);

struct report {
    const char *name, *title;
    const char *when_empty;
    bool (*compute)(gtrace_trace *trace, const struct report_options *options, struct rows *rows);
    const struct field *fields;
    size_t field_count, row_size;
    bool is_ranked; /* by time, so that its top rows mean something */
    bool takes_interval;
    const char *note;                   /* under the table */
    const struct report *companions[3]; /* which `analyze -r` shows with it */
};

#define REPORT_LAYOUT(row_type, fields_array)                                                      \
    .fields = (fields_array), .field_count = COUNT_OF(fields_array), .row_size = sizeof(row_type)

extern const struct report health_report, utilization_report, findings_report, summary_report,
    kernels_report, transfers_report, allocations_report, graph_reuse_report, graphs_report,
    unreplayed_graphs_report, counters_report, api_report, ranges_report, launches_report,
    gaps_report, longest_gaps_report, memory_report, memory_at_peak_report, memory_at_end_report,
    memory_growth_report, ranks_report;

/* A row of the health report. */
struct problem {
    const char *code;
    int64_t count;
    const char *message;
};

/* Every report, ending with NULL. */
extern const struct report *const all_reports[];

/* Prints the first `top` rows of a ranked report (0 for all), or every row of another. */
void report_print(const struct report *report, struct rows rows, size_t top, bool is_filtered,
                  struct printer *printer);
