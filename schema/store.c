#include "schema/store.h"

#include <string.h>

#include "common/containers.h"
#include "common/parallel.h"
#include "common/text.h"

/* Many rows per INSERT are over twice as fast as one. */
enum { BATCH_ROWS = 64, MOST_COLUMNS = 9 };

/* Full batches are inserted on another core, this many at a time. */
enum { QUEUED_BATCHES = 256 };

const char *const table_names[TABLE_COUNT] = {
    [TABLE_KERNELS] = "raw_kernels",
    [TABLE_MEMCPYS] = "raw_memcpys",
    [TABLE_MEMSETS] = "raw_memsets",
    [TABLE_WHOLE_GRAPHS] = "raw_whole_graphs",
    [TABLE_GRAPH_EVENTS] = "raw_graph_events",
    [TABLE_MEMORY_EVENTS] = "raw_memory_events",
    [TABLE_API_CALLS] = "raw_api_calls",
    [TABLE_SYNCHRONIZATIONS] = "raw_synchronizations",
    [TABLE_OVERHEADS] = "raw_overheads",
    [TABLE_RANGES] = "raw_ranges",
    [TABLE_MARKS] = "raw_marks",
};

struct batch {
    sqlite3_stmt *insert_one, *insert_many;
    size_t rows, columns;
    int64_t cells[BATCH_ROWS * MOST_COLUMNS];
};

struct store {
    sqlite3 *db;
    char *error;
    const struct diversion *diversion;
    int64_t uncommitted_events;
    struct batch batches[TABLE_COUNT];
    struct batch *queued, *inserting;
    struct task inserter; /* while it runs, `db`, `error` and `inserting` are its own */
    struct {
        const char *key;
        sqlite3_stmt *value;
    } * statements;
};

static void check(struct store *store, bool succeeded) {
    if (succeeded || store->error)
        return;
    database_fail(store->db);
    store->error = formatted("%s", last_error());
}

static sqlite3_stmt *prepare(struct store *store, const char *sql) {
    sqlite3_stmt *statement = NULL;
    check(store, database_prepare(store->db, sql, &statement));
    return statement;
}

static void execute(struct store *store, sqlite3_stmt *statement) {
    check(store, sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
}

static sqlite3_stmt *prepare_insert(struct store *store, enum table table, size_t rows) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT INTO %s VALUES", table_names[table]);
    for (size_t row = 0; row < rows; row++) {
        sqlite3_str_appendall(text, row ? ",(?" : "(?");
        for (size_t column = 1; column < store->batches[table].columns; column++)
            sqlite3_str_appendall(text, ",?");
        sqlite3_str_appendall(text, ")");
    }
    char *sql = allocated(sqlite3_str_finish(text));
    sqlite3_stmt *statement = prepare(store, sql);
    sqlite3_free(sql);
    return statement;
}

static void insert(struct store *store, sqlite3_stmt *statement, const int64_t *cells,
                   size_t count) {
    if (store->error)
        return;
    for (int i = 0; i < (int)count; i++) {
        if (cells[i] == UNKNOWN)
            sqlite3_bind_null(statement, i + 1);
        else
            sqlite3_bind_int64(statement, i + 1, cells[i]);
    }
    execute(store, statement);
}

static bool insert_batches(void *context) {
    struct store *store = context;
    FOR_EACH (batch, store->inserting)
        insert(store, batch->insert_many, batch->cells, BATCH_ROWS * batch->columns);
    return true;
}

static void take_queue(struct store *store) {
    task_wait(&store->inserter);
    struct batch *spare = store->inserting;
    store->inserting = store->queued;
    store->queued = spare;
    if (spare)
        arrdeln(spare, 0, arrlenu(spare));
}

void store_settle(struct store *store) {
    take_queue(store);
    insert_batches(store);
}

struct store *store_create(sqlite3 *db) {
    struct store *store = zeroed(1, sizeof *store);
    store->db = db;
    store_run(store, "BEGIN", NULL, 0);
    return store;
}

void store_destroy(struct store *store) {
    task_wait(&store->inserter);
    arrfree(store->queued);
    arrfree(store->inserting);
    for (int table = 0; table < TABLE_COUNT; table++) {
        sqlite3_finalize(store->batches[table].insert_one);
        sqlite3_finalize(store->batches[table].insert_many);
    }
    for (ptrdiff_t i = 0; i < hmlen(store->statements); i++)
        sqlite3_finalize(store->statements[i].value);
    hmfree(store->statements);
    free(store->error);
    free(store);
}

void store_divert(struct store *store, const struct diversion *diversion) {
    store->diversion = diversion;
}

void store_event(struct store *store, enum table table, const int64_t *row, size_t columns) {
    if (store->diversion && store->diversion->take(store->diversion->context, table, row))
        return;
    struct batch *batch = &store->batches[table];
    if (!batch->columns) {
        task_wait(&store->inserter);
        batch->columns = columns;
        batch->insert_one = prepare_insert(store, table, 1);
        batch->insert_many = prepare_insert(store, table, BATCH_ROWS);
    }
    store->uncommitted_events += table != TABLE_OVERHEADS; /* those are ours, not the program's */
    memcpy(&batch->cells[batch->rows * columns], row, columns * sizeof *row);
    if (++batch->rows < BATCH_ROWS)
        return;
    arrput(store->queued, *batch);
    batch->rows = 0;
    if (arrlen(store->queued) == QUEUED_BATCHES) {
        take_queue(store);
        task_start(&store->inserter, insert_batches, store);
    }
}

void store_run(struct store *store, const char *sql, const struct value *values, size_t count) {
    task_wait(&store->inserter);
    sqlite3_stmt *statement = hmget(store->statements, sql);
    if (!statement && !store->error) {
        statement = prepare(store, sql);
        hmput(store->statements, sql, statement);
    }
    if (store->error)
        return;
    for (size_t i = 0; i < count; i++) {
        if (values[i].type == VALUE_TEXT)
            sqlite3_bind_text(statement, (int)i + 1, valid_utf8(values[i].text), -1, free);
        else
            bind_value(statement, (int)i + 1, values[i]);
    }
    execute(store, statement);
}

bool store_commit(struct store *store, bool resume) {
    store_settle(store);
    for (int table = 0; table < TABLE_COUNT; table++) {
        struct batch *batch = &store->batches[table];
        for (size_t row = 0; row < batch->rows; row++)
            insert(store, batch->insert_one, &batch->cells[row * batch->columns], batch->columns);
        batch->rows = 0;
    }
    store_run(store, "COMMIT", NULL, 0);
    if (store->error)
        return fail("%s", store->error);
    store->uncommitted_events = 0;
    if (resume)
        store_run(store, "BEGIN", NULL, 0);
    return true;
}

int64_t store_lost_events(const struct store *store) {
    return store->error ? store->uncommitted_events : 0;
}
