/* Turns one process's messages into trace rows. Messages are input like any other: the program can
 * scribble over them. */
#pragma once

#include "recorder/protocol.h"
#include "schema/writer.h"

/* What the closing message counts. */
struct tally {
    int64_t kernels, copies, memsets, graph_launches, whole_graphs, allocations, api_calls;
    int64_t failed_calls, ranges, marks, dropped, processes, cuda_processes, cut_short;
    bool cupti_unavailable;
};

/* What all processes of a recording share. */
struct recording {
    struct writer *writer;
    int64_t zero; /* CLOCK_REALTIME at the start */
    struct tally tally;
    char **warnings; /* each distinct problem, for the closing message */
};

/* Stores a problem in the trace, and keeps it for the closing message. */
void recording_problem(struct recording *recording, const char *code, int64_t count,
                       const char *message);

struct decoder;

struct decoder *decoder_create(struct recording *recording, int64_t process);

/* `message` is 8-byte aligned, in private memory. Returns false if it is malformed. */
bool decoder_accept(struct decoder *decoder, const void *message, size_t size);

/* Writes the ranges that are still open, with no end. */
void decoder_destroy(struct decoder *decoder);
