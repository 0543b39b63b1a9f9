#include "recorder/collect/record.h"

#include "analyzer/cli/commands.h"
#include "analyzer/cli/options.h"
#include "recorder/collect/program.h"

enum {
    OPTION_FORCE = FIRST_LONG_OPTION,
    OPTION_GRAPH_BYTES,
    OPTION_NO_GRAPH_BYTES,
    OPTION_CUPTI,
};

static error_t parse(int key, char *text, struct argp_state *state) {
    struct record_options *options = state->input;
    switch (key) {
    case 'o':
        options->output = text;
        return 0;
    case OPTION_FORCE:
        options->force = true;
        return 0;
    case OPTION_GRAPH_BYTES:
    case OPTION_NO_GRAPH_BYTES:
        options->graph_bytes = key == OPTION_GRAPH_BYTES;
        return 0;
    case OPTION_CUPTI:
        options->cupti = text;
        return 0;
    case ARGP_KEY_ARG: /* the rest is the program's */
        options->arguments = &state->argv[state->next - 1];
        state->next = state->argc;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "name the program to record");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    (const struct argp_option[]){
        {"output", 'o', "FILE", 0,
         "the trace to write (trace.db, or trace.RANK.db); %p, %h, %r and %q{VAR} become the pid, "
         "host, rank and a variable",
         0},
        {"force", OPTION_FORCE, NULL, 0, "replace FILE, instead of moving an earlier trace aside",
         0},
        {"graph-bytes", OPTION_GRAPH_BYTES, NULL, 0,
         "measure each graph's nodes and argument bytes", 0},
        {"no-graph-bytes", OPTION_NO_GRAPH_BYTES, NULL, 0, "do not (the default)", 0},
        {"cupti", OPTION_CUPTI, "FILE", 0, "the libcupti to use, unless the program has loaded one",
         0},
        {0}},
    parse, "[--] PROGRAM [ARGUMENT...]",
    .doc = "Run a program and record its CUDA and NVTX activity. Its input, output and exit status "
           "pass through.\v"
           "Examples:\n"
           "  gtrace record ./app\n"
           "  gtrace record -o step.db python train.py --steps 100"};

int command_record(int argc, char **argv) {
    struct record_options options = {0};
    argp_err_exit_status = EXIT_RECORDER_FAILED;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    return record_program(&options);
}
