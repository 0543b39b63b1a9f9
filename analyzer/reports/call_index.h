/* Finds the API call behind a record, by process and correlation id. */
#pragma once

#include "analyzer/calls.h"
#include "analyzer/trace.h"

struct call_index {
    uint64_t key;
    const struct event *value;
};

/* Indexes the loaded calls of one family, whatever the filter. Free it with hmfree. */
struct call_index *index_calls(const gtrace_trace *trace, enum call_family family);

/* NULL if there is none. */
const struct event *find_call(struct call_index **index, uint32_t process, uint32_t correlation);

/* UNKNOWN if there is none. */
int64_t call_duration(struct call_index **index, uint32_t process, uint32_t correlation);
