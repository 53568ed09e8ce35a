/* Cutting a grid for a number of workers: each cut evens them out, but repeats some work. */
#include "schedule/grid.h"

#include <string.h>

/** A way to cut the grid. On each axis: its parts, the share of the longest, and its inputs' halo.
 */
typedef struct cuts {
    double parts[CVP_GRID_AXES], longest[CVP_GRID_AXES], reads[CVP_GRID_AXES];
} cuts;

static void cut_axis(const cvp_grid *grid, int a, int64_t parts, cuts *c) {
    cvp_split split = grid->split[a];
    split.parts = parts;
    const double per_thing = 1 / (double)split.size;
    c->parts[a] = (double)parts;
    c->longest[a] = (double)cvp_split_longest(&split) * per_thing;
    if (a >= CVP_GRID_SPACE)
        c->reads[a] = 1 + grid->repeats.halo[a - CVP_GRID_SPACE] * (double)(parts - 1) * per_thing;
    else
        c->reads[a] = a == CVP_GRID_CHANNEL && !grid->repeats.channels_apart ? (double)parts : 1;
}

static double product(const double factor[CVP_GRID_AXES]) {
    return factor[0] * factor[1] * (factor[2] * factor[3]) * (factor[4] * factor[5]);
}

static double repeated_cycles(const cvp_repeats *repeats, const cuts *c) {
    const double *space = c->parts + CVP_GRID_SPACE;
    const double boxes = c->parts[CVP_GRID_IMAGE] * space[0] * space[1] * space[2];
    return repeats->task * product(c->parts) + repeats->weights * boxes +
           repeats->inputs * product(c->reads);
}

/** The time until the last worker ends, when all tasks together take `cycles`. */
static double makespan(const cuts *c, double cycles, double workers) {
    const double longest = cycles * product(c->longest), tasks = product(c->parts);
    const double in_rounds = longest * (double)(int64_t)((tasks + workers - 0.5) / workers);
    const double as_they_come = (cycles + 0.75 * longest * (workers - 1)) / workers;
    return tasks <= workers || in_rounds < as_they_come ? in_rounds : as_they_come;
}

double cvp_balance(const cvp_grid *grid, int64_t workers, cvp_split split[CVP_GRID_AXES]) {
    memcpy(split, grid->split, sizeof grid->split);
    int64_t tasks = cvp_count_tasks(split);
    if (workers == 1 || tasks == 0)
        return grid->cycles;
    cuts now;
    for (int a = 0; a < CVP_GRID_AXES; a++)
        cut_axis(grid, a, split[a].parts, &now);
    const double unrepeated = grid->cycles - repeated_cycles(&grid->repeats, &now);
    const double good_enough = 1.04 * grid->cycles / (double)workers;
    double best = makespan(&now, grid->cycles, (double)workers);

    /* Step by step: double the parts of one axis, or fill up the workers' last round. */
    for (int idle_steps = 0; best > good_enough && idle_steps < 3; idle_steps++) {
        const int64_t full_rounds = (tasks / workers + 1) * workers;
        double least = 0;
        int axis = -1;
        cuts next = now;
        for (int a = 0; a < CVP_GRID_AXES; a++) {
            const int64_t parts = (int64_t)now.parts[a], units = split[a].units;
            if (parts >= units)
                continue;
            const int64_t filling = full_rounds * parts / tasks;
            cuts tried = now;
            cut_axis(grid, a,
                     cvp_min(filling > parts ? cvp_min(filling, 2 * parts) : 2 * parts, units),
                     &tried);
            const double cycles = unrepeated + repeated_cycles(&grid->repeats, &tried);
            const double time = makespan(&tried, cycles, (double)workers);
            if (axis < 0 || time < least)
                least = time, axis = a, next = tried;
        }
        if (axis < 0)
            break;
        now = next;
        tasks = (int64_t)product(now.parts);
        if (least < 0.99 * best) {
            best = least;
            idle_steps = -1;
            for (int a = 0; a < CVP_GRID_AXES; a++)
                split[a].parts = (int64_t)now.parts[a];
        }
    }
    return best;
}
