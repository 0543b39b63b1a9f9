#include "analyzer/stats/timing.h"

#include <math.h>

#include "analyzer/stats/select.h"
#include "common/text.h"

/* The squares are taken around the mean's whole part, in integers, so that nothing cancels. */
static double deviation(__int128 squares, int64_t total, int64_t count) {
    const __int128 whole = total / count;
    const long double rest = total % count;
    const long double around_whole =
        (long double)(squares - 2 * whole * total + count * whole * whole);
    return count > 1 ? (double)sqrtl((around_whole - rest * rest / count) / (count - 1)) : 0;
}

static bool summarize(int64_t *durations, size_t count, gtrace_timing *timing) {
    int64_t total = 0;
    int64_t least = INT64_MAX;
    int64_t most = 0;
    __int128 squares = 0; /* at most the total's square, as no duration is negative */
    for (size_t i = 0; i < count; i++) {
        if (!add_checked(&total, durations[i], "total_time_ns"))
            return false;
        least = smaller(least, durations[i]);
        most = larger(most, durations[i]);
        squares += (__int128)durations[i] * durations[i];
    }
    const size_t ranks[] = {(count - 1) / 2, count / 2, nearest_rank(95, count),
                            nearest_rank(99, count)};
    int64_t found[COUNT_OF(ranks)];
    select_ranks(durations, count, ranks, COUNT_OF(ranks), found);
    *timing = (gtrace_timing){
        .count = (int64_t)count,
        .total_time_ns = total,
        .min_time_ns = least,
        .max_time_ns = most,
        .avg_time_ns = (double)((long double)total / count),
        .median_time_ns = ((double)found[0] + (double)found[1]) / 2,
        .p95_time_ns = found[2],
        .p99_time_ns = found[3],
        .stddev_time_ns = deviation(squares, total, (int64_t)count),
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
