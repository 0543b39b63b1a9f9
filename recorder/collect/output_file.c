#include "recorder/collect/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/protocol.h"
#include "schema/trace_file.h"

/* `*at` is on the letter after a percent sign, and is left on the placeholder's last character. */
static bool expand_placeholder(sqlite3_str *name, const char **at, pid_t pid) {
    char host[HOST_NAME_MAX + 1] = "";
    int64_t rank = rank_from_environment();
    const char *closing = strchr(*at, '}');
    switch (**at) {
    case '%':
        sqlite3_str_appendall(name, "%");
        return true;
    case 'p':
        sqlite3_str_appendf(name, "%d", pid);
        return true;
    case 'h':
        gethostname(host, HOST_NAME_MAX);
        sqlite3_str_appendall(name, host);
        return true;
    case 'r':
        sqlite3_str_appendf(name, "%lld", (long long)rank);
        return rank != UNKNOWN || fail("%%r needs a rank, and no launcher (mpirun, srun, torchrun) "
                                       "has set one");
    case 'q':
        if ((*at)[1] == '{' && closing) {
            char *variable = formatted("%.*s", (int)(closing - *at - 2), *at + 2);
            const char *value = getenv(variable);
            sqlite3_str_appendall(name, value ? value : "");
            bool found = value || fail("the variable %s is not set", variable);
            free(variable);
            *at = closing;
            return found;
        }
        /* fall through */
    default:
        return fail("use %%p, %%h, %%r, %%q{VAR}, or %%%% for a percent sign");
    }
}

char *expand_output_name(const char *pattern, pid_t pid) {
    if (!pattern)
        pattern = rank_from_environment() == UNKNOWN ? "trace.db" : "trace.%r.db";
    sqlite3_str *name = sqlite3_str_new(NULL);
    bool valid = true;
    for (const char *at = pattern; valid && *at; at++) {
        if (*at != '%') {
            sqlite3_str_append(name, at, 1);
            continue;
        }
        at++;
        valid = expand_placeholder(name, &at, pid) || fail_in(pattern);
    }
    valid = valid && (sqlite3_str_length(name) > 0 || fail("the output name is empty"));
    char *path = valid ? formatted("%s", sqlite3_str_value(name)) : NULL;
    sqlite3_free(sqlite3_str_finish(name));
    return path;
}

static bool move_aside(struct output_file *output) {
    const char *path = output->path;
    if (!trace_file_recover(path))
        return fail("the earlier trace cannot be moved aside (%s); close what has it open, or "
                    "choose another name with -o",
                    last_error());
    const char *name = basename(path);
    const char *extension = strrchr(name, '.');
    if (!extension || extension == name)
        extension = name + strlen(name);
    int placeholder = -1;
    for (int number = 1; placeholder < 0; number++) {
        free(output->earlier_path);
        output->earlier_path =
            formatted("%.*s.%d%s", (int)(extension - path), path, number, extension);
        placeholder = open(output->earlier_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (placeholder < 0 && errno != EEXIST)
            return fail("%s", strerror(errno));
    }
    close(placeholder);
    return rename(path, output->earlier_path) == 0 || fail("%s", strerror(errno));
}

/* Sets `claimed` if the open file is empty and ours. Otherwise it makes way for another try. */
static bool try_claim(struct output_file *output, bool force, bool *claimed) {
    struct stat opened;
    struct stat named;
    struct file_head head;
    if (output->lock < 0 || fstat(output->lock, &opened) != 0)
        return fail("%s", strerror(errno));
    if (!S_ISREG(opened.st_mode))
        return fail("not a regular file");
    if (!trace_file_lock(output->lock))
        return fail("another gtrace is still recording to it; choose another name with -o");
    if (stat(output->path, &named) != 0 || named.st_ino != opened.st_ino)
        return true; /* another gtrace moved it aside before we had the lock */
    if (!file_head_read(output->lock, &head))
        return false;
    *claimed = head.length == 0;
    if (*claimed)
        return true;
    if (force)
        return unlink(output->path) == 0 || fail("%s", strerror(errno));
    if (!file_is_trace(&head))
        return fail("it exists and is not a trace; choose another name, or use --force");
    return move_aside(output);
}

bool output_claim(struct output_file *output, char *path, bool force) {
    *output = (struct output_file){.path = path, .lock = -1};
    for (bool claimed = false; !claimed;) {
        if (output->lock >= 0)
            close(output->lock);
        output->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
        if (!try_claim(output, force, &claimed))
            return fail_in(path);
    }
    return true;
}

void output_undo(struct output_file *output) {
    if (output->earlier_path)
        rename(output->earlier_path, output->path);
    else
        unlink(output->path);
}

void output_release(struct output_file *output) {
    if (output->path && output->lock >= 0)
        close(output->lock);
    free(output->path);
    free(output->earlier_path);
}
