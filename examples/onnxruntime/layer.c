#include "layer.h"

#include <string.h>

/* Reading an absent attribute gives an error, and leaves the default in place. */
static void optional(OrtStatus *status) { ort->ReleaseStatus(status); }

static OrtStatus *invalid(const char *message) {
    return ort->CreateStatus(ORT_INVALID_ARGUMENT, message);
}

static cvp_ints read_ints(const OrtKernelInfo *info, const char *name) {
    cvp_ints list = {0};
    optional(ort->KernelInfoGetAttributeArray_int64(info, name, NULL, &list.count));
    if (list.count <= CVP_MAX_INTS)
        optional(ort->KernelInfoGetAttributeArray_int64(info, name, list.values, &list.count));
    return list;
}

static float read_float(const OrtKernelInfo *info, const char *name, float value) {
    optional(ort->KernelInfoGetAttribute_float(info, name, &value));
    return value;
}

static cvp_storage read_storage(const OrtKernelInfo *info, const char *name) {
    cvp_ints list = read_ints(info, name);
    return (cvp_storage){list.values[0] ? CVP_BLOCKED : CVP_CHANNELS_FIRST, list.values[1],
                         .first_channel = list.values[2]};
}

static OrtStatus *read_onnx_attributes(const OrtKernelInfo *info, layer *l) {
    cvp_onnx_node *node = &l->onnx;
    *node = cvp_onnx_defaults(l->op_type);
    TRY(ort->KernelInfoGetAttribute_string(info, "op_type", l->op_type,
                                           &(size_t){sizeof l->op_type}));
    optional(ort->KernelInfoGetAttribute_string(info, "auto_pad", l->auto_pad,
                                                &(size_t){sizeof l->auto_pad}));
    if (l->auto_pad[0])
        node->auto_pad = l->auto_pad;
    node->kernel_shape = read_ints(info, "kernel_shape");
    node->strides = read_ints(info, "strides");
    node->dilations = read_ints(info, "dilations");
    node->pads = read_ints(info, "pads");
    node->output_padding = read_ints(info, "output_padding");
    node->output_shape = read_ints(info, "output_shape");
    optional(ort->KernelInfoGetAttribute_int64(info, "group", &node->group));
    optional(ort->KernelInfoGetAttribute_int64(info, "ceil_mode", &node->ceil_mode));
    optional(
        ort->KernelInfoGetAttribute_int64(info, "count_include_pad", &node->count_include_pad));
    return NULL;
}

static OrtStatus *read_activation(const OrtKernelInfo *info, cvp_activation *activation) {
    static const char *const NAMES[] = {
        [CVP_IDENTITY] = "Identity",    [CVP_RELU] = "Relu",       [CVP_CLAMP] = "Clip",
        [CVP_LEAKY_RELU] = "LeakyRelu", [CVP_SIGMOID] = "Sigmoid", [CVP_SILU] = "Swish",
        [CVP_HARD_SWISH] = "HardSwish", [CVP_GELU] = "Gelu"};
    char name[32] = "Identity";
    optional(ort->KernelInfoGetAttribute_string(info, "activation", name, &(size_t){sizeof name}));
    for (size_t kind = 0; kind < sizeof NAMES / sizeof *NAMES; kind++) {
        if (strcmp(name, NAMES[kind]) == 0) {
            *activation =
                (cvp_activation){(cvp_activation_kind)kind, read_float(info, "min", 0),
                                 read_float(info, "max", 0), read_float(info, "alpha", 0)};
            return NULL;
        }
    }
    return invalid("convpool: the activation is unknown");
}

static bool has_input(const OrtKernelInfo *info, size_t index) {
    size_t name_bytes = 0;
    optional(ort->KernelInfo_GetInputName(info, index, NULL, &name_bytes));
    return name_bytes > 1;
}

/* Leaves `data` and `dims` alone if the input is absent. */
static OrtStatus *read_constant(const OrtKernelInfo *info, size_t index, const float **data,
                                cvp_ints *dims) {
    if (!has_input(info, index))
        return NULL;
    int constant = 0;
    const OrtValue *tensor = NULL;
    TRY(ort->KernelInfoGetConstantInput_tensor(info, index, &constant, &tensor));
    if (!constant)
        return invalid("convpool: weights, biases and scales must be constant");
    TRY(ort->GetTensorData(tensor, (const void **)data));
    return tensor_dims(tensor, dims);
}

static OrtStatus *read_norm(const OrtKernelInfo *info, layer *l) {
    cvp_ints scale = {0};
    cvp_ints bias = {0};
    TRY(read_constant(info, IN_NORM_SCALE, &l->norm.scale, &scale));
    TRY(read_constant(info, IN_NORM_BIAS, &l->norm.bias, &bias));
    if (!l->norm.scale)
        return NULL;
    const int64_t *w = l->onnx.w.values;
    int64_t channels = strcmp(l->op_type, "Conv") == 0 ? w[0] : w[1] * l->onnx.group;
    if (scale.count != 1 || bias.count != 1 || scale.values[0] != channels ||
        bias.values[0] != channels)
        return invalid("convpool: a normalisation needs one scale and one bias for each channel");
    cvp_activation_kind kind = l->activation.kind;
    if ((kind != CVP_IDENTITY && kind != CVP_RELU && kind != CVP_LEAKY_RELU) ||
        l->dst.layout != CVP_BLOCKED || l->dst.first_channel % CVP_BLOCK != 0)
        return invalid("convpool: a normalisation takes only Relu or LeakyRelu, and whole blocks");
    l->norm.epsilon = read_float(info, "epsilon", 1e-5F);
    l->norm.slope = kind == CVP_IDENTITY ? 1 : l->activation.slope;
    l->activation.kind = CVP_IDENTITY;
    return NULL;
}

OrtStatus *layer_read(const OrtKernelInfo *info, layer *l) {
    *l = (layer){.src = read_storage(info, "src"),
                 .dst = read_storage(info, "dst"),
                 .residual = has_input(info, IN_RESIDUAL)};
    optional(ort->KernelInfoGetAttribute_int64(info, "channels", &l->channels));
    TRY(read_onnx_attributes(info, l));
    TRY(read_activation(info, &l->activation));
    TRY(read_constant(info, IN_WEIGHTS, &l->weights, &l->onnx.w));
    TRY(read_constant(info, IN_BIAS, &l->bias, &l->onnx.b));
    return read_norm(info, l);
}

OrtStatus *tensor_dims(const OrtValue *tensor, cvp_ints *dims) {
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    const int64_t *values = NULL;
    *dims = (cvp_ints){0};
    TRY(ort->GetTensorElementTypeAndShapeDataReference(tensor, &type, &values, &dims->count));
    if (dims->count < 1 || dims->count > CVP_MAX_INTS)
        return invalid("convpool: a tensor has no axes, or too many");
    memcpy(dims->values, values, dims->count * sizeof *values);
    return NULL;
}
