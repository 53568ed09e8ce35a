/*
 * The matrix product behind the dense algorithms: rows of source pixels times packed weights.
 *
 * The source is a stack of planes, each a block of channels or, if planar, one channel. A sum runs
 * over planes, then taps, then a plane's channels. Weights are stored in that order, in panels as
 * wide as the multiply-accumulate tile, so that a product reads them as one stream.
 */
#ifndef CVP_CONV_PRODUCT_H
#define CVP_CONV_PRODUCT_H

#include "conv/box.h"

typedef struct cvp_product {
    const float *src;
    const ptrdiff_t *src_rows, *dst_rows;
    const cvp_run *runs;
    int64_t rows, run_count;
    /** The terms of one sum: the runs' total length. */
    int64_t depth;
    /** Sums restart after about this many terms, for accuracy and to keep weights in cache. */
    int64_t slice;
    /** The panel of the first of `channels` output channels. */
    const float *weights;
    int64_t channels;
    /** Whether all weights stay in L2, and so need no prefetching. */
    bool cached;
    ptrdiff_t dst_block_stride;
    /** Whether the rest of the last block is to be zeroed. */
    bool spare_lanes;
    cvp_sink sink;
    /** As in cvp_mac. */
    ptrdiff_t src_ahead;
    cvp_errands *errands;
} cvp_product;

enum { CVP_DEFAULT_SLICE = 512 };

/** This many weights stay in L2 while tensors stream through it. */
enum { CVP_CACHED_WEIGHTS = 64 << 10 };

void cvp_multiply(const cvp_job *job, const cvp_product *product);

/** The panel that suits products of this many rows. */
int cvp_choose_panel(const cvp_kernels *kernels, double rows);

static inline int64_t cvp_tile_rows(const cvp_kernels *kernels, int64_t channels) {
    return kernels->mac_rows_at[cvp_min(cvp_blocks(channels), kernels->mac_blocks) - 1];
}

/** About how many steps for errands a product of this size takes. */
static inline int64_t cvp_product_steps(const cvp_job *job, int64_t rows, int64_t runs) {
    const int64_t panel = cvp_min(job->recipe->panel, job->dst.channels);
    return cvp_ceil_div(rows, cvp_tile_rows(job->problem->kernels, panel)) *
           cvp_ceil_div(job->dst.channels, panel) * runs;
}

/** The floats in the weights of a product with this depth. */
static inline int64_t cvp_product_floats(const cvp_problem *problem, int64_t depth) {
    return cvp_times(depth, cvp_blocks(problem->out_channels) * CVP_BLOCK);
}

/** Whether to stage planes: with few channels, a row of taps makes a longer run than a pixel. */
bool cvp_prefers_planes(const cvp_problem *problem);

/** The floats in one source pixel, staged either way. */
static inline int64_t cvp_staged_channels(const cvp_problem *problem, bool planar) {
    return planar ? problem->in_channels : cvp_blocks(problem->in_channels) * CVP_BLOCK;
}

/** A tile for staged inputs of `size`, and its floats as `image_stride`. */
cvp_view cvp_source_tile(float *data, int64_t channels, const int64_t size[CVP_AXES], bool planar);

/**
 * A view that starts at the first window of the job and holds all of them: the source itself if it
 * needs no padding or conversion, and otherwise `tile`, filled from it.
 */
cvp_view cvp_window_source(const cvp_job *job, bool planar, const cvp_view *tile);

/** Lists the offsets in `view` of a box's pixels, which are `step` apart; NULL means 1. */
void cvp_list_rows(const cvp_view *view, const cvp_box *box, const int64_t *step, ptrdiff_t *rows);

/** Lists the runs of one window of `source`, at most cvp_most_runs, and gives their number. */
int64_t cvp_list_runs(const cvp_view *source, bool planar, const cvp_axis axis[CVP_AXES],
                      cvp_run *runs);

static inline int64_t cvp_most_runs(int64_t channels, bool planar, const cvp_axis axis[CVP_AXES]) {
    return (planar ? channels : cvp_blocks(channels)) * cvp_tap_count(axis);
}

/** Writes `filter` from term `first_term` on, in output block `block` of a product of `depth`. */
void cvp_pack_terms(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                    int64_t block, int64_t first_term, int64_t depth, float *weights);

/** The cycles for `rows` rows and `terms` terms, in products of `depth`, with weight traffic. */
double cvp_product_cycles(const cvp_problem *problem, double rows, double terms, double depth);

/** The tile's rows by its channels. */
void cvp_describe_product(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                          size_t size);

#endif
