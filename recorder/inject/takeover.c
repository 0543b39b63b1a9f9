#include "recorder/inject/takeover.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/inject/channel.h"
#include "recorder/inject/cupti_library.h"

static _Atomic uint32_t probing_thread;
static atomic_bool callback_fired, record_came;

void takeover_probe(void) {
    probing_thread = (uint32_t)syscall(SYS_gettid);
    callback_fired = record_came = false;
    int version;
    if (cupti.driver_version)
        cupti.driver_version(&version);
}

void takeover_note_callback(void) {
    if (probing_thread == (uint32_t)syscall(SYS_gettid))
        callback_fired = true;
}

bool takeover_is_probe(const CUpti_ActivityAPI *call) {
    bool is_probe = call->kind == CUPTI_ACTIVITY_KIND_DRIVER && call->cbid == PROBE_CALL &&
                    call->threadId == probing_thread;
    if (is_probe)
        record_came = true;
    return is_probe;
}

void takeover_check(void) {
    if (callback_fired && !record_came && channel_options()->kinds & TRACE_CUDA)
        takeover_report();
}

void takeover_report(void) {
    static atomic_bool reported;
    if (!atomic_exchange(&reported, true))
        channel_problem("cut_short",
                        "another profiler, such as torch.profiler, shared CUPTI or took it over in "
                        "process %d, so GPU records are missing; switch it off",
                        getpid());
}
