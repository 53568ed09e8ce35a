/*
 * Direct convolution with the roles exchanged: pixels make the vectors and weights are broadcast.
 * Channels first then needs no transposing, and a few output channels waste no lanes.
 */
#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/cost.h"
#include "conv/algorithms/filter.h"
#include "conv/algorithms/planes.h"
#include "conv/algorithms/prefetch.h"

#include <stdio.h>

typedef struct workspace {
    cvp_planes planes;
    ptrdiff_t *terms;
    cvp_line *lines;
} workspace;

static int64_t count_terms(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    return problem->in_channels * cvp_tap_count(axis);
}

/** The output channels that are stored together: whole microtiles and whole blocks. */
static int64_t channel_unit(const cvp_problem *problem) {
    const int64_t rows = problem->kernels->planar_rows;
    return rows * CVP_BLOCK / cvp_gcd(rows, CVP_BLOCK);
}

/** The channels in a microtile. Those of a single unit are shared out evenly. */
static int64_t microtile_rows(const cvp_problem *problem) {
    const int64_t most = problem->kernels->planar_rows, channels = problem->out_channels;
    return channels > channel_unit(problem) ? most
                                            : cvp_ceil_div(channels, cvp_ceil_div(channels, most));
}

/** Whether the source needs no staging. A compact copy pays for itself with many outputs, or when
 * several microtiles would read planes that share their cache sets. */
static bool reads_in_place(const cvp_problem *problem) {
    const cvp_view *src = &problem->src;
    const int64_t way = problem->machine->cache_way_bytes, outputs = problem->out_channels;
    if (!cvp_is_pointwise(&problem->axis[2]) || !cvp_is_pointwise(&problem->axis[1]) ||
        !cvp_is_pointwise(&problem->axis[0]) || src->type != CVP_F32 || !cvp_is_planar(src) ||
        src->stride[2] != 1)
        return false;
    const bool aliases = src->lane_stride * (int64_t)sizeof(float) % (way / 4) == 0;
    return outputs <= problem->kernels->planar_rows ||
           (outputs <= channel_unit(problem) && 2 * outputs <= problem->in_channels && !aliases);
}

/** Registers are read whole, so a row's last one steps back over outputs that are done, unless
 * those may have replaced the residual. Otherwise its pixels are staged. */
static bool steps_back(const cvp_problem *problem, int64_t pixels) {
    return pixels >= CVP_BLOCK && !problem->residual;
}

static cvp_writer writer_for(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    const int64_t terms = count_terms(problem, axis);
    /* In place each plane is a stream, and a CPU follows only so many. */
    const cvp_machine *m = problem->machine;
    const bool near = (double)terms * cvp_output_pixels(problem) * (double)problem->batch <=
                      (double)cvp_floats_in(m->near_source_bytes);
    const int64_t passes =
        reads_in_place(problem) ? cvp_ceil_div(terms, near ? m->near_streams : m->streams) : 1;
    return (cvp_writer){
        .planar = true,
        .partial = true,
        .any_partial = true,
        .passes = cvp_max(cvp_min(passes, CVP_PASSES_PER_CARRY), cvp_count_passes(terms))};
}

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem,
                         const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    workspace w;
    cvp_take_planes(
        &w.planes, arena, problem, axis, box, reads_in_place(problem) ? CVP_BLOCK : box->out[2],
        cvp_min(channel_unit(problem), problem->out_channels), writer_for(problem, axis).passes);
    w.terms = cvp_take(arena, count_terms(problem, axis), sizeof *w.terms);
    w.lines = cvp_take(arena, box->out[0] * box->out[1], sizeof *w.lines);
    return w;
}

static cvp_box choose_box(const cvp_problem *problem, int64_t unit[CVP_AXES]) {
    unit[0] = cvp_min(problem->axis[0].taps, 2);
    unit[1] = cvp_min(4 * problem->axis[1].taps - 3, 12);
    unit[2] = 4 * (int64_t)CVP_BLOCK;
    /* Rows that neighbouring boxes share call for larger boxes. */
    const cvp_machine *m = problem->machine;
    const int64_t floats = cvp_floats_in(m->planar_bytes) * (problem->axis[1].taps > 1 ? 2 : 1);
    const int64_t inputs =
        floats / (reads_in_place(problem) ? problem->out_channels : problem->in_channels);
    cvp_box box = cvp_fit_box(problem, unit, m->planar_pixels, inputs);
    box.images = 1;
    return box;
}

static double choose(const cvp_problem *problem, cvp_recipe *) {
    int64_t unit[CVP_AXES];
    const cvp_box box = choose_box(problem, unit);
    if (!cvp_can_stage(problem, unit, 2 * problem->in_channels))
        return INFINITY;
    const cvp_kernels *kernels = problem->kernels;
    const double lines = (double)(box.out[0] * box.out[1]), blocks = (double)cvp_blocks(box.out[2]);
    const double across = ceil(blocks / kernels->planar_blocks),
                 down = ceil((double)problem->out_channels / kernels->planar_rows);
    const double width = blocks / across, rows = (double)problem->out_channels / down;
    /* A step waits for its products, for its loads, which are mostly unaligned, or for latency. */
    const cvp_machine *m = problem->machine;
    const double fmas = width * cvp_fma_cycles(problem);
    const double loading =
        fmas * (problem->axis[2].taps > 1 ? m->unaligned_load_fmas : m->aligned_load_fmas) +
        rows * m->planar_broadcast;
    const double step =
        fmax(cvp_overlapped(m, rows * fmas, loading) - loading * m->planar_hidden_loads,
             m->step_latency);
    const double microtile =
        (double)count_terms(problem, problem->axis) * step + m->planar_microtile;
    const double multiplying = lines * across * down * microtile;
    const cvp_writer writer = writer_for(problem, problem->axis);
    const double passes = lines * across * down * (double)(writer.passes - 1) * m->planar_microtile;
    const double transfers =
        cvp_plane_transfer_cycles(problem, &box, !reads_in_place(problem), writer);
    const double boxes = cvp_output_pixels(problem) / (double)cvp_volume(box.out);
    const int64_t pixels = problem->axis[2].out;
    const double staged_tail = (double)(problem->in_channels + problem->out_channels) *
                               (m->plane + lines * m->planar_tail_line);
    const double tail = !reads_in_place(problem) || pixels % CVP_BLOCK == 0 ? 0
                        : steps_back(problem, pixels)                       ? staged_tail / 3
                                                                            : staged_tail;
    return tail + boxes * (m->job + multiplying + passes + transfers);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *, cvp_grid *grid) {
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, unit);
    /* The units only keep a box from being small; workers may cut it further. */
    unit[0] = unit[1] = 1;
    box =
        cvp_cut_grid(problem, false, box, unit, problem->out_channels, channel_unit(problem), grid);
    cvp_arena arena = {};
    lay_out(&arena, problem, problem->axis, &box);
    grid->scratch_bytes = arena.used;
}

/* The weights are [microtile][term][row], where the last microtile may have unused rows. */
static int64_t packed_bytes(const cvp_problem *problem, const cvp_recipe *) {
    return cvp_times(cvp_round_up(problem->out_channels, microtile_rows(problem)) *
                         (int64_t)sizeof(float),
                     count_terms(problem, problem->axis));
}

static void pack(const cvp_problem *problem, const cvp_recipe *, const cvp_filter *filter,
                 int64_t block, void *packed, float *scratch) {
    const int64_t rows = microtile_rows(problem),
                  terms = filter->in_channels * cvp_volume(filter->taps);
    cvp_copy_taps(filter, CVP_BLOCK, scratch);
    for (int64_t lane = 0, c = block * CVP_BLOCK; lane < CVP_BLOCK && c < problem->out_channels;
         lane++, c++) {
        float *row = (float *)packed + (c - c % rows) * terms + c % rows;
        for (int64_t term = 0; term < terms; term++)
            row[term * rows] = scratch[term * CVP_BLOCK + lane];
    }
}

static void list_terms(const cvp_job *job, const workspace *w, const cvp_view *staged) {
    const cvp_axis *axis = job->axis;
    ptrdiff_t *term = w->terms;
    for (int64_t d = 0; d < axis[0].taps; d++)
        for (int64_t h = 0; h < axis[1].taps; h++)
            for (int64_t t = 0; t < axis[2].taps; t++)
                *term++ = d * axis[0].dilation * staged->stride[0] +
                          h * axis[1].dilation * staged->stride[1] +
                          cvp_column_offset(&w->planes, &axis[2], t);
    const int64_t taps = term - w->terms;
    for (int64_t c = 1; c < staged->channels; c++)
        for (int64_t tap = 0; tap < taps; tap++)
            *term++ = w->terms[tap] + c * staged->lane_stride;
}

static void run_box(const cvp_job *job, bool in_place, void *scratch) {
    const cvp_problem *problem = job->problem;
    const cvp_axis *axis = job->axis;
    const cvp_box box = cvp_job_box(job);
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, problem, axis, &box);
    cvp_view source = in_place ? job->src : w.planes.staged;
    for (int a = 0; a < CVP_AXES && in_place; a++)
        cvp_select(&source, a, -axis[a].pad, axis[a].out, 1);
    if (!in_place)
        cvp_stage_planes(job, &w.planes);
    list_terms(job, &w, &source);
    const cvp_output output =
        cvp_open_output(job, writer_for(problem, axis), &w.planes.sums, w.planes.totals);
    const cvp_view *staged = &source, *target = output.target;
    cvp_line *line = w.lines;
    for (int64_t d = 0; d < axis[0].out; d++)
        for (int64_t h = 0; h < axis[1].out; h++)
            *line++ =
                (cvp_line){.src = cvp_pixel_offset(
                               staged, 0, (int64_t[]){d * axis[0].stride, h * axis[1].stride, 0}),
                           .dst = cvp_pixel_offset(target, 0, (int64_t[]){d, h, 0})};

    const int64_t rows = microtile_rows(problem), terms = count_terms(problem, axis);
    const int64_t steps = (line - w.lines) *
                          cvp_ceil_div(cvp_blocks(box.out[2]), problem->kernels->planar_blocks) *
                          cvp_ceil_div(job->dst.channels, rows) * cvp_blocks(terms);
    cvp_prefetches prefetches = cvp_list_prefetches(
        job, (in_place ? 0 : CVP_FETCH_SRC) | (output.direct ? 0 : CVP_FETCH_DST), steps,
        w.planes.prefetch_list);
    cvp_planar_gemm call = {.src = cvp_floats(staged),
                            .rows = (int)rows,
                            .group_stride = rows * terms,
                            .lines = w.lines,
                            .lines_end = line,
                            .pixels = box.out[2],
                            .dst_channel_stride = target->lane_stride,
                            .prefetches = prefetches.quota ? &prefetches : nullptr};
    const float *weights = (const float *)job->weights + job->first_channel * terms;
    /* All channels share each read of the source, unless the sums are so short that writing as many
     * planes at once would take longer. */
    const bool short_sums = !reads_in_place(problem) && terms <= problem->machine->short_sum_terms;
    const int64_t together = short_sums ? rows : w.planes.sums.channels;
    for (int64_t first = 0; first < job->dst.channels; first += w.planes.sums.channels) {
        const int64_t channels = cvp_min(w.planes.sums.channels, job->dst.channels - first);
        for (int64_t pass = 0; pass < output.passes; pass++) {
            const cvp_sink sink = cvp_output_sink(&output, first, pass);
            const cvp_range part = cvp_share(terms, output.passes, pass);
            call.terms = w.terms + part.begin;
            call.term_count = cvp_length(part);
            for (int64_t c = 0; c < channels; c += together) {
                call.sink = cvp_sink_at(&sink, c, c * target->lane_stride);
                call.weights = weights + (first + c) * terms + part.begin * rows;
                call.channels = (int)cvp_min(together, channels - c);
                problem->kernels->planar_gemm(&call);
            }
        }
        cvp_close_channels(&output, first, channels);
    }
}

static void run(const cvp_job *job, void *scratch) {
    const int64_t pixels = job->axis[2].out,
                  whole = reads_in_place(job->problem) ? pixels / CVP_BLOCK * CVP_BLOCK : 0;
    cvp_job part = *job;
    if (cvp_crop_axis(&part, 2, (cvp_range){0, whole}))
        run_box(&part, true, scratch);
    if (whole == pixels)
        return;
    const bool in_place = whole && steps_back(job->problem, pixels);
    part = *job;
    cvp_crop_axis(&part, 2, (cvp_range){in_place ? pixels - CVP_BLOCK : whole, pixels});
    run_box(&part, in_place, scratch);
}

static void describe(const cvp_problem *problem, const cvp_recipe *, char *text, size_t size) {
    (void)snprintf(text, size, "%dx%d", (int)microtile_rows(problem),
                   problem->kernels->planar_blocks * CVP_BLOCK);
}

const cvp_algorithm cvp_planar = {.name = "planar",
                                  .choose = choose,
                                  .schedule = schedule,
                                  .packed_bytes = packed_bytes,
                                  .pack = pack,
                                  .run = run,
                                  .describe = describe};
