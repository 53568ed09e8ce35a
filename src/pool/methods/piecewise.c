/* Windows of any size: a pixel at a time, in short pieces that are combined in double. */
#include "base/arena.h"
#include "base/sums.h"
#include "layout/transfer.h"
#include "pool/methods/sweep.h"

#include <math.h>
#include <string.h>

/** A long row goes as this many interleaved windows, whose sums do not wait for each other. */
enum { WAYS = 8 };

typedef struct sums {
    /** [way][channel], `step_channels` apart. */
    float *piece;
    double *total;
} sums;

static sums lay_out(const cvp_pool_plan *plan, cvp_arena *arena) {
    sums s;
    s.piece = cvp_take(arena, WAYS * plan->step_channels, sizeof *s.piece);
    s.total = cvp_take(arena, plan->step_channels, sizeof *s.total);
    return s;
}

int64_t cvp_pool_piecewise_scratch(const cvp_pool_plan *plan) {
    cvp_arena arena = {};
    lay_out(plan, &arena);
    return arena.used;
}

static inline double combine(cvp_reduction kind, double total, double x) {
    return kind == CVP_SUM ? total + x : x > total || isnan(x) ? x : total;
}

static void accumulate(cvp_reduction kind, double *total, const float *piece, int64_t channels) {
    for (int64_t c = 0; c < channels; c++)
        total[c] = combine(kind, total[c], piece[c]);
}

/** Reduces some taps of a window into `s.total`. Those of the width are a multiple of `ways`. */
static void reduce_pieces(const cvp_pool_plan *plan, const cvp_segment window[CVP_AXES],
                          int64_t ways, const cvp_pool_input *src, sums s) {
    cvp_pool_problem problem = plan->problem;
    cvp_axis *width = &problem.axis[CVP_WIDTH].window;
    width->stride = width->dilation;
    width->dilation *= ways;
    const int64_t size[CVP_AXES] = {1, 1, ways};
    cvp_view dst = cvp_pixel_scratch(s.piece, plan->step_channels, size);
    dst.spare_lanes = plan->pixel != 1;
    const int64_t lanes = plan->pass[0].lanes == CVP_LANES_TAPS ? problem.kernels->lanes : 1;
    cvp_segment piece[CVP_AXES];
    cvp_cut pieces[CVP_AXES];
    int64_t taps[CVP_AXES], most[CVP_AXES], room = CVP_PASS_TERMS;
    for (int a = CVP_WIDTH; a >= 0; a--) {
        const int64_t together = a == CVP_WIDTH ? lanes : 1;
        taps[a] = window[a].taps / size[a];
        most[a] = cvp_clamp(taps[a], 1, room * together);
        room /= cvp_ceil_div(most[a], together);
        pieces[a] = (cvp_cut){.segments = &piece[a], .segment_count = 1};
    }
    int64_t at[CVP_AXES];
    for (at[0] = 0; at[0] < taps[0]; at[0] += most[0])
        for (at[1] = 0; at[1] < taps[1]; at[1] += most[1])
            for (at[2] = 0; at[2] < taps[2]; at[2] += most[2]) {
                for (int a = 0; a < CVP_AXES; a++)
                    piece[a] = (cvp_segment){window[a].in + at[a] * problem.axis[a].window.dilation,
                                             0, size[a], cvp_min(most[a], taps[a] - at[a])};
                cvp_pool_sweep(&problem, &plan->pass[0], pieces, src, &dst, false);
                for (int64_t way = 0; way < ways; way++)
                    accumulate(problem.kind, s.total, s.piece + way * plan->step_channels,
                               src->view.channels);
            }
}

static void reduce_window(const cvp_pool_plan *plan, const cvp_segment window[CVP_AXES],
                          const cvp_pool_input *src, sums s) {
    const cvp_view *whole = &plan->problem.src;
    /* Otherwise the channels, or the lanes, already make enough sums. */
    const bool interleaves =
        plan->pass[0].lanes == CVP_LANES_CHANNELS && plan->pixel != 1 &&
        (!cvp_is_channels_last(whole) || whole->channels < WAYS * CVP_BLOCK / 2);
    const int64_t ways = interleaves ? WAYS * plan->problem.kernels->lanes / CVP_BLOCK : 1;
    cvp_segment part[CVP_AXES] = {window[0], window[1], window[2]};
    const int64_t rest = window[CVP_WIDTH].taps % ways;
    part[CVP_WIDTH].taps -= rest;
    reduce_pieces(plan, part, ways, src, s);
    part[CVP_WIDTH].in += part[CVP_WIDTH].taps * plan->problem.axis[CVP_WIDTH].window.dilation;
    part[CVP_WIDTH].taps = rest;
    if (rest)
        reduce_pieces(plan, part, 1, src, s);
}

int64_t cvp_partials_bytes(const cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    if (plan->window_parts <= 1)
        return 0;
    return problem->batch * cvp_volume(problem->dst.size) * plan->window_parts *
           cvp_round_up(problem->src.channels, CVP_BLOCK) * (int64_t)sizeof(double);
}

/** One output pixel of one image. */
typedef struct output {
    int64_t image, at[CVP_AXES];
    cvp_segment window[CVP_AXES];
    cvp_cut cuts[CVP_AXES];
} output;

static double *partial_of(const cvp_pool_call *call, const output *o, int64_t part) {
    const cvp_pool_problem *problem = &call->plan->problem;
    int64_t index = o->image;
    for (int a = 0; a < CVP_AXES; a++)
        index = index * problem->dst.size[a] + o->at[a];
    return call->partials + (index * call->plan->window_parts + part) *
                                cvp_round_up(problem->src.channels, CVP_BLOCK);
}

static void store_totals(const cvp_pool_call *call, const output *o, cvp_range channels, sums s) {
    const cvp_pool_problem *problem = &call->plan->problem;
    double divisor = problem->divisor;
    for (int a = 0; a < CVP_AXES; a++)
        if (problem->axis[a].has_factors)
            divisor *= (double)cvp_counted(&problem->axis[a], o->at[a], o->window[a].taps);
    for (int64_t i = 0; i < cvp_length(channels); i++)
        s.piece[i] = (float)(s.total[i] / divisor);
    const cvp_view dst = cvp_pool_destination(call, o->image, channels, o->cuts);
    const cvp_view results = cvp_blocked_scratch(s.piece, dst.channels, dst.size);
    cvp_store(problem->kernels, &results, &dst, call->epilogue);
}

/** Each takes some channels of an output, whose totals are at their start. */
typedef void step(const cvp_pool_call *call, const output *o, int64_t part, cvp_range channels,
                  sums s);

static void reduce_part(const cvp_pool_call *call, const output *o, int64_t part,
                        cvp_range channels, sums s) {
    const cvp_pool_plan *plan = call->plan;
    cvp_segment window[CVP_AXES] = {o->window[0], o->window[1], o->window[2]};
    const int a = plan->parted_axis;
    const cvp_range taps = cvp_share(window[a].taps, plan->window_parts, part);
    window[a].in += taps.begin * plan->problem.axis[a].window.dilation;
    window[a].taps = cvp_length(taps);
    const cvp_pool_input src = cvp_pool_source(call, o->image, channels, o->cuts);
    reduce_window(plan, window, &src, s);
    if (plan->window_parts == 1)
        store_totals(call, o, channels, s);
    else
        memcpy(partial_of(call, o, part) + channels.begin, s.total,
               (size_t)cvp_length(channels) * sizeof *s.total);
}

static void join_parts(const cvp_pool_call *call, const output *o, int64_t part, cvp_range channels,
                       sums s) {
    for (; part < call->plan->window_parts; part++) {
        const double *partial = partial_of(call, o, part) + channels.begin;
        for (int64_t c = 0; c < cvp_length(channels); c++)
            s.total[c] = combine(call->plan->problem.kind, s.total[c], partial[c]);
    }
    store_totals(call, o, channels, s);
}

static void visit_outputs(const cvp_pool_call *call, const cvp_range box[CVP_GRID_AXES],
                          step *visit, void *scratch) {
    const cvp_pool_plan *plan = call->plan;
    const sums s = lay_out(plan, &(cvp_arena){scratch, 0});
    const cvp_range images = box[CVP_GRID_IMAGE], channels = box[CVP_GRID_CHANNEL],
                    *space = &box[CVP_GRID_SPACE];
    output o;
    for (o.image = images.begin; o.image < images.end; o.image++)
        for (o.at[0] = space[0].begin; o.at[0] < space[0].end; o.at[0]++)
            for (o.at[1] = space[1].begin; o.at[1] < space[1].end; o.at[1]++)
                for (o.at[2] = space[2].begin; o.at[2] < space[2].end; o.at[2]++) {
                    for (int a = 0; a < CVP_AXES; a++) {
                        o.cuts[a] = (cvp_cut){.segments = &o.window[a]};
                        cvp_cut_axis(&plan->problem.axis[a], (cvp_range){o.at[a], o.at[a] + 1}, 1,
                                     &o.cuts[a]);
                    }
                    for (cvp_range c = channels; c.begin < channels.end; c.begin = c.end) {
                        c.end = c.begin + cvp_step_channels(plan, c.begin, channels.end);
                        for (int64_t i = 0; i < cvp_length(c); i++)
                            s.total[i] = plan->problem.kind == CVP_MAXIMUM ? -INFINITY : 0;
                        visit(call, &o, box[CVP_GRID_GROUP].begin, c, s);
                    }
                }
}

void cvp_pool_piecewise(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    visit_outputs(context, box, reduce_part, scratch);
}

void cvp_join_partials(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    visit_outputs(context, box, join_parts, scratch);
}
