#include "pool/methods/sweep.h"

static void select_step(cvp_view *view, const void *base, int64_t image, cvp_range channels) {
    view->base = (void *)base;
    cvp_select_image(view, image);
    cvp_select_channels(view, channels.begin, cvp_length(channels));
}

cvp_pool_input cvp_pool_source(const cvp_pool_call *call, int64_t image, cvp_range channels,
                               const cvp_cut cuts[CVP_AXES]) {
    const cvp_pool_problem *problem = &call->plan->problem;
    const ptrdiff_t end =
        problem->src.offset + image * problem->src.image_stride + problem->src_readable;
    cvp_pool_input input = {problem->src, cvp_advance(call->src, problem->src.type, end),
                            call->plan->pixel};
    select_step(&input.view, call->src, image, channels);
    for (int a = 0; a < CVP_AXES; a++)
        cvp_select(&input.view, a, cuts[a].inputs.begin, cvp_length(cuts[a].inputs), 1);
    return input;
}

cvp_view cvp_pool_destination(const cvp_pool_call *call, int64_t image, cvp_range channels,
                              const cvp_cut cuts[CVP_AXES]) {
    cvp_view view = call->plan->problem.dst;
    select_step(&view, call->dst, image, channels);
    for (int a = 0; a < CVP_AXES; a++)
        cvp_select(&view, a, cuts[a].outputs.begin, cvp_length(cuts[a].outputs), 1);
    return view;
}

/** One loop of the nest, which runs a segment at a time. */
typedef struct level {
    const cvp_segment *segments, *end;
    /** What a segment's `in` and `out` count, in elements. */
    ptrdiff_t src_unit, dst_unit;
    cvp_pool_loop loop;
    /** Where the job takes the segment's taps, or NULL. */
    int64_t *taps;
    /** The segment whose block has only `tail_lanes`, or NULL. */
    const cvp_segment *tail;
    /** Whether an earlier pass reduced the axis, so that the source is addressed by `out` too. */
    bool reduced;
    cvp_segment own[2];
} level;

typedef struct sweep {
    const cvp_kernels *kernels;
    const cvp_pool_pass *pass;
    cvp_pool_job job;
    level level[CVP_POOL_LOOPS];
    /** The level of the depth; height and width follow. */
    int first_space;
    int lanes, tail_lanes;
    float divisor;
    const float *lane_factors;
    /** The window of the present segments, and the one that `list` holds. */
    int64_t taps[CVP_AXES], listed[CVP_AXES];
    ptrdiff_t tap_step[CVP_AXES];
    /** What pool_across, pool_pick and pool_scan take besides the job. */
    int64_t length;
    const cvp_pool_row *row;
    cvp_pool_line line;
    ptrdiff_t list[CVP_MOST_TAPS];
} sweep;

static void plain_level(level *l, int64_t count, ptrdiff_t src_step, ptrdiff_t dst_step) {
    l->own[0] = (cvp_segment){0, 0, count, 1};
    l->segments = l->own;
    l->end = l->own + (count > 0);
    l->src_unit = src_step;
    l->dst_unit = dst_step;
    l->loop = (cvp_pool_loop){.src_step = src_step, .dst_step = dst_step};
    l->taps = nullptr;
    l->tail = nullptr;
    l->reduced = false;
}

/** `n` lanes in blocks. Where blocks adjoin, the last one steps back so that it is whole too. */
static void lane_level(sweep *s, level *l, int64_t n, ptrdiff_t src_step, ptrdiff_t dst_step) {
    const int64_t whole = n / CVP_BLOCK, rest = n % CVP_BLOCK;
    plain_level(l, whole, src_step, dst_step);
    l->src_unit = l->dst_unit = 1;
    if (!rest)
        return;
    const bool adjoin = src_step == CVP_BLOCK && dst_step == CVP_BLOCK;
    const int64_t back = whole && adjoin && !s->job.spare ? CVP_BLOCK - rest : 0;
    cvp_segment *last = &l->own[whole > 0];
    *last = (cvp_segment){whole * src_step - back, whole * dst_step - back, 1, 1};
    l->end = last + 1;
    l->tail = back ? nullptr : last;
    s->tail_lanes = (int)rest;
}

static void list_taps(sweep *s, const int64_t taps[CVP_AXES]) {
    if (taps[0] == s->listed[0] && taps[1] == s->listed[1] && taps[2] == s->listed[2])
        return;
    ptrdiff_t *tap = s->list;
    const int64_t width = taps[2];
    const ptrdiff_t step = s->tap_step[2];
    for (int64_t d = 0; d < taps[0]; d++)
        for (int64_t h = 0; h < taps[1]; h++) {
            ptrdiff_t offset = d * s->tap_step[0] + h * s->tap_step[1];
            for (int64_t w = 0; w < width; w++, offset += step)
                *tap++ = offset;
        }
    s->job.tap_count = tap - s->list;
    for (int a = 0; a < CVP_AXES; a++)
        s->listed[a] = taps[a];
}

static bool continues(const cvp_pool_loop *outer, const cvp_pool_loop *inner) {
    return outer->src_step == inner->count * inner->src_step &&
           outer->dst_step == inner->count * inner->dst_step && !outer->factors &&
           !inner->factors && !inner->lane_factor_step;
}

/** Makes the innermost loop long: joins loops that continue each other, or swaps one in. */
static void arrange_loops(cvp_pool_loop loops[CVP_POOL_LOOPS], int64_t enough) {
    const int inner = CVP_POOL_LOOPS - 1;
    int first = CVP_POOL_LOOPS;
    for (int i = inner; i >= 0; i--) {
        if (loops[i].count == 1)
            continue;
        if (first <= inner && continues(&loops[i], &loops[first]))
            loops[first].count *= loops[i].count;
        else if (--first != i)
            loops[first] = loops[i];
    }
    for (int i = 0; i < first; i++)
        loops[i] = (cvp_pool_loop){.count = 1};
    for (int i = inner - 1; i >= first && loops[inner].count < enough; i--) {
        if (loops[i].count <= loops[inner].count)
            continue;
        const cvp_pool_loop longer = loops[i];
        loops[i] = loops[inner];
        loops[inner] = longer;
    }
}

/** Makes the loop of a pass's `triples` axis the innermost. */
static void call_triples(sweep *s) {
    cvp_pool_loop *loops = s->job.loop;
    const int a = s->pass->triples;
    const cvp_pool_loop along = loops[s->first_space + a];
    for (int i = s->first_space + a; i < CVP_POOL_LOOPS - 1; i++)
        loops[i] = loops[i + 1];
    loops[CVP_POOL_LOOPS - 1] = along;
    int64_t taps[CVP_AXES] = {s->taps[0], s->taps[1], s->taps[2]};
    taps[a] = 1;
    list_taps(s, taps);
    s->kernels->pool_triples(&s->job);
}

static void call_kernel(sweep *s) {
    const cvp_lanes lanes = s->pass->lanes;
    if (s->pass->triples >= 0 && s->taps[s->pass->triples] == 3) {
        call_triples(s);
        return;
    }
    arrange_loops(s->job.loop, lanes == CVP_LANES_TAPS ? 8 : 4);
    list_taps(s, s->taps);
    if (s->pass->scans)
        s->kernels->pool_scan(&s->job, &s->line);
    else if (lanes == CVP_LANES_TAPS)
        s->kernels->pool_across(&s->job, s->length);
    else if (lanes == CVP_LANES_PICKS)
        s->kernels->pool_pick(&s->job, s->row);
    else if (cvp_is_quantized(s->job.dst_type))
        s->kernels->pool_bytes(&s->job);
    else
        s->kernels->pool_lanes(&s->job);
}

/** Where the outputs of a segment have the same factor, it joins the divisor. */
static void take_factors(sweep *s, const level *l, const cvp_segment *segment,
                         cvp_pool_loop *loop) {
    loop->factors += segment->out;
    if (l->taps || l->reduced || segment->count == 1) {
        s->job.divisor *= *loop->factors;
        loop->factors = nullptr;
    } else {
        s->job.has_factors = true;
    }
}

/** Calls the kernel for each combination of the levels' segments. */
static void run_segments(sweep *s, const cvp_view *src, const cvp_view *dst) {
    const cvp_segment *now[CVP_POOL_LOOPS];
    for (int i = 0; i < CVP_POOL_LOOPS; i++) {
        now[i] = s->level[i].segments;
        if (now[i] == s->level[i].end)
            return;
    }
    for (int moved = 0; moved >= 0;) {
        cvp_pool_loop *loops = s->job.loop;
        ptrdiff_t from = 0, to = 0;
        s->job.lanes = s->lanes;
        s->job.divisor = s->divisor;
        s->job.has_factors = s->lane_factors != nullptr;
        s->job.lane_factors = s->lane_factors;
        for (int i = 0; i < CVP_POOL_LOOPS; i++) {
            const level *l = &s->level[i];
            from += (l->reduced ? now[i]->out : now[i]->in) * l->src_unit;
            to += now[i]->out * l->dst_unit;
            loops[i] = l->loop;
            loops[i].count = now[i]->count;
            if (l->loop.factors)
                take_factors(s, l, now[i], &loops[i]);
            if (l->loop.lane_factor_step)
                s->job.lane_factors = s->lane_factors + now[i]->out;
            if (l->taps)
                *l->taps = now[i]->taps;
            if (now[i] == l->tail)
                s->job.lanes = s->tail_lanes;
        }
        s->job.src = cvp_element(src, from);
        s->job.dst = cvp_element(dst, to);
        call_kernel(s);
        for (moved = CVP_POOL_LOOPS - 1; moved >= 0 && ++now[moved] == s->level[moved].end; moved--)
            now[moved] = s->level[moved].segments;
    }
}

static cvp_pool_line line_of(const cvp_axis *w, const cvp_cut *cut, ptrdiff_t src_step,
                             ptrdiff_t dst_step) {
    const int64_t group = cvp_scan_group(w->taps, w->stride);
    return (cvp_pool_line){.inputs = cvp_length(cut->inputs),
                           .outputs = cvp_length(cut->outputs),
                           .first = cut->outputs.begin * w->stride - w->pad - cut->inputs.begin,
                           .stride = w->stride,
                           .taps = w->taps,
                           .src_step = src_step,
                           .dst_step = dst_step,
                           .group = group,
                           .phase = cut->outputs.begin % group};
}

/** Sets up the level of axis `a`, whose outputs each have `factors` in their divisor, or NULL. */
static void space_level(sweep *s, level *l, int a, const cvp_axis *w, const cvp_cut *cut,
                        const float *factors, const cvp_pool_input *src, const cvp_view *dst) {
    const bool reduces = cvp_reduces(s->pass, a);
    const cvp_lanes lanes = a == CVP_WIDTH ? s->pass->lanes : CVP_LANES_CHANNELS;
    s->taps[a] = 1;
    s->listed[a] = -1;
    if (lanes == CVP_LANES_COLUMNS) {
        lane_level(s, l, dst->size[a] * src->pixel, CVP_BLOCK, CVP_BLOCK);
        l->loop.lane_factor_step = factors ? CVP_BLOCK : 0;
        s->lane_factors = factors;
        s->taps[a] = reduces ? w->taps : 1;
        s->tap_step[a] = w->dilation * src->pixel;
        return;
    }
    plain_level(l, reduces ? 1 : dst->size[a], src->view.stride[a], dst->stride[a]);
    /* A stride or dilation above the size is never taken, and could overflow. */
    s->tap_step[a] = cvp_min(w->dilation, w->in) * src->view.stride[a];
    if (lanes == CVP_LANES_PICKS) {
        s->row = cut->row;
        return;
    }
    l->loop.factors = factors;
    if (factors && !reduces && s->pass->lanes == CVP_LANES_PICKS) {
        l->segments = cut->segments;
        l->end = l->segments + cut->segment_count;
        l->reduced = true;
    } else if (reduces && s->pass->scans) {
        s->line = line_of(w, cut, src->view.stride[a], dst->stride[a]);
    } else if (reduces) {
        l->segments = cut->segments;
        l->end = l->segments + cut->segment_count;
        l->loop.src_step *= cvp_min(w->stride, w->in);
        l->taps = lanes == CVP_LANES_TAPS ? &s->length : &s->taps[a];
    }
}

void cvp_pool_sweep(const cvp_pool_problem *problem, const cvp_pool_pass *pass,
                    const cvp_cut cuts[CVP_AXES], const cvp_pool_input *src, const cvp_view *dst,
                    bool divides) {
    divides &= problem->kind == CVP_SUM;
    /* Set a field at a time, since clearing all of it would take longer than a small step. */
    sweep s;
    s.kernels = problem->kernels;
    s.pass = pass;
    s.lanes = src->pixel && pass->lanes == CVP_LANES_CHANNELS ? (int)src->pixel : CVP_BLOCK;
    s.job.src_end = src->end;
    s.job.src_type = src->view.type;
    s.job.zero_point = src->view.zero_point;
    s.job.dst_type = dst->type;
    s.job.kind = problem->kind;
    s.job.taps = s.list;
    s.job.spare = dst->spare_lanes;
    s.divisor = divides ? (float)problem->divisor : 0;
    s.lane_factors = nullptr;

    /* The loops follow the source's order in memory. */
    const ptrdiff_t src_step = src->pixel == 1 ? src->view.lane_stride : src->view.block_stride,
                    dst_step = src->pixel == 1 ? dst->lane_stride : dst->block_stride;
    const bool channels_last = !src->pixel && src_step == CVP_BLOCK;
    s.first_space = !channels_last;
    level *channels = &s.level[channels_last ? CVP_AXES : 0], *space = &s.level[s.first_space];
    if (src->pixel)
        plain_level(channels, cvp_channel_units(src->pixel, src->view.channels), src_step,
                    dst_step);
    else
        lane_level(&s, channels, src->view.channels, src_step, dst_step);
    for (int a = 0; a < CVP_AXES; a++)
        space_level(&s, &space[a], a, &problem->axis[a].window, &cuts[a],
                    divides ? cuts[a].factors : nullptr, src, dst);
    run_segments(&s, &src->view, dst);
}
