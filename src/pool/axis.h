/* Where the windows of one axis lie, and what an average divides by. */
#ifndef CVP_POOL_AXIS_H
#define CVP_POOL_AXIS_H

#include "base/geometry.h"

typedef struct cvp_pool_axis {
    /** If `adaptive`, `taps` and `stride` are upper bounds. */
    cvp_axis window;
    bool adaptive, count_pad;
    /** Whether the divisor differs among the outputs. */
    bool has_factors;
    /** The outputs whose taps all read the input; none if `adaptive`. */
    cvp_range interior;
} cvp_pool_axis;

/** Outputs from `out` on that have the same number of taps on the input, the first at `in`. */
typedef struct cvp_segment {
    int64_t in, out, count, taps;
} cvp_segment;

/** A range of outputs. Its segments count from the start of `outputs` and of `inputs`. */
typedef struct cvp_cut {
    cvp_range outputs, inputs;
    cvp_segment *segments;
    int64_t segment_count;
    /** Each output's factor in the divisor, or NULL unless the axis has factors. */
    float *factors;
    /** For pool_pick, on the width only. */
    const struct cvp_pool_row *row;
} cvp_cut;

cvp_pool_axis cvp_sliding_axis(cvp_axis window, bool count_pad);
cvp_pool_axis cvp_adaptive_axis(int64_t in, int64_t out);

static inline bool cvp_has_border(const cvp_pool_axis *axis) {
    return cvp_length(axis->interior) < axis->window.out;
}

/** The most taps that one window has on the input. */
static inline int64_t cvp_most_taps(const cvp_pool_axis *axis) {
    return cvp_min(axis->window.taps, cvp_ceil_div(axis->window.in, axis->window.dilation));
}

/** The most inputs that a cut of so many outputs spans. */
static inline int64_t cvp_most_inputs(const cvp_pool_axis *axis, int64_t outputs) {
    return cvp_min(cvp_span(&axis->window, outputs), axis->window.in);
}

/** The most segments in a cut of so many outputs. */
static inline int64_t cvp_most_segments(const cvp_pool_axis *axis, int64_t outputs) {
    return cvp_min(outputs, axis->window.out - cvp_length(axis->interior) + 1);
}

/** What an average counts for output `o`, which has `taps` on the input; 1 in place of 0. */
int64_t cvp_counted(const cvp_pool_axis *axis, int64_t o, int64_t taps);

/** Fills `cut`, whose arrays the caller provides. Each factor is written `repeat` times. */
void cvp_cut_axis(const cvp_pool_axis *axis, cvp_range outputs, int64_t repeat, cvp_cut *cut);

#endif
