/* Work on other cores. A failed piece of work hands its error to the thread that waits for it. */
#pragma once

#include <pthread.h>

#include "common/base.h"

/* Start from {0}. */
struct task {
    bool (*run)(void *context);
    void *context;
    pthread_t thread;
    bool has_thread;
    char *error;
};

/* With one core, or if no thread can be had, the work is done before this returns. */
void task_start(struct task *task, bool (*run)(void *context), void *context);

/* True also if nothing was started. */
bool task_wait(struct task *task);

/* The cores that this process may use, up to 32. */
size_t core_count(void);

/* Runs every index, in any order. */
bool parallel_for(size_t count, bool (*run)(void *context, size_t index), void *context);
