#include "analyzer/import/input.h"

#include <string.h>

#include "analyzer/import/nsys.h"
#include "schema/trace_file.h"

static bool begins_with(const struct file_head *head, const char *magic) {
    return head->length >= strlen(magic) && memcmp(head->bytes, magic, strlen(magic)) == 0;
}

static bool refuse_foreign_file(const char *path, const struct file_head *head) {
    if (head->length == 0)
        return fail("the file is empty");
    if (begins_with(head, "NVIDIA Tegra Profiler Report"))
        return fail("an Nsight Systems report must be exported first: nsys export --type sqlite %s",
                    path);
    return fail("not a gtrace trace or an Nsight Systems SQLite export");
}

static bool import_foreign(const char *path, const struct file_head *head, sqlite3 *target) {
    if (!file_is_sqlite(head))
        return refuse_foreign_file(path, head);
    sqlite3 *source;
    if (!database_open_readonly(path, &source))
        return false;
    bool done = is_nsys_export(source) || refuse_foreign_file(path, head);
    struct writer *writer = done ? writer_create(target, WRITER_BULK, "nsys") : NULL;
    done = writer && import_nsys(source, writer) &&
           (writer_finish(writer) || fail_in("cannot write the imported trace"));
    writer_destroy(writer);
    sqlite3_close(source);
    return done;
}

bool input_open(const char *path, sqlite3 **db, bool *being_recorded) {
    struct file_head head;
    if (!file_head_at(path, &head))
        return fail_in(path);
    *being_recorded = head.being_recorded;
    bool opened = file_is_trace(&head)
                      ? trace_file_open(path, db)
                      : database_open_writable(NULL, db) && import_foreign(path, &head, *db);
    /* One transaction, so that all reports on a growing trace see the same rows. */
    return (opened && database_run(*db, "PRAGMA query_only=1; BEGIN")) || fail_in(path);
}

static bool copy_trace(const char *path, sqlite3 *target) {
    sqlite3 *source;
    bool done = trace_file_open(path, &source);
    if (done) {
        sqlite3_backup *backup = sqlite3_backup_init(target, "main", source, "main");
        done = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
        sqlite3_backup_finish(backup);
        done = done ? database_run(target, "PRAGMA journal_mode=DELETE") : database_fail(target);
    }
    sqlite3_close(source);
    return done;
}

bool input_import(const char *path, const char *output) {
    struct file_head head;
    sqlite3 *target = NULL;
    bool done =
        file_head_at(path, &head) && database_open_writable(output, &target) &&
        (file_is_trace(&head) ? copy_trace(path, target) : import_foreign(path, &head, target));
    sqlite3_close(target);
    return done || fail_in(path);
}
