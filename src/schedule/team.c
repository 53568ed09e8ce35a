#include "schedule/team.h"

#include "base/error.h"

#include <stdatomic.h>

enum { MOST_QUEUES = 64 };

cvp_status cvp_check_executor(const cvp_executor *executor, int *workers, cvp_error *error) {
    *workers = executor ? executor->workers : 1;
    if (executor)
        CVP_REQUIRE(executor->parallel_for, error);
    return cvp_check_size("executor->workers", *workers, 1, error);
}

/** A run of neighbouring tasks, of which this many are claimed. Each has a cache line of its own.
 */
typedef struct queue {
    alignas(CVP_CACHE_LINE) atomic_int_fast64_t claimed;
} queue;

typedef struct sharing {
    const cvp_team *team;
    cvp_team_task *task;
    const void *context;
    int64_t tasks, queue_count;
    queue *queues;
} sharing;

/**
 * A worker drains its own queue, where each task follows on from the last one's data, and then
 * helps with the others. The host need not say which thread is which.
 */
static void work(void *argument, size_t worker) {
    const sharing *s = argument;
    void *scratch =
        s->team->scratch ? s->team->scratch + (int64_t)worker * s->team->scratch_stride : nullptr;
    for (int64_t turn = 0; turn < s->queue_count; turn++) {
        const int64_t number = ((int64_t)worker + turn) % s->queue_count;
        const cvp_range tasks = cvp_share(s->tasks, s->queue_count, number);
        atomic_int_fast64_t *claimed = &s->queues[number].claimed;
        /* Looking first leaves the line of a finished queue shared. */
        for (int64_t i;
             atomic_load_explicit(claimed, memory_order_relaxed) < cvp_length(tasks) &&
             (i = atomic_fetch_add_explicit(claimed, 1, memory_order_relaxed)) < cvp_length(tasks);)
            s->task(s->context, tasks.begin + i, scratch);
    }
}

void cvp_share_tasks(const cvp_team *team, int64_t tasks, cvp_team_task *task,
                     const void *context) {
    const int64_t workers = cvp_min(team->workers, tasks);
    if (workers <= 1) {
        for (int64_t index = 0; index < tasks; index++)
            task(context, index, team->scratch);
        return;
    }
    queue queues[MOST_QUEUES];
    sharing s = {team, task, context, tasks, cvp_min(workers, MOST_QUEUES), queues};
    for (int64_t i = 0; i < s.queue_count; i++)
        atomic_init(&queues[i].claimed, 0);
    team->executor->parallel_for(team->executor->context, work, &s, (size_t)workers);
}
