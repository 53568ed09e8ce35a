/* A convolution's descriptor, checked. */
#ifndef CVP_CONV_DESCRIPTOR_H
#define CVP_CONV_DESCRIPTOR_H

#include "base/geometry.h"
#include "kernels/epilogue.h"
#include "layout/tensor.h"

#include <convpool/conv.h>

typedef struct cvp_layer {
    /** With every type filled in, and no string. */
    cvp_conv_desc desc;
    cvp_tensor src, dst;
    cvp_axis axis[CVP_AXES];
    int64_t weight_count;
} cvp_layer;

cvp_status cvp_check_conv(const cvp_conv_desc *desc, cvp_layer *layer, cvp_error *error);

/** The epilogue that applies an activation. It points at `operand`, which this fills. */
cvp_epilogue cvp_activation_epilogue(const cvp_activation *activation, float operand[CVP_BLOCK]);

static inline bool cvp_has_curve(const cvp_activation *activation) {
    return cvp_activation_epilogue(activation, (float[CVP_BLOCK]){0}).curve != CVP_NO_CURVE;
}

#endif
