#include <unistd.h>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/new_file.h"
#include "analyzer/cli/options.h"
#include "analyzer/import/input.h"
#include "common/text.h"

enum { OPTION_FORCE = FIRST_LONG_OPTION };

struct arguments {
    const char *input, *output;
    bool force;
};

static error_t parse(int key, char *text, struct argp_state *state) {
    struct arguments *arguments = state->input;
    if (key == 'o')
        arguments->output = text;
    else if (key == OPTION_FORCE)
        arguments->force = true;
    else if (key == ARGP_KEY_END && arguments->input && !(arguments->output && *arguments->output))
        argp_error(state, "name the new trace with -o FILE");
    else
        return parse_trace_argument(key, text, state, &arguments->input);
    return 0;
}

static const struct argp parser = {
    (const struct argp_option[]){{"output", 'o', "FILE", 0, "the trace to write", 0},
                                 {"force", OPTION_FORCE, NULL, 0, "replace FILE if it exists", 0},
                                 {0}},
    parse, "TRACE -o FILE",
    .doc = "Convert an Nsight Systems SQLite export into a trace. The other commands also take "
           "such a file directly, but convert it each time.\v"
           "Example:\n"
           "  nsys export --type sqlite report.nsys-rep\n"
           "  gtrace import report.sqlite -o trace.db"};

/* SQLite would apply the log of a replaced, unfinished trace to the new one. */
static void remove_stale_log(const char *path) {
    static const char *const suffixes[] = {"-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *name = formatted("%s%s", path, suffixes[i]);
        unlink(name);
        free(name);
    }
}

static bool import(const struct arguments *arguments) {
    const char *output = arguments->output;
    const char *temporary =
        may_write(output, arguments->input, arguments->force) ? new_file_begin(output) : NULL;
    if (!temporary || !new_file_end(output, input_import(arguments->input, temporary)))
        return false;
    remove_stale_log(output);
    say("wrote %s", output);
    return true;
}

int command_import(int argc, char **argv) {
    struct arguments arguments = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    return exit_status(import(&arguments));
}
