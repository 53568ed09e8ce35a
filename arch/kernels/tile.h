/* A register tile of sums: rows of broadcast scalars by columns of vectors. */
#ifndef CVP_ARCH_TILE_H
#define CVP_ARCH_TILE_H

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

/** The start of a row. It is hidden, or every step would keep all rows' addresses for the next. */
CVP_INLINE void *row_start(const void *data, cvp_type type, ptrdiff_t at) {
    const char *start = (const char *)data + at * element_bytes(type);
    OPAQUE(start);
    return (void *)start;
}

/** Writes `width` lanes of each row's last register, and all of the others. */
CVP_INLINE void store_tile(vec sum[][MOST_VECS], void *data, cvp_type type,
                           const ptrdiff_t *dst_rows, ptrdiff_t block_stride, int width, int rows,
                           int vecs) {
    OPAQUE(dst_rows);
    OPAQUE(block_stride);
    EACH_ROW {
        void *row = row_start(data, type, dst_rows[r]);
        EACH_VEC store_elements(row, type, column_offset(v, block_stride), sum[r][v],
                                v < vecs - 1 ? VEC_LANES : width);
    }
}

/** Sends `lanes` lanes of each row to the sink, and zeros after them up to `width`: `lanes` or the
 * end of the block. */
CVP_INLINE void finish_tile(vec sum[][MOST_VECS], const cvp_sink *sink, const ptrdiff_t *dst_rows,
                            ptrdiff_t block_stride, int lanes, int width, int rows, int vecs) {
    const int last = (vecs - 1) * VEC_LANES, n = lanes - last;
    if (sink->addend) {
        const float *addend = sink->addend;
        EACH_ROW {
            const float *row = row_start(addend, CVP_F32, dst_rows[r]);
            EACH_VEC sum[r][v] += load_elements(row, CVP_F32, column_offset(v, block_stride),
                                                v < vecs - 1 ? VEC_LANES : n);
        }
    }
    if (sink->clamps) {
        const vec least = vec_splat(sink->min), most = vec_splat(sink->max);
        EACH_ROW EACH_VEC sum[r][v] = vec_clamp(sum[r][v], least, most);
    }
    void *data = sink->data;
    if (sink->half) {
        store_tile(sum, data, CVP_F16, dst_rows, block_stride, VEC_LANES, rows, vecs);
    } else if (n == VEC_LANES) {
        store_tile(sum, data, CVP_F32, dst_rows, block_stride, VEC_LANES, rows, vecs);
    } else {
        EACH_ROW sum[r][vecs - 1] = vec_keep(sum[r][vecs - 1], n);
        store_tile(sum, data, CVP_F32, dst_rows, block_stride, vec_part(width, last), rows, vecs);
    }
    /* Only where a register is less than a block, and so the tile is one block wide. */
    if (vecs % BLOCK_VECS)
        for (int first = vecs * VEC_LANES; first < width; first += VEC_LANES)
            EACH_ROW vec_store((float *)data + dst_rows[r] + first, vec_zero());
}

#endif
