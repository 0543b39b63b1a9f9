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

/* Does the slow part of samples_finish beforehand, on every core. Each group begins with samples.
 */
void samples_sort_all(void *groups, size_t count, size_t group_size);

/* Frees the samples, also when their sum overflows. With none, all but the count is unknown. */
bool samples_finish(struct samples *samples, gtrace_timing *timing);

/* The index among `count` sorted values of the ceil(percent / 100 * count)-th smallest. */
size_t nearest_rank(double percent, size_t count);

/* Orders report rows: by total time, largest first, then by name. */
int compare_timings(const gtrace_timing *a, const char *a_name, const gtrace_timing *b,
                    const char *b_name);
