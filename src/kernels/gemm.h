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
 *
 * Integer operands have int32 sums, which wrap, and an int32 bias. 8-bit weights are signed.
 *
 * If `scaled`, the operands are int16 that stand for floats: a run starts with a float32 scale in
 * place of two terms, in the source and for each lane of the weights. Its sum in int32, which the
 * scales keep from overflowing, is multiplied by both.
 */
typedef struct cvp_gemm_call {
    const void *src, *weights;
    const ptrdiff_t *src_rows, *dst_rows;
    const cvp_run *runs;
    int64_t rows, run_count;
    int lanes, width;
    bool scaled;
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

/** One block of the weights of a run. Term i is the block at `from + i * step`. */
typedef struct cvp_run_weights {
    const float *from;
    ptrdiff_t step;
    int64_t length;
    /** For a scaled product: what to divide each term by. */
    const float *balance;
} cvp_run_weights;

/** Writes them, in a panel that is `blocks` wide. */
typedef void cvp_gemm_pack_kernel(void *to, int blocks, const cvp_run_weights *weights);

/** The channels of a pixel that make one run of narrow operands, at most. */
enum { CVP_RUN_CHANNELS = 256 };

/**
 * The most Euclidean norm of a scaled run before rounding, in the source and in the weights. The
 * product of the two, after rounding, is below 2^31.
 */
enum { CVP_SOURCE_NORM = 32700, CVP_WEIGHT_NORM = 65400 };

/**
 * Turns up to CVP_RUN_CHANNELS channels of some pixels into a run of operands for each. Channel c
 * of pixel i is element start + c / 16 * block_stride + c % 16, where start is
 * i * pixel_stride, or in a scaled run with `starts` starts[i]. Its run takes `terms` elements from
 * i * pitch on, padded with zeros. Integer operands come from 8-bit elements, or from whole floats
 * that fit.
 *
 * A scaled run holds each channel times its `balance`, which is readable up to the end of a block.
 * A run with one Inf gets that as its scale; one with several, or with a NaN, gets NaN.
 */
typedef struct cvp_narrowing {
    const void *src;
    void *dst;
    cvp_type src_type, dst_type;
    const ptrdiff_t *starts;
    int64_t pixels;
    ptrdiff_t pixel_stride, block_stride, pitch;
    int channels, terms;
    /** Of either side that is 8-bit. Two such are 0 or 128 apart, as their types are. */
    int src_zero, dst_zero;
    const float *balance;
} cvp_narrowing;
typedef void cvp_narrow_kernel(const cvp_narrowing *narrowing);

/** Whether a pixel fits a word, and is operands but for their sign and padding. That is quick. */
static inline bool cvp_is_short_pixel(cvp_type type, cvp_type operands, int64_t terms) {
    return (type == operands || (cvp_is_quantized(type) && cvp_is_quantized(operands))) &&
           terms * cvp_traits(operands).bytes <= (int64_t)sizeof(uint64_t);
}

enum { CVP_MOST_PANEL_REGISTERS = 4 };

typedef struct cvp_gemm {
    cvp_features features;
    /** Of the source and the packed weights. All but float32 are "narrow". */
    cvp_type operands;
    bool scaled;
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
    /** NULL unless the operands are bytes. */
    const struct cvp_lanewise_kernels *lanewise;
    /** The cycles for one term of one block, at peak. */
    double block_cycles;
} cvp_gemm;

static inline cvp_type cvp_sum_type(const cvp_gemm *gemm) {
    return cvp_traits(gemm->operands).integer && !gemm->scaled ? CVP_I32 : CVP_F32;
}

static inline bool cvp_is_narrow(const cvp_gemm *gemm) { return gemm->operands != CVP_F32; }

#endif
