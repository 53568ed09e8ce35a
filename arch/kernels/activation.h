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

/** e^x for x <= 0, as 2^n e^r with |r| <= ln(2) / 2; exactly 0 below -87.7. */
CVP_INLINE vec exp_negative(vec x, bool portable) {
    static const float taylor[] = {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 1.F / 2, 1, 1};
    const float ln2_high = 0x1.63p-1F, ln2_low = -0x1.bd0106p-13F;
    x = vec_max(vec_splat(-88), x);
    /* Adding 2^23 leaves the rounded exponent, with its bias, in the low bits. */
    const vec shift = vec_splat(0x1p23F + 127);
    const vec shifted = MULTIPLY_ADD(x, vec_splat(0x1.715476p0F), shift), n = shifted - shift;
    const vec r = MULTIPLY_ADD(n, vec_splat(-ln2_low), MULTIPLY_ADD(n, vec_splat(-ln2_high), x));
    return horner(r, taylor, 7, portable) * (vec)(((vec_bits)shifted & 0xff) << 23);
}

CVP_INLINE vec sigmoid(vec x, bool portable) {
    const vec e = exp_negative(-vec_abs(x), portable), one = vec_splat(1);
    return vec_select(x < vec_zero(), e, one) / (one + e);
}

/** The standard normal distribution function, from its tail e^(-x^2 / 2) P(1 / (1 + |x| / 4)). */
CVP_INLINE vec normal_cdf(vec x, bool portable) {
    static const float tail_fit[] = {-0.020614123F, 0.00532987947F, 0.1510638F,   -0.0647835881F,
                                     0.156669959F,  0.0689865202F,  0.103900835F, 0.0994465053F};
    const vec one = vec_splat(1), t = one / MULTIPLY_ADD(vec_abs(x), vec_splat(0.25F), one);
    const vec tail =
        exp_negative(x * x * vec_splat(-0.5F), portable) * horner(t, tail_fit, 8, portable) * t;
    return vec_select(x < vec_zero(), tail, one - tail);
}

/** The lanes of `x` are the channels from `channel` on, or if `planar` pixels of that channel. */
CVP_INLINE vec apply_curve(vec x, cvp_curve curve, const cvp_channel_operand *operand, int channel,
                           bool planar, bool portable) {
    /* So that -Inf times a gate of 0 gives the limit, 0. */
    const vec gated = vec_max(vec_splat(-FLT_MAX), x);
    switch (curve) {
    case CVP_NO_CURVE: return x;
    case CVP_CURVE_LEAKY: {
        const float *slope = operand->values + channel;
        return vec_select(x < vec_zero(), x * (planar ? vec_splat(*slope) : vec_load(slope)), x);
    }
    case CVP_CURVE_SIGMOID: return sigmoid(x, portable);
    case CVP_CURVE_SILU: return gated * sigmoid(x, portable);
    case CVP_CURVE_HARD_SWISH:
        return gated * vec_clamp((x + vec_splat(3)) * vec_splat(1.F / 6), vec_zero(), vec_splat(1));
    case CVP_CURVE_GELU: return gated * normal_cdf(x, portable);
    }
    CVP_UNREACHABLE();
}

#endif
