/* The two ways to give each lane its own group's inputs: shuffling sums, and spreading inputs. */
#include "conv/algorithms/depthwise/depthwise.h"
#include "conv/algorithms/filter.h"

bool cvp_streams(const cvp_problem *problem) {
    const cvp_axis *axis = problem->axis, *width = &axis[2];
    /* Its passes are short, but none is carried. */
    const int64_t passes =
        problem->in_channels * cvp_ceil_div(axis[0].taps * axis[1].taps, CVP_STREAM_ROWS);
    return width->taps == 3 && width->dilation == 1 && width->stride <= 2 && !problem->uneven[2] &&
           passes <= CVP_PASS_TERMS;
}

bool cvp_shuffles(const cvp_problem *problem) {
    return problem->in_channels == problem->out_channels && CVP_BLOCK % problem->in_channels == 0 &&
           cvp_streams(problem);
}

bool cvp_spreads(const cvp_problem *problem) {
    return (problem->in_channels > 1 || problem->out_channels > 1) && !cvp_shuffles(problem);
}

bool cvp_has_lanes_for(const cvp_problem *problem, const cvp_view *src, const cvp_view *dst,
                       int64_t unit) {
    return !cvp_spreads(problem) && cvp_has_whole_blocks(src) &&
           (dst->channels % unit == 0 || src->spare_lanes);
}

/** Stages the 16 source channels from `first` on. */
static const float *dense_block(const cvp_job *job, int64_t first, float *staged) {
    cvp_view src = job->src;
    cvp_select_channels(&src, first, CVP_BLOCK);
    const cvp_view block = cvp_blocked_scratch(staged, src.channels, src.size);
    cvp_load(job->problem->kernels, &src, (int64_t[CVP_AXES]){}, &block);
    return staged;
}

static void spread_groups(const cvp_job *job, int64_t first_output,
                          const cvp_depthwise_scratch *w) {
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

const void *cvp_block_source(const cvp_block_job *blocks, int64_t channel) {
    const cvp_job *job = blocks->job;
    const int64_t first = job->first_channel + channel;
    if (blocks->in_place)
        return cvp_element(&job->src, cvp_channel_offset(&job->src, first));
    if (!cvp_spreads(job->problem))
        return dense_block(job, first, blocks->scratch->staged);
    spread_groups(job, first, blocks->scratch);
    return blocks->scratch->planes;
}

void cvp_pack_groups(const cvp_problem *problem, const cvp_recipe *, const cvp_filter *filter,
                     int64_t block, void *packed, float *scratch) {
    const int64_t group = filter->in_channels, floats = cvp_volume(filter->taps) * CVP_BLOCK;
    float *to = (float *)packed + block * group * floats;
    cvp_copy_taps(filter, CVP_BLOCK, cvp_shuffles(problem) ? scratch : to);
    if (cvp_shuffles(problem))
        for (int64_t partner = 0; partner < group; partner++)
            for (int64_t i = 0; i < floats; i++)
                *to++ = scratch[(i & (group - 1)) * floats + (i ^ partner)];
}
