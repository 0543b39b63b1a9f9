#include "tests/unit/support.h"

static void assert_reuse(gtrace_graph_reuse reuse, int64_t cold, int64_t warm, int64_t uploaded,
                         int64_t avoided) {
    assert_int_equal(reuse.cold_uploads, cold);
    assert_int_equal(reuse.warm_reuses, warm);
    assert_int_equal(reuse.upload_bytes, uploaded);
    assert_int_equal(reuse.avoided_upload_bytes, avoided);
}

static void reuse_adds_and_subtracts(void **state) {
    gtrace_graph_reuse total = {0};
    assert_true(gtrace_graph_reuse_is_empty(&total));
    gtrace_graph_reuse cold = gtrace_graph_reuse_cold_upload(64);
    gtrace_graph_reuse warm = gtrace_graph_reuse_warm_reuse(32);
    assert_false(gtrace_graph_reuse_is_empty(&cold));
    assert_true(gtrace_graph_reuse_add(&total, &cold) && gtrace_graph_reuse_add(&total, &warm));
    assert_reuse(total, 1, 1, 64, 32);

    const gtrace_graph_reuse earlier = total;
    assert_true(gtrace_graph_reuse_record_cold_upload(&total, 1) &&
                gtrace_graph_reuse_record_cold_uploads(&total, 3, 30) &&
                gtrace_graph_reuse_record_warm_reuse(&total, 2) &&
                gtrace_graph_reuse_record_warm_reuses(&total, 5, 500));
    gtrace_graph_reuse delta;
    assert_true(gtrace_graph_reuse_delta_since(&total, &earlier, &delta));
    assert_reuse(delta, 4, 6, 31, 502);

    assert_true(gtrace_graph_reuse_record_cold_upload(&total, GTRACE_UNKNOWN));
    assert_reuse(total, 6, 7, GTRACE_UNKNOWN, 534);
}

static void reuse_errors_name_the_counter_and_change_nothing(void **state) {
    static const char *const names[] = {"cold_uploads", "warm_reuses", "upload_bytes",
                                        "avoided_upload_bytes"};
    const gtrace_graph_reuse ones = gtrace_graph_reuse_from_counters(1, 1, 1, 1);
    for (int i = 0; i < 4; i++) {
        int64_t n[4] = {0};
        n[i] = INT64_MAX;
        gtrace_graph_reuse full = gtrace_graph_reuse_from_counters(n[0], n[1], n[2], n[3]);
        assert_false(gtrace_graph_reuse_add(&full, &ones));
        assert_memory_equal(gtrace_error(), names[i], strlen(names[i]));
        assert_error_has("overflows");
        assert_reuse(full, n[0], n[1], n[2], n[3]);

        gtrace_graph_reuse delta = ones;
        assert_false(gtrace_graph_reuse_delta_since(&ones, &full, &delta));
        assert_memory_equal(gtrace_error(), names[i], strlen(names[i]));
        assert_error_has("moved backward");
        assert_reuse(delta, 1, 1, 1, 1);
    }
    gtrace_graph_reuse reuse = ones;
    assert_false(gtrace_graph_reuse_record_warm_reuses(&reuse, -1, 0));
    assert_error_has("warm_reuses is negative");
}

static void allocation_stats_by_hand(void **state) {
    gtrace_allocation_stats stats = gtrace_allocation_stats_empty();
    assert_true(gtrace_allocation_stats_cache_hit_rate(&stats) == GTRACE_UNKNOWN);
    assert_true(
        gtrace_allocation_stats_record_allocation(&stats, 100, GTRACE_CACHE_MISS, 3) &&
        gtrace_allocation_stats_record_allocation(&stats, 300, GTRACE_CACHE_HIT, 1) &&
        gtrace_allocation_stats_record_deallocation(&stats, 300) &&
        gtrace_allocation_stats_record_allocation(&stats, 200, GTRACE_CACHE_HIT, GTRACE_UNKNOWN) &&
        gtrace_allocation_stats_record_allocation(&stats, 40, GTRACE_CACHE_FRAGMENTED_MISS, 2));
    assert_int_equal(stats.total_allocations, 4);
    assert_int_equal(stats.total_deallocations, 1);
    assert_int_equal(stats.cache_misses, 2);
    assert_int_equal(stats.total_allocated_bytes, 340);
    assert_int_equal(stats.peak_allocated_bytes, 400);
    assert_true(stats.average_allocation_size == 160 && stats.allocation_latency_ms == 2);
    assert_true(gtrace_allocation_stats_cache_hit_rate(&stats) == 0.5);
    assert_true(gtrace_allocation_stats_fragmentation_rate(&stats) == 0.25);

    const gtrace_allocation_stats before = stats;
    assert_false(gtrace_allocation_stats_record_allocation(&stats, INT64_MAX, GTRACE_CACHE_HIT, 1));
    assert_error_has("cumulative_allocated_bytes overflows");
    assert_false(gtrace_allocation_stats_record_deallocation(&stats, 341));
    assert_false(gtrace_allocation_stats_record_allocation(&stats, -1, GTRACE_CACHE_HIT, 1));
    assert_memory_equal(&stats, &before, sizeof stats);
}

/* Programs are compiled against these sizes. */
static void structs_keep_their_size(void **state) {
    assert_int_equal(sizeof(gtrace_timing), 128);
    assert_int_equal(sizeof(gtrace_kernel_stats), 256);
    assert_int_equal(sizeof(gtrace_telemetry_summary), 192);
    assert_int_equal(sizeof(gtrace_direction_summary), 192);
    assert_int_equal(sizeof(gtrace_allocation_stats), 256);
    assert_int_equal(sizeof(gtrace_graph_reuse), 128);
    assert_int_equal(sizeof(gtrace_counter_stats), 256);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reuse_adds_and_subtracts),
        cmocka_unit_test(reuse_errors_name_the_counter_and_change_nothing),
        cmocka_unit_test(allocation_stats_by_hand),
        cmocka_unit_test(structs_keep_their_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
