/* The rules for arithmetic, activations, normalisations and quantisation. */
#include "translate.h"

#include <float.h>
#include <math.h>
#include <string.h>

static cvp_value binary(translation *t, cvp_node_kind kind, cvp_value a, cvp_value b) {
    return add_node(t, (cvp_node){.kind = kind}, 2, (cvp_value[]){a, b});
}

static cvp_value scalars(translation *t, cvp_value x, float scale, float shift) {
    return UNARY(t, x, AFFINE, .affine = {&scale, &shift, .count = 1});
}

static cvp_value activate(translation *t, cvp_value x, cvp_activation activation) {
    return UNARY(t, x, ACTIVATION, .activation = activation);
}

/** A constant that broadcasts onto `x` as one value for each channel. */
static float *per_channel(translation *t, const value *constant, const value *x) {
    const float *given = constant_floats(t, constant);
    const int64_t channels = x->dims[CHANNELS];
    const int axis = constant->rank - x->rank + CHANNELS;
    if (constant->rank > x->rank ||
        (constant->count != 1 &&
         (axis < 0 || constant->dims[axis] != channels || constant->count != channels)))
        decline(t, "its constant is neither a scalar nor one value for each channel");
    float *values = take(t, channels, sizeof *values);
    for (int64_t c = 0; values && c < channels; c++)
        values[c] = given[c % constant->count];
    return values;
}

static cvp_value with_constant(translation *t, int operation, int side) {
    const value *tensor = t->node->inputs[!side];
    cvp_value x = argument(t, !side);
    float *values = t->failed ? nullptr : per_channel(t, t->node->inputs[side], tensor);
    if (operation == '/' && side == 0)
        decline(t, "it divides by a tensor");
    if (t->failed)
        return UNKNOWN;
    const int64_t channels = tensor->dims[CHANNELS];
    for (int64_t c = 0; c < channels && side == 1; c++)
        values[c] = operation == '-' ? -values[c] : operation == '/' ? 1 / values[c] : values[c];
    if (operation == '-' && side == 0)
        x = scalars(t, x, -1, 0);
    const bool scales = operation == '*' || operation == '/';
    x = UNARY(t, x, AFFINE,
              .affine = {scales ? values : nullptr, scales ? nullptr : values, .count = channels});
    return assign(t, t->node->outputs[0], x, tensor, channels);
}

cvp_value arithmetic(translation *t) {
    const node *n = t->node;
    const int operation = strcmp(n->op_type, "Sub") == 0 ? '-'
                          : n->op_type[0] == 'M'         ? '*'
                          : n->op_type[0] == 'D'         ? '/'
                                                         : '+';
    if (n->version < 7)
        return decline(t, "it broadcasts by the rules before opset 7");
    if (n->input_count == 2 && (n->inputs[0]->data || n->inputs[1]->data))
        return with_constant(t, operation, n->inputs[1]->data != nullptr);
    if (operation == '/')
        return decline(t, "it divides by a tensor");
    cvp_value x = argument(t, 0);
    int64_t channels = n->inputs[0]->dims[CHANNELS];
    for (size_t i = 1; i < n->input_count; i++) {
        const cvp_value y = argument(t, i);
        x = binary(t, operation == '*' ? CVP_NODE_MULTIPLY : CVP_NODE_ADD, x,
                   operation == '-' ? scalars(t, y, -1, 0) : y);
        channels = cvp_max(channels, n->inputs[i]->dims[CHANNELS]);
    }
    return assign(t, n->outputs[0], x, n->inputs[0], channels);
}

cvp_value power(translation *t) {
    const value *given = t->node->inputs[1];
    const float exponent = constant_float(t, given, 0);
    if ((exponent != 2 && exponent != 3) || given->rank > SPATIAL)
        return decline(t, "it is no square or cube");
    const cvp_value x = argument(t, 0), square = binary(t, CVP_NODE_MULTIPLY, x, x);
    return exponent == 2 ? square : binary(t, CVP_NODE_MULTIPLY, square, x);
}

cvp_value negation(translation *t) { return scalars(t, argument(t, 0), -1, -0.F); }

/** Values stay float32 until they leave the graph. */
cvp_value cast(translation *t) {
    if (type_of(t, t->node->inputs[0]) > CVP_BF16 || type_of(t, t->node->outputs[0]) > CVP_BF16)
        return decline(t, "it is not between float types");
    return argument(t, 0);
}

cvp_value activation(translation *t) {
    static const struct {
        const char *op_type;
        cvp_activation_kind kind;
    } kinds[] = {{"Relu", CVP_RELU},       {"LeakyRelu", CVP_LEAKY_RELU},
                 {"Sigmoid", CVP_SIGMOID}, {"Tanh", CVP_TANH},
                 {"Erf", CVP_ERF},         {"HardSwish", CVP_HARD_SWISH}};
    size_t i = 0;
    while (strcmp(kinds[i].op_type, t->node->op_type) != 0)
        i++;
    return activate(
        t, argument(t, 0),
        (cvp_activation){kinds[i].kind, .slope = float_attribute(t->node, "alpha", 0.01F)});
}

/** A bound that is left out is the largest finite value. */
cvp_value clip(translation *t) {
    const node *n = t->node;
    const float least = constant_float(t, input_of(n, 1), float_attribute(n, "min", -FLT_MAX)),
                most = constant_float(t, input_of(n, 2), float_attribute(n, "max", FLT_MAX));
    return activate(t, argument(t, 0), (cvp_activation){CVP_CLAMP, .min = least, .max = most});
}

cvp_value prelu(translation *t) {
    const cvp_value x = argument(t, 0);
    const float *slopes =
        t->failed ? nullptr : per_channel(t, t->node->inputs[1], t->node->inputs[0]);
    return activate(t, x, (cvp_activation){CVP_PRELU, .slopes = slopes});
}

cvp_value hard_sigmoid(translation *t) {
    const float slope = float_attribute(t->node, "alpha", 0.2F),
                shift = float_attribute(t->node, "beta", 0.5F);
    if (shift == 0.5F)
        return activate(t, argument(t, 0), (cvp_activation){CVP_HARD_SIGMOID, .slope = slope});
    return activate(t, scalars(t, argument(t, 0), slope, shift),
                    (cvp_activation){CVP_CLAMP, .min = 0, .max = 1});
}

cvp_value gelu(translation *t) {
    const cvp_value x = argument(t, 0);
    if (choice_attribute(t->node, "approximate", (const char *[]){"none", nullptr}) == 0)
        return activate(t, x, (cvp_activation){.kind = CVP_GELU});
    /* (1 + tanh(u)) / 2 is the sigmoid of 2 u. */
    const float twice = 1.59576912F;
    const cvp_value factor =
        scalars(t, binary(t, CVP_NODE_MULTIPLY, x, x), 0.044715F * twice, twice);
    return binary(
        t, CVP_NODE_MULTIPLY,
        activate(t, binary(t, CVP_NODE_MULTIPLY, factor, x), (cvp_activation){.kind = CVP_SIGMOID}),
        x);
}

/** Input `index` of the node, whose `count` values each stand for a run of `channels`. */
static const float *spread(translation *t, size_t index, int64_t count, int64_t channels) {
    const value *v = t->node->inputs[index];
    const float *given = constant_floats(t, v);
    if (v->count != count || count < 1 || channels % count)
        decline(t, "a parameter does not match its channels or groups");
    float *values = take(t, channels, sizeof *values);
    for (int64_t c = 0; values && c < channels; c++)
        values[c] = given[c / (channels / count)];
    return values;
}

static cvp_affine_node read_norm(translation *t, int64_t count, int64_t channels, int64_t groups) {
    return (cvp_affine_node){
        spread(t, 1, count, channels), spread(t, 2, count, channels), .count = channels,
        .epsilon = float_attribute(t->node, "epsilon", 1e-5F), .groups = groups};
}

cvp_value batch_norm(translation *t) {
    const node *n = t->node;
    if (n->output_count > 1 || int_attribute(n, "training_mode", 0) ||
        !int_attribute(n, "spatial", 1))
        return decline(t, "it is not in inference mode");
    const cvp_value x = argument(t, 0);
    const int64_t channels = n->inputs[0]->dims[CHANNELS];
    cvp_affine_node norm = read_norm(t, channels, channels, 1);
    norm.means = spread(t, 3, channels, channels);
    norm.variances = spread(t, 4, channels, channels);
    return UNARY(t, x, BATCH_NORM, .affine = norm);
}

cvp_value group_norm(translation *t) {
    const cvp_value x = argument(t, 0);
    const int64_t channels = t->node->inputs[0]->dims[CHANNELS],
                  groups = int_attribute(t->node, "num_groups", 0);
    return UNARY(t, x, GROUP_NORM,
                 .affine =
                     read_norm(t, t->node->version < 21 ? groups : channels, channels, groups));
}

static bool holds(const value *v, int rank, const int64_t *values) {
    return v->data && v->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 && v->count == rank &&
           memcmp(v->data, values, (size_t)rank * sizeof *values) == 0;
}

/**
 * Exporters spell a group normalisation as one of instances, between a Reshape to [batch, groups,
 * the rest] and one back. Gives the tensor before them, and covers them; or NULL.
 */
static value *find_grouped(translation *t, int64_t groups) {
    const node *n = t->node;
    node *to = made_by(n->inputs[0], "Reshape"), *back = n->outputs[0]->last_reader;
    if (!to || !back || n->inputs[0]->readers != 1 || n->outputs[0]->readers != 1 ||
        !made_by(back->outputs[0], "Reshape") || to->input_count != 2 ||
        back->inputs[0] != n->outputs[0])
        return nullptr;
    value *x = to->inputs[0];
    node *shape = made_by(back->inputs[1], "Shape");
    bool fixed = x->rank > SPATIAL;
    int64_t elements = 1;
    for (int i = CHANNELS; i < x->rank; i++) {
        fixed &= x->dims[i] > 0;
        elements *= x->dims[i];
    }
    const int64_t batch = x->dims[BATCH] > 0 ? x->dims[BATCH] : 0;
    const bool gathers =
        (holds(to->inputs[1], 3, (int64_t[]){0, groups, -1}) &&
         !int_attribute(to, "allowzero", 0)) ||
        (batch && holds(to->inputs[1], 3, (int64_t[]){batch, groups, -1})) ||
        (batch && fixed && holds(to->inputs[1], 3, (int64_t[]){batch, groups, elements / groups}));
    const bool restores = shape ? shape->inputs[0] == x && back->inputs[1]->readers == 1 &&
                                      !int_attribute(shape, "start", 0) &&
                                      int_attribute(shape, "end", x->rank) >= x->rank
                                : fixed && batch && holds(back->inputs[1], x->rank, x->dims);
    if (!gathers || !restores || x->rank <= SPATIAL || x->dims[CHANNELS] < 1 ||
        x->dims[CHANNELS] % groups)
        return nullptr;
    memcpy(t->covered, (node *[]){to, back, shape}, 3 * sizeof(void *));
    t->covered_count = shape ? 3 : 2;
    return x;
}

cvp_value instance_norm(translation *t) {
    const int64_t groups = cvp_max(t->node->inputs[1]->count, 1);
    value *grouped = find_grouped(t, groups), *x = grouped ? grouped : t->node->inputs[0];
    const cvp_value source = operand(t, x);
    const int64_t channels = x->dims[CHANNELS];
    const cvp_value y =
        UNARY(t, source, GROUP_NORM, .affine = read_norm(t, groups, channels, groups));
    return assign(t, (grouped ? t->covered[1] : t->node)->outputs[0], y, x, channels);
}

static void check_plain_coding(translation *t) {
    if (t->node->inputs[1]->type != CVP_ONNX_FLOAT || int_attribute(t->node, "block_size", 0))
        decline(t, "its scale is not one float32");
}

cvp_value quantize(translation *t) {
    check_plain_coding(t);
    cvp_quantize_node q = read_coding(t, t->node, 1);
    q.type = type_of(t, t->node->outputs[0]);
    return UNARY(t, argument(t, 0), QUANTIZE, .quantize = q);
}

cvp_value dequantize(translation *t) {
    const cvp_value x = argument(t, 0);
    check_plain_coding(t);
    return UNARY(t, x, DEQUANTIZE, .quantize = read_coding(t, t->node, 1));
}

cvp_value quantized_arithmetic(translation *t) {
    const node *n = t->node;
    const cvp_value a = UNARY(t, argument(t, 0), DEQUANTIZE, .quantize = read_coding(t, n, 1)),
                    b = UNARY(t, argument(t, 3), DEQUANTIZE, .quantize = read_coding(t, n, 4));
    cvp_quantize_node q = read_coding(t, n, 6);
    q.type = type_of(t, n->inputs[0]);
    const cvp_value y =
        binary(t, strcmp(n->op_type, "QLinearAdd") == 0 ? CVP_NODE_ADD : CVP_NODE_MULTIPLY, a, b);
    return assign(t, n->outputs[0], UNARY(t, y, QUANTIZE, .quantize = q), n->inputs[0],
                  cvp_max(n->inputs[0]->dims[CHANNELS], n->inputs[3]->dims[CHANNELS]));
}
