#include "analyzer/links.h"
#include "analyzer/range_filter.h"
#include "analyzer/reports/report.h"
#include "common/text.h"

struct attribution {
    int64_t kernels, gpu_time;
};

struct range_row {
    const char *domain, *name;
    gtrace_timing timing;
    struct attribution process, thread;
};

struct group {
    uint64_t key; /* domain and name */
    struct samples samples;
    struct attribution process, thread;
};

/* The kernels that one thread or process launched, by the start of their calls. */
struct launches {
    struct keyed *calls;
    int64_t *time_before; /* the running total of their durations */
    size_t latest;
};

static bool finish_launches(const gtrace_trace *trace, struct launches *launches) {
    sort_keyed(launches->calls, arrlenu(launches->calls));
    launches->time_before = zeroed(arrlenu(launches->calls) + 1, sizeof(int64_t));
    int64_t total = 0;
    for (size_t i = 0; i < arrlenu(launches->calls); i++) {
        if (!add_checked(&total, trace->events[KERNELS].items[launches->calls[i].index].duration,
                         "gpu_time_ns"))
            return false;
        launches->time_before[i + 1] = total;
    }
    return true;
}

/* `owners` has the threads, and then the processes. */
static bool gather_launches(gtrace_trace *trace, struct launches *owners, size_t count) {
    FOR_EACH_SELECTED (kernel, trace, KERNELS) {
        const struct event *call = kernel->duration != UNKNOWN ? launch_of(trace, kernel) : NULL;
        if (!call)
            continue;
        struct keyed launch = {call->start,
                               .index = (uint32_t)(kernel - trace->events[KERNELS].items)};
        arrput(owners[call->place].calls, launch);
        arrput(owners[arrlenu(trace->threads) + trace->threads[call->place].process].calls, launch);
    }
    bool done = true;
    for (size_t i = 0; i < count; i++)
        done = done && finish_launches(trace, &owners[i]);
    return done;
}

static bool attribute(struct launches *launches, const struct event *range,
                      struct attribution *sum) {
    size_t count = arrlenu(launches->calls);
    if (count == 0 || range->duration == UNKNOWN)
        return true;
    size_t first = launches->latest =
        first_from_near(launches->calls, count, range->start, launches->latest);
    size_t last = first_from_near(launches->calls, count, end_of(range), first);
    sum->kernels += (int64_t)(last - first);
    return add_checked(&sum->gpu_time, launches->time_before[last] - launches->time_before[first],
                       "gpu_time_ns");
}

/* By string id: the number of its row's name among `names`. */
static uint32_t *number_names(gtrace_trace *trace, bool fold, const char ***names) {
    uint32_t *numbers = zeroed(arrlenu(trace->strings), sizeof *numbers);
    struct {
        char *key;
        uint32_t value;
    } *folded = NULL;
    for (uint32_t id = 0; id < arrlenu(trace->strings); id++) {
        const struct string *string = &trace->strings[id];
        char *name = fold && string->text ? folded_name(string->text) : NULL;
        if (name && shgeti(folded, name) < 0)
            shput(folded, trace_keep(trace, name), id);
        numbers[id] = name ? shget(folded, name) : string->first_id;
        arrput(*names, name ? name : string->text);
        if (name && numbers[id] != id)
            free(name);
    }
    shfree(folded);
    return numbers;
}

static bool group_ranges(gtrace_trace *trace, const uint32_t *numbers, struct group **groups) {
    size_t threads = arrlenu(trace->threads);
    size_t count = threads + arrlenu(trace->processes);
    struct launches *owners = zeroed(count, sizeof *owners);
    ptrdiff_t *recent =
        zeroed(arrlenu(trace->strings), sizeof *recent); /* a name's group, to spare a look-up */
    bool done = gather_launches(trace, owners, count);
    FOR_EACH_SELECTED (range, trace, RANGES) {
        uint32_t name = numbers[range->what];
        struct group empty = {.key = id_pair(trace->strings[range->domain].first_id, name)};
        if (!*groups || (*groups)[recent[name]].key != empty.key) {
            if (hmgeti(*groups, empty.key) < 0)
                hmputs(*groups, empty);
            recent[name] = hmgeti(*groups, empty.key);
        }
        struct group *group = &(*groups)[recent[name]];
        samples_add(&group->samples, range->duration);
        done = done && attribute(&owners[range->place], range, &group->thread) &&
               attribute(&owners[threads + trace->threads[range->place].process], range,
                         &group->process);
    }
    for (size_t i = 0; i < count; i++) {
        arrfree(owners[i].calls);
        free(owners[i].time_before);
    }
    free(owners);
    free(recent);
    return done;
}

static int compare_rows(const void *a, const void *b) {
    const struct range_row *left = a;
    const struct range_row *right = b;
    int order = compare_timings(&left->timing, left->name, &right->timing, right->name);
    return order ? order : compare_texts(left->domain, right->domain);
}

static bool compute(gtrace_trace *trace, const struct report_options *options, struct rows *rows) {
    *rows = (struct rows){0};
    if (!trace_load(trace, LOAD(RANGES)))
        return false;
    if (!trace->events[RANGES].items)
        return true;
    if (!trace_load(trace, LOAD(KERNELS) | LOAD(API_CALLS)))
        return false;
    const char **names = NULL;
    uint32_t *numbers = number_names(trace, options->fold, &names);
    struct group *groups = NULL;
    bool done = group_ranges(trace, numbers, &groups);
    /* With no calls, nothing ties a kernel to a range. */
    bool is_known = trace->events[API_CALLS].items || !trace->events[KERNELS].items;
    const struct attribution unknown = {UNKNOWN, UNKNOWN};

    struct range_row *result = NULL;
    for (ptrdiff_t i = 0; i < hmlen(groups); i++) {
        struct group *group = &groups[i];
        struct range_row row = {trace->strings[group->key >> 32].text, names[(uint32_t)group->key],
                                .process = is_known ? group->process : unknown,
                                .thread = is_known ? group->thread : unknown};
        done &= samples_finish(&group->samples, &row.timing);
        arrput(result, row);
    }
    SORT(result, compare_rows);
    *rows = TAKE_ROWS(trace, result);
    hmfree(groups);
    arrfree(names);
    free(numbers);
    return done || fail_in(trace->path);
}

static const struct field fields[] = {
    FIELD(struct range_row, domain, "domain", UNIT_NONE, .rank = 1, .is_key = true,
          .is_optional = true),
    FIELD(struct range_row, name, "range", UNIT_NONE, .rank = 1, .is_key = true),
    TIMING_FIELDS(struct range_row),
    FIELD_AT(struct range_row, process.kernels, "kernel_count", "kernels", UNIT_COUNT, .rank = 2,
             .starts_block = true),
    FIELD_AT(struct range_row, process.gpu_time, "gpu_time_ns", "GPU time", UNIT_NS, .rank = 1),
    FIELD_AT(struct range_row, thread.kernels, "thread_kernel_count", "own thread's", UNIT_COUNT),
    FIELD_AT(struct range_row, thread.gpu_time, "thread_gpu_time_ns", "their time", UNIT_NS),
};

const struct report ranges_report = {
    "ranges",
    "Ranges",
    "No NVTX ranges were recorded. Mark steps with nvtxRangePush, or torch.cuda.nvtx.range.",
    compute,
    REPORT_LAYOUT(struct range_row, fields),
    .is_ranked = true};
