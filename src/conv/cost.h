/*
 * The terms that the algorithms' cost models share, in cycles of a core with two vector FMA pipes.
 * They are fixed, so that a descriptor gives the same plan on every CPU of one ISA.
 */
#ifndef CVP_CONV_COST_H
#define CVP_CONV_COST_H

#include "conv/algorithm.h"

#include <math.h>

/** Setting up one job. */
static const double CVP_JOB_CYCLES = 500;

/** One multiply-add on a block of 16 floats, at peak. */
static inline double cvp_fma_cycles(const cvp_problem *problem) {
    return CVP_BLOCK / 2. / problem->kernels->lanes;
}

/** Moving 16 floats between `tensor` and a tile that is planar or not. */
static inline double cvp_transfer_cycles(const cvp_problem *problem, const cvp_view *tensor,
                                         bool planar_tile) {
    const double copy = 1.5 + cvp_fma_cycles(problem);
    return cvp_is_planar(tensor) == planar_tile ? copy : copy + 2 + 3 * cvp_fma_cycles(problem);
}

/** How much of a working set of `bytes` comes from memory rather than from L3. */
static inline double cvp_memory_share(double bytes) {
    const double l3_bytes = 15e6;
    return bytes > l3_bytes ? 1 - l3_bytes / bytes : 0;
}

/** Streaming `bytes` of weights once: from L2, from L3, or more and more from memory. */
static inline double cvp_stream_cycles(double bytes) {
    const double l2_bytes = 5e5, lines = bytes / CVP_CACHE_LINE;
    return lines * (bytes < l2_bytes ? 1.4 : 9 + 6 * cvp_memory_share(bytes));
}

/** Arithmetic and the stream that feeds it overlap, though not perfectly. */
static inline double cvp_overlapped(double a, double b) {
    return a > b ? a + b * b / a / 3 : b + a * a / b / 3;
}

static inline double cvp_output_pixels(const cvp_problem *p) {
    return (double)p->axis[0].out * (double)p->axis[1].out * (double)p->axis[2].out;
}

/** The share of an axis's taps that read the input rather than padding, roughly. */
static inline double cvp_inside_share(const cvp_axis *axis) {
    const double reach = (double)(axis->taps - 1) * (double)axis->dilation;
    const double before = (double)cvp_max(axis->pad, 0);
    const double after = (double)cvp_max(cvp_span(axis, axis->out) - axis->pad - axis->in, 0);
    const double step = (double)axis->dilation,
                 pairs = (reach + step) * (double)(axis->out * axis->stride);
    const double outside = (before * (before + step) + after * (after + step)) / 2 / pairs;
    const double least = 1 / (double)axis->taps;
    return 1 - outside > least ? 1 - outside : least;
}

#endif
