/* Translates the arguments of TensorFlow's tf.nn.conv2d into a descriptor. */
#ifndef CONVPOOL_TENSORFLOW_H
#define CONVPOOL_TENSORFLOW_H

#include <convpool/conv.h>
#include <convpool/ints.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cvp_tf_conv2d {
    cvp_type type;
    /** The input's shape, in `data_format` order. */
    cvp_ints input;
    /** The filter's shape, [height, width, in / groups, out]. Groups follow from it. */
    cvp_ints filter;
    /** One number, two (height, width), or four in `data_format` order. */
    cvp_ints strides, dilations;
    /** "SAME", "VALID" or "EXPLICIT". */
    const char *padding;
    /** With "EXPLICIT": four pairs of before and after, in `data_format` order. */
    cvp_ints explicit_paddings;
    /** "NHWC" or "NCHW". */
    /** NULL, like TensorFlow's None, means "NHWC". */
    const char *data_format;
} cvp_tf_conv2d;

/** float32, dilations 1, "NHWC". As in TensorFlow, `strides` and `padding` have no default. */
CVP_API cvp_tf_conv2d cvp_tf_conv2d_defaults(void);

/** The descriptor takes the filter as it is, and its output is in `data_format`. */
CVP_API cvp_status cvp_tf_describe_conv2d(const cvp_tf_conv2d *op, cvp_conv_desc *desc,
                                          cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
