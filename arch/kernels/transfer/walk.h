/* Lets the transposing kernels fill their registers across the ends of short rows. */
#ifndef CVP_ARCH_WALK_H
#define CVP_ARCH_WALK_H

#include "vector.h"

/** The patch as one long row, if its rows follow each other in the tensor. */
CVP_INLINE cvp_patch join_rows(const cvp_patch *patch) {
    cvp_patch joined = *patch;
    if (patch->row_stride == patch->pixels * patch->pixel_stride) {
        joined.pixels *= joined.rows;
        joined.rows = 1;
    }
    return joined;
}

/** Visits the pixels of a blocked scratch in order, stepping over the gap after each row. */
typedef struct scratch_walk {
    float *pixel;
    int64_t left, width;
    ptrdiff_t gap;
} scratch_walk;

CVP_INLINE scratch_walk start_walk(const cvp_patch *p) {
    const ptrdiff_t gap = p->scratch_row_stride - p->pixels * CVP_BLOCK;
    return (scratch_walk){p->scratch, gap ? p->pixels : INT64_MAX, p->pixels, gap};
}

/** Whether the next `n` pixels are neighbours, with more of their row after them. */
CVP_INLINE bool is_straight(const scratch_walk *walk, int n) { return walk->left > n; }

CVP_INLINE float *walk_next(scratch_walk *walk, bool straight) {
    float *pixel = walk->pixel;
    walk->pixel += CVP_BLOCK;
    if (--walk->left == 0 && !straight) {
        walk->pixel += walk->gap;
        walk->left = walk->width;
        /* Keeps this a branch: a conditional move would chain all addresses together. */
        OPAQUE(walk->left);
    }
    return pixel;
}

#endif
