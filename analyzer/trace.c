#include "analyzer/trace.h"

#include <assert.h>

// NOLINTNEXTLINE(misc-redundant-expression)
static_assert(GTRACE_UNKNOWN == UNKNOWN, "one representation of unknown");

const char *gtrace_error(void) {
    return last_error();
}

gtrace_trace *trace_open(char *const *paths, size_t count) {
    gtrace_trace *trace = zeroed(1, sizeof *trace);
    for (int i = 0; i < FILTER_COUNT; i++)
        trace->filters[i] = UNKNOWN;
    struct input input = {0};
    bool opened = job_list(paths, count, &trace->job) && job_open(&trace->job, NULL, &input);
    trace->db = input.db;
    trace->being_recorded = input.being_recorded;
    trace->path = trace->job.title;
    if (opened)
        return trace;
    gtrace_close(trace);
    return NULL;
}

gtrace_trace *gtrace_open(const char *path) {
    return trace_open((char *const *)&path, 1);
}

void gtrace_close(gtrace_trace *trace) {
    if (!trace)
        return;
    trace_unload(trace);
    FOR_EACH (memory, trace->kept)
        free(*memory);
    arrfree(trace->kept);
    sqlite3_close(trace->db);
    free(trace->kernel_glob);
    job_free(&trace->job);
    free(trace);
}

void *trace_keep(gtrace_trace *trace, void *memory) {
    arrput(trace->kept, memory);
    return memory;
}

const char *trace_keep_text(gtrace_trace *trace, const char *text) {
    return text ? trace_keep(trace, allocated(strdup(text))) : NULL;
}

void *trace_keep_copy(gtrace_trace *trace, const void *items, size_t count, size_t size) {
    return items ? trace_keep(trace, memcpy(zeroed(count, size), items, count * size)) : NULL;
}

bool gtrace_set_filter(gtrace_trace *trace, gtrace_filter filter, int64_t value) {
    if ((unsigned)filter >= FILTER_COUNT)
        return fail("filter %d is not known to this version of libgtrace", filter);
    if (filter <= GTRACE_FILTER_TO_NS && value != UNKNOWN)
        value = larger(-TIME_LIMIT, smaller(value, 2 * TIME_LIMIT));
    trace->filters[filter] = value;
    return true;
}

void gtrace_set_kernel_filter(gtrace_trace *trace, const char *glob) {
    free(trace->kernel_glob);
    trace->kernel_glob = glob ? formatted("%s", glob) : NULL;
}

bool trace_is_filtered(const gtrace_trace *trace) {
    for (int i = 0; i < FILTER_COUNT; i++)
        if (trace->filters[i] != UNKNOWN)
            return true;
    return trace->kernel_glob != NULL;
}

static bool passes(const gtrace_trace *trace, gtrace_filter filter, int64_t value) {
    return trace->filters[filter] == UNKNOWN || trace->filters[filter] == value;
}

static bool matches(const char *glob, const char *name) {
    return name && sqlite3_strglob(glob, name) == 0;
}

/* A filter leaves alone what lacks its property: an API call has no device, a block no stream. */
void trace_select(gtrace_trace *trace) {
    FOR_EACH (process, trace->processes)
        process->selected = passes(trace, GTRACE_FILTER_PID, process->pid) &&
                            passes(trace, GTRACE_FILTER_RANK, process->rank);
    FOR_EACH (thread, trace->threads)
        thread->selected = trace->processes[thread->process].selected;
    FOR_EACH (stream, trace->streams)
        stream->selected = trace->processes[stream->process].selected &&
                           passes(trace, GTRACE_FILTER_DEVICE, stream->device) &&
                           passes(trace, GTRACE_FILTER_STREAM, stream->stream);
    FOR_EACH (heap, trace->heaps)
        heap->selected = trace->processes[heap->process].selected &&
                         passes(trace, GTRACE_FILTER_DEVICE, heap->device);
    const char *glob = trace->kernel_glob;
    FOR_EACH (kernel, trace->kernel_names)
        kernel->selected = !glob || matches(glob, kernel->name) ||
                           matches(glob, kernel->short_name) || matches(glob, kernel->mangled_name);
}
