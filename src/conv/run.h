/* Running a convolution inside a graph. */
#ifndef CVP_CONV_RUN_H
#define CVP_CONV_RUN_H

#include "conv/plan.h"

/** Work on each box of the destination while it is still in cache. */
typedef struct cvp_follower {
    /** The box has no groups. Its space is that of cvp_output_splits. */
    cvp_grid_task *task;
    const void *context;
    /** Whether space must be cut just as there. */
    bool fixed_boxes;
    /** Set by a run that has called `task`. If not, that is left to the caller. */
    bool done;
} cvp_follower;

typedef struct cvp_conv_extras {
    /** May be NULL. */
    cvp_follower *follower;
    /** For a layer whose zero point varies. */
    int zero_point;
} cvp_conv_extras;

/** How one worker cuts the destination, whose inner axes may be folded; false if not into boxes. */
bool cvp_output_splits(const cvp_method *method, bool transposed, cvp_split space[CVP_AXES]);

cvp_status cvp_run_conv(const cvp_conv *conv, const cvp_conv_args *args, cvp_conv_extras extras,
                        const cvp_executor *executor, cvp_error *error);

#endif
