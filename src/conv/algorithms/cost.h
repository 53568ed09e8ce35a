/* The terms that the algorithms' cost models share, in cycles of a core with two vector FMA pipes.
 */
#ifndef CVP_CONV_COST_H
#define CVP_CONV_COST_H

#include "conv/algorithm.h"

#include <math.h>

/** One multiply-add on a block of 16 floats, at peak. */
static inline double cvp_fma_cycles(const cvp_problem *problem) {
    return CVP_BLOCK / 2. / problem->kernels->lanes;
}

/** Moving 16 floats between `tensor` and scratch that is planar or not. */
static inline double cvp_transfer_cycles(const cvp_problem *problem, const cvp_view *tensor,
                                         bool planar_scratch) {
    const cvp_machine *m = problem->machine;
    const double fma = cvp_fma_cycles(problem), copying = m->copy + m->copy_fmas * fma;
    const double transposing = m->transpose + m->transpose_fmas * fma;
    return copying + (cvp_is_planar(tensor) == planar_scratch ? 0 : transposing);
}

/** What the start of each row adds to a transfer. */
static inline double cvp_short_row_factor(const cvp_problem *problem) {
    return 1 + problem->machine->transfer_row_pixels / (double)problem->axis[2].out;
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
