#include <convpool/pthreadpool.h>

static void parallel_for(void *pool, cvp_task task, void *argument, size_t count) {
    pthreadpool_parallelize_1d(pool, task, argument, count, 0);
}

cvp_executor cvp_pthreadpool_executor(pthreadpool_t pool) {
    return (cvp_executor){parallel_for, pool, (int)pthreadpool_get_threads_count(pool)};
}
