#include "recorder/inject/flusher.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/inject/channel.h"
#include "recorder/inject/cupti_library.h"
#include "recorder/inject/takeover.h"

#define FLUSH_PERIOD (100 * MILLISECOND)
#define EXIT_PATIENCE (5 * SECOND)

static pid_t owner;
static _Atomic uint32_t exiting, finished;

/* A futex, because the timeouts of POSIX semaphores jump with the wall clock. */
static void wait_for(_Atomic uint32_t *flag, int64_t nanoseconds) {
    syscall(SYS_futex, flag, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_nsec = nanoseconds});
}

static void raise_flag(_Atomic uint32_t *flag) {
    *flag = 1;
    syscall(SYS_futex, flag, FUTEX_WAKE_PRIVATE, 1);
}

static void *flush_until_exit(void *argument) {
    struct channel *channel = argument;
    bool last = false;
    while (!last) {
        wait_for(&exiting, FLUSH_PERIOD);
        last = exiting;
        uint32_t requested = channel->flushes_requested;
        /* Forcing also delivers unfinished records, whose times are then lost. */
        bool forced = last || requested != channel->flushes_done;
        if (forced)
            takeover_probe();
        cupti.ActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
        size_t dropped = 0;
        cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped);
        channel->dropped_by_cupti += dropped;
        if (forced && !channel->dropped_by_cupti) /* or else the probe may have been dropped */
            takeover_check();
        channel->flushes_done = requested;
    }
    channel->cupti_state = CUPTI_FLUSHED;
    raise_flag(&finished);
    return NULL;
}

static uint64_t bytes_sent(const struct channel *channel) {
    uint64_t sum = 0;
    for (int ring = 0; ring < RING_COUNT; ring++)
        sum += channel->rings[ring].written;
    return sum;
}

/* The other thread does the flush, so that a CUPTI that hangs cannot hang the exit. */
static void flush_at_exit(void) {
    if (getpid() != owner) /* a forked child has neither the thread nor a working CUPTI */
        return;
    const struct channel *channel = channel_get();
    if (channel->closed)
        return;
    raise_flag(&exiting);
    uint64_t sent = bytes_sent(channel);
    int64_t now = read_clock(CLOCK_MONOTONIC);
    int64_t last_progress = now;
    const int64_t deadline = now + 12 * EXIT_PATIENCE; /* other threads' NVTX looks like progress */
    while (!finished && now < smaller(last_progress + EXIT_PATIENCE, deadline)) {
        wait_for(&finished, FLUSH_PERIOD);
        now = read_clock(CLOCK_MONOTONIC);
        if (bytes_sent(channel) != sent) {
            sent = bytes_sent(channel);
            last_progress = now;
        }
    }
}

void flusher_start(void) {
    /* The program's signals must not be delivered to our thread. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, flush_until_exit, channel_get());
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        channel_problem("cupti_error", "could not start the flushing thread: %s", strerror(error));
        return;
    }
    pthread_setname_np(thread, "gtrace-flush");
    pthread_detach(thread);
    owner = getpid();
    atexit(flush_at_exit);
}
