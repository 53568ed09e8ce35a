#include "pool/axis.h"

cvp_pool_axis cvp_sliding_axis(cvp_axis window, bool count_pad) {
    if (window.out == 1)
        window.stride = 1;
    const int64_t begin = cvp_outputs_inside(&window, 0).begin;
    const int64_t end = cvp_outputs_inside(&window, window.taps - 1).end;
    cvp_pool_axis axis = {window, .count_pad = count_pad, .interior = {begin, cvp_max(begin, end)}};
    const bool overhangs =
        cvp_span(&window, window.out) > window.pad + window.in + window.pad_after;
    axis.has_factors = window.out > 1 && (count_pad ? overhangs : cvp_has_border(&axis));
    return axis;
}

cvp_pool_axis cvp_adaptive_axis(int64_t in, int64_t out) {
    const int64_t stride = cvp_ceil_div(in, out);
    cvp_axis window = {.in = in, .out = out, .taps = stride, .stride = stride, .dilation = 1};
    if (in % out == 0)
        return cvp_sliding_axis(window, false);
    window.taps++;
    return (cvp_pool_axis){window, .adaptive = true, .has_factors = true};
}

int64_t cvp_counted(const cvp_pool_axis *axis, int64_t o, int64_t taps) {
    const cvp_axis *w = &axis->window;
    if (axis->count_pad)
        taps = cvp_length(
            cvp_inside(o * w->stride, w->dilation, w->taps, w->pad + w->in + w->pad_after));
    return cvp_max(taps, 1);
}

static void cut_sliding(const cvp_pool_axis *axis, cvp_cut *cut) {
    const cvp_axis *w = &axis->window;
    const int64_t origin = cut->outputs.begin * w->stride - w->pad;
    cut->inputs = (cvp_range){cvp_clamp(origin, 0, w->in),
                              cvp_clamp(origin + cvp_span(w, cvp_length(cut->outputs)), 0, w->in)};
    cvp_segment *segment = cut->segments;
    for (int64_t o = cut->outputs.begin; o < cut->outputs.end; o += segment++->count) {
        *segment = (cvp_segment){o * w->stride - w->pad - cut->inputs.begin, o - cut->outputs.begin,
                                 cvp_min(axis->interior.end, cut->outputs.end) - o, w->taps};
        if (o >= axis->interior.begin && o < axis->interior.end)
            continue;
        const cvp_range taps = cvp_taps_inside(w, o);
        segment->count = 1;
        segment->taps = cvp_length(taps);
        segment->in = segment->taps ? segment->in + taps.begin * w->dilation : 0;
    }
    cut->segment_count = segment - cut->segments;
}

/* Steps through o * in / out as a quotient and a remainder; the product can pass 2^63. */
static void cut_adaptive(const cvp_axis *w, cvp_cut *cut) {
    const cvp_int128 product = (cvp_int128)cut->outputs.begin * w->in;
    const int64_t each = w->in / w->out, extra = w->in % w->out;
    int64_t at = (int64_t)(product / w->out), rest = (int64_t)(product % w->out);
    cut->inputs.begin = at;
    cut->segment_count = cvp_length(cut->outputs);
    for (int64_t o = 0; o < cut->segment_count; o++) {
        const int64_t first = at;
        const bool carry = rest + extra >= w->out;
        at += each + carry;
        rest += extra - (carry ? w->out : 0);
        cut->inputs.end = at + (rest > 0);
        cut->segments[o] = (cvp_segment){first - cut->inputs.begin, o, 1, cut->inputs.end - first};
    }
}

void cvp_cut_axis(const cvp_pool_axis *axis, cvp_range outputs, int64_t repeat, cvp_cut *cut) {
    cut->outputs = outputs;
    if (axis->adaptive)
        cut_adaptive(&axis->window, cut);
    else
        cut_sliding(axis, cut);
    if (!cut->factors)
        return;
    for (const cvp_segment *s = cut->segments; s < cut->segments + cut->segment_count; s++) {
        const float factor = (float)cvp_counted(axis, outputs.begin + s->out, s->taps);
        for (int64_t i = s->out * repeat; i < (s->out + s->count) * repeat; i++)
            cut->factors[i] = factor;
    }
}
