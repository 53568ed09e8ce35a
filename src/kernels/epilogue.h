/* What happens to a finished sum, in every kernel. arch/kernels/epilogue.h does it. */
#ifndef CVP_KERNELS_EPILOGUE_H
#define CVP_KERNELS_EPILOGUE_H

#include "base/types.h"

/** The activations that are more than a clamp. */
typedef enum cvp_curve {
    CVP_NO_CURVE = 0,
    CVP_CURVE_LEAKY,
    CVP_CURVE_SIGMOID,
    CVP_CURVE_SILU,
    CVP_CURVE_HARD_SWISH,
    CVP_CURVE_GELU,
    CVP_CURVE_TANH,
    CVP_CURVE_HARD_SIGMOID,
    CVP_CURVE_ERF
} cvp_curve;

/**
 * A value for each channel, readable up to the end of a block. With a `step` of 0, one block of
 * equal values serves all channels.
 */
typedef struct cvp_channel_operand {
    const float *values;
    ptrdiff_t step;
} cvp_channel_operand;

/**
 * The way to an integer type or from one, with the same bits on every ISA. With a `bias`, sums are
 * integers, held in the type `sums`, and it is added in int32; an int32 sink takes that. Then
 *   x = curve(clamp(sum * scale + (residual - residual_zero) * residual_scale)) / divisor
 * where each step rounds to float32. An 8-bit sink takes x within [least, most], rounded to nearest
 * even, plus `zero`. Only that kind has a residual with a zero and a scale, or a `divisor`.
 */
typedef struct cvp_requantization {
    /** Readable up to the end of a block; or NULL. */
    const int32_t *bias;
    cvp_channel_operand scales;
    cvp_type sums;
    int residual_zero, zero;
    /** A divisor of 0 is left out. With one, a NaN becomes `zero`. */
    float residual_scale, divisor, least, most;
} cvp_requantization;

/** result = curve(clamp(sum + bias + residual)). All zeros leave a sum as it is. */
typedef struct cvp_epilogue {
    /** For each channel, readable up to the end of a block; or NULL. */
    const float *bias;
    /** Of the destination's type and addressed like it; or NULL. May be the destination. */
    const void *residual;
    /** `min` and `max` apply if `clamps`. */
    float min, max;
    bool clamps;
    cvp_curve curve;
    /** What the curve takes: the slope of CVP_CURVE_LEAKY and CVP_CURVE_HARD_SIGMOID. */
    cvp_channel_operand operand;
    /** Unless NULL it takes the place of `bias`, with its operands from `channel` on. */
    const cvp_requantization *requantization;
    int64_t channel;
} cvp_epilogue;

/**
 * Where a kernel's sums go, from its registers. Only the store kernels have curves, which would be
 * too long to repeat in every microtile. In the others, a type that cannot hold sums takes a single
 * pass; and whole blocks, except in the matrix products. Of those, the one with channels in its
 * lanes also requantizes, in a single pass.
 */
typedef struct cvp_sink {
    void *data;
    cvp_type type;
    cvp_epilogue epilogue;
} cvp_sink;

/** The epilogue for the channels from `first` on. */
static inline void cvp_skip_channels(cvp_epilogue *epilogue, int64_t first) {
    epilogue->channel += first;
    if (epilogue->bias)
        epilogue->bias += first;
    if (epilogue->operand.step)
        epilogue->operand.values += first;
}

/** The sink for the channels from `first` on, whose data is `at` elements further. */
static inline cvp_sink cvp_sink_at(const cvp_sink *sink, int64_t first, ptrdiff_t at) {
    cvp_sink moved = *sink;
    moved.data = cvp_advance(sink->data, sink->type, at);
    if (sink->epilogue.residual)
        moved.epilogue.residual = cvp_advance(sink->epilogue.residual, sink->type, at);
    cvp_skip_channels(&moved.epilogue, first);
    return moved;
}

/** For a sum in several passes: the first adds bias and residual, and the last clamps. */
CVP_INLINE cvp_sink cvp_sink_for_pass(const cvp_sink *sink, bool first, bool last) {
    cvp_sink pass = *sink;
    pass.epilogue.bias = first ? sink->epilogue.bias : nullptr;
    pass.epilogue.residual = first ? sink->epilogue.residual : sink->data;
    pass.epilogue.clamps = last && sink->epilogue.clamps;
    return pass;
}

#endif
