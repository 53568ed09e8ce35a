/* Takes a task's box through the plan's passes, a cache-sized step at a time. */
#include "base/arena.h"
#include "layout/transfer.h"
#include "pool/methods/picks.h"
#include "pool/methods/sweep.h"

#include <math.h>

static const int64_t ORIGIN[CVP_AXES] = {};

typedef struct task {
    const cvp_pool_call *call;
    const cvp_pool_plan *plan;
    cvp_cut cuts[CVP_AXES];
    /** Each pass's buffer, with its pitch in floats and the most rows it holds. */
    float *buffer[CVP_MOST_PASSES];
    int64_t pitch[CVP_MOST_PASSES], rows[CVP_MOST_PASSES];
    /** The source and the result of a pass on CVP_LANES_ROWS. */
    float *transposed[2];
    float *loaded;
    cvp_picks picks;
    const char *scratch_end;
} task;

static bool pads_buffer(const cvp_pool_plan *plan, int pass) {
    return pass + 1 < plan->passes && cvp_reads_padding(plan, &plan->pass[pass + 1]);
}

/** A scan along the depth walks across planes, which an odd number of rows keeps apart. */
static int64_t plane_rows(const cvp_pool_pass *pass, int64_t height) {
    return cvp_scans_depth(pass) ? height | 1 : height;
}

static int64_t factor_repeat(const cvp_pool_plan *plan, int axis) {
    const cvp_lanes lanes = plan->pass[plan->passes - 1].lanes;
    return axis == CVP_WIDTH && lanes != CVP_LANES_CHANNELS ? plan->pixel : 1;
}

/** As cvp_pool_plan's `pixel`, for the buffer of pass `p`. */
static int64_t buffer_pixel(const cvp_pool_plan *plan, int p) {
    return plan->pixel > 1 && plan->pass[p].lanes == CVP_LANES_CHANNELS ? 0 : plan->pixel;
}

static bool uses_picks(const cvp_pool_plan *plan) {
    return plan->pass[plan->passes - 1].lanes == CVP_LANES_PICKS;
}

static void lay_out(const cvp_pool_plan *plan, cvp_arena *arena, task *t) {
    int64_t size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_pool_axis *axis = &plan->problem.axis[a];
        const int64_t step = plan->step[a], factors = step * factor_repeat(plan, a) + CVP_BLOCK;
        t->cuts[a].segments = cvp_take(arena, cvp_most_segments(axis, step), sizeof(cvp_segment));
        t->cuts[a].factors = axis->has_factors ? cvp_take(arena, factors, sizeof(float)) : nullptr;
        size[a] = cvp_most_inputs(axis, step);
    }
    const int64_t units = cvp_channel_units(plan->pixel, plan->step_channels);
    if (plan->loaded)
        t->loaded = cvp_take(arena, cvp_times(units, cvp_volume(size)), CVP_BLOCK * sizeof(float));
    for (int p = 0; p < plan->passes - !plan->staged; p++) {
        const cvp_pool_pass *pass = &plan->pass[p];
        for (int a = 0; a < CVP_AXES; a++)
            size[a] = cvp_reduces(pass, a) ? plan->step[a] : size[a];
        if (p > 0)
            size[CVP_DEPTH] = cvp_min(size[CVP_DEPTH], plan->slab);
        const int64_t width = pads_buffer(plan, p) ? cvp_span(&plan->problem.axis[CVP_WIDTH].window,
                                                              plan->step[CVP_WIDTH])
                                                   : size[CVP_WIDTH];
        const int64_t pixel = buffer_pixel(plan, p), overrun = pads_buffer(plan, p) ? CVP_BLOCK : 0;
        t->pitch[p] = cvp_odd_lines(cvp_times(width, pixel ? pixel : CVP_BLOCK) + overrun);
        t->rows[p] =
            cvp_times(cvp_times(units, size[CVP_DEPTH]), plane_rows(pass, size[CVP_HEIGHT]));
        if (pass->lanes == CVP_LANES_ROWS ||
            (p + 1 < plan->passes && pass[1].lanes == CVP_LANES_ROWS))
            t->rows[p] = cvp_round_up(t->rows[p], CVP_BLOCK);
        t->buffer[p] = cvp_take(arena, cvp_times(t->rows[p], t->pitch[p]), sizeof(float));
        CVP_ASSUME(p > 0 || pass->lanes != CVP_LANES_ROWS);
        for (int i = 0; i < 2 && pass->lanes == CVP_LANES_ROWS; i++)
            t->transposed[i] =
                cvp_take(arena, cvp_times(t->rows[p], t->pitch[p - 1 + i]), sizeof(float));
    }
    if (uses_picks(plan))
        cvp_lay_out_picks(plan, arena, &t->picks);
    /* Lets kernels load whole blocks at the end of the last buffer. */
    cvp_take(arena, 3, CVP_BLOCK * sizeof(float));
}

int64_t cvp_pool_passes_scratch(const cvp_pool_plan *plan) {
    cvp_arena arena = {};
    task t;
    lay_out(plan, &arena, &t);
    return arena.used;
}

/** Where the inputs lie in a padded row, in floats. */
static cvp_range inside_padding(const task *t) {
    const cvp_axis *w = &t->plan->problem.axis[CVP_WIDTH].window;
    const cvp_cut *cut = &t->cuts[CVP_WIDTH];
    const int64_t origin = cut->outputs.begin * w->stride - w->pad, pixel = t->plan->pixel;
    if (cvp_length(cut->inputs) == 0)
        return (cvp_range){0, 0};
    return (cvp_range){(cut->inputs.begin - origin) * pixel, (cut->inputs.end - origin) * pixel};
}

/** Fills `count` floats from `first` on in each row of a buffer with what padding stands for. */
static void fill_padding(const task *t, int p, int64_t first, int64_t count) {
    const cvp_pool_problem *problem = &t->plan->problem;
    const float value = problem->kind == CVP_MAXIMUM ? -INFINITY : 0;
    problem->kernels->fill(t->buffer[p] + first, count, t->rows[p], t->pitch[p], value);
}

/** The buffer that pass `p` makes of `src`. */
static cvp_view buffer_for(const task *t, int p, const cvp_view *src) {
    const cvp_pool_plan *plan = t->plan;
    const cvp_pool_pass *pass = &plan->pass[p];
    const int64_t pixel = buffer_pixel(plan, p);
    cvp_view buffer = {.base = t->buffer[p], .channels = src->channels};
    for (int a = 0; a < CVP_AXES; a++)
        buffer.size[a] = cvp_reduces(pass, a) ? cvp_length(t->cuts[a].outputs) : src->size[a];
    buffer.stride[CVP_WIDTH] = pixel ? pixel : CVP_BLOCK;
    buffer.stride[CVP_HEIGHT] = t->pitch[p];
    buffer.stride[CVP_DEPTH] = plane_rows(pass, buffer.size[CVP_HEIGHT]) * t->pitch[p];
    const ptrdiff_t plane = buffer.size[CVP_DEPTH] * buffer.stride[CVP_DEPTH];
    buffer.lane_stride = pixel == 1 ? plane : 1;
    buffer.block_stride = pixel == 1 ? plane * CVP_BLOCK : plane;
    buffer.spare_lanes = !pixel || (pass->lanes == CVP_LANES_COLUMNS && !pads_buffer(plan, p));
    return buffer;
}

/** Runs a pass on the width between two planar buffers, with their rows in the role of channels. */
static void sweep_transposed(const task *t, const cvp_pool_pass *pass, const cvp_view *src,
                             const cvp_view *dst) {
    const cvp_pool_problem *problem = &t->plan->problem;
    const int64_t count = src->channels * src->size[CVP_DEPTH] * src->size[CVP_HEIGHT];
    cvp_view rows[2], blocks[2];
    for (int i = 0; i < 2; i++) {
        const cvp_view *buffer = i ? dst : src;
        /* Whole squares transpose fastest, and the buffers have room for them. */
        const int64_t channels = cvp_round_up(count, CVP_BLOCK), pitch = buffer->stride[CVP_HEIGHT];
        const int64_t size[CVP_AXES] = {1, 1, cvp_round_up(buffer->size[CVP_WIDTH], CVP_BLOCK)};
        rows[i] = cvp_planar_scratch(cvp_floats(buffer), channels, size, pitch);
        blocks[i] = cvp_blocked_scratch(t->transposed[i], channels, size);
        blocks[i].block_stride = pitch * CVP_BLOCK;
    }
    cvp_load(problem->kernels, &rows[0], ORIGIN, &blocks[0]);
    cvp_pool_sweep(problem, pass, t->cuts, &(cvp_pool_input){blocks[0], t->scratch_end, 0},
                   &blocks[1], false);
    cvp_store(problem->kernels, &blocks[1], &rows[1], nullptr);
}

/** Runs pass `p` into its buffer, and gives that as the next pass reads it. */
static cvp_pool_input run_pass(const task *t, int p, const cvp_pool_input *src) {
    const cvp_pool_plan *plan = t->plan;
    cvp_view buffer = buffer_for(t, p, &src->view);
    if (pads_buffer(plan, p))
        buffer.offset = inside_padding(t).begin;
    if (plan->pass[p].lanes == CVP_LANES_ROWS)
        sweep_transposed(t, &plan->pass[p], &src->view, &buffer);
    else
        cvp_pool_sweep(&plan->problem, &plan->pass[p], t->cuts, src, &buffer,
                       p == plan->passes - 1);
    /* A scan's whole blocks run over the end of a short row. */
    if (pads_buffer(plan, p) && plan->pass[p].scans && cvp_length(inside_padding(t)) < CVP_BLOCK)
        fill_padding(t, p, inside_padding(t).end, CVP_BLOCK);
    buffer.offset = 0;
    buffer.spare_lanes = false;
    return (cvp_pool_input){buffer, t->scratch_end, buffer_pixel(plan, p)};
}

/** Runs the passes from `first` on, and writes the outputs of the task's cuts. */
static void finish_step(const task *t, int first, cvp_pool_input input, int64_t image,
                        cvp_range channels) {
    const cvp_pool_plan *plan = t->plan;
    for (int p = first; p < plan->passes - !plan->staged; p++)
        input = run_pass(t, p, &input);
    const cvp_view dst = cvp_pool_destination(t->call, image, channels, t->cuts);
    if (plan->staged)
        cvp_store(plan->problem.kernels, &input.view, &dst, t->call->epilogue);
    else
        cvp_pool_sweep(&plan->problem, &plan->pass[plan->passes - 1], t->cuts, &input, &dst, true);
}

static void cut(task *t, int axis, int64_t begin, int64_t end) {
    if (begin != t->cuts[axis].outputs.begin || end != t->cuts[axis].outputs.end)
        cvp_cut_axis(&t->plan->problem.axis[axis], (cvp_range){begin, end},
                     factor_repeat(t->plan, axis), &t->cuts[axis]);
}

static void run_step(task *t, int64_t image, cvp_range channels) {
    cvp_pool_input src = cvp_pool_source(t->call, image, channels, t->cuts);
    if (t->plan->loaded) {
        const cvp_view loaded = cvp_blocked_scratch(t->loaded, src.view.channels, src.view.size);
        cvp_load(t->plan->problem.kernels, &src.view, ORIGIN, &loaded);
        src = (cvp_pool_input){loaded, t->scratch_end, 0};
    }
    if (!cvp_scans_depth(&t->plan->pass[0])) {
        finish_step(t, 0, src, image, channels);
        return;
    }
    const cvp_pool_input planes = run_pass(t, 0, &src);
    const cvp_range depth = t->cuts[CVP_DEPTH].outputs;
    for (int64_t d = depth.begin; d < depth.end; d += t->plan->slab) {
        cvp_pool_input slab = planes;
        cvp_select(&slab.view, CVP_DEPTH, d - depth.begin, cvp_min(t->plan->slab, depth.end - d),
                   1);
        cut(t, CVP_DEPTH, d, d + slab.view.size[CVP_DEPTH]);
        finish_step(t, 1, slab, image, channels);
    }
}

/** Steps end at multiples of their length, where the groups of a scan end too. */
static int64_t step_end(const cvp_pool_plan *plan, int axis, int64_t begin, int64_t end) {
    const int64_t step = plan->step[axis];
    return end - begin <= step ? end : (begin / step + 1) * step;
}

void cvp_pool_passes(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    task t;
    t.call = context;
    const cvp_pool_plan *plan = t.plan = t.call->plan;
    cvp_arena arena = {scratch, 0};
    lay_out(plan, &arena, &t);
    t.scratch_end = arena.base + arena.used;
    for (int a = 0; a < CVP_AXES; a++)
        t.cuts[a].outputs = (cvp_range){0, 0};

    const cvp_range *space = &box[CVP_GRID_SPACE];
    const cvp_range depth = space[CVP_DEPTH], height = space[CVP_HEIGHT];
    cut(&t, CVP_WIDTH, space[CVP_WIDTH].begin, space[CVP_WIDTH].end);
    for (int p = 0; p < plan->passes; p++)
        if (pads_buffer(plan, p))
            fill_padding(&t, p, 0, t.pitch[p]);
    if (uses_picks(plan)) {
        cvp_list_picks(plan, &t.cuts[CVP_WIDTH], &t.picks);
        t.cuts[CVP_WIDTH].row = &t.picks.row;
    }

    const cvp_range images = box[CVP_GRID_IMAGE], channels = box[CVP_GRID_CHANNEL];
    for (int64_t image = images.begin; image < images.end; image++)
        for (cvp_range c = {channels.begin, 0}; c.begin < channels.end; c.begin = c.end) {
            c.end = c.begin + cvp_step_channels(plan, c.begin, channels.end);
            for (int64_t h = height.begin; h < height.end; h = t.cuts[CVP_HEIGHT].outputs.end) {
                cut(&t, CVP_HEIGHT, h, step_end(plan, CVP_HEIGHT, h, height.end));
                for (int64_t d = depth.begin; d < depth.end; d = t.cuts[CVP_DEPTH].outputs.end) {
                    cut(&t, CVP_DEPTH, d, step_end(plan, CVP_DEPTH, d, depth.end));
                    run_step(&t, image, c);
                }
            }
        }
}
