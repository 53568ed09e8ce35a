/* Any window, with the sliding kernel. */
#include "conv/algorithms/depthwise/depthwise.h"

static cvp_slide_passes cut_window(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    return cvp_cut_window(cvp_count_rows(problem, axis), axis[2].taps);
}

static cvp_route route(const cvp_problem *problem, const cvp_axis axis[CVP_AXES],
                       const cvp_view *src, const cvp_view *dst) {
    return (cvp_route){cvp_has_lanes_for(problem, src, dst, problem->kernels->lanes) &&
                           src->type == CVP_F32,
                       {.partial = true, .passes = cut_window(problem, axis).count}};
}

static double row_cycles(const cvp_problem *problem) {
    return cvp_strip_cycles(problem, &problem->axis[2], problem->machine->slide_block_fmas);
}

static void run(const cvp_block_job *blocks) {
    const cvp_job *job = blocks->job;
    const cvp_kernels *kernels = job->problem->kernels;
    const cvp_slide_passes passes = cut_window(job->problem, job->axis);
    cvp_sliding sliding;
    for (int64_t channel = 0; channel < job->dst.channels; channel += CVP_BLOCK) {
        const float *src = cvp_block_source(blocks, channel);
        for (int64_t pass = 0; pass < passes.count; pass++) {
            if (channel == 0 || passes.count > 1) {
                sliding = cvp_list_strips(
                    kernels, &job->axis[2], cvp_pass_taps(&passes, pass), blocks->source.stride[2],
                    CVP_BLOCK, blocks->output.target->stride[2], blocks->scratch->tables);
                sliding.lanes = cvp_block_lanes(blocks);
                sliding.width = cvp_block_width(blocks);
                sliding.lines = blocks->scratch->lines;
                sliding.lines_end = cvp_list_lines(blocks, cvp_pass_rows(&passes, pass));
            }
            sliding.src = src;
            sliding.weights = cvp_block_weights(job, channel);
            sliding.sink = cvp_output_sink(&blocks->output, channel, pass);
            kernels->slide_blocks(&sliding);
        }
        cvp_close_channels(&blocks->output, channel, CVP_BLOCK);
    }
}

const cvp_depthwise_method cvp_sliding_method = {route, row_cycles, run, cvp_describe_strips};
