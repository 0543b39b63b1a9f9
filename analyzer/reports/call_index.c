#include "analyzer/reports/call_index.h"

struct call_index *index_calls(const gtrace_trace *trace, enum call_family family) {
    const struct events *calls = &trace->events[API_CALLS];
    struct call_index *index = NULL;
    FOR_EACH (call, calls->items) {
        if (trace->strings[call->what].call_family != family || !call->correlation)
            continue;
        /* A driver call beneath a runtime call shares its id. The outer one is the longer. */
        uint64_t key = call_key(calls, call);
        const struct event *other = hmget(index, key);
        if (!other || call->duration > other->duration)
            hmput(index, key, call);
    }
    return index;
}

const struct event *find_call(struct call_index **index, uint32_t process, uint32_t correlation) {
    return hmget(*index, id_pair(process, correlation));
}

int64_t call_duration(struct call_index **index, uint32_t process, uint32_t correlation) {
    const struct event *call = find_call(index, process, correlation);
    return call ? call->duration : UNKNOWN;
}
