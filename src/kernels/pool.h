/* Contracts of the pooling microkernels. Each reduces a nest of equal windows by sum or maximum. */
#ifndef CVP_KERNELS_POOL_H
#define CVP_KERNELS_POOL_H

#include "core/sizes.h"

#include <convpool/pool.h>

/** Channels and the spatial axes, in any order. */
enum { CVP_POOL_LOOPS = 1 + CVP_AXES };

/** `count` items, at least 1, and how far each lies from the one before, in elements. */
typedef struct cvp_pool_loop {
    int64_t count;
    ptrdiff_t src_step, dst_step;
    /** Item i has the factor `weights[i]` in its divisor; NULL for none. */
    const float *weights;
    /** How far each item advances the job's `lane_weights`. */
    ptrdiff_t lane_weight_step;
} cvp_pool_loop;

/**
 * Every item of the loop nest, outermost loop first, reduces its own `taps[0]` x `taps[1]` x
 * `taps[2]` taps. No taps give 0 or -Inf. The order of the arithmetic follows from the taps alone,
 * never from the loops. Kernels run fastest when the innermost loop is long.
 */
typedef struct cvp_pool_job {
    const void *src;
    void *dst;
    /** Kernels may load, and ignore, elements that are not taps, but none from here on. */
    const void *src_end;
    cvp_type src_type, dst_type;
    cvp_pool_kind kind;
    cvp_pool_loop loop[CVP_POOL_LOOPS];
    int64_t taps[CVP_AXES];
    ptrdiff_t tap_step[CVP_AXES];

    /** An item has 1 to 16 adjacent results. With `spare`, the rest of the 16 become 0. */
    int lanes;
    bool spare;

    /** Unless this is 0, results are divided by it, times the weights if `weighted`. */
    float divisor;
    bool weighted;
    /** A factor for each lane, or NULL. All weights are readable 16 past their end. */
    const float *lane_weights;
} cvp_pool_job;

/**
 * The three forms differ in what an item's lanes read at a tap:
 *   pool_lanes   lane i reads element i.
 *   pool_pairs   lane i reads element 2 i. `tap_step[2]` is 1 and `taps[2]` at least 2.
 *   pool_across  an item is one result, and its taps fill the vectors. `tap_step[2]` is 1.
 */
typedef void cvp_pool_kernel(const cvp_pool_job *job);

/** Window o of `outputs` covers `taps` inputs from `first + o * stride` on, within [0, inputs). */
typedef struct cvp_pool_line {
    int64_t inputs, outputs, first, stride, taps;
    ptrdiff_t src_step, dst_step;
    /** Windows come in groups of cvp_scan_group; window 0 is number `phase` in its own. */
    int64_t phase;
} cvp_pool_line;

/** How many neighbouring windows meet at one point. */
static inline int64_t cvp_scan_group(int64_t taps, int64_t stride) { return taps / stride + 1; }

/**
 * Like pool_lanes, but an item is a whole line of windows, at a cost that does not depend on their
 * length. Ignores the job's taps and divisor. `dst` is float32, and readable in whole blocks.
 */
typedef void cvp_pool_scan_kernel(const cvp_pool_job *job, const cvp_pool_line *line);

#endif
