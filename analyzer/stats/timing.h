/* The one statistics type. Every figure is exact. */
#pragma once

#include "common/containers.h"
#include "gtrace.h"

/* Durations on their way to a gtrace_timing. Start from {0}. */
struct samples {
    int64_t *durations;
    int64_t events; /* those with no duration too */
};

static inline void samples_add(struct samples *samples, int64_t duration_or_unknown) {
    samples->events++;
    if (duration_or_unknown != UNKNOWN)
        arrput(samples->durations, duration_or_unknown);
}

/* Frees the samples, also when their sum overflows. With none, all but the count is unknown. */
bool samples_finish(struct samples *samples, gtrace_timing *timing);

/* Orders report rows: by total time, largest first, then by name. */
int compare_timings(const gtrace_timing *a, const char *a_name, const gtrace_timing *b,
                    const char *b_name);
