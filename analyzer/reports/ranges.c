#include "analyzer/reports/report.h"
#include "common/text.h"

struct range_row {
    const char *domain, *name;
    gtrace_timing timing;
};

static int compare_rows(const void *a, const void *b) {
    const struct range_row *left = a;
    const struct range_row *right = b;
    int order = compare_timings(&left->timing, left->name, &right->timing, right->name);
    return order ? order : compare_texts(left->domain, right->domain);
}

static bool compute(gtrace_trace *trace, const struct report_options *options, struct rows *rows) {
    (void)options;
    if (!trace_load(trace, LOAD(RANGES)))
        return false;
    const struct string *strings = trace->strings;
    struct group {
        uint64_t key; /* domain and name */
        struct samples samples;
    } *groups = NULL;
    FOR_EACH_SELECTED (range, trace, RANGES) {
        struct group empty = {
            .key = id_pair(strings[range->domain].first_id, strings[range->what].first_id)};
        struct group *group = hmgetp_null(groups, empty.key);
        if (!group) {
            hmputs(groups, empty);
            group = hmgetp(groups, empty.key);
        }
        samples_add(&group->samples, range->duration);
    }

    struct range_row *result = NULL;
    bool done = true;
    for (ptrdiff_t i = 0; i < hmlen(groups); i++) {
        struct range_row row = {strings[groups[i].key >> 32].text,
                                .name = strings[(uint32_t)groups[i].key].text};
        done &= samples_finish(&groups[i].samples, &row.timing);
        arrput(result, row);
    }
    SORT(result, compare_rows);
    *rows = (struct rows){KEEP_VECTOR(trace, result), arrlenu(result)};
    arrfree(result);
    hmfree(groups);
    return done || fail_in(trace->path);
}

static const struct field fields[] = {
    FIELD(struct range_row, domain, "domain", UNIT_NONE, .rank = 1, .is_key = true),
    FIELD(struct range_row, name, "range", UNIT_NONE, .rank = 1, .is_key = true),
    TIMING_FIELDS(struct range_row),
};

const struct report ranges_report = {"ranges",
                                     "NVTX ranges",
                                     "No NVTX ranges were recorded.",
                                     compute,
                                     REPORT_LAYOUT(struct range_row, fields),
                                     .is_ranked = true};
