/* bare_insert FILE ROWS: the most that a recorder into SQLite can do. Six integers a row, 64 rows a
 * statement, and the journal of a live trace. */
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 6, BATCH = 64, ROWS_PER_COMMIT = 1 << 19 };

int main(int argc, char **argv) {
    sqlite3 *db;
    if (argc != 3 ||
        sqlite3_open_v2(argv[1], &db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL))
        return 2;
    sqlite3_exec(db,
                 "PRAGMA page_size=8192; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                 "CREATE TABLE t (a, b, c, d, e, f); BEGIN",
                 NULL, NULL, NULL);
    char sql[32 * BATCH];
    char *out = stpcpy(sql, "INSERT INTO t VALUES (?,?,?,?,?,?)");
    for (int row = 1; row < BATCH; row++)
        out = stpcpy(out, ",(?,?,?,?,?,?)");
    sqlite3_stmt *insert;
    sqlite3_prepare_v2(db, sql, -1, &insert, NULL);
    for (long row = 0, rows = strtol(argv[2], NULL, 10); row < rows;) {
        for (int i = 0; i < BATCH; i++, row++) {
            const long cells[COLUMNS] = {row * 100000, 2000 + row % 5000, 1, row, row % 20, 0};
            for (int column = 0; column < COLUMNS; column++)
                sqlite3_bind_int64(insert, i * COLUMNS + column + 1, cells[column]);
        }
        if (sqlite3_step(insert) != SQLITE_DONE)
            return 1;
        sqlite3_reset(insert);
        if (row % ROWS_PER_COMMIT == 0)
            sqlite3_exec(db, "COMMIT; BEGIN", NULL, NULL, NULL);
    }
    sqlite3_finalize(insert);
    return sqlite3_exec(db, "COMMIT", NULL, NULL, NULL) || sqlite3_close(db);
}
