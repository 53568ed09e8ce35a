/*
 * The packed weights of a product. Output channels are cut into panels as wide as a microtile, and
 * a panel holds one row of weights for each term, so that a product reads them as one stream.
 */
#ifndef CVP_GEMM_PANELS_H
#define CVP_GEMM_PANELS_H

#include "kernels/gemm.h"

typedef struct cvp_panels {
    const cvp_gemm *gemm;
    /** The channels in a panel, in whole blocks. The last panel may be narrower. */
    int width;
    /** The output channels, and the terms of one sum. */
    int64_t channels, depth;
} cvp_panels;

/** The size of the panels of the first `channels` channels, which is where the next one starts. */
static inline int64_t cvp_panel_bytes(const cvp_gemm *gemm, int64_t depth, int64_t channels) {
    return cvp_times(depth, cvp_round_up(channels, CVP_BLOCK) * cvp_traits(gemm->operands).bytes);
}

/** The terms that a run of `length` inputs takes up. */
static inline int64_t cvp_run_terms(const cvp_gemm *gemm, int64_t length) {
    return cvp_round_up(length, gemm->step_terms);
}

/** The microtile's rows in a panel of so many channels. */
static inline int64_t cvp_microtile_rows(const cvp_gemm *gemm, int64_t channels) {
    return gemm->rows[cvp_min(cvp_ceil_div(channels, CVP_BLOCK), gemm->most_blocks) - 1];
}

/** Writes output block `block` of a run that starts at term `term`, from blocks `step` apart. */
static inline void cvp_pack_run(const cvp_panels *p, int64_t block, int64_t term, const float *from,
                                ptrdiff_t step, int64_t length, void *weights) {
    const int64_t channel = block * CVP_BLOCK, first = channel - channel % p->width;
    const int64_t row = cvp_min(p->width, cvp_round_up(p->channels, CVP_BLOCK) - first);
    p->gemm->pack(
        cvp_advance(weights, p->gemm->operands,
                    first * p->depth + term * row + (channel - first) * p->gemm->step_terms),
        (int)(row / CVP_BLOCK), from, step, length);
}

#endif
