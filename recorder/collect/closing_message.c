#include "recorder/collect/closing_message.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/text.h"

static bool has_nvidia_driver(void) {
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0; /* dxg is WSL's */
}

const char *cause_of_no_gpu_work(const struct recording *recording) {
    const struct tally *tally = &recording->tally;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (tally->kernels || tally->copies || tally->memsets || tally->whole_graphs)
        return NULL;
    if (arrlen(recording->captures.closed) == 0)
        return recording->options.trigger == TRIGGER_NONE
                   ? "no GPU work was recorded: the program ended before the recording was started"
                   : "no GPU work was recorded: the program never reached what --capture names";
    if (!(recording->options.kinds & TRACE_GPU_WORK))
        return "no GPU work was recorded: --trace leaves it out";
    if (tally->cupti_unavailable)
        return "no GPU work was recorded: CUPTI could not be started; see `gtrace doctor`";
    if (visible && (*visible == '\0' || *visible == '-'))
        return "no GPU work was recorded: CUDA_VISIBLE_DEVICES hides every GPU";
    if (!tally->cuda_processes && !has_nvidia_driver())
        return "no GPU work was recorded: this machine or container has no NVIDIA driver";
    if (!tally->cuda_processes)
        return "no GPU work was recorded: the program never initialized CUDA, or did so in a "
               "process without gtrace's environment (sudo, ssh, a container)";
    if (tally->cut_short)
        return "no GPU work was recorded: the program ended before CUPTI delivered any";
    if (tally->failed_calls)
        return "no GPU work was recorded, and CUDA calls failed: see the api report";
    return "no GPU work was recorded: the program initialized CUDA but launched nothing while it "
           "was recorded";
}

void print_closing_message(const struct recording *recording, const char *path, bool is_whole) {
    const struct tally *tally = &recording->tally;
    const struct {
        int64_t count;
        const char *one, *many;
    } parts[] = {
        {tally->kernels, "kernel", "kernels"},
        {tally->copies, "copy", "copies"},
        {tally->memsets, "memset", "memsets"},
        {tally->graph_launches, "graph launch", "graph launches"},
        {tally->allocations, "allocation", "allocations"},
        {tally->api_calls, "API call", "API calls"},
        {tally->ranges, "NVTX range", "NVTX ranges"},
        {tally->marks, "NVTX mark", "NVTX marks"},
    };
    char list[512] = "nothing";
    char *out = list;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            out += sprintf(out, "%s%" PRId64 " %s", out == list ? "" : ", ", parts[i].count,
                           parts[i].count == 1 ? parts[i].one : parts[i].many);
    if (tally->processes > 1)
        sprintf(list + strlen(list), " from %" PRId64 " processes", tally->processes);

    FOR_EACH (warning, recording->warnings)
        say("%s", *warning);
    int64_t unwritten = writer_lost_events(recording->writer);
    say("recorded %s; %" PRId64 " dropped", list, tally->dropped + unwritten);
    say(is_whole ? "wrote %s; next: gtrace analyze %s" : "%s is incomplete", path, path);
}
