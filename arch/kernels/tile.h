/* A register tile of sums: rows of broadcast scalars by columns of vectors. */
#ifndef CVP_ARCH_TILE_H
#define CVP_ARCH_TILE_H

#include "activation.h"
#include "elements.h"

enum { MOST_ROWS = 8, MOST_VECS = MAC_BLOCKS * BLOCK_VECS };

/** Loops over a tile's registers; `rows` and `vecs` are constants after inlining. */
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

/** Sends register column `v` to the sink; `n` of its lanes hold sums and `width` are written. */
CVP_INLINE void finish_column(vec sum[][MOST_VECS], const cvp_sink *sink, const ptrdiff_t *dst_rows,
                              ptrdiff_t column, int rows, int v, int n, int width) {
    if (sink->addend)
        EACH_ROW sum[r][v] += load_elements(sink->addend + column, CVP_F32, dst_rows[r], n);
    if (sink->clamps)
        EACH_ROW sum[r][v] = vec_clamp(sum[r][v], vec_splat(sink->min), vec_splat(sink->max));
    if (n == VEC_LANES && sink->half) {
        EACH_ROW vec_store_half((uint16_t *)sink->data + column + dst_rows[r], sum[r][v]);
        return;
    }
    float *dst = (float *)sink->data + column;
    OPAQUE(dst);
    EACH_ROW store_elements(dst, CVP_F32, dst_rows[r], vec_keep(sum[r][v], n), width);
}

/** Sends `lanes` lanes of each row to the sink, and zeros after them up to `width`: `lanes` or the
 * end of the block. */
CVP_INLINE void finish_tile(vec sum[][MOST_VECS], const cvp_sink sink, const ptrdiff_t *dst_rows,
                            ptrdiff_t block_stride, int lanes, int width, int rows, int vecs) {
    EACH_VEC {
        const int first = v * VEC_LANES;
        const ptrdiff_t column = first / CVP_BLOCK * block_stride + first % CVP_BLOCK;
        if (v < vecs - 1 || lanes == first + VEC_LANES)
            finish_column(sum, &sink, dst_rows, column, rows, v, VEC_LANES, VEC_LANES);
        else
            finish_column(sum, &sink, dst_rows, column, rows, v, lanes - first,
                          vec_part(width, first));
    }
    /* Only where a register is less than a block, and so the tile is one block wide. */
    if (vecs % BLOCK_VECS)
        for (int first = vecs * VEC_LANES; first < width; first += VEC_LANES)
            EACH_ROW vec_store((float *)sink.data + dst_rows[r] + first, vec_zero());
}

#endif
