/* Where the CUDA driver enters, during cuInit. No CUDA call may be made from here. */
#include <errno.h>
#include <stdio.h>

#include "recorder/inject/activity.h"
#include "recorder/inject/buffers.h"
#include "recorder/inject/callbacks.h"
#include "recorder/inject/channel.h"
#include "recorder/inject/cupti_library.h"
#include "recorder/inject/flusher.h"

/* Copies and memsets must accompany kernels: without them graph tracing leaks memory. */
static const struct activity {
    CUpti_ActivityKind kind;
    const char *name;
} activities[] = {
    {CUPTI_ACTIVITY_KIND_DEVICE, "devices"},
    {CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls"},
    {CUPTI_ACTIVITY_KIND_DRIVER, "driver calls"},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "peer copies"},
    {CUPTI_ACTIVITY_KIND_MEMSET, "memsets"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations"},
    {CUPTI_ACTIVITY_KIND_MEMORY_POOL, "memory pools"},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronization"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, "its own overhead"},
};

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
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        result = cupti.ActivityEnable(activities[i].kind);
        if (result != CUPTI_SUCCESS)
            channel_problem("cupti_error", "CUPTI does not record %s here: %s", activities[i].name,
                            cupti_result_name(result));
    }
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
    if (channel)
        channel->cupti_state = start_cupti() ? CUPTI_ACTIVE : CUPTI_UNAVAILABLE;
    if (channel && channel->cupti_state == CUPTI_ACTIVE)
        flusher_start();
    errno = saved_errno;
    return 1;
}
