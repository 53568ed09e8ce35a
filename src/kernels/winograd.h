/*
 * Winograd's transforms, derived from their interpolation points, and their microkernels.
 *
 * F(m, r) gives m outputs of an r-tap filter from n = m + r - 1 products, one at each of n points:
 * pairs +p, -p, then 0 if n is even, and last infinity. With M(x) the product of (x - a) over the
 * finite points, point a has
 *   input row    the coefficients of M(x) / (x - a)    at infinity, of M(x)
 *   weight row   a^t / M'(a), for tap t                at infinity, the last tap
 *   output row   a^i, for output i                     at infinity, the last output
 * Without the point at infinity the same rows compute r - 1 taps.
 *
 * `exact` transforms have whole points. Their weight rows are not divided by M'(a); instead the
 * output rows are, and all outputs come out cvp_exact_factor times too large.
 */
#ifndef CVP_KERNELS_WINOGRAD_H
#define CVP_KERNELS_WINOGRAD_H

#include "base/sizes.h"
#include "kernels/epilogue.h"

enum { CVP_MIN_POINTS = 3, CVP_MAX_POINTS = 8, CVP_MAX_PAIRS = 3, CVP_MAX_EXACT_POINTS = 6 };

CVP_INLINE int cvp_pairs(int points) { return (points - 1) / 2; }
CVP_INLINE bool cvp_has_zero(int points) { return points % 2 == 0; }

/** The p of a pair: the multiples of 1/8 that amplify rounding least. */
CVP_INLINE double cvp_pair_point(int points, int pair, bool exact) {
    static const double table[][CVP_MAX_PAIRS] = {
        {0.625}, {1}, {0.375, 1.25}, {0.625, 1.5}, {0.25, 0.875, 1.75}, {1, 0.5, 2}};
    return exact ? pair + 1 : table[points - CVP_MIN_POINTS][pair];
}

/** The coefficient of y^power in the product of (y - p^2) over all pairs but `omitted`. */
CVP_INLINE double cvp_even_coefficient(int points, int omitted, int power, bool exact) {
    double c[CVP_MAX_PAIRS + 1] = {1};
    CVP_UNROLL
    for (int pair = 0; pair < CVP_MAX_PAIRS; pair++) {
        if (pair >= cvp_pairs(points) || pair == omitted)
            continue;
        const double p = cvp_pair_point(points, pair, exact);
        CVP_UNROLL
        for (int k = CVP_MAX_PAIRS; k >= 0; k--)
            c[k] = (k ? c[k - 1] : 0) - p * p * c[k];
    }
    return c[power];
}

/** Finite point number `position`. */
CVP_INLINE double cvp_point(int points, int position, bool exact) {
    if (position >= 2 * cvp_pairs(points) || position >= 2 * CVP_MAX_PAIRS)
        return 0;
    return cvp_pair_point(points, position / 2, exact) * (position % 2 ? -1 : 1);
}

/** a^exponent, where 0^0 is 1. */
CVP_INLINE double cvp_power(double a, int exponent) {
    double product = 1;
    CVP_UNROLL
    for (int i = 0; i < CVP_MAX_POINTS; i++)
        product *= i < exponent ? a : 1;
    return product;
}

/** M' at a finite point. */
CVP_INLINE double cvp_derivative(int points, int position, bool exact) {
    const double a = cvp_point(points, position, exact);
    double derivative = 1;
    CVP_UNROLL
    for (int other = 0; other < CVP_MAX_POINTS - 1; other++)
        if (other < points - 1 && other != position)
            derivative *= a - cvp_point(points, other, exact);
    return derivative;
}

/** The least common multiple of those: a power of two, or three times one. */
CVP_INLINE int cvp_exact_factor(int points) { return points < 5 ? 2 : points == 5 ? 12 : 24; }

/** What tap `tap` of `taps` contributes to the weight at `position`. */
static inline double cvp_weight_row(int points, int position, int taps, int tap, bool exact) {
    if (position == points - 1)
        return tap == taps - 1;
    return cvp_power(cvp_point(points, position, exact), tap) /
           (exact ? 1 : cvp_derivative(points, position, false));
}

/** `count` steps, at least 1, and the floats that each moves through source and destination. */
typedef struct cvp_loop {
    int64_t count;
    ptrdiff_t src, dst;
} cvp_loop;

/**
 * A one-dimensional transform of blocks, for each step of three nested loops, the outermost first.
 * It reads block j at src + j * src_step and writes block i at sink.data + i * dst_step; the two
 * series may be the same. Of the spatial series, only blocks `begin` to `end` exist.
 *
 * `transform_inputs` takes the other blocks as zero, and writes `length` positions: all `points`,
 * or all but infinity. It uses nothing of the sink but its data.
 *
 * `transform_outputs` makes `length` outputs of all positions, and sends those that exist to the
 * sink. `begin` is 0 and `end` at least 1.
 */
typedef struct cvp_transform {
    const float *src;
    cvp_sink sink;
    cvp_loop loop[CVP_AXES];
    ptrdiff_t src_step, dst_step;
    int points, length, begin, end;
    /** Exact inputs are int16, 32 to a block. Their products and outputs are int32, and wrap. The
     * sink then has only its data, and unless `shift` is 0, outputs are multiplied by `inverse` and
     * shifted right by that. */
    bool exact;
    uint32_t inverse;
    int shift;
    /** Not NULL. Each step prefetches the next `pace` bytes, up to half a line for each point. */
    const char *upcoming;
    ptrdiff_t pace;
} cvp_transform;
typedef void cvp_transform_kernel(const cvp_transform *transform);

/** Raises peaks[i] to the magnitude of values[i] * scale, where NaN is the largest. `values` may
 * lie ahead in `peaks`. */
typedef void cvp_magnitude_floats_kernel(float *peaks, const float *values, float scale,
                                         int64_t count);

/** The same for the largest magnitude in each pixel, over all `blocks`, with a scale for each
 * channel; `src` steps go through `values` and `dst` steps through `peaks`, where pixels are
 * neighbours. */
typedef void cvp_magnitude_blocks_kernel(float *peaks, const float *values, const float *scales,
                                         cvp_loop rows, cvp_loop pixels, cvp_loop blocks);

/** The least and the greatest of some peaks. */
typedef struct cvp_bounds {
    float least, most;
} cvp_bounds;

/** Widens `bounds` to hold `rows` rows of `count` peaks. A NaN makes `most` NaN, and `least`
 * anything. */
typedef void cvp_bounds_kernel(cvp_bounds *bounds, const float *peaks, int64_t count, int64_t rows,
                               ptrdiff_t row_stride);

#endif
