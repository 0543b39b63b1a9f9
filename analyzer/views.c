#include "analyzer/views.h"

#include "analyzer/range_filter.h"

const struct view all_views[] = {
    {"kernels", "start_ns", true, true, true},
    {"memcpys", "start_ns", true, true, true},
    {"memsets", "start_ns", true, true, true},
    {"allocations", "time_ns", true, true, false},
    {"graph_launches", "start_ns", true, true, false},
    {"graph_events", "time_ns", true, false, false},
    {"synchronizations", "start_ns", true, false, false},
    {"overheads", "start_ns", true, false, false},
    {"marks", "time_ns", true, false, false},
    {"api_calls", "start_ns", true, false, false},
    {"ranges", "start_ns", true, false, false},
    {"devices", NULL, false, true, false},
    {"processes", NULL, true, false, false},
    {"threads", NULL, true, false, false},
    {"captures", NULL, false, false, false},
    {"meta", NULL, false, false, false},
    {0},
};

static uint32_t process_in(const gtrace_trace *trace, sqlite3_value *value) {
    int64_t id = sqlite3_value_int64(value);
    return id > 0 && id < arrlen(trace->processes) ? (uint32_t)id : 0;
}

static void sql_in_range(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    const gtrace_trace *trace = sqlite3_user_data(context);
    int64_t time = sqlite3_value_type(values[1]) == SQLITE_INTEGER
                       ? smaller(sqlite3_value_int64(values[1]), TIME_LIMIT)
                       : UNKNOWN;
    sqlite3_result_int(context, in_range(trace, process_in(trace, values[0]), time));
}

static void sql_launched_in_range(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    gtrace_trace *trace = sqlite3_user_data(context);
    sqlite3_result_int(context, launched_in_range(trace, process_in(trace, values[0]),
                                                  (uint32_t)sqlite3_value_int64(values[1])));
}

static void append_range_condition(gtrace_trace *trace, const struct view *view,
                                   sqlite3_str *text) {
    sqlite3_create_function(trace->db, "in_range", 2, SQLITE_UTF8, trace, sql_in_range, NULL, NULL);
    sqlite3_create_function(trace->db, "launched_in_range", 2, SQLITE_UTF8, trace,
                            sql_launched_in_range, NULL, NULL);
    if (view->has_device && strcmp(view->time_column, "start_ns") == 0)
        sqlite3_str_appendall(text, " AND launched_in_range(process_id, correlation_id)");
    else
        sqlite3_str_appendf(text, " AND in_range(process_id, %s)", view->time_column);
}

const struct view *view_named(const char *name) {
    const struct view *view = all_views;
    while (view->name && strcmp(view->name, name) != 0)
        view++;
    return view;
}

bool view_select(gtrace_trace *trace, const struct view *view, const char *columns,
                 sqlite3_stmt **query) {
    const struct {
        const char *column, *comparison;
    } conditions[FILTER_COUNT] = {
        [GTRACE_FILTER_FROM_NS] = {view->time_column, ">="},
        [GTRACE_FILTER_TO_NS] = {view->time_column, "<"},
        [GTRACE_FILTER_DEVICE] = {view->has_device ? "device" : NULL, "="},
        [GTRACE_FILTER_PID] = {view->has_process ? "pid" : NULL, "="},
        [GTRACE_FILTER_RANK] = {view->has_process
                                    ? "(SELECT rank FROM raw_processes WHERE id = v.process_id)"
                                    : NULL,
                                "="},
        [GTRACE_FILTER_STREAM] = {view->has_stream ? "stream" : NULL, "="},
    };
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT %s FROM %s v WHERE 1", columns, view->name);
    for (int i = 0; i < FILTER_COUNT; i++)
        if (conditions[i].column && trace->filters[i] != UNKNOWN)
            sqlite3_str_appendf(text, " AND %s %s %lld", conditions[i].column,
                                conditions[i].comparison, (long long)trace->filters[i]);
    if (trace->range_name && view->time_column)
        append_range_condition(trace, view, text);
    const char *glob = trace->kernel_glob;
    if (glob && strcmp(view->name, "kernels") == 0)
        sqlite3_str_appendf(text,
                            " AND (name GLOB %Q OR short_name GLOB %Q OR mangled_name GLOB %Q)",
                            glob, glob, glob);
    char *sql = allocated(sqlite3_str_finish(text));
    bool prepared = database_prepare(trace->db, sql, query);
    sqlite3_free(sql);
    return prepared;
}
