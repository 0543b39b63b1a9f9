/* The --range filter: what was launched, or happened, inside the NVTX ranges of one name. */
#pragma once

#include "analyzer/trace.h"

/* `name` with each number replaced by a star, unless a letter follows it: "step *", but "conv2d".
 */
char *folded_name(const char *name);

/* Finds the ranges, and marks the loaded events that are outside them. */
void range_filter_apply(gtrace_trace *trace);
void range_filter_clear(gtrace_trace *trace);

/* True also if there is no such filter. */
bool in_range(const gtrace_trace *trace, uint32_t process, int64_t time);
bool launched_in_range(gtrace_trace *trace, uint32_t process, uint32_t correlation);
