#include "analyzer/cli/commands.h"
#include "analyzer/cli/export_csv.h"
#include "analyzer/cli/options.h"

enum { OPTION_FORCE = FIRST_LONG_OPTION, OPTION_VERBATIM };

struct arguments {
    struct selection selection;
    struct export_options export;
};

static error_t parse(int key, char *text, struct argp_state *state) {
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->selection;
        return 0;
    case 'f':
        if (strcmp(text, "csv") != 0)
            argp_error(state, "this version exports only csv, not '%s'", text);
        return 0;
    case 'o':
        arguments->export.folder = text;
        return 0;
    case OPTION_FORCE:
        arguments->export.force = true;
        return 0;
    case OPTION_VERBATIM:
        arguments->export.verbatim = true;
        return 0;
    case ARGP_KEY_END:
        if (!arguments->export.folder || !*arguments->export.folder)
            argp_error(state, "name the folder to write with -o DIR");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    (const struct argp_option[]){
        {"format", 'f', "FORMAT", 0, "csv (the default)", 0},
        {"output", 'o', "DIR", 0, "the folder to write into; it is created if need be", 0},
        {"force", OPTION_FORCE, NULL, 0, "replace files that exist", 0},
        {"verbatim", OPTION_VERBATIM, NULL, 0,
         "put no apostrophe before text that a spreadsheet would run", 0},
        {0}},
    parse, "TRACE... -o DIR",
    "Write DIR/VIEW.csv for each SQL view, and DIR/reports/REPORT.csv for each report.\v"
    "Example:\n"
    "  gtrace export trace.db -f csv -o out/ --from 2s --to 3s",
    .children = (const struct argp_child[]){{&selection_parser, 0, "Filters:", 1}, {0}}};

int command_export(int argc, char **argv) {
    struct arguments arguments = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    gtrace_trace *trace = open_selection(&arguments.selection);
    int status = exit_status(trace && export_csv(trace, &arguments.export));
    gtrace_close(trace);
    return status;
}
