/* Choosing the cheapest of a problem's candidate plans. */
#include "pool/planner.h"

/** Replaces `plan`, which takes `least` cycles, by any quicker one that starts as `trial`. */
static double improve(cvp_pool_plan *plan, double least, cvp_pool_plan trial) {
    for (int candidate = 0; candidate < CVP_POOL_CANDIDATES; candidate++) {
        if (!cvp_list_passes(&trial, candidate))
            continue;
        double cycles = cvp_pool_cycles(&trial);
        if (cycles >= least || !cvp_pool_is_accurate(&trial))
            continue;
        cycles *= cvp_fit_steps(&trial);
        if (cycles < least) {
            least = cycles;
            *plan = trial;
        }
    }
    return least;
}

void cvp_plan_pool(const cvp_pool_problem *problem, cvp_pool_plan *plan) {
    const cvp_pool_plan native = {.problem = *problem, .pixel = cvp_dense_pixel(&problem->src)};
    *plan = native;
    cvp_list_piecewise(plan);
    cvp_fit_steps(plan);
    double least = improve(plan, cvp_pool_cycles(plan), native);
    if ((native.pixel == 1 && problem->src.channels >= CVP_BLOCK / 2) ||
        (cvp_is_quantized(problem->src.type) && !native.pixel && !problem->src.first_lane))
        least = improve(plan, least, (cvp_pool_plan){.problem = *problem, .loaded = true});
    cvp_split_pool_grid(plan, least);
}
