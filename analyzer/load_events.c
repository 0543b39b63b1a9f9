#include "analyzer/load_events.h"

#include "common/parallel.h"
#include "common/progress.h"
#include "queries_sql.h"
#include "schema/store.h"

/* Fewer are not worth another thread and its connection. */
enum { LEAST_ROWS_PER_PART = 20000 };

struct source {
    const char *sql;
    enum table table;
    bool has_bytes;
    uint64_t what_count, detail_count;
};

/* A run of rowids, and the positions in the array that they fill. */
struct part {
    sqlite3 *db;
    const struct source *source;
    struct events *events;
    int64_t first_rowid, last_rowid;
    size_t next, end;
    bool damaged;
};

static int64_t bounded(struct part *part, sqlite3_value *cell, int64_t least, int64_t most) {
    int64_t value = sqlite3_value_int64(cell);
    if (value == 0 && sqlite3_value_type(cell) != SQLITE_INTEGER)
        return UNKNOWN;
    part->damaged |= value < least || value > most;
    return value;
}

static uint32_t id_below(struct part *part, sqlite3_value *cell, uint64_t count) {
    uint32_t id = (uint32_t)sqlite3_value_int64(cell);
    part->damaged |= id >= count;
    return id;
}

static void gather(sqlite3_context *context, int columns, sqlite3_value **row) {
    (void)columns;
    struct part *part = sqlite3_user_data(context);
    struct events *events = part->events;
    part->damaged |= part->next == part->end;
    if (part->damaged)
        return;
    int64_t start = bounded(part, row[0], -TIME_LIMIT, TIME_LIMIT);
    if (events->bytes)
        events->bytes[part->next] = bounded(part, row[6], 0, INT64_MAX);
    events->items[part->next++] = (struct event){
        .start = start,
        .duration = start == UNKNOWN ? UNKNOWN : bounded(part, row[1], 0, TIME_LIMIT),
        .place = id_below(part, row[2], arrlenu(events->places)),
        .correlation = (uint32_t)sqlite3_value_int64(row[3]),
        .what = id_below(part, row[4], part->source->what_count),
        .detail = id_below(part, row[5], part->source->detail_count)};
    progress_count();
}

static void gather_done(sqlite3_context *context) {
    sqlite3_result_null(context);
}

static bool read_part(void *parts, size_t index) {
    struct part *part = (struct part *)parts + index;
    sqlite3_create_function(part->db, "gather", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, part, NULL,
                            gather, gather_done);
    sqlite3_stmt *statement;
    bool done = database_prepare(part->db, part->source->sql, &statement);
    if (done) {
        sqlite3_bind_int64(statement, 1, part->first_rowid);
        sqlite3_bind_int64(statement, 2, part->last_rowid);
        sqlite3_step(statement);
        done = database_finish(statement);
    }
    sqlite3_create_function(part->db, "gather", -1, SQLITE_UTF8, NULL, NULL, NULL, NULL);
    return done && ((!part->damaged && part->next == part->end) || fail(DAMAGED_ROW));
}

static bool measure(sqlite3 *db, const char *what, enum table table, int64_t *result) {
    char *sql = formatted("SELECT %s FROM %s", what, table_names[table]);
    bool done = database_integer(db, sql, result);
    free(sql);
    return done;
}

/* A recording only appends, so another connection sees the same rows under the same rowids. */
static struct part *split(struct part whole) {
    const size_t rows = whole.end;
    const size_t wanted = smaller((int64_t)core_count(), (int64_t)rows / LEAST_ROWS_PER_PART);
    struct part *parts = NULL;
    arrput(parts, whole);
    if ((uint64_t)whole.last_rowid - (uint64_t)whole.first_rowid != rows - 1)
        return parts; /* rows were deleted, so a rowid does not give a position */
    for (struct part other = whole;
         arrlenu(parts) < wanted && database_open_again(whole.db, &other.db);)
        arrput(parts, other);
    for (size_t i = 0, count = arrlenu(parts); i < count; i++) {
        parts[i].next = rows * i / count;
        parts[i].end = rows * (i + 1) / count;
        parts[i].first_rowid = whole.first_rowid + (int64_t)parts[i].next;
        parts[i].last_rowid = whole.first_rowid + (int64_t)(parts[i].end - 1);
    }
    return parts;
}

bool load_events(gtrace_trace *trace, enum event_kind kind) {
    const size_t strings = arrlenu(trace->strings);
    const struct source sources[EVENT_KINDS] = {
        [KERNELS] = {sql_kernels, TABLE_KERNELS, false, arrlenu(trace->shapes), UINT64_MAX},
        [MEMCPYS] = {sql_memcpys, TABLE_MEMCPYS, true, arrlenu(trace->routes), UINT64_MAX},
        [MEMSETS] = {sql_memsets, TABLE_MEMSETS, true, 1, UINT64_MAX},
        [WHOLE_GRAPHS] = {sql_whole_graphs, TABLE_WHOLE_GRAPHS, false, 1, UINT64_MAX},
        [API_CALLS] = {sql_api_calls, TABLE_API_CALLS, false, strings, UINT64_MAX},
        [RANGES] = {sql_ranges, TABLE_RANGES, false, strings, strings},
    };
    const struct source *source = &sources[kind];
    struct events *events = &trace->events[kind];
    events->places = (int)kind < GPU_WORK_KINDS ? trace->streams : trace->threads;
    struct part whole = {trace->db, source, .events = events};
    int64_t rows;
    if (!measure(trace->db, "count(*)", source->table, &rows) ||
        !measure(trace->db, "min(rowid)", source->table, &whole.first_rowid) ||
        !measure(trace->db, "max(rowid)", source->table, &whole.last_rowid))
        return false;
    if (rows == 0)
        return true;
    if (rows > UINT32_MAX)
        return fail("%s has over %u rows, which is the limit", table_names[source->table],
                    UINT32_MAX);
    whole.end = (size_t)rows;
    arrsetlen(events->items, whole.end);
    in_huge_pages(events->items, whole.end * sizeof *events->items);
    if (source->has_bytes)
        arrsetlen(events->bytes, whole.end);
    struct part *parts = split(whole);
    bool done = parallel_for(arrlenu(parts), read_part, parts);
    for (size_t i = 1; i < arrlenu(parts); i++)
        sqlite3_close(parts[i].db);
    arrfree(parts);
    return done;
}
