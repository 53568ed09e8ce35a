/* The matrix product's microkernels, and the descriptor that one type of operands has. */
#ifndef CVP_KERNELS_GEMM_H
#define CVP_KERNELS_GEMM_H

#include "kernels/epilogue.h"
#include "kernels/features.h"
#include "kernels/prefetch.h"

/** `length` neighbouring inputs that each row multiplies with the next `length` weight rows. */
typedef struct cvp_run {
    ptrdiff_t offset, length;
} cvp_run;

/**
 * The product behind every dense algorithm. For each row r and lane l,
 *   sum = the sum over runs, and i below their length, of
 *         src[src_rows[r] + offset + i] * (the next weight row)[l]
 * goes to the sink at dst_rows[r] + l / 16 * dst_block_stride + l % 16. A weight row is `lanes`
 * rounded up to whole blocks. `width` is `lanes`, or the end of their last block, up to which lanes
 * then become 0. A row's result does not depend on the other rows. There are 1 to 2^31 rows and at
 * least one run, and no run is empty. Offsets count elements.
 */
typedef struct cvp_gemm_call {
    const void *src, *weights;
    const ptrdiff_t *src_rows, *dst_rows;
    const cvp_run *runs;
    int64_t rows, run_count;
    int lanes, width;
    ptrdiff_t dst_block_stride;
    cvp_sink sink;
    /** Weights for a later call, at most as many as this one's, to prefetch. They need not exist.
     */
    const void *upcoming;
    int64_t upcoming_bytes;
    /** Unless 0: how far ahead of each run to prefetch the source. */
    ptrdiff_t src_ahead;
    /** A step is one run of one microtile. May be NULL. */
    cvp_prefetches *prefetches;
} cvp_gemm_call;
typedef void cvp_gemm_kernel(const cvp_gemm_call *call);

/**
 * Writes one block of the weight rows of a run, in a panel that is `blocks` wide. Term i of
 * `length` has the block at `from + i * step`.
 */
typedef void cvp_gemm_pack_kernel(void *to, int blocks, const float *from, ptrdiff_t step,
                                  int64_t length);

enum { CVP_MOST_PANEL_REGISTERS = 4 };

typedef struct cvp_gemm {
    cvp_features features;
    /** Of the source and the packed weights. Sums are float32. */
    cvp_type operands;
    /** The channels in a register of sums. */
    int lanes;
    /** The blocks in a panel: at most, and at the best speed for many rows. */
    int most_blocks, best_blocks;
    /** The microtile's rows at a width of 1 register, 2 and so on. */
    int rows[CVP_MOST_PANEL_REGISTERS];
    /** The terms that one multiply takes. A run's length is padded to a multiple. */
    int step_terms;
    cvp_gemm_pack_kernel *pack;
    cvp_gemm_kernel *multiply;
    /** The cycles for one term of one block, at peak. */
    double block_cycles;
} cvp_gemm;

#endif
