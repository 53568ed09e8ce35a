#include "schedule/grid.h"

#include "base/error.h"

#include <stdatomic.h>

enum { MOST_QUEUES = 64 };

cvp_split cvp_split_by(int64_t size, int64_t unit, int64_t most) {
    const int64_t units = cvp_ceil_div(size, unit);
    const int64_t parts = most >= size ? 1 : cvp_ceil_div(units, cvp_max(most / unit, 1));
    return (cvp_split){size, unit, units, parts};
}

static int64_t scratch_stride(const cvp_grid *grid) {
    return cvp_round_up((int64_t)grid->scratch_bytes, CVP_CACHE_LINE);
}

size_t cvp_grid_workspace_bytes(const cvp_grid *grid, int workers) {
    if (grid->scratch_bytes == 0 || grid->split[CVP_GRID_IMAGE].size == 0)
        return 0;
    return (size_t)cvp_times(scratch_stride(grid), cvp_max(workers, 1)) + CVP_CACHE_LINE;
}

cvp_status cvp_check_executor(const cvp_executor *executor, int *workers, cvp_error *error) {
    *workers = executor ? executor->workers : 1;
    if (executor)
        CVP_REQUIRE(executor->parallel_for, error);
    return cvp_check_size("executor->workers", *workers, 1, error);
}

static int64_t count_tasks(const cvp_split split[CVP_GRID_AXES]) {
    int64_t tasks = 1;
    for (int a = 0; a < CVP_GRID_AXES; a++)
        tasks *= split[a].size ? split[a].parts : 0;
    return tasks;
}

/** A bound on the time until the last worker ends, where a perfect division takes 1. */
static double imbalance(const cvp_split split[CVP_GRID_AXES], int64_t workers) {
    double largest = (double)workers;
    for (int a = 0; a < CVP_GRID_AXES; a++)
        largest *= (double)cvp_split_longest(&split[a]) / (double)split[a].size;
    const double in_rounds = largest * (double)cvp_ceil_div(count_tasks(split), workers);
    const double as_they_come = 1 + largest * (double)(workers - 1) / (double)workers;
    return in_rounds < as_they_come ? in_rounds : as_they_come;
}

static const double TOLERANCE = 1.04;

/** Adds parts to one axis where that evens out the workers, and gives the imbalance left. */
static double divide_axis(cvp_split split[CVP_GRID_AXES], int a, int64_t workers) {
    cvp_split *axis = &split[a];
    const int64_t most = cvp_min(axis->units, axis->parts + workers);
    double best = imbalance(split, workers);
    int64_t chosen = axis->parts;
    while (best > TOLERANCE && axis->parts < most) {
        axis->parts++;
        const double tried = imbalance(split, workers);
        if (tried * TOLERANCE < best) {
            best = tried;
            chosen = axis->parts;
        }
    }
    axis->parts = chosen;
    return best;
}

/** Divides the axis that helps most, or an earlier one that helps nearly as much; and repeats. */
static void balance(cvp_split split[CVP_GRID_AXES], bool prefers_channels, int64_t workers) {
    static const int orders[2][CVP_GRID_AXES] = {
        {CVP_GRID_IMAGE, CVP_GRID_GROUP, CVP_GRID_SPACE, CVP_GRID_SPACE + 1, CVP_GRID_SPACE + 2,
         CVP_GRID_CHANNEL},
        {CVP_GRID_GROUP, CVP_GRID_CHANNEL, CVP_GRID_IMAGE, CVP_GRID_SPACE, CVP_GRID_SPACE + 1,
         CVP_GRID_SPACE + 2}};
    /* Each further cut repeats some work. */
    const double worthwhile = 1.1;
    double best = imbalance(split, workers);
    for (int round = 0; round < CVP_GRID_AXES && best > TOLERANCE; round++) {
        cvp_split *axis = NULL;
        int64_t parts = 0;
        for (const int *a = orders[prefers_channels]; a < orders[prefers_channels] + CVP_GRID_AXES;
             a++) {
            const int64_t before = split[*a].parts;
            const double tried = divide_axis(split, *a, workers);
            if (tried * (axis || round ? worthwhile : TOLERANCE) < best) {
                best = tried;
                axis = &split[*a];
                parts = axis->parts;
            }
            split[*a].parts = before;
        }
        if (!axis)
            return;
        axis->parts = parts;
    }
}

typedef struct schedule {
    cvp_split split[CVP_GRID_AXES];
    cvp_grid_task *task;
    const void *context;
    char *scratch;
    int64_t scratch_stride, tasks;
    /** Each queue is a run of neighbouring tasks, of which this many are claimed. */
    atomic_int_fast64_t *claimed;
    int64_t queues;
} schedule;

static void run_task(const schedule *s, int64_t index, size_t worker) {
    cvp_range box[CVP_GRID_AXES];
    for (int a = CVP_GRID_AXES - 1; a >= 0; a--) {
        const cvp_split *split = &s->split[a];
        box[a] = (cvp_range){0, split->size};
        if (split->parts == 1)
            continue;
        box[a] = cvp_split_part(split, index % split->parts);
        index /= split->parts;
    }
    s->task(s->context, box, s->scratch ? s->scratch + (int64_t)worker * s->scratch_stride : NULL);
}

/**
 * A worker drains its own queue, where each task follows on from the last one's data, and then
 * helps with the others. The host need not say which thread is which.
 */
static void work(void *argument, size_t worker) {
    const schedule *s = argument;
    for (int64_t turn = 0; turn < s->queues; turn++) {
        const int64_t queue = ((int64_t)worker + turn) % s->queues;
        const cvp_range tasks = cvp_share(s->tasks, s->queues, queue);
        for (int64_t i; (i = atomic_fetch_add_explicit(&s->claimed[queue], 1,
                                                       memory_order_relaxed)) < cvp_length(tasks);)
            run_task(s, tasks.begin + i, worker);
    }
}

void cvp_grid_run(const cvp_grid *grid, cvp_grid_task *task, const void *context, void *workspace,
                  const cvp_executor *executor) {
    schedule s = {.task = task,
                  .context = context,
                  .scratch_stride = scratch_stride(grid),
                  .tasks = count_tasks(grid->split)};
    for (int a = 0; a < CVP_GRID_AXES; a++)
        s.split[a] = grid->split[a];
    if (grid->scratch_bytes && s.tasks)
        s.scratch = (char *)workspace + (-(uintptr_t)workspace % CVP_CACHE_LINE);

    int64_t workers = cvp_min(executor ? executor->workers : 1, grid->useful_workers);
    if (!executor || workers <= 1 || s.tasks == 0) {
        for (int64_t index = 0; index < s.tasks; index++)
            run_task(&s, index, 0);
        return;
    }
    balance(s.split, grid->prefers_channels, workers);
    s.tasks = count_tasks(s.split);
    workers = cvp_min(workers, s.tasks);
    atomic_int_fast64_t claimed[MOST_QUEUES] = {0};
    s.claimed = claimed;
    s.queues = cvp_min(workers, MOST_QUEUES);
    executor->parallel_for(executor->context, work, &s, (size_t)workers);
}
