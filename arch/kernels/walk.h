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

/** Visits the pixels of a blocked tile in order, stepping over the gap after each row. */
typedef struct tile_walk {
    float *pixel;
    int64_t left, width;
    ptrdiff_t gap;
} tile_walk;

CVP_INLINE tile_walk start_walk(const cvp_patch *p) {
    return (tile_walk){p->tile, p->pixels, p->pixels, p->tile_row_stride - p->pixels * CVP_BLOCK};
}

CVP_INLINE float *walk_next(tile_walk *walk) {
    float *pixel = walk->pixel;
    const bool last = --walk->left == 0;
    walk->pixel += CVP_BLOCK + (last ? walk->gap : 0);
    walk->left = last ? walk->width : walk->left;
    return pixel;
}

#endif
