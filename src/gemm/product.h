/* A matrix product of any size: listed rows of a source, times panels of weights. */
#ifndef CVP_GEMM_PRODUCT_H
#define CVP_GEMM_PRODUCT_H

#include "base/arena.h"
#include "base/sums.h"
#include "gemm/panels.h"

/** cvp_gemm_call explains the members that it has too. */
typedef struct cvp_product {
    /** Its depth is the runs' total length, and `weights` is its first panel. */
    cvp_panels panels;
    const void *src, *weights;
    const ptrdiff_t *src_rows, *dst_rows;
    const cvp_run *runs;
    int64_t rows, run_count;
    /** Sums restart after about this many terms, at most cvp_pass_terms. */
    int64_t pass_terms;
    /** From cvp_take_totals. NULL suits only sums whose rounding errors are known to cancel. */
    double *totals;
    /** Whether all weights stay in L2, and so need no prefetching. */
    bool cached;
    ptrdiff_t dst_block_stride;
    /** Whether the rest of the last block is to be zeroed. */
    bool spare_lanes;
    cvp_sink sink;
    ptrdiff_t src_ahead;
    cvp_prefetches *prefetches;
} cvp_product;

/** The terms in a pass. Narrow ones take less room in L1, and need less accurate sums. */
static inline int64_t cvp_pass_terms(const cvp_gemm *gemm) {
    return (int64_t)CVP_PASS_TERMS * cvp_unit_terms(gemm) * (cvp_is_narrow(gemm) ? 2 : 1);
}

/** Whether `terms` make one pass, where about `wanted` are due. */
static inline bool cvp_fit_one_pass(int64_t terms, int64_t wanted) {
    return terms <= wanted + wanted / 4;
}

/** Room for the carries of a product, if it is deep enough to have any. */
static inline double *cvp_take_totals(cvp_arena *arena, int64_t rows, int panel, int64_t depth) {
    const bool carries = cvp_count_passes(2 * depth) > CVP_PASSES_PER_CARRY;
    return cvp_take(arena, carries ? rows * (panel + CVP_BLOCK) : 0, sizeof(double));
}

void cvp_multiply(const cvp_product *product);

#endif
