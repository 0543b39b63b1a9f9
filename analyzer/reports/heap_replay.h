/* Replays memory records in time order, and keeps what is live. Blocks are summed by group: a
 * device, a kind of memory and an allocator. */
#pragma once

#include "analyzer/trace.h"

struct block {
    struct block_key {
        int64_t process, address;
    } key;
    int64_t bytes;
    int64_t copies; /* where the source gives no addresses, blocks of one size are one entry */
    const struct memory_record *record;
    bool is_resident; /* false once its process has ended or reset the device */
};

struct heap_group {
    const struct heap *heap; /* the first of its heaps */
    int64_t unfreed, resident;
};

struct heap_replay {
    const gtrace_trace *trace;
    struct heap_group *groups; /* in the reports' order; group 0 takes what the filter leaves out */
    size_t *group_of_heap;
    struct block *blocks;
    struct pool *pools;
    struct process_end *ends;
    int64_t unmatched_frees;
};

/* What one record did. */
struct heap_change {
    size_t group;
    gtrace_cache_outcome outcome;
};

/* The memory records must be loaded. */
struct heap_replay replay_begin(const gtrace_trace *trace);
void replay_free(struct heap_replay *replay);

/* Lets go of the blocks of processes that ended before `time`. replay_apply does so itself. */
void replay_advance(struct heap_replay *replay, int64_t time);

bool replay_apply(struct heap_replay *replay, const struct memory_record *record,
                  struct heap_change *change);

/* What the reports on memory share. */
#define NO_ALLOCATIONS                                                                             \
    "No allocations were recorded (nsys needs --cuda-memory-usage=true, and PyTorch "              \
    "profile_memory=True)."
#define HEAP_FIELDS(row_type)                                                                      \
    FIELD(row_type, device, "GPU", UNIT_NONE, .rank = 1, .is_key = true),                          \
        FIELD(row_type, memory_kind, "memory", UNIT_NONE, .rank = 1, .is_key = true),              \
        FIELD(row_type, allocator, "allocator", UNIT_NONE, .rank = 1, .is_key = true)
