#include <convpool/reference.h>

#include "base/error.h"
#include "reference/activation.h"
#include "reference/axis.h"
#include "reference/elements.h"

/* Output channels that are summed side by side, so that they share the addressing. */
enum { MOST_SUMS = 64 };

typedef struct problem {
    const cvp_conv_desc *desc;
    ref_tensor in, out;
    ref_axis axis[3];
    int64_t group_in, group_out;
    /** Steps through the weights. */
    int64_t per_group, per_in, per_out, per_tap;
    cvp_type weight_type;
    const void *src, *weights, *bias, *residual;
    void *dst;
} problem;

/** Some output channels of one group, at one pixel. */
typedef struct outputs {
    int64_t image, group, first, count;
    double sum[MOST_SUMS];
    /** For an integer convolution. */
    int64_t exact[MOST_SUMS], weight_zero[MOST_SUMS];
} outputs;

static ref_axis window_axis(const problem *p, int axis) {
    const cvp_conv_desc *desc = p->desc;
    const int64_t in = p->in.size[axis], out = p->out.size[axis];
    const int given = axis - (3 - desc->rank);
    if (desc->transposed && given >= 0)
        return ref_window_axis(&desc->window, desc->rank, axis, out - desc->output_pad[given], in);
    return ref_window_axis(&desc->window, desc->rank, axis, in, out);
}

static void set_weight_steps(problem *p) {
    const cvp_conv_desc *desc = p->desc;
    const int64_t taps = p->axis[0].kernel * p->axis[1].kernel * p->axis[2].kernel;
    /* The weights hold all channels of one side, and one group's channels of the other. */
    const int64_t whole = desc->transposed ? desc->in_channels : desc->out_channels;
    const int64_t part = desc->transposed ? p->group_out : p->group_in;
    const bool taps_last = desc->weight_order == CVP_WEIGHTS_OI;
    const int64_t per_whole = taps_last ? part * taps : 1;
    const int64_t per_part = taps_last ? taps : whole;
    p->per_tap = taps_last ? 1 : part * whole;
    p->per_group = whole / desc->groups * per_whole;
    p->per_in = desc->transposed ? per_whole : per_part;
    p->per_out = desc->transposed ? per_part : per_whole;
}

/**
 * The taps of output `o` that fall on the input. A transposed convolution is a plain one with a
 * mirrored kernel, over an input whose elements lie `stride` apart.
 */
static ref_taps taps_of(const problem *p, int axis, int64_t o) {
    const ref_axis *a = &p->axis[axis];
    const int64_t size = p->in.size[axis];
    if (p->desc->transposed)
        return ref_taps_inside(a, o + a->before - (a->kernel - 1) * a->dilation, 0,
                               (size - 1) * a->stride + 1);
    if (p->desc->border != CVP_BORDER_ZERO)
        return (ref_taps){o * a->stride - a->before, a->dilation, 0, a->kernel};
    return ref_taps_inside(a, o * a->stride - a->before, 0, size);
}

static void add_tap(const problem *p, int64_t pixel, int64_t tap, outputs *o) {
    const int64_t first = o->group * p->per_group + o->first * p->per_out + tap * p->per_tap;
    for (int64_t c = 0; c < p->group_in; c++) {
        const double x = ref_load(p->in.type, p->src,
                                  ref_index(&p->in, o->image, o->group * p->group_in + c, pixel));
        for (int64_t j = 0; j < o->count; j++) {
            const double w =
                ref_load(p->weight_type, p->weights, first + c * p->per_in + j * p->per_out);
            if (ref_is_8_bit(p->in.type))
                o->exact[j] += ((int64_t)x - p->in.zero) * ((int64_t)w - o->weight_zero[j]);
            else
                o->sum[j] += x * w;
        }
    }
}

/** Extends `pixel` and `tap`, which are indices over the outer axes, through `axis` and on. */
static void add_taps(const problem *p, const ref_taps taps[3], int axis, int64_t pixel, int64_t tap,
                     outputs *o) {
    if (axis == 3) {
        add_tap(p, pixel, tap, o);
        return;
    }
    const ref_axis *a = &p->axis[axis];
    const int64_t spread = p->desc->transposed ? a->stride : 1;
    for (int64_t k = taps[axis].first; k < taps[axis].end; k++) {
        const int64_t at = ref_tap_position(&taps[axis], k);
        if (at % spread == 0)
            add_taps(p, taps, axis + 1,
                     pixel * p->in.size[axis] +
                         ref_bordered(p->desc->border, at / spread, p->in.size[axis]),
                     tap * a->kernel + (p->desc->transposed ? a->kernel - 1 - k : k), o);
    }
}

/** Each step after the integer sum rounds to float32. */
static void requantize(const problem *p, int64_t exact, int64_t channel, int64_t index) {
    const cvp_conv_desc *desc = p->desc;
    const int32_t sum =
        (int32_t)(uint32_t)(exact + (p->bias ? ((const int32_t *)p->bias)[channel] : 0));
    if (p->out.type == CVP_I32) {
        ((int32_t *)p->dst)[index] = sum;
        return;
    }
    /* Without a curve, values count in steps of the destination from the start. */
    const bool bytes = ref_is_8_bit(p->out.type), curve = desc->activation.kind > CVP_CLAMP;
    const float unit = curve ? 1 : p->out.scale;
    float x = (float)sum * (p->in.scale *
                            desc->weight_scales[desc->weight_scale_count > 1 ? channel : 0] / unit);
    if (p->residual) {
        const float residual = (float)ref_load(p->out.type, p->residual, index);
        x += bytes ? (residual - (float)desc->residual_zero_point) * (desc->residual_scale / unit)
                   : residual;
    }
    cvp_activation activation = desc->activation;
    activation.min /= unit;
    activation.max /= unit;
    x = (float)ref_activate(&activation, channel, x);
    if (bytes)
        ref_store_steps(&p->out, p->dst, index, curve ? x / p->out.scale : x);
    else
        ((float *)p->dst)[index] = x;
}

static void finish(const problem *p, const outputs *o, int64_t pixel) {
    const cvp_type type = p->out.type;
    for (int64_t j = 0; j < o->count; j++) {
        const int64_t channel = o->group * p->group_out + o->first + j;
        const int64_t index = ref_index(&p->out, o->image, channel, pixel);
        if (ref_is_8_bit(p->in.type)) {
            requantize(p, o->exact[j], channel, index);
            continue;
        }
        double value = o->sum[j];
        if (p->bias)
            value += ref_load(p->weight_type, p->bias, channel);
        if (p->residual)
            value += ref_load(type, p->residual, index);
        ref_store(type, p->dst, index, ref_activate(&p->desc->activation, channel, value));
    }
}

static void convolve_pixel(const problem *p, int64_t image, int64_t pixel) {
    ref_taps taps[3];
    for (int axis = 0; axis < 3; axis++)
        taps[axis] = taps_of(p, axis, ref_coordinate(&p->out, pixel, axis));
    for (int64_t group = 0; group < p->desc->groups; group++) {
        for (int64_t first = 0; first < p->group_out; first += MOST_SUMS) {
            const int64_t left = p->group_out - first;
            outputs o = {image, group, first, .count = left < MOST_SUMS ? left : MOST_SUMS};
            const int64_t zeros = ref_is_8_bit(p->in.type) ? p->desc->weight_zero_point_count : 0;
            for (int64_t j = 0; j < o.count && zeros; j++)
                o.weight_zero[j] =
                    (int64_t)ref_load(p->weight_type, p->desc->weight_zero_points,
                                      zeros > 1 ? group * p->group_out + first + j : 0);
            add_taps(p, taps, 0, 0, 0, &o);
            finish(p, &o, pixel);
        }
    }
    ref_zero_spare_lanes(&p->out, p->dst, image, pixel);
}

cvp_status cvp_conv_reference(const cvp_conv_desc *desc, const void *src, const void *weights,
                              const void *bias, const void *residual, void *dst, cvp_error *error) {
    cvp_shape shape;
    CVP_TRY(cvp_conv_infer_shape(desc, &shape, error));
    if (shape.batch == 0)
        return CVP_OK;
    CVP_REQUIRE(src, error);
    CVP_REQUIRE(weights, error);
    CVP_REQUIRE(dst, error);
    if (desc->residual != (residual != nullptr))
        return CVP_INVALID(error, "residual must be given if and only if desc.residual is set");

    problem p = {.desc = desc,
                 .in =
                     ref_describe(desc->rank, desc->in_channels, desc->size, desc->type, desc->src),
                 .out = ref_describe(desc->rank, shape.channels, shape.size,
                                     desc->mixed_types ? desc->dst_type : desc->type, desc->dst),
                 .weight_type = desc->mixed_types ? desc->weight_type : desc->type,
                 .group_in = desc->in_channels / desc->groups,
                 .group_out = desc->out_channels / desc->groups,
                 .src = src,
                 .weights = weights,
                 .bias = bias,
                 .residual = residual,
                 .dst = dst};
    for (int axis = 0; axis < 3; axis++)
        p.axis[axis] = window_axis(&p, axis);
    set_weight_steps(&p);

    for (int64_t image = 0; image < shape.batch; image++)
        for (int64_t pixel = 0; pixel < p.out.pixels; pixel++)
            convolve_pixel(&p, image, pixel);
    return CVP_OK;
}
