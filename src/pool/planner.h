/* The parts of the pooling planner, one to a file. */
#ifndef CVP_POOL_PLANNER_H
#define CVP_POOL_PLANNER_H

#include "pool/plan.h"

/* candidates.c */

/** The ways to arrange passes are numbered from 0 up to here. */
enum { CVP_POOL_CANDIDATES = 3 * 3 * 2 * (CVP_LANES_ROWS + 1) };

/** Gives `plan` the passes of that number, or false if they do not suit its problem. */
bool cvp_list_passes(cvp_pool_plan *plan, int candidate);

/** One pass on all axes, a pixel at a time, which serves any window. */
void cvp_list_piecewise(cvp_pool_plan *plan);

/* accuracy.c */
bool cvp_pool_is_accurate(const cvp_pool_plan *plan);

/* cost.c */

/** For one image, if the steps did not overlap. */
double cvp_pool_cycles(const cvp_pool_plan *plan);

/* schedule.c */

/** Sizes the steps as generously as the scratch allows. Gives the slowdown, or Inf if none fits. */
double cvp_fit_steps(cvp_pool_plan *plan);

void cvp_split_pool_grid(cvp_pool_plan *plan, double image_cycles);

/* choose.c */

/** Picks the cheapest passes that keep the error and the scratch within bounds. Cannot fail. */
void cvp_plan_pool(const cvp_pool_problem *problem, cvp_pool_plan *plan);

#endif
