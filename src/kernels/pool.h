/* Contracts of the pooling microkernels. Each reduces a nest of equal windows by sum or maximum. */
#ifndef CVP_KERNELS_POOL_H
#define CVP_KERNELS_POOL_H

#include "base/sizes.h"
#include "base/types.h"

typedef enum cvp_reduction { CVP_SUM, CVP_MAXIMUM } cvp_reduction;

/** The factors of results that have none. */
static const float cvp_pool_ones[CVP_BLOCK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

/** Channels and the spatial axes, in any order. */
enum { CVP_POOL_LOOPS = 1 + CVP_AXES };

/** `count` items, at least 1, and how far each lies from the one before, in elements. */
typedef struct cvp_pool_loop {
    int64_t count;
    ptrdiff_t src_step, dst_step;
    /** Item i has the factor `factors[i]` in its divisor; NULL for none. */
    const float *factors;
    /** How far each item advances the job's `lane_factors`. */
    ptrdiff_t lane_factor_step;
} cvp_pool_loop;

/**
 * Every item of the loop nest, outermost loop first, reduces its own taps. The order of the
 * arithmetic follows from the taps alone, never from the loops. Kernels run fastest when the
 * innermost loop is long.
 */
typedef struct cvp_pool_job {
    const void *src;
    void *dst;
    /** Kernels may load, and ignore, elements after a tap, but none from here on. */
    const void *src_end;
    /** pool_lanes and pool_across also take 8-bit elements, less `zero_point`, to float32. */
    cvp_type src_type, dst_type;
    int zero_point;
    cvp_reduction kind;
    cvp_pool_loop loop[CVP_POOL_LOOPS];
    /** Elements from an item's start to each tap: 0 first, the most last. None give 0 or -Inf. */
    const ptrdiff_t *taps;
    int64_t tap_count;

    /** In pool_lanes, an item has 1 to 16 results. With `spare`, the rest of the 16 become 0. */
    int lanes;
    bool spare;

    /** Unless this is 0, results are divided by it, and if `has_factors` by their factors too. */
    float divisor;
    bool has_factors;
    /** A factor for each of an item's results, or NULL. Factors are readable 16 past their end. */
    const float *lane_factors;
} cvp_pool_job;

/**
 * An item has adjacent results: number i reduces element i after each tap. That is pool_lanes. In
 * pool_triples, an item also takes the taps of the next two on the innermost loop, which therefore
 * reads two items more than it writes; neighbours share that work. pool_bytes is pool_lanes for a
 * maximum that stays in its 8-bit type.
 */
typedef void cvp_pool_lanes_kernel(const cvp_pool_job *job);

/**
 * An item has one result, which reduces `length` adjacent elements from each tap on. There are no
 * `lane_factors`, and the innermost loop has factors only if the job `has_factors`.
 */
typedef void cvp_pool_across_kernel(const cvp_pool_job *job, int64_t length);

/** Part of a row: `inputs` elements from `in` on, which fit two registers. */
typedef struct cvp_pool_chunk {
    int32_t in, inputs;
    /** `picks` aligned registers: the input that each result takes, or in a sum -1 for none. */
    const int32_t *index;
    /** A register of factors for the divisor. */
    const float *factors;
} cvp_pool_chunk;

typedef struct cvp_pool_row {
    /** The row's `outputs` results come `each` to a chunk, which is one register at most. */
    const cvp_pool_chunk *chunks, *last;
    int64_t outputs, each;
    int64_t picks;
    /** Each row prefetches `consumed` bytes of a stream that starts `ahead` of its run. */
    ptrdiff_t consumed, ahead;
} cvp_pool_row;

/**
 * An item is a row of adjacent results. A chunk at a time, its inputs are reduced over the taps as
 * in pool_lanes, and then each result reduces those that it picks. An average needs a divisor,
 * and the job has no factors.
 */
typedef void cvp_pool_pick_kernel(const cvp_pool_job *job, const cvp_pool_row *row);

/** Window o of `outputs` covers `taps` inputs from `first + o * stride` on, within [0, inputs). */
typedef struct cvp_pool_line {
    int64_t inputs, outputs, first, stride, taps;
    ptrdiff_t src_step, dst_step;
    /** Windows come in groups of cvp_scan_group; window 0 is number `phase` in its own. */
    int64_t group, phase;
} cvp_pool_line;

/** The most terms that a scan adds in float32. Over a longer window, it carries them in double. */
enum { CVP_SCAN_TERMS = 96 };

/** How many neighbouring windows meet at one point. */
static inline int64_t cvp_scan_group(int64_t taps, int64_t stride) { return taps / stride + 1; }

/**
 * Like pool_lanes, but an item is a whole line of windows, at a cost that does not depend on their
 * length. Ignores the job's taps and divisor. Writes whole blocks of float32, whatever `lanes` is.
 */
typedef void cvp_pool_scan_kernel(const cvp_pool_job *job, const cvp_pool_line *line);

#endif
