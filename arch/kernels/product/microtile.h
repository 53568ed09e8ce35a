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
static_assert(MOST_VECS <= 4, "EACH_SHAPE needs more widths");

#define UNIT_BYTES ((ptrdiff_t)sizeof(float))

CVP_INLINE ptrdiff_t blocks_in(int vecs) { return (vecs + BLOCK_VECS - 1) / BLOCK_VECS; }

CVP_INLINE void load_row(vec row[MOST_VECS], const float *from, int vecs) {
    EACH_VEC row[v] = vec_load_once(from + (ptrdiff_t)v * VEC_LANES);
}

CVP_INLINE void add_product(vec sum[MOST_VECS], vec scalar, const vec row[MOST_VECS], int vecs) {
    EACH_VEC sum[v] = vec_fma(scalar, row[v], sum[v]);
}

/** Sums in memory, MOST_VECS registers to a row, and their place in a sink as in cvp_gemm_call. */
typedef struct spilled {
    const vec *sums;
    const float *bias;
    const ptrdiff_t *starts;
    ptrdiff_t block_stride;
    int rows, lanes, width;
} spilled;

/** Adds the bias and completes them. One copy serves all microtiles, for any type of sink. */
void KERNEL(finish_spilled)(const spilled *tile, const cvp_sink *sink);

/** The same from registers, for sums that have their bias. */
CVP_INLINE void spill_and_finish(vec sum[][MOST_VECS], spilled tile, const cvp_sink *sink, int rows,
                                 int vecs) {
    vec copy[MOST_ROWS][MOST_VECS];
    EACH_ROW EACH_VEC copy[r][v] = sum[r][v];
    tile.sums = *copy;
    tile.rows = rows;
    KERNEL(finish_spilled)(&tile, sink);
}

#endif
