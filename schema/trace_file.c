#include "schema/trace_file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema_sql.h"

enum { APPLICATION_ID_OFFSET = 68 };

/* An open-file lock on a byte that SQLite never locks. Unlike a classic lock it survives SQLite's
 * unlocking, and unlike flock it does not collide with SQLite's locks on NFS. */
static const struct flock recording_lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};

bool file_head_read(int descriptor, struct file_head *head) {
    ssize_t length = pread(descriptor, head->bytes, sizeof head->bytes, 0);
    if (length < 0)
        return fail("%s", strerror(errno));
    head->length = length;
    struct flock lock = recording_lock;
    head->being_recorded = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
    return true;
}

bool file_head_at(const char *path, struct file_head *head) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail("%s", strerror(errno));
    struct stat status;
    bool is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    bool done = is_file ? file_head_read(descriptor, head)
                        : fail("it is not a regular file; save the trace to one first");
    close(descriptor);
    return done;
}

bool file_is_sqlite(const struct file_head *head) {
    static const char magic[] = "SQLite format 3";
    return head->length >= sizeof magic && memcmp(head->bytes, magic, sizeof magic) == 0;
}

bool file_is_trace(const struct file_head *head) {
    const uint32_t id = htobe32(TRACE_APPLICATION_ID);
    return file_is_sqlite(head) && head->length == FILE_HEAD_BYTES &&
           memcmp(head->bytes + APPLICATION_ID_OFFSET, &id, sizeof id) == 0;
}

/* So that no view, virtual table or computed column can stand in for one of our tables. */
static bool has_our_tables(sqlite3 *db) {
    int64_t missing = 0;
    for (const char *at = sql_tables; (at = strstr(at, "CREATE TABLE")); at++)
        missing++;
    char *sql = allocated(sqlite3_mprintf(
        "SELECT count(DISTINCT name) FROM sqlite_master WHERE type = 'table'"
        " AND instr(sql, 'CREATE TABLE ' || name || ' (') = 1 AND instr(%Q, sql || ';')",
        sql_tables));
    int64_t found = 0;
    bool done = database_integer(db, sql, &found);
    sqlite3_free(sql);
    return done && (found == missing || fail("the trace is damaged: its tables were changed"));
}

/* Temporary views hide the file's own, which may be an older release's, or planted. */
static bool use_our_views(sqlite3 *db) {
    static const char create[] = "CREATE VIEW";
    bool done = true;
    for (const char *at = sql_views; done && (at = strstr(at, create));) {
        at += strlen(create);
        char *sql = formatted("CREATE TEMP VIEW%.*s", (int)strcspn(at, ";"), at);
        done = database_run(db, sql);
        free(sql);
    }
    return done;
}

bool trace_file_open(const char *path, sqlite3 **db) {
    int64_t version;
    if (!database_open_readonly(path, db) ||
        !database_integer(*db, "PRAGMA user_version", &version))
        return false;
    if (version > TRACE_FORMAT_VERSION)
        return fail("written by a newer gtrace (format %" PRId64 "; this one reads up to %d); "
                    "upgrade gtrace to open it",
                    version, TRACE_FORMAT_VERSION);
    return (version >= 1 || fail("the trace is damaged: it has no format version")) &&
           has_our_tables(*db) && use_our_views(*db);
}

bool trace_file_lock(int descriptor) {
    /* A file system without locks is no reason to refuse a recording. */
    return fcntl(descriptor, F_OFD_SETLK, &recording_lock) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

bool trace_file_recover(const char *path) {
    sqlite3 *db;
    bool done = database_open_writable(path, &db) && database_run(db, "PRAGMA journal_mode=DELETE");
    sqlite3_close(db);
    return done;
}
