/* The two ways to run a plan: through its passes, or piecewise. */
#ifndef CVP_POOL_METHODS_H
#define CVP_POOL_METHODS_H

#include "pool/plan.h"

/** The context of a plan's tasks. */
typedef struct cvp_pool_call {
    const cvp_pool_plan *plan;
    const void *src;
    void *dst;
    /** Where windows have several parts: [image][output][part][channel]. */
    double *partials;
    /** For results that go through cvp_store; may be NULL. */
    const cvp_epilogue *epilogue;
} cvp_pool_call;

/* The task of each method, and the scratch that it needs. */
cvp_grid_task cvp_pool_passes, cvp_pool_piecewise;

int64_t cvp_pool_passes_scratch(const cvp_pool_plan *plan);
int64_t cvp_pool_piecewise_scratch(const cvp_pool_plan *plan);

/** The size of a call's `partials`; if that is not 0, cvp_join_partials ends the call. */
int64_t cvp_partials_bytes(const cvp_pool_plan *plan);
cvp_grid_task cvp_join_partials;

#endif
