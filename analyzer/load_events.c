#include "analyzer/load_events.h"

#include "analyzer/import/source_tables.h"
#include "common/parallel.h"
#include "common/progress.h"
#include "schema/pages.h"

enum { ROWS_PER_PART = 50000 };

/* The order of each table's columns below. One that a table lacks is null. */
enum { START, DURATION, PLACE, CORRELATION, WHAT, DETAIL, BYTES };

#define WORK "start_ns duration_ns stream_id correlation_id "
#define HOST "start_ns duration_ns thread_id correlation_id "

static const struct {
    const char *table, *columns;
} sources[EVENT_KINDS] = {
    [KERNELS] = {"raw_kernels", WORK "shape_id graph_id"},
    [MEMCPYS] = {"raw_memcpys", WORK "route_id graph_id bytes"},
    [MEMSETS] = {"raw_memsets", WORK "none graph_id bytes"},
    [WHOLE_GRAPHS] = {"raw_whole_graphs", WORK "none graph_id"},
    [API_CALLS] = {"raw_api_calls", HOST "name_id result"},
    [RANGES] = {"raw_ranges", HOST "name_id domain_id"},
};

struct loading {
    enum event_kind kind;
    struct events *events;
    uint64_t places, whats, details; /* how many there are for an id to name */
    struct pages *pages;
    size_t parts;
    bool failed;
};

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return value == UNKNOWN || (value >= least && value <= most);
}

/* The lower half of UNKNOWN is 0, which is the null id. */
static bool keep_event(void *context, size_t position, const int64_t *cells) {
    const struct loading *loading = context;
    struct event event = {cells[START],
                          cells[START] == UNKNOWN ? UNKNOWN : cells[DURATION],
                          (uint32_t)cells[PLACE],
                          (uint32_t)cells[CORRELATION],
                          (uint32_t)cells[WHAT],
                          {loading->kind == API_CALLS && cells[DETAIL] == UNKNOWN
                               ? NOT_GIVEN
                               : (uint32_t)cells[DETAIL]}};
    loading->events->items[position] = event;
    int64_t bytes = UNKNOWN;
    if (loading->events->bytes)
        bytes = loading->events->bytes[position] = cells[BYTES];
    progress_count();
    return (is_within(event.start, -TIME_LIMIT, TIME_LIMIT) &&
            is_within(event.duration, 0, TIME_LIMIT) && is_within(bytes, 0, INT64_MAX) &&
            event.place < loading->places && event.what < loading->whats &&
            event.detail < loading->details) ||
           fail(DAMAGED_ROW);
}

static bool resize(const struct loading *loading, size_t rows) {
    if (rows > UINT32_MAX)
        return fail("%s has over %u rows, which is the limit", sources[loading->kind].table,
                    UINT32_MAX);
    arrsetlen(loading->events->items, rows);
    if (loading->kind == MEMCPYS || loading->kind == MEMSETS)
        arrsetlen(loading->events->bytes, rows);
    return true;
}

static bool read_part(void *context, size_t part) {
    struct loading *loading = context;
    return pages_read(loading->pages, part, loading->parts, keep_event, loading);
}

static bool read_pages(struct loading *loading) {
    size_t rows = pages_row_count(loading->pages);
    loading->parts = (rows + ROWS_PER_PART - 1) / ROWS_PER_PART;
    bool done = resize(loading, rows);
    if (done)
        in_huge_pages(loading->events->items, rows * sizeof(struct event));
    done = done && parallel_for(loading->parts, read_part, loading);
    pages_close(loading->pages);
    return done;
}

static void append_row(void *context, const struct row *row, void *state) {
    (void)state;
    struct loading *loading = context;
    size_t position = arrlenu(loading->events->items);
    loading->failed = loading->failed || !resize(loading, position + 1) ||
                      !keep_event(loading, position, row->integers);
}

bool load_events(gtrace_trace *trace, enum event_kind kind) {
    struct events *events = &trace->events[kind];
    events->places = (int)kind < GPU_WORK_KINDS ? trace->streams : trace->threads;
    const size_t strings = arrlenu(trace->strings);
    const size_t whats[EVENT_KINDS] = {
        arrlenu(trace->shapes), arrlenu(trace->routes), 1, 1, strings, strings};
    struct loading loading = {kind, events, arrlenu(events->places), whats[kind],
                              .details = kind == RANGES ? strings : UINT64_MAX};
    const char *table = sources[kind].table;
    if (!pages_can_read(trace->db, table)) /* the trace is unfinished */
        return source_read(trace->db, table, sources[kind].columns, "", append_row, &loading,
                           NULL) &&
               !loading.failed;
    loading.pages = pages_open(trace->db, table, sources[kind].columns);
    return loading.pages && read_pages(&loading);
}
