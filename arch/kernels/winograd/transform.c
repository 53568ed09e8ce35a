/* Winograd's transforms. src/kernels/winograd.h has the contracts and the coefficients. */
#include "epilogue.h"

/** What a body is specialised for. A `whole` tile has all its inputs, or outputs of three taps. */
typedef struct variant {
    bool outputs, whole, sinks, exact;
} variant;

/* Coefficients are constants after inlining, so these tests cost nothing. */
CVP_INLINE vec times(double c, vec x) { return c == 1 ? x : vec_splat((float)c) * x; }
CVP_INLINE vec add_times(vec sum, double c, vec x) {
    return c == 1 ? sum + x : c == -1 ? sum - x : vec_fma(vec_splat((float)c), x, sum);
}

/** sum + c * x, where exact inputs are int16. */
CVP_INLINE vec add_input(bool exact, vec sum, double c, vec x) {
    typedef uint16_t words __attribute__((vector_size(sizeof(vec))));
    if (!exact)
        return add_times(sum, c, x);
    const words term = (words)x * (uint16_t)(c < 0 ? -c : c);
    return (vec)(c < 0 ? (words)sum - term : (words)sum + term);
}

/** Every other element of `x`, times the coefficients of the pairs' product without `omitted`. */
CVP_INLINE vec apply_even(const vec *x, int points, int omitted, bool exact) {
    const ptrdiff_t degree = cvp_pairs(points) - (omitted >= 0);
    vec sum = x[2 * degree];
    CVP_UNROLL
    for (ptrdiff_t k = 0; k < degree; k++)
        sum = add_input(exact, sum, cvp_even_coefficient(points, omitted, (int)k, exact), x[2 * k]);
    return sum;
}

CVP_INLINE void to_positions(const cvp_transform *t, const float *src, float *dst, int points,
                             variant v) {
    const bool whole = v.whole;
    const int zero = cvp_has_zero(points);
    vec x[CVP_MAX_POINTS];
    CVP_UNROLL
    for (int j = 0; j < points; j++, src += t->src_step) {
        OPAQUE(src);
        x[j] = whole || (j >= t->begin && j < t->end) ? vec_load_once(src) : vec_zero();
    }
    CVP_UNROLL
    for (int pair = 0; pair < cvp_pairs(points); pair++, dst += 2 * t->dst_step) {
        const vec even = apply_even(x + zero, points, pair, v.exact),
                  odd = apply_even(x + zero + 1, points, pair, v.exact);
        OPAQUE(dst);
        vec_store(dst, add_input(v.exact, odd, cvp_pair_point(points, pair, v.exact), even));
        vec_store(dst + t->dst_step,
                  add_input(v.exact, odd, -cvp_pair_point(points, pair, v.exact), even));
    }
    if (zero)
        vec_store(dst, apply_even(x, points, -1, v.exact));
    if (whole || t->length == points)
        vec_store(dst + zero * t->dst_step, apply_even(x + zero, points, -1, v.exact));
}

/** sum + c * x, where exact products are int32. */
CVP_INLINE vec add_product(variant v, vec sum, double c, vec x) {
    return v.exact ? (vec)((vec_unsigned)sum + (uint32_t)(int)c * (vec_unsigned)x)
                   : add_times(sum, c, x);
}

/** What an output row has besides its power of the point. */
CVP_INLINE double product_factor(variant v, int points, int position) {
    if (!v.exact)
        return 1;
    return cvp_exact_factor(points) /
           (position == points - 1 ? 1 : cvp_derivative(points, position, true));
}

CVP_INLINE void to_outputs(const cvp_transform *t, const float *src, ptrdiff_t at, int lane,
                           int points, variant v) {
    const bool whole = v.whole, sinks = v.sinks;
    /* A pair's sum feeds the even outputs and its difference the odd ones. */
    vec paired[2][CVP_MAX_PAIRS], y[CVP_MAX_POINTS - 1];
    CVP_UNROLL
    for (int pair = 0; pair < cvp_pairs(points); pair++, src += 2 * t->src_step) {
        OPAQUE(src);
        const vec plus = vec_load_once(src), minus = vec_load_once(src + t->src_step);
        const double factor = product_factor(v, points, 2 * pair),
                     sign = product_factor(v, points, 2 * pair + 1) / factor;
        CVP_UNROLL
        for (int odd = 0; odd < 2; odd++) {
            paired[odd][pair] = add_product(v, plus, odd ? -sign : sign, minus);
            if (v.exact)
                paired[odd][pair] = add_product(v, vec_zero(), factor, paired[odd][pair]);
        }
    }
    const vec bias = load_bias(t->sink.epilogue.bias, lane);
    const int most = points - 1 - whole, length = whole ? most : t->length,
              end = whole ? most : t->end;
    CVP_UNROLL
    for (int i = 0; i < most; i++) {
        y[i] = times(cvp_power(cvp_pair_point(points, 0, v.exact), i), paired[i % 2][0]);
        if (i == 0 && cvp_has_zero(points))
            y[i] = add_product(v, y[i], product_factor(v, points, points - 2), vec_load(src));
        CVP_UNROLL
        for (int pair = 1; pair < cvp_pairs(points); pair++)
            y[i] = add_product(v, y[i], cvp_power(cvp_pair_point(points, pair, v.exact), i),
                               paired[i % 2][pair]);
        if (i + 1 == length)
            y[i] = add_product(v, y[i], product_factor(v, points, points - 1),
                               vec_load(src + cvp_has_zero(points) * t->src_step));
        if (sinks)
            y[i] += bias;
        if (v.exact && t->shift)
            y[i] = (vec)((vec_bits)((vec_unsigned)y[i] * t->inverse) >> t->shift);
    }
    const placement to = {most,
                          1,
                          1,
                          most - end,
                          .first = at,
                          .row_step = t->dst_step,
                          .lanes = VEC_LANES,
                          .width = VEC_LANES};
    if (sinks)
        finish(y, &t->sink, to);
    else
        store_sums(y, t->sink.data, CVP_F32, to);
}

CVP_INLINE void sweep(const cvp_transform *transform, int points, variant v) {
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
#pragma GCC unroll 2
                for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
                    if (v.outputs)
                        to_outputs(&t, src + lane, at + lane, lane, points, v);
                    else
                        to_positions(&t, src + lane, (float *)t.sink.data + at + lane, points, v);
                }
                src += t.loop[2].src;
                at += t.loop[2].dst;
            } while (--left);
        }
}

CVP_INLINE void sweep_any(const cvp_transform *transform, variant v) {
    CVP_UNROLL
    for (int points = CVP_MIN_POINTS; points <= CVP_MAX_POINTS; points++)
        if (transform->points == points && (!v.exact || points <= CVP_MAX_EXACT_POINTS))
            sweep(transform, points, v);
}

void KERNEL(transform_inputs)(const cvp_transform *transform) {
    const bool whole = transform->end - transform->begin == transform->points;
    if (transform->exact && whole)
        sweep_any(transform, (variant){.whole = true, .exact = true});
    else if (transform->exact)
        sweep_any(transform, (variant){.exact = true});
    else if (whole)
        sweep_any(transform, (variant){.whole = true});
    else
        sweep_any(transform, (variant){});
}

void KERNEL(transform_outputs)(const cvp_transform *transform) {
    const cvp_epilogue *e = &transform->sink.epilogue;
    const bool sinks = e->bias || e->residual || e->clamps || transform->sink.type != CVP_F32;
    const bool whole =
        transform->end == transform->points - 2 && transform->length == transform->end;
    if (transform->exact && whole)
        sweep_any(transform, (variant){true, true, .exact = true});
    else if (transform->exact)
        sweep_any(transform, (variant){true, .exact = true});
    else if (whole && sinks)
        sweep_any(transform, (variant){true, true, .sinks = true});
    else if (whole)
        sweep_any(transform, (variant){true, .whole = true});
    else if (sinks)
        sweep_any(transform, (variant){true, .sinks = true});
    else
        sweep_any(transform, (variant){.outputs = true});
}
