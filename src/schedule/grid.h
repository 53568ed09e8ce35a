/* Cutting an operator's output into tasks. */
#ifndef CVP_SCHEDULE_GRID_H
#define CVP_SCHEDULE_GRID_H

#include "cpu/machine.h"
#include "schedule/team.h"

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

/** The cycles that grow as a grid is cut finer. */
typedef struct cvp_repeats {
    /** Setting up a task; and streaming all weights, which each box does. */
    double task, weights;
    /** Reading all inputs, which each part of the channels does unless they are `channels_apart`.
     */
    double inputs;
    bool channels_apart;
    /** On each axis, the outputs' worth of inputs that neighbouring boxes both read. */
    double halo[CVP_AXES];
} cvp_repeats;

typedef struct cvp_grid {
    cvp_split split[CVP_GRID_AXES];
    /** The estimated time of all tasks, as they are cut here. */
    double cycles;
    cvp_repeats repeats;
    /** What one worker needs, for the largest task. */
    int64_t scratch_bytes;
} cvp_grid;

/** Computes `box` of the output. `scratch` is aligned to a cache line. */
typedef void cvp_grid_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch);

/** The fewest parts of at most `most` things each, or of one unit if that is more. */
cvp_split cvp_split_by(int64_t size, int64_t unit, int64_t most);

/** The length of the longest part. */
static inline int64_t cvp_split_longest(const cvp_split *split) {
    if (split->parts <= 1)
        return split->size;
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

/** The part that starts at `first`. */
static inline int64_t cvp_part_at(const cvp_split *split, int64_t first) {
    const int64_t unit = first / split->unit, each = split->units / split->parts,
                  longer = split->units % split->parts;
    return unit < longer * (each + 1) ? unit / (each + 1) : (unit - longer) / each;
}

static inline int64_t cvp_count_tasks(const cvp_split split[CVP_GRID_AXES]) {
    int64_t tasks = 1;
    for (int a = 0; a < CVP_GRID_AXES; a++)
        tasks *= split[a].size ? split[a].parts : 0;
    return tasks;
}

/** The workspace that cvp_grid_run needs. */
int64_t cvp_grid_workspace_bytes(const cvp_grid *grid, int workers);

/** The executor's workers, but only as many as the grid's work pays for waking. */
cvp_team cvp_grid_team(const cvp_grid *grid, const cvp_machine *machine, void *workspace,
                       const cvp_executor *executor);

/** Runs `task` over the boxes of `split`. */
void cvp_run_boxes(const cvp_team *team, const cvp_split split[CVP_GRID_AXES], cvp_grid_task *task,
                   const void *context);

/**
 * Cuts the grid finer as far as that lets `workers` end sooner, so a task's results must not depend
 * on its box. Gives the estimated cycles until the last one ends.
 */
double cvp_balance(const cvp_grid *grid, int64_t workers, cvp_split split[CVP_GRID_AXES]);

/** All three in turn. */
void cvp_grid_run(const cvp_grid *grid, const cvp_machine *machine, cvp_grid_task *task,
                  const void *context, void *workspace, const cvp_executor *executor);

#endif
