/* The curves of the epilogue. Each passes NaN through. */
#ifndef CVP_ARCH_ACTIVATION_H
#define CVP_ARCH_ACTIVATION_H

#include "vector.h"

#include <float.h>

/* A `portable` curve has the same bits on every ISA, so it cannot fuse. */
#define MULTIPLY_ADD(a, b, c) (portable ? (a) * (b) + (c) : vec_fma(a, b, c))

/** The polynomial with these `count` coefficients, the highest first. */
CVP_INLINE vec horner(vec x, const float *coefficients, int count, bool portable) {
    vec sum = vec_splat(coefficients[0]);
    CVP_UNROLL
    for (int i = 1; i < count; i++)
        sum = MULTIPLY_ADD(sum, x, vec_splat(coefficients[i]));
    return sum;
}

/** e^-x, as 2^n 2^r with |r| <= 1 / 2; exactly 0 above 87.7, and Inf below -88.4. */
CVP_INLINE vec exp_minus(vec x, bool portable) {
    static const float fit[] = {0.00132647272F, 0.00967151281F, 0.0555073374F,
                                0.240222421F,   0.693146978F,   1};
    const vec factor = vec_splat(-0x1.715476p0F);
    x = vec_clamp(x, vec_splat(-88.7F), vec_splat(88));
    /* Adding 2^23 leaves the rounded exponent, with its bias, in the low bits. */
    const vec shift = vec_splat(0x1p23F + 127), shifted = MULTIPLY_ADD(x, factor, shift);
    const vec r = MULTIPLY_ADD(x, factor, shift - shifted);
    return horner(r, fit, 6, portable) * (vec)((vec_unsigned)shifted << 23);
}

/** `factor` times the sigmoid of x. */
CVP_INLINE vec sigmoid(vec factor, vec x, bool portable) {
    return factor / (vec_splat(1) + exp_minus(x, portable));
}

/** The standard normal distribution beyond |x|, as e^(-x^2 / 2) P(1 / (1 + |x| / 4)). */
CVP_INLINE vec normal_tail(vec x, bool portable) {
    static const float tail_fit[] = {-0.020614123F, 0.00532987947F, 0.1510638F,   -0.0647835881F,
                                     0.156669959F,  0.0689865202F,  0.103900835F, 0.0994465053F};
    const vec one = vec_splat(1), t = one / MULTIPLY_ADD(vec_abs(x), vec_splat(0.25F), one);
    return exp_minus(x * x * vec_splat(0.5F), portable) * horner(t, tail_fit, 8, portable) * t;
}

CVP_INLINE vec normal_cdf(vec x, bool portable) {
    const vec tail = normal_tail(x, portable);
    return vec_select(x < vec_zero(), tail, vec_splat(1) - tail);
}

/** An odd function: its `series` near 0, where `magnitude` would have cancelled. */
CVP_INLINE vec odd_curve(vec x, vec magnitude, const float series[4], bool portable) {
    return vec_select(vec_abs(x) < vec_splat(0.25F), x * horner(x * x, series, 4, portable),
                      (vec)((vec_bits)magnitude | ((vec_bits)x & INT32_MIN)));
}

CVP_INLINE vec hyperbolic_tangent(vec x, bool portable) {
    static const float series[] = {-17.F / 315, 2.F / 15, -1.F / 3, 1};
    const vec e = exp_minus(vec_abs(x) * vec_splat(2), portable), one = vec_splat(1);
    return odd_curve(x, (one - e) / (one + e), series, portable);
}

CVP_INLINE vec error_function(vec x, bool portable) {
    static const float series[] = {-0.0268661706F, 0.112837917F, -0.376126389F, 1.12837917F};
    const vec tail = normal_tail(x * vec_splat(1.41421356F), portable);
    return odd_curve(x, vec_splat(1) - (tail + tail), series, portable);
}

CVP_INLINE vec load_slope(const cvp_channel_operand *operand, int channel, bool planar) {
    return planar ? vec_splat(operand->values[channel]) : vec_load(operand->values + channel);
}

/** The lanes of `x` are the channels from `channel` on, or if `planar` pixels of that channel. */
CVP_INLINE vec apply_curve(vec x, cvp_curve curve, const cvp_channel_operand *operand, int channel,
                           bool planar, bool portable) {
    /* So that -Inf times a gate of 0 gives the limit, 0. */
    const vec gated = vec_max(vec_splat(-FLT_MAX), x);
    switch (curve) {
    case CVP_NO_CURVE: return x;
    case CVP_CURVE_LEAKY:
        return vec_select(x < vec_zero(), x * load_slope(operand, channel, planar), x);
    case CVP_CURVE_SIGMOID: return sigmoid(vec_splat(1), x, portable);
    case CVP_CURVE_SILU: return sigmoid(gated, x, portable);
    case CVP_CURVE_HARD_SWISH:
        return gated * vec_clamp((x + vec_splat(3)) * vec_splat(1.F / 6), vec_zero(), vec_splat(1));
    case CVP_CURVE_GELU: return gated * normal_cdf(x, portable);
    case CVP_CURVE_TANH: return hyperbolic_tangent(x, portable);
    case CVP_CURVE_HARD_SIGMOID:
        return vec_clamp(x * load_slope(operand, channel, planar) + vec_splat(0.5F), vec_zero(),
                         vec_splat(1));
    case CVP_CURVE_ERF: return error_function(x, portable);
    }
    unreachable();
}

#endif
