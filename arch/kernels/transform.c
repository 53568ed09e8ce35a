/* Winograd's transforms. src/kernels/winograd.h has the contracts and the coefficients. */
#include "vector.h"

/* Coefficients are constants after inlining, so these tests cost nothing. */
CVP_INLINE vec times(double c, vec x) { return c == 1 ? x : vec_splat((float)c) * x; }
CVP_INLINE vec add_times(vec sum, double c, vec x) {
    return c == 1 ? sum + x : c == -1 ? sum - x : vec_fma(vec_splat((float)c), x, sum);
}

/** Every other element of `x`, times the coefficients of the pairs' product without `omitted`. */
CVP_INLINE vec apply_even(const vec *x, int points, int omitted) {
    const ptrdiff_t degree = cvp_pairs(points) - (omitted >= 0);
    vec sum = x[2 * degree];
    CVP_UNROLL
    for (ptrdiff_t k = 0; k < degree; k++)
        sum = add_times(sum, cvp_even_coefficient(points, omitted, (int)k), x[2 * k]);
    return sum;
}

CVP_INLINE void to_positions(const cvp_transform *t, const float *spatial, float *transformed,
                             int points) {
    const int zero = cvp_has_zero(points);
    vec x[CVP_MAX_POINTS];
    CVP_UNROLL
    for (int j = 0; j < points - 1; j++, spatial += t->step) {
        OPAQUE(spatial);
        x[j] = vec_load_once(spatial);
    }
    CVP_UNROLL
    for (int pair = 0; pair < cvp_pairs(points); pair++, transformed += 2 * t->position_stride) {
        const vec even = apply_even(x + zero, points, pair),
                  odd = apply_even(x + zero + 1, points, pair);
        OPAQUE(transformed);
        vec_store(transformed, add_times(odd, cvp_pair_point(points, pair), even));
        vec_store(transformed + t->position_stride,
                  add_times(odd, -cvp_pair_point(points, pair), even));
    }
    if (zero)
        vec_store(transformed, apply_even(x, points, -1));
    if (!t->finite_only) {
        x[points - 1] = vec_load(spatial);
        vec_store(transformed + zero * t->position_stride, apply_even(x + zero, points, -1));
    }
}

CVP_INLINE void to_outputs(const cvp_transform *t, float *spatial, const float *transformed,
                           int points, int outputs) {
    /* A pair's sum feeds the even outputs and its difference the odd ones. */
    vec paired[2][CVP_MAX_PAIRS];
    CVP_UNROLL
    for (int pair = 0; pair < cvp_pairs(points); pair++, transformed += 2 * t->position_stride) {
        OPAQUE(transformed);
        const vec plus = vec_load_once(transformed),
                  minus = vec_load_once(transformed + t->position_stride);
        paired[0][pair] = plus + minus;
        paired[1][pair] = plus - minus;
    }
    CVP_UNROLL
    for (int i = 0; i < outputs; i++, spatial += t->step) {
        const double first = cvp_power(cvp_pair_point(points, 0), i);
        vec y = times(first, paired[i % 2][0]);
        if (i == 0 && cvp_has_zero(points))
            y += vec_load(transformed);
        if (i == outputs - 1)
            y = add_times(vec_load(transformed + cvp_has_zero(points) * t->position_stride), first,
                          paired[i % 2][0]);
        CVP_UNROLL
        for (int pair = 1; pair < cvp_pairs(points); pair++)
            y = add_times(y, cvp_power(cvp_pair_point(points, pair), i), paired[i % 2][pair]);
        OPAQUE(spatial);
        vec_store(spatial, y);
    }
}

/** Transforms inputs if `outputs` is 0. */
CVP_INLINE void sweep(const cvp_transform *transform, int points, int outputs) {
    const cvp_transform t = *transform;
    const ptrdiff_t leap = (t.outputs - 1) * t.interleave * t.tile_stride;
    float *transformed = t.transformed;
    for (int64_t slab = 0; slab < t.slabs; slab++) {
        float *spatial = t.spatial + slab * t.slab_stride;
        for (int64_t tile = 0, left = t.interleave; tile < t.tiles; tile++) {
            int64_t i = 0;
            do {
                if (outputs)
                    to_outputs(&t, spatial + i, transformed + i, points, outputs);
                else
                    to_positions(&t, spatial + i, transformed + i, points);
            } while ((i += VEC_LANES) < t.run);
            transformed += t.run;
            spatial += t.tile_stride;
            if (--left == 0) {
                spatial += leap;
                left = t.interleave;
            }
        }
    }
}

void KERNEL(transform_inputs)(const cvp_transform *transform) {
    CVP_UNROLL
    for (int points = CVP_MIN_POINTS; points <= CVP_MAX_POINTS; points++)
        if (transform->points == points)
            sweep(transform, points, 0);
}

CVP_INLINE void sweep_outputs(const cvp_transform *transform, int points) {
    CVP_UNROLL
    for (int outputs = 2; outputs < points; outputs++)
        if (transform->outputs == outputs)
            sweep(transform, points, outputs);
}

void KERNEL(transform_outputs)(const cvp_transform *transform) {
    CVP_UNROLL
    for (int points = CVP_MIN_POINTS; points <= CVP_MAX_POINTS; points++)
        if (transform->points == points)
            sweep_outputs(transform, points);
}
