#include "analyzer/import/nsys_source.h"

bool nsys_has(const struct nsys *nsys, const char *table, const char *column_or_null) {
    return sqlite3_table_column_metadata(nsys->db, "main", table, column_or_null, NULL, NULL, NULL,
                                         NULL, NULL) == SQLITE_OK;
}

static char *select_statement(const struct nsys *nsys, const char *table, const char *columns,
                              const char *rest) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "SELECT ");
    char *list = formatted("%s", columns);
    for (char *remaining = list; remaining;) {
        const char *column = strsep(&remaining, " ");
        sqlite3_str_appendf(sql, "%s\"%s\"%s", nsys_has(nsys, table, column) ? "" : "NULL AS ",
                            column, remaining ? ", " : "");
    }
    free(list);
    sqlite3_str_appendf(sql, " FROM %s %s", table, rest);
    return allocated(sqlite3_str_finish(sql));
}

bool nsys_read(struct nsys *nsys, const char *table, const char *columns, const char *rest,
               nsys_row_reader *read, void *state) {
    if (!nsys_has(nsys, table, NULL))
        return true;
    char *sql = select_statement(nsys, table, columns, rest);
    sqlite3_stmt *row;
    bool prepared = database_prepare(nsys->db, sql, &row);
    sqlite3_free(sql);
    if (!prepared)
        return false;
    while (sqlite3_step(row) == SQLITE_ROW)
        read(nsys, row, state);
    return database_finish(row);
}

const char *nsys_string(struct nsys *nsys, int64_t id) {
    sqlite3_reset(nsys->find_string);
    bind_value(nsys->find_string, 1, integer_value(id));
    return sqlite3_step(nsys->find_string) == SQLITE_ROW ? column_text(nsys->find_string, 0) : NULL;
}

struct nsys_process *nsys_process(struct nsys *nsys, int64_t global_id) {
    struct nsys_process process = {.key = nsys_process_key(global_id)};
    struct nsys_process *known = hmgetp_null(nsys->processes, process.key);
    if (known)
        return known;
    struct process_info info = {global_id == UNKNOWN ? UNKNOWN : nsys_pid(process.key), UNKNOWN,
                                .command = hmget(nsys->commands, process.key)};
    process.id = writer_process(nsys->writer, &info);
    hmputs(nsys->processes, process);
    return hmgetp(nsys->processes, process.key);
}

struct span nsys_span(sqlite3_stmt *row) {
    return span_between(column_integer(row, 0), column_integer(row, 1), 0);
}

int32_t column_int32(sqlite3_stmt *row, int column) {
    int64_t value = column_integer(row, column);
    return value >= 0 && value <= INT32_MAX ? (int32_t)value : -1;
}
