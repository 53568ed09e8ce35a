/* Cutting an operator's output into tasks, and running them on an executor. */
#ifndef CVP_SCHEDULE_GRID_H
#define CVP_SCHEDULE_GRID_H

#include "cpu/machine.h"

#include <convpool/executor.h>
#include <convpool/status.h>

/** The axes of a grid, outermost first. Spatial axis a is CVP_GRID_SPACE + a. */
enum {
    CVP_GRID_IMAGE,
    CVP_GRID_GROUP,
    CVP_GRID_CHANNEL,
    CVP_GRID_SPACE,
    CVP_GRID_AXES = CVP_GRID_SPACE + CVP_AXES
};

/** `size` things, in `units` of `unit` that are never cut, dealt evenly into `parts`. The last
 * unit has whatever is left. */
typedef struct cvp_split {
    int64_t size, unit, units, parts;
} cvp_split;

typedef struct cvp_grid {
    cvp_split split[CVP_GRID_AXES];
    /** Small operators are not worth waking more threads for. */
    int64_t useful_workers;
    /** Whether extra workers should divide the channels before they divide space. */
    bool prefers_channels;
    /** What one worker needs, for the largest task. */
    size_t scratch_bytes;
} cvp_grid;

/** Computes `box` of the output. `scratch` is aligned to a cache line. */
typedef void cvp_grid_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch);

/** The fewest parts of at most `most` things each, or of one unit if that is more. */
cvp_split cvp_split_by(int64_t size, int64_t unit, int64_t most);

/** The length of the longest part. */
static inline int64_t cvp_split_longest(const cvp_split *split) {
    const int64_t tail = cvp_max(split->size - split->units * split->unit, 0);
    return cvp_min(cvp_ceil_div(split->units, split->parts) * split->unit + tail, split->size);
}

/** Joins a last unit of at most `most` things to the one before. */
static inline void cvp_join_tail(cvp_split *split, int64_t most) {
    split->units = cvp_max(cvp_ceil_div(split->size - most, split->unit), 1);
    split->parts = cvp_min(split->parts, split->units);
}

/** The things in one part. */
static inline cvp_range cvp_split_part(const cvp_split *split, int64_t part) {
    const cvp_range units = cvp_share(split->units, split->parts, part);
    return (cvp_range){units.begin * split->unit,
                       units.end == split->units ? split->size : units.end * split->unit};
}

/** How many workers an operator of so many cycles can keep busy. */
static inline int64_t cvp_useful_workers(const cvp_machine *machine, double cycles) {
    const double workers = cycles / (double)machine->worker_cycles;
    return workers < INT32_MAX ? (int64_t)workers : INT32_MAX;
}

/** The workspace that cvp_grid_run needs. */
size_t cvp_grid_workspace_bytes(const cvp_grid *grid, int workers);

/** Checks an executor, which may be NULL, and gives its worker count. */
cvp_status cvp_check_executor(const cvp_executor *executor, int *workers, cvp_error *error);

/**
 * Runs `task` over boxes that cover the grid once. To keep several workers busy it may cut boxes
 * smaller, so a task's results must not depend on its box.
 */
void cvp_grid_run(const cvp_grid *grid, cvp_grid_task *task, const void *context, void *workspace,
                  const cvp_executor *executor);

#endif
