#include "analyzer/export/html_timeline.h"

#include "analyzer/import/nesting.h"
#include "analyzer/reports/intervals.h"
#include "analyzer/reports/timeline.h"

/* With about 25 bytes a block, these keep the timeline under 3 MB. */
enum {
    BLOCK_BUDGET = 80000,
    ROW_LIMIT = 96,
    NAME_LIMIT = 4000,
    NAME_WIDTH = 100,
    RANGE_DEPTHS = 4
};

/* The page's colours: those of enum activity, and this. */
enum { RANGE_COLOUR = IDLE };

struct block {
    int64_t start, end, count, busy;
    int64_t longest; /* the duration of the event that names it */
    const char *name;
    int colour;
};

struct row {
    struct row_key {
        int64_t place, domain, depth; /* a stream has no domain and no depth */
    } key;
    struct block *blocks;
    const struct place *place;
    double busy;
};

struct drawing {
    gtrace_trace *trace;
    struct row *rows;
    bool is_counting; /* the first pass only finds the rows */
    int64_t events, bin;
    struct {
        const char *key;
    } * names;
};

/* An event as long as a bin keeps a block of its own, unless it overlaps the one before. */
static void add_block(struct drawing *drawing, struct row *row, struct block added) {
    struct block *last = arrlen(row->blocks) > 0 ? &arrlast(row->blocks) : NULL;
    int64_t bin = drawing->bin;
    bool joins = last && bin &&
                 (added.start < last->end || (added.busy < bin && added.start < last->start + bin));
    if (!joins) {
        arrput(row->blocks, added);
        return;
    }
    last->busy += larger(added.end - larger(added.start, last->end), 0);
    last->end = larger(last->end, added.end);
    last->count++;
    if (added.longest > last->longest) {
        last->longest = added.longest;
        last->name = added.name;
        last->colour = added.colour;
    }
}

static void add_event(struct drawing *drawing, struct row_key key, const struct event *event,
                      const char *name, int colour) {
    struct row *row = hmgetp_null(drawing->rows, key);
    if (!row && drawing->is_counting) {
        const gtrace_trace *trace = drawing->trace;
        struct row added = {key, .place = key.depth == UNKNOWN ? &trace->streams[key.place]
                                                               : &trace->threads[key.place]};
        hmputs(drawing->rows, added);
        row = hmgetp(drawing->rows, key);
    }
    if (row && drawing->is_counting) {
        row->busy += (double)event->duration;
        drawing->events++;
    } else if (row) {
        add_block(drawing, row,
                  (struct block){event->start, end_of(event), 1, event->duration, event->duration,
                                 name, colour});
    }
}

static void add_events(struct drawing *drawing, const struct keyed *ranges_by_start) {
    gtrace_trace *trace = drawing->trace;
    size_t count;
    const struct keyed *order = work_in_order(trace, &count);
    for (size_t i = 0; i < count; i++) {
        struct work work = {order[i].tag, &trace->events[order[i].tag].items[order[i].index]};
        if (is_selected(trace, work.kind, work.event))
            add_event(drawing, (struct row_key){work.event->place, UNKNOWN, UNKNOWN}, work.event,
                      work_name(trace, work.kind, work.event), activity_of(trace, work));
    }
    struct nesting nesting = {0};
    FOR_EACH (item, ranges_by_start) {
        const struct event *range = &trace->events[RANGES].items[item->index];
        if (range->duration == UNKNOWN || !is_selected(trace, RANGES, range))
            continue;
        uint32_t domain = trace->strings[range->domain].first_id;
        int64_t depth = nesting_depth(
            &nesting, &(struct host_event){{range->start, range->duration}, .tid = range->place},
            domain);
        if (depth < RANGE_DEPTHS)
            add_event(drawing, (struct row_key){range->place, domain, depth}, range,
                      trace->strings[range->what].text, RANGE_COLOUR);
    }
    nesting_free(&nesting);
}

static int busiest_streams_first(const void *a, const void *b) {
    const struct row *left = a;
    const struct row *right = b;
    int order = compare_integers(left->key.depth, right->key.depth);
    return order ? order : (right->busy > left->busy) - (right->busy < left->busy);
}

/* By process; then its ranges, and under them its streams. */
static int in_page_order(const void *a, const void *b) {
    const struct row *left = a;
    const struct row *right = b;
    const int64_t orders[][2] = {{left->place->process, right->place->process},
                                 {left->place->device, right->place->device},
                                 {left->place->stream, right->place->stream},
                                 {left->key.domain, right->key.domain},
                                 {left->key.depth, right->key.depth}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(orders) && orders[i][0] == orders[i][1])
        i++;
    return compare_integers(orders[i][0], orders[i][1]);
}

static struct row *sorted_rows(const struct drawing *drawing,
                               int (*compare)(const void *, const void *)) {
    struct row *rows = NULL;
    for (ptrdiff_t i = 0; i < hmlen(drawing->rows); i++)
        arrput(rows, drawing->rows[i]);
    SORT(rows, compare);
    return rows;
}

static int64_t drop_least_busy_rows(struct drawing *drawing) {
    struct row *rows = sorted_rows(drawing, busiest_streams_first);
    int64_t dropped = larger(arrlen(rows) - ROW_LIMIT, 0);
    for (ptrdiff_t i = ROW_LIMIT; i < arrlen(rows); i++)
        (void)hmdel(drawing->rows, rows[i].key);
    arrfree(rows);
    return dropped;
}

static int64_t name_number(struct drawing *drawing, const char *name) {
    __typeof__(*drawing->names) entry = {name};
    if (hmgeti(drawing->names, name) < 0 && hmlen(drawing->names) < NAME_LIMIT)
        hmputs(drawing->names, entry);
    return hmgeti(drawing->names, name);
}

/* A block is six numbers: its start less the one before, length, name, colour, count and busy time
 * in percent. */
static void write_row(struct drawing *drawing, const struct row *row, yajl_gen json) {
    const struct process *process = &drawing->trace->processes[row->place->process];
    bool is_stream = row->key.depth == UNKNOWN;
    yajl_gen_map_open(json);
    json_put(json, "pid", integer_value(process->pid));
    json_put(json, "rank", integer_value(process->rank));
    json_put(json, "device", integer_value(row->place->device));
    json_put(json, is_stream ? "stream" : "tid", integer_value(row->place->stream));
    json_put(json, "depth", integer_value(row->key.depth));
    json_text(json, "domain");
    json_short_text(json, is_stream ? NULL : drawing->trace->strings[row->key.domain].text,
                    NAME_WIDTH);
    json_open_array(json, "blocks");
    int64_t previous = 0;
    FOR_EACH (block, row->blocks) {
        int64_t length = block->end - block->start;
        const int64_t numbers[] = {
            block->start - previous,
            length,
            name_number(drawing, block->name),
            block->colour,
            block->count,
            block->count > 1 && length ? (int64_t)(100 * (double)block->busy / (double)length) : 0};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            json_integer(json, numbers[i]);
        previous = block->start;
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

void write_timeline(gtrace_trace *trace, yajl_gen json) {
    struct drawing drawing = {trace, .is_counting = true};
    struct keyed *ranges = ranges_in_order(trace);
    add_events(&drawing, ranges);
    int64_t dropped = drop_least_busy_rows(&drawing);
    struct intervals span = NO_INTERVALS;
    for (int kind = 0; kind < EVENT_KINDS; kind++)
        FOR_EACH_SELECTED (event, trace, kind)
            if (kind != API_CALLS)
                intervals_cover(&span, event->start, event->duration);
    if (drawing.events >
        BLOCK_BUDGET) /* a bin can hold a short block and the start of a long one */
        drawing.bin =
            (span.to - span.from) / (BLOCK_BUDGET / 2 / larger(hmlen(drawing.rows), 1)) + 1;
    drawing.is_counting = false;
    add_events(&drawing, ranges);
    arrfree(ranges);

    json_text(json, "timeline");
    yajl_gen_map_open(json);
    json_put(json, "events", integer_value(drawing.events));
    json_put(json, "bin_ns", integer_value(drawing.bin));
    json_put(json, "dropped_rows", integer_value(dropped));
    json_open_array(json, "rows");
    struct row *rows = sorted_rows(&drawing, in_page_order);
    FOR_EACH (row, rows) {
        write_row(&drawing, row, json);
        arrfree(row->blocks);
    }
    yajl_gen_array_close(json);
    json_open_array(json, "names");
    for (ptrdiff_t i = 0; i < hmlen(drawing.names); i++)
        json_short_text(json, drawing.names[i].key, NAME_WIDTH);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    arrfree(rows);
    hmfree(drawing.rows);
    hmfree(drawing.names);
}
