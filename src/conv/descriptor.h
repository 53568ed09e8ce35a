/* A convolution's descriptor, checked. */
#ifndef CVP_CONV_DESCRIPTOR_H
#define CVP_CONV_DESCRIPTOR_H

#include "base/geometry.h"
#include "conv/activation.h"
#include "layout/tensor.h"

#include <convpool/conv.h>

typedef struct cvp_layer {
    /** With every type filled in, and no string. */
    cvp_conv_desc desc;
    cvp_tensor src, dst;
    cvp_axis axis[CVP_AXES];
    int64_t weight_count;
    /** Whether each run gives the source's zero point. */
    bool varying_zero_point;
} cvp_layer;

cvp_status cvp_check_conv(const cvp_conv_desc *desc, cvp_layer *layer, cvp_error *error);

/** Whether it has pads that hold anything but zeros. */
bool cvp_has_border(const cvp_layer *layer);

#endif
