/*
 * Depthwise and narrowly grouped convolution: 16 output channels slide along the width together,
 * each in its own lane. Where a group has several channels, either the streaming tile moves sums
 * between its lanes, or the inputs are first spread so that plane j holds, in every lane, input j
 * of that lane's group. No lane sees another group's data.
 */
#include "conv/box.h"
#include "conv/cost.h"
#include "conv/strips.h"

#include <stdio.h>

typedef struct workspace {
    cvp_strip_tables tables;
    cvp_line *lines;
    cvp_filter_row *rows;
    float *staged, *planes, *sums;
} workspace;

static bool streams(const cvp_problem *problem) {
    const cvp_axis *width = &problem->axis[2];
    return width->taps == 3 && width->dilation == 1 && width->stride <= 2 && !problem->uneven[2];
}

/** Whether groups are mixed by the streaming tile itself, which needs no spreading. */
static bool twists(const cvp_problem *problem) {
    return problem->in_channels == problem->out_channels && CVP_BLOCK % problem->in_channels == 0 &&
           streams(problem);
}

static bool spreads(const cvp_problem *problem) {
    return (problem->in_channels > 1 || problem->out_channels > 1) && !twists(problem);
}

/** Whether lines are so short that sliding would reuse nothing, and nothing needs staging. */
static bool goes_pixelwise(const cvp_problem *problem) {
    const cvp_axis *width = &problem->axis[2];
    return width->out <= 2 && width->dilation == 1 &&
           problem->in_channels * problem->out_channels == 1 && cvp_is_native(&problem->src) &&
           cvp_sinks_blocks(problem, &problem->dst, true);
}

static int64_t count_planes(const cvp_problem *problem) {
    return spreads(problem) ? problem->in_channels : 1;
}

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem,
                         const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    int64_t size[CVP_AXES];
    cvp_footprint(axis, box->out, size);
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = cvp_min(size[a], axis[a].in);
    const int64_t lines = box->out[0] * box->out[1], plane = cvp_volume(size) * CVP_BLOCK;
    workspace w;
    w.tables = cvp_take_strips(arena, problem->kernels, &axis[2], box->out[2]);
    w.lines = cvp_take(arena, lines, sizeof *w.lines);
    w.rows = cvp_take(arena, lines * count_planes(problem) * axis[0].taps * axis[1].taps,
                      sizeof *w.rows);
    w.staged = cvp_take(arena, plane, sizeof(float));
    w.planes = cvp_take(arena, spreads(problem) ? plane * problem->in_channels : 0, sizeof(float));
    w.sums = cvp_take(arena, cvp_volume(box->out) * CVP_BLOCK, sizeof(float));
    return w;
}

/** The blocks that a task walks together: channels last has them all in each pixel. */
static int64_t task_blocks(const cvp_problem *problem) {
    const bool last = cvp_is_channels_last(&problem->src) || cvp_is_channels_last(&problem->dst);
    return last ? cvp_min(cvp_blocks(problem->groups * problem->out_channels), 4) : 1;
}

static cvp_box choose_box(const cvp_problem *problem, int64_t unit[CVP_AXES]) {
    /* Read in place, only the slices of one window must stay in cache, so boxes can be deep. But
     * channels last is read once for each block, and must stay as a whole. */
    const bool volume = problem->axis[0].taps > 1, last = cvp_is_channels_last(&problem->src);
    const int64_t deep = !spreads(problem) && cvp_is_native(&problem->src) && volume ? 3 : 1;
    unit[0] = cvp_min(problem->axis[0].taps, 4) * deep;
    unit[1] = cvp_min(problem->axis[1].taps, 4);
    unit[2] = problem->kernels->strip_outputs;
    const int64_t cached_pixels = last && volume ? 6144 : 8192 * deep,
                  planes = spreads(problem) ? problem->in_channels + 1 : 1;
    cvp_box box = cvp_fit_box(problem, unit, cached_pixels,
                              cached_pixels / cvp_max(planes, task_blocks(problem)));
    box.images = 1;
    return box;
}

/** Whether the kernel reads the source and writes the destination itself. */
typedef struct route {
    bool in_place, sinks;
} route;

static route find_route(const cvp_problem *problem, const cvp_view *src, const cvp_view *dst,
                        bool whole_blocks) {
    bool readable =
        !spreads(problem) && cvp_has_whole_blocks(src) && (whole_blocks || src->spare_lanes);
    if (!streams(problem))
        return (route){readable && src->type == CVP_F32,
                       whole_blocks && cvp_sinks_blocks(problem, dst, true)};
    /* A group's lines are read once for each channel, so they must stay in L1: that needs dense
     * pixels. */
    readable &= problem->in_channels == 1 || !cvp_is_channels_last(src);
    const bool one_pass =
        problem->in_channels == 1 &&
        problem->axis[0].taps * problem->axis[1].taps <= problem->kernels->stream_half_rows;
    /* The streaming tile takes float16 on both sides or on neither. */
    const bool sinks = whole_blocks && cvp_sinks_blocks(problem, dst, readable && one_pass);
    return (route){readable && (src->type == CVP_F32 || sinks), sinks};
}

static double choose(const cvp_problem *problem, cvp_recipe *recipe) {
    (void)recipe;
    const cvp_axis *axis = problem->axis;
    int64_t unit[CVP_AXES], size[CVP_AXES];
    const cvp_box box = choose_box(problem, unit);
    if (problem->groups == 1 || problem->in_channels > CVP_BLOCK || !cvp_fits_one_sum(problem) ||
        !cvp_can_stage(problem, unit, problem->in_channels * CVP_BLOCK))
        return INFINITY;
    const double pixels = cvp_output_pixels(problem), planes = (double)problem->in_channels;
    const double rows = planes * (double)(axis[0].out * axis[0].taps) * cvp_inside_share(&axis[0]) *
                        (double)(axis[1].out * axis[1].taps) * cvp_inside_share(&axis[1]);
    const double per_row = streams(problem)
                               ? (3.4 * (double)axis[2].out + 10) * cvp_fma_cycles(problem)
                               : cvp_strip_cycles(problem, &axis[2], 1.5);
    double cycles = rows * per_row + pixels * 2 * cvp_fma_cycles(problem);
    const double inputs =
        pixels * (double)cvp_footprint(axis, box.out, size) / (double)cvp_volume(box.out);
    if (spreads(problem))
        cycles += inputs * planes * (1 + 2 * cvp_fma_cycles(problem));
    const route r = find_route(problem, &problem->src, &problem->dst, true);
    if (!r.in_place)
        cycles += inputs * cvp_transfer_cycles(problem, &problem->src, false);
    if (!r.sinks)
        cycles += pixels * cvp_transfer_cycles(problem, &problem->dst, false);
    return CVP_JOB_CYCLES + cycles * (double)cvp_blocks(problem->groups * problem->out_channels);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    (void)recipe;
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, unit);
    /* Blocks share a task's tables, so small maps take many. */
    const int64_t blocks = cvp_max(task_blocks(problem), 8192 / cvp_volume(box.out));
    box = cvp_cut_grid(problem, true, box, unit, blocks * CVP_BLOCK, CVP_BLOCK, grid);
    grid->prefers_channels = task_blocks(problem) == 1;
    cvp_arena arena = {0};
    lay_out(&arena, problem, problem->axis, &box);
    grid->scratch_bytes = (size_t)arena.used;
}

static int64_t packed_floats(const cvp_problem *problem, const cvp_recipe *recipe) {
    (void)recipe;
    return cvp_blocks(problem->groups * problem->out_channels) * CVP_BLOCK * problem->in_channels *
           cvp_tap_count(problem->axis);
}

static void pack(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, float *packed, float *scratch) {
    (void)recipe;
    const int64_t group = filter->in_channels, floats = cvp_volume(filter->taps) * CVP_BLOCK;
    packed += block * group * floats;
    cvp_copy_taps(filter, CVP_BLOCK, twists(problem) ? scratch : packed);
    if (twists(problem))
        for (int64_t twist = 0; twist < group; twist++)
            for (int64_t i = 0; i < floats; i++)
                *packed++ = scratch[(i & (group - 1)) * floats + (i ^ twist)];
}

/** Lists each line with the filter rows inside the source; neighbours share a list if they can. */
static const cvp_line *list_lines(const cvp_job *job, const workspace *w, const cvp_view *source,
                                  const cvp_view *target) {
    const cvp_axis *axis = job->axis;
    const int64_t planes = count_planes(job->problem);
    cvp_line *line = w->lines;
    cvp_filter_row *rows = w->rows, *end = rows;
    for (int64_t d = 0; d < axis[0].out; d++) {
        const cvp_range depths = cvp_taps_inside(&axis[0], d);
        cvp_range listed = {-1, -1};
        for (int64_t h = 0; h < axis[1].out; h++, line++) {
            const cvp_range heights = cvp_taps_inside(&axis[1], h);
            if (heights.begin != listed.begin || heights.end != listed.end) {
                listed = heights;
                rows = end;
                for (int64_t c = 0; c < planes; c++)
                    for (int64_t kd = depths.begin; kd < depths.end; kd++)
                        for (int64_t kh = heights.begin; kh < heights.end; kh++)
                            *end++ =
                                (cvp_filter_row){c * source->block_stride +
                                                     kd * axis[0].dilation * source->stride[0] +
                                                     kh * axis[1].dilation * source->stride[1],
                                                 ((c * axis[0].taps + kd) * axis[1].taps + kh) *
                                                     axis[2].taps * CVP_BLOCK};
            }
            *line = (cvp_line){0, d * target->stride[0] + h * target->stride[1], rows, end};
            if (rows < end)
                line->src = (d * axis[0].stride - axis[0].pad) * source->stride[0] +
                            (h * axis[1].stride - axis[1].pad) * source->stride[1];
        }
    }
    return line;
}

/** Stages the 16 source channels from `first` on. */
static const float *dense_block(const cvp_job *job, int64_t first, float *staged) {
    cvp_view src = job->src;
    cvp_select_channels(&src, first, CVP_BLOCK);
    const cvp_view tile = cvp_blocked_tile(staged, src.channels, src.size);
    cvp_load(job->problem->kernels, &src, (int64_t[CVP_AXES]){0}, &tile);
    return staged;
}

static void spread_groups(const cvp_job *job, int64_t first_output, const workspace *w) {
    const cvp_problem *problem = job->problem;
    const int64_t pixels = cvp_volume(job->src.size), inputs = problem->in_channels;
    const int64_t first = first_output / problem->out_channels * inputs;
    int32_t group_start[CVP_BLOCK];
    for (int lane = 0; lane < CVP_BLOCK; lane++) {
        const int64_t channel =
            cvp_min(first_output + lane, job->first_channel + job->dst.channels - 1);
        group_start[lane] = (int32_t)(channel / problem->out_channels * inputs - first);
    }
    for (int32_t done = 0; done < group_start[CVP_BLOCK - 1] + inputs; done += CVP_BLOCK) {
        const float *block = dense_block(job, first + done, w->staged);
        for (int32_t j = 0; j < inputs; j++) {
            int32_t from[CVP_BLOCK];
            for (int lane = 0; lane < CVP_BLOCK; lane++)
                from[lane] = group_start[lane] + j - done;
            problem->kernels->spread(w->planes + j * pixels * CVP_BLOCK, block, pixels, from,
                                     done > 0);
        }
    }
}

static void run_pixelwise(const cvp_job *job, const workspace *w) {
    const cvp_axis *width = &job->axis[2];
    const ptrdiff_t taps = cvp_tap_count(job->axis);
    job->problem->kernels->pixelwise(&(cvp_pixelwise){
        .src = cvp_element(&job->src, cvp_channel_offset(&job->src, job->first_channel)),
        .weights = job->weights + job->first_channel * taps,
        .lines = w->lines,
        .lines_end = list_lines(job, w, &job->src, &job->dst),
        .inputs = width->in,
        .outputs = width->out,
        .taps = width->taps,
        .stride = width->stride,
        .pad = width->pad,
        .blocks = job->dst.channels / CVP_BLOCK,
        .src_step = job->src.stride[2],
        .dst_step = job->dst.stride[2],
        .src_block_stride = job->src.block_stride,
        .weight_block_stride = taps * CVP_BLOCK,
        .dst_block_stride = job->dst.block_stride,
        .sink = cvp_job_sink(job)});
}

/** Computes the job's blocks, all of which can or cannot be read and written in place alike. */
static void run_blocks(const cvp_job *job, const workspace *w) {
    const cvp_problem *problem = job->problem;
    const route r = find_route(problem, &job->src, &job->dst, job->dst.channels % CVP_BLOCK == 0);
    const bool in_place = r.in_place, sinks = r.sinks;
    const cvp_view staged = cvp_blocked_tile(w->planes, CVP_BLOCK, job->src.size);
    const cvp_view sums = cvp_blocked_tile(w->sums, CVP_BLOCK, job->dst.size);
    const cvp_view *source = in_place ? &job->src : &staged, *target = sinks ? &job->dst : &sums;
    const cvp_line *lines_end = list_lines(job, w, source, target);
    const cvp_axis *width = &job->axis[2];
    const bool streaming = streams(problem);
    cvp_streaming stream = {NULL,
                            NULL,
                            w->lines,
                            lines_end,
                            width->in,
                            width->out,
                            width->pad,
                            (int)width->stride,
                            (int)(problem->in_channels / count_planes(problem)),
                            source->stride[2],
                            target->stride[2],
                            cvp_tap_count(job->axis) * CVP_BLOCK,
                            {0}};
    cvp_sliding sliding = {0};
    if (!streaming)
        sliding = cvp_list_strips(problem->kernels, width, source->stride[2], CVP_BLOCK,
                                  target->stride[2], w->tables);
    sliding.lines = w->lines;
    sliding.lines_end = lines_end;

    const int64_t terms = problem->in_channels * cvp_tap_count(job->axis);
    const cvp_sink first_sink = sinks ? cvp_job_sink(job) : (cvp_sink){.data = w->sums};
    for (int64_t channel = 0; channel < job->dst.channels; channel += CVP_BLOCK) {
        const int64_t first = job->first_channel + channel;
        const void *src = w->planes;
        const float *weights = job->weights + first * terms;
        if (in_place)
            src = cvp_element(source, cvp_channel_offset(source, first));
        else if (spreads(problem))
            spread_groups(job, first, w);
        else
            src = dense_block(job, first, w->staged);
        const cvp_sink sink =
            sinks ? cvp_sink_at(&first_sink, channel, cvp_channel_offset(target, channel))
                  : first_sink;
        if (streaming) {
            stream.src = src, stream.weights = weights, stream.sink = sink;
            problem->kernels->stream(&stream);
        } else {
            sliding.src = src, sliding.weights = weights, sliding.sink = sink;
            problem->kernels->slide_blocks(&sliding);
        }
        if (!sinks) {
            cvp_job block = *job;
            cvp_job_select(&block, channel, CVP_BLOCK);
            cvp_job_store(&block, 0, &sums);
        }
    }
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_box box = cvp_job_box(job);
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, job->problem, job->axis, &box);

    /* The kernel skips padding, so only the inputs that exist are ever staged. */
    cvp_job cropped = *job;
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_axis *axis = &cropped.axis[a];
        const int64_t first = cvp_clamp(-axis->pad, 0, axis->in);
        axis->in = cvp_clamp(cvp_span(axis, axis->out) - axis->pad, first, axis->in) - first;
        axis->pad += first;
        cvp_select(&cropped.src, a, first, axis->in, 1);
    }
    const int64_t channels = job->dst.channels, whole = channels / CVP_BLOCK * CVP_BLOCK;
    for (int64_t first = 0; first < channels; first = first < whole ? whole : channels) {
        cvp_job part = cropped;
        cvp_job_select(&part, first, first < whole ? whole : CVP_BLOCK);
        (first < whole && goes_pixelwise(job->problem) ? run_pixelwise : run_blocks)(&part, &w);
    }
}

static void describe(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                     size_t size) {
    if (goes_pixelwise(problem))
        (void)snprintf(text, size, "pixelwise");
    else if (streams(problem))
        (void)snprintf(text, size, "stream");
    else
        cvp_describe_strips(problem, recipe, text, size);
}

const cvp_algorithm cvp_depthwise = {"depthwise",   true, choose, schedule,
                                     packed_floats, pack, run,    describe};
