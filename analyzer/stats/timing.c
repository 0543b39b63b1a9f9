#include "analyzer/stats/timing.h"

#include <math.h>

#include "analyzer/stats/sort.h"
#include "common/parallel.h"
#include "common/text.h"

struct groups {
    char *first;
    size_t size;
};

static bool sort_group(void *context, size_t index) {
    const struct groups *groups = context;
    const struct samples *samples = (const void *)(groups->first + index * groups->size);
    sort_integers(samples->durations, arrlenu(samples->durations));
    return true;
}

void samples_sort_all(void *groups, size_t count, size_t group_size) {
    parallel_for(count, sort_group, &(struct groups){groups, group_size});
}

size_t nearest_rank(double percent, size_t count) {
    /* In integers: 99.9% of 1000 must be 999, not 999.0000000000001. */
    const uint64_t whole = UINT64_C(100000000000);
    __uint128_t scaled = (__uint128_t)llround(percent * 1e9) * count;
    size_t rank = (size_t)((scaled + whole - 1) / whole);
    return rank ? rank - 1 : 0;
}

static bool summarize(int64_t *durations, size_t count, gtrace_timing *timing) {
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (!add_checked(&total, durations[i], "total_time_ns"))
            return false;
    sort_integers(durations, count);
    long double mean = (long double)total / count;
    long double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (durations[i] - mean) * (durations[i] - mean);
    int64_t middle[] = {durations[(count - 1) / 2], durations[count / 2]};
    *timing = (gtrace_timing){
        .count = (int64_t)count,
        .total_time_ns = total,
        .min_time_ns = durations[0],
        .max_time_ns = durations[count - 1],
        .avg_time_ns = (double)mean,
        .median_time_ns = ((double)middle[0] + (double)middle[1]) / 2,
        .p95_time_ns = durations[nearest_rank(95, count)],
        .p99_time_ns = durations[nearest_rank(99, count)],
        .stddev_time_ns = count > 1 ? (double)sqrtl(squares / (count - 1)) : 0,
    };
    return true;
}

bool samples_finish(struct samples *samples, gtrace_timing *timing) {
    *timing = (gtrace_timing){0,       UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,
                              UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, {0}};
    size_t count = arrlenu(samples->durations);
    bool done = count == 0 || summarize(samples->durations, count, timing);
    arrfree(samples->durations);
    return done;
}

int compare_timings(const gtrace_timing *a, const char *a_name, const gtrace_timing *b,
                    const char *b_name) {
    int order = compare_integers(b->total_time_ns, a->total_time_ns);
    return order ? order : compare_texts(a_name, b_name);
}
