/* Windows of any size: a pixel at a time, in short pieces that are combined in double. */
#include "base/arena.h"
#include "base/sums.h"
#include "layout/transfer.h"
#include "pool/methods/sweep.h"

#include <math.h>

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
    cvp_arena arena = {0};
    lay_out(plan, &arena);
    return arena.used;
}

static void accumulate(cvp_reduction kind, double *total, const float *piece, int64_t channels) {
    for (int64_t c = 0; c < channels && kind == CVP_SUM; c++)
        total[c] += piece[c];
    for (int64_t c = 0; c < channels && kind == CVP_MAXIMUM; c++)
        total[c] = piece[c] > total[c] || isnan(piece[c]) ? piece[c] : total[c];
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

static void pool_pixel(const cvp_pool_call *call, int64_t image, cvp_range channels,
                       const int64_t o[CVP_AXES], sums s) {
    const cvp_pool_plan *plan = call->plan;
    cvp_segment window[CVP_AXES];
    cvp_cut cuts[CVP_AXES];
    double divisor = plan->problem.divisor;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_pool_axis *axis = &plan->problem.axis[a];
        cuts[a] = (cvp_cut){.segments = &window[a]};
        cvp_cut_axis(axis, (cvp_range){o[a], o[a] + 1}, 1, &cuts[a]);
        if (axis->has_factors)
            divisor *= (double)cvp_counted(axis, o[a], window[a].taps);
    }
    for (cvp_range c = channels; c.begin < channels.end; c.begin = c.end) {
        const int64_t count = cvp_step_channels(plan, c.begin, channels.end);
        c.end = c.begin + count;
        const cvp_pool_input src = cvp_pool_source(call, image, c, cuts);
        for (int64_t i = 0; i < count; i++)
            s.total[i] = plan->problem.kind == CVP_MAXIMUM ? -INFINITY : 0;
        reduce_window(plan, window, &src, s);
        for (int64_t i = 0; i < count; i++)
            s.piece[i] = (float)(s.total[i] / divisor);
        const cvp_view dst = cvp_pool_destination(call, image, c, cuts);
        const cvp_view buffer = cvp_blocked_scratch(s.piece, count, dst.size);
        cvp_store(plan->problem.kernels, &buffer, &dst, NULL);
    }
}

void cvp_pool_piecewise(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    const cvp_pool_call *call = context;
    cvp_arena arena = {scratch, 0};
    const sums s = lay_out(call->plan, &arena);
    const cvp_range images = box[CVP_GRID_IMAGE], *space = &box[CVP_GRID_SPACE];
    int64_t o[CVP_AXES];
    for (int64_t image = images.begin; image < images.end; image++)
        for (o[0] = space[0].begin; o[0] < space[0].end; o[0]++)
            for (o[1] = space[1].begin; o[1] < space[1].end; o[1]++)
                for (o[2] = space[2].begin; o[2] < space[2].end; o[2]++)
                    pool_pixel(call, image, box[CVP_GRID_CHANNEL], o, s);
}
