/*
 * Depthwise and narrowly grouped convolution on bytes. Each lane multiplies a quad of its own: four
 * neighbouring inputs of its channel, or four channels of its group.
 */
#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/cost.h"
#include "conv/algorithms/dense.h"
#include "conv/algorithms/output.h"

#include <stdio.h>

static const cvp_writer WRITER = {
    .partial = true, .any_partial = true, .requantizes = true, .passes = 1};

/** How a row of the filter meets a row of quads. Distances count quads. */
typedef struct row_shape {
    /** Quads of pixels start at every other input, so at stride 1 two outputs share theirs. */
    int phases;
    /** A window has `series` of `length` neighbouring quads. */
    int64_t series, length, series_step;
    /** From one set of phases to the next. */
    int64_t advance;
} row_shape;

static row_shape shape_row(const cvp_problem *problem, const cvp_axis *width) {
    const int64_t planes = problem->in_channels / CVP_QUAD;
    if (planes)
        return (row_shape){1, width->taps, planes, planes * width->dilation,
                           planes * width->stride};
    const int phases = width->stride == 1 ? 2 : 1;
    return (row_shape){phases, cvp_ceil_div(width->taps + phases - 1, CVP_QUAD), 1, 2, 1};
}

static int64_t quads_in_window(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    const row_shape row = shape_row(problem, &axis[2]);
    return axis[0].taps * axis[1].taps * row.series * row.length;
}

static int64_t call_channels(const cvp_problem *problem) {
    return (int64_t)problem->gemm->lanewise->blocks * CVP_BLOCK;
}

/** Scratch without data, for the blocks of one call. */
static cvp_view quads_for(const cvp_problem *problem, const cvp_axis axis[CVP_AXES],
                          const cvp_box *box) {
    const row_shape row = shape_row(problem, &axis[2]);
    int64_t size[CVP_AXES];
    cvp_footprint(axis, box->out, size);
    size[2] = (box->out[2] - 1) / row.phases * row.advance + (row.series - 1) * row.series_step +
              row.length;
    return cvp_image_scratch(nullptr, call_channels(problem), size, false);
}

typedef struct workspace {
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    /** A block of the source that cannot be read in place. */
    float *staged;
    cvp_view quads, sums;
} workspace;

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem,
                         const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    const int64_t rows =
        cvp_round_up(box->out[0] * box->out[1] * (box->out[2] + 1), problem->gemm->lanewise->rows);
    int64_t size[CVP_AXES];
    workspace w;
    w.src_rows = cvp_take(arena, rows, sizeof *w.src_rows);
    w.dst_rows = cvp_take(arena, rows, sizeof *w.dst_rows);
    w.runs = cvp_take(arena, quads_in_window(problem, axis), sizeof *w.runs);
    w.quads = cvp_take_images(arena, 1, quads_for(problem, axis, box));
    w.staged = cvp_take(arena, cvp_footprint(axis, box->out, size) * CVP_BLOCK, sizeof(float));
    w.sums = cvp_take_images(arena, 1,
                             cvp_image_scratch(nullptr, call_channels(problem), box->out, false));
    w.sums.type = CVP_I32;
    return w;
}

/** The quads that are staged for one input, in all lanes of a call. */
static int64_t quads_per_input(const cvp_problem *problem) {
    const int64_t group = problem->in_channels;
    return call_channels(problem) * (group == 1 ? 2 : group) / CVP_QUAD;
}

static cvp_box choose_box(const cvp_problem *problem, int64_t unit[CVP_AXES]) {
    unit[0] = cvp_min(problem->axis[0].taps, 4);
    unit[1] = cvp_min(problem->axis[1].taps, 4);
    unit[2] = CVP_BLOCK;
    const int64_t inputs = problem->machine->depthwise_bytes / CVP_QUAD / quads_per_input(problem);
    cvp_box box = cvp_fit_box(problem, unit, problem->machine->direct_pixels, inputs);
    box.images = 1;
    return box;
}

static bool applies(const cvp_problem *problem) {
    const int64_t group = problem->in_channels;
    if (!problem->gemm->lanewise || problem->groups == 1 || problem->out_channels != group)
        return false;
    if (group == 1)
        return problem->axis[2].dilation == 1 && problem->axis[2].stride <= 2;
    return group % CVP_QUAD == 0 && CVP_BLOCK % group == 0;
}

static double choose(const cvp_problem *problem, cvp_recipe *) {
    if (!applies(problem))
        return INFINITY;
    int64_t unit[CVP_AXES], size[CVP_AXES];
    const cvp_box box = choose_box(problem, unit);
    if (!cvp_can_stage(problem, unit, quads_per_input(problem) + CVP_BLOCK))
        return INFINITY;
    const cvp_machine *m = problem->machine;
    const cvp_axis *axis = problem->axis;
    const cvp_view quads = quads_for(problem, axis, &box);
    const double outputs = (double)cvp_volume(box.out);
    double cycles = cvp_fma_cycles(problem) *
                    ((double)cvp_volume(quads.size) * m->lanewise_join_fmas +
                     outputs * ((double)quads_in_window(problem, axis) * m->lanewise_quad_fmas +
                                m->depthwise_result_fmas));
    if (!cvp_has_whole_blocks(&problem->src))
        cycles += (double)cvp_footprint(axis, box.out, size) *
                  cvp_transfer_cycles(problem, &problem->src, false);
    if (!cvp_stores_directly(problem, &problem->dst, WRITER))
        cycles += outputs * cvp_transfer_cycles(problem, &problem->dst, false);
    return m->job + (double)cvp_blocks(problem->groups * problem->out_channels) * cycles *
                        cvp_output_pixels(problem) / outputs;
}

static void schedule(const cvp_problem *problem, const cvp_recipe *, cvp_grid *grid) {
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, unit);
    unit[0] = unit[1] = 1;
    /* Blocks share a task's lists. */
    const int64_t channels =
        cvp_max(problem->machine->depthwise_bytes / cvp_volume(box.out), call_channels(problem));
    box = cvp_cut_grid(problem, true, box, unit, channels, call_channels(problem), grid);
    cvp_arena arena = {};
    lay_out(&arena, problem, problem->axis, &box);
    grid->scratch_bytes = arena.used;
}

static int64_t channel_bytes(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    return quads_in_window(problem, axis) * shape_row(problem, &axis[2]).phases * CVP_QUAD;
}

static int64_t packed_bytes(const cvp_problem *problem, const cvp_recipe *) {
    return cvp_panel_bytes(problem->gemm, channel_bytes(problem, problem->axis),
                           problem->groups * problem->out_channels);
}

/** Writes the filter row at `from`. Phase 0 is the later output. */
static void pack_row(const cvp_filter *filter, const float *from, int phases, int8_t *to) {
    for (int phase = 0; phase < phases; phase++)
        for (int64_t w = 0; w < filter->taps[2]; w++)
            for (int64_t c = 0; c < filter->in_channels; c++) {
                const int64_t term = w * filter->in_channels + c + phases - 1 - phase,
                              quad = term / CVP_QUAD * phases + phase;
                for (int64_t lane = 0; lane < CVP_BLOCK; lane++)
                    to[(quad * CVP_BLOCK + lane) * CVP_QUAD + term % CVP_QUAD] =
                        (int8_t)from[w * filter->tap_stride[2] + c * filter->channel_stride + lane];
            }
}

static void pack(const cvp_problem *problem, const cvp_recipe *, const cvp_filter *filter,
                 int64_t block, void *packed, float *) {
    cvp_axis row[CVP_AXES] = {{.taps = 1}, {.taps = 1}, problem->axis[2]};
    row[2].taps = filter->taps[2];
    const int64_t *taps = filter->taps, row_bytes = channel_bytes(problem, row) * CVP_BLOCK;
    int8_t *to = (int8_t *)packed + block * taps[0] * taps[1] * row_bytes;
    for (int64_t d = 0; d < taps[0]; d++)
        for (int64_t h = 0; h < taps[1]; h++, to += row_bytes)
            pack_row(filter, filter->data + d * filter->tap_stride[0] + h * filter->tap_stride[1],
                     shape_row(problem, &row[2]).phases, to);
}

/** Lists the outputs, and gives their number. Those that only fill up give way to the last one. */
static int64_t list_outputs(const cvp_job *job, const workspace *w, const cvp_view *target) {
    const cvp_axis *axis = job->axis;
    const row_shape shape = shape_row(job->problem, &axis[2]);
    int64_t count = 0;
    for (int64_t d = 0; d < axis[0].out; d++)
        for (int64_t h = 0; h < axis[1].out; h++) {
            ptrdiff_t from = cvp_pixel_offset(
                &w->quads, 0, (int64_t[]){d * axis[0].stride, h * axis[1].stride, 0});
            const ptrdiff_t to = cvp_pixel_offset(target, 0, (int64_t[]){d, h, 0});
            for (int64_t x = 0; x < axis[2].out;
                 x += shape.phases, from += shape.advance * CVP_BLOCK)
                for (int64_t output = x + shape.phases - 1; output >= x; output--, count++) {
                    w->src_rows[count] = from;
                    w->dst_rows[count] = to + cvp_min(output, axis[2].out - 1) * target->stride[2];
                }
        }
    for (; count % job->problem->gemm->lanewise->rows; count++) {
        w->src_rows[count] = w->src_rows[count - 1];
        w->dst_rows[count] = w->dst_rows[count - 1];
    }
    return count;
}

static int64_t list_quads(const cvp_job *job, const workspace *w) {
    const cvp_axis *axis = job->axis;
    const row_shape shape = shape_row(job->problem, &axis[2]);
    cvp_run *run = w->runs;
    for (int64_t d = 0; d < axis[0].taps; d++)
        for (int64_t h = 0; h < axis[1].taps; h++)
            for (int64_t series = 0; series < shape.series; series++)
                for (int64_t i = 0; i < shape.length; i++)
                    *run++ = (cvp_run){cvp_tap_offset(&w->quads, axis, d, h, 0) +
                                           (series * shape.series_step + i) * CVP_BLOCK,
                                       CVP_BLOCK};
    return run - w->runs;
}

/** Fills the rows of padding, which serve all blocks. Gives the others, if there are any. */
static bool pad_quads(const cvp_job *job, cvp_view *quads) {
    cvp_view rows = job->src;
    rows.size[2] = rows.size[2] ? quads->size[2] : 0;
    quads->zero_point = cvp_operand_zero(job->problem->gemm, &job->src);
    return cvp_load_border(job->problem->kernels, &rows,
                           (int64_t[]){-job->axis[0].pad, -job->axis[1].pad, 0}, quads);
}

/** Makes the quads from `lane` on, of the source's block at channel `first`. */
static void join_block(const cvp_job *job, int64_t first, float *staged, const cvp_view *quads,
                       int lane) {
    const cvp_problem *problem = job->problem;
    cvp_view src = job->src;
    cvp_select_channels(&src, first, CVP_BLOCK);
    if (!cvp_has_whole_blocks(&src) || (src.channels < CVP_BLOCK && !src.spare_lanes)) {
        const cvp_view block = cvp_blocked_scratch(staged, src.channels, src.size);
        cvp_load(problem->kernels, &src, (int64_t[CVP_AXES]){}, &block);
        src = block;
    }
    for (int64_t d = 0; d < src.size[0]; d++)
        problem->gemm->lanewise->join(&(cvp_quads){
            cvp_element(&src, d * src.stride[0]),
            cvp_element(quads, cvp_channel_offset(quads, lane) + d * quads->stride[0]), src.type,
            src.size[1], src.size[2], job->axis[2].pad, quads->size[2], src.stride[1],
            src.stride[2], (int)problem->in_channels, quads->zero_point});
}

static void run(const cvp_job *given, void *scratch) {
    cvp_job job = *given;
    const cvp_problem *problem = job.problem;
    const cvp_box box = cvp_job_box(&job);
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, problem, job.axis, &box);
    cvp_crop_source(&job);
    cvp_view inside = w.quads;
    const bool reads = pad_quads(&job, &inside);
    const cvp_output output = cvp_open_output(&job, WRITER, &w.sums, nullptr);
    cvp_lanewise_call call = {{.src = w.quads.base,
                               .src_rows = w.src_rows,
                               .dst_rows = w.dst_rows,
                               .runs = w.runs,
                               .rows = list_outputs(&job, &w, output.target),
                               .run_count = list_quads(&job, &w),
                               .dst_block_stride = output.target->block_stride},
                              w.quads.block_stride,
                              shape_row(problem, &job.axis[2]).phases};
    const int64_t bytes = channel_bytes(problem, job.axis);
    for (int64_t channel = 0; channel < job.dst.channels; channel += call.product.lanes) {
        const int64_t first = job.first_channel + channel;
        const int lanes = (int)cvp_min(job.dst.channels - channel, call_channels(problem));
        for (int lane = 0; lane < lanes && reads; lane += CVP_BLOCK)
            join_block(&job, first + lane, w.staged, &inside, lane);
        call.product.lanes = lanes;
        call.product.width =
            output.target->spare_lanes ? (int)cvp_round_up(lanes, CVP_BLOCK) : lanes;
        call.product.weights = job.weights + first * bytes;
        call.product.sink = cvp_output_sink(&output, channel, 0);
        problem->gemm->lanewise->multiply(&call);
        cvp_close_channels(&output, channel, lanes);
    }
}

static void describe(const cvp_problem *problem, const cvp_recipe *, char *text, size_t size) {
    (void)snprintf(text, size, "%dx%d", problem->gemm->lanewise->rows, (int)call_channels(problem));
}

const cvp_algorithm cvp_lanewise = {.name = "lanewise",
                                    .spans_groups = true,
                                    .uses_gemm = true,
                                    .choose = choose,
                                    .schedule = schedule,
                                    .packed_bytes = packed_bytes,
                                    .pack = pack,
                                    .run = run,
                                    .describe = describe};
