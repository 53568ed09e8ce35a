/* One pass over one box, as microkernel calls on nests of equal windows. */
#ifndef CVP_POOL_SWEEP_H
#define CVP_POOL_SWEEP_H

#include "pool/methods/methods.h"

/** What a pass reads: a box of the source, or a buffer. */
typedef struct cvp_pool_input {
    cvp_view view;
    /** The end of what may be loaded besides the view's own elements. */
    const char *end;
    /** As in cvp_pool_plan. */
    int64_t pixel;
} cvp_pool_input;

/** The channels that one step takes, from `first` on and before `end`. */
static inline int64_t cvp_step_channels(const cvp_pool_plan *plan, int64_t first, int64_t end) {
    const int64_t lane = (plan->problem.src.first_lane + first) % CVP_BLOCK;
    const bool inside_block = plan->problem.src.first_lane && lane;
    return cvp_min(end - first, inside_block ? CVP_BLOCK - lane : plan->step_channels);
}

/** The inputs of `cuts`, in some channels of one image. */
cvp_pool_input cvp_pool_source(const cvp_pool_call *call, int64_t image, cvp_range channels,
                               const cvp_cut cuts[CVP_AXES]);

/** The outputs of `cuts`, likewise. */
cvp_view cvp_pool_destination(const cvp_pool_call *call, int64_t image, cvp_range channels,
                              const cvp_cut cuts[CVP_AXES]);

/**
 * Fills `dst`. On the pass's axes `src` holds the inputs of `cuts` and `dst` their outputs; on the
 * others they have one size. If `divides`, sums become averages. With `spare_lanes`, `dst` takes
 * whole blocks.
 */
void cvp_pool_sweep(const cvp_pool_problem *problem, const cvp_pool_pass *pass,
                    const cvp_cut cuts[CVP_AXES], const cvp_pool_input *src, const cvp_view *dst,
                    bool divides);

#endif
