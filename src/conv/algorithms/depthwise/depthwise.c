/* Depthwise convolution's entry in the list of algorithms: its method, box and cost. */
#include "conv/algorithms/depthwise/depthwise.h"

#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/box.h"
#include "conv/algorithms/cost.h"

/**
 * Whether channels last goes faster by whole pixels, although each multiply then takes two loads:
 * when a long filter has one tap on the width, or a block falls into so few cache sets that it
 * evicts itself.
 */
static bool prefers_pixels(const cvp_problem *problem) {
    const cvp_machine *m = problem->machine;
    const cvp_view *src = &problem->src;
    if (!cvp_is_channels_last(src) || !cvp_is_channels_last(&problem->dst) ||
        problem->in_channels * problem->out_channels > 1)
        return false;
    const int64_t aliased =
        cvp_gcd(src->stride[2] * cvp_traits(src->type).bytes, m->cache_way_bytes);
    const int64_t taps = cvp_tap_count(problem->axis);
    const bool long_column = problem->axis[2].taps == 1 && taps > problem->kernels->strip_outputs;
    return (long_column && problem->groups >= 4 * (int64_t)CVP_BLOCK) ||
           aliased / m->aliased_bytes_per_tap >= taps;
}

/** For the blocks of `dst`. */
static const cvp_depthwise_method *method_for(const cvp_problem *problem, const cvp_view *dst) {
    const cvp_axis *width = &problem->axis[2];
    const cvp_writer writer = {.passes = 1};
    if ((width->out <= 2 || prefers_pixels(problem)) &&
        problem->in_channels * problem->out_channels == 1 &&
        cvp_count_passes(cvp_tap_count(problem->axis)) == 1 &&
        cvp_has_blocks_of(&problem->src, dst->type) &&
        (dst->type == CVP_F32 || problem->kernels->streams_any_type) &&
        cvp_stores_directly(problem, dst, writer))
        return &cvp_pixelwise_method;
    return cvp_streams(problem) ? &cvp_streaming_method : &cvp_sliding_method;
}

/** The destination without its last, partial block, unless that is all of it. */
static cvp_view whole_blocks(cvp_view dst) {
    if (dst.channels > CVP_BLOCK)
        cvp_select_channels(&dst, 0, dst.channels / CVP_BLOCK * CVP_BLOCK);
    return dst;
}

static cvp_depthwise_scratch lay_out(cvp_arena *arena, const cvp_problem *problem,
                                     const cvp_axis axis[CVP_AXES], const cvp_box *box) {
    int64_t size[CVP_AXES];
    cvp_footprint(axis, box->out, size);
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = cvp_min(size[a], axis[a].in);
    const int64_t lines = box->out[0] * box->out[1], plane = cvp_volume(size) * CVP_BLOCK;
    const int64_t rows = cvp_count_rows(problem, axis);
    cvp_depthwise_scratch w;
    w.tables = cvp_take_strips(arena, problem->kernels, &axis[2], box->out[2]);
    w.lines = cvp_take(arena, lines, sizeof *w.lines);
    w.rows = cvp_take(arena, lines * rows, sizeof *w.rows);
    w.staged = cvp_take(arena, plane, sizeof(float));
    w.planes =
        cvp_take(arena, cvp_spreads(problem) ? plane * problem->in_channels : 0, sizeof(float));
    w.sums = cvp_blocked_scratch(nullptr, CVP_BLOCK, box->out);
    w.sums.image_stride = w.sums.block_stride;
    w.sums.base = cvp_take(arena, w.sums.image_stride, sizeof(float));
    w.totals =
        cvp_take_carries(arena, w.sums.image_stride, cvp_cut_window(rows, axis[2].taps).count);
    return w;
}

/** The blocks that a task walks together: channels last has them all in each pixel. */
static int64_t task_blocks(const cvp_problem *problem) {
    const bool last = cvp_is_channels_last(&problem->src) || cvp_is_channels_last(&problem->dst);
    const int64_t most = prefers_pixels(problem) ? 32 : last ? 4 : 1;
    return cvp_min(cvp_blocks(problem->groups * problem->out_channels), most);
}

static int64_t pixels_in(int64_t bytes) { return cvp_floats_in(bytes) / CVP_BLOCK; }

static cvp_box choose_box(const cvp_problem *problem, int64_t unit[CVP_AXES]) {
    /* Read in place, only the slices of one window must stay in cache, so boxes can be deep. But
     * channels last is read once for each block, and must stay as a whole. */
    const cvp_machine *m = problem->machine;
    const bool volume = problem->axis[0].taps > 1, spreads = cvp_spreads(problem);
    const int64_t deep = !spreads && cvp_has_blocks_of(&problem->src, CVP_F32) && volume ? 3 : 1;
    unit[0] = cvp_min(problem->axis[0].taps, 4) * deep;
    unit[1] = cvp_min(problem->axis[1].taps, 4);
    unit[2] = problem->kernels->strip_outputs;
    const int64_t pixels =
        pixels_in(cvp_is_channels_last(&problem->src) && volume ? m->depthwise_last_volume_bytes
                                                                : m->depthwise_bytes * deep);
    const int64_t planes = spreads ? problem->in_channels + 1 : 1;
    cvp_box box =
        cvp_fit_box(problem, unit, pixels, pixels / cvp_max(planes, task_blocks(problem)));
    box.images = 1;
    return box;
}

static double choose(const cvp_problem *problem, cvp_recipe *) {
    if (problem->groups == 1 || problem->in_channels > CVP_BLOCK)
        return INFINITY;
    const cvp_machine *m = problem->machine;
    const cvp_axis *axis = problem->axis;
    int64_t unit[CVP_AXES], size[CVP_AXES];
    const cvp_box box = choose_box(problem, unit);
    if (!cvp_can_stage(problem, unit, problem->in_channels * CVP_BLOCK))
        return INFINITY;
    const cvp_view dst = whole_blocks(problem->dst);
    const cvp_depthwise_method *method = method_for(problem, &dst);
    const cvp_route route = method->route(problem, axis, &problem->src, &dst);
    const double fma = cvp_fma_cycles(problem), pixels = cvp_output_pixels(problem),
                 planes = (double)problem->in_channels;
    const double rows = planes * (double)(axis[0].out * axis[0].taps) * cvp_inside_share(&axis[0]) *
                        (double)(axis[1].out * axis[1].taps) * cvp_inside_share(&axis[1]);
    const double inputs =
        pixels * (double)cvp_footprint(axis, box.out, size) / (double)cvp_volume(box.out);

    const int64_t channels = problem->groups * problem->out_channels;
    const double blocks = (double)cvp_blocks(channels);
    /* Registers that a partial block leaves empty are skipped. */
    const double filled =
        (double)cvp_round_up(channels, problem->kernels->lanes) / CVP_BLOCK / blocks;
    const double multiplying =
        rows * method->row_cycles(problem) * (planes > 1 ? m->depthwise_group_factor : filled);
    const double results = pixels * m->depthwise_result_fmas * fma;
    const double spreading =
        cvp_spreads(problem) ? inputs * planes * (m->spread + m->spread_fmas * fma) : 0;
    const double staging =
        route.in_place ? 0 : inputs * cvp_transfer_cycles(problem, &problem->src, false);
    const double storing = cvp_stores_directly(problem, &dst, route.writer)
                               ? 0
                               : pixels * cvp_transfer_cycles(problem, &dst, false);
    return m->job + blocks * (staging + spreading + multiplying + results + storing);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *, cvp_grid *grid) {
    int64_t unit[CVP_AXES];
    cvp_box box = choose_box(problem, unit);
    /* The units only keep a box from being small; workers may cut it further. */
    unit[0] = unit[1] = 1;
    /* Blocks share a task's tables, so small maps take many. */
    const int64_t blocks = cvp_max(
        task_blocks(problem), pixels_in(problem->machine->depthwise_bytes) / cvp_volume(box.out));
    box = cvp_cut_grid(problem, true, box, unit, blocks * CVP_BLOCK, CVP_BLOCK, grid);
    cvp_arena arena = {};
    lay_out(&arena, problem, problem->axis, &box);
    grid->scratch_bytes = arena.used;
}

static int64_t packed_bytes(const cvp_problem *problem, const cvp_recipe *) {
    return cvp_blocks(problem->groups * problem->out_channels) * problem->in_channels *
           cvp_tap_count(problem->axis) * (int64_t)sizeof(float[CVP_BLOCK]);
}

static void run_blocks(const cvp_job *job, const cvp_depthwise_scratch *scratch) {
    const cvp_depthwise_method *method = method_for(job->problem, &job->dst);
    const cvp_route route = method->route(job->problem, job->axis, &job->src, &job->dst);
    method->run(&(cvp_block_job){
        job, scratch, route.in_place,
        route.in_place ? job->src : cvp_blocked_scratch(nullptr, CVP_BLOCK, job->src.size),
        cvp_open_output(job, route.writer, &scratch->sums, scratch->totals)});
}

static void run(const cvp_job *job, void *scratch) {
    const cvp_box box = cvp_job_box(job);
    const cvp_depthwise_scratch w =
        lay_out(&(cvp_arena){scratch, 0}, job->problem, job->axis, &box);

    /* The kernel skips padding, so only the inputs that exist are ever staged. */
    cvp_job cropped = *job;
    cvp_crop_source(&cropped);
    const int64_t channels = job->dst.channels, whole = channels / CVP_BLOCK * CVP_BLOCK;
    for (int64_t first = 0; first < channels; first = first < whole ? whole : channels) {
        cvp_job part = cropped;
        cvp_job_select(&part, first, first < whole ? whole : CVP_BLOCK);
        run_blocks(&part, &w);
    }
}

static void describe(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                     size_t size) {
    const cvp_view dst = whole_blocks(problem->dst);
    method_for(problem, &dst)->describe(problem, recipe, text, size);
}

const cvp_algorithm cvp_depthwise = {.name = "depthwise",
                                     .spans_groups = true,
                                     .choose = choose,
                                     .schedule = schedule,
                                     .packed_bytes = packed_bytes,
                                     .pack = cvp_pack_groups,
                                     .run = run,
                                     .describe = describe};
