#include "translate.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/** With the last version of each operator that its rule was written for. */
static const struct {
    const char *domain, *op_type;
    int last_version;
    rule *rule;
} rules[] = {
    {"", "Conv", 22, convolution},
    {"", "ConvTranspose", 22, convolution},
    {"", "QLinearConv", 10, convolution},
    {"", "ConvInteger", 10, convolution},
    {"", "MaxPool", 22, pooling},
    {"", "AveragePool", 22, pooling},
    {"", "GlobalMaxPool", 22, pooling},
    {"", "GlobalAveragePool", 22, pooling},
    {"", "ReduceMean", 18, reduce_mean},
    {"", "Add", 14, arithmetic},
    {"", "Sum", 13, arithmetic},
    {"", "Sub", 14, arithmetic},
    {"", "Mul", 14, arithmetic},
    {"", "Div", 14, arithmetic},
    {"", "Pow", 15, power},
    {"", "Neg", 13, negation},
    {"", "Cast", 25, cast},
    {"", "Relu", 14, activation},
    {"", "LeakyRelu", 16, activation},
    {"", "Sigmoid", 13, activation},
    {"", "Tanh", 13, activation},
    {"", "Erf", 13, activation},
    {"", "HardSwish", 22, activation},
    {"", "HardSigmoid", 22, hard_sigmoid},
    {"", "Clip", 13, clip},
    {"", "PRelu", 16, prelu},
    {"", "Gelu", 20, gelu},
    {"com.microsoft", "Gelu", 1, gelu},
    {"", "BatchNormalization", 15, batch_norm},
    {"", "InstanceNormalization", 22, instance_norm},
    {"", "GroupNormalization", 21, group_norm},
    {"", "Resize", 19, resize},
    {"", "Upsample", 9, resize},
    {"", "Pad", 25, pad},
    {"", "Concat", 13, concat},
    {"", "Split", 18, split},
    {"", "Slice", 13, slice},
    {"", "DepthToSpace", 13, depth_to_space},
    {"", "QuantizeLinear", 25, quantize},
    {"", "DequantizeLinear", 25, dequantize},
    {"com.microsoft", "QLinearAdd", 1, quantized_arithmetic},
    {"com.microsoft", "QLinearMul", 1, quantized_arithmetic},
    {"com.microsoft", "QLinearGlobalAveragePool", 1, quantized_mean},
};

bool translate(translation *t, node *n) {
    t->node = n;
    t->failed = false;
    t->covered_count = 0;
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (strcmp(n->op_type, rules[i].op_type) != 0 || strcmp(n->domain, rules[i].domain) != 0)
            continue;
        if (n->version > rules[i].last_version)
            decline(t, "its version, %d, is newer than convpool", n->version);
        const cvp_value result = t->failed ? UNKNOWN : rules[i].rule(t);
        if (result != UNKNOWN)
            assign(t, n->outputs[0], result, n->inputs[0], n->inputs[0]->dims[CHANNELS]);
        return !t->failed;
    }
    decline(t, "convpool has no such operator");
    return false;
}

bool translate_output(translation *t, const value *v) {
    t->failed = false;
    return UNARY(t, v->translated, OUTPUT, .port.type = type_of(t, v)) != UNKNOWN;
}

cvp_value decline(translation *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!t->failed)
        (void)vsnprintf(t->reason.message, sizeof t->reason.message, format, arguments);
    va_end(arguments);
    t->failed = true;
    return UNKNOWN;
}

cvp_value add_node(translation *t, cvp_node added, int count, const cvp_value *inputs) {
    cvp_value result = UNKNOWN;
    added.inputs = inputs;
    added.input_count = count;
    t->failed = t->failed || cvp_graph_add(t->graph, &added, &result, &t->reason) != CVP_OK;
    return result;
}

void *take(translation *t, int64_t count, size_t item_bytes) {
    void *items = t->failed ? nullptr : cvp_heap_take(t->heap, count, item_bytes);
    if (!items)
        decline(t, "out of memory");
    return items;
}

cvp_type type_of(translation *t, const value *v) {
    switch (v->type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return CVP_F32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return CVP_F16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return CVP_BF16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return CVP_U8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return CVP_I8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return CVP_I32;
    default: decline(t, "a tensor has type %d, which convpool lacks", v->type); return CVP_F32;
    }
}

static cvp_value add_input(translation *t, value *v, int rank, int64_t channels) {
    const cvp_port_node port = {type_of(t, v), CVP_CHANNELS_FIRST, rank, channels};
    v->translated = add_node(t, (cvp_node){.kind = CVP_NODE_INPUT, .port = port}, 0, nullptr);
    if (v->translated != UNKNOWN)
        t->inputs[t->input_count++] = v;
    return v->translated;
}

cvp_value operand(translation *t, value *v) {
    if (!v || v->data)
        return decline(t, "it works on a constant");
    if (v->rank == UNKNOWN)
        return decline(t, "the rank of an input is not known");
    if (v->rank <= SPATIAL || v->rank > SPATIAL + CVP_MAX_RANK)
        return decline(t, "an input has rank %d, not 3 to 5", v->rank);
    if (v->dims[CHANNELS] < 1)
        return decline(t, "the channels of an input are not known");
    return v->translated != UNKNOWN ? v->translated
                                    : add_input(t, v, v->rank - SPATIAL, v->dims[CHANNELS]);
}

cvp_value argument(translation *t, size_t index) { return operand(t, input_of(t->node, index)); }

cvp_value scalar_operand(translation *t, value *v) {
    if (v->rank != 0 && (v->rank != 1 || v->dims[0] != 1))
        return decline(t, "a zero point is not known to be a scalar");
    return v->translated != UNKNOWN ? v->translated : add_input(t, v, 1, 1);
}

void learn(value *v, int rank, int64_t channels) {
    for (int i = 0; v->rank == UNKNOWN && i < rank; i++)
        v->dims[i] = UNKNOWN;
    v->rank = v->rank == UNKNOWN ? rank : v->rank;
    if (v->rank > SPATIAL && v->dims[CHANNELS] < 1)
        v->dims[CHANNELS] = channels;
}

cvp_value assign(translation *t, value *v, cvp_value x, const value *like, int64_t channels) {
    if (!t->failed && v) {
        v->translated = x;
        learn(v, like->rank, channels);
    }
    return UNKNOWN;
}

const float *constant_floats(translation *t, const value *v) {
    if (!v)
        return nullptr;
    const cvp_type type = type_of(t, v);
    if (!v->data || v->count == 0 || type > CVP_BF16)
        decline(t, "a parameter is not a constant of a float type");
    float *floats = take(t, v->count, sizeof *floats);
    if (floats)
        cvp_tensor_convert(&(cvp_shape){1, 1, 1, {v->count}}, v->data, type, (cvp_storage){},
                           floats, CVP_F32, (cvp_storage){}, nullptr, nullptr);
    return floats;
}

float constant_float(translation *t, const value *v, float absent) {
    if (v && v->data && v->count != 1)
        decline(t, "a parameter has %lld values, not one", (long long)v->count);
    const float *floats = constant_floats(t, v);
    return floats ? *floats : absent;
}

cvp_ints constant_ints(translation *t, const value *v) {
    cvp_ints list = {};
    if (v &&
        (!v->data || v->type != ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 || v->count > CVP_MAX_INTS))
        decline(t, "a list of sizes or axes is not a short int64 constant");
    else if (v)
        memcpy(list.values, v->data, (list.count = (size_t)v->count) * sizeof *list.values);
    return list;
}

cvp_quantize_node read_coding(translation *t, const node *n, size_t first) {
    cvp_quantize_node q = {CVP_U8, .scale = constant_float(t, input_of(n, first), 0)};
    const value *zero = input_of(n, first + 1);
    if (t->failed || !zero)
        return q;
    q.type = type_of(t, zero);
    if (!zero->data || zero->count != 1 || (q.type != CVP_U8 && q.type != CVP_I8))
        decline(t, "a zero point is not one 8-bit constant");
    else
        q.zero_point =
            q.type == CVP_I8 ? *(const int8_t *)zero->data : *(const uint8_t *)zero->data;
    return q;
}
