/* The rules for operators that move values. */
#include "translate.h"

#include <math.h>

static bool is_channel_axis(int64_t axis, const value *x) {
    return axis == CHANNELS || axis == CHANNELS - x->rank;
}

/** From the scales or sizes, which leave batch and channels alone. */
static void read_factors(translation *t, cvp_resize_node *r) {
    const node *n = t->node;
    const value *x = n->inputs[0], *scales = input_of(n, n->version < 11 ? 1 : 2);
    const cvp_ints sizes = constant_ints(t, input_of(n, 3));
    const float *factors = sizes.count ? nullptr : constant_floats(t, scales);
    const bool whole =
        sizes.count
            ? (int)sizes.count == x->rank && sizes.values[BATCH] == x->dims[BATCH] &&
                  sizes.values[CHANNELS] == x->dims[CHANNELS]
            : factors && scales->count == x->rank && factors[BATCH] == 1 && factors[CHANNELS] == 1;
    if (!whole)
        decline(t, "it is not known to resize only the spatial axes");
    for (int i = 0; !t->failed && i < x->rank - SPATIAL; i++) {
        const float in = (float)x->dims[SPATIAL + i];
        r->size[i] = sizes.values[SPATIAL + i];
        r->factor[i] = factors ? factors[SPATIAL + i] : 0;
        if (r->factor[i] > 1 && r->factor[i] < 2 && !(in > 0 && floorf(in * r->factor[i]) > in))
            decline(t, "its factor may leave the size as it is, and then the runtime ignores it");
        if (n->version < 11 && r->factor[i] < 1)
            decline(t, "it shrinks by the rules before opset 11");
    }
}

cvp_value resize(translation *t) {
    static const char *const coordinates[] = {"half_pixel", "pytorch_half_pixel", "align_corners",
                                              "asymmetric", nullptr};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", nullptr};
    const node *n = t->node;
    const cvp_value x = argument(t, 0);
    const bool old = n->version < 11;
    const int linear = choice_attribute(n, "mode", (const char *[]){"nearest", "linear", nullptr}),
              placing = old ? CVP_ASYMMETRIC
                            : choice_attribute(n, "coordinate_transformation_mode", coordinates),
              rounding = old ? CVP_NEAREST_BELOW : choice_attribute(n, "nearest_mode", roundings);
    if (linear == UNKNOWN || placing == UNKNOWN || rounding == UNKNOWN ||
        int_attribute(n, "antialias", 0) || ints_attribute(n, "axes").count ||
        choice_attribute(n, "keep_aspect_ratio_policy", (const char *[]){"stretch", nullptr}))
        return decline(t, "it is no plain nearest or linear resize");
    cvp_resize_node r = {.coordinates = (cvp_coordinates)placing,
                         .sampling = linear ? CVP_LINEAR : (cvp_sampling)rounding};
    read_factors(t, &r);
    return UNARY(t, x, RESIZE, .resize = r);
}

cvp_value pad(translation *t) {
    const node *n = t->node;
    const cvp_value x = argument(t, 0);
    const int rank = n->inputs[0]->rank,
              border = choice_attribute(
                  n, "mode", (const char *[]){"constant", "reflect", "edge", "wrap", nullptr});
    const value *given = input_of(n, 1);
    if (t->failed || (n->version >= 11 && (!given->data || given->count != 2L * rank)))
        return decline(t, "its pads are not constant, or not for all axes");
    int64_t pads[2 * (SPATIAL + CVP_MAX_RANK)];
    if (n->version < 11
            ? read_ints(n, "pads", pads, sizeof pads / sizeof *pads) != 2U * (size_t)rank
            : input_of(n, 3) != nullptr)
        return decline(t, "its pads are not for all axes");
    const int64_t *before = n->version < 11 ? pads : given->data, *after = before + rank;
    if (before[BATCH] || before[CHANNELS] || after[BATCH] || after[CHANNELS] ||
        (border == CVP_BORDER_ZERO &&
         constant_float(t, input_of(n, 2), float_attribute(n, "value", 0)) != 0))
        return decline(t, "it pads the batch or the channels, or with a constant other than 0");
    cvp_pad_node p = {.border = (cvp_border)border};
    for (int i = SPATIAL; i < rank; i++) {
        p.before[i - SPATIAL] = before[i];
        p.after[i - SPATIAL] = after[i];
    }
    return UNARY(t, x, PAD, .pad = p);
}

cvp_value concat(translation *t) {
    const node *n = t->node;
    if (!is_channel_axis(int_attribute(n, "axis", 0), n->inputs[0]))
        return decline(t, "its axis is not the channels");
    cvp_value *parts = take(t, (int64_t)n->input_count, sizeof *parts);
    int64_t channels = 0;
    for (size_t i = 0; parts && i < n->input_count; i++) {
        parts[i] = argument(t, i);
        channels += n->inputs[i]->dims[CHANNELS];
    }
    return assign(t, n->outputs[0],
                  add_node(t, (cvp_node){.kind = CVP_NODE_CONCAT}, (int)n->input_count, parts),
                  n->inputs[0], channels);
}

static cvp_value assign_part(translation *t, value *part, int64_t first, int64_t channels) {
    return assign(t, part, UNARY(t, argument(t, 0), SPLIT, .split = {first, channels}),
                  t->node->inputs[0], channels);
}

cvp_value split(translation *t) {
    const node *n = t->node;
    if (!is_channel_axis(int_attribute(n, "axis", 0), n->inputs[0]))
        return decline(t, "its axis is not the channels");
    const cvp_ints sizes =
        n->version < 13 ? ints_attribute(n, "split") : constant_ints(t, input_of(n, 1));
    const int64_t all = n->inputs[0]->dims[CHANNELS], parts = (int64_t)n->output_count,
                  even = cvp_ceil_div(all, parts);
    bool empty = sizes.count ? sizes.count != n->output_count || sizes.count > CVP_MAX_INTS
                             : even * (parts - 1) >= all;
    for (size_t i = 0; i < sizes.count && !empty; i++)
        empty = sizes.values[i] < 1;
    if (empty)
        return decline(t, "its parts are too many, or one is empty");
    for (int64_t i = 0, first = 0; i < parts; i++) {
        const int64_t channels = sizes.count ? sizes.values[i] : cvp_min(even, all - first);
        assign_part(t, n->outputs[i], first, channels);
        first += channels;
    }
    return UNKNOWN;
}

cvp_value slice(translation *t) {
    const node *n = t->node;
    const cvp_ints starts = constant_ints(t, input_of(n, 1)),
                   ends = constant_ints(t, input_of(n, 2)), axes = constant_ints(t, input_of(n, 3)),
                   steps = constant_ints(t, input_of(n, 4));
    if (axes.count != 1 || !is_channel_axis(axes.values[0], n->inputs[0]) ||
        (steps.count && steps.values[0] != 1))
        return decline(t, "it is no run of channels");
    const int64_t all = cvp_max(n->inputs[0]->dims[CHANNELS], 0),
                  first = cvp_clamp(starts.values[0] + (starts.values[0] < 0 ? all : 0), 0, all),
                  end = cvp_clamp(ends.values[0] + (ends.values[0] < 0 ? all : 0), 0, all);
    return assign_part(t, n->outputs[0], first, end - first);
}

cvp_value depth_to_space(translation *t) {
    const node *n = t->node;
    const int64_t block = cvp_clamp(int_attribute(n, "blocksize", 1), 1, INT32_MAX);
    const bool shuffles = choice_attribute(n, "mode", (const char *[]){"DCR", nullptr});
    const cvp_value y =
        UNARY(t, argument(t, 0), DEPTH_TO_SPACE, .depth_to_space = {block, shuffles});
    return assign(t, n->outputs[0], y, n->inputs[0],
                  n->inputs[0]->dims[CHANNELS] / (block * block));
}
