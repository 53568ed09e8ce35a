#include "pool/methods/picks.h"

#include <string.h>

void cvp_lay_out_picks(const cvp_pool_plan *plan, cvp_arena *arena, cvp_picks *picks) {
    const cvp_pool_axis *axis = &plan->problem.axis[CVP_WIDTH];
    const int64_t step = plan->step[CVP_WIDTH],
                  kinds = cvp_min(cvp_most_segments(axis, step) + 1, step);
    picks->row.picks = cvp_most_taps(axis);
    picks->chunks =
        cvp_take(arena, cvp_ceil_div(step, cvp_chunk_outputs(plan)), sizeof *picks->chunks);
    picks->index = cvp_take(arena, kinds * picks->row.picks * plan->problem.kernels->lanes,
                            sizeof *picks->index);
}

/** Makes the chunk of some outputs, and its table. `segment` holds the first of them. */
static cvp_pool_chunk first_of_kind(const cvp_pool_plan *plan, const cvp_segment *segment,
                                    cvp_range outputs, int64_t picks, int32_t *index) {
    const int64_t stride = plan->problem.axis[CVP_WIDTH].window.stride, pixel = plan->pixel;
    const int64_t lanes = plan->problem.kernels->lanes;
    const int64_t start = segment->in + (outputs.begin - segment->out) * stride;
    int64_t inputs = 0;
    memset(index, -1, (size_t)(picks * lanes) * sizeof *index);
    for (int64_t o = outputs.begin, lane = 0; o < outputs.end; o++) {
        segment += o == segment->out + segment->count;
        const int64_t in = segment->in + (o - segment->out) * stride - start;
        /* A maximum has no "none", but may take its last tap again. */
        const int64_t taps = plan->problem.kind == CVP_MAXIMUM ? picks : segment->taps;
        for (int64_t channel = 0; channel < pixel; channel++, lane++)
            for (int64_t t = 0; t < taps; t++)
                index[t * lanes + lane] =
                    (int32_t)((in + cvp_min(t, segment->taps - 1)) * pixel + channel);
        inputs = in + segment->taps;
    }
    return (cvp_pool_chunk){(int32_t)(start * pixel), (int32_t)(inputs * pixel), .index = index};
}

/** Rows that start inside cache lines, or come from several planes, outrun the prefetchers. */
static void plan_prefetch(const cvp_pool_plan *plan, cvp_pool_row *row) {
    const cvp_view *src = &plan->problem.src;
    const cvp_axis *d = &plan->problem.axis[CVP_DEPTH].window,
                   *h = &plan->problem.axis[CVP_HEIGHT].window;
    const ptrdiff_t bytes = (ptrdiff_t)cvp_type_bytes(src->type);
    if (plan->passes > 1 || plan->step[CVP_WIDTH] < plan->problem.dst.size[CVP_WIDTH] ||
        d->stride > 2 || h->stride > 2 || d->taps > 3 || h->taps > 3)
        return;
    row->consumed = d->stride * h->stride * src->stride[CVP_HEIGHT] * bytes;
    row->ahead =
        ((d->taps > 1 ? d->taps : 0) * src->stride[CVP_DEPTH] + h->taps * src->stride[CVP_HEIGHT]) *
            bytes +
        plan->problem.machine->pool_prefetch_bytes;
}

void cvp_list_picks(const cvp_pool_plan *plan, const cvp_cut *cut, cvp_picks *picks) {
    const int64_t stride = plan->problem.axis[CVP_WIDTH].window.stride, pixel = plan->pixel;
    const int64_t lanes = plan->problem.kernels->lanes;
    const int64_t each = cvp_chunk_outputs(plan), outputs = cvp_length(cut->outputs);
    const cvp_segment *segment = cut->segments;
    cvp_pool_chunk *c = picks->chunks;
    int32_t *index = picks->index;
    for (int64_t first = 0; first < outputs; first += each, c++) {
        while (first >= segment->out + segment->count)
            segment++;
        const int64_t end = cvp_min(first + each, outputs);
        if (first - each >= segment->out && first + each <= segment->out + segment->count) {
            *c = c[-1];
            c->in += (int32_t)(each * stride * pixel);
        } else {
            *c = first_of_kind(plan, segment, (cvp_range){first, end}, picks->row.picks, index);
            index += picks->row.picks * lanes;
        }
        c->factors = cut->factors ? cut->factors + first * pixel : cvp_pool_ones;
    }
    picks->row =
        (cvp_pool_row){picks->chunks, c - 1, outputs * pixel, each * pixel, picks->row.picks, 0, 0};
    plan_prefetch(plan, &picks->row);
}
