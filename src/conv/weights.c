#include "conv/weights.h"

#include "conv/quantized.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static cvp_status refuse_weight(const cvp_layer *layer, int64_t index, cvp_error *error) {
    const cvp_conv_desc *d = &layer->desc;
    const int64_t whole = d->transposed ? d->in_channels : d->out_channels;
    const int64_t grouped = (d->transposed ? d->out_channels : d->in_channels) / d->groups;
    const bool oi = d->weight_order == CVP_WEIGHTS_OI;
    int64_t shape[CVP_MAX_RANK + 2] = {};
    shape[oi ? 0 : d->rank + 1] = whole;
    shape[oi ? 1 : d->rank] = grouped;
    memcpy(shape + (oi ? 2 : 0), d->window.kernel, (size_t)d->rank * sizeof *shape);

    char position[128];
    int64_t inner = layer->weight_count;
    for (int i = 0, length = 0; i < d->rank + 2; i++) {
        inner /= shape[i];
        length += snprintf(position + length, sizeof position - (size_t)length, "%s%" PRId64,
                           i ? ", " : "", index / inner % shape[i]);
    }
    return CVP_INVALID(error, "weights[%" PRId64 "], at (%s), is not finite", index, position);
}

cvp_status cvp_measure_weights(const cvp_weights *weights, double *norm, cvp_error *error) {
    enum { BATCH = 1024 };
    const cvp_layer *layer = weights->layer;
    const cvp_type type = layer->desc.weight_type;
    float values[BATCH], peaks[BATCH];
    cvp_bounds bounds = {0, 0};
    for (int64_t first = 0; first < layer->weight_count; first += BATCH) {
        const int64_t count = cvp_min(layer->weight_count - first, BATCH);
        weights->kernels->load_plane(&(cvp_patch){cvp_advance(weights->data, type, first), values,
                                                  1, count, .pixel_stride = 1, .type = type});
        memset(peaks, 0, (size_t)count * sizeof *peaks);
        weights->kernels->magnitude_floats(peaks, values, 1, count);
        weights->kernels->magnitude_bounds(&bounds, peaks, count, 1, 0);
        for (int64_t i = 0; i < count && !isfinite(bounds.most); i++)
            if (!isfinite(values[i]))
                return refuse_weight(layer, first + i, error);
    }
    *norm = bounds.most * (double)layer->weight_count / (double)layer->desc.out_channels;
    return CVP_OK;
}

/** One group's weights, with output channels as channels, inputs as height and taps as width. */
static cvp_view group_weights(const cvp_weights *weights, int64_t group) {
    const cvp_layer *layer = weights->layer;
    const int64_t in = layer->desc.in_channels / layer->desc.groups,
                  out = layer->desc.out_channels / layer->desc.groups;
    const int64_t taps = cvp_tap_count(layer->axis);
    /* One channel axis counts through all groups, the other through one. */
    const bool transposed = layer->desc.transposed, oi = layer->desc.weight_order == CVP_WEIGHTS_OI;
    const int64_t through_all = transposed ? in : out, through_one = transposed ? out : in;
    const ptrdiff_t all_stride = oi ? through_one * taps : 1;
    const ptrdiff_t one_stride = oi ? taps : through_all * layer->desc.groups;
    const ptrdiff_t out_stride = transposed ? one_stride : all_stride;
    return (cvp_view){.base = (void *)weights->data,
                      .offset = group * through_all * all_stride,
                      .type = layer->desc.weight_type,
                      .channels = out,
                      .size = {1, in, taps},
                      .stride = {0, transposed ? all_stride : one_stride,
                                 oi || taps == 1 ? 1 : layer->weight_count / taps},
                      .lane_stride = out_stride,
                      .block_stride = CVP_BLOCK * out_stride};
}

static void swap_height_and_width(cvp_view *view) {
    const cvp_view old = *view;
    for (int a = 1; a < CVP_AXES; a++) {
        view->size[a] = old.size[CVP_AXES - a];
        view->stride[a] = old.stride[CVP_AXES - a];
    }
}

void cvp_gather_filters(const cvp_weights *weights, const cvp_posed *posed, int64_t first,
                        int64_t count, float *block) {
    const cvp_conv_desc *desc = &weights->layer->desc;
    const int64_t out = desc->out_channels / desc->groups, row = weights->layer->axis[2].taps;
    const bool overlap_adds = posed && posed->rewrite.overlap_adds;
    for (int64_t lane = 0; lane < count;) {
        /* Overlap-add has one group, and a run of its channels for each tap of the width. */
        const int64_t run = (first + lane) / out;
        cvp_view from = group_weights(weights, overlap_adds ? 0 : run);
        if (overlap_adds)
            cvp_select(&from, 2, run, from.size[2] / row, row);
        if (posed && posed->joins_channels)
            swap_height_and_width(&from);
        cvp_view to = cvp_blocked_scratch(block, count, from.size);
        cvp_select_channels(&from, (first + lane) % out, count - lane);
        cvp_select_channels(&to, lane, from.channels);
        cvp_copy(weights->kernels, &from, &to, nullptr);
        lane += from.channels;
    }
    if (!cvp_is_integer_layer(weights->layer) || !desc->weight_zero_point_count)
        return;
    float zeros[CVP_BLOCK] = {};
    for (int64_t lane = 0; lane < count; lane++)
        zeros[lane] = (float)cvp_weight_zero_point(desc, (first + lane) % desc->out_channels);
    for (int64_t term = 0; term < cvp_gathered_terms(weights->layer, posed); term++)
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            *block++ -= zeros[lane];
}

double cvp_largest_integer_norm(const cvp_weights *weights, float *scratch) {
    const int64_t outputs = weights->layer->desc.out_channels;
    double largest = 0;
    for (int64_t first = 0; first < outputs; first += CVP_BLOCK) {
        cvp_gather_filters(weights, nullptr, first, cvp_min(outputs - first, CVP_BLOCK), scratch);
        double norms[CVP_BLOCK] = {};
        for (int64_t term = 0; term < cvp_gathered_terms(weights->layer, nullptr); term++)
            for (int lane = 0; lane < CVP_BLOCK; lane++)
                norms[lane] += fabsf(scratch[term * CVP_BLOCK + lane]);
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            largest = fmax(largest, norms[lane]);
    }
    return largest;
}
