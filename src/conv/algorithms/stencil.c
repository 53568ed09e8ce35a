/*
 * Convolution with hardly any output channels, such as an image filter. The sliding kernel moves
 * down the height or depth of staged planes, where one unaligned load serves several taps.
 */
#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/cost.h"
#include "conv/algorithms/filter.h"
#include "conv/algorithms/planes.h"
#include "conv/algorithms/prefetch.h"
#include "conv/algorithms/strips.h"

enum { MOST_OUT_CHANNELS = CVP_BLOCK };

typedef struct workspace {
    cvp_planes planes;
    /** The axis that strips run along. */
    int along;
    /** The box as the staged planes show it: with no padding, and a width of whole vectors. */
    cvp_axis axis[CVP_AXES];
    cvp_slide_passes passes;
    cvp_strip_tables tables;
    cvp_line *lines;
    cvp_filter_row *rows;
} workspace;

static int strip_axis(const cvp_axis axis[CVP_AXES]) {
    return axis[1].taps > 1 ? 1 : axis[0].taps > 1 ? 0 : 2;
}

static cvp_axis staged_axis(const cvp_axis axis[CVP_AXES], const cvp_box *box, int a) {
    if (a == 2)
        return cvp_pointwise_axis(cvp_blocks(box->out[2]));
    return (cvp_axis){cvp_span(&axis[a], box->out[a]),
                      box->out[a],
                      axis[a].taps,
                      axis[a].stride,
                      axis[a].dilation,
                      0,
                      0};
}

static cvp_slide_passes cut_window(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    const int along = strip_axis(problem->axis);
    const int64_t taps = along == 2 ? 1 : axis[along].taps;
    return cvp_cut_window(problem->in_channels * cvp_tap_count(axis) / taps, taps);
}

static void lay_out(workspace *w, cvp_arena *arena, const cvp_problem *problem,
                    const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    w->passes = cut_window(problem, axis);
    cvp_take_planes(&w->planes, arena, problem, axis, box, box->out[2], problem->out_channels,
                    w->passes.count);
    w->along = strip_axis(problem->axis);
    for (int a = 0; a < CVP_AXES; a++)
        w->axis[a] = staged_axis(axis, box, a);
    w->tables = cvp_take_strips(arena, problem->kernels, &w->axis[w->along], w->axis[w->along].out);
    w->lines = cvp_take(arena, box->out[0] * box->out[1] * w->axis[2].out, sizeof *w->lines);
    w->rows = cvp_take(arena, w->passes.rows, sizeof *w->rows);
}

static cvp_box choose_box(const cvp_problem *problem, int64_t unit[CVP_AXES]) {
    const int along = strip_axis(problem->axis);
    unit[0] = cvp_min(problem->axis[0].taps, 4);
    unit[1] = 1;
    unit[2] = CVP_BLOCK;
    unit[along] = (int64_t)problem->kernels->strip_outputs * (along == 2 ? CVP_BLOCK : 1);
    const int64_t cached_floats = cvp_floats_in(problem->machine->stencil_bytes);
    cvp_box box = cvp_fit_box(problem, unit, cached_floats / 2 / problem->out_channels,
                              cached_floats / problem->in_channels);
    box.images = 1;
    return box;
}

static double choose(const cvp_problem *problem, cvp_recipe *) {
    if (problem->out_channels > MOST_OUT_CHANNELS)
        return INFINITY;
    int64_t unit[CVP_AXES];
    const cvp_box box = choose_box(problem, unit);
    if (!cvp_can_stage(problem, unit, 3 * problem->in_channels))
        return INFINITY;
    const cvp_axis along = staged_axis(problem->axis, &box, strip_axis(problem->axis));
    const double vectors = (double)(box.out[0] * box.out[1] * cvp_blocks(box.out[2]));
    const double rows = vectors / (double)along.out *
                        (double)(problem->in_channels * cvp_tap_count(problem->axis)) /
                        (double)along.taps;
    const cvp_machine *m = problem->machine;
    const double sliding = rows * cvp_strip_cycles(problem, &along, m->slide_pixels_fmas);
    const double results = vectors * m->stencil_result;
    const cvp_writer writer = {.planar = true, .passes = cut_window(problem, problem->axis).count};
    const double transfers = cvp_plane_transfer_cycles(problem, &box, true, writer);
    const double boxes = cvp_output_pixels(problem) / (double)cvp_volume(box.out);
    return boxes * (m->job + (double)problem->out_channels * (sliding + results) + transfers);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *, cvp_grid *grid) {
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, unit);
    box = cvp_cut_grid(problem, false, box, unit, MOST_OUT_CHANNELS, MOST_OUT_CHANNELS, grid);
    workspace w;
    cvp_arena arena = {};
    lay_out(&w, &arena, problem, problem->axis, &box);
    grid->scratch_bytes = arena.used;
}

static int64_t packed_bytes(const cvp_problem *problem, const cvp_recipe *) {
    return problem->out_channels * problem->in_channels * cvp_tap_count(problem->axis) *
           (int64_t)sizeof(float);
}

static void pack(const cvp_problem *problem, const cvp_recipe *, const cvp_filter *filter, int64_t,
                 void *packed, float *) {
    cvp_filter lane = *filter;
    for (int64_t c = 0; c < problem->out_channels; c++, lane.data++)
        cvp_copy_taps(&lane, 1,
                      (float *)packed + c * filter->in_channels * cvp_volume(filter->taps));
}

/** Lists the filter's rows across the strips. */
static void list_rows(const cvp_job *job, const workspace *w) {
    const cvp_axis *axis = job->axis;
    const cvp_view *staged = &w->planes.staged;
    const int64_t depths = w->along == 0 ? 1 : axis[0].taps;
    cvp_filter_row *row = w->rows;
    for (int64_t c = 0; c < staged->channels; c++)
        for (int64_t d = 0; d < depths; d++)
            for (int64_t t = 0; t < axis[2].taps; t++)
                *row++ = (cvp_filter_row){c * staged->lane_stride +
                                              d * axis[0].dilation * staged->stride[0] +
                                              cvp_column_offset(&w->planes, &axis[2], t),
                                          (c * axis[0].taps + d) * axis[1].taps * axis[2].taps + t};
}

static cvp_sliding list_work(const cvp_job *job, const workspace *w, const cvp_view *target,
                             int64_t pass) {
    const cvp_axis *axis = w->axis;
    const ptrdiff_t src_stride[CVP_AXES] = {w->planes.staged.stride[0], w->planes.staged.stride[1],
                                            CVP_BLOCK};
    const ptrdiff_t dst_stride[CVP_AXES] = {target->stride[0], target->stride[1], CVP_BLOCK};
    /* Whichever axis has the strips, the only taps inside it are the width's. */
    cvp_sliding sliding =
        cvp_list_strips(job->problem->kernels, &axis[w->along], cvp_pass_taps(&w->passes, pass),
                        src_stride[w->along], job->axis[2].taps, dst_stride[w->along], w->tables);
    const cvp_range rows = cvp_pass_rows(&w->passes, pass);
    const int outer = w->along == 0 ? 1 : 0, inner = w->along == 2 ? 1 : 2;
    cvp_line *line = w->lines;
    for (int64_t i = 0; i < axis[outer].out; i++)
        for (int64_t j = 0; j < axis[inner].out; j++)
            *line++ = (cvp_line){i * axis[outer].stride * src_stride[outer] +
                                     j * axis[inner].stride * src_stride[inner],
                                 i * dst_stride[outer] + j * dst_stride[inner],
                                 w->rows + rows.begin, w->rows + rows.end};
    sliding.src = w->planes.staged.base;
    sliding.lines = w->lines;
    sliding.lines_end = line;
    return sliding;
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_problem *problem = job->problem;
    const cvp_box box = cvp_job_box(job);
    workspace w;
    lay_out(&w, &(cvp_arena){scratch, 0}, problem, job->axis, &box);
    cvp_stage_planes(job, &w.planes);
    list_rows(job, &w);
    const cvp_output output =
        cvp_open_output(job, (cvp_writer){.planar = true, .passes = w.passes.count}, &w.planes.sums,
                        w.planes.totals);
    cvp_prefetches prefetches;
    for (int64_t pass = 0; pass < output.passes; pass++) {
        cvp_sliding sliding = list_work(job, &w, output.target, pass);
        if (pass == 0) {
            const int64_t steps = problem->out_channels * (sliding.lines_end - w.lines) *
                                  w.passes.rows *
                                  (sliding.strips_end[-1].slides_end - w.tables.slides);
            prefetches =
                cvp_list_prefetches(job, CVP_FETCH_SRC | (output.direct ? 0 : CVP_FETCH_DST), steps,
                                    w.planes.prefetch_list);
        }
        sliding.prefetches = prefetches.next != prefetches.end ? &prefetches : nullptr;
        const cvp_sink sink = cvp_output_sink(&output, 0, pass);
        for (int64_t c = 0; c < problem->out_channels; c++) {
            sliding.weights = (const float *)job->weights + c * w.passes.rows * w.passes.taps;
            sliding.sink = cvp_sink_at(&sink, c, c * output.target->lane_stride);
            problem->kernels->slide_scalars(&sliding);
        }
    }
    cvp_close_channels(&output, 0, problem->out_channels);
}

const cvp_algorithm cvp_stencil = {.name = "stencil",
                                   .choose = choose,
                                   .schedule = schedule,
                                   .packed_bytes = packed_bytes,
                                   .pack = pack,
                                   .run = run,
                                   .describe = cvp_describe_strips};
