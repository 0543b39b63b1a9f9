/* An open trace: its tables as arrays, each read at most once, and the filter over them. */
#pragma once

#include "analyzer/import/job.h"
#include "common/containers.h"
#include "gtrace.h"
#include "schema/database.h"
#include "schema/events.h"

/* The arrays down to `struct heap` are indexed by id. Entry 0 stands for null. */

struct process {
    int64_t pid, rank, end;
    bool selected;
};

/* A stream or a thread. */
struct place {
    uint32_t process;
    int64_t device, stream;
    bool selected;
};

struct string {
    const char *text;
    uint32_t first_id; /* of this text */
    uint8_t call_family;
};

struct kernel_name {
    const char *name, *short_name, *mangled_name;
    uint32_t first_id; /* of this full name */
    bool selected;
};

struct shape {
    uint32_t name;
    double occupancy;
};

struct route {
    const char *direction;
    int64_t is_pageable;
};

struct heap {
    uint32_t process;
    int64_t device, pool;
    const char *memory_kind, *allocator;
    bool is_framework, selected;
};

/* GPU work comes first, up to GPU_WORK_KINDS. */
enum event_kind { KERNELS, MEMCPYS, MEMSETS, WHOLE_GRAPHS, API_CALLS, RANGES, EVENT_KINDS };
enum { GPU_WORK_KINDS = API_CALLS };

/* In an event, a graph with no id, or a result that the source does not give. */
#define NOT_GIVEN UINT32_MAX

/* An id of 0 is null. */
struct event {
    int64_t start, duration;
    uint32_t place, correlation;
    uint32_t what; /* a shape, a route or a string */
    union {
        uint32_t detail, graph, result, domain;
    };
};

struct events {
    struct event *items;
    int64_t *bytes; /* beside `items`, for copies and memsets */
    const struct place *places;
};

struct memory_record {
    int64_t time, address, bytes, pool_reserved, pool_used;
    uint32_t heap, correlation;
    enum memory_operation operation;
    bool while_paused;
};

struct graph_record {
    int64_t time, nodes, bytes;
    uint32_t process, correlation, graph;
    enum graph_action action;
    bool while_paused;
};

enum { FILTER_COUNT = GTRACE_FILTER_STREAM + 1 };

struct gtrace_trace {
    sqlite3 *db;
    struct job job;
    const char *path; /* for messages */
    bool being_recorded;
    int64_t filters[FILTER_COUNT];
    char *kernel_glob;

    unsigned loaded;
    struct process *processes;
    struct place *streams, *threads;
    struct string *strings;
    struct kernel_name *kernel_names;
    struct shape *shapes;
    struct route *routes;
    struct heap *heaps;
    struct events events[EVENT_KINDS];
    struct memory_record *memory_records;
    struct graph_record *graph_records;

    void **kept; /* results and texts, freed with the trace */
};

#define LOAD(kind) (1U << (kind))
enum {
    LOAD_GPU_WORK = LOAD(GPU_WORK_KINDS) - 1,
    LOAD_MEMORY = LOAD(EVENT_KINDS),
    LOAD_GRAPHS = LOAD(EVENT_KINDS + 1),
    LOAD_CATALOG = LOAD(EVENT_KINDS + 2),
};

gtrace_trace *trace_open(char *const *paths, size_t count);

/* Reads the tables in `wanted` that are not there yet, and brings `selected` up to date. */
bool trace_load(gtrace_trace *trace, unsigned wanted);
void trace_unload(gtrace_trace *trace);

/* These give memory to the trace, to be freed when it is closed. */
void *trace_keep(gtrace_trace *trace, void *memory);
const char *trace_keep_text(gtrace_trace *trace, const char *text);
void *trace_keep_copy(gtrace_trace *trace, const void *items, size_t count, size_t size);
#define KEEP_VECTOR(trace, vector) trace_keep_copy(trace, vector, arrlenu(vector), sizeof *(vector))

void trace_select(gtrace_trace *trace);
bool trace_is_filtered(const gtrace_trace *trace);

/* An event with invalid times is in no window, but counts when there is none. */
static inline bool in_window(const gtrace_trace *trace, int64_t time) {
    int64_t from = trace->filters[GTRACE_FILTER_FROM_NS];
    int64_t to = trace->filters[GTRACE_FILTER_TO_NS];
    if (time == UNKNOWN)
        return from == UNKNOWN && to == UNKNOWN;
    return time >= from && (to == UNKNOWN || time < to);
}

static inline bool is_selected(const gtrace_trace *trace, enum event_kind kind,
                               const struct event *event) {
    return trace->events[kind].places[event->place].selected && in_window(trace, event->start) &&
           (kind != KERNELS || trace->kernel_names[trace->shapes[event->what].name].selected);
}

#define FOR_EACH_SELECTED(event, trace, kind)                                                      \
    FOR_EACH (event, (trace)->events[kind].items)                                                  \
        if (is_selected(trace, kind, event))

static inline int64_t bytes_of(const struct events *events, const struct event *event) {
    return events->bytes ? events->bytes[event - events->items] : UNKNOWN;
}

/* Correlation ids are unique only within a process. */
static inline uint64_t call_key(const struct events *events, const struct event *event) {
    return id_pair(events->places[event->place].process, event->correlation);
}
