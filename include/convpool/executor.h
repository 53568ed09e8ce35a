/* Threads come from the host. */
#ifndef CONVPOOL_EXECUTOR_H
#define CONVPOOL_EXECUTOR_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*cvp_task)(void *argument, size_t index);

/** The host's thread pool. Wherever an executor is taken, NULL means the calling thread. */
typedef struct cvp_executor {
    /**
     * Calls `task(argument, i)` once for each i below `count`, in any order and on any threads,
     * and returns when all have returned. `count` is at most `workers`; the calls share the work
     * among themselves and never wait for each other.
     */
    void (*parallel_for)(void *context, cvp_task task, void *argument, size_t count);
    void *context;
    /** How many calls may run at once; at least 1. */
    int workers;
} cvp_executor;

#ifdef __cplusplus
}
#endif

#endif
