/* Nearest and linear resizing, from a table for each axis. */
#include "graph/steps/stretch.h"

#include <math.h>

static float locate(const cvp_resize_node *resize, float factor, int64_t in, int64_t out,
                    int64_t o) {
    if (resize->coordinates == CVP_ASYMMETRIC)
        return (float)o / factor;
    if (out == 1 && resize->coordinates != CVP_HALF_PIXEL)
        return 0;
    if (resize->coordinates == CVP_ALIGN_CORNERS)
        return (float)o * (float)(in - 1) / (float)(out - 1);
    return ((float)o + 0.5F) / factor - 0.5F;
}

static cvp_sample sample_at(cvp_sampling sampling, float x, int64_t in) {
    x = fminf(fmaxf(x, 0), (float)(in - 1));
    const int64_t below = cvp_min((int64_t)x, in - 1), above = cvp_min(below + 1, in - 1);
    const float past = x - (float)below;
    if (sampling == CVP_LINEAR)
        return (cvp_sample){below, past > 0 ? above : below, past};
    const bool up = sampling == CVP_NEAREST_HALF_DOWN ? past > 0.5F
                    : sampling == CVP_NEAREST_HALF_UP ? past >= 0.5F
                                                      : sampling == CVP_NEAREST_ABOVE && past > 0;
    return (cvp_sample){up ? above : below, up ? above : below, 0};
}

bool cvp_list_samples(cvp_graph_plan *plan, const cvp_resize_node *resize, cvp_step *step) {
    const cvp_shape *src = &plan->homes[step->src.home].shape,
                    *dst = &plan->homes[step->dst.home].shape;
    for (int a = 0; a < CVP_AXES; a++) {
        const int i = a - (CVP_AXES - src->rank);
        const int64_t in = i < 0 ? 1 : src->size[i], out = i < 0 ? 1 : dst->size[i];
        cvp_sample *samples = cvp_heap_take(&plan->heap, out, sizeof *samples);
        if (!samples)
            return false;
        step->samples[a] = samples;
        for (int64_t o = 0; i >= 0 && o < out; o++) {
            const float factor = resize->size[i] ? (float)out / (float)in : resize->factor[i];
            samples[o] = sample_at(resize->sampling, locate(resize, factor, in, out, o), in);
            /* The width always takes two inputs, and a weight of 0 would make NaN of an Inf. */
            if (a == CVP_AXES - 1 && samples[o].weight == 0)
                samples[o].weight = 0.5F;
        }
    }
    return true;
}

int64_t cvp_repeats_of(const cvp_resize_node *resize, int i) {
    const float factor = resize->factor[i];
    const bool repeats =
        resize->coordinates == CVP_ASYMMETRIC
            ? resize->sampling == CVP_NEAREST_BELOW
            : resize->coordinates != CVP_ALIGN_CORNERS && resize->sampling <= CVP_NEAREST_HALF_UP;
    return repeats && !resize->size[i] && factor <= CVP_BLOCK && factor == floorf(factor)
               ? (int64_t)factor
               : 0;
}

/** Doubles the rows, if the sample lies between two inputs of an axis with that stride. */
static void mix_in(cvp_resampling *r, cvp_sample sample, ptrdiff_t stride) {
    for (int row = 0; row < r->row_count; row++) {
        CVP_ASSUME(r->rows[row]);
        if (sample.weight > 0) {
            r->rows[r->row_count + row] = r->rows[row] + sample.second * stride;
            r->weights[r->row_count + row] = r->weights[row] * sample.weight;
            r->weights[row] *= 1 - sample.weight;
        }
        r->rows[row] += sample.first * stride;
    }
    r->row_count *= sample.weight > 0 ? 2 : 1;
}

static void resize_stretch(const cvp_stretch *s, void *scratch) {
    const cvp_step *step = s->step;
    const cvp_view *src = &step->src.tensor.view;
    cvp_resampling r = {
        .rows = {(float *)cvp_data_of(s->frame, &step->src) + src->offset +
                 s->image * src->image_stride + cvp_channel_offset(src, s->channel)},
        .weights = {1},
        .row_count = 1,
        .lanes = (int)s->lanes,
        .linear = s->frame->plan->graph->vertices[step->vertex].node.resize.sampling == CVP_LINEAR,
        .planar = s->planar,
        .samples = step->samples[2] + s->at[2],
        .count = s->pixels,
        .dst = cvp_stretch_target(s, scratch)};
    for (int a = 0; a < 2; a++)
        mix_in(&r, step->samples[a][s->at[a]], src->stride[a]);
    s->frame->kernels->resample(&r);
    if (r.dst == scratch)
        cvp_store_stretch(s, scratch);
}

void cvp_resize_box(const cvp_frame *f, const cvp_step *step, const cvp_range box[CVP_GRID_AXES]) {
    alignas(CVP_CACHE_LINE) float scratch[CVP_STRETCH_FLOATS];
    cvp_walk_box((cvp_stretch){f, step, .planar = step->src.tensor.storage.layout != CVP_BLOCKED},
                 box, resize_stretch, scratch);
}
