/* nvtx_cost COUNT [PAUSE_US] makes NVTX ranges, with a pause after each thousand. It prints the
 * nanoseconds for each range and for two clock reads, and the time at which it ends. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 1000 };

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv) {
    static const char *const names[] = {"load", "forward", "backward", "optimize"};
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : BATCH;
    long pause = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    nvtxMarkA("start");
    long in_ranges = 0;
    for (long done = 0; done < count; done += BATCH) {
        in_ranges -= now();
        for (int i = 0; i < BATCH; i++) {
            nvtxRangePushA(names[i % 4]);
            nvtxRangePop();
        }
        in_ranges += now();
        if (pause)
            usleep(pause);
    }
    long start = now();
    for (int i = 1; i < 20 * BATCH; i++)
        now();
    long end = now();
    printf("%.1f %.1f %ld\n", (double)in_ranges / (double)count,
           (double)(end - start) / (10 * BATCH), end);
    return 0;
}
