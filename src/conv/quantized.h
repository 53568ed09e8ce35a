/* What an integer convolution has besides: scales, zero points, and bounds on its operands. */
#ifndef CVP_CONV_QUANTIZED_H
#define CVP_CONV_QUANTIZED_H

#include "conv/descriptor.h"

static inline bool cvp_is_integer_layer(const cvp_layer *layer) {
    return cvp_is_quantized(layer->desc.type);
}

/** Checks that the types of any layer go together, and all of this in an integer one. */
cvp_status cvp_check_quantized(const cvp_layer *layer, cvp_error *error);

int cvp_weight_zero_point(const cvp_conv_desc *desc, int64_t channel);

/** The largest distance of an input, and of a weight, from its zero point. */
int cvp_largest_input(const cvp_layer *layer);
int cvp_largest_weight(const cvp_layer *layer);

/** Whether every weight's distance from its zero point fits int8. */
bool cvp_has_symmetric_weights(const cvp_layer *layer);

/** The room that a plan needs for cvp_keep_scales. */
size_t cvp_scale_bytes(const cvp_layer *layer);

/**
 * Fills `room` with what each channel's sum is multiplied by, followed by copies of the arrays of
 * the descriptor, which then points at those.
 */
void cvp_keep_scales(cvp_layer *layer, float *room);

/** The requantization without its bias and type of sums. It takes over a clamp of `epilogue`. */
cvp_requantization cvp_requantize_layer(const cvp_layer *layer, const float *multipliers,
                                        cvp_epilogue *epilogue);

#endif
