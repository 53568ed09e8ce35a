/* The oracle's own activations. */
#ifndef CVP_REFERENCE_ACTIVATION_H
#define CVP_REFERENCE_ACTIVATION_H

#include <convpool/conv.h>

#include <math.h>

static inline double ref_clamp(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

/** x times a weight that vanishes towards -Inf, where the product's limit is 0. */
static inline double ref_gate(double x, double weight) { return weight == 0 ? 0 : x * weight; }

static inline double ref_activate(const cvp_activation *activation, int64_t channel, double x) {
    switch (activation->kind) {
    case CVP_IDENTITY: break;
    case CVP_RELU: return ref_clamp(x, 0, INFINITY);
    case CVP_CLAMP: return ref_clamp(x, activation->min, activation->max);
    case CVP_LEAKY_RELU: return x < 0 ? x * activation->slope : x;
    case CVP_SIGMOID: return 1 / (1 + exp(-x));
    case CVP_SILU: return ref_gate(x, 1 / (1 + exp(-x)));
    case CVP_HARD_SWISH: return ref_gate(x, ref_clamp(x + 3, 0, 6) / 6);
    case CVP_GELU: return ref_gate(x, erfc(-x / sqrt(2)) / 2);
    case CVP_PRELU: return x < 0 ? x * activation->slopes[channel] : x;
    case CVP_TANH: return tanh(x);
    case CVP_HARD_SIGMOID: return ref_clamp(x * activation->slope + 0.5, 0, 1);
    case CVP_ERF: return erf(x);
    }
    return x;
}

#endif
