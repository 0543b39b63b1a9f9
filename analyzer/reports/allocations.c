/* Replays allocations and frees in time order, from the trace's start to the window's end. */
#include "analyzer/reports/allocations.h"

#include "analyzer/reports/call_index.h"
#include "analyzer/reports/report.h"
#include "common/text.h"

struct block_key {
    int64_t process, address;
};

struct block {
    struct block_key key;
    int64_t bytes;
    uint32_t heap;
    bool is_resident; /* false once its process has ended or reset the device */
};

struct pool {
    struct block_key key;
    int64_t reserved, used;
};

/* One row of the report. Its stats count the window; the three sums run from the trace's start. */
struct group {
    gtrace_allocation_stats stats;
    int64_t unfreed, resident, peak;
};

struct process_end {
    int64_t time;
    uint32_t process;
};

struct replay {
    gtrace_trace *trace;
    struct group *groups;
    size_t *group_of_heap; /* group 0 takes what the filter leaves out */
    struct block *blocks;
    struct pool *pools;
    struct call_index *calls;
    struct process_end *ends; /* latest first */
};

static struct block_key key_of(const gtrace_trace *trace, const struct memory_record *record) {
    return (struct block_key){trace->heaps[record->heap].process, record->address};
}

int64_t count_unmatched_frees(const gtrace_trace *trace) {
    struct block *blocks = NULL;
    int64_t unmatched = 0;
    FOR_EACH (record, trace->memory_records) {
        struct block block = {.key = key_of(trace, record)};
        if (record->operation == MEMORY_ALLOCATE)
            hmputs(blocks, block);
        else if (record->operation == MEMORY_FREE)
            unmatched += !hmdel(blocks, block.key);
    }
    hmfree(blocks);
    return unmatched;
}

static int compare_rows(const void *a, const void *b) {
    const gtrace_allocation_stats *left = a;
    const gtrace_allocation_stats *right = b;
    int order = compare_integers(left->device, right->device);
    order = order ? order : compare_texts(left->memory_kind, right->memory_kind);
    return order ? order : compare_texts(left->allocator, right->allocator);
}

static size_t group_for(struct replay *replay, const struct heap *heap) {
    struct group group = {.stats = gtrace_allocation_stats_empty()};
    group.stats.device = heap->device;
    group.stats.memory_kind = heap->memory_kind;
    group.stats.allocator = heap->allocator;
    for (size_t i = 1; i < arrlenu(replay->groups); i++)
        if (compare_rows(&replay->groups[i].stats, &group.stats) == 0)
            return i;
    arrput(replay->groups, group);
    return arrlenu(replay->groups) - 1;
}

static struct group *group_of(const struct replay *replay, uint32_t heap) {
    return &replay->groups[replay->group_of_heap[heap]];
}

/* `device` is UNKNOWN for all of the process's devices. */
static void evict(struct replay *replay, uint32_t process, int64_t device) {
    for (ptrdiff_t i = 0; i < hmlen(replay->blocks); i++) {
        struct block *block = &replay->blocks[i];
        if (block->is_resident && block->key.process == process &&
            (device == UNKNOWN || replay->trace->heaps[block->heap].device == device)) {
            block->is_resident = false;
            group_of(replay, block->heap)->resident -= block->bytes;
        }
    }
}

static void end_processes_before(struct replay *replay, int64_t time) {
    while (arrlen(replay->ends) > 0 && arrlast(replay->ends).time < time)
        evict(replay, arrpop(replay->ends).process, UNKNOWN);
}

/* Compares the pool with its latest record, then remembers this one. A new pool is empty. */
static gtrace_cache_outcome follow_pool(struct replay *replay, const struct memory_record *record) {
    if (record->pool_reserved == UNKNOWN || record->pool_used == UNKNOWN)
        return GTRACE_CACHE_UNKNOWN;
    const struct heap *heap = &replay->trace->heaps[record->heap];
    struct pool now = {{heap->process, heap->pool}, record->pool_reserved, record->pool_used};
    struct pool before = hmgets(replay->pools, now.key);
    hmputs(replay->pools, now);
    if (now.reserved <= before.reserved)
        return GTRACE_CACHE_HIT;
    return before.reserved - before.used >= record->bytes ? GTRACE_CACHE_FRAGMENTED_MISS
                                                          : GTRACE_CACHE_MISS;
}

static bool is_counted(const struct replay *replay, const struct memory_record *record) {
    return !record->while_paused && in_window(replay->trace, record->time);
}

static void raise_peaks(struct replay *replay) {
    FOR_EACH (group, replay->groups)
        group->peak = larger(group->peak, group->resident);
}

static void release(struct replay *replay, const struct block *block) {
    struct group *group = group_of(replay, block->heap);
    group->unfreed -= block->bytes;
    group->resident -= block->is_resident ? block->bytes : 0;
}

static bool on_allocate(struct replay *replay, const struct memory_record *record,
                        gtrace_cache_outcome outcome) {
    struct block block = {key_of(replay->trace, record), larger(record->bytes, 0), record->heap,
                          true};
    const struct block *earlier = hmgetp_null(replay->blocks, block.key);
    if (earlier && earlier->is_resident) /* its free was not recorded */
        release(replay, earlier);
    hmputs(replay->blocks, block);
    struct group *group = group_of(replay, record->heap);
    if (!add_checked(&group->unfreed, block.bytes, "total_allocated_bytes"))
        return false;
    group->resident += block.bytes;
    if (!is_counted(replay, record))
        return true;
    group->peak = larger(group->peak, group->resident);
    int64_t latency = call_duration(&replay->calls, block.key.process, record->correlation);
    return gtrace_allocation_stats_record_allocation(&group->stats, block.bytes, outcome,
                                                     ratio((double)latency, 1e6));
}

static void on_free(struct replay *replay, const struct memory_record *record) {
    struct block_key key = key_of(replay->trace, record);
    const struct block *block = hmgetp_null(replay->blocks, key);
    if (is_counted(replay, record))
        group_of(replay, block ? block->heap : record->heap)->stats.total_deallocations++;
    if (block) {
        release(replay, block);
        (void)hmdel(replay->blocks, key);
    }
}

static bool apply(struct replay *replay, const struct memory_record *record) {
    end_processes_before(replay, record->time);
    const struct heap *heap = &replay->trace->heaps[record->heap];
    gtrace_cache_outcome outcome = follow_pool(replay, record);
    if (record->operation == MEMORY_FREE)
        on_free(replay, record);
    else if (record->operation == MEMORY_RESET)
        evict(replay, heap->process, heap->device);
    return record->operation != MEMORY_ALLOCATE || on_allocate(replay, record, outcome);
}

static bool run(struct replay *replay) {
    const gtrace_trace *trace = replay->trace;
    int64_t from = trace->filters[GTRACE_FILTER_FROM_NS];
    int64_t to = trace->filters[GTRACE_FILTER_TO_NS];
    const struct memory_record *records = trace->memory_records;
    size_t next = 0;
    for (; next < arrlenu(records) && records[next].time < from; next++)
        if (!apply(replay, &records[next]))
            return false;
    end_processes_before(replay, from);
    /* Peaks begin from what is live when the window opens, and when a pause ends. */
    bool was_outside = true;
    for (; next < arrlenu(records) && (to == UNKNOWN || records[next].time < to); next++) {
        if (was_outside && !records[next].while_paused)
            raise_peaks(replay);
        was_outside = records[next].while_paused;
        if (!apply(replay, &records[next]))
            return false;
    }
    raise_peaks(replay);
    return true;
}

static int compare_ends(const void *a, const void *b) {
    return compare_integers(((const struct process_end *)b)->time,
                            ((const struct process_end *)a)->time);
}

static struct replay prepare(gtrace_trace *trace) {
    struct replay replay = {trace, .group_of_heap = zeroed(arrlenu(trace->heaps), sizeof(size_t)),
                            .calls = index_calls(trace, FAMILY_ALLOCATION)};
    arrput(replay.groups, (struct group){0});
    for (size_t id = 0; id < arrlenu(trace->heaps); id++)
        if (trace->heaps[id].selected)
            replay.group_of_heap[id] = group_for(&replay, &trace->heaps[id]);
    for (uint32_t id = 0; id < arrlenu(trace->processes); id++)
        if (trace->processes[id].end != UNKNOWN)
            arrput(replay.ends, ((struct process_end){trace->processes[id].end, id}));
    SORT(replay.ends, compare_ends);
    return replay;
}

bool gtrace_get_allocations(gtrace_trace *trace, const gtrace_allocation_stats **rows,
                            size_t *count) {
    if (!trace_load(trace, LOAD_MEMORY) ||
        (trace->memory_records && !trace_load(trace, LOAD(API_CALLS))))
        return false;
    struct replay replay = prepare(trace);
    bool done = run(&replay);
    gtrace_allocation_stats *result = NULL;
    for (size_t i = 1; i < arrlenu(replay.groups); i++) {
        gtrace_allocation_stats row = replay.groups[i].stats;
        row.total_allocated_bytes = replay.groups[i].unfreed;
        row.peak_allocated_bytes = replay.groups[i].peak;
        if (row.total_allocations || row.total_deallocations || row.peak_allocated_bytes)
            arrput(result, row);
    }
    SORT(result, compare_rows);
    if (done) {
        *rows = KEEP_VECTOR(trace, result);
        *count = arrlenu(result);
    }
    arrfree(result);
    arrfree(replay.groups);
    arrfree(replay.ends);
    hmfree(replay.blocks);
    hmfree(replay.pools);
    hmfree(replay.calls);
    free(replay.group_of_heap);
    return done || fail_in(trace->path);
}

static bool compute(gtrace_trace *trace, const struct report_options *options, struct rows *rows) {
    (void)options;
    const gtrace_allocation_stats *items = NULL;
    bool done = gtrace_get_allocations(trace, &items, &rows->count);
    rows->items = items;
    return done;
}

#define ALLOCATION(...) FIELD(gtrace_allocation_stats, __VA_ARGS__)
static const struct field fields[] = {
    ALLOCATION(device, "GPU", UNIT_NONE, .rank = 1, .is_key = true),
    ALLOCATION(memory_kind, "memory", UNIT_NONE, .rank = 1, .is_key = true),
    ALLOCATION(allocator, "allocator", UNIT_NONE, .rank = 1, .is_key = true),
    ALLOCATION(total_allocations, "allocs", UNIT_COUNT, .rank = 1),
    ALLOCATION(total_deallocations, "frees", UNIT_COUNT, .rank = 2),
    ALLOCATION(cache_hits, "pool hits", UNIT_COUNT),
    ALLOCATION(cache_misses, "misses", UNIT_COUNT),
    ALLOCATION(fragmentation_events, "fragmented", UNIT_COUNT),
    ALLOCATION(total_allocated_bytes, "not freed", UNIT_BYTES, .rank = 2),
    ALLOCATION(peak_allocated_bytes, "peak", UNIT_BYTES, .rank = 1),
    ALLOCATION(average_allocation_size, "avg size", UNIT_BYTES, .rank = 4),
    ALLOCATION(allocation_latency_ms, "latency", UNIT_MS, .rank = 3),
    ALLOCATION(cache_hit_rate, "hit rate", UNIT_FRACTION, .rank = 2),
    ALLOCATION(fragmentation_rate, "frag. rate", UNIT_FRACTION, .rank = 4),
    ALLOCATION(cumulative_allocated_bytes, "requested", UNIT_BYTES),
};

const struct report allocations_report = {
    "allocations", "Allocations",
    "No allocations were recorded (nsys needs --cuda-memory-usage=true).", compute,
    REPORT_LAYOUT(gtrace_allocation_stats, fields)};
