/*
 * What the algorithms that vectorise along the width share: a vector is 16 neighbouring pixels of
 * one channel, and the source is staged as zero-padded planes.
 */
#ifndef CVP_CONV_PLANES_H
#define CVP_CONV_PLANES_H

#include "conv/algorithms/box.h"
#include "conv/algorithms/output.h"

typedef struct cvp_planes {
    /** A strided width is staged as `residues` images, each of every stride-th pixel. */
    cvp_view staged;
    int64_t residues;
    /** For sums that cannot go straight to the destination. */
    cvp_view sums;
    double *totals;
    uintptr_t *prefetch_list;
} cvp_planes;

/** Lays out the planes for `staged_width` outputs in each row of a box, with sums of `passes`
 * passes for `channels` channels. */
void cvp_take_planes(cvp_planes *planes, cvp_arena *arena, const cvp_problem *problem,
                     const cvp_axis axis[CVP_AXES], const cvp_box *box, int64_t staged_width,
                     int64_t channels, int64_t passes);

void cvp_stage_planes(const cvp_job *job, const cvp_planes *planes);

/** Where tap `tap` of the width lies in the staged planes, from the first tap. */
static inline ptrdiff_t cvp_column_offset(const cvp_planes *planes, const cvp_axis *width,
                                          int64_t tap) {
    const int64_t x = tap * width->dilation;
    return width->stride == 1 ? x
                              : x % width->stride * planes->staged.image_stride + x / width->stride;
}

/** The cycles that a box spends on staging, if it `stages`, and on storing. */
double cvp_plane_transfer_cycles(const cvp_problem *problem, const cvp_box *box, bool stages,
                                 cvp_writer writer);

#endif
