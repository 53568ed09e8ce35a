/*
 * Convolution as a matrix product: a row is an output pixel, and its terms are a window.
 *
 * In float32 the source is a stack of planes, each a block of channels or, if planar, one channel.
 * A sum runs over planes, then taps, then a plane's channels. On narrow operands, whose blocks are
 * too short for that, it runs over taps and then all channels.
 */
#ifndef CVP_CONV_DENSE_H
#define CVP_CONV_DENSE_H

#include "conv/algorithms/box.h"
#include "gemm/cost.h"
#include "gemm/operands.h"
#include "gemm/product.h"

/** The terms in a sum over `channels` channels and `taps` taps. */
static inline int64_t cvp_depth_of(const cvp_problem *problem, const cvp_recipe *recipe,
                                   int64_t channels, int64_t taps) {
    return taps * (cvp_is_narrow(problem->gemm)
                       ? cvp_pixel_terms(problem->gemm, recipe->run_channels, channels)
                       : channels);
}

/** Runs of equal length, of at most `most` channels. */
static inline int cvp_choose_run(const cvp_problem *problem, int most) {
    const int64_t channels = problem->in_channels;
    return (int)cvp_round_up(cvp_ceil_div(channels, cvp_ceil_div(channels, most)), CVP_BLOCK);
}

/** The terms that a microtile takes between two stores, in a sum of `depth`. */
static inline double cvp_unbroken_terms(const cvp_problem *problem, const cvp_recipe *recipe,
                                        double depth) {
    return problem->gemm->scaled ? (double)cvp_min(recipe->run_channels, problem->in_channels)
                                 : depth;
}

static inline cvp_operand_format cvp_job_format(const cvp_job *job, int64_t first_input) {
    return (cvp_operand_format){job->problem->kernels, job->problem->gemm,
                                job->recipe->run_channels,
                                job->balance ? job->balance + first_input : nullptr,
                                cvp_operand_zero(job->problem->gemm, &job->problem->src)};
}

/** The size of the weights of all output channels at that depth. */
static inline int64_t cvp_product_bytes(const cvp_problem *problem, int64_t depth) {
    return cvp_panel_bytes(problem->gemm, depth, problem->out_channels);
}

/** Gives `product` the job's channels of `weights`, which have that depth. */
static inline void cvp_set_weights(cvp_product *product, const cvp_job *job, const char *weights,
                                   int64_t depth) {
    const cvp_gemm *gemm = job->problem->gemm;
    product->panels = (cvp_panels){gemm, job->recipe->panel, job->dst.channels, depth};
    product->weights = weights + cvp_panel_bytes(gemm, depth, job->first_channel);
}

/** About how many prefetching steps a product of this size takes. */
static inline int64_t cvp_product_steps(const cvp_job *job, int64_t rows, int64_t runs) {
    const int64_t panel = cvp_next_panel(job->problem->gemm, job->recipe->panel, job->dst.channels);
    return cvp_ceil_div(rows, cvp_microtile_rows(job->problem->gemm, panel)) *
           cvp_ceil_div(job->dst.channels, panel) * runs;
}

/** Whether to stage planes: with few channels, a row of taps makes a longer run than a pixel. */
bool cvp_prefers_planes(const cvp_problem *problem);

/** Whether the product can read blocks of this source in place. */
static inline bool cvp_is_operand(const cvp_problem *problem, const cvp_view *src) {
    const cvp_gemm *gemm = problem->gemm;
    return cvp_has_blocks_of(src, gemm->operands) && src->channels % gemm->step_terms == 0;
}

/** The cycles for making operands of one pixel of `src`. */
double cvp_staging_cycles(const cvp_problem *problem, const cvp_recipe *recipe,
                          const cvp_view *src);

/** The floats in one source pixel, staged either way. */
static inline int64_t cvp_staged_channels(const cvp_problem *problem, bool planar) {
    return planar ? problem->in_channels : cvp_blocks(problem->in_channels) * CVP_BLOCK;
}

/** Float32 scratch for images of `size`, each `image_stride` elements long. */
cvp_view cvp_image_scratch(void *data, int64_t channels, const int64_t size[CVP_AXES], bool planar);

/** The same for the product's operands. */
cvp_view cvp_operand_scratch(const cvp_problem *problem, const cvp_recipe *recipe, void *data,
                             int64_t channels, const int64_t size[CVP_AXES]);

/** Gives either kind its memory. */
static inline cvp_view cvp_take_images(cvp_arena *arena, int64_t images, cvp_view view) {
    view.base = cvp_take(arena, images * view.image_stride, cvp_type_bytes(view.type));
    return view;
}

/** Like cvp_stage, into operands, from a `src` that starts at input channel `first_input`. */
void cvp_stage_operands(const cvp_job *job, const cvp_view *src, int64_t first_input,
                        const cvp_view *staged);

/**
 * A view that starts at the first window of the job and holds all of them: the source itself if it
 * needs no padding or conversion, and otherwise `staged`, filled from it.
 */
cvp_view cvp_window_source(const cvp_job *job, const cvp_view *staged);

/** Lists the offsets in `view` of a box's pixels, which are `step` apart; NULL means 1. */
void cvp_list_rows(const cvp_view *view, const cvp_box *box, const int64_t *step, ptrdiff_t *rows);

/** Where tap (d, h, w) of a window lies in `source`. */
static inline ptrdiff_t cvp_tap_offset(const cvp_view *source, const cvp_axis axis[CVP_AXES],
                                       int64_t d, int64_t h, int64_t w) {
    return d * axis[0].dilation * source->stride[0] + h * axis[1].dilation * source->stride[1] +
           w * axis[2].dilation * source->stride[2];
}

/** Lists the runs of one window of `source`, at most cvp_most_runs, and gives their number. */
int64_t cvp_list_runs(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_view *source,
                      const cvp_axis axis[CVP_AXES], cvp_run *runs);

int64_t cvp_most_runs(const cvp_problem *problem, bool planar, const cvp_axis axis[CVP_AXES]);

/** Writes `filter` from term `first_term` on, in output block `block` of a product of `depth`. */
void cvp_pack_terms(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                    int64_t block, int64_t first_term, int64_t depth, void *weights);

/** Writes `filter` as a product of its own, and gives the end of that. */
char *cvp_pack_product(const cvp_problem *problem, const cvp_recipe *recipe,
                       const cvp_filter *filter, int64_t block, void *weights);

/** Cuts `grid` like cvp_cut_grid, into tasks of whole panels. */
static inline cvp_box cvp_cut_panels(const cvp_problem *problem, const cvp_recipe *recipe,
                                     cvp_box box, const int64_t unit[CVP_AXES], int64_t channels,
                                     cvp_grid *grid) {
    box = cvp_cut_grid(problem, false, box, unit, channels, recipe->panel, grid);
    cvp_join_tail(&grid->split[CVP_GRID_CHANNEL], cvp_panel_tail(problem->gemm, recipe->panel));
    return box;
}

/** The microtile's rows by its channels. */
void cvp_describe_product(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                          size_t size);

#endif
