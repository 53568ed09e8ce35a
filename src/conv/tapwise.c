/*
 * Direct convolution a tap at a time: each tap is a pointwise product over just the outputs that it
 * reaches. It never multiplies padding and never stages a whole window, so it wins on small maps
 * and takes the windows that are too large for any other algorithm.
 */
#include "conv/cost.h"
#include "conv/product.h"

/** Sums restart after this many taps, for accuracy, and are set aside in `totals`. */
enum { TAPS_PER_SUM = 4096 };

typedef struct workspace {
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    float *staged, *totals;
    cvp_view sums;
} workspace;

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem, const cvp_box *box,
                         int64_t channels) {
    const int64_t pixels = cvp_box_pixels(box);
    workspace w;
    w.src_rows = cvp_take(arena, pixels, sizeof *w.src_rows);
    w.dst_rows = cvp_take(arena, pixels, sizeof *w.dst_rows);
    w.runs = cvp_take(arena, cvp_blocks(problem->in_channels), sizeof *w.runs);
    w.staged = cvp_take(arena, pixels * cvp_staged_channels(problem, false), sizeof(float));
    w.sums = cvp_source_tile(NULL, channels, box->out, false);
    w.sums.base = cvp_take(arena, box->images * w.sums.image_stride, sizeof(float));
    w.totals = cvp_take(arena, box->images * w.sums.image_stride, sizeof(float));
    return w;
}

static int64_t task_channels(const cvp_problem *problem) {
    return cvp_min(problem->out_channels, 576); /* Whole panels of any width. */
}

static cvp_box choose_box(const cvp_problem *problem) {
    const int64_t cached_floats = 128 << 10;
    const int64_t floats = cvp_staged_channels(problem, false) + task_channels(problem);
    return cvp_fit_box(problem, CVP_ONE_PIXEL, cvp_min(cached_floats / floats, 512), INT64_MAX / 2);
}

static double choose(const cvp_problem *problem, cvp_recipe *recipe) {
    const cvp_box box = choose_box(problem);
    const double pixels = (double)cvp_box_pixels(&box), taps = (double)cvp_tap_count(problem->axis);
    double rows = pixels;
    for (int a = 0; a < CVP_AXES; a++)
        rows *= cvp_inside_share(&problem->axis[a]);
    recipe->panel = cvp_choose_panel(problem->kernels, pixels);
    const double depth = (double)problem->in_channels;
    const double staging = cvp_is_native(&problem->src)
                               ? 0
                               : (double)cvp_blocks(problem->in_channels) *
                                     cvp_transfer_cycles(problem, &problem->src, false);
    const double out_blocks = (double)cvp_blocks(problem->out_channels);
    const double per_tap = CVP_JOB_CYCLES / 2 + rows * (2 + staging + out_blocks);
    const double storing = out_blocks * (1 + cvp_transfer_cycles(problem, &problem->dst, false));
    const double cycles = CVP_JOB_CYCLES + taps * per_tap + pixels * storing +
                          cvp_product_cycles(problem, rows, taps * depth, depth);
    return cycles * cvp_output_pixels(problem) / pixels;
}

static void schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    const cvp_box box = cvp_cut_grid(problem, false, choose_box(problem), CVP_ONE_PIXEL,
                                     task_channels(problem), recipe->panel, grid);
    grid->prefers_channels = true;
    cvp_arena arena = {0};
    lay_out(&arena, problem, &box, task_channels(problem));
    grid->scratch_bytes = (size_t)arena.used;
}

static int64_t packed_floats(const cvp_problem *problem, const cvp_recipe *recipe) {
    return cvp_direct.packed_floats(problem, recipe);
}

static void pack(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, float *packed, float *scratch) {
    const ptrdiff_t *stride = filter->tap_stride;
    cvp_filter tap = {NULL, filter->in_channels, {1, 1, 1}, filter->channel_stride, {0}};
    for (int64_t d = 0; d < filter->taps[0]; d++)
        for (int64_t h = 0; h < filter->taps[1]; h++)
            for (int64_t w = 0; w < filter->taps[2]; w++) {
                tap.data = filter->data + d * stride[0] + h * stride[1] + w * stride[2];
                cvp_direct.pack(problem, recipe, &tap, block, packed, scratch);
                packed += cvp_product_floats(problem, filter->in_channels);
            }
}

static void add_tap(const cvp_job *job, const workspace *w, const int64_t tap[CVP_AXES],
                    int64_t index) {
    cvp_job pointwise = *job;
    cvp_view sums = w->sums;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &job->axis[a];
        const cvp_range reached = cvp_outputs_inside(axis, tap[a]);
        const int64_t count = cvp_length(reached);
        if (count == 0)
            return;
        cvp_select(&pointwise.src, a,
                   reached.begin * axis->stride + tap[a] * axis->dilation - axis->pad, count,
                   axis->stride);
        cvp_select(&sums, a, reached.begin, count, 1);
        pointwise.axis[a] = cvp_pointwise_axis(count);
    }
    const cvp_box box = cvp_job_box(&pointwise);
    const int64_t depth = job->problem->in_channels;
    const cvp_view staged = cvp_source_tile(w->staged, depth, box.out, false);
    const cvp_view source = cvp_window_source(&pointwise, false, &staged);
    cvp_list_rows(&source, &box, NULL, w->src_rows);
    cvp_list_rows(&sums, &box, NULL, w->dst_rows);
    cvp_multiply(job,
                 &(cvp_product){.src = cvp_floats(&source),
                                .src_rows = w->src_rows,
                                .dst_rows = w->dst_rows,
                                .rows = cvp_box_pixels(&box),
                                .runs = w->runs,
                                .run_count = cvp_list_runs(&source, false, pointwise.axis, w->runs),
                                .depth = depth,
                                .slice = CVP_DEFAULT_SLICE,
                                .weights = job->weights +
                                           index * cvp_product_floats(job->problem, depth) +
                                           job->first_channel * depth,
                                .channels = sums.channels,
                                .dst_block_stride = sums.block_stride,
                                .spare_lanes = true,
                                .sink = {.data = cvp_floats(&sums), .addend = cvp_floats(&sums)}});
}

static void add_floats(float *restrict to, const float *restrict from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] += from[i];
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_box box = cvp_job_box(job);
    const cvp_axis *axis = job->axis;
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, job->problem, &box, job->dst.channels);
    const int64_t floats = job->images * w.sums.image_stride;
    const bool restarts = cvp_tap_count(axis) > TAPS_PER_SUM;
    cvp_fill_kernel *fill = job->problem->kernels->fill;
    fill(w.sums.base, floats, 1, 0, 0);
    if (restarts)
        fill(w.totals, floats, 1, 0, 0);

    cvp_range taps[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        taps[a] = (cvp_range){cvp_taps_inside(&axis[a], box.out[a] - 1).begin,
                              cvp_taps_inside(&axis[a], 0).end};
    int64_t tap[CVP_AXES], sum = 0;
    for (tap[0] = taps[0].begin; tap[0] < taps[0].end; tap[0]++)
        for (tap[1] = taps[1].begin; tap[1] < taps[1].end; tap[1]++)
            for (tap[2] = taps[2].begin; tap[2] < taps[2].end; tap[2]++) {
                const int64_t index = (tap[0] * axis[1].taps + tap[1]) * axis[2].taps + tap[2];
                if (index / TAPS_PER_SUM != sum) {
                    sum = index / TAPS_PER_SUM;
                    add_floats(w.totals, w.sums.base, floats);
                    fill(w.sums.base, floats, 1, 0, 0);
                }
                add_tap(job, &w, tap, index);
            }
    if (restarts)
        add_floats(w.sums.base, w.totals, floats);
    cvp_job_store_all(job, w.sums);
}

const cvp_algorithm cvp_tapwise = {"tapwise",     false, choose, schedule,
                                   packed_floats, pack,  run,    cvp_describe_product};
