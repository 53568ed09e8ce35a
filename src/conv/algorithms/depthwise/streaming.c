/* Three taps on the width, with the streaming kernel. */
#include "conv/algorithms/cost.h"
#include "conv/algorithms/depthwise/depthwise.h"

#include <stdio.h>

static bool mixes(const cvp_problem *problem) {
    return cvp_shuffles(problem) && problem->in_channels > 1;
}

static cvp_route route(const cvp_problem *problem, const cvp_axis axis[CVP_AXES],
                       const cvp_view *src, const cvp_view *dst) {
    /* A group's lines are read once for each channel, so they must stay in L1: that needs dense
     * pixels. */
    const bool readable = cvp_has_lanes_for(problem, src, dst, mixes(problem) ? CVP_BLOCK : 1) &&
                          (problem->in_channels == 1 || !cvp_is_channels_last(src));
    const bool one_pass =
        problem->in_channels == 1 && cvp_count_rows(problem, axis) <= CVP_STREAM_ROWS;
    /* The kernel has one type for both sides. */
    const bool any_type =
        readable && one_pass && src->type == dst->type && problem->kernels->streams_any_type;
    const cvp_writer writer = {.partial = !mixes(problem), .only_floats = !any_type, .passes = 1};
    const cvp_type type = cvp_stores_directly(problem, dst, writer) ? dst->type : CVP_F32;
    return (cvp_route){readable && src->type == type, writer};
}

static double row_cycles(const cvp_problem *problem) {
    const cvp_machine *m = problem->machine;
    return (m->stream_output_fmas * (double)problem->axis[2].out + m->stream_line_fmas) *
           cvp_fma_cycles(problem);
}

static void run(const cvp_block_job *blocks) {
    const cvp_job *job = blocks->job;
    const cvp_problem *problem = job->problem;
    const cvp_axis *width = &job->axis[2];
    cvp_streaming streaming = {
        .lines = blocks->scratch->lines,
        .lines_end = cvp_list_lines(blocks, (cvp_range){0, cvp_count_rows(problem, job->axis)}),
        .inputs = width->in,
        .outputs = width->out,
        .pad = width->pad,
        .stride = (int)width->stride,
        .group = cvp_shuffles(problem) ? (int)problem->in_channels : 1,
        .lanes = mixes(problem) ? CVP_BLOCK : cvp_block_lanes(blocks),
        .width = mixes(problem) ? CVP_BLOCK : cvp_block_width(blocks),
        .src_step = blocks->source.stride[2],
        .dst_step = blocks->output.target->stride[2],
        .partner_stride = cvp_tap_count(job->axis) * CVP_BLOCK};
    for (int64_t channel = 0; channel < job->dst.channels; channel += CVP_BLOCK) {
        streaming.src = cvp_block_source(blocks, channel);
        streaming.weights = cvp_block_weights(job, channel);
        streaming.sink = cvp_output_sink(&blocks->output, channel, 0);
        problem->kernels->stream(&streaming);
        cvp_close_channels(&blocks->output, channel, CVP_BLOCK);
    }
}

static void describe(const cvp_problem *, const cvp_recipe *, char *text, size_t size) {
    (void)snprintf(text, size, "stream");
}

const cvp_depthwise_method cvp_streaming_method = {route, row_cycles, run, describe};
