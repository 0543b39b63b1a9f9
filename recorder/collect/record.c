#include "recorder/collect/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"
#include "recorder/collect/closing_message.h"
#include "recorder/collect/collector.h"
#include "recorder/collect/output_file.h"
#include "recorder/collect/program.h"
#include "recorder/collect/secrets.h"

struct session {
    struct collector collector;
    struct program program;
    struct output_file output;
    sqlite3 *db;
};

static bool start_trace(struct session *session, const struct record_options *options) {
    struct recording *recording = &session->collector.recording;
    if (!database_open_writable(session->output.path, &session->db))
        return false;
    recording->writer = writer_create(session->db, WRITER_LIVE, "gtrace");
    if (!recording->writer)
        return false;
    recording->zero = read_clock(CLOCK_REALTIME);
    char *command = masked_command(options->arguments);
    writer_meta(recording->writer, "epoch_unix_ns", integer_value(recording->zero));
    writer_meta(recording->writer, "command", text_value(command));
    free(command);
    store_allowed_environment(recording->writer);
    return writer_commit(recording->writer);
}

static void close_trace(struct session *session) {
    writer_destroy(session->collector.recording.writer);
    sqlite3_close(session->db);
    session->collector.recording.writer = NULL;
    session->db = NULL;
}

/* Returns 0 once the program runs, or else gtrace's exit status, with nothing left behind. */
static int start(struct session *session, const struct record_options *options) {
    struct collector *collector = &session->collector;
    if (!collector_listen(collector) || !program_prepare(&session->program, options->arguments,
                                                         collector->socket_name, options->cupti))
        return EXIT_RECORDER_FAILED;
    char *path = collector_take_signals(collector)
                     ? expand_output_name(options->output, session->program.pid)
                     : NULL;
    if (!path || !output_claim(&session->output, path, options->force)) {
        program_discard(&session->program);
        return EXIT_RECORDER_FAILED;
    }

    int status = EXIT_RECORDER_FAILED;
    if (start_trace(session, options) || fail_in(path)) {
        int error = program_release(&session->program);
        if (!error)
            return 0;
        set_error("cannot run %s: %s", options->arguments[0], strerror(error));
        status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }
    program_discard(&session->program);
    close_trace(session);
    output_undo(&session->output);
    return status;
}

/* When the program closes its input or output, the other end of a pipe must see that. */
static void let_go_of_standard_streams(void) {
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    close(null);
}

static void finish(struct session *session) {
    struct collector *collector = &session->collector;
    struct recording *recording = &collector->recording;
    if (WIFSIGNALED(collector->wait_status)) {
        int number = WTERMSIG(collector->wait_status);
        char *message =
            formatted("the program was ended by signal %d (%s)", number, strsignal(number));
        recording_problem(recording, "cut_short", 1, message);
        free(message);
    }
    const char *cause = cause_of_no_gpu_work(&recording->tally);
    if (cause)
        recording_problem(recording, "no_gpu_work", 1, cause);
    if (!writer_finish(recording->writer) && !collector->write_failed)
        say("%s: %s", session->output.path, last_error());
    print_closing_message(recording, session->output.path);
}

int record_program(const struct record_options *options) {
    struct session session = {
        .collector = {.options = {options->graph_bytes}, .listener = -1, .signals = -1}};
    int failure = start(&session, options);
    if (failure) {
        say("%s", last_error());
    } else {
        if (session.output.earlier_path)
            say("moved the earlier %s to %s", session.output.path, session.output.earlier_path);
        let_go_of_standard_streams();
        session.collector.program = session.program.pid;
        session.collector.trace_path = session.output.path;
        collector_run(&session.collector);
        finish(&session);
    }
    close_trace(&session);
    output_release(&session.output);
    collector_close(&session.collector);
    return failure ? failure : program_mirror_status(session.collector.wait_status);
}
