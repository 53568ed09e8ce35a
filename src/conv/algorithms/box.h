/* Sizing the box of outputs that one task computes. */
#ifndef CVP_CONV_BOX_H
#define CVP_CONV_BOX_H

#include "conv/algorithm.h"

typedef struct cvp_box {
    int64_t images, out[CVP_AXES];
} cvp_box;

static const int64_t CVP_ONE_PIXEL[CVP_AXES] = {1, 1, 1};

/**
 * The box of at most `pixels` outputs with the longest rows, whose inputs also number at most
 * `inputs`; but never less than one `unit` on any axis. It takes whole images only.
 */
cvp_box cvp_fit_box(const cvp_problem *problem, const int64_t unit[CVP_AXES], int64_t pixels,
                    int64_t inputs);

/**
 * Cuts `grid` into such boxes, of `channels` channels in units of `channel_unit`, and gives the
 * largest that results. It also sets what finer cuts repeat. Each task has one group, or all if the
 * channels count across them.
 */
cvp_box cvp_cut_grid(const cvp_problem *problem, bool spans_groups, cvp_box box,
                     const int64_t unit[CVP_AXES], int64_t channels, int64_t channel_unit,
                     cvp_grid *grid);

/** The cycles for streaming weights of this size once more, in all groups. */
double cvp_weight_cycles(const cvp_problem *problem, double bytes);

static inline int64_t cvp_box_pixels(const cvp_box *box) {
    return box->images * cvp_volume(box->out);
}

static inline cvp_box cvp_job_box(const cvp_job *job) {
    return (cvp_box){job->images, {job->axis[0].out, job->axis[1].out, job->axis[2].out}};
}

/** The size of the inputs that a box of outputs reads, padding included. */
static inline int64_t cvp_footprint(const cvp_axis axis[CVP_AXES], const int64_t out[CVP_AXES],
                                    int64_t size[CVP_AXES]) {
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = cvp_span(&axis[a], out[a]);
    return cvp_volume(size);
}

/** Whether the inputs of `unit` outputs, at `channels` floats each, are few enough to stage. */
static inline bool cvp_can_stage(const cvp_problem *problem, const int64_t unit[CVP_AXES],
                                 int64_t channels) {
    int64_t size[CVP_AXES];
    return cvp_times(cvp_footprint(problem->axis, unit, size), channels) <=
           cvp_floats_in(problem->machine->staged_window_bytes);
}

#endif
