#include "tests/unit/support.h"

#define REUSE "launches,cold_uploads,warm_reuses,upload_bytes,avoided_upload_bytes"

static void add(struct writer *writer, enum graph_action action, int64_t time, int64_t graph,
                int64_t bytes) {
    writer_graph_event(writer, &(struct graph_event){.action = action,
                                                     .time = time,
                                                     .process = 1,
                                                     .correlation = time,
                                                     .graph = graph,
                                                     .nodes = UNKNOWN,
                                                     .bytes = bytes});
}

/* The call takes `call_ns`, and two nodes of 3 ns run 1 ns apart. */
static void launch(struct writer *writer, int64_t time, int64_t graph, int64_t call_ns) {
    add(writer, GRAPH_LAUNCH, time, graph, UNKNOWN);
    add_call("cudaGraphLaunch_v10000", time, call_ns, time);
    for (int64_t node = 0; node < 2; node++) {
        struct gpu_work work = work_at(time + 1 + 4 * node, 3);
        work.correlation = time;
        work.graph = graph;
        add_kernel("node", work);
    }
}

static void update_upload_and_bytes(void **state) {
    struct writer *writer = begin_trace();
    add(writer, GRAPH_INSTANTIATE, 10, 1, 100);
    launch(writer, 20, 1, 9); /* cold, 100 bytes */
    launch(writer, 30, 1, 2); /* warm, 100 */
    add(writer, GRAPH_UPDATE, 40, 1, 120);
    launch(writer, 50, 1, 7); /* cold, 120 */
    launch(writer, 60, 1, 4); /* warm, 120 */
    add(writer, GRAPH_INSTANTIATE, 70, 2, 8);
    add(writer, GRAPH_UPLOAD, 80, 2, UNKNOWN); /* cold, 8 */
    add(writer, GRAPH_UPLOAD, 85, 2, UNKNOWN); /* nothing: it is clean */
    launch(writer, 90, 2, 1);                  /* warm, 8 */
    add_kernel("eager", work_at(1, 10));
    gtrace_trace *trace = finish_trace();
    assert_report(trace, "graph_reuse", REUSE ",graph_time_share", "5,3,3,228,228,0.75");
    assert_report(trace, "graphs",
                  "graph_id,nodes,updates," REUSE
                  ",cold_launch_ns,warm_launch_ns,count,total_time_ns",
                  "1,2,1,4,2,2,220,220,8,3,4,28 | 2,2,0,1,1,1,8,8,,1,1,7");
    assert_query(trace, "SELECT start_ns, end_ns, graph_id FROM graph_launches WHERE start_ns > 60",
                 "61,68,1 | 91,98,2");
    gtrace_set_filter(trace, GTRACE_FILTER_FROM_NS, 30);
    gtrace_set_filter(trace, GTRACE_FILTER_TO_NS, 60);
    assert_report(trace, "graph_reuse", "from_ns,to_ns," REUSE, "30,60,2,1,1,120,100");
}

static void a_graph_from_before_the_trace_starts_clean(void **state) {
    launch(begin_trace(), 10, 1, 1);
    assert_report(finish_trace(), "graph_reuse", REUSE, "1,0,1,,");
}

static void launches_of_no_known_graph_have_no_counters(void **state) {
    add(begin_trace(), GRAPH_LAUNCH, 10, UNKNOWN, UNKNOWN);
    assert_report(finish_trace(), "graph_reuse", REUSE, "1,,,,");
    begin_trace();
    add_kernel("eager", work_at(1, 1));
    assert_report(finish_trace(), "graph_reuse", REUSE, "");
}

static void intervals_add_up_to_the_whole(void **state) {
    uint64_t seed = 2;
    for (int round = 0; round < 20; round++) {
        struct writer *writer = begin_trace();
        for (int64_t graph = 1; graph <= 3; graph++)
            add(writer, GRAPH_INSTANTIATE, graph, graph, graph * 10);
        int64_t launches = 0;
        for (int64_t time = 10; time < 2000; time += 1 + random_below(&seed, 30)) {
            enum graph_action action = GRAPH_UPLOAD + random_below(&seed, 3);
            add(writer, action, time, 1 + random_below(&seed, 3), UNKNOWN);
            launches += action == GRAPH_LAUNCH;
        }
        gtrace_trace *trace = finish_trace();
        const gtrace_graph_reuse *whole;
        const gtrace_graph_reuse *parts;
        size_t count;
        assert_true(gtrace_get_graph_reuse(trace, 0, &whole, &count));
        assert_true(gtrace_get_graph_reuse(trace, 1 + random_below(&seed, 500), &parts, &count));
        gtrace_graph_reuse sum = {0};
        for (size_t i = 0; i < count; i++) {
            assert_true(gtrace_graph_reuse_add(&sum, &parts[i]));
            launches -= parts[i].launches;
        }
        assert_int_equal(launches, 0);
        assert_memory_equal(&sum, whole, offsetof(gtrace_graph_reuse, from_ns));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(update_upload_and_bytes),
        cmocka_unit_test(a_graph_from_before_the_trace_starts_clean),
        cmocka_unit_test(launches_of_no_known_graph_have_no_counters),
        cmocka_unit_test(intervals_add_up_to_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
