/* The loop that accepts processes, drains them into the trace, and passes signals on. */
#pragma once

#include "recorder/collect/client.h"

struct collector {
    struct recording recording;
    struct channel_options options;
    const char *trace_path;
    char socket_name[48];
    int listener, signals;
    struct client **clients;

    pid_t program; /* 0 once it has ended */
    int wait_status;
    int pending_signal; /* to pass on when the flush is done or its time is up */
    int64_t signal_deadline;
    bool stop_waiting;
    bool write_failed;

    int64_t clock_difference; /* realtime less monotonic */
    int64_t ticks, next_tick;
};

bool collector_listen(struct collector *collector);

/* Call this after the program is forked, which must not inherit what it changes. */
bool collector_take_signals(struct collector *collector);

/* Returns when the program and every process that connected have ended. */
void collector_run(struct collector *collector);

void collector_close(struct collector *collector);
