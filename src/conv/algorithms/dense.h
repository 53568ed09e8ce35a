/*
 * Convolution as a matrix product: a row is an output pixel, and its terms are a window.
 *
 * The source is a stack of planes, each a block of channels or, if planar, one channel. A sum runs
 * over planes, then taps, then a plane's channels.
 */
#ifndef CVP_CONV_DENSE_H
#define CVP_CONV_DENSE_H

#include "conv/algorithms/box.h"
#include "gemm/cost.h"
#include "gemm/product.h"

/** The terms in a sum over `channels` channels and these taps, of which `width` lie in a row. */
int64_t cvp_window_depth(const cvp_problem *problem, bool planar, int64_t channels, int64_t taps,
                         int64_t width);

static inline int64_t cvp_depth_of(const cvp_problem *problem, bool planar, int64_t channels,
                                   const cvp_axis axis[CVP_AXES]) {
    return cvp_window_depth(problem, planar, channels, cvp_tap_count(axis), axis[2].taps);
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
    return cvp_has_blocks_of(src, problem->gemm->operands);
}

/** The elements in one source pixel, staged either way. */
static inline int64_t cvp_staged_channels(const cvp_problem *problem, bool planar) {
    return planar ? problem->in_channels : cvp_blocks(problem->in_channels) * CVP_BLOCK;
}

/** Scratch for images of `size`, each `image_stride` elements long. */
cvp_view cvp_image_scratch(void *data, cvp_type type, int64_t channels,
                           const int64_t size[CVP_AXES], bool planar);

/** The same, from an arena. */
static inline cvp_view cvp_take_images(cvp_arena *arena, int64_t images, cvp_type type,
                                       int64_t channels, const int64_t size[CVP_AXES],
                                       bool planar) {
    cvp_view view = cvp_image_scratch(NULL, type, channels, size, planar);
    view.base = cvp_take(arena, images * view.image_stride, cvp_type_bytes(type));
    return view;
}

/**
 * A view that starts at the first window of the job and holds all of them: the source itself if it
 * needs no padding or conversion, and otherwise `staged`, filled from it.
 */
cvp_view cvp_window_source(const cvp_job *job, bool planar, const cvp_view *staged);

/** Lists the offsets in `view` of a box's pixels, which are `step` apart; NULL means 1. */
void cvp_list_rows(const cvp_view *view, const cvp_box *box, const int64_t *step, ptrdiff_t *rows);

/** Lists the runs of one window of `source`, at most cvp_most_runs, and gives their number. */
int64_t cvp_list_runs(const cvp_problem *problem, const cvp_view *source, bool planar,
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
