#include "compare/simulate.h"

#include "compare/threads.h"
#include "schedule/team.h"
#include "support/support.h"

#include <convpool/pthreadpool.h>

#include <math.h>
#include <stdlib.h>

enum { MOST_TASKS = 1 << 20, MOST_STEPS = 1 << 14, MOST_WORKERS = 1024 };

/** One parallel_for. */
typedef struct step {
    int first, tasks, workers;
} step;

static struct {
    double seconds[MOST_TASKS], serial, in_tasks;
    step steps[MOST_STEPS];
    int tasks, step_count, runs;
} record;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names.
void __real_cvp_share_tasks(const cvp_team *team, int64_t tasks, cvp_team_task *task,
                            const void *context);
void __wrap_cvp_share_tasks(const cvp_team *team, int64_t tasks, cvp_team_task *task,
                            const void *context);

void __wrap_cvp_share_tasks(const cvp_team *team, int64_t tasks, cvp_team_task *task,
                            const void *context) {
    if (team->workers == 1 || team->executor->context != &record) {
        __real_cvp_share_tasks(team, tasks, task, context);
        return;
    }
    if (record.step_count == MOST_STEPS || tasks > MOST_TASKS - record.tasks)
        fail("too many tasks to simulate");
    record.steps[record.step_count++] =
        (step){record.tasks, (int)tasks, (int)cvp_min(team->workers, tasks)};
    /* All on one worker's scratch, which on a core of its own would stay in its cache. */
    double start = seconds_now();
    for (int64_t index = 0; index < tasks; index++) {
        task(context, index, team->scratch);
        const double end = seconds_now();
        double *least = &record.seconds[record.tasks++];
        *least = record.runs ? fmin(*least, end - start) : end - start;
        record.in_tasks += end - start;
        start = end;
    }
}
// NOLINTEND(bugprone-reserved-identifier)

static void never(void *, cvp_task, void *, size_t) {
    fail("the simulation missed a parallel_for");
}

cvp_executor simulated_executor(int workers) {
    if (workers > MOST_WORKERS)
        fail("at most %d workers can be simulated", MOST_WORKERS);
    return (cvp_executor){never, &record, workers};
}

void simulation_reset(void) { record.runs = 0; }

void simulation_record(void (*run)(void *state), void *state) {
    record.tasks = record.step_count = 0;
    record.in_tasks = 0;
    const double start = seconds_now();
    run(state);
    const double serial = seconds_now() - start - record.in_tasks;
    record.serial = record.runs++ ? fmin(record.serial, serial) : serial;
}

static void nothing(const void *, int64_t, void *) {}

/** The mean over empty tasks on two real threads that are awake, in the best of some batches. */
static double time_parallel_for(void) {
    enum { BATCHES = 20, CALLS = 100 };
    pthreadpool_t pool = pthreadpool_create(2);
    pin_threads(2);
    const cvp_executor executor = cvp_pthreadpool_executor(pool);
    double least = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = seconds_now();
        for (int call = 0; call < CALLS; call++)
            __real_cvp_share_tasks(&(cvp_team){&executor, .workers = 2}, 2, nothing, nullptr);
        least = fmin(least, (seconds_now() - start) / CALLS);
    }
    pthreadpool_destroy(pool);
    return least;
}

/** Whoever is free first takes the next task of its own queue, or of the next that has one. */
static double replay(const step *s) {
    static double free_at[MOST_WORKERS];
    static cvp_range queues[MOST_WORKERS];
    for (int w = 0; w < s->workers; w++) {
        free_at[w] = 0;
        queues[w] = cvp_share(s->tasks, s->workers, w);
    }
    double end = 0;
    for (int dealt = 0; dealt < s->tasks; dealt++) {
        int worker = 0;
        for (int w = 1; w < s->workers; w++)
            worker = free_at[w] < free_at[worker] ? w : worker;
        int queue = worker;
        while (cvp_length(queues[queue]) == 0)
            queue = (queue + 1) % s->workers;
        free_at[worker] += record.seconds[s->first + queues[queue].begin++];
        end = fmax(end, free_at[worker]);
    }
    return end;
}

simulation simulation_result(void) {
    static double parallel_for;
    if (parallel_for == 0)
        parallel_for = time_parallel_for();
    simulation result = {record.serial, record.serial, parallel_for, record.tasks,
                         record.step_count};
    for (int task = 0; task < record.tasks; task++)
        result.work += record.seconds[task];
    for (const step *s = record.steps; s < record.steps + record.step_count; s++)
        result.makespan += replay(s) + (s->workers > 1 ? parallel_for : 0);
    return result;
}
