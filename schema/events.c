#include "schema/events.h"

int64_t time_since(int64_t time, int64_t zero) {
    int64_t since;
    if (__builtin_sub_overflow(time, zero, &since) || since < -TIME_LIMIT || since > TIME_LIMIT)
        return UNKNOWN;
    return since;
}

struct span span_between(int64_t start, int64_t end, int64_t zero) {
    struct span span = {time_since(start, zero), time_since(end, start)};
    if ((start == 0 && end == 0) || span.start == UNKNOWN || span.duration < 0)
        return (struct span){UNKNOWN, UNKNOWN};
    return span;
}

#define NAME_AT(names, index) ((uint64_t)(index) < COUNT_OF(names) ? (names)[index] : NULL)

const char *direction_name(int64_t copy_kind) {
    static const char *const names[] = {
        [1] = "host_to_device",
        [2] = "device_to_host",
        [3] = "host_to_device", /* 3 to 7 involve a CUDA array, which is device memory */
        [4] = "device_to_host",
        [5] = "device_to_device",
        [6] = "device_to_device",
        [7] = "device_to_device",
        [8] = "device_to_device",
        [9] = "host_to_host",
        [COPY_PEER] = "peer_to_peer",
        [COPY_UNIFIED_TO_DEVICE] = "unified_host_to_device",
        [COPY_UNIFIED_TO_HOST] = "unified_device_to_host",
        [COPY_UNIFIED_PEER] = "unified_device_to_device",
    };
    return NAME_AT(names, copy_kind);
}

const char *memory_kind_name(int64_t kind) {
    static const char *const names[] = {NULL,    "pageable", "pinned",        "device",
                                        "array", "managed",  "device_static", "managed_static"};
    return NAME_AT(names, kind);
}

const char *allocator_name(int64_t allocator) {
    static const char *const names[] = {"driver", "pool"};
    return NAME_AT(names, allocator);
}

const char *synchronization_name(int64_t cupti_type) {
    static const char *const names[] = {NULL, "event", "stream_wait_event", "stream", "context"};
    return NAME_AT(names, cupti_type);
}

/* The prefix says whose cost it is: the driver's is paid without a profiler too. */
const char *overhead_name(int64_t kind) {
    static const char *const names[] = {
        [OVERHEAD_COMPILER] = "driver_compiler",
        [OVERHEAD_MODULE_LOADING] = "driver_module_loading",
        [OVERHEAD_FUNCTION_LOADING] = "driver_function_loading",
        [OVERHEAD_COMMAND_BUFFER_FULL] = "driver_command_buffer_full",
        [OVERHEAD_BUFFER_FLUSH] = "profiler_buffer_flush",
        [OVERHEAD_INSTRUMENTATION] = "profiler_instrumentation",
        [OVERHEAD_RESOURCE] = "profiler_resource",
        [OVERHEAD_BUFFER_REQUEST] = "profiler_buffer_request",
        [OVERHEAD_UNIFIED_MEMORY_SETUP] = "profiler_unified_memory_setup",
        [OVERHEAD_PROFILER_OTHER] = "profiler_other",
        [OVERHEAD_COLLECTOR_WAIT] = "profiler_collector_wait",
    };
    return NAME_AT(names, kind);
}
