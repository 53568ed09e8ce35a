/* The pixelwise kernel, which reads and writes in place. */
#include "conv/algorithms/cost.h"
#include "conv/algorithms/depthwise/depthwise.h"

#include <stdio.h>

static cvp_route route(const cvp_problem *, const cvp_axis[CVP_AXES], const cvp_view *,
                       const cvp_view *) {
    return (cvp_route){true, {.passes = 1}};
}

static double row_cycles(const cvp_problem *problem) {
    const cvp_axis *width = &problem->axis[2];
    return (double)(width->out * width->taps) * cvp_inside_share(width) *
           problem->machine->pixelwise_tap_fmas * cvp_fma_cycles(problem);
}

static void run(const cvp_block_job *blocks) {
    const cvp_job *job = blocks->job;
    const cvp_axis *width = &job->axis[2];
    job->problem->kernels->pixelwise(&(cvp_pixelwise){
        .src = cvp_block_source(blocks, 0),
        .weights = cvp_block_weights(job, 0),
        .lines = blocks->scratch->lines,
        .lines_end =
            cvp_list_lines(blocks, (cvp_range){0, cvp_count_rows(job->problem, job->axis)}),
        .inputs = width->in,
        .outputs = width->out,
        .taps = width->taps,
        .stride = width->stride,
        .dilation = width->dilation,
        .pad = width->pad,
        .blocks = job->dst.channels / CVP_BLOCK,
        .src_step = job->src.stride[2],
        .dst_step = job->dst.stride[2],
        .src_block_stride = job->src.block_stride,
        .weight_block_stride = cvp_tap_count(job->axis) * CVP_BLOCK,
        .dst_block_stride = job->dst.block_stride,
        .sink = blocks->output.sink});
}

static void describe(const cvp_problem *, const cvp_recipe *, char *text, size_t size) {
    (void)snprintf(text, size, "pixelwise");
}

const cvp_depthwise_method cvp_pixelwise_method = {route, row_cycles, run, describe};
