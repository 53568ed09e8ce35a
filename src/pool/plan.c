/* Chooses a plan's passes by their estimated cycles, and sizes its steps for the caches. */
#include "pool/picks.h"
#include "pool/sweep.h"

#include <math.h>

enum {
    /** The most additions in a row in one lane of a scan. */
    LONGEST_SCAN = 4096,
    /** Divisors up to here are exact in float32, in whatever order their factors are taken. */
    EXACT_DIVISOR = 1 << 24,
    MOST_SCRATCH = 15 << 20,
    /** The floats in a tile that stays close to the core, and in a step without tiles. */
    TILE_FLOATS = 16 << 10,
    DIRECT_FLOATS = 96 << 10,
    /** The most outputs of a step on one axis, unless its window needs more. */
    LONGEST_STEP = 8192,
    TASK_CYCLES = 200000
};

static const unsigned ALL_AXES = (1U << CVP_AXES) - 1;

/** How an axis is reduced: in one pass with the next axis, at the end of a pass, or by a scan. */
typedef enum treatment { JOINED, APART, SCANNED } treatment;

static bool is_tiled(const cvp_pool_plan *plan) {
    return plan->loaded || plan->passes > 1 || plan->staged;
}

/** The floats in a pixel if rows are dense and pixels narrower than a block; otherwise 0. */
static int64_t dense_pixel(const cvp_view *view) {
    if (cvp_is_planar(view))
        return 1;
    const bool dense = cvp_is_linear(view) && view->stride[CVP_WIDTH] == view->channels;
    return dense && view->channels < CVP_BLOCK ? view->channels : 0;
}

/** The lanes of a pass that leaves the width alone. */
static cvp_lanes plain_lanes(const cvp_pool_plan *plan) {
    return plan->pixel ? CVP_LANES_COLUMNS : CVP_LANES_CHANNELS;
}

/** Whether channels go one at a time rather than in blocks. */
static bool goes_by_channel(const cvp_pool_plan *plan) {
    return plan->pixel == 1 && dense_pixel(&plan->problem.dst) == 1;
}

/** Whether the last pass can write the destination itself. */
static bool writes_in_place(const cvp_pool_plan *plan, cvp_lanes lanes) {
    const cvp_view *dst = &plan->problem.dst;
    if (plan->pixel != 1 && lanes == CVP_LANES_CHANNELS)
        return !cvp_is_planar(dst) && !dst->first_lane && !plan->problem.src.first_lane;
    if (!cvp_is_linear(dst) || (plan->pixel > 1 && cvp_is_planar(dst)))
        return false;
    return lanes == CVP_LANES_CHANNELS || lanes == CVP_LANES_TAPS ||
           dst->stride[CVP_WIDTH] == plan->pixel;
}

static bool can_scan(const cvp_pool_axis *axis) {
    return !axis->adaptive && axis->window.dilation == 1 && axis->window.out > 2 &&
           axis->window.taps > 3 * axis->window.stride;
}

static bool suits_width(const cvp_pool_plan *plan, cvp_lanes lanes, bool scans) {
    const cvp_pool_axis *axis = &plan->problem.axis[CVP_WIDTH];
    const cvp_axis *w = &axis->window;
    const bool planar = plan->pixel == 1;
    if (scans && !can_scan(axis))
        return false;
    const bool along_row = plan->pixel && !scans && (planar || writes_in_place(plan, lanes));
    switch (lanes) {
    case CVP_LANES_COLUMNS: return along_row && !axis->adaptive && w->stride == 1;
    case CVP_LANES_PICKS: return along_row && cvp_chunk_outputs(plan);
    case CVP_LANES_TAPS: return planar && !scans && w->dilation == 1;
    case CVP_LANES_ROWS: return planar;
    default: return !planar || !scans;
    }
}

static void add_pass(cvp_pool_plan *plan, unsigned axes, cvp_lanes lanes, bool scans) {
    cvp_pool_pass pass = {axes, lanes, scans, .triples = -1};
    const int last = lanes == CVP_LANES_COLUMNS ? CVP_HEIGHT : CVP_WIDTH;
    const cvp_pool_axis *axis = &plan->problem.axis[last];
    if (cvp_reduces(&pass, last) && !scans && !plan->piecewise && lanes <= CVP_LANES_COLUMNS &&
        axis->window.taps == 3 && axis->window.stride == 1 && axis->window.dilation == 1 &&
        cvp_length(axis->interior) >= 4)
        pass.triples = last;
    plan->pass[plan->passes++] = pass;
}

/** Depth and height go first: they need no shuffles, and leave less for the width. */
static void list_passes(cvp_pool_plan *plan, const treatment how[CVP_AXES], cvp_lanes lanes) {
    const cvp_lanes plain = plain_lanes(plan);
    unsigned pending = 0;
    plan->passes = 0;
    for (int a = 0; a < CVP_WIDTH; a++) {
        pending |= cvp_is_pointwise(&plan->problem.axis[a].window) ? 0 : 1U << a;
        if (how[a] != JOINED) {
            add_pass(plan, pending, plain, how[a] == SCANNED);
            pending = 0;
        }
    }
    const cvp_pool_pass width = {1U << CVP_WIDTH, lanes, how[CVP_WIDTH] == SCANNED, -1};
    const bool needs_tile = lanes == CVP_LANES_ROWS || cvp_reads_padding(plan, &width);
    const bool has_tile = plan->passes && !cvp_scans_depth(&plan->pass[plan->passes - 1]);
    if ((needs_tile && (pending || !has_tile)) || (width.scans && pending)) {
        add_pass(plan, pending, plain, false);
        pending = 0;
    }
    add_pass(plan, pending | width.axes, lanes, width.scans);
    if (width.scans || lanes == CVP_LANES_ROWS)
        add_pass(plan, 0, lanes == CVP_LANES_ROWS ? CVP_LANES_COLUMNS : lanes, false);
    plan->staged = !writes_in_place(plan, plan->pass[plan->passes - 1].lanes);
}

/** The loads that one result of the pass takes, if it goes tap by tap. */
static double loads_of(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    double loads = 1;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_pool_axis *axis = &plan->problem.axis[a];
        int64_t taps = cvp_reduces(pass, a) ? cvp_most_taps(axis) : 1;
        if (a == CVP_WIDTH && pass->lanes == CVP_LANES_TAPS)
            taps = cvp_ceil_div(taps, plan->problem.kernels->lanes);
        if (a == CVP_WIDTH && pass->lanes == CVP_LANES_COLUMNS && cvp_reduces(pass, a))
            taps = axis->window.taps;
        if (a == CVP_WIDTH && pass->lanes == CVP_LANES_PICKS)
            taps = axis->window.in * plan->pixel > plan->problem.kernels->lanes ? 2 : 1;
        loads *= (double)taps;
    }
    return loads;
}

static bool is_within_limits(const cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const double longest_scan = problem->kind == CVP_POOL_MAX ? INFINITY : LONGEST_SCAN;
    for (const cvp_pool_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++)
        if (loads_of(plan, pass) > (pass->scans ? longest_scan : CVP_MOST_TAPS))
            return false;
    double divisor = problem->divisor;
    int factors = divisor > 1;
    for (const cvp_pool_axis *axis = problem->axis; axis < problem->axis + CVP_AXES; axis++) {
        if (axis->weighted)
            divisor *= (double)(axis->count_pad ? axis->window.taps : cvp_most_taps(axis));
        factors += axis->weighted;
    }
    return factors <= 2 || divisor <= EXACT_DIVISOR;
}

/** The vectors, of 16 lanes or for CVP_LANES_TAPS of one result, in a box of one image. */
static double vectors_in(const cvp_pool_plan *plan, cvp_lanes lanes, const int64_t size[CVP_AXES]) {
    const int64_t units = cvp_channel_units(plan->pixel, plan->problem.src.channels);
    const double rows = (double)units * (double)size[CVP_DEPTH] * (double)size[CVP_HEIGHT];
    if (lanes == CVP_LANES_COLUMNS)
        return rows * (double)cvp_blocks(size[CVP_WIDTH] * plan->pixel);
    if (lanes == CVP_LANES_PICKS)
        return rows * (double)cvp_ceil_div(size[CVP_WIDTH], cvp_chunk_outputs(plan));
    return (lanes == CVP_LANES_ROWS ? ceil(rows / CVP_BLOCK) : rows) * (double)size[CVP_WIDTH];
}

/*
 * Cycles, as measured on Zen 5: for a register at a tap, in one cache line or across two; for
 * storing or transposing one; for a line from the last-level cache, or from the second; for a
 * kernel call.
 */
static const double TAP = 0.65, SPLIT_TAP = 1.3, RESULT = 2, TRANSPOSE = 3.5, LINE = 2.5,
                    RELOAD = 1.5, CALL = 60;

static double shuffle_cost(const cvp_pool_problem *problem) {
    return problem->kernels->quick_picks ? 1 : 1.5;
}

static double pass_cycles(const cvp_pool_plan *plan, const cvp_pool_pass *pass,
                          const int64_t in[CVP_AXES], const int64_t out[CVP_AXES]) {
    const cvp_pool_problem *problem = &plan->problem;
    const int lanes = problem->kernels->lanes;
    const double inputs = vectors_in(plan, pass->lanes, in),
                 outputs = vectors_in(plan, pass->lanes, out);
    const bool aligned = !plan->pixel || pass->lanes == CVP_LANES_ROWS ||
                         (pass->lanes == CVP_LANES_COLUMNS && !cvp_reduces(pass, CVP_WIDTH) &&
                          (pass > plan->pass || in[CVP_WIDTH] % CVP_BLOCK == 0));
    const double least =
        problem->kind == CVP_POOL_MAX ? fmax(problem->kernels->max_operations / 3., TAP) : TAP;
    /* The planes of channels last are too large to stay in L1 from one tap on the depth to the
     * next. */
    const bool distant = pass == plan->pass && !plan->pixel &&
                         cvp_is_channels_last(&problem->src) && pass->triples >= 0 &&
                         cvp_reduces(pass, CVP_DEPTH);
    const double tap =
        fmax(least, aligned && !distant ? 0 : (1 + distant) * SPLIT_TAP * lanes / CVP_BLOCK);
    double loads = loads_of(plan, pass), result = RESULT;
    if (pass->triples >= 0)
        loads = loads * 0.45 + 1;
    if (pass->lanes == CVP_LANES_PICKS)
        result +=
            (double)cvp_most_taps(&problem->axis[CVP_WIDTH]) * 1.3 * shuffle_cost(problem) - 1.5;
    if (pass->lanes == CVP_LANES_TAPS)
        result += 2;
    if (plan->pixel && pass->lanes == CVP_LANES_CHANNELS)
        result += 2;
    double cycles = pass->scans ? 2 * inputs * tap + outputs * (tap + 2 * result)
                                : outputs * (loads * tap + result);
    if (pass->lanes == CVP_LANES_ROWS)
        cycles += (inputs + outputs) * TRANSPOSE * (double)cvp_round_up(in[CVP_WIDTH], CVP_BLOCK) /
                  (double)in[CVP_WIDTH];
    return pass->lanes == CVP_LANES_TAPS || pass->lanes == CVP_LANES_PICKS
               ? cycles
               : cycles * CVP_BLOCK / lanes;
}

/** How many kernel calls a pass takes at least: one for each combination of streaks. */
static double calls_of(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    const bool whole_rows = pass->lanes == CVP_LANES_COLUMNS || pass->lanes == CVP_LANES_PICKS;
    double calls = 1;
    for (int a = 0; a < CVP_AXES - whole_rows && !pass->scans; a++)
        if (cvp_reduces(pass, a))
            calls *= (double)cvp_most_streaks(&plan->problem.axis[a], plan->problem.dst.size[a]);
    return calls;
}

/** For one image. */
static double cycles_of(const cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_lanes plain = plain_lanes(plan);
    const double lines = vectors_in(plan, plain, problem->src.size);
    const double transposing = TRANSPOSE * shuffle_cost(problem);
    int64_t in[CVP_AXES],
        out[CVP_AXES] = {problem->src.size[0], problem->src.size[1], problem->src.size[2]};
    double total = plan->loaded ? lines * (transposing + LINE) : 0;
    for (const cvp_pool_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        for (int a = 0; a < CVP_AXES; a++) {
            in[a] = out[a];
            out[a] = cvp_reduces(pass, a) ? problem->dst.size[a] : in[a];
        }
        double cycles = pass_cycles(plan, pass, in, out);
        /* The first pass waits for memory anyway. */
        if (pass == plan->pass && !plan->loaded)
            cycles = fmax(cycles,
                          LINE * fmin(lines, vectors_in(plan, plain, out) * loads_of(plan, pass)));
        else if (pass > plan->pass && pass[-1].lanes != CVP_LANES_ROWS)
            cycles += vectors_in(plan, plain, in) * RELOAD;
        total += cycles + (2 + calls_of(plan, pass)) * CALL;
    }
    const double results = vectors_in(plan, plain, out);
    return total + results * (LINE + (plan->staged ? transposing * (plan->pixel == 1 ? 2 : 1) : 0));
}

/** Whether the first pass leaves the axis alone, so that it repeats work where steps overlap. */
static bool repeats_overlap(const cvp_pool_plan *plan, int axis) {
    return plan->loaded || !cvp_reduces(&plan->pass[0], axis);
}

/** The fewest outputs of a step at which its overlap with the next costs 1 / `thrift` at most. */
static int64_t least_step(const cvp_pool_plan *plan, int axis, int64_t thrift) {
    const cvp_axis *w = &plan->problem.axis[axis].window;
    int64_t least = 1, group = 1;
    if (repeats_overlap(plan, axis))
        least = cvp_max(thrift * ((cvp_span(w, 1) - 1) / w->stride), 1);
    for (const cvp_pool_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++)
        if (pass->scans && cvp_reduces(pass, axis) && thrift)
            group = cvp_scan_group(w->taps, w->stride);
        else if (pass->triples == axis)
            group = 8;
    return cvp_round_up(least, group);
}

/** Grows a step from the width outwards, until its first tile has about `floats`. */
static void size_step(cvp_pool_plan *plan, int64_t floats, int64_t thrift) {
    const cvp_pool_problem *problem = &plan->problem;
    const bool channels_last = cvp_is_channels_last(&problem->src), tiled = is_tiled(plan);
    /* Other layouts take channels in blocks, and channels last in several at a time. */
    int64_t channels = goes_by_channel(plan) ? 1 : CVP_BLOCK;
    if (channels_last && !plan->pixel)
        channels = tiled ? CVP_BLOCK * cvp_max(thrift, 1) : LONGEST_STEP;
    const int64_t unit = cvp_min(channels, problem->src.channels);
    int64_t used = plan->pixel ? unit : cvp_round_up(unit, CVP_BLOCK);
    int64_t plane = used;
    for (int a = CVP_WIDTH; a >= 0; a--) {
        const cvp_pool_axis *axis = &problem->axis[a];
        const int64_t spread = tiled && !repeats_overlap(plan, a) ? 1 : axis->window.stride;
        const int64_t least = least_step(plan, a, thrift);
        int64_t fits = cvp_min(floats / cvp_times(used, spread), LONGEST_STEP);
        /* Short rows would stream badly. */
        if (a == CVP_WIDTH)
            fits = cvp_max(fits, thrift * 32 / spread);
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

/** Sizes the steps as generously as the scratch allows. Gives the slowdown, or Inf if none fits. */
static double fit_steps(cvp_pool_plan *plan) {
    const int64_t floats = is_tiled(plan) ? TILE_FLOATS : DIRECT_FLOATS;
    for (int64_t thrift = 4;; thrift /= 2) {
        size_step(plan, floats, thrift);
        plan->grid.scratch_bytes = (size_t)cvp_pool_tiled_scratch(plan);
        if (plan->grid.scratch_bytes <= MOST_SCRATCH)
            return slowdown(plan);
        if (thrift == 0)
            return INFINITY;
    }
}

/** One pass on all axes, a pixel at a time, serves any window. */
static double plan_piecewise(cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const bool across = suits_width(plan, CVP_LANES_TAPS, false);
    plan->passes = 0;
    plan->piecewise = true;
    add_pass(plan, ALL_AXES, across ? CVP_LANES_TAPS : CVP_LANES_CHANNELS, false);
    /* Each channel, or block of them, is a stream of its own, except in channels last. */
    plan->step_channels = plan->pixel ? CVP_BLOCK : cvp_is_linear(&problem->src) ? 1024 : 64;
    plan->step[0] = plan->step[1] = plan->step[2] = 1;
    plan->grid.scratch_bytes = (size_t)cvp_pool_piecewise_scratch(plan);
    const int64_t steps = cvp_ceil_div(problem->src.channels, plan->step_channels);
    return 1.1 * cycles_of(plan) + 500 * (double)steps * (double)cvp_volume(problem->dst.size);
}

static void split_grid(cvp_pool_plan *plan, double image_cycles) {
    const cvp_pool_problem *problem = &plan->problem;
    cvp_grid *grid = &plan->grid;
    const int64_t unit = goes_by_channel(plan) ? 1 : CVP_BLOCK, channels = problem->src.channels;
    grid->cycles = image_cycles * (double)problem->batch;
    grid->prefers_channels = !cvp_is_channels_last(&problem->src);
    const double share = TASK_CYCLES / image_cycles;
    const int64_t steps = (int64_t)(fmin(share, 1) * (double)channels) / plan->step_channels;
    grid->split[CVP_GRID_IMAGE] = cvp_split_by(problem->batch, 1, (int64_t)share);
    grid->split[CVP_GRID_GROUP] = cvp_split_by(1, 1, 1);
    grid->split[CVP_GRID_CHANNEL] = cvp_split_by(
        channels, unit, share >= 1 ? channels : cvp_max(steps, 1) * plan->step_channels);
    for (int a = 0; a < CVP_AXES; a++) {
        const int64_t size = problem->dst.size[a];
        const bool stepped = a == CVP_WIDTH && !plan->piecewise;
        grid->split[CVP_GRID_SPACE + a] = cvp_split_by(size, 1, stepped ? plan->step[a] : size);
    }
}

static bool is_offered(const cvp_pool_problem *problem, const treatment how[CVP_AXES]) {
    for (int a = 0; a < CVP_WIDTH; a++)
        if (how[a] == SCANNED ? !can_scan(&problem->axis[a])
                              : how[a] == APART && cvp_is_pointwise(&problem->axis[a].window))
            return false;
    /* A scan takes one axis alone. */
    return how[CVP_HEIGHT] != SCANNED || how[CVP_DEPTH] != JOINED ||
           cvp_is_pointwise(&problem->axis[CVP_DEPTH].window);
}

/** Replaces `plan`, which takes `least` cycles, by any quicker one that starts as `trial`. */
static double improve(cvp_pool_plan *plan, double least, cvp_pool_plan trial) {
    const cvp_pool_problem *problem = &trial.problem;
    for (int choice = 0; choice < 3 * 3 * 2; choice++) {
        const treatment how[CVP_AXES] = {choice % 3, choice / 3 % 3, choice / 9 ? SCANNED : APART};
        if (!is_offered(problem, how))
            continue;
        for (cvp_lanes lanes = CVP_LANES_CHANNELS; lanes <= CVP_LANES_ROWS; lanes++) {
            if (!suits_width(&trial, lanes, how[CVP_WIDTH] == SCANNED))
                continue;
            list_passes(&trial, how, lanes);
            double cycles = cycles_of(&trial);
            if (cycles >= least || !is_within_limits(&trial))
                continue;
            cycles *= fit_steps(&trial);
            if (cycles < least) {
                least = cycles;
                *plan = trial;
            }
        }
    }
    return least;
}

void cvp_plan_pool(const cvp_pool_problem *problem, cvp_pool_plan *plan) {
    const cvp_pool_plan native = {.problem = *problem, .pixel = dense_pixel(&problem->src)};
    *plan = native;
    double least = improve(plan, plan_piecewise(plan), native);
    if (native.pixel == 1 && problem->src.channels >= CVP_BLOCK / 2)
        least = improve(plan, least, (cvp_pool_plan){.problem = *problem, .loaded = true});
    split_grid(plan, least);
}
