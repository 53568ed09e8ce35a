/* Contracts of the microkernels for the steps between convolutions. They work on float32 blocks. */
#ifndef CVP_KERNELS_GRAPH_H
#define CVP_KERNELS_GRAPH_H

#include "kernels/epilogue.h"

/**
 * For `blocks` blocks, with x = (src - centre) * scale + shift:
 *   dst = curve(clamp(x)), or with `other` in place of x either
 *   x + other * other_scale or, if `multiplies`, x * (other * other_scale).
 * `centre`, `scale`, `shift` and the curve's operand are one block each. The first two may both be
 * NULL, which leaves them out. The blocks of
 * `src` follow each other, and those of `other` and `dst` are a step of floats apart. Lanes from
 * `lanes` on become 0. `dst` may be `src` or `other`.
 */
typedef struct cvp_mapping {
    const float *src, *centre, *scale, *shift, *other;
    float *dst;
    int64_t blocks;
    ptrdiff_t other_step, dst_step;
    float other_scale;
    bool multiplies;
    int lanes;
} cvp_mapping;
typedef void cvp_map_kernel(const cvp_mapping *mapping, const cvp_epilogue *activation);

/** Adds each lane's sum over `blocks` blocks, at most 128, to `sums`; and unless `squares` is NULL,
 * its sum of squares to that. Those are found around the mean, and so are good to 1e-7 of the
 * variance. */
typedef void cvp_moments_kernel(const float *src, int64_t blocks, double sums[CVP_BLOCK],
                                double *squares);

/** A point between two inputs of an axis, `weight` of the way to the second. */
typedef struct cvp_sample {
    int64_t first, second;
    float weight;
} cvp_sample;

/**
 * Output i is the sum over the rows of `weights[r]` times row r at `samples[i]`; or unless `linear`
 * a copy of row 0's `first`. Inputs and outputs are blocks, or if `planar` single floats. Lanes
 * from `lanes` on become 0. There are 1, 2 or 4 rows.
 */
typedef struct cvp_resampling {
    const float *rows[4];
    float weights[4];
    int row_count, lanes;
    bool linear, planar;
    const cvp_sample *samples;
    int64_t count;
    float *dst;
} cvp_resampling;
typedef void cvp_resample_kernel(const cvp_resampling *resampling);

#endif
