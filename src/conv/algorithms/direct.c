/* Direct convolution: one product over whole windows, in place or from a zero-padded copy. */
#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/cost.h"
#include "conv/algorithms/dense.h"
#include "conv/algorithms/output.h"
#include "conv/algorithms/prefetch.h"

typedef struct workspace {
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    cvp_view staged, sums;
    double *totals;
    uintptr_t *prefetch_list;
} workspace;

static int64_t depth_of(const cvp_problem *problem, const cvp_recipe *recipe,
                        const cvp_axis axis[CVP_AXES]) {
    return cvp_depth_of(problem, recipe, problem->in_channels, cvp_tap_count(axis));
}

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem, const cvp_recipe *recipe,
                         const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    const int64_t pixels = cvp_box_pixels(box);
    workspace w;
    w.src_rows = cvp_take(arena, pixels, sizeof *w.src_rows);
    w.dst_rows = cvp_take(arena, pixels, sizeof *w.dst_rows);
    w.runs = cvp_take(arena, cvp_most_runs(problem, recipe->planar, axis), sizeof *w.runs);
    int64_t size[CVP_AXES];
    cvp_footprint(axis, box->out, size);
    w.staged =
        cvp_take_images(arena, box->images,
                        cvp_operand_scratch(problem, recipe, nullptr, problem->in_channels, size));
    w.sums = cvp_take_images(
        arena, box->images,
        cvp_image_scratch(nullptr, recipe->panel + cvp_panel_tail(problem->gemm, recipe->panel),
                          box->out, false));
    w.sums.type = cvp_sum_type(problem->gemm);
    w.totals = cvp_take_totals(arena, pixels, recipe->panel, depth_of(problem, recipe, axis));
    w.prefetch_list = cvp_take_prefetches(arena, problem);
    return w;
}

/** Enough rows to pay for streaming the weights, and few enough inputs to stay in L2. */
static cvp_box choose_box(const cvp_problem *problem, bool planar, int64_t unit[CVP_AXES]) {
    const cvp_machine *m = problem->machine;
    const int64_t channels = cvp_staged_channels(problem, planar);
    /* A row is cut into whole vectors where it is transposed, and else into microtiles. */
    unit[0] = unit[1] = 1;
    unit[2] =
        cvp_is_planar(&problem->src) || cvp_is_planar(&problem->dst) || planar
            ? CVP_BLOCK
            : cvp_microtile_rows(problem->gemm, problem->gemm->best_blocks * (int64_t)CVP_BLOCK);
    if (!cvp_can_stage(problem, unit, channels))
        unit[2] = 1;
    return cvp_fit_box(problem, unit, m->direct_pixels,
                       m->direct_bytes / cvp_traits(problem->gemm->operands).bytes / channels);
}

/** The product makes its own passes and carries. */
static cvp_writer writer_for(const cvp_problem *problem, int64_t depth) {
    return (cvp_writer){.partial = true,
                        .any_partial = true,
                        .requantizes = true,
                        .only_floats = !cvp_fit_one_pass(depth, cvp_pass_terms(problem->gemm)),
                        .passes = 1};
}

static double choose(const cvp_problem *problem, cvp_recipe *recipe) {
    recipe->planar = cvp_prefers_planes(problem);
    recipe->run_channels = cvp_choose_run(problem, CVP_RUN_CHANNELS);
    if (!cvp_can_stage(problem, CVP_ONE_PIXEL, cvp_staged_channels(problem, false)))
        return INFINITY;
    int64_t unit[CVP_AXES], size[CVP_AXES];
    const cvp_box box = choose_box(problem, recipe->planar, unit);
    const double rows = (double)cvp_box_pixels(&box);
    recipe->panel = cvp_choose_panel(problem->gemm, rows);
    const int64_t depth = depth_of(problem, recipe, problem->axis);

    const double multiplying =
        cvp_product_cycles(problem->machine, problem->gemm, problem->out_channels, rows,
                           (double)depth, cvp_unbroken_terms(problem, recipe, (double)depth));
    double staging = 0, storing = 0;
    if (!cvp_is_operand(problem, &problem->src) || problem->axis[2].pad > 0)
        staging = (double)(box.images * cvp_footprint(problem->axis, box.out, size)) *
                  cvp_staging_cycles(problem, recipe, &problem->src);
    if (!cvp_stores_directly(problem, &problem->dst, writer_for(problem, depth)))
        storing = rows * (double)cvp_blocks(problem->out_channels) *
                  cvp_transfer_cycles(problem, &problem->dst, false);
    if (problem->gemm->scaled || (!cvp_is_narrow(problem->gemm) && problem->dst.type != CVP_F32))
        storing +=
            rows * (double)cvp_blocks(problem->out_channels) * problem->machine->spilled_block;
    const double transfers = (staging + storing) * cvp_short_row_factor(problem);
    const double boxes = cvp_output_pixels(problem) / rows;
    return boxes * (problem->machine->job + multiplying + transfers);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, recipe->planar, unit);
    box = cvp_cut_panels(problem, recipe, box, unit, problem->out_channels, grid);
    cvp_arena arena = {};
    lay_out(&arena, problem, recipe, problem->axis, &box);
    grid->scratch_bytes = arena.used;
}

static int64_t packed_bytes(const cvp_problem *problem, const cvp_recipe *recipe) {
    return cvp_product_bytes(problem, depth_of(problem, recipe, problem->axis));
}

static void pack(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, void *packed, float *) {
    cvp_pack_product(problem, recipe, filter, block, packed);
}

/**
 * The part of a box that one product covers. Weights that stay in cache need few rows, so a long
 * line goes in stretches, which all use the same short lists of rows.
 */
static cvp_box choose_stretch(const cvp_machine *m, const cvp_box *box, int64_t weight_bytes) {
    const int64_t longest = m->direct_stretch_pixels;
    if (weight_bytes > m->near_weight_bytes || box->out[2] < longest / 4)
        return *box;
    return (cvp_box){1, {1, 1, box->out[2] < 2 * longest ? box->out[2] : longest}};
}

static void multiply_stretches(const cvp_job *job, const cvp_product *whole, const cvp_box *stretch,
                               const cvp_view *source, const cvp_view *target) {
    const cvp_axis *axis = job->axis;
    const cvp_panels *panels = &whole->panels;
    const bool light = cvp_panel_bytes(panels->gemm, panels->depth, panels->channels) <=
                       job->problem->machine->cached_weight_bytes;
    cvp_product part = *whole;
    for (int64_t image = 0; image < job->images; image += stretch->images)
        for (int64_t d = 0; d < axis[0].out; d += stretch->out[0])
            for (int64_t h = 0; h < axis[1].out; h += stretch->out[1])
                for (int64_t w = 0; w < axis[2].out; w += stretch->out[2]) {
                    const int64_t in[CVP_AXES] = {d * axis[0].stride, h * axis[1].stride,
                                                  w * axis[2].stride};
                    const ptrdiff_t to = cvp_pixel_offset(target, image, (int64_t[]){d, h, w});
                    part.src = cvp_element(source, cvp_pixel_offset(source, image, in));
                    part.sink = cvp_sink_at(&whole->sink, 0, to);
                    part.rows = whole->rows - cvp_max(w + stretch->out[2] - axis[2].out, 0);
                    cvp_multiply(&part);
                    /* In a network, weights are cold at their first use however few they are. */
                    part.cached = light;
                }
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_problem *problem = job->problem;
    const cvp_machine *m = problem->machine;
    const bool planar = job->recipe->planar;
    const cvp_box box = cvp_job_box(job);
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, problem, job->recipe, job->axis, &box);
    const int64_t depth = depth_of(problem, job->recipe, job->axis), channels = job->dst.channels;
    const cvp_view source = cvp_window_source(job, &w.staged);
    const bool staged = source.base == w.staged.base;
    const cvp_output output = cvp_open_output(job, writer_for(problem, depth), &w.sums, nullptr);

    const cvp_box stretch =
        choose_stretch(m, &box, cvp_panel_bytes(problem->gemm, depth, channels));
    const int64_t strides[CVP_AXES] = {job->axis[0].stride, job->axis[1].stride,
                                       job->axis[2].stride};
    cvp_list_rows(&source, &stretch, strides, w.src_rows);
    cvp_list_rows(output.target, &stretch, nullptr, w.dst_rows);
    const int64_t run_count = cvp_list_runs(problem, job->recipe, &source, job->axis, w.runs);
    cvp_prefetches prefetches = cvp_list_prefetches(
        job, (staged ? CVP_FETCH_SRC : 0) | (output.direct ? 0 : CVP_FETCH_DST),
        cvp_product_steps(job, cvp_box_pixels(&box), run_count), w.prefetch_list);
    const bool distant =
        !staged && !planar && source.image_stride >= cvp_floats_in(m->cached_tensor_bytes);
    cvp_product product = {.src_rows = w.src_rows,
                           .dst_rows = w.dst_rows,
                           .rows = cvp_box_pixels(&stretch),
                           .runs = w.runs,
                           .run_count = run_count,
                           .pass_terms = cvp_pass_terms(problem->gemm),
                           .totals = w.totals,
                           .dst_block_stride = output.target->block_stride,
                           .spare_lanes = output.target->spare_lanes,
                           .src_ahead = distant ? m->prefetched_pixels * source.stride[2] : 0,
                           .prefetches = prefetches.quota ? &prefetches : nullptr};
    /* Through scratch a panel at a time, so that the sums are still in cache when stored. */
    for (int64_t first = 0; first < channels; first += product.panels.channels) {
        cvp_set_weights(&product, job, job->weights + cvp_panel_bytes(problem->gemm, depth, first),
                        depth);
        if (!output.direct)
            product.panels.channels =
                cvp_next_panel(problem->gemm, job->recipe->panel, channels - first);
        product.sink = cvp_output_sink(&output, first, 0);
        multiply_stretches(job, &product, &stretch, &source, output.target);
        cvp_close_channels(&output, first, product.panels.channels);
    }
}

const cvp_algorithm cvp_direct = {.name = "direct",
                                  .uses_gemm = true,
                                  .choose = choose,
                                  .schedule = schedule,
                                  .packed_bytes = packed_bytes,
                                  .pack = pack,
                                  .run = run,
                                  .describe = cvp_describe_product};
