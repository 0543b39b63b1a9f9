#include "recorder/collect/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/text.h"

#define TICK (100 * MILLISECOND)
#define FLUSH_PATIENCE (2 * SECOND)
#define CLOCK_STEP (10 * MILLISECOND)

enum { TICKS_PER_COMMIT = 2, TICKS_PER_CHECKPOINT = 10, LONGEST_NAP_MS = 8 };

bool collector_listen(struct collector *collector) {
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0)
        return fail("cannot name a socket: %s", strerror(errno));
    snprintf(collector->socket_name, sizeof collector->socket_name, "gtrace-%d-%016" PRIx64,
             getpid(), random);
    struct sockaddr_un address;
    socklen_t length = socket_address(collector->socket_name, &address);
    collector->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return (collector->listener >= 0 &&
            bind(collector->listener, (struct sockaddr *)&address, length) == 0 &&
            listen(collector->listener, SOMAXCONN) == 0) ||
           fail("cannot open a socket: %s", strerror(errno));
}

bool collector_take_signals(struct collector *collector) {
    static const int taken[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        sigaddset(&set, taken[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    collector->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return collector->signals >= 0 || fail("cannot watch signals: %s", strerror(errno));
}

void collector_close(struct collector *collector) {
    if (collector->listener >= 0)
        close(collector->listener);
    if (collector->signals >= 0)
        close(collector->signals);
    arrfree(collector->clients);
    FOR_EACH (warning, collector->recording.warnings)
        free(*warning);
    arrfree(collector->recording.warnings);
}

static void finish_client(struct collector *collector, ptrdiff_t index) {
    client_finish(collector->clients[index]);
    arrdel(collector->clients, index);
}

static void admit(struct collector *collector, int socket) {
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 || peer.uid != geteuid())
        return;
    /* A pid that connects again has called exec, or is a new process: the old image is gone. */
    for (ptrdiff_t i = arrlen(collector->clients) - 1; i >= 0; i--)
        if (collector->clients[i]->pid == peer.pid)
            finish_client(collector, i);
    struct client *client =
        client_create(&collector->recording, socket, peer.pid, collector->options);
    if (client) {
        arrput(collector->clients, client);
        return;
    }
    char *message = formatted("a process could not be given shared memory: %s", last_error());
    recording_problem(&collector->recording, "process_not_recorded", 1, message);
    free(message);
}

static void accept_clients(struct collector *collector) {
    for (int accepted = 0; accepted < 64; accepted++) {
        int socket = accept4(collector->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0)
            return;
        admit(collector, socket);
        close(socket);
    }
}

static void finish_ended_clients(struct collector *collector) {
    for (ptrdiff_t i = arrlen(collector->clients) - 1; i >= 0; i--)
        if (!client_is_running(collector->clients[i]))
            finish_client(collector, i);
}

static void reap_program(struct collector *collector) {
    if (!collector->program || waitpid(collector->program, &collector->wait_status, WNOHANG) <= 0)
        return;
    collector->program = 0;
    accept_clients(collector);
    finish_ended_clients(collector);
    if (arrlen(collector->clients) > 0)
        say("the program has ended; waiting for %td of its processes, such as pid %d (Ctrl-C or "
            "`kill %d` stops waiting)",
            arrlen(collector->clients), collector->clients[0]->pid, getpid());
}

static void act_on_pending_signal(struct collector *collector) {
    if (collector->program)
        kill(collector->program, collector->pending_signal);
    else
        collector->stop_waiting = true;
    collector->pending_signal = 0;
}

static void handle_signal(struct collector *collector, const struct signalfd_siginfo *signal) {
    int number = (int)signal->ssi_signo;
    if (number == SIGCHLD) {
        reap_program(collector);
        return;
    }
    /* The terminal signals the whole process group, so the program already has this one. */
    bool from_terminal = signal->ssi_code == SI_KERNEL && number != SIGHUP;
    if (from_terminal && collector->program)
        return;
    if (number == SIGUSR1 || number == SIGUSR2) {
        if (collector->program)
            kill(collector->program, number);
        return;
    }
    if (collector->pending_signal)
        act_on_pending_signal(collector);
    collector->pending_signal = number;
    collector->signal_deadline = read_clock(CLOCK_MONOTONIC) + FLUSH_PATIENCE;
    FOR_EACH (client, collector->clients)
        client_request_flush(*client);
}

static void pass_on_signal_when_flushed(struct collector *collector) {
    if (!collector->pending_signal)
        return;
    bool flushing = false;
    FOR_EACH (client, collector->clients)
        flushing |= client_is_flushing(*client);
    if (!flushing || read_clock(CLOCK_MONOTONIC) > collector->signal_deadline)
        act_on_pending_signal(collector);
}

/* Brackets the wall clock with the steady one, and skips a reading that was preempted. */
static void watch_clock(struct collector *collector) {
    int64_t before = read_clock(CLOCK_MONOTONIC);
    int64_t difference = read_clock(CLOCK_REALTIME) - before;
    if (read_clock(CLOCK_MONOTONIC) - before > CLOCK_STEP / 4)
        return;
    if (collector->clock_difference && llabs(difference - collector->clock_difference) > CLOCK_STEP)
        recording_problem(&collector->recording, "clock_step", 1,
                          "the system clock was set during the recording, so durations across "
                          "that moment are wrong");
    collector->clock_difference = difference;
}

static void commit(struct collector *collector) {
    if (!collector->write_failed && !writer_commit(collector->recording.writer)) {
        collector->write_failed = true;
        say("%s: %s; the trace ends here, and the program runs on", collector->trace_path,
            last_error());
    }
}

static void tick_if_due(struct collector *collector) {
    if (read_clock(CLOCK_MONOTONIC) < collector->next_tick)
        return;
    collector->next_tick = read_clock(CLOCK_MONOTONIC) + TICK;
    collector->ticks++;
    FOR_EACH (client, collector->clients)
        client_tick(*client);
    finish_ended_clients(collector);
    watch_clock(collector);
    if (collector->ticks % TICKS_PER_COMMIT == 0)
        commit(collector);
    if (collector->ticks % TICKS_PER_CHECKPOINT == 0)
        writer_checkpoint(collector->recording.writer);
}

void collector_run(struct collector *collector) {
    int nap_ms = 0;
    while (collector->program || (arrlen(collector->clients) > 0 && !collector->stop_waiting)) {
        struct pollfd events[] = {{collector->listener, POLLIN, 0},
                                  {collector->signals, POLLIN, 0}};
        poll(events, COUNT_OF(events), nap_ms);
        if (events[0].revents)
            accept_clients(collector);
        struct signalfd_siginfo signal;
        while (events[1].revents && read(collector->signals, &signal, sizeof signal) > 0)
            handle_signal(collector, &signal);

        bool busy = false;
        for (ptrdiff_t i = 0; i < arrlen(collector->clients); i++) {
            busy |= client_drain(collector->clients[i]);
            tick_if_due(collector); /* one round over many busy processes can be long */
        }
        tick_if_due(collector);
        pass_on_signal_when_flushed(collector);
        /* Processes make no system call to wake us, so we look again sooner the busier they are. */
        nap_ms = busy ? 0 : (int)smaller(nap_ms + 1, LONGEST_NAP_MS);
    }
    while (arrlen(collector->clients) > 0)
        finish_client(collector, 0);
}
