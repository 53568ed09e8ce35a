/* Translates ONNX's convolution and pooling nodes (opset 22) into descriptors. */
#ifndef CONVPOOL_ONNX_H
#define CONVPOOL_ONNX_H

#include <convpool/conv.h>
#include <convpool/ints.h>
#include <convpool/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The values of TensorProto.DataType that convpool computes. */
enum {
    CVP_ONNX_FLOAT = 1,
    CVP_ONNX_UINT8 = 2,
    CVP_ONNX_INT8 = 3,
    CVP_ONNX_FLOAT16 = 10,
    CVP_ONNX_BFLOAT16 = 16
};

/** A node and the shapes of its inputs. An empty list is an absent input or attribute. */
typedef struct cvp_onnx_node {
    const char *op_type;
    /** The TensorProto.DataType of X, and in a float node of all inputs. */
    int elem_type;
    /** The shapes of X, W and B. */
    cvp_ints x, w, b;
    /** Whether the graph uses MaxPool's second output. */
    bool indices;

    /* The attributes, as in the specification. An operator ignores those that it lacks. */
    const char *auto_pad;
    cvp_ints kernel_shape, strides, dilations, pads, output_padding, output_shape;
    int64_t group, ceil_mode, count_include_pad;

    /* The other inputs of QLinearConv; ConvInteger has the zero points of x and w. Types that are 0
     * are `elem_type`. The arrays have one value or one for each output channel, and the descriptor
     * points at them. */
    int w_type, y_type;
    float x_scale, y_scale;
    int32_t x_zero_point, y_zero_point;
    const float *w_scale;
    const void *w_zero_point;
    int64_t w_scale_count, w_zero_point_count;
} cvp_onnx_node;

/** A float node with the specification's defaults. */
CVP_API cvp_onnx_node cvp_onnx_defaults(const char *op_type);

/**
 * For Conv, ConvTranspose, QLinearConv and ConvInteger. Other types and more than three spatial
 * axes give CVP_UNSUPPORTED. The descriptor is channels first and takes W and B as they are.
 */
CVP_API cvp_status cvp_onnx_describe_conv(const cvp_onnx_node *node, cvp_conv_desc *desc,
                                          cvp_error *error);

/**
 * Likewise for AveragePool, MaxPool (also 8-bit), GlobalAveragePool and GlobalMaxPool. `indices`
 * gives CVP_UNSUPPORTED.
 */
CVP_API cvp_status cvp_onnx_describe_pool(const cvp_onnx_node *node, cvp_pool_desc *desc,
                                          cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
