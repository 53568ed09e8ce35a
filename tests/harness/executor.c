#include "harness/executor.h"

#include "harness/failure.h"

#include <pthread.h>

enum { MOST_WORKERS = 64 };

typedef struct call {
    cvp_task task;
    void *argument;
    size_t index;
    pthread_t thread;
} call;

static void *make_call(void *pointer) {
    const call *c = pointer;
    c->task(c->argument, c->index);
    return NULL;
}

static void parallel_for(void *workers, cvp_task task, void *argument, size_t count) {
    require(count <= MOST_WORKERS && (int64_t)count <= *(int64_t *)workers,
            "%zu calls are more than there are workers", count);
    call calls[MOST_WORKERS];
    for (size_t i = 0; i < count; i++) {
        calls[i] = (call){.task = task, .argument = argument, .index = i};
        if (i + 1 == count)
            make_call(&calls[i]);
        else
            require(pthread_create(&calls[i].thread, NULL, make_call, &calls[i]) == 0, "no thread");
    }
    for (size_t i = 0; i + 1 < count; i++)
        pthread_join(calls[i].thread, NULL);
}

cvp_executor thread_executor(const int64_t *workers) {
    return (cvp_executor){parallel_for, (void *)workers, (int)*workers};
}
