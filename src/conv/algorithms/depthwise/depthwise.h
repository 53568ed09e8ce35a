/*
 * Depthwise and narrowly grouped convolution: 16 output channels move along the width together,
 * each in its own lane. No lane sees another group's data.
 */
#ifndef CVP_CONV_DEPTHWISE_H
#define CVP_CONV_DEPTHWISE_H

#include "conv/algorithms/output.h"
#include "conv/algorithms/strips.h"

typedef struct cvp_depthwise_scratch {
    cvp_strip_tables tables;
    cvp_line *lines;
    cvp_filter_row *rows;
    /** One block of the source, and its planes if they are spread. */
    float *staged, *planes;
    cvp_view sums;
    double *totals;
} cvp_depthwise_scratch;

/** Where a kernel reads and writes. */
typedef struct cvp_route {
    bool in_place;
    cvp_writer writer;
} cvp_route;

/** A job whose blocks all take the same route. Its source is cropped to what it reads. */
typedef struct cvp_block_job {
    const cvp_job *job;
    const cvp_depthwise_scratch *scratch;
    bool in_place;
    /** The job's source, or the staged planes. */
    cvp_view source;
    cvp_output output;
} cvp_block_job;

/** The use of one microkernel. */
typedef struct cvp_depthwise_method {
    cvp_route (*route)(const cvp_problem *problem, const cvp_axis axis[CVP_AXES],
                       const cvp_view *src, const cvp_view *dst);
    /** The cycles of one filter row on one line. */
    double (*row_cycles)(const cvp_problem *problem);
    void (*run)(const cvp_block_job *blocks);
    void (*describe)(const cvp_problem *problem, const cvp_recipe *recipe, char *text, size_t size);
} cvp_depthwise_method;

extern const cvp_depthwise_method cvp_sliding_method, cvp_streaming_method, cvp_pixelwise_method;

/* groups.c */

/** Whether the window suits the streaming kernel. It does not depend on the size. */
bool cvp_streams(const cvp_problem *problem);

/** Whether the streaming kernel mixes each group itself, by moving sums between lanes. */
bool cvp_shuffles(const cvp_problem *problem);

/** Otherwise groups are spread first: plane j holds, in every lane, input j of that lane's group.
 */
bool cvp_spreads(const cvp_problem *problem);

static inline int64_t cvp_count_planes(const cvp_problem *problem) {
    return cvp_spreads(problem) ? problem->in_channels : 1;
}

/** Whether a kernel that reads `unit` lanes at a time finds those for `dst` in place. */
bool cvp_has_lanes_for(const cvp_problem *problem, const cvp_view *src, const cvp_view *dst,
                       int64_t unit);

/** The lanes that the job's blocks have, and up to which they are written. */
static inline int cvp_block_lanes(const cvp_block_job *blocks) {
    return (int)cvp_min(blocks->job->dst.channels, CVP_BLOCK);
}

static inline int cvp_block_width(const cvp_block_job *blocks) {
    return blocks->output.direct && blocks->job->dst.spare_lanes ? CVP_BLOCK
                                                                 : cvp_block_lanes(blocks);
}

/** The source for the job's block of outputs from `channel` on, which it stages if it must. */
const void *cvp_block_source(const cvp_block_job *blocks, int64_t channel);

void cvp_pack_groups(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                     int64_t block, void *packed, float *scratch);

static inline const float *cvp_block_weights(const cvp_job *job, int64_t channel) {
    return (const float *)job->weights +
           (job->first_channel + channel) * job->problem->in_channels * cvp_tap_count(job->axis);
}

/* lines.c */

/** The filter rows of a window: planes by depth by height. */
static inline int64_t cvp_count_rows(const cvp_problem *problem, const cvp_axis axis[CVP_AXES]) {
    return cvp_count_planes(problem) * axis[0].taps * axis[1].taps;
}

/** Lists each line with those of these filter rows that are inside the source; gives the end. */
const cvp_line *cvp_list_lines(const cvp_block_job *blocks, cvp_range rows);

#endif
