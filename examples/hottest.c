/* Prints a trace's hottest kernel through libgtrace:  cc hottest.c -lgtrace && ./a.out trace.db */
#include <gtrace.h>
#include <inttypes.h>

int main(int argc, char **argv) {
    gtrace_trace *trace = gtrace_open(argc > 1 ? argv[1] : "trace.db");
    const gtrace_telemetry_summary *summary = NULL;
    if (!trace || !gtrace_get_summary(trace, &summary)) {
        fprintf(stderr, "%s\n", gtrace_error());
    } else if (summary->hottest_kernel) {
        const gtrace_kernel_stats *kernel = &summary->per_kernel_stats[0];
        printf("%s: %" PRId64 " launches, p99 %" PRId64 " ns\n", kernel->short_name,
               kernel->timing.count, kernel->timing.p99_time_ns);
    }
    gtrace_close(trace);
    return summary ? 0 : 1;
}
