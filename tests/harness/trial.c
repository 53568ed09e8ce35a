#include "harness/trial.h"

#include "harness/failure.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct field {
    const char *name;
    size_t offset;
    bool per_axis;
    const char *words[12];
} field;

#define AT(member) offsetof(trial, member)
#define LAYOUTS {"first", "last", "blocked"}
static const field operation = {"", AT(op), false, {"conv", "transposed", "average", "max"}};
static const field fields[] = {
    {"size", AT(size), true, {0}},
    {"rank", AT(rank), false, {0}},
    {"batch", AT(batch), false, {0}},
    {"in", AT(in), false, {0}},
    {"out", AT(out), false, {0}},
    {"groups", AT(groups), false, {0}},
    {"kernel", AT(kernel), true, {0}},
    {"stride", AT(stride), true, {0}},
    {"dilation", AT(dilation), true, {0}},
    {"padding", AT(padding), false, {"explicit", "same", "same_lower"}},
    {"before", AT(before), true, {0}},
    {"after", AT(after), true, {0}},
    {"output_pad", AT(output_pad), true, {0}},
    {"ceil", AT(ceil), false, {0}},
    {"count_pad", AT(count_pad), false, {0}},
    {"divisor", AT(divisor), false, {0}},
    {"adaptive", AT(adaptive), true, {0}},
    {"type", AT(type), false, {"f32", "f16", "bf16", "u8", "i8", "i32"}},
    {"dst_type", AT(dst_type), false, {"same", "f32", "f16", "bf16", "u8", "i8", "i32"}},
    {"weight_type", AT(weight_type), false, {"same", "f32", "f16", "bf16", "u8", "i8", "i32"}},
    {"precision", AT(precision), false, {"full", "reduced"}},
    {"zeros", AT(zeros), false, {"symmetric", "shared", "each"}},
    {"order", AT(order), false, {"oi", "io"}},
    {"bias", AT(bias), false, {0}},
    {"residual", AT(residual), false, {"none", "separate", "in_place"}},
    {"activation",
     AT(activation),
     false,
     {"identity", "relu", "clamp", "leaky_relu", "sigmoid", "silu", "hard_swish", "gelu", "prelu",
      "tanh", "hard_sigmoid", "erf"}},
    {"border", AT(border), false, {"zero", "reflect", "edge", "wrap"}},
    {"src", AT(src.layout), false, LAYOUTS},
    {"src_parent", AT(src.parent), false, {0}},
    {"src_first", AT(src.first), false, {0}},
    {"dst", AT(dst.layout), false, LAYOUTS},
    {"dst_parent", AT(dst.parent), false, {0}},
    {"dst_first", AT(dst.first), false, {0}},
    {"shared", AT(shared), false, {0}},
    {"isa", AT(isa), false, {"auto", "simde", "neon", "avx2", "avx512"}},
    {"algorithm", AT(algorithm), false, {0}},
    {"operands", AT(operands), false, {"any", "float32", "bfloat16", "int16", "int8"}},
    {"tile", AT(tile), true, {0}},
    {"data",
     AT(data),
     false,
     {"integers", "zero_mean", "relu_like", "sparse", "heavy_tailed", "constant", "heat_map",
      "spectrogram"}},
    {"filter",
     AT(filter),
     false,
     {"trained", "pruned", "dequantised", "whole", "masked", "laplacian", "box", "shift"}},
    {"scales", AT(scales), false, {0}},
    {"spike", AT(spike), false, {"none", "nan", "inf", "-inf", "1e6", "1e20", "-3e38"}},
    {"spread", AT(spread), false, {"value", "pixel", "channel", "region"}},
    {"placement", AT(placement), false, {"end", "start", "skewed"}},
    {"workers", AT(workers), false, {0}},
    {"seed", AT(seed), false, {0}},
};

static const trial defaults = {.rank = 1,
                               .batch = 1,
                               .in = 1,
                               .out = 1,
                               .groups = 1,
                               .kernel = {1, 1, 1},
                               .stride = {1, 1, 1},
                               .dilation = {1, 1, 1},
                               .workers = 1};

const char *algorithm_name(int64_t algorithm) {
    const bool listed = algorithm > ANY_ALGORITHM && algorithm < MOST_ALGORITHMS;
    return listed ? cvp_conv_algorithm_name((int)algorithm - 1) : nullptr;
}

const char *operands_name(int64_t operands) {
    static const char *const names[] = {nullptr, "float32", "bfloat16", "int16", "int8"};
    return operands >= 0 && operands < OPERAND_KINDS ? names[operands] : nullptr;
}

static const char *word_for(const field *f, int64_t value) {
    if (f->offset == AT(algorithm))
        return algorithm_name(value);
    return value >= 0 && value < (int64_t)COUNT(f->words) ? f->words[value] : nullptr;
}

static int64_t *values_of(trial *t, const field *f) { return (int64_t *)t + f->offset / 8; }

/** Returns how many values `text` holds. */
static int parse_values(const field *f, const char *text, int64_t *values) {
    for (int64_t value = 0; value < MOST_ALGORITHMS; value++) {
        const char *word = word_for(f, value);
        if (word && strcmp(word, text) == 0) {
            *values = value;
            return 1;
        }
    }
    int count = 0;
    char *end = nullptr;
    do {
        const char *start = end ? end + 1 : text;
        values[count++] = strtoll(start, &end, 10);
        require(end > start, "cannot parse \"%s\"", text);
    } while (f->per_axis && count < 3 && *end == 'x');
    require(*end == '\0', "cannot parse \"%s\"", text);
    if (f->per_axis && count == 1)
        values[1] = values[2] = values[0];
    return count;
}

static void set_field(trial *t, const char *name, const char *text) {
    EACH(f, fields) {
        if (strcmp(f->name, name) != 0)
            continue;
        const int count = parse_values(f, text, values_of(t, f));
        if (f->offset == AT(size))
            t->rank = count;
        return;
    }
    const bool pad = strcmp(name, "pad") == 0;
    require(pad || strcmp(name, "layout") == 0, "no field is called \"%s\"", name);
    set_field(t, pad ? "before" : "src", text);
    set_field(t, pad ? "after" : "dst", text);
}

trial parse(const char *format, ...) {
    trial_line line;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);

    trial t = defaults;
    char *rest = nullptr;
    for (char *word = strtok_r(line.text, " ", &rest); word; word = strtok_r(nullptr, " ", &rest)) {
        char *equals = strchr(word, '=');
        if (equals) {
            *equals = '\0';
            set_field(&t, word, equals + 1);
        } else {
            parse_values(&operation, word, &t.op);
        }
    }
    return t;
}

static void append(trial_line *line, const char *before, const field *f, int64_t value) {
    const size_t used = strlen(line->text);
    const char *word = word_for(f, value);
    if (word)
        (void)snprintf(line->text + used, sizeof line->text - used, "%s%s", before, word);
    else
        (void)snprintf(line->text + used, sizeof line->text - used, "%s%" PRId64, before, value);
}

trial_line line_of(const trial *t) {
    const int64_t axes = t->rank >= 1 && t->rank <= 3 ? t->rank : 1;
    trial given = *t, usual = defaults;
    usual.rank = axes;
    trial_line line = {""};
    append(&line, "", &operation, t->op);
    EACH(f, fields) {
        const size_t count = f->per_axis ? (size_t)axes : 1;
        const int64_t *values = values_of(&given, f);
        if (f->offset != AT(size) && memcmp(values, values_of(&usual, f), count * 8) == 0)
            continue;
        char label[32];
        (void)snprintf(label, sizeof label, " %s=", f->name);
        for (size_t i = 0; i < count; i++)
            append(&line, i ? "x" : label, f, values[i]);
    }
    return line;
}

cvp_storage storage_of(trial_storage storage) {
    return (cvp_storage){(cvp_layout)storage.layout, storage.parent, storage.first, 1, 0};
}

#define FOUR(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define SIXTY_FOUR(...) FOUR(FOUR(FOUR(__VA_ARGS__)))
#define AXES(a) {(a)[0], (a)[1], (a)[2]}

static cvp_window window_of(const trial *t) {
    return (cvp_window){AXES(t->kernel),         AXES(t->stride), AXES(t->dilation),
                        (cvp_padding)t->padding, AXES(t->before), AXES(t->after)};
}

/** A value of an 8-bit type that follows from the seed; often the least. */
static int zero_point(const trial *t, int64_t type, int64_t salt) {
    const int64_t turn = (t->seed & 0xffff) * 7 + salt;
    return (type == CVP_I8 ? INT8_MIN : 0) + (turn % 4 == 3 ? 0 : (int)((turn * 53 + 90) % 256));
}

cvp_storage source_storage(const trial *t) {
    /* A convolution's real outputs are near 1, where activations bend. */
    double terms = is_pooling(t) ? 1 : fabs((double)t->in / (double)t->groups);
    for (int axis = 0; axis < 3 && axis < t->rank && !is_pooling(t); axis++)
        terms *= fabs((double)t->kernel[axis]);
    cvp_storage storage = storage_of(t->src);
    storage.scale = (float)(0.01 / sqrt(fmin(fmax(terms, 1), 1e9)));
    storage.zero_point = zero_point(t, t->type, 0);
    return storage;
}

cvp_storage destination_storage(const trial *t) {
    const bool same = is_pooling(t) && t->zeros == SYMMETRIC;
    cvp_storage storage = storage_of(t->dst);
    storage.scale = same ? source_storage(t).scale : 0.023F;
    storage.zero_point = zero_point(t, dst_type_of(t), !same);
    return storage;
}

static void quantize_weights(const trial *t, cvp_conv_desc *desc) {
    static const float scales[] = {SIXTY_FOUR(0.011F, 0.0078125F, 0.02F, 0.013F, 0.005F)};
    static const uint8_t zeros[] = {SIXTY_FOUR(3, 130, 0, 255, 97)}, middle = 128;
    const bool each = t->out <= (int64_t)COUNT(scales);
    desc->weight_scales = scales;
    desc->weight_scale_count = each && t->seed % 3 != 1 ? t->out : 1;
    desc->weight_zero_points = t->zeros == SYMMETRIC ? &middle : zeros;
    desc->weight_zero_point_count = t->zeros == SYMMETRIC           ? weight_type_of(t) == CVP_U8
                                    : each && t->zeros == EACH_ZERO ? t->out
                                                                    : 1;
    desc->residual_scale = 0.009F;
    desc->residual_zero_point = zero_point(t, dst_type_of(t), 2);
}

cvp_conv_desc conv_desc(const trial *t) {
    static const float slopes[] = {SIXTY_FOUR(FOUR(FOUR(0.125F, -0.5F, 2, 0, 0.25F)))};
    cvp_conv_desc desc = {.rank = (int)t->rank,
                          .batch = t->batch,
                          .in_channels = t->in,
                          .out_channels = t->out,
                          .groups = t->groups,
                          .size = AXES(t->size),
                          .window = window_of(t),
                          .transposed = t->op == TRANSPOSED,
                          .output_pad = AXES(t->output_pad),
                          .type = (cvp_type)t->type,
                          .src = source_storage(t),
                          .dst = destination_storage(t),
                          .weight_order = (cvp_weight_order)t->order,
                          .residual = t->residual != NO_RESIDUAL,
                          .activation = {(cvp_activation_kind)t->activation, -0.75f, 1.5f, 0.125f,
                                         t->out <= (int64_t)COUNT(slopes) ? slopes : nullptr},
                          .border = (cvp_border)t->border,
                          .isa = (cvp_isa)t->isa,
                          .algorithm = algorithm_name(t->algorithm),
                          .tile = {(int)t->tile[0], (int)t->tile[1], (int)t->tile[2]},
                          .mixed_types = t->dst_type || t->weight_type,
                          .dst_type = (cvp_type)dst_type_of(t),
                          .weight_type = (cvp_type)weight_type_of(t),
                          .precision = (cvp_precision)t->precision,
                          .operands = operands_name(t->operands)};
    if (is_8_bit(t->type))
        quantize_weights(t, &desc);
    return desc;
}

cvp_pool_desc pool_desc(const trial *t) {
    return (cvp_pool_desc){.rank = (int)t->rank,
                           .kind = (cvp_pool_kind)(t->op - AVERAGE),
                           .batch = t->batch,
                           .channels = t->in,
                           .size = AXES(t->size),
                           .window = window_of(t),
                           .ceil_mode = t->ceil,
                           .count_include_pad = t->count_pad,
                           .divisor_override = t->divisor,
                           .adaptive = t->adaptive[0] != 0,
                           .adaptive_size = AXES(t->adaptive),
                           .type = (cvp_type)t->type,
                           .src = source_storage(t),
                           .dst = destination_storage(t),
                           .isa = (cvp_isa)t->isa,
                           .mixed_types = t->dst_type != 0,
                           .dst_type = (cvp_type)dst_type_of(t)};
}

cvp_shape source_shape(const trial *t) {
    return (cvp_shape){(int)t->rank, t->batch, t->in, AXES(t->size)};
}

cvp_status infer_shape(const trial *t, cvp_shape *shape, cvp_error *error) {
    if (is_pooling(t)) {
        const cvp_pool_desc desc = pool_desc(t);
        return cvp_pool_infer_shape(&desc, shape, error);
    }
    const cvp_conv_desc desc = conv_desc(t);
    return cvp_conv_infer_shape(&desc, shape, error);
}

double trial_work(const trial *t) {
    cvp_shape shape;
    if (infer_shape(t, &shape, nullptr) != CVP_OK)
        return INFINITY;
    double inputs = fmax((double)t->batch, 1), outputs = inputs;
    double taps = is_pooling(t) ? 1 : (double)t->in / (double)t->groups;
    for (int axis = 0; axis < t->rank; axis++) {
        const double size = (double)t->size[axis], kernel = (double)t->kernel[axis];
        inputs *= size;
        outputs *= (double)shape.size[axis];
        if (is_pooling(t) && t->adaptive[0])
            taps *= ceil(size / (double)shape.size[axis]);
        else
            taps *= is_pooling(t) ? fmin(kernel, size) : kernel;
        if (t->border)
            inputs *= 1 + ((double)t->before[axis] + (double)t->after[axis] +
                           kernel * (double)t->dilation[axis]) /
                              size;
    }
    const double elements = inputs * (double)(t->in + t->src.parent + CVP_BLOCK) +
                            outputs * (double)(shape.channels + t->dst.parent + CVP_BLOCK);
    return outputs * (double)shape.channels * taps + 8 * elements;
}
