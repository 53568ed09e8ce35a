#include "compare/layer.h"

#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct arguments {
    int count;
    char **words;
} arguments;

static const char *text(arguments given, const char *name) {
    size_t length = strlen(name);
    for (int i = 0; i < given.count; i++)
        if (strncmp(given.words[i], name, length) == 0 && given.words[i][length] == '=')
            return given.words[i] + length + 1;
    fail("%s=... is missing; scripts/compare --verbose shows whole commands", name);
}

/* Reads a list such as 3x56x56 and returns its length. */
static int axes(arguments given, const char *name, int64_t *values) {
    const char *next = text(given, name);
    for (int axis = 0; axis < CVP_MAX_RANK; axis++) {
        char *end = nullptr;
        values[axis] = strtoll(next, &end, 10);
        if (end != next && *end == '\0')
            return axis + 1;
        if (end == next || *end != 'x')
            break;
        next = end + 1;
    }
    fail("%s is %s; must be one to three numbers joined by x", name, text(given, name));
}

static int64_t number(arguments given, const char *name) {
    int64_t values[CVP_MAX_RANK];
    axes(given, name, values);
    return values[0];
}

/* The value's index in a list that ends with NULL. */
static int choice(arguments given, const char *name, const char *const *choices) {
    const char *value = text(given, name);
    for (int i = 0; choices[i]; i++)
        if (strcmp(value, choices[i]) == 0)
            return i;
    fail("%s is %s, which is unknown", name, value);
}

#define CHOICE(given, name, ...) choice(given, name, (const char *const[]){__VA_ARGS__, nullptr})

static cvp_conv_desc read_conv(arguments given) {
    cvp_conv_desc d = {};
    d.rank = axes(given, "size", d.size);
    d.batch = number(given, "batch");
    d.in_channels = number(given, "in_channels");
    d.out_channels = number(given, "out_channels");
    d.groups = number(given, "groups");
    axes(given, "kernel", d.window.kernel);
    axes(given, "stride", d.window.stride);
    axes(given, "dilation", d.window.dilation);
    axes(given, "pad", d.window.pad_before);
    axes(given, "pad", d.window.pad_after);
    axes(given, "output_pad", d.output_pad);
    d.type = (cvp_type)CHOICE(given, "dtype", "f32", "f16", "bf16", "i8");
    d.precision = (cvp_precision)CHOICE(given, "precision", "full", "reduced");
    MUST(cvp_isa_parse, text(given, "isa"), &d.isa);
    if (strcmp(text(given, "algorithm"), "auto") != 0)
        d.algorithm = text(given, "algorithm");
    int64_t tile[CVP_MAX_RANK] = {};
    axes(given, "tile", tile);
    for (int axis = 0; axis < CVP_MAX_RANK; axis++)
        d.tile[axis] = (int)tile[axis];
    return d;
}

static cvp_pool_desc pool_like(const cvp_conv_desc *conv, cvp_pool_kind kind) {
    cvp_pool_desc d = cvp_pool_defaults(conv->rank, kind);
    d.batch = conv->batch;
    d.channels = conv->in_channels;
    memcpy(d.size, conv->size, sizeof d.size);
    d.window = conv->window;
    d.count_include_pad = false;
    d.type = conv->type;
    d.src = conv->src;
    d.dst = conv->dst;
    d.isa = conv->isa;
    return d;
}

typedef enum data { UNIFORM, HEAT_MAP, SPECTROGRAM, DENORMAL_INPUTS, DENORMAL_WEIGHTS } data;

static const float DENORMAL = 1e-39F;

/* Gaussian blobs on a grid of 24 pixels; or noise under bands that span eight orders of magnitude.
 */
static void add_contrast(data kind, const cvp_shape *shape, float *values) {
    for (int64_t i = 0; i < shape_elements(shape); i++) {
        float squared_distance = 0, outermost = 0;
        int64_t rest = i;
        for (int axis = shape->rank - 1; axis >= 0; rest /= shape->size[axis--]) {
            outermost = (float)(rest % shape->size[axis]);
            squared_distance += powf(fmodf(outermost, 24) - 11.5F, 2);
        }
        values[i] *= values[i] * (kind == HEAT_MAP ? expf(-squared_distance / 8)
                                                   : powf(1e4F, sinf(outermost / 2)));
    }
}

/* Rounded to `type`, so that a float32 peer gets the same values as we do. */
static float *rounded_to(cvp_type type, cvp_storage storage, float *values, int64_t count) {
    if (type != CVP_F32) {
        cvp_shape shape = flat_shape(count);
        void *rounded = buffer_converted(&shape, values, type, storage);
        MUST(cvp_tensor_convert, &shape, rounded, type, storage, values, CVP_F32, (cvp_storage){},
             nullptr);
        free(rounded);
    }
    return values;
}

/* uint8 tensors and int8 weights with a scale for each output channel. The source's zero point is
 * 0, as after a ReLU, which spares the peer a correction. */
static void quantize(layer *l) {
    cvp_conv_desc *d = &l->conv;
    float *scales = buffer_new((size_t)d->out_channels * sizeof *scales);
    for (int64_t c = 0; c < d->out_channels; c++)
        scales[c] = 1;
    d->src = (cvp_storage){.scale = 1.F / UINT8_MAX};
    d->dst = layer_is_conv(l) ? (cvp_storage){.scale = 6.F / UINT8_MAX, .zero_point = 128} : d->src;
    d->mixed_types = true;
    d->dst_type = CVP_U8;
    d->weight_type = CVP_I8;
    d->weight_scales = scales;
    d->weight_scale_count = d->out_channels;
}

static void quantize_weights(layer *l, float largest) {
    const float scale = largest / INT8_MAX, sum_scale = scale * l->conv.src.scale;
    const cvp_shape shape = flat_shape(l->weight_count);
    l->integer_weights =
        buffer_converted(&shape, l->weights, CVP_I8, (cvp_storage){.scale = scale});
    rounded_to(CVP_I8, (cvp_storage){.scale = scale}, l->weights, l->weight_count);
    l->integer_bias = buffer_new((size_t)l->conv.out_channels * sizeof *l->integer_bias);
    for (int64_t c = 0; c < l->conv.out_channels; c++) {
        ((float *)l->conv.weight_scales)[c] = scale;
        l->integer_bias[c] = (int32_t)(l->bias[c] / sum_scale);
        l->bias[c] = (float)l->integer_bias[c] * sum_scale;
    }
}

static void make_weights(layer *l, data kind) {
    int64_t fan_in = l->conv.in_channels / l->conv.groups;
    for (int axis = 0; axis < l->conv.rank; axis++)
        fan_in *= l->conv.window.kernel[axis];
    l->weight_count = fan_in * l->conv.out_channels;
    const float scale = kind == DENORMAL_WEIGHTS ? DENORMAL : 2 / sqrtf((float)fan_in);
    l->weights = buffer_random(l->weight_count, scale);
    l->bias = buffer_random(l->conv.out_channels, 0.25F);
    if (layer_is_integer(l)) {
        quantize_weights(l, scale);
        return;
    }
    rounded_to(l->conv.type, l->conv.src, l->weights, l->weight_count);
    rounded_to(l->conv.type, l->conv.src, l->bias, l->conv.out_channels);
}

layer layer_from_arguments(int count, char **words) {
    arguments given = {count, words};
    layer l = {
        .op = (operation)CHOICE(given, "op", "conv", "conv_transpose", "avg_pool", "max_pool"),
        .conv = read_conv(given),
        .layouts = (layout_rule)CHOICE(given, "layout", "first", "last", "blocked", "any"),
        .rivals = (rivals)CHOICE(given, "rivals", "none", "peers", "forced"),
        .threads = (int)number(given, "threads"),
        .simulate = text(given, "simulate"),
        .seconds = strtod(text(given, "seconds"), nullptr),
    };
    const data kind = (data)CHOICE(given, "data", "uniform", "heat_map", "spectrogram",
                                   "denormal_inputs", "denormal_weights");
    if (layer_is_integer(&l))
        quantize(&l);
    if (layer_is_conv(&l)) {
        l.conv.transposed = l.op == CONV_TRANSPOSE;
        MUST(cvp_conv_infer_shape, &l.conv, &l.dst_shape);
        make_weights(&l, kind);
    } else {
        l.pool = pool_like(&l.conv, l.op == AVG_POOL ? CVP_POOL_AVERAGE : CVP_POOL_MAX);
        l.pool.ceil_mode = number(given, "ceil_mode") != 0;
        MUST(cvp_pool_infer_shape, &l.pool, &l.dst_shape);
    }
    l.src_shape = l.dst_shape;
    l.src_shape.channels = l.conv.in_channels;
    memcpy(l.src_shape.size, l.conv.size, sizeof l.conv.size);
    const int64_t elements = shape_elements(&l.src_shape);
    l.src = buffer_random(elements, kind == DENORMAL_INPUTS ? DENORMAL : 1);
    if (kind == HEAT_MAP || kind == SPECTROGRAM)
        add_contrast(kind, &l.src_shape, l.src);
    rounded_to(l.conv.type, l.conv.src, l.src, elements);
    return l;
}

layer layer_in_float32(const layer *l) {
    layer plain = *l;
    plain.conv.type = plain.pool.type = CVP_F32;
    plain.conv.mixed_types = false;
    plain.conv.precision = CVP_FULL_PRECISION;
    return plain;
}

int shape_dims(const cvp_shape *shape, int64_t *dims) {
    dims[0] = shape->batch;
    dims[1] = shape->channels;
    memcpy(dims + 2, shape->size, (size_t)shape->rank * sizeof *dims);
    return shape->rank + 2;
}
