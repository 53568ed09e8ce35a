/* Running a plan: check the buffers, then turn each task into jobs for the algorithm. */
#include "conv/phase.h"
#include "conv/plan.h"
#include "core/buffers.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

typedef struct invocation {
    const cvp_conv *conv;
    const cvp_conv_args *args;
    const float *packed;
    float weight_norm;
} invocation;

/** Outputs that no tap reaches are the epilogue of zero. */
static void store_zeros(const cvp_job *job) {
    static const float zeros[CVP_BLOCK];
    const cvp_view src = {.base = (void *)zeros, .channels = job->dst.channels, .lane_stride = 1};
    cvp_view dst = job->dst;
    for (int64_t image = 0; image < job->images; image++, cvp_select_image(&dst, 1))
        cvp_copy(job->problem->kernels, &src, &dst, &job->epilogue);
}

/** Narrows an axis of the job to `range` of its outputs; false if that leaves none. */
static bool crop_axis(cvp_job *job, int a, cvp_range range) {
    cvp_axis *axis = &job->axis[a];
    axis->out = cvp_min(range.end, axis->out) - range.begin;
    axis->pad -= range.begin * axis->stride;
    cvp_select(&job->dst, a, range.begin, axis->out, 1);
    return axis->out > 0;
}

/**
 * Runs `whole` for each phase of axis `a` and of the axes after it. One task takes all phases of
 * its box, since storing one phase may rewrite its neighbour.
 */
static void run_phases(const cvp_conv *conv, const cvp_job *whole, const cvp_range *box, int a,
                       int64_t tap_set, void *scratch) {
    const cvp_axis *transposed = &conv->shapes.axis[a];
    for (int64_t first = 0; first < cvp_min(transposed->stride, transposed->out); first++) {
        cvp_job job = *whole;
        int64_t first_tap;
        job.axis[a] = cvp_phase_axis(transposed, first, &first_tap);
        cvp_select(&job.dst, a, first, job.axis[a].out, transposed->stride);
        if (!crop_axis(&job, a, box[a]))
            return;
        const int64_t set = tap_set * conv->packed.tap_sets[a] + (job.axis[a].taps ? first_tap : 0);
        if (a + 1 < CVP_AXES) {
            run_phases(conv, &job, box, a + 1, set, scratch);
        } else if (cvp_tap_count(job.axis) == 0) {
            store_zeros(&job);
        } else {
            job.weights += set * conv->packed.weight_floats;
            conv->algorithm->run(&job, scratch);
        }
    }
}

static void run_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    const invocation *call = context;
    const cvp_conv *conv = call->conv;
    const cvp_problem *problem = &conv->problem;
    const cvp_packed_layout *packed = &conv->packed;
    const int64_t set = box[CVP_GRID_GROUP].begin;
    cvp_job job = {.problem = problem,
                   .recipe = &conv->recipe,
                   .axis = {problem->axis[0], problem->axis[1], problem->axis[2]},
                   .images = cvp_length(box[CVP_GRID_IMAGE]),
                   .src = problem->src,
                   .dst = conv->shapes.dst.view,
                   .first_channel = 0,
                   .weights =
                       call->packed + cvp_weights_offset(packed, set, (int64_t[CVP_AXES]){0}),
                   .weight_norm = call->weight_norm,
                   .epilogue = {call->packed + set * packed->bias_floats, call->args->residual,
                                conv->activation}};
    job.src.base = (void *)call->args->src;
    job.dst.base = call->args->dst;
    cvp_select_image(&job.src, box[CVP_GRID_IMAGE].begin);
    cvp_select_image(&job.dst, box[CVP_GRID_IMAGE].begin);
    if (packed->channel_sets > 1) {
        cvp_select_channels(&job.src, set * problem->in_channels, problem->in_channels);
        cvp_select_channels(&job.dst, set * problem->out_channels, problem->out_channels);
    }
    cvp_job_select(&job, box[CVP_GRID_CHANNEL].begin, cvp_length(box[CVP_GRID_CHANNEL]));

    if (conv->desc.transposed) {
        run_phases(conv, &job, box + CVP_GRID_SPACE, 0, 0, scratch);
        return;
    }
    for (int a = 0; a < CVP_AXES; a++)
        crop_axis(&job, a, box[CVP_GRID_SPACE + a]);
    conv->algorithm->run(&job, scratch);
}

static cvp_status check_args(const cvp_conv *conv, const cvp_conv_args *args, int workers,
                             cvp_error *error) {
    if (args->residual && !conv->desc.residual)
        return CVP_INVALID(error, "residual is given, but the descriptor has none");
    const cvp_tensor *src = &conv->shapes.src, *dst = &conv->shapes.dst;
    const size_t element = cvp_type_bytes(conv->desc.type);
    const cvp_buffer buffers[] = {
        {"dst", args->dst, dst->bytes, args->dst_bytes, element, true, false},
        {"src", args->src, src->bytes, args->src_bytes, element, false,
         cvp_disjoint_slices(src, dst)},
        {"residual", args->residual, conv->desc.residual ? dst->bytes : 0, 0, element, false, true},
        {"packed", args->packed, conv->packed.bytes, args->packed_bytes, sizeof(float), false,
         false},
        {"workspace", args->workspace, cvp_conv_workspace_bytes(conv, workers),
         args->workspace_bytes, 1, true, false}};
    return cvp_check_buffers(buffers, sizeof buffers / sizeof *buffers, error);
}

cvp_status cvp_conv_run(const cvp_conv *conv, const cvp_conv_args *args,
                        const cvp_executor *executor, cvp_error *error) {
    CVP_REQUIRE(conv, error);
    CVP_REQUIRE(args, error);
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    if (conv->desc.batch == 0)
        return CVP_OK;
    /* The tag first: another plan's weights have another size, and would seem to overlap things. */
    CVP_REQUIRE(args->packed, error);
    cvp_packed_header header = {0};
    if (!args->packed_bytes || args->packed_bytes >= sizeof header) {
        memcpy(&header, args->packed, sizeof header);
        if (header.tag != conv->packed.tag || header.offset > sizeof header + CVP_CACHE_LINE)
            return CVP_INVALID(error,
                               "packed does not hold weights that were packed for this plan");
    }
    CVP_TRY(check_args(conv, args, workers, error));
    const invocation call = {conv, args,
                             (const float *)((const char *)args->packed + header.offset),
                             header.weight_norm};
    cvp_grid_run(&conv->grid, run_task, &call, args->workspace, executor);
    return CVP_OK;
}

static cvp_status pack_and_run(const cvp_conv *conv, const void *weights, const void *bias,
                               cvp_conv_args args, const cvp_executor *executor, cvp_error *error) {
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    char *memory = malloc(conv->packed.bytes + cvp_conv_workspace_bytes(conv, workers));
    if (!memory)
        return CVP_NO_MEMORY(error, "packed weights and workspace");
    args.packed = memory;
    args.workspace = memory + conv->packed.bytes;
    cvp_status status = cvp_conv_pack(conv, weights, bias, memory, error);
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
