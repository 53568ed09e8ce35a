#include "graph/weights.h"

cvp_conv_desc cvp_upsampling_conv(cvp_conv_desc desc, const int64_t factors[CVP_MAX_RANK],
                                  const int64_t *size) {
    cvp_window *window = &desc.window;
    desc.transposed = true;
    for (int i = 0; i < desc.rank; i++) {
        desc.size[i] = size[i];
        window->pad_before[i] = window->kernel[i] - 1 - window->pad_before[i];
        window->pad_after[i] = window->kernel[i] - 1 - window->pad_after[i];
        window->kernel[i] += factors[i] - 1;
        window->stride[i] = factors[i];
    }
    return desc;
}

static int64_t count_taps(const cvp_conv_desc *desc) {
    int64_t taps = 1;
    for (int i = 0; i < desc->rank; i++)
        taps *= desc->window.kernel[i];
    return taps;
}

int64_t cvp_count_weights(const cvp_conv_desc *desc) {
    return desc->in_channels / desc->groups * desc->out_channels * count_taps(desc);
}

static void scale_outputs(const cvp_conv_desc *desc, const float *scales, float *weights) {
    const int64_t in = desc->in_channels / desc->groups, out = desc->out_channels / desc->groups,
                  taps = count_taps(desc);
    /* One side has all channels, and the other one group's. */
    const int64_t all = desc->transposed ? desc->in_channels : desc->out_channels,
                  one = desc->transposed ? out : in;
    const bool taps_last = desc->weight_order == CVP_WEIGHTS_OI;
    for (int64_t a = 0; a < all; a++)
        for (int64_t b = 0; b < one; b++) {
            const float scale = scales[desc->transposed ? a / in * out + b : a];
            for (int64_t t = 0; t < taps; t++)
                weights[taps_last ? (a * one + b) * taps + t : (t * one + b) * all + a] *= scale;
        }
}

/** Adds one kernel, from axis `i` on, mirrored and at every offset within a factor. */
static void spread(const cvp_conv_desc *desc, const int64_t *factors, int i, const float *from,
                   int64_t from_at, float *to, int64_t to_at) {
    if (i == desc->rank) {
        to[to_at] += from[from_at];
        return;
    }
    CVP_ASSUME(i < CVP_MAX_RANK);
    const int64_t taps = desc->window.kernel[i];
    for (int64_t t = 0; t < taps; t++)
        for (int64_t offset = 0; offset < factors[i]; offset++)
            spread(desc, factors, i + 1, from, from_at * taps + t, to,
                   to_at * (taps + factors[i] - 1) + taps - 1 - t + offset);
}

static void upsample(const cvp_conv_desc *desc, const int64_t *factors, const float *from,
                     float *to) {
    const int64_t in = desc->in_channels / desc->groups, out = desc->out_channels / desc->groups;
    for (int64_t o = 0; o < desc->out_channels; o++)
        for (int64_t c = 0; c < in; c++)
            spread(desc, factors, 0, from, o * in + c, to, (o / out * in + c) * out + o % out);
}

/** `count` float32 copies, or zeros if there are no `values`; NULL for lack of memory. */
static float *widen(cvp_heap *heap, const void *values, cvp_type type, int64_t count) {
    float *floats = cvp_heap_take(heap, count, sizeof *floats);
    if (floats && values)
        cvp_tensor_convert(&(cvp_shape){1, 1, 1, {count}}, values, type, (cvp_storage){}, floats,
                           CVP_F32, (cvp_storage){}, nullptr, nullptr);
    return floats;
}

cvp_status cvp_pack_step(const cvp_conv_node *node, const cvp_step *step, void *packed,
                         cvp_error *error) {
    if (!cvp_folds_weights(step))
        return cvp_conv_pack(step->conv, node->weights, node->bias, packed, error);
    const cvp_conv_desc *desc = &node->desc;
    cvp_heap heap = {};
    float *weights = widen(&heap, node->weights, desc->weight_type, cvp_count_weights(desc)),
          *bias = widen(&heap, node->bias, desc->weight_type, desc->out_channels),
          *folded = step->upsampling[0]
                        ? widen(&heap, nullptr, CVP_F32, step->conv->layer.weight_count)
                        : weights;
    if (!weights || !bias || !folded) {
        cvp_heap_free(&heap);
        return CVP_NO_MEMORY(error, "packing");
    }
    if (step->stage_count && step->stage->scales) {
        scale_outputs(desc, step->stage->scales, weights);
        for (int64_t c = 0; c < desc->out_channels; c++)
            bias[c] = bias[c] * step->stage->scales[c] + step->stage->shifts[c];
    }
    if (step->upsampling[0])
        upsample(desc, step->upsampling, weights, folded);
    const cvp_status status = cvp_conv_pack(step->conv, folded, bias, packed, error);
    cvp_heap_free(&heap);
    return status;
}
