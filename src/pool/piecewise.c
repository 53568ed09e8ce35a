/* Windows of any size: a pixel at a time, in short pieces that are combined in double. */
#include "core/arena.h"
#include "layout/transfer.h"
#include "pool/sweep.h"

#include <math.h>

/** The most additions in a row in one lane. */
enum { PIECE_TAPS = 256 };

typedef struct sums {
    float *piece;
    double *total;
} sums;

static sums lay_out(const cvp_pool_plan *plan, cvp_arena *arena) {
    sums s;
    s.piece = cvp_take(arena, plan->step_channels, sizeof *s.piece);
    s.total = cvp_take(arena, plan->step_channels, sizeof *s.total);
    return s;
}

int64_t cvp_pool_piecewise_scratch(const cvp_pool_plan *plan) {
    cvp_arena arena = {0};
    lay_out(plan, &arena);
    return arena.used;
}

static void accumulate(cvp_pool_kind kind, sums s, int64_t channels) {
    for (int64_t c = 0; c < channels; c++) {
        if (kind == CVP_POOL_AVERAGE)
            s.total[c] += s.piece[c];
        else if (s.piece[c] > s.total[c] || isnan(s.piece[c]))
            s.total[c] = s.piece[c];
    }
}

/** Reduces `src`, the window of the one output of `cuts`, into `s.total`. */
static void reduce_pieces(const cvp_pool_plan *plan, const cvp_cut cuts[CVP_AXES],
                          const cvp_pool_array *src, sums s) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_pool_array dst = {.data = (char *)s.piece,
                                .size = {1, 1, 1},
                                .channel_stride = plan->pixel == 1 ? 1 : CVP_BLOCK,
                                .type = CVP_F32};
    const int64_t lanes = plan->pass[0].lanes == CVP_LANES_TAPS ? problem->kernels->lanes : 1;
    cvp_streak piece[CVP_AXES];
    cvp_cut pieces[CVP_AXES];
    int64_t taps[CVP_AXES], most[CVP_AXES], room = PIECE_TAPS;
    for (int a = CVP_WIDTH; a >= 0; a--) {
        const int64_t together = a == CVP_WIDTH ? lanes : 1;
        taps[a] = cuts[a].streaks->taps;
        most[a] = cvp_clamp(taps[a], 1, room * together);
        room /= cvp_ceil_div(most[a], together);
        pieces[a] = (cvp_cut){.streaks = &piece[a], .streak_count = 1};
    }
    int64_t at[CVP_AXES];
    for (at[0] = 0; at[0] < taps[0]; at[0] += most[0])
        for (at[1] = 0; at[1] < taps[1]; at[1] += most[1])
            for (at[2] = 0; at[2] < taps[2]; at[2] += most[2]) {
                for (int a = 0; a < CVP_AXES; a++)
                    piece[a] =
                        (cvp_streak){cuts[a].streaks->in + at[a] * problem->axis[a].window.dilation,
                                     0, 1, cvp_min(most[a], taps[a] - at[a])};
                cvp_pool_sweep(problem, &plan->pass[0], pieces, src, &dst, false);
                accumulate(problem->kind, s, src->channels);
            }
}

static void pool_pixel(const cvp_pool_call *call, int64_t image, cvp_range channels,
                       const int64_t o[CVP_AXES], sums s) {
    const cvp_pool_plan *plan = call->plan;
    cvp_streak window[CVP_AXES];
    cvp_cut cuts[CVP_AXES];
    double divisor = plan->problem.divisor;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_pool_axis *axis = &plan->problem.axis[a];
        cuts[a] = (cvp_cut){.streaks = &window[a]};
        cvp_cut_axis(axis, (cvp_range){o[a], o[a] + 1}, 1, &cuts[a]);
        if (axis->weighted)
            divisor *= (double)cvp_counted(axis, o[a], window[a].taps);
    }
    for (cvp_range c = channels; c.begin < channels.end; c.begin = c.end) {
        const int64_t count = cvp_step_channels(plan, c.begin, channels.end);
        c.end = c.begin + count;
        const cvp_pool_array src = cvp_pool_source(call, image, c, cuts);
        for (int64_t i = 0; i < count; i++)
            s.total[i] = plan->problem.kind == CVP_POOL_MAX ? -INFINITY : 0;
        reduce_pieces(plan, cuts, &src, s);
        for (int64_t i = 0; i < count; i++)
            s.piece[i] = (float)(s.total[i] / divisor);
        const cvp_view dst = cvp_pool_destination(call, image, c, cuts);
        const cvp_view tile = cvp_blocked_tile(s.piece, count, dst.size);
        cvp_store(plan->problem.kernels, &tile, &dst, NULL);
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
