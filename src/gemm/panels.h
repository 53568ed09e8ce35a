/*
 * The packed weights of a product. Output channels are cut into panels as wide as a microtile, and
 * a panel holds one row of weights for each term, so that a product reads them as one stream.
 */
#ifndef CVP_GEMM_PANELS_H
#define CVP_GEMM_PANELS_H

#include "kernels/gemm.h"

typedef struct cvp_panels {
    const cvp_gemm *gemm;
    /** The channels in a panel, in whole blocks. The last may have fewer, or a tail more. */
    int width;
    /** The output channels, and the terms of one sum. */
    int64_t channels, depth;
} cvp_panels;

/** The size of the panels of the first `channels` channels, which is where the next one starts. */
static inline int64_t cvp_panel_bytes(const cvp_gemm *gemm, int64_t depth, int64_t channels) {
    return cvp_times(depth, cvp_round_up(channels, CVP_BLOCK) * cvp_traits(gemm->operands).bytes);
}

/** The terms that a run of `length` inputs takes up, with its scale if it has one. */
static inline int64_t cvp_run_terms(const cvp_gemm *gemm, int64_t length) {
    return cvp_round_up(length, gemm->step_terms) + (gemm->scaled ? gemm->step_terms : 0);
}

/** The terms in four bytes. */
static inline int cvp_unit_terms(const cvp_gemm *gemm) {
    return (int)sizeof(float) / cvp_traits(gemm->operands).bytes;
}

/** The microtile's rows in a panel of so many channels. */
static inline int64_t cvp_microtile_rows(const cvp_gemm *gemm, int64_t channels) {
    return gemm->rows[cvp_ceil_div(channels, gemm->lanes) - 1];
}

/** A single register makes a slow microtile, so this many last channels join the panel before. */
static inline int cvp_panel_tail(const cvp_gemm *gemm, int width) {
    return width < gemm->most_blocks * CVP_BLOCK && gemm->lanes < CVP_BLOCK ? gemm->lanes : 0;
}

/** The channels of the next panel, when `left` remain. */
static inline int cvp_next_panel(const cvp_gemm *gemm, int width, int64_t left) {
    return left <= width + cvp_panel_tail(gemm, width) ? (int)left : width;
}

/** Writes output block `block` of a run that starts at term `term`. */
static inline void cvp_pack_run(const cvp_panels *p, int64_t block, int64_t term,
                                const cvp_run_weights *run, void *weights) {
    const int64_t channel = block * CVP_BLOCK;
    int64_t first = channel - channel % p->width;
    if (first && p->channels - first <= cvp_panel_tail(p->gemm, p->width))
        first -= p->width;
    const int64_t row =
        cvp_round_up(cvp_next_panel(p->gemm, p->width, p->channels - first), CVP_BLOCK);
    p->gemm->pack(
        cvp_advance(weights, p->gemm->operands,
                    first * p->depth + term * row + (channel - first) * p->gemm->step_terms),
        (int)(row / CVP_BLOCK), run);
}

#endif
