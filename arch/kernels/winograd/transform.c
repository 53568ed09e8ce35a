/* Winograd's transforms. src/kernels/winograd.h has the contracts and the coefficients. */
#include "epilogue.h"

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

CVP_INLINE void to_positions(const cvp_transform *t, const float *src, float *dst, int points,
                             bool whole) {
    const int zero = cvp_has_zero(points);
    vec x[CVP_MAX_POINTS];
    CVP_UNROLL
    for (int j = 0; j < points; j++, src += t->src_step) {
        OPAQUE(src);
        x[j] = whole || (j >= t->begin && j < t->end) ? vec_load_once(src) : vec_zero();
    }
    CVP_UNROLL
    for (int pair = 0; pair < cvp_pairs(points); pair++, dst += 2 * t->dst_step) {
        const vec even = apply_even(x + zero, points, pair),
                  odd = apply_even(x + zero + 1, points, pair);
        OPAQUE(dst);
        vec_store(dst, add_times(odd, cvp_pair_point(points, pair), even));
        vec_store(dst + t->dst_step, add_times(odd, -cvp_pair_point(points, pair), even));
    }
    if (zero)
        vec_store(dst, apply_even(x, points, -1));
    if (whole || t->length == points)
        vec_store(dst + zero * t->dst_step, apply_even(x + zero, points, -1));
}

CVP_INLINE void to_outputs(const cvp_transform *t, const float *src, ptrdiff_t at, int lane,
                           int points, bool sinks) {
    /* A pair's sum feeds the even outputs and its difference the odd ones. */
    vec paired[2][CVP_MAX_PAIRS];
    CVP_UNROLL
    for (int pair = 0; pair < cvp_pairs(points); pair++, src += 2 * t->src_step) {
        OPAQUE(src);
        const vec plus = vec_load_once(src), minus = vec_load_once(src + t->src_step);
        paired[0][pair] = plus + minus;
        paired[1][pair] = plus - minus;
    }
    const vec bias = load_bias(sinks ? t->sink.epilogue.bias : NULL, lane);
    CVP_UNROLL
    for (int i = 0; i < points - 1; i++, at += t->dst_step) {
        vec y = times(cvp_power(cvp_pair_point(points, 0), i), paired[i % 2][0]);
        if (i == 0 && cvp_has_zero(points))
            y += vec_load(src);
        CVP_UNROLL
        for (int pair = 1; pair < cvp_pairs(points); pair++)
            y = add_times(y, cvp_power(cvp_pair_point(points, pair), i), paired[i % 2][pair]);
        const bool last = i == points - 2 || i + 1 == t->end;
        if (last && i + 1 == t->length)
            y += vec_load(src + cvp_has_zero(points) * t->src_step);
        OPAQUE(at);
        if (sinks)
            finish((vec[]){y + bias}, &t->sink, place_at(at));
        else
            vec_store((float *)t->sink.data + at, y);
        if (last)
            return;
    }
}

typedef enum variant { WHOLE_INPUTS, CUT_INPUTS, STORED_OUTPUTS, SUNK_OUTPUTS } variant;

CVP_INLINE void sweep(const cvp_transform *transform, int points, variant kind) {
    const cvp_transform t = *transform;
    const char *upcoming = t.upcoming;
    for (int64_t i = 0; i < t.loop[0].count; i++)
        for (int64_t j = 0; j < t.loop[1].count; j++) {
            const float *src = t.src + i * t.loop[0].src + j * t.loop[1].src;
            ptrdiff_t at = i * t.loop[0].dst + j * t.loop[1].dst;
            int64_t left = t.loop[2].count;
            do {
                CVP_UNROLL
                for (ptrdiff_t line = 0; line < (points + 1) / 2; line++)
                    CVP_PREFETCH_L2(upcoming + line * CVP_CACHE_LINE);
                upcoming += t.pace;
#pragma GCC unroll 1
                for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
                    if (kind == STORED_OUTPUTS || kind == SUNK_OUTPUTS)
                        to_outputs(&t, src + lane, at + lane, lane, points, kind == SUNK_OUTPUTS);
                    else
                        to_positions(&t, src + lane, (float *)t.sink.data + at + lane, points,
                                     kind == WHOLE_INPUTS);
                }
                src += t.loop[2].src;
                at += t.loop[2].dst;
            } while (--left);
        }
}

CVP_INLINE void sweep_any(const cvp_transform *transform, variant kind) {
    CVP_UNROLL
    for (int points = CVP_MIN_POINTS; points <= CVP_MAX_POINTS; points++)
        if (transform->points == points)
            sweep(transform, points, kind);
}

void KERNEL(transform_inputs)(const cvp_transform *transform) {
    if (transform->end - transform->begin == transform->points)
        sweep_any(transform, WHOLE_INPUTS);
    else
        sweep_any(transform, CUT_INPUTS);
}

void KERNEL(transform_outputs)(const cvp_transform *transform) {
    if (transform->sink.epilogue.bias || transform->sink.epilogue.residual ||
        transform->sink.epilogue.clamps || transform->sink.type != CVP_F32)
        sweep_any(transform, SUNK_OUTPUTS);
    else
        sweep_any(transform, STORED_OUTPUTS);
}
