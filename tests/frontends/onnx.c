#include "expect.h"

static const float ONES[] = {1, 1, 1};
static const float DIGITS[] = {1, 10, 100};

/* On the signal 1, 2, 3, ... of `size` samples. */
static cvp_onnx_node node_1d(const char *op_type, int64_t size, int64_t kernel) {
    cvp_onnx_node node = cvp_onnx_defaults(op_type);
    node.x = CVP_INTS(1, 1, size);
    node.w = CVP_INTS(1, 1, kernel);
    node.kernel_shape = CVP_INTS(kernel);
    return node;
}

static void expect_onnx_conv(cvp_onnx_node node, const float *weights, known_value known) {
    cvp_conv_desc desc;
    DESCRIBE(cvp_onnx_describe_conv, node, desc);
    expect_conv(desc, iota() + 1, weights, node.b.count ? ONES : nullptr, known);
}

static void expect_onnx_pool(cvp_onnx_node node, known_value known) {
    cvp_pool_desc desc;
    DESCRIBE(cvp_onnx_describe_pool, node, desc);
    expect_pool(desc, iota() + 1, known);
}

Test(onnx, pads_are_all_begins_then_all_ends) {
    cvp_onnx_node node = cvp_onnx_defaults("Conv");
    node.x = node.w = CVP_INTS(1, 1, 1, 1);
    node.pads = CVP_INTS(0, 1, 2, 0);
    expect_onnx_conv(node, ONES,
                     (known_value){.shape = CVP_INTS(1, 1, 3, 2), STARTS(0, 1, 0, 0, 0, 0)});
}

Test(onnx, auto_pad_puts_the_odd_pad_where_it_says) {
    cvp_onnx_node node = node_1d("Conv", 3, 2);
    node.auto_pad = "SAME_UPPER";
    expect_onnx_conv(node, DIGITS, (known_value){.shape = CVP_INTS(1, 1, 3), STARTS(21, 32, 3)});
    node.auto_pad = "SAME_LOWER";
    expect_onnx_conv(node, DIGITS, (known_value){.shape = CVP_INTS(1, 1, 3), STARTS(10, 21, 32)});
    node.auto_pad = "VALID";
    expect_onnx_conv(node, DIGITS, (known_value){.shape = CVP_INTS(1, 1, 2), STARTS(21, 32)});
}

/* Unpadded, it gives 1, 10, 102, 20, 200. */
static cvp_onnx_node upsampling(void) {
    cvp_onnx_node node = node_1d("ConvTranspose", 2, 3);
    node.strides = CVP_INTS(2);
    return node;
}

Test(onnx, transposed_auto_pad_gives_size_times_stride) {
    cvp_onnx_node node = upsampling();
    node.auto_pad = "SAME_UPPER";
    expect_onnx_conv(node, DIGITS,
                     (known_value){.shape = CVP_INTS(1, 1, 4), STARTS(1, 10, 102, 20)});
    node.auto_pad = "SAME_LOWER";
    expect_onnx_conv(node, DIGITS,
                     (known_value){.shape = CVP_INTS(1, 1, 4), STARTS(10, 102, 20, 200)});
    node.w.values[2] = node.kernel_shape.values[0] = 1;
    expect_onnx_conv(node, DIGITS, (known_value){.shape = CVP_INTS(1, 1, 4), STARTS(1, 0, 2, 0)});
}

Test(onnx, output_shape_trims_or_extends) {
    cvp_onnx_node node = upsampling();
    node.output_shape = CVP_INTS(4);
    expect_onnx_conv(node, DIGITS,
                     (known_value){.shape = CVP_INTS(1, 1, 4), STARTS(10, 102, 20, 200)});
    node.auto_pad = "SAME_UPPER";
    expect_onnx_conv(node, DIGITS,
                     (known_value){.shape = CVP_INTS(1, 1, 4), STARTS(1, 10, 102, 20)});
    node.output_shape = CVP_INTS(8);
    node.b = CVP_INTS(1);
    expect_onnx_conv(
        node, DIGITS,
        (known_value){.shape = CVP_INTS(1, 1, 8), STARTS(2, 11, 103, 21, 201, 1, 1, 1)});
}

Test(onnx, ceil_mode_never_counts_its_overhang) {
    cvp_onnx_node node = cvp_onnx_defaults("AveragePool");
    node.x = CVP_INTS(1, 1, 4, 4);
    node.kernel_shape = CVP_INTS(3, 3);
    node.strides = CVP_INTS(2, 2);
    node.pads = CVP_INTS(1, 1, 1, 1);
    node.ceil_mode = 1;
    expect_onnx_pool(node, (known_value){.shape = CVP_INTS(1, 1, 3, 3), STARTS(3.5F), .last = 16});
    node.count_include_pad = 1;
    expect_onnx_pool(node, (known_value){.shape = CVP_INTS(1, 1, 3, 3), .last = 4});
}

Test(onnx, max_pool_takes_dilations) {
    cvp_onnx_node node = node_1d("MaxPool", 5, 2);
    node.dilations = CVP_INTS(3);
    expect_onnx_pool(node, (known_value){.shape = CVP_INTS(1, 1, 2), STARTS(4, 5)});
}

Test(onnx, global_pools) {
    cvp_onnx_node node = cvp_onnx_defaults("GlobalAveragePool");
    node.x = CVP_INTS(1, 2, 2, 2);
    expect_onnx_pool(node, (known_value){.shape = CVP_INTS(1, 2, 1, 1), STARTS(2.5F, 6.5F)});
    node.op_type = "GlobalMaxPool";
    expect_onnx_pool(node, (known_value){.shape = CVP_INTS(1, 2, 1, 1), STARTS(4, 8)});
}

#define CONV_FAILS(op_type, ...)                                                                   \
    EXPECT_FAILURE(cvp_onnx_node, cvp_conv_desc, cvp_onnx_describe_conv, node_1d(op_type, 5, 3),   \
                   __VA_ARGS__)
#define POOL_FAILS(...)                                                                            \
    EXPECT_FAILURE(cvp_onnx_node, cvp_pool_desc, cvp_onnx_describe_pool, node_1d("MaxPool", 5, 3), \
                   __VA_ARGS__)
#define BOTH_FAIL(...)                                                                             \
    CONV_FAILS("Conv", __VA_ARGS__);                                                               \
    POOL_FAILS(__VA_ARGS__)
#define BOTH_REFUSE(...) BOTH_FAIL(CVP_INVALID_ARGUMENT, __VA_ARGS__)
#define REFUSES(op_type, ...) CONV_FAILS(op_type, CVP_INVALID_ARGUMENT, __VA_ARGS__)

Test(onnx, shared_errors_name_the_argument) {
    BOTH_REFUSE("op_type is \"Relu\"", op.op_type = "Relu");
    BOTH_REFUSE("op_type is NULL", op.op_type = nullptr);
    BOTH_REFUSE("elem_type is 0", op.elem_type = 0);
    BOTH_REFUSE("X has rank 2", op.x.count = 2);
    BOTH_REFUSE("X.shape[2] is -1", op.x.values[2] = -1);
    BOTH_REFUSE("X, ", op.x.values[2] = 2);
    BOTH_REFUSE("kernel_shape has length 2", op.kernel_shape = CVP_INTS(3, 3));
    BOTH_REFUSE("strides[0] is 0", op.strides = CVP_INTS(0));
    BOTH_REFUSE("dilations has length 2", op.dilations = CVP_INTS(1, 1));
    BOTH_REFUSE("pads has length 1", op.pads = CVP_INTS(1));
    BOTH_REFUSE("pads[1] is -1", op.pads = CVP_INTS(0, -1));
    BOTH_REFUSE("pads holds 1", op.pads = CVP_INTS(0, 1), op.auto_pad = "SAME_UPPER");
    BOTH_REFUSE("auto_pad is \"SAME\"", op.auto_pad = "SAME");
    POOL_FAILS(CVP_INVALID_ARGUMENT, "kernel_shape has length 0", op.kernel_shape.count = 0);
}

Test(onnx, convolution_errors_name_the_argument) {
    REFUSES("Conv", "W has rank 0", op.w.count = 0);
    REFUSES("Conv", "W.shape[1] is 2; must be 1", op.w.values[1] = 2);
    REFUSES("Conv", "W.shape[2] is 3; must be 2", op.kernel_shape = CVP_INTS(2));
    REFUSES("Conv", "B has rank 2", op.b = CVP_INTS(1, 1));
    REFUSES("Conv", "B.shape[0] is 2; must be 1", op.b = CVP_INTS(2));
    REFUSES("Conv", "group is 0", op.group = 0);
    REFUSES("Conv", "group is 2; must divide X.shape[1]", op.group = 2);
    REFUSES("Conv", "group is 2; must divide W.shape[0]", op.group = op.x.values[1] = 2);
    REFUSES("ConvTranspose", "W.shape[0] is 2; must be 1", op.w.values[0] = 2);
    REFUSES("ConvTranspose", "W.shape[1] * group",
            op.group = op.x.values[1] = op.w.values[0] = op.w.values[1] = CVP_MAX_SIZE);
    REFUSES("ConvTranspose", "output_padding[0] is -1", op.output_padding = CVP_INTS(-1));
    REFUSES("ConvTranspose", "output_shape[0] is 0", op.output_shape = CVP_INTS(0));
    REFUSES("ConvTranspose", "X, W", op.pads = CVP_INTS(4, 4));
    REFUSES("ConvTranspose", "X, W", op.output_shape = CVP_INTS(1), op.x.values[2] = CVP_MAX_SIZE,
            op.strides = CVP_INTS(CVP_MAX_SIZE));
}

Test(onnx, what_is_valid_but_not_computed_is_unsupported) {
    const int float64 = 11;
    BOTH_FAIL(CVP_UNSUPPORTED, "elem_type is 11", op.elem_type = float64);
    CONV_FAILS("Conv", CVP_UNSUPPORTED, "elem_type is 2", op.elem_type = CVP_ONNX_UINT8);
    CONV_FAILS("QLinearConv", CVP_UNSUPPORTED, "elem_type is 1", (void)op);
    POOL_FAILS(CVP_UNSUPPORTED, "elem_type is 2", op.op_type = "AveragePool",
               op.elem_type = CVP_ONNX_UINT8);
    BOTH_FAIL(CVP_UNSUPPORTED, "X has rank 6", op.x = CVP_INTS(1, 1, 5, 5, 5, 5));
    POOL_FAILS(CVP_UNSUPPORTED, "Indices", op.indices = true);
}

#define QUANTIZED_REFUSES(words, ...)                                                              \
    REFUSES("QLinearConv", words, op.elem_type = CVP_ONNX_UINT8, op.x_scale = op.y_scale = 1,      \
            op.w_scale = ONES, op.w_scale_count = 1, __VA_ARGS__)

Test(onnx, errors_of_quantization_name_the_input) {
    static const float zero = 0;
    QUANTIZED_REFUSES("x_scale", op.x_scale = -1);
    QUANTIZED_REFUSES("y_scale", op.y_scale = 0);
    QUANTIZED_REFUSES("w_scale is 0", op.w_scale = &zero);
    QUANTIZED_REFUSES("w_scale has 3", op.w_scale_count = 3);
    QUANTIZED_REFUSES("w_zero_point is NULL", op.w_zero_point_count = 1);
    QUANTIZED_REFUSES("x_zero_point", op.x_zero_point = 256);
    QUANTIZED_REFUSES("y_zero_point", op.y_type = CVP_ONNX_INT8, op.y_zero_point = 128);
    QUANTIZED_REFUSES("ConvInteger has none", op.op_type = "ConvInteger", op.b = CVP_INTS(1));
}
