/* Running a plan: check the buffers, then turn each task into jobs for the algorithm. */
#include "conv/run.h"

#include "base/buffers.h"
#include "conv/border.h"
#include "conv/overlap.h"
#include "conv/phase.h"
#include "conv/quantized.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct invocation {
    const cvp_layer *layer;
    const cvp_method *method;
    const cvp_conv_args *args;
    /** What follows the header. */
    const char *packed;
    float weight_norm;
    /** Without the bias. */
    cvp_epilogue epilogue;
    /** Who takes each job together, or NULL if a job is one worker's. */
    const cvp_team *team;
    cvp_conv_extras extras;
} invocation;

static void run_job(const invocation *call, cvp_job *job, int64_t tap_set, void *scratch) {
    const cvp_packed_layout *packed = &call->method->packed;
    cvp_requantization compensated;
    if (packed->bias_sets > 1) {
        compensated = *job->epilogue.requantization;
        compensated.bias += (1 + tap_set) * packed->channel_sets * packed->bias_floats;
        job->epilogue.requantization = &compensated;
    }
    if (call->team)
        call->method->algorithm->teamwork->run(job, call->team);
    else
        call->method->algorithm->run(job, scratch);
    job->epilogue.requantization = call->epilogue.requantization;
}

/** Outputs that no tap reaches are the epilogue of zero. */
static void store_zeros(const cvp_job *job) {
    cvp_view dst = job->dst;
    for (int64_t image = 0; image < job->images; image++, cvp_select_image(&dst, 1))
        cvp_store_zeros(job->problem->kernels, &dst, &job->epilogue);
}

static void crop_strides(cvp_view *dst, cvp_range strides, int64_t stride) {
    const int64_t begin = strides.begin * stride;
    cvp_select(dst, 2, begin, cvp_min(strides.end * stride, dst->size[2]) - begin, 1);
}

/**
 * Runs `whole` for each phase of axis `a` and of the axes after it. One task takes all phases of
 * its box, since storing one phase may rewrite its neighbour.
 */
static void run_phases(const invocation *call, const cvp_job *whole, const cvp_range *box, int a,
                       int64_t tap_set, void *scratch) {
    const cvp_method *method = call->method;
    const cvp_axis *transposed = &method->posed.axis[a];
    for (int64_t first = 0; first < cvp_min(transposed->stride, transposed->out); first++) {
        cvp_job job = *whole;
        int64_t first_tap;
        job.axis[a] = cvp_phase_axis(transposed, first, &first_tap);
        cvp_select(&job.dst, a, first, job.axis[a].out, transposed->stride);
        if (!cvp_crop_axis(&job, a, box[a]))
            return;
        const int64_t set =
            tap_set * method->packed.tap_sets[a] + (job.axis[a].taps ? first_tap : 0);
        const bool overlap_adds = method->posed.rewrite.overlap_adds;
        if (a + 1 < CVP_AXES - overlap_adds) {
            run_phases(call, &job, box, a + 1, set, scratch);
            continue;
        }
        job.weights += set * method->packed.weight_bytes;
        if (cvp_tap_count(job.axis) == 0) {
            if (overlap_adds)
                crop_strides(&job.dst, box[2], method->posed.axis[2].stride);
            store_zeros(&job);
        } else if (overlap_adds) {
            cvp_overlap_add(method, &job, box[2], scratch);
        } else {
            run_job(call, &job, set, scratch);
        }
    }
}

bool cvp_output_splits(const cvp_method *method, bool transposed, cvp_split space[CVP_AXES]) {
    for (int a = 0; a < CVP_AXES; a++) {
        space[a] = method->grid.split[CVP_GRID_SPACE + a];
        space[a].size = method->posed.dst.size[a];
        space[a].unit *= transposed ? method->posed.axis[a].stride : 1;
    }
    return !method->posed.rewrite.undilated_axes;
}

static void follow(const invocation *call, const cvp_range box[CVP_GRID_AXES]) {
    const cvp_posed *posed = &call->method->posed;
    const cvp_range channels = box[CVP_GRID_CHANNEL];
    const int64_t per_set = call->method->packed.bias_channels,
                  first = box[CVP_GRID_GROUP].begin * per_set;
    cvp_range done[CVP_GRID_AXES] = {
        box[CVP_GRID_IMAGE],
        {0, 1},
        {first + channels.begin, first + cvp_min(channels.end, per_set)}};
    for (int a = 0; a < CVP_AXES; a++) {
        const int64_t step = call->layer->desc.transposed ? posed->axis[a].stride : 1;
        const cvp_range range = box[CVP_GRID_SPACE + a];
        done[CVP_GRID_SPACE + a] =
            (cvp_range){range.begin * step, cvp_min(range.end * step, posed->dst.size[a])};
    }
    call->extras.follower->task(call->extras.follower->context, done, nullptr);
}

static void run_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    const invocation *call = context;
    const cvp_method *method = call->method;
    const cvp_posed *posed = &method->posed;
    const cvp_problem *problem = &posed->problem;
    const cvp_packed_layout *packed = &method->packed;
    cvp_job job = {.problem = problem,
                   .recipe = &method->recipe,
                   .axis = {problem->axis[0], problem->axis[1], problem->axis[2]},
                   .images = cvp_length(box[CVP_GRID_IMAGE]),
                   .src = posed->bordered ? call->layer->src.view : problem->src,
                   .dst = posed->dst,
                   .weight_norm = call->weight_norm,
                   .epilogue = call->epilogue};
    job.src.base = (void *)call->args->src;
    job.dst.base = call->args->dst;
    if (call->layer->varying_zero_point)
        job.src.zero_point = call->extras.zero_point;
    cvp_select_image(&job.src, box[CVP_GRID_IMAGE].begin);
    cvp_select_image(&job.dst, box[CVP_GRID_IMAGE].begin);

    /* The grid's groups count through the sets of channels, and in each through the sub-grids. */
    int64_t set = box[CVP_GRID_GROUP].begin;
    for (int a = posed->rewrite.undilated_axes - 1; a >= 0; set /= cvp_sub_grids(posed, a--)) {
        if (posed->axis[a].dilation == 1)
            continue;
        job.axis[a] = posed->axis[a];
        cvp_select_sub_grid(&job.axis[a], a, set % cvp_sub_grids(posed, a), &job.src, &job.dst);
    }
    job.weights = call->packed + cvp_weights_offset(packed, set, 0);
    if (packed->balance_floats)
        job.balance = (const float *)(call->packed + cvp_balance_offset(packed, set));
    cvp_skip_channels(&job.epilogue, set * packed->bias_channels);
    if (!job.epilogue.requantization)
        job.epilogue.bias = (const float *)call->packed + set * packed->bias_floats;
    if (packed->channel_sets > 1) {
        cvp_select_channels(&job.src, set * problem->in_channels, problem->in_channels);
        cvp_select_channels(&job.dst, set * problem->out_channels, problem->out_channels);
    }
    cvp_job_select(&job, box[CVP_GRID_CHANNEL].begin, cvp_length(box[CVP_GRID_CHANNEL]));

    const cvp_range *space = box + CVP_GRID_SPACE;
    if (call->layer->desc.transposed) {
        run_phases(call, &job, space, 0, 0, scratch);
    } else if (cvp_crop_axis(&job, 0, space[0]) && cvp_crop_axis(&job, 1, space[1]) &&
               cvp_crop_axis(&job, 2, space[2])) {
        if (posed->bordered)
            cvp_stage_border(call->layer, method, job.src, &job, scratch);
        run_job(call, &job, 0, scratch);
    }
    if (call->extras.follower)
        follow(call, box);
}

static cvp_status check_args(const cvp_conv *conv, const cvp_conv_args *args, int workers,
                             cvp_error *error) {
    const bool residual = conv->layer.desc.residual;
    if (args->residual && !residual)
        return CVP_INVALID(error, "residual is given, but the descriptor has none");
    const cvp_tensor *src = &conv->layer.src, *dst = &conv->layer.dst;
    const size_t element = cvp_type_bytes(dst->view.type);
    const cvp_buffer buffers[] = {
        {"dst", args->dst, dst->bytes, args->dst_bytes, element, true, false},
        {"src", args->src, src->bytes, args->src_bytes, cvp_type_bytes(src->view.type), false,
         cvp_disjoint_slices(src, dst)},
        {"residual", args->residual, residual ? dst->bytes : 0, 0, element, false, true},
        {"packed", args->packed, conv->packed_bytes, 0, sizeof(float), false, false},
        {"workspace", args->workspace, cvp_conv_workspace_bytes(conv, workers),
         args->workspace_bytes, 1, true, false}};
    return cvp_check_buffers(buffers, sizeof buffers / sizeof *buffers, error);
}

static bool can_follow(const cvp_follower *follower, const cvp_grid *grid,
                       const cvp_split split[CVP_GRID_AXES]) {
    for (int a = CVP_GRID_SPACE; a < CVP_GRID_AXES && follower->fixed_boxes; a++)
        if (split[a].parts != grid->split[a].parts)
            return false;
    return true;
}

cvp_status cvp_run_conv(const cvp_conv *conv, const cvp_conv_args *args, cvp_conv_extras extras,
                        const cvp_executor *executor, cvp_error *error) {
    CVP_REQUIRE(conv, error);
    CVP_REQUIRE(args, error);
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    if (conv->layer.desc.batch == 0)
        return CVP_OK;
    cvp_packed_header header;
    const cvp_method *method;
    CVP_TRY(cvp_open_packed(conv, args->packed, args->packed_bytes ? args->packed_bytes : SIZE_MAX,
                            &header, &method, error));
    CVP_TRY(check_args(conv, args, workers, error));
    float operand[CVP_BLOCK];
    invocation call = {&conv->layer,
                       method,
                       args,
                       (const char *)args->packed + sizeof header,
                       header.weight_norm < FLT_MAX ? (float)header.weight_norm : INFINITY,
                       .epilogue = cvp_activation_epilogue(&conv->layer.desc.activation, operand)};
    call.epilogue.residual = args->residual;
    cvp_requantization requantization;
    if (cvp_is_integer_layer(&conv->layer)) {
        requantization = cvp_requantize_layer(&conv->layer, conv->multipliers, &call.epilogue);
        requantization.bias = (const int32_t *)call.packed;
        requantization.sums = cvp_sum_type(method->posed.problem.gemm);
        call.epilogue.requantization = &requantization;
    }
    cvp_team team =
        cvp_grid_team(&method->grid, method->posed.problem.machine, args->workspace, executor);
    cvp_split split[CVP_GRID_AXES];
    call.team = cvp_works_as_team(method, &team, split) ? &team : nullptr;
    call.extras = extras;
    if (extras.follower && !call.team && can_follow(extras.follower, &method->grid, split))
        extras.follower->done = true;
    else
        call.extras.follower = nullptr;
    cvp_run_boxes(call.team ? &(cvp_team){.workers = 1} : &team, split, run_task, &call);
    return CVP_OK;
}

cvp_status cvp_conv_run(const cvp_conv *conv, const cvp_conv_args *args,
                        const cvp_executor *executor, cvp_error *error) {
    return cvp_run_conv(conv, args, (cvp_conv_extras){}, executor, error);
}

static cvp_status pack_and_run(const cvp_conv *conv, const void *weights, const void *bias,
                               cvp_conv_args args, const cvp_executor *executor, cvp_error *error) {
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    void *memory = malloc(cvp_as_size(CVP_CACHE_LINE + (int64_t)conv->packed_bytes +
                                      (int64_t)cvp_conv_workspace_bytes(conv, workers)));
    if (!memory)
        return CVP_NO_MEMORY(error, "packed weights and workspace");
    char *packed = cvp_aligned(memory);
    args.packed = packed;
    args.workspace = packed + conv->packed_bytes;
    cvp_status status = cvp_conv_pack(conv, weights, bias, packed, error);
    if (status == CVP_OK)
        status = cvp_conv_run(conv, &args, executor, error);
    free(memory);
    return status;
}

cvp_status cvp_conv_compute(const cvp_conv_desc *desc, const void *src, const void *weights,
                            const void *bias, const void *residual, void *dst,
                            const cvp_executor *executor, cvp_error *error) {
    cvp_conv *conv;
    CVP_TRY(cvp_conv_create(desc, &conv, error));
    const cvp_conv_args args = {.src = src, .dst = dst, .residual = residual};
    const cvp_status status =
        desc->batch ? pack_and_run(conv, weights, bias, args, executor, error) : CVP_OK;
    cvp_conv_destroy(conv);
    return status;
}
