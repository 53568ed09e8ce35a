/*
 * A transposed convolution as forward ones. The outputs that are a stride apart make a phase: they
 * use the same taps, in reverse, over neighbouring inputs, so no zeros are inserted or multiplied.
 */
#ifndef CVP_CONV_PHASE_H
#define CVP_CONV_PHASE_H

#include "base/geometry.h"

/** A phase's taps are this far apart. It is known by its first tap, which is below this. */
static inline int64_t cvp_phase_tap_step(const cvp_axis *transposed) {
    return cvp_axis_lattice(transposed).taps;
}

/** How many different sets of taps the phases have. */
static inline int64_t cvp_tap_sets(const cvp_axis *transposed) {
    return cvp_min(cvp_phase_tap_step(transposed), transposed->taps);
}

static inline int64_t cvp_phase_taps(const cvp_axis *transposed, int64_t first_tap) {
    return cvp_ceil_div(transposed->taps - first_tap, cvp_phase_tap_step(transposed));
}

/** The forward axis that gives output `first` and each stride-th after it. It may have no taps. */
static inline cvp_axis cvp_phase_axis(const cvp_axis *transposed, int64_t first,
                                      int64_t *first_tap) {
    const cvp_axis *t = transposed;
    const int64_t position = first + t->pad, sets = cvp_tap_sets(t);
    int64_t tap = t->dilation == 1 ? position % t->stride : 0;
    while (tap < sets && (position - tap * t->dilation) % t->stride)
        tap++;
    *first_tap = tap;
    cvp_axis phase = {.in = t->in,
                      .out = cvp_ceil_div(t->out - first, t->stride),
                      .stride = 1,
                      .dilation = cvp_axis_lattice(t).outputs};
    if (tap < sets) {
        phase.taps = cvp_phase_taps(t, tap);
        phase.pad = (phase.taps - 1) * phase.dilation - (position - tap * t->dilation) / t->stride;
    }
    return phase;
}

#endif
