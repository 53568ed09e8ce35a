#include "pool/sweep.h"

static cvp_view select_step(cvp_view view, const void *base, int64_t image, cvp_range channels) {
    view.base = (void *)base;
    cvp_select_image(&view, image);
    cvp_select_channels(&view, channels.begin, cvp_length(channels));
    return view;
}

cvp_pool_array cvp_pool_array_of(const cvp_pool_plan *plan, const cvp_view *view) {
    return (cvp_pool_array){
        .data = (char *)view->base + view->offset * (ptrdiff_t)cvp_type_bytes(view->type),
        .channels = view->channels,
        .size = {view->size[0], view->size[1], view->size[2]},
        .channel_stride = plan->pixel == 1 ? view->lane_stride : view->block_stride,
        .stride = {view->stride[0], view->stride[1], view->stride[2]},
        .pixel = plan->pixel,
        .type = view->type,
        .spare = view->spare_lanes};
}

cvp_pool_array cvp_pool_source(const cvp_pool_call *call, int64_t image, cvp_range channels,
                               const cvp_cut cuts[CVP_AXES]) {
    const cvp_pool_problem *problem = &call->plan->problem;
    cvp_view view = select_step(problem->src, call->src, image, channels);
    for (int a = 0; a < CVP_AXES; a++)
        cvp_select(&view, a, cuts[a].inputs.begin, cvp_length(cuts[a].inputs), 1);
    cvp_pool_array array = cvp_pool_array_of(call->plan, &view);
    array.end = (const char *)call->src + problem->src_readable;
    return array;
}

cvp_view cvp_pool_destination(const cvp_pool_call *call, int64_t image, cvp_range channels,
                              const cvp_cut cuts[CVP_AXES]) {
    cvp_view view = select_step(call->plan->problem.dst, call->dst, image, channels);
    for (int a = 0; a < CVP_AXES; a++)
        cvp_select(&view, a, cuts[a].outputs.begin, cvp_length(cuts[a].outputs), 1);
    return view;
}

/** One loop of the nest, which runs a streak at a time. */
typedef struct level {
    const cvp_streak *streaks, *end;
    /** What a streak's `in` and `out` count, in elements. */
    ptrdiff_t src_unit, dst_unit;
    cvp_pool_loop loop;
    /** Where the job takes the streak's taps, or NULL. */
    int64_t *taps;
    /** The streak whose block has only `tail_lanes`, or NULL. */
    const cvp_streak *tail;
    cvp_streak own[2];
} level;

typedef struct sweep {
    cvp_pool_job job;
    level level[CVP_POOL_LOOPS];
    int lanes, tail_lanes;
    const float *lane_weights;
    /** The fewest items that keep the kernel's innermost loop busy. */
    int64_t enough;
    cvp_pool_kernel *kernel;
    cvp_pool_scan_kernel *scan;
    cvp_pool_line line;
} sweep;

static void plain_level(level *l, int64_t count, ptrdiff_t src_step, ptrdiff_t dst_step) {
    l->own[0] = (cvp_streak){0, 0, count, 1};
    l->streaks = l->own;
    l->end = l->own + (count > 0);
    l->src_unit = src_step;
    l->dst_unit = dst_step;
    l->loop = (cvp_pool_loop){.src_step = src_step, .dst_step = dst_step};
    l->taps = NULL;
    l->tail = NULL;
}

/** `n` lanes in blocks. Where blocks adjoin, the last one steps back so that it is whole too. */
static void lane_level(sweep *s, level *l, int64_t n, int64_t spacing, ptrdiff_t src_step,
                       ptrdiff_t dst_step) {
    const int64_t whole = n / CVP_BLOCK, rest = n % CVP_BLOCK;
    plain_level(l, whole, src_step, dst_step);
    l->src_unit = l->dst_unit = 1;
    if (!rest)
        return;
    const bool adjoin = src_step == spacing * CVP_BLOCK && dst_step == CVP_BLOCK;
    const int64_t back = whole && adjoin && !s->job.spare ? CVP_BLOCK - rest : 0;
    cvp_streak *last = &l->own[whole > 0];
    *last = (cvp_streak){whole * src_step - back * spacing, whole * dst_step - back, 1, 1};
    l->end = last + 1;
    l->tail = back ? NULL : last;
    s->tail_lanes = (int)rest;
}

/** Gives the job its loops, with one that is long enough innermost, and runs it. */
static void call_kernel(sweep *s, const cvp_pool_loop loops[CVP_POOL_LOOPS]) {
    int inner = CVP_POOL_LOOPS - 1;
    for (int i = inner - 1; i >= 0 && loops[inner].count < s->enough; i--)
        if (loops[i].count > loops[inner].count)
            inner = i;
    cvp_pool_loop *to = &s->job.loop[CVP_POOL_LOOPS - 1];
    *to = loops[inner];
    for (int i = CVP_POOL_LOOPS - 1; i >= 0; i--)
        if (i != inner && loops[i].count > 1)
            *--to = loops[i];
    for (int i = 0; i < CVP_POOL_LOOPS; i++)
        if (i != inner && loops[i].count == 1)
            *--to = loops[i];
    if (s->scan)
        s->scan(&s->job, &s->line);
    else
        s->kernel(&s->job);
}

/** Calls the kernel for each combination of the levels' streaks. */
static void run_streaks(sweep *s, const cvp_pool_array *src, const cvp_pool_array *dst) {
    const cvp_streak *now[CVP_POOL_LOOPS];
    for (int i = 0; i < CVP_POOL_LOOPS; i++) {
        now[i] = s->level[i].streaks;
        if (now[i] == s->level[i].end)
            return;
    }
    for (int moved = 0; moved >= 0;) {
        cvp_pool_loop loops[CVP_POOL_LOOPS];
        ptrdiff_t from = 0, to = 0;
        s->job.lanes = s->lanes;
        for (int i = 0; i < CVP_POOL_LOOPS; i++) {
            const level *l = &s->level[i];
            from += now[i]->in * l->src_unit;
            to += now[i]->out * l->dst_unit;
            loops[i] = l->loop;
            loops[i].count = now[i]->count;
            if (l->loop.weights)
                loops[i].weights += now[i]->out;
            if (l->loop.lane_weight_step)
                s->job.lane_weights = s->lane_weights + now[i]->out;
            if (l->taps)
                *l->taps = now[i]->taps;
            if (now[i] == l->tail)
                s->job.lanes = s->tail_lanes;
        }
        s->job.src = src->data + from * (ptrdiff_t)cvp_type_bytes(src->type);
        s->job.dst = dst->data + to * (ptrdiff_t)cvp_type_bytes(dst->type);
        call_kernel(s, loops);
        for (moved = CVP_POOL_LOOPS - 1; moved >= 0 && ++now[moved] == s->level[moved].end; moved--)
            now[moved] = s->level[moved].streaks;
    }
}

static cvp_pool_line line_of(const cvp_axis *w, const cvp_cut *cut, ptrdiff_t src_step,
                             ptrdiff_t dst_step) {
    return (cvp_pool_line){.inputs = cvp_length(cut->inputs),
                           .outputs = cvp_length(cut->outputs),
                           .first = cut->outputs.begin * w->stride - w->pad - cut->inputs.begin,
                           .stride = w->stride,
                           .taps = w->taps,
                           .src_step = src_step,
                           .dst_step = dst_step,
                           .phase = cut->outputs.begin % cvp_scan_group(w->taps, w->stride)};
}

void cvp_pool_sweep(const cvp_pool_problem *problem, const cvp_pool_pass *pass,
                    const cvp_cut cuts[CVP_AXES], const cvp_pool_array *src,
                    const cvp_pool_array *dst, bool divides) {
    const cvp_kernels *kernels = problem->kernels;
    const bool columns = pass->lanes == CVP_LANES_COLUMNS, across = pass->lanes == CVP_LANES_TAPS;
    divides &= problem->kind == CVP_POOL_AVERAGE;
    sweep s;
    s.job = (cvp_pool_job){.src_end = src->end,
                           .src_type = src->type,
                           .dst_type = dst->type,
                           .kind = problem->kind,
                           .taps = {1, 1, 1},
                           .spare = dst->spare,
                           .divisor = divides ? (float)problem->divisor : 0};
    s.lanes = src->pixel && !columns ? (int)src->pixel : CVP_BLOCK;
    s.enough = across ? kernels->lanes : 4;
    s.kernel = across ? kernels->pool_across : kernels->pool_lanes;
    s.scan = pass->scans ? kernels->pool_scan : NULL;

    /* The loops follow the source's order in memory. */
    const bool channels_last = !src->pixel && src->channel_stride == CVP_BLOCK;
    level *channels = &s.level[channels_last ? CVP_AXES : 0], *space = &s.level[!channels_last];
    if (src->pixel)
        plain_level(channels, cvp_channel_units(src->pixel, src->channels), src->channel_stride,
                    dst->channel_stride);
    else
        lane_level(&s, channels, src->channels, 1, src->channel_stride, dst->channel_stride);

    for (int a = CVP_WIDTH, slot = CVP_AXES - 1; a >= 0; a--) {
        const cvp_axis *w = &problem->axis[a].window;
        const bool reduces = cvp_reduces(pass, a);
        const float *weights = divides ? cuts[a].weights : NULL;
        level *l = &space[a];
        s.job.weighted |= weights != NULL;
        /* A stride or dilation above the size is never taken, and could overflow. */
        if (reduces && !pass->scans)
            s.job.tap_step[slot] =
                (a == CVP_WIDTH && columns ? w->dilation : cvp_min(w->dilation, w->in)) *
                src->stride[a];
        if (a == CVP_WIDTH && columns) {
            const int64_t spacing = reduces ? w->stride : 1;
            lane_level(&s, l, dst->size[a] * src->pixel, spacing, spacing * CVP_BLOCK, CVP_BLOCK);
            l->loop.lane_weight_step = weights ? CVP_BLOCK : 0;
            s.lane_weights = weights;
            s.kernel = spacing == 2 ? kernels->pool_pairs : s.kernel;
            if (reduces)
                s.job.taps[slot--] = w->taps;
            continue;
        }
        plain_level(l, reduces ? 1 : dst->size[a], src->stride[a], dst->stride[a]);
        l->loop.weights = weights;
        if (reduces && pass->scans) {
            s.line = line_of(w, &cuts[a], src->stride[a], dst->stride[a]);
        } else if (reduces) {
            l->streaks = cuts[a].streaks;
            l->end = l->streaks + cuts[a].streak_count;
            l->loop.src_step *= cvp_min(w->stride, w->in);
            l->taps = &s.job.taps[slot--];
        }
    }
    run_streaks(&s, src, dst);
}
