/* Where the CUDA driver enters, during cuInit. No CUDA call may be made from here. */
#include <errno.h>
#include <stdio.h>

#include "recorder/inject/activity.h"
#include "recorder/inject/buffers.h"
#include "recorder/inject/callbacks.h"
#include "recorder/inject/channel.h"
#include "recorder/inject/cupti_library.h"
#include "recorder/inject/flusher.h"

/* Some kinds are enabled for the sake of others, and their records discarded: graph tracing leaks
 * memory without copies and memsets, and nothing has a correlation id without calls. */
static const struct activity {
    CUpti_ActivityKind kind;
    uint32_t needed_for;
    const char *name;
} activities[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, TRACE_CUDA, "devices"},
    {CUPTI_ACTIVITY_KIND_RUNTIME, TRACE_CUDA, "runtime calls"},
    {CUPTI_ACTIVITY_KIND_DRIVER, TRACE_CUDA, "driver calls"},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TRACE_KERNELS, "kernels"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, TRACE_GPU_WORK, "copies"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, TRACE_GPU_WORK, "peer copies"},
    {CUPTI_ACTIVITY_KIND_MEMSET, TRACE_GPU_WORK, "memsets"},
    {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, TRACE_GRAPHS, "whole graphs"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, TRACE_ALLOCATIONS, "allocations"},
    {CUPTI_ACTIVITY_KIND_MEMORY_POOL, TRACE_ALLOCATIONS, "memory pools"},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, TRACE_SYNC, "synchronization"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, TRACE_CUDA, "its own overhead"},
};

static void enable_activities(const struct channel_options *options) {
    for (const struct activity *activity = activities; activity < activities + COUNT_OF(activities);
         activity++) {
        if (!(options->kinds & activity->needed_for) ||
            (activity->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && !options->whole_graphs))
            continue;
        CUptiResult result = cupti.ActivityEnable(activity->kind);
        if (result != CUPTI_SUCCESS)
            channel_problem("cupti_error", "CUPTI does not record %s here: %s", activity->name,
                            cupti_result_name(result));
    }
}

static bool subscribe(CUpti_SubscriberHandle *subscriber) {
    CUptiResult result = cupti.Subscribe(subscriber, handle_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        channel_problem("cupti_unavailable", "another profiler or debugger holds CUPTI (Nsight, "
                                             "cuda-gdb or the program's own); run without it");
    else if (result != CUPTI_SUCCESS)
        channel_problem("cupti_unavailable",
                        "%s did not start (%s); it may be newer than the driver or older than the "
                        "GPU, so name another with --cupti",
                        cupti.path, cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}

static void describe_cupti(void) {
    char version[16];
    snprintf(version, sizeof version, "%u", cupti.version);
    channel_send(MESSAGE_META, NULL, 0, "cupti_version", version);
    channel_send(MESSAGE_META, NULL, 0, "cupti_library", cupti.path);
}

/* The order matters: attributes before buffers, and filters after the kinds that reset them. */
static bool start_cupti(void) {
    CUpti_SubscriberHandle subscriber;
    if (!cupti_load() || !subscribe(&subscriber))
        return false;
    describe_cupti();
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    uint8_t yes = 1;
    size_t size = sizeof yes;
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &yes);
    CUptiResult result = cupti.ActivityRegisterCallbacks(buffer_requested, buffer_completed);
    if (result != CUPTI_SUCCESS) {
        channel_problem("cupti_unavailable", "CUPTI refused our buffers: %s",
                        cupti_result_name(result));
        return false;
    }
    enable_callbacks(subscriber);
    enable_activities(channel_options());
    mute_trivial_calls();
    if (cupti.ActivityEnableAllSyncRecords)
        cupti.ActivityEnableAllSyncRecords(0); /* no record for a query that found work pending */
    return true;
}

EXPORTED int InitializeInjection(void);

/* Always reports success: what the driver does with a failure is not documented. */
int InitializeInjection(void) {
    static atomic_bool called; /* stays set in a forked child, which must leave CUPTI alone */
    if (atomic_exchange(&called, true))
        return 1;
    int saved_errno = errno;
    struct channel *channel = channel_get();
    const struct channel_options *options = channel_options();
    if (options->kinds & TRACE_CUDA || options->trigger == TRIGGER_PROFILER_API) {
        bool started = start_cupti();
        channel->cupti_state = started ? CUPTI_ACTIVE : CUPTI_UNAVAILABLE;
        if (started)
            flusher_start();
    }
    errno = saved_errno;
    return 1;
}
