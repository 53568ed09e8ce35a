/* The product of bytes in which each lane has its own source: a quad of operands. */
#ifndef CVP_KERNELS_LANEWISE_H
#define CVP_KERNELS_LANEWISE_H

#include "kernels/gemm.h"

enum { CVP_QUAD = 4 };

/**
 * Turns rows of one whole block into rows of `count` blocks of quads. Inputs outside [0, inputs)
 * are the operand `zero`. A float32 source holds distances from the zero point.
 *
 * With a `group` of 1, quad i has its lane's inputs 2 i - pad and the next three. With 4, 8 or 16,
 * each input from -pad on makes group / 4 quads, which have the channels of the lane's group.
 */
typedef struct cvp_quads {
    const void *src;
    void *dst;
    cvp_type type;
    int64_t rows, inputs, pad, count;
    ptrdiff_t row_stride, pixel_stride;
    int group, zero;
} cvp_quads;

/**
 * Like the matrix product, except that source offsets count quads, and each run is a block of them.
 * Rows come in sets of `phases`, 1 or 2, which share their source but not their weights. Those lie
 * as [block][run][phase][lane][4]. The rows fill whole microtiles. Within one, a row may have the
 * destination of the next, and then does not count.
 */
typedef struct cvp_lanewise_call {
    cvp_gemm_call product;
    ptrdiff_t src_block_stride;
    int phases;
} cvp_lanewise_call;

typedef struct cvp_lanewise_kernels {
    void (*join)(const cvp_quads *quads);
    void (*multiply)(const cvp_lanewise_call *call);
    /** Of the microtile. The rows are even. */
    int rows, blocks;
} cvp_lanewise_kernels;

#endif
