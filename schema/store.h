/* Gets rows into SQLite fast. Part of the writer.
 *
 * The first error sticks: later rows are counted as lost, and store_commit reports it. */
#pragma once

#include "schema/database.h"

enum table {
    TABLE_KERNELS,
    TABLE_MEMCPYS,
    TABLE_MEMSETS,
    TABLE_WHOLE_GRAPHS,
    TABLE_GRAPH_EVENTS,
    TABLE_MEMORY_EVENTS,
    TABLE_API_CALLS,
    TABLE_SYNCHRONIZATIONS,
    TABLE_OVERHEADS,
    TABLE_RANGES,
    TABLE_MARKS,
    TABLE_COUNT,
};

extern const char *const table_names[TABLE_COUNT];

struct store;

/* Borrows the database, and begins a transaction. */
struct store *store_create(sqlite3 *db);
void store_destroy(struct store *store);

/* Is offered each event's row, and returns true for one that it keeps in place of the table. */
struct diversion {
    bool (*take)(void *context, enum table table, const int64_t *row);
    void *context;
};

/* NULL is none. */
void store_divert(struct store *store, const struct diversion *diversion);

/* Adds an event: the table's columns in order, with UNKNOWN for null. */
#define STORE_EVENT(store, table, ...)                                                             \
    store_event(store, table, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
void store_event(struct store *store, enum table table, const int64_t *row, size_t columns);

/* Runs a statement, which must be a string constant. Text is stored as valid UTF-8. */
#define STORE_RUN(store, sql, ...)                                                                 \
    store_run(store, sql, (struct value[]){__VA_ARGS__}, COUNT_OF(((struct value[]){__VA_ARGS__})))
void store_run(struct store *store, const char *sql, const struct value *values, size_t count);

/* Waits for the full batches to be inserted. Until the next event, others may use the database. */
void store_settle(struct store *store);

/* Writes what is batched and ends the transaction; `resume` begins the next. */
bool store_commit(struct store *store, bool resume);

/* Events that were given but, because of an error, never committed. */
int64_t store_lost_events(const struct store *store);
