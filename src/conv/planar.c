/*
 * Convolution with few channels: a vector is 16 neighbouring pixels of one channel. The sliding
 * tile moves down the height or depth, where one load serves several taps.
 */
#include "conv/box.h"
#include "conv/cost.h"
#include "conv/errands.h"
#include "conv/strips.h"

enum { MOST_OUT_CHANNELS = 32 };

/** The box in units of vectors, seen from the staged copy, which holds its own padding. */
typedef struct frame {
    cvp_axis axis[CVP_AXES];
    /** The axis that strips run along. */
    int along;
    /** A strided width is staged as this many planes a channel, each of every stride-th pixel. */
    int64_t combs;
} frame;

typedef struct workspace {
    frame frame;
    cvp_strip_tables tables;
    cvp_line *lines;
    cvp_filter_row *rows;
    cvp_view staged, sums;
    uintptr_t *errand_list;
} workspace;

static frame make_frame(const cvp_axis axis[CVP_AXES], const int64_t out[CVP_AXES]) {
    frame f = {.along = axis[1].taps > 1   ? 1
                        : axis[0].taps > 1 ? 0
                                           : 2,
               .combs = cvp_min(axis[2].stride, cvp_span(&axis[2], 1))};
    for (int a = 0; a < 2; a++)
        f.axis[a] = (cvp_axis){cvp_span(&axis[a], out[a]),
                               out[a],
                               axis[a].taps,
                               axis[a].stride,
                               axis[a].dilation,
                               0,
                               0};
    const int64_t vectors = cvp_blocks(out[2]);
    f.axis[2] = (cvp_axis){.in = vectors, .out = vectors, .taps = 1, .stride = 1, .dilation = 1};
    return f;
}

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem,
                         const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    workspace w;
    w.frame = make_frame(axis, box->out);
    const cvp_axis *view = w.frame.axis, *along = &view[w.frame.along];
    w.tables = cvp_take_strips(arena, problem->kernels, along, along->out);
    w.lines = cvp_take(arena, view[0].out * view[1].out * view[2].out, sizeof *w.lines);
    w.rows = cvp_take(arena, problem->in_channels * cvp_tap_count(axis), sizeof *w.rows);

    const int64_t pitch = view[2].out * CVP_BLOCK;
    const int64_t reach = cvp_ceil_div(cvp_span(&axis[2], 1), axis[2].stride) - 1;
    const int64_t size[CVP_AXES] = {view[0].in, view[1].in, pitch + reach};
    /* An odd number of lines a row spreads a strip's rows over all cache sets. */
    w.staged =
        cvp_planar_tile(NULL, problem->in_channels, size, (cvp_blocks(size[2]) | 1) * CVP_BLOCK);
    w.staged.image_stride = problem->in_channels * w.staged.lane_stride;
    w.staged.base = cvp_take(arena, w.frame.combs * w.staged.image_stride, sizeof(float));
    w.sums = cvp_planar_tile(NULL, problem->out_channels, box->out, (view[2].out | 1) * CVP_BLOCK);
    w.sums.base = cvp_take(arena, problem->out_channels * w.sums.lane_stride, sizeof(float));
    w.errand_list = cvp_take_errands(arena);
    return w;
}

static cvp_box choose_box(const cvp_problem *problem, int64_t unit[CVP_AXES]) {
    const int along = make_frame(problem->axis, (int64_t[]){1, 1, 1}).along;
    unit[0] = cvp_min(problem->axis[0].taps, 4);
    unit[1] = 1;
    unit[2] = CVP_BLOCK;
    unit[along] = problem->kernels->strip_outputs * (along == 2 ? CVP_BLOCK : 1);
    const int64_t cached_floats = 64 << 10;
    cvp_box box = cvp_fit_box(problem, unit, cached_floats / 4 / problem->out_channels,
                              cached_floats / problem->in_channels);
    box.images = 1;
    return box;
}

static double choose(const cvp_problem *problem, cvp_recipe *recipe) {
    (void)recipe;
    if (problem->out_channels > MOST_OUT_CHANNELS)
        return INFINITY;
    int64_t unit[CVP_AXES], size[CVP_AXES];
    const cvp_box box = choose_box(problem, unit);
    if (!cvp_can_stage(problem, unit, 3 * problem->in_channels))
        return INFINITY;
    const frame f = make_frame(problem->axis, box.out);
    const cvp_axis *along = &f.axis[f.along];
    const double vectors = (double)(box.out[0] * box.out[1] * f.axis[2].out);
    const double in = (double)problem->in_channels, out = (double)problem->out_channels;
    const double rows = vectors / (double)along->out * in * (double)cvp_tap_count(problem->axis) /
                        (double)along->taps;
    /* An interleaved tensor is transposed in whole blocks, however few channels it has. */
    const double in_planes =
        cvp_is_planar(&problem->src) ? in : 1.5 * CVP_BLOCK * ceil(in / CVP_BLOCK);
    const double out_planes =
        cvp_is_planar(&problem->dst) ? out : 1.5 * CVP_BLOCK * ceil(out / CVP_BLOCK);
    cvp_footprint(problem->axis, box.out, size);
    const double cycles = CVP_JOB_CYCLES +
                          out * (rows * cvp_strip_cycles(problem, along, 2.5) + vectors) +
                          in_planes * (double)(size[0] * size[1] * (cvp_blocks(size[2]) + 1)) *
                              cvp_transfer_cycles(problem, &problem->src, true) +
                          out_planes * vectors * cvp_transfer_cycles(problem, &problem->dst, true);
    return cycles * cvp_output_pixels(problem) / (double)cvp_volume(box.out);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    (void)recipe;
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, unit);
    box = cvp_cut_grid(problem, false, box, unit, MOST_OUT_CHANNELS, MOST_OUT_CHANNELS, grid);
    cvp_arena arena = {0};
    lay_out(&arena, problem, problem->axis, &box);
    grid->scratch_bytes = (size_t)arena.used;
}

static int64_t packed_floats(const cvp_problem *problem, const cvp_recipe *recipe) {
    (void)recipe;
    return problem->out_channels * problem->in_channels * cvp_tap_count(problem->axis);
}

static void pack(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, float *packed, float *scratch) {
    (void)recipe, (void)scratch;
    cvp_filter lane = *filter;
    for (int64_t c = block * CVP_BLOCK; c < cvp_min((block + 1) * CVP_BLOCK, problem->out_channels);
         c++, lane.data++)
        cvp_pack_taps(&lane, 1, packed + c * filter->in_channels * cvp_volume(filter->taps));
}

static void stage(const cvp_job *job, const workspace *w) {
    const cvp_axis *width = &job->axis[2];
    cvp_view tile = w->staged;
    for (int64_t comb = 0; comb < w->frame.combs; comb++, cvp_select_image(&tile, 1)) {
        cvp_view src = job->src;
        const cvp_range inside =
            cvp_inside(comb - width->pad, width->stride, tile.size[2], width->in);
        cvp_select(&src, 2, comb - width->pad + inside.begin * width->stride, cvp_length(inside),
                   width->stride);
        const int64_t start[CVP_AXES] = {-job->axis[0].pad, -job->axis[1].pad, -inside.begin};
        cvp_load(job->problem->kernels, &src, start, &tile, 0);
    }
}

/** Lists the filter's rows across the strips, and gives their end. */
static const cvp_filter_row *list_rows(const cvp_job *job, const workspace *w) {
    const cvp_axis *axis = job->axis;
    const cvp_view *staged = &w->staged;
    const int64_t depths = w->frame.along == 0 ? 1 : axis[0].taps;
    cvp_filter_row *row = w->rows;
    for (int64_t c = 0; c < staged->channels; c++)
        for (int64_t d = 0; d < depths; d++)
            for (int64_t t = 0; t < axis[2].taps; t++) {
                const int64_t x = t * axis[2].dilation;
                const ptrdiff_t column =
                    w->frame.combs == 1 && axis[2].stride == 1
                        ? x
                        : x % axis[2].stride * staged->image_stride + x / axis[2].stride;
                *row++ = (cvp_filter_row){c * staged->lane_stride +
                                              d * axis[0].dilation * staged->stride[0] + column,
                                          (c * axis[0].taps + d) * axis[1].taps * axis[2].taps + t};
            }
    return row;
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_problem *problem = job->problem;
    const cvp_box box = cvp_job_box(job);
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, problem, job->axis, &box);
    stage(job, &w);

    const int along = w.frame.along;
    const cvp_axis *axis = w.frame.axis;
    const ptrdiff_t src_stride[CVP_AXES] = {w.staged.stride[0], w.staged.stride[1], CVP_BLOCK};
    const ptrdiff_t dst_stride[CVP_AXES] = {w.sums.stride[0], w.sums.stride[1], CVP_BLOCK};
    /* Whichever axis has the strips, the only taps inside it are the width's. */
    cvp_sliding sliding = cvp_list_strips(problem->kernels, &axis[along], src_stride[along],
                                          job->axis[2].taps, dst_stride[along], w.tables);
    const cvp_filter_row *rows_end = list_rows(job, &w);
    const int outer = along == 0 ? 1 : 0, inner = along == 2 ? 1 : 2;
    cvp_line *line = w.lines;
    for (int64_t i = 0; i < axis[outer].out; i++)
        for (int64_t j = 0; j < axis[inner].out; j++)
            *line++ = (cvp_line){i * axis[outer].stride * src_stride[outer] +
                                     j * axis[inner].stride * src_stride[inner],
                                 i * dst_stride[outer] + j * dst_stride[inner], w.rows, rows_end};
    sliding.lines = w.lines;
    sliding.lines_end = line;
    sliding.src = w.staged.base;
    const int64_t steps = problem->out_channels * (line - w.lines) * (rows_end - w.rows) *
                          (sliding.strips_end[-1].slides_end - w.tables.slides);
    cvp_errands errands =
        cvp_list_errands(job, CVP_FETCH_SRC | CVP_FETCH_DST, steps, w.errand_list);
    sliding.errands = errands.quota ? &errands : NULL;

    for (int64_t c = 0; c < problem->out_channels; c++) {
        sliding.weights = job->weights + c * problem->in_channels * cvp_tap_count(job->axis);
        sliding.sink.data = cvp_floats(&w.sums) + c * w.sums.lane_stride;
        problem->kernels->slide_scalars(&sliding);
    }
    cvp_job_store(job, 0, &w.sums);
}

const cvp_algorithm cvp_planar = {"planar",      false, choose, schedule,
                                  packed_floats, pack,  run,    cvp_describe_strips};
