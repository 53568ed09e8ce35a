#include "harness/executor.h"

#include "harness/failure.h"
#include "harness/system.h"

static void parallel_for(void *workers, cvp_task task, void *argument, size_t count) {
    require(count <= MOST_WORKERS && (int64_t)count <= *(int64_t *)workers,
            "%zu calls are more than there are workers", count);
    call_on_threads(task, argument, count);
}

cvp_executor thread_executor(const int64_t *workers) {
    return (cvp_executor){parallel_for, (void *)workers, (int)*workers};
}
