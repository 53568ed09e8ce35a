/* One pass over one box, as microkernel calls on nests of equal windows. */
#ifndef CVP_POOL_SWEEP_H
#define CVP_POOL_SWEEP_H

#include "pool/plan.h"

/** A box of a tensor, or a tile. Strides count elements. */
typedef struct cvp_pool_array {
    char *data;
    /** The end of what may be loaded besides the box's own elements. */
    const char *end;
    int64_t channels, size[CVP_AXES];
    /** From one block of channels to the next, or for plain rows from one plane to the next. */
    ptrdiff_t channel_stride, stride[CVP_AXES];
    /** As in cvp_pool_plan. */
    int64_t pixel;
    cvp_type type;
    /** Whether a partial block may be stored whole, with zeros. */
    bool spare;
} cvp_pool_array;

/** How many planes or blocks hold that many channels. */
static inline int64_t cvp_channel_units(int64_t pixel, int64_t channels) {
    return pixel == 1 ? channels : cvp_blocks(channels);
}

/** The channels that one step takes, from `first` on and before `end`. */
static inline int64_t cvp_step_channels(const cvp_pool_plan *plan, int64_t first, int64_t end) {
    const int64_t lane = (plan->problem.src.first_lane + first) % CVP_BLOCK;
    const bool inside_block = plan->problem.src.first_lane && lane;
    return cvp_min(end - first, inside_block ? CVP_BLOCK - lane : plan->step_channels);
}

/** The inputs of `cuts`, in some channels of one image. */
cvp_view cvp_pool_inputs(const cvp_pool_call *call, int64_t image, cvp_range channels,
                         const cvp_cut cuts[CVP_AXES]);

/** The same as an array. */
cvp_pool_array cvp_pool_source(const cvp_pool_call *call, int64_t image, cvp_range channels,
                               const cvp_cut cuts[CVP_AXES]);

/** The outputs of `cuts`, likewise. */
cvp_view cvp_pool_destination(const cvp_pool_call *call, int64_t image, cvp_range channels,
                              const cvp_cut cuts[CVP_AXES]);

/** A view as an array of the plan's kind. */
cvp_pool_array cvp_pool_array_of(const cvp_pool_plan *plan, const cvp_view *view);

/**
 * Fills `dst`. On the pass's axes `src` holds the inputs of `cuts` and `dst` their outputs; on the
 * others they have one size. If `divides`, sums become averages.
 */
void cvp_pool_sweep(const cvp_pool_problem *problem, const cvp_pool_pass *pass,
                    const cvp_cut cuts[CVP_AXES], const cvp_pool_array *src,
                    const cvp_pool_array *dst, bool divides);

#endif
