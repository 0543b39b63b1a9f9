#include "common/parallel.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_CORES = 32 };

size_t core_count(void) {
    cpu_set_t cores;
    bool fits = sched_getaffinity(0, sizeof cores, &cores) == 0;
    return fits ? smaller(CPU_COUNT(&cores), MOST_CORES) : MOST_CORES;
}

static void *run_task(void *argument) {
    struct task *task = argument;
    if (!task->run(task->context))
        task->error = formatted("%s", last_error());
    return NULL;
}

void task_start(struct task *task, bool (*run)(void *context), void *context) {
    *task = (struct task){run, .context = context};
    task->has_thread = core_count() > 1 && pthread_create(&task->thread, NULL, run_task, task) == 0;
    if (!task->has_thread)
        run_task(task);
}

bool task_wait(struct task *task) {
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    bool done = !task->error || fail("%s", task->error);
    free(task->error);
    *task = (struct task){0};
    return done;
}

struct loop {
    bool (*run)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static bool run_indexes(void *argument) {
    struct loop *loop = argument;
    bool done = true;
    for (size_t index; (index = loop->next++) < loop->count;)
        done &= loop->run(loop->context, index);
    return done;
}

bool parallel_for(size_t count, bool (*run)(void *context, size_t index), void *context) {
    struct loop loop = {run, context, count, 0};
    struct task helpers[MOST_CORES];
    const size_t threads = smaller((int64_t)count, (int64_t)core_count());
    for (size_t i = 1; i < threads; i++)
        task_start(&helpers[i], run_indexes, &loop);
    bool done = run_indexes(&loop);
    for (size_t i = 1; i < threads; i++)
        done &= task_wait(&helpers[i]);
    return done;
}
