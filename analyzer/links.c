#include "analyzer/links.h"

static void index_calls(gtrace_trace *trace) {
    const struct events *calls = &trace->events[API_CALLS];
    size_t count = arrlenu(calls->items);
    trace->calls_by_id = zeroed(count, sizeof *trace->calls_by_id);
    for (uint32_t i = 0; i < count; i++)
        trace->calls_by_id[i] =
            (struct keyed){(int64_t)call_key(calls, &calls->items[i]), .index = i};
    sort_keyed(trace->calls_by_id, count);
}

const struct event *find_call(gtrace_trace *trace, uint32_t process, uint32_t correlation) {
    const struct event *calls = trace->events[API_CALLS].items;
    size_t count = arrlenu(calls);
    if (!correlation || !count)
        return NULL;
    if (!trace->calls_by_id)
        index_calls(trace);
    const struct keyed *index = trace->calls_by_id;
    int64_t key = (int64_t)id_pair(process, correlation);
    size_t *latest = &trace->processes[process].latest_call; /* look-ups come nearly in order */
    *latest = first_from_near(index, count, key, *latest);
    if (*latest == count || index[*latest].key != key)
        return NULL;
    const struct event *call = &calls[index[*latest].index];
    const struct event *twin = *latest + 1 < count && index[*latest + 1].key == key
                                   ? &calls[index[*latest + 1].index]
                                   : call;
    return twin->duration > call->duration ? twin : call;
}
