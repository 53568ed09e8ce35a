/* Direct convolution: one product over whole windows, in place or from a zero-padded copy. */
#include "conv/cost.h"
#include "conv/errands.h"
#include "conv/product.h"

/** Weights up to this size stay close to the core from one use to the next. */
enum { CACHED_FLOATS = 16 << 10 };

typedef struct workspace {
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    cvp_view staged, sums;
    uintptr_t *errand_list;
} workspace;

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem, const cvp_recipe *recipe,
                         const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    const bool planar = recipe->planar;
    workspace w;
    w.src_rows = cvp_take(arena, cvp_box_pixels(box), sizeof *w.src_rows);
    w.dst_rows = cvp_take(arena, cvp_box_pixels(box), sizeof *w.dst_rows);
    w.runs = cvp_take(arena, cvp_most_runs(problem->in_channels, planar, axis), sizeof *w.runs);
    int64_t size[CVP_AXES];
    cvp_footprint(axis, box->out, size);
    w.staged = cvp_source_tile(NULL, problem->in_channels, size, planar);
    w.staged.base = cvp_take(arena, box->images * w.staged.image_stride, sizeof(float));
    w.sums = cvp_source_tile(NULL, recipe->panel, box->out, false);
    w.sums.base = cvp_take(arena, box->images * w.sums.image_stride, sizeof(float));
    w.errand_list = cvp_take_errands(arena);
    return w;
}

/** Enough rows to pay for streaming the weights, and few enough inputs to stay in L2. */
static cvp_box choose_box(const cvp_problem *problem, bool planar, int64_t unit[CVP_AXES]) {
    const int64_t pixels = 1536, staged_floats = 96 << 10;
    /* A row is cut into whole vectors where it is transposed, and else into register tiles. */
    unit[0] = unit[1] = 1;
    unit[2] = cvp_is_planar(&problem->src) || cvp_is_planar(&problem->dst) || planar
                  ? CVP_BLOCK
                  : problem->kernels->mac_rows;
    if (!cvp_can_stage(problem, unit, cvp_staged_channels(problem, planar)))
        unit[2] = 1;
    return cvp_fit_box(problem, unit, pixels, staged_floats / cvp_staged_channels(problem, planar));
}

static bool can_sink(const cvp_problem *problem, const cvp_view *dst) {
    const bool one_pass = problem->in_channels * cvp_tap_count(problem->axis) <= CVP_DEFAULT_SLICE;
    return cvp_sinks_blocks(problem, dst, one_pass && problem->out_channels % CVP_BLOCK == 0);
}

static double choose(const cvp_problem *problem, cvp_recipe *recipe) {
    recipe->planar = cvp_prefers_planes(problem);
    if (!cvp_can_stage(problem, CVP_ONE_PIXEL, cvp_staged_channels(problem, false)))
        return INFINITY;
    int64_t unit[CVP_AXES], size[CVP_AXES];
    const cvp_box box = choose_box(problem, recipe->planar, unit);
    const double rows = (double)cvp_box_pixels(&box);
    recipe->panel = cvp_choose_panel(problem->kernels, rows);
    const double depth = (double)(problem->in_channels * cvp_tap_count(problem->axis));
    double cycles = CVP_JOB_CYCLES + cvp_product_cycles(problem, rows, depth, depth);
    if (!cvp_is_native(&problem->src) || problem->axis[2].pad > 0)
        cycles += (double)(box.images * cvp_footprint(problem->axis, box.out, size)) *
                  (double)cvp_staged_channels(problem, recipe->planar) / CVP_BLOCK *
                  cvp_transfer_cycles(problem, &problem->src, recipe->planar);
    if (!can_sink(problem, &problem->dst))
        cycles += rows * (double)cvp_blocks(problem->out_channels) *
                  cvp_transfer_cycles(problem, &problem->dst, false);
    return cycles * cvp_output_pixels(problem) / rows;
}

static void schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, recipe->planar, unit);
    box = cvp_cut_grid(problem, false, box, unit, problem->out_channels, recipe->panel, grid);
    grid->prefers_channels = (double)problem->out_channels > cvp_output_pixels(problem);
    cvp_arena arena = {0};
    lay_out(&arena, problem, recipe, problem->axis, &box);
    grid->scratch_bytes = (size_t)arena.used;
}

static int64_t packed_floats(const cvp_problem *problem, const cvp_recipe *recipe) {
    (void)recipe;
    return cvp_product_floats(problem, problem->in_channels * cvp_tap_count(problem->axis));
}

static void pack(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, float *packed, float *scratch) {
    (void)scratch;
    cvp_pack_terms(problem, recipe, filter, block, 0,
                   filter->in_channels * cvp_volume(filter->taps), packed);
}

/**
 * The part of a box that one product covers. Weights that stay in cache need few rows, so a long
 * line goes in stretches, which all use the same short lists of rows.
 */
static cvp_box choose_stretch(const cvp_box *box, int64_t weight_floats) {
    const int64_t shortest = 48, longest = 192;
    if (weight_floats > CACHED_FLOATS || box->out[2] < shortest)
        return *box;
    return (cvp_box){1, {1, 1, box->out[2] < 2 * longest ? box->out[2] : longest}};
}

static void multiply_stretches(const cvp_job *job, const cvp_product *whole, const cvp_box *stretch,
                               const cvp_view *source, const cvp_view *target) {
    const cvp_axis *axis = job->axis;
    cvp_product part = *whole;
    for (int64_t image = 0; image < job->images; image += stretch->images)
        for (int64_t d = 0; d < axis[0].out; d += stretch->out[0])
            for (int64_t h = 0; h < axis[1].out; h += stretch->out[1])
                for (int64_t w = 0; w < axis[2].out; w += stretch->out[2]) {
                    const int64_t in[CVP_AXES] = {d * axis[0].stride, h * axis[1].stride,
                                                  w * axis[2].stride};
                    const ptrdiff_t to = cvp_pixel_offset(target, image, (int64_t[]){d, h, w});
                    part.src = whole->src + cvp_pixel_offset(source, image, in);
                    part.sink = cvp_sink_at(&whole->sink, 0, to);
                    part.rows = whole->rows - cvp_max(w + stretch->out[2] - axis[2].out, 0);
                    cvp_multiply(job, &part);
                    /* In a network, weights are cold at their first use however few they are. */
                    part.cached = part.depth * part.channels <= CVP_CACHED_WEIGHTS;
                }
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_problem *problem = job->problem;
    const bool planar = job->recipe->planar;
    const cvp_box box = cvp_job_box(job);
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, problem, job->recipe, job->axis, &box);
    const cvp_view source = cvp_window_source(job, planar, &w.staged);
    const bool staged = source.base == w.staged.base, sinks = can_sink(problem, &job->dst);
    const cvp_view *target = sinks ? &job->dst : &w.sums;

    const int64_t depth = problem->in_channels * cvp_tap_count(job->axis),
                  channels = job->dst.channels;
    const cvp_box stretch = choose_stretch(&box, depth * channels);
    const int64_t strides[CVP_AXES] = {job->axis[0].stride, job->axis[1].stride,
                                       job->axis[2].stride};
    cvp_list_rows(&source, &stretch, strides, w.src_rows);
    cvp_list_rows(target, &stretch, NULL, w.dst_rows);
    const int64_t run_count = cvp_list_runs(&source, planar, job->axis, w.runs);
    const int64_t steps = cvp_product_steps(job, cvp_box_pixels(&box), run_count);
    cvp_errands errands = cvp_list_errands(
        job, (staged ? CVP_FETCH_SRC : 0) | (sinks ? 0 : CVP_FETCH_DST), steps, w.errand_list);
    cvp_product product = {.src = cvp_floats(&source),
                           .src_rows = w.src_rows,
                           .dst_rows = w.dst_rows,
                           .rows = cvp_box_pixels(&stretch),
                           .runs = w.runs,
                           .run_count = run_count,
                           .depth = depth,
                           .slice = CVP_DEFAULT_SLICE,
                           .weights = job->weights + job->first_channel * depth,
                           .channels = channels,
                           .dst_block_stride = target->block_stride,
                           .spare_lanes = target->spare_lanes,
                           .sink = sinks ? cvp_job_sink(job) : (cvp_sink){.data = w.sums.base},
                           .src_ahead = staged || planar || source.image_stride < 256 << 10
                                            ? 0
                                            : 16 * source.stride[2],
                           .errands = errands.quota ? &errands : NULL};
    if (sinks) {
        multiply_stretches(job, &product, &stretch, &source, target);
        return;
    }
    /* A panel at a time, so that the sums are still in cache when they are stored. */
    for (int64_t channel = 0; channel < channels; channel += w.sums.channels) {
        cvp_job panel = *job;
        cvp_job_select(&panel, channel, w.sums.channels);
        product.weights = job->weights + panel.first_channel * depth;
        product.channels = panel.dst.channels;
        multiply_stretches(job, &product, &stretch, &source, target);
        cvp_job_store_all(&panel, w.sums);
    }
}

const cvp_algorithm cvp_direct = {"direct",      false, choose, schedule,
                                  packed_floats, pack,  run,    cvp_describe_product};
