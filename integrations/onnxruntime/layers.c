/* The rules for convolution and pooling. */
#include "translate.h"

#include <math.h>
#include <string.h>

static bool is(const node *n, const char *op_type) { return strcmp(n->op_type, op_type) == 0; }

static cvp_ints dims_of(const value *v) {
    cvp_ints dims = {v && v->rank > 0 ? (size_t)v->rank : 0, {0}};
    if (v)
        memcpy(dims.values, v->dims, sizeof dims.values);
    return dims;
}

/** The attributes, on an input that any usual window fits. */
static cvp_onnx_node read_attributes(translation *t, const char *op_type, const value *x) {
    static const char *const paddings[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", nullptr};
    const node *n = t->node;
    cvp_onnx_node onnx = cvp_onnx_defaults(op_type);
    onnx.elem_type = x->type;
    onnx.x = dims_of(x);
    for (size_t i = 0; i < onnx.x.count; i++)
        onnx.x.values[i] = i == CHANNELS ? x->dims[i]
                           : i == BATCH  ? 1
                                         : (int64_t)1 << 24 / (x->rank - SPATIAL);
    const int padding = choice_attribute(n, "auto_pad", paddings);
    onnx.auto_pad = padding == UNKNOWN ? "unknown" : paddings[padding];
    onnx.kernel_shape = ints_attribute(n, "kernel_shape");
    onnx.strides = ints_attribute(n, "strides");
    onnx.dilations = ints_attribute(n, "dilations");
    onnx.pads = ints_attribute(n, "pads");
    onnx.output_padding = ints_attribute(n, "output_padding");
    onnx.group = int_attribute(n, "group", 1);
    onnx.ceil_mode = int_attribute(n, "ceil_mode", 0);
    onnx.count_include_pad = int_attribute(n, "count_include_pad", 0);
    onnx.indices = n->output_count > 1 && n->outputs[1];
    if (padding > 0 && onnx.pads.count)
        decline(t, "it has both auto_pad and pads");
    if (ints_attribute(n, "output_shape").count)
        decline(t, "it has an output_shape, which the runtime reads in its own way");
    return onnx;
}

static void check_same_padding(translation *t, const cvp_window *window, int rank) {
    for (int i = 0; i < rank && window->padding != CVP_PAD_EXPLICIT; i++)
        if (window->dilation[i] > 1 || window->stride[i] > window->kernel[i] + 1)
            decline(t, "the runtime pads \"same\" in its own way with this stride or dilation");
}

static bool is_finite(const void *data, cvp_type type, int64_t count) {
    const uint16_t exponent = type == CVP_F16 ? 0x7c00 : 0x7f80;
    int strays = 0;
    for (int64_t i = 0; i < count && type == CVP_F32; i++)
        strays |= !(fabsf(((const float *)data)[i]) < INFINITY);
    for (int64_t i = 0; i < count && (type == CVP_F16 || type == CVP_BF16); i++)
        strays |= (((const uint16_t *)data)[i] & exponent) == exponent;
    return !strays;
}

/** A constant, perhaps behind a DequantizeLinear; or integer weights with their other inputs. */
typedef struct parameter {
    const value *tensor, *scales, *zero_points;
    int64_t axis;
} parameter;

static parameter read_parameter(translation *t, const value *v) {
    node *dequantize = made_by(v, "DequantizeLinear");
    parameter p = {.tensor = v};
    if (dequantize && v->readers == 1 && int_attribute(dequantize, "block_size", 0) == 0) {
        p = (parameter){dequantize->inputs[0], dequantize->inputs[1], input_of(dequantize, 2),
                        int_attribute(dequantize, "axis", 1)};
        p.axis += p.axis < 0 ? p.tensor->rank : 0;
        t->covered[t->covered_count++] = dequantize;
    }
    if (v && (!p.tensor->data || (p.scales && !p.scales->data) ||
              (p.zero_points && !p.zero_points->data)))
        decline(t, "its weights or bias are not constant");
    else if (p.scales && p.scales->count != 1 &&
             (p.axis < 0 || p.axis >= p.tensor->rank || p.scales->count != p.tensor->dims[p.axis]))
        decline(t, "the scales of its weights or bias fit no axis");
    else if (p.zero_points && p.scales && p.zero_points->count != p.scales->count)
        decline(t, "its weights or bias have more scales than zero points");
    return p;
}

static int32_t integer_at(const value *v, int64_t i) {
    return v->type == CVP_ONNX_INT8    ? ((const int8_t *)v->data)[i]
           : v->type == CVP_ONNX_UINT8 ? ((const uint8_t *)v->data)[i]
                                       : ((const int32_t *)v->data)[i];
}

static const float *real_values(translation *t, parameter p) {
    if (!p.scales)
        return constant_floats(t, p.tensor);
    const float *scales = constant_floats(t, p.scales);
    if (type_of(t, p.tensor) <= CVP_BF16)
        decline(t, "its weights or bias are dequantised from a float type");
    float *values = take(t, p.tensor->count, sizeof *values);
    int64_t inner = 1;
    for (int64_t i = p.axis + 1; i < p.tensor->rank && p.scales->count > 1; i++)
        inner *= p.tensor->dims[i];
    for (int64_t i = 0; values && i < p.tensor->count; i++) {
        const int64_t k = i / inner % p.scales->count;
        values[i] = (float)((int64_t)integer_at(p.tensor, i) -
                            (p.zero_points ? integer_at(p.zero_points, k) : 0)) *
                    scales[k];
    }
    return values;
}

static const void *keep_weights(translation *t, const value *w) {
    const cvp_type type = type_of(t, w);
    const size_t element = type == CVP_F32 ? 4 : type <= CVP_BF16 ? 2 : 1;
    void *copy = t->copies_weights ? take(t, w->count, element) : nullptr;
    return copy ? memcpy(copy, w->data, (size_t)w->count * element) : w->data;
}

/** Fills in `conv->desc`; `quantized` has the scales and zero points of x and y. */
static void describe(translation *t, const char *op_type, value *x, parameter w, const value *bias,
                     cvp_onnx_node quantized, cvp_conv_node *conv) {
    const bool transposed = is(t->node, "ConvTranspose");
    if (t->failed || w.tensor->rank <= SPATIAL) {
        decline(t, "its weights have no spatial axis");
        return;
    }
    learn(x, w.tensor->rank,
          transposed ? w.tensor->dims[0] : w.tensor->dims[1] * int_attribute(t->node, "group", 1));
    if (x->rank != w.tensor->rank) {
        decline(t, "its input and weights differ in rank");
        return;
    }
    cvp_onnx_node onnx = read_attributes(t, op_type, x);
    onnx.w = dims_of(w.tensor);
    onnx.b = dims_of(bias);
    onnx.w_type = w.tensor->type;
    onnx.x_scale = quantized.x_scale;
    onnx.x_zero_point = quantized.x_zero_point;
    onnx.y_type = quantized.y_type;
    onnx.y_scale = quantized.y_scale;
    onnx.y_zero_point = quantized.y_zero_point;
    onnx.w_scale = constant_floats(t, w.scales);
    onnx.w_scale_count = w.scales ? w.scales->count : 0;
    onnx.w_zero_point = w.zero_points ? w.zero_points->data : nullptr;
    onnx.w_zero_point_count = w.zero_points ? w.zero_points->count : 0;
    t->failed = t->failed || cvp_onnx_describe_conv(&onnx, &conv->desc, &t->reason) != CVP_OK;
    const cvp_window *window = &conv->desc.window;
    check_same_padding(t, window, conv->desc.rank);
    for (int i = 0; i < conv->desc.rank && transposed && window->padding != CVP_PAD_EXPLICIT; i++)
        if (window->stride[i] > window->kernel[i] || conv->desc.output_pad[i])
            decline(t,
                    "the runtime pads \"same\" in its own way with this stride or output_padding");
}

static cvp_value add_conv(translation *t, cvp_conv_node conv, value *x, cvp_value zero_point) {
    const cvp_value inputs[] = {operand(t, x), zero_point};
    return add_node(t, (cvp_node){.kind = CVP_NODE_CONV, .conv = conv}, 1 + (zero_point != UNKNOWN),
                    inputs);
}

static cvp_value assign_conv(translation *t, cvp_value y, const value *x,
                             const cvp_conv_node *conv) {
    return assign(t, t->node->outputs[0], y, x, conv->desc.out_channels);
}

static cvp_value real_conv(translation *t, parameter w, parameter bias) {
    value *x = t->node->inputs[0];
    cvp_conv_node conv = {};
    describe(t, t->node->op_type, x, w, bias.tensor, (cvp_onnx_node){}, &conv);
    if (t->failed)
        return UNKNOWN;
    const bool plain = !w.scales && !bias.scales;
    conv.weights = plain ? keep_weights(t, w.tensor) : real_values(t, w);
    conv.bias = !bias.tensor ? nullptr : plain ? bias.tensor->data : real_values(t, bias);
    conv.desc.type = plain ? conv.desc.type : CVP_F32;
    if (t->trial && !t->failed && !is_finite(conv.weights, conv.desc.type, w.tensor->count))
        decline(t, "its weights are not finite");
    return assign_conv(t, add_conv(t, conv, x, UNKNOWN), x, &conv);
}

/** Whether a bias counts in the steps of the sums. */
static bool joins_sums(translation *t, parameter bias, const cvp_conv_desc *desc) {
    const float *scales = bias.tensor->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32
                              ? constant_floats(t, bias.scales)
                              : nullptr;
    for (int64_t c = 0; scales && c < desc->out_channels; c++) {
        const int64_t k = c % bias.scales->count;
        const float step = desc->src.scale * desc->weight_scales[c % desc->weight_scale_count];
        if (!(fabsf(scales[k] - step) <= 1e-6F * step) ||
            (bias.zero_points && integer_at(bias.zero_points, k)))
            return false;
    }
    return scales;
}

/** A Conv between DequantizeLinear nodes sums their integers. */
static cvp_value dequantized_conv(translation *t, const node *source, parameter w, parameter bias) {
    const cvp_quantize_node q = read_coding(t, source, 1);
    cvp_conv_node conv = {};
    describe(t, "QLinearConv", source->inputs[0], w, bias.tensor,
             (cvp_onnx_node){.x_scale = q.scale, .x_zero_point = q.zero_point, .y_scale = 1},
             &conv);
    if (t->failed)
        return UNKNOWN;
    conv.desc.dst_type = CVP_F32;
    conv.weights = keep_weights(t, w.tensor);
    conv.bias = bias.tensor && joins_sums(t, bias, &conv.desc) ? bias.tensor->data : nullptr;
    cvp_value y = add_conv(t, conv, source->inputs[0], UNKNOWN);
    if (bias.tensor && !conv.bias)
        y = UNARY(t, y, AFFINE,
                  .affine = {.shifts = real_values(t, bias), .count = conv.desc.out_channels});
    return assign_conv(t, y, source->inputs[0], &conv);
}

static cvp_value integer_conv(translation *t) {
    const node *n = t->node;
    const bool scaled = is(n, "QLinearConv");
    const parameter w = {n->inputs[scaled ? 3 : 1], scaled ? input_of(n, 4) : nullptr,
                         input_of(n, scaled ? 5 : 3), 0};
    const value *bias = scaled ? input_of(n, 8) : nullptr;
    if (!w.tensor->data || (w.zero_points && !w.zero_points->data) || (bias && !bias->data))
        return decline(t, "its weights or bias are not constant");
    cvp_onnx_node quantized = {};
    cvp_value zero_point = UNKNOWN;
    value *given = input_of(n, 2);
    if (scaled) {
        const cvp_quantize_node x = read_coding(t, n, 1), y = read_coding(t, n, 6);
        quantized = (cvp_onnx_node){.y_type = n->inputs[7]->type,
                                    .x_scale = x.scale,
                                    .y_scale = y.scale,
                                    .x_zero_point = x.zero_point,
                                    .y_zero_point = y.zero_point};
    } else if (given && given->data && given->count == 1) {
        quantized.x_zero_point = integer_at(given, 0);
    } else if (given) {
        zero_point = scalar_operand(t, given);
    }
    cvp_conv_node conv = {.weights = keep_weights(t, w.tensor),
                          .bias = bias ? bias->data : nullptr};
    describe(t, n->op_type, n->inputs[0], w, bias, quantized, &conv);
    return assign_conv(t, add_conv(t, conv, n->inputs[0], zero_point), n->inputs[0], &conv);
}

static bool is_8_bit(const value *v) {
    return v->type == CVP_ONNX_INT8 || v->type == CVP_ONNX_UINT8;
}

cvp_value convolution(translation *t) {
    const node *n = t->node;
    if (is(n, "QLinearConv") || is(n, "ConvInteger"))
        return integer_conv(t);
    const parameter w = read_parameter(t, n->inputs[1]), bias = read_parameter(t, input_of(n, 2));
    const node *source = made_by(n->inputs[0], "DequantizeLinear");
    const bool integers = !t->failed && is(n, "Conv") && source && source->taken && w.scales &&
                          is_8_bit(w.tensor) && (w.scales->count == 1 || w.axis == 0);
    return integers ? dequantized_conv(t, source, w, bias) : real_conv(t, w, bias);
}

/** Where the runtime's kernels, or some of them, differ from the ONNX text. */
static void check_pool(translation *t, const cvp_pool_desc *pool) {
    const cvp_window *w = &pool->window;
    const bool average = pool->kind == CVP_POOL_AVERAGE;
    check_same_padding(t, w, pool->rank);
    for (int i = 0; i < pool->rank; i++) {
        const bool same = w->padding != CVP_PAD_EXPLICIT;
        if (w->pad_before[i] >= w->kernel[i] || w->pad_after[i] >= w->kernel[i] ||
            (same && w->stride[i] > w->kernel[i]))
            decline(t, "a pad or stride is longer than the runtime expects of this kernel");
        if (average && pool->count_include_pad &&
            (pool->ceil_mode || same || w->pad_before[i] != w->pad_after[i] ||
             (t->node->version >= 19 && w->pad_before[i] != w->pad_before[0])))
            decline(t, "the runtime counts these pads in its own way");
        if (w->dilation[i] > 1 && (w->pad_before[i] || w->pad_after[i]))
            decline(t,
                    "a dilated window may hold only padding, where the runtime has its own result");
        if (pool->ceil_mode && same)
            decline(t, "it has both ceil_mode and auto_pad");
    }
}

cvp_value pooling(translation *t) {
    const cvp_value x = argument(t, 0);
    if (t->failed)
        return UNKNOWN;
    const cvp_onnx_node onnx = read_attributes(t, t->node->op_type, t->node->inputs[0]);
    cvp_pool_desc pool = {};
    t->failed = t->failed || cvp_onnx_describe_pool(&onnx, &pool, &t->reason) != CVP_OK;
    check_pool(t, &pool);
    /* Before opset 19, the runtime counts all of a window, even one longer than its input. */
    for (int i = 0; i < pool.rank && pool.count_include_pad && t->node->version < 19; i++)
        pool.divisor_override = cvp_times(i ? pool.divisor_override : 1, pool.window.kernel[i]);
    return UNARY(t, x, POOL, .pool = pool);
}

static cvp_value global_mean(translation *t, cvp_value x) {
    cvp_pool_desc pool = cvp_pool_defaults(t->node->inputs[0]->rank - SPATIAL, CVP_POOL_AVERAGE);
    pool.adaptive = true;
    return UNARY(t, x, POOL, .pool = pool);
}

cvp_value reduce_mean(translation *t) {
    const node *n = t->node;
    const int rank = n->inputs[0]->rank;
    const cvp_ints axes =
        n->version < 18 ? ints_attribute(n, "axes") : constant_ints(t, input_of(n, 1));
    int reduced = 0;
    for (size_t i = 0; i < axes.count && i < CVP_MAX_INTS; i++)
        reduced |= 1 << ((axes.values[i] + (axes.values[i] < 0 ? rank : 0)) & 15);
    if (rank <= SPATIAL || reduced != (1 << rank) - (1 << SPATIAL) ||
        !int_attribute(n, "keepdims", 1))
        return decline(t, "it is no global pooling");
    return global_mean(t, argument(t, 0));
}

cvp_value quantized_mean(translation *t) {
    if (int_attribute(t->node, "channels_last", 0))
        return decline(t, "it is channels last");
    const cvp_value x =
        UNARY(t, argument(t, 0), DEQUANTIZE, .quantize = read_coding(t, t->node, 1));
    return UNARY(t, global_mean(t, x), QUANTIZE, .quantize = read_coding(t, t->node, 3));
}
