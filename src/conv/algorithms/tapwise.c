/*
 * Direct convolution a tap at a time: each tap is a pointwise product over just the outputs that it
 * reaches. It never multiplies padding and never stages a whole window, so it wins on small maps
 * and takes the windows that are too large for any other algorithm.
 */
#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/cost.h"
#include "conv/algorithms/dense.h"
#include "conv/algorithms/filter.h"
#include "conv/algorithms/output.h"

typedef struct workspace {
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    void *staged;
    /** For the carries between taps, and for those within one. */
    double *totals, *tap_totals;
    cvp_view sums;
} workspace;

static int64_t tap_depth(const cvp_problem *problem, const cvp_recipe *recipe) {
    return cvp_depth_of(problem, recipe, problem->in_channels, 1);
}

static int64_t taps_per_carry(const cvp_problem *problem) {
    if (cvp_sum_type(problem->gemm) == CVP_I32)
        return INT64_MAX;
    /* Short passes leave room for more of them. */
    const int64_t passes = CVP_PASSES_PER_CARRY + cvp_max(CVP_PASS_TERMS - problem->in_channels, 0);
    return cvp_max(passes / cvp_count_passes(problem->in_channels), 1);
}

/** The pixels of the source that a box reads, at most. */
static int64_t reached_pixels(const cvp_problem *problem, const cvp_box *box) {
    int64_t size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = cvp_min(cvp_span(&problem->axis[a], box->out[a]), problem->axis[a].in);
    return cvp_times(box->images, cvp_volume(size));
}

/** The pixels that can be staged at once. If a box reads more, each tap stages its own. */
static int64_t most_staged(const cvp_problem *problem) {
    return cvp_floats_in(problem->machine->tapwise_bytes) / cvp_staged_channels(problem, false);
}

static workspace lay_out(cvp_arena *arena, const cvp_problem *problem, const cvp_recipe *recipe,
                         const cvp_box *box, int64_t channels) {
    const int64_t pixels = cvp_box_pixels(box);
    workspace w;
    w.src_rows = cvp_take(arena, pixels, sizeof *w.src_rows);
    w.dst_rows = cvp_take(arena, pixels, sizeof *w.dst_rows);
    w.runs = cvp_take(arena, cvp_blocks(problem->in_channels), sizeof *w.runs);
    w.staged = cvp_take(
        arena,
        cvp_max(pixels, cvp_min(reached_pixels(problem, box), most_staged(problem))) *
            cvp_operand_scratch(problem, recipe, nullptr, problem->in_channels, CVP_ONE_PIXEL)
                .image_stride,
        cvp_type_bytes(problem->gemm->operands));
    w.sums =
        cvp_take_images(arena, box->images, cvp_image_scratch(nullptr, channels, box->out, false));
    const bool carries = cvp_tap_count(problem->axis) > taps_per_carry(problem);
    w.totals = cvp_take(arena, carries ? box->images * w.sums.image_stride : 0, sizeof(double));
    w.tap_totals = cvp_take_totals(arena, pixels, recipe->panel, tap_depth(problem, recipe));
    return w;
}

static int64_t task_channels(const cvp_problem *problem) {
    return cvp_min(problem->out_channels, 576); /* Whole panels of any width. */
}

static cvp_box choose_box(const cvp_problem *problem) {
    const cvp_machine *m = problem->machine;
    const int64_t floats = cvp_staged_channels(problem, false) + task_channels(problem);
    return cvp_fit_box(problem, CVP_ONE_PIXEL,
                       cvp_min(cvp_floats_in(m->tapwise_bytes) / floats, m->tapwise_pixels),
                       INT64_MAX / 2);
}

static double choose(const cvp_problem *problem, cvp_recipe *recipe) {
    const cvp_machine *m = problem->machine;
    const cvp_box box = choose_box(problem);
    const double pixels = (double)cvp_box_pixels(&box), taps = (double)cvp_tap_count(problem->axis);
    double rows = pixels;
    for (int a = 0; a < CVP_AXES; a++)
        rows *= cvp_inside_share(&problem->axis[a]);
    recipe->panel = cvp_choose_panel(problem->gemm, pixels);
    recipe->run_channels = cvp_choose_run(problem, CVP_RUN_CHANNELS);
    const double depth = (double)tap_depth(problem, recipe),
                 out_blocks = (double)cvp_blocks(problem->out_channels);

    const int64_t reached = reached_pixels(problem, &box);
    const double staged = reached <= most_staged(problem) ? (double)reached : taps * rows;
    const double listing = taps * (m->tapwise_tap + rows * m->tapwise_row);
    const double staging = cvp_is_operand(problem, &problem->src)
                               ? 0
                               : staged * cvp_staging_cycles(problem, recipe, &problem->src);
    const double multiplying =
        cvp_product_cycles(m, problem->gemm, problem->out_channels, rows, taps * depth,
                           cvp_unbroken_terms(problem, recipe, depth));
    const double adding = (taps * rows + pixels) * out_blocks * m->tapwise_block;
    const double storing = pixels * out_blocks * cvp_transfer_cycles(problem, &problem->dst, false);
    const double boxes = cvp_output_pixels(problem) / pixels;
    return boxes * (m->job + listing + staging + multiplying + adding + storing);
}

static void schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    const cvp_box box = cvp_cut_panels(problem, recipe, choose_box(problem), CVP_ONE_PIXEL,
                                       task_channels(problem), grid);
    cvp_arena arena = {};
    lay_out(&arena, problem, recipe, &box, cvp_split_longest(&grid->split[CVP_GRID_CHANNEL]));
    grid->scratch_bytes = arena.used;
}

/** Bytes keep their zero point. A bias in front of each tap's weights makes up for that. */
static int64_t bias_bytes(const cvp_problem *problem) {
    return cvp_is_quantized(problem->gemm->operands) ? cvp_product_bytes(problem, sizeof(int32_t))
                                                     : 0;
}

static int64_t tap_bytes(const cvp_problem *problem, const cvp_recipe *recipe) {
    return bias_bytes(problem) + cvp_product_bytes(problem, tap_depth(problem, recipe));
}

static int64_t packed_bytes(const cvp_problem *problem, const cvp_recipe *recipe) {
    return cvp_times(cvp_tap_count(problem->axis), tap_bytes(problem, recipe));
}

static void pack(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, void *packed, float *scratch) {
    const ptrdiff_t *stride = filter->tap_stride;
    cvp_filter tap = {nullptr, filter->in_channels, {1, 1, 1}, filter->channel_stride,
                      {0},     filter->balance};
    for (int64_t d = 0; d < filter->taps[0]; d++)
        for (int64_t h = 0; h < filter->taps[1]; h++)
            for (int64_t w = 0; w < filter->taps[2]; w++) {
                tap.data = filter->data + d * stride[0] + h * stride[1] + w * stride[2];
                if (bias_bytes(problem))
                    cvp_compensate(&tap, cvp_operand_zero(problem->gemm, &problem->src), CVP_BLOCK,
                                   (uint32_t *)packed + block * CVP_BLOCK, scratch);
                packed = cvp_pack_product(problem, recipe, &tap, block,
                                          (char *)packed + bias_bytes(problem));
            }
}

static void add_tap(const cvp_job *job, const workspace *w, const int64_t tap[CVP_AXES],
                    int64_t index) {
    const cvp_problem *problem = job->problem;
    cvp_job pointwise = *job;
    cvp_view sums = w->sums;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &job->axis[a];
        const cvp_range reached = cvp_outputs_inside(axis, tap[a]);
        const int64_t count = cvp_length(reached);
        if (count == 0)
            return;
        cvp_select(&pointwise.src, a,
                   reached.begin * axis->stride + tap[a] * axis->dilation - axis->pad, count,
                   axis->stride);
        cvp_select(&sums, a, reached.begin, count, 1);
        pointwise.axis[a] = cvp_pointwise_axis(count);
    }
    const cvp_box box = cvp_job_box(&pointwise);
    const cvp_view staged =
        cvp_operand_scratch(problem, job->recipe, w->staged, problem->in_channels, box.out);
    const cvp_view source = cvp_window_source(&pointwise, &staged);
    cvp_list_rows(&source, &box, nullptr, w->src_rows);
    cvp_list_rows(&sums, &box, nullptr, w->dst_rows);
    cvp_product product = {
        .src = cvp_element(&source, 0),
        .src_rows = w->src_rows,
        .dst_rows = w->dst_rows,
        .rows = cvp_box_pixels(&box),
        .runs = w->runs,
        .run_count = cvp_list_runs(problem, job->recipe, &source, pointwise.axis, w->runs),
        .pass_terms = cvp_pass_terms(problem->gemm),
        .totals = w->tap_totals,
        .dst_block_stride = sums.block_stride,
        .spare_lanes = true,
        .sink = {cvp_floats(&sums), cvp_sum_type(problem->gemm),
                 .epilogue.residual = cvp_floats(&sums)}};
    const char *weights = job->weights + index * tap_bytes(problem, job->recipe);
    if (bias_bytes(problem))
        product.sink.epilogue.bias = (const float *)weights + job->first_channel;
    cvp_set_weights(&product, job, weights + bias_bytes(problem), tap_depth(problem, job->recipe));
    cvp_multiply(&product);
}

/** Makes the job read a converted copy of its inputs, if it needs one and they fit. */
static void stage_source(cvp_job *job, void *staged) {
    const cvp_problem *problem = job->problem;
    const cvp_box box = cvp_job_box(job);
    if (cvp_is_operand(problem, &job->src) || reached_pixels(problem, &box) > most_staged(problem))
        return;
    cvp_crop_source(job);
    cvp_job inputs = *job;
    for (int a = 0; a < CVP_AXES; a++)
        inputs.axis[a].pad = 0;
    const cvp_view copy =
        cvp_operand_scratch(problem, job->recipe, staged, problem->in_channels, job->src.size);
    job->src = cvp_window_source(&inputs, &copy);
    /* The copy is padded to whole steps, so each tap can read it in place. */
    job->src.channels = cvp_round_up(copy.channels, problem->gemm->step_terms);
}

static void run(const cvp_job *given, void *scratch) {
    cvp_job staged = *given, *job = &staged;
    const cvp_box box = cvp_job_box(job);
    const cvp_axis *axis = job->axis;
    workspace w =
        lay_out(&(cvp_arena){scratch, 0}, job->problem, job->recipe, &box, job->dst.channels);
    const int64_t floats = job->images * w.sums.image_stride,
                  per_carry = taps_per_carry(job->problem);
    job->problem->kernels->fill(w.sums.base, floats, 1, 0, 0);

    stage_source(job, w.staged);

    cvp_range taps[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        taps[a] = (cvp_range){cvp_taps_inside(&axis[a], box.out[a] - 1).begin,
                              cvp_taps_inside(&axis[a], 0).end};
    /* Carries fall at fixed taps, whichever of them the box reaches. */
    int64_t tap[CVP_AXES], round = 0;
    for (tap[0] = taps[0].begin; tap[0] < taps[0].end; tap[0]++)
        for (tap[1] = taps[1].begin; tap[1] < taps[1].end; tap[1]++)
            for (tap[2] = taps[2].begin; tap[2] < taps[2].end; tap[2]++) {
                const int64_t index = (tap[0] * axis[1].taps + tap[1]) * axis[2].taps + tap[2];
                if (index / per_carry != round)
                    cvp_carry(w.totals, w.sums.base, floats, round == 0, false);
                round = index / per_carry;
                add_tap(job, &w, tap, index);
            }
    if (round > 0)
        cvp_carry(w.totals, w.sums.base, floats, false, true);
    for (int64_t image = 0; image < job->images; image++, cvp_select_image(&w.sums, 1))
        cvp_job_store(job, image, &w.sums);
}

const cvp_algorithm cvp_tapwise = {.name = "tapwise",
                                   .uses_gemm = true,
                                   .compensates = true,
                                   .choose = choose,
                                   .schedule = schedule,
                                   .packed_bytes = packed_bytes,
                                   .pack = pack,
                                   .run = run,
                                   .describe = cvp_describe_product};
