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

/** X(rows, blocks) for every shape of any ISA; entry (blocks - 1) * MOST_ROWS + rows - 1. */
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#define EACH_HEIGHT(X, b) X(1, b) X(2, b) X(3, b) X(4, b) X(5, b) X(6, b) X(7, b) X(8, b)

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
    float *dst = sink->data + column;
    OPAQUE(dst);
    EACH_ROW store_elements(dst, CVP_F32, dst_rows[r], vec_keep(sum[r][v], n), width);
}

/** Sends `lanes` lanes of each row to the sink, and zeros after them up to `width`. */
CVP_INLINE void finish_tile(vec sum[][MOST_VECS], const cvp_sink sink, const ptrdiff_t *dst_rows,
                            ptrdiff_t block_stride, int lanes, int width, int rows, int vecs) {
    EACH_VEC {
        const int first = v * VEC_LANES;
        const ptrdiff_t column = first / CVP_BLOCK * block_stride + first % CVP_BLOCK;
        if (v < vecs - BLOCK_VECS || lanes >= first + VEC_LANES)
            finish_column(sum, &sink, dst_rows, column, rows, v, VEC_LANES, VEC_LANES);
        else
            finish_column(sum, &sink, dst_rows, column, rows, v, vec_part(lanes, first),
                          vec_part(width, first));
    }
}

#endif
