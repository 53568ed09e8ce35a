/* Sizing a plan's steps for the caches, and its tasks. */
#include "pool/methods/methods.h"
#include "pool/planner.h"

#include <math.h>

/** Whether channels go one at a time rather than in blocks. */
static bool goes_by_channel(const cvp_pool_plan *plan) {
    return plan->pixel == 1 && cvp_dense_pixel(&plan->problem.dst) == 1;
}

/** Whether the first pass leaves the axis alone, so that it repeats work where steps overlap. */
static bool repeats_overlap(const cvp_pool_plan *plan, int axis) {
    return plan->loaded || !cvp_reduces(&plan->pass[0], axis);
}

/** The fewest outputs of a step at which its overlap with the next costs 1 / `halo_ratio` at most.
 */
static int64_t least_step(const cvp_pool_plan *plan, int axis, int64_t halo_ratio) {
    const cvp_axis *w = &plan->problem.axis[axis].window;
    int64_t least = 1, group = 1;
    if (repeats_overlap(plan, axis))
        least = cvp_max(halo_ratio * ((cvp_span(w, 1) - 1) / w->stride), 1);
    for (const cvp_pool_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++)
        if (pass->scans && cvp_reduces(pass, axis) && halo_ratio)
            group = cvp_scan_group(w->taps, w->stride);
        else if (pass->triples == axis)
            group = 8;
    return cvp_round_up(least, group);
}

/** Grows a step from the width outwards, until its first buffer has about `floats`. */
static void size_step(cvp_pool_plan *plan, int64_t floats, int64_t halo_ratio) {
    const cvp_pool_problem *problem = &plan->problem;
    const bool channels_last = cvp_is_channels_last(&problem->src),
               buffered = cvp_is_buffered(plan);
    /* Other layouts take channels in blocks, and channels last in several at a time. */
    int64_t channels = goes_by_channel(plan) ? 1 : CVP_BLOCK;
    if (channels_last && !plan->pixel)
        channels =
            buffered ? CVP_BLOCK * cvp_max(halo_ratio, 1) : problem->machine->pool_step_outputs;
    const int64_t unit = cvp_min(channels, problem->src.channels);
    int64_t used = plan->pixel ? unit : cvp_round_up(unit, CVP_BLOCK);
    int64_t plane = used;
    for (int a = CVP_WIDTH; a >= 0; a--) {
        const cvp_pool_axis *axis = &problem->axis[a];
        const int64_t spread = buffered && !repeats_overlap(plan, a) ? 1 : axis->window.stride;
        const int64_t least = least_step(plan, a, halo_ratio);
        int64_t fits =
            cvp_min(floats / cvp_times(used, spread), problem->machine->pool_step_outputs);
        /* Short rows would stream badly. */
        if (a == CVP_WIDTH)
            fits = cvp_max(fits, halo_ratio * problem->machine->pool_row_inputs / spread);
        plan->step[a] = cvp_min(cvp_max(fits / least, 1) * least, axis->window.out);
        if (fits >= axis->window.out)
            plan->step[a] = axis->window.out;
        plane = used;
        used = cvp_times(used, spread == 1 ? plan->step[a] : cvp_most_inputs(axis, plan->step[a]));
        if (a == CVP_WIDTH && plan->pixel)
            used = cvp_round_up(used, CVP_BLOCK);
    }
    plan->step_channels =
        cvp_min(channels * cvp_max(floats / used, 1),
                cvp_round_up(problem->src.channels, channels > 1 ? CVP_BLOCK : 1));
    plan->slab = cvp_scans_depth(&plan->pass[0]) ? cvp_max(floats / plane, 1) : INT64_MAX;
}

/** What the overlap of neighbouring steps costs: about half of the passes repeat it. */
static double slowdown(const cvp_pool_plan *plan) {
    double repeated = 1, regrouped = 1;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_pool_axis *axis = &plan->problem.axis[a];
        const int64_t step = plan->step[a], out = axis->window.out;
        const double overlap = (double)cvp_most_inputs(axis, step) * (double)out / (double)step /
                               (double)cvp_most_inputs(axis, out);
        if (repeats_overlap(plan, a))
            repeated *= fmax(overlap, 1);
        else if (plan->pass[0].scans)
            regrouped = fmax(overlap / 2, 1);
    }
    return (1 + repeated * regrouped) / 2;
}

double cvp_fit_steps(cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_machine *m = problem->machine;
    if (plan->piecewise) {
        /* Each channel, or block of them, is a stream of its own, except in channels last. */
        plan->step_channels = plan->pixel ? CVP_BLOCK : cvp_is_linear(&problem->src) ? 1024 : 256;
        plan->step[0] = plan->step[1] = plan->step[2] = 1;
        plan->grid.scratch_bytes = cvp_pool_piecewise_scratch(plan);
        return 1;
    }
    const int64_t floats =
        cvp_floats_in(cvp_is_buffered(plan) ? m->pool_buffer_bytes : m->pool_step_bytes);
    for (int64_t halo_ratio = 4;; halo_ratio /= 2) {
        size_step(plan, floats, halo_ratio);
        plan->grid.scratch_bytes = cvp_pool_passes_scratch(plan);
        if (plan->grid.scratch_bytes <= m->scratch_bytes)
            return slowdown(plan);
        if (halo_ratio == 0)
            return INFINITY;
    }
}

static cvp_repeats count_repeats(const cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_machine *m = problem->machine;
    cvp_repeats repeats = {m->pool_task, .inputs = plan->grid.cycles / 2, .channels_apart = true};
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *w = &problem->axis[a].window;
        const double overlap = (double)cvp_max(cvp_min(cvp_span(w, 1), w->in) - w->stride, 0);
        const bool redone = repeats_overlap(plan, a) || plan->pass[0].scans;
        repeats.halo[a] =
            ((redone ? overlap : overlap / 4) + (a == CVP_WIDTH ? m->row_start_inputs : 0)) /
            (double)w->stride;
    }
    /* Some channels of each pixel stream worse than all of them. */
    if (cvp_is_channels_last(&problem->src))
        repeats.channels_apart = false, repeats.inputs /= 8;
    return repeats;
}

/** Few windows cannot occupy many workers, so each is cut along its longest axis. The parts depend
 * on the problem alone, and so do the bits. */
static void cut_windows(cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_machine *m = problem->machine;
    int64_t taps[CVP_AXES];
    plan->parted_axis = 0;
    for (int a = 0; a < CVP_AXES; a++) {
        taps[a] = cvp_most_taps(&problem->axis[a]);
        plan->parted_axis = taps[a] > taps[plan->parted_axis] ? a : plan->parted_axis;
    }
    const int64_t blocks = cvp_blocks(problem->src.channels),
                  stream = cvp_is_channels_last(&problem->src)
                               ? cvp_min(blocks, plan->step_channels / CVP_BLOCK)
                               : 1;
    const int64_t windows =
        cvp_times(cvp_max(problem->batch, 1) * blocks / stream, cvp_volume(problem->dst.size));
    const int64_t bytes =
        cvp_times(cvp_volume(taps),
                  cvp_min(problem->src.channels, stream * CVP_BLOCK) * (int64_t)sizeof(float));
    plan->window_parts = cvp_clamp(cvp_min(m->pool_tasks / windows, bytes / m->pool_part_bytes), 1,
                                   taps[plan->parted_axis]);
}

void cvp_split_pool_grid(cvp_pool_plan *plan, double image_cycles) {
    const cvp_pool_problem *problem = &plan->problem;
    cvp_grid *grid = &plan->grid;
    const int64_t unit = goes_by_channel(plan) ? 1 : CVP_BLOCK, channels = problem->src.channels;
    if (plan->piecewise)
        cut_windows(plan);
    grid->cycles = image_cycles * (double)problem->batch;
    grid->repeats = count_repeats(plan);
    const double share = (double)problem->machine->pool_task_cycles / image_cycles;
    const int64_t steps = (int64_t)(fmin(share, 1) * (double)channels) / plan->step_channels;
    grid->split[CVP_GRID_IMAGE] = cvp_split_by(problem->batch, 1, (int64_t)share);
    grid->split[CVP_GRID_GROUP] = cvp_split_by(plan->piecewise ? plan->window_parts : 1, 1, 1);
    grid->split[CVP_GRID_CHANNEL] = cvp_split_by(
        channels, unit, share >= 1 ? channels : cvp_max(steps, 1) * plan->step_channels);
    for (int a = 0; a < CVP_AXES; a++) {
        const int64_t size = problem->dst.size[a];
        const bool stepped = a == CVP_WIDTH && !plan->piecewise;
        grid->split[CVP_GRID_SPACE + a] = cvp_split_by(size, 1, stepped ? plan->step[a] : size);
    }
}
