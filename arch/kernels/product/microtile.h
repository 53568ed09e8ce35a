/* A microtile of sums in registers: rows of broadcast scalars by columns of vectors. */
#ifndef CVP_ARCH_MICROTILE_H
#define CVP_ARCH_MICROTILE_H

#include "epilogue.h"

enum { MOST_ROWS = 8, MOST_VECS = GEMM_BLOCKS * BLOCK_VECS };

/** Loops over a microtile's registers; `rows` and `vecs` are constants after inlining. */
#define EACH_ROW                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int r = 0; r < rows; r++)
#define EACH_VEC                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int v = 0; v < vecs; v++)

/** X(rows, vecs) for every shape of any ISA, as entry (vecs - 1) * MOST_ROWS + rows - 1. */
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#define EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
_Static_assert(MOST_VECS <= 4, "EACH_SHAPE needs more widths");

CVP_INLINE void load_row(vec row[MOST_VECS], const float *from, int vecs) {
    EACH_VEC row[v] = vec_load_once(from + (ptrdiff_t)v * VEC_LANES);
}

CVP_INLINE void add_product(vec sum[MOST_VECS], vec scalar, const vec row[MOST_VECS], int vecs) {
    EACH_VEC sum[v] = vec_fma(scalar, row[v], sum[v]);
}

/** Sends `lanes` lanes of each row to the sink, and zeros after them up to `width`: `lanes` or the
 * end of the block. */
CVP_INLINE void finish_microtile(vec sum[][MOST_VECS], const cvp_sink *sink,
                                 const ptrdiff_t *dst_rows, ptrdiff_t block_stride, int lanes,
                                 int width, int rows, int vecs) {
    const int last = (vecs - 1) * VEC_LANES;
    finish((vec *)sum, sink,
           (placement){rows, vecs, MOST_VECS, .listed = true, .starts = dst_rows,
                       .block_stride = block_stride, .lanes = lanes - last,
                       .width = vec_part(width, last)});
    /* Only where a register is less than a block. */
    if (vecs % BLOCK_VECS)
        for (int v = vecs; v * VEC_LANES < width; v++)
            EACH_ROW vec_store((float *)sink->data + dst_rows[r] + column_offset(v, block_stride),
                               vec_zero());
}

#endif
