/* Whether a plan's sums and divisors keep the error bounds. */
#include "base/sums.h"
#include "pool/planner.h"

#include <math.h>

/** Divisors up to here are exact in float32, in whatever order their factors are taken. */
enum { EXACT_DIVISOR = 1 << 24 };

static bool has_short_sums(const cvp_pool_plan *plan) {
    /* The errors of the passes add up like those of one chain. */
    double chain = 0;
    for (const cvp_pool_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        const double loads = cvp_pass_loads(plan, pass);
        if (!pass->scans && loads > CVP_MOST_TAPS)
            return false;
        chain += pass->scans ? fmin(loads, CVP_SCAN_TERMS) : loads;
    }
    return plan->problem.kind == CVP_MAXIMUM || chain <= CVP_SINGLE_PASS_TERMS;
}

static bool has_exact_divisor(const cvp_pool_problem *problem) {
    double divisor = problem->divisor;
    int factors = divisor > 1;
    for (const cvp_pool_axis *axis = problem->axis; axis < problem->axis + CVP_AXES; axis++) {
        if (axis->has_factors)
            divisor *= (double)(axis->count_pad ? axis->window.taps : cvp_most_taps(axis));
        factors += axis->has_factors;
    }
    return factors <= 2 || divisor <= EXACT_DIVISOR;
}

/** Averages of bytes have the same bits by any method while sum and divisor are exact. */
static bool has_exact_sums(const cvp_pool_problem *problem) {
    double taps = 1;
    for (const cvp_pool_axis *axis = problem->axis; axis < problem->axis + CVP_AXES; axis++)
        taps *= (double)(axis->count_pad ? axis->window.taps : cvp_most_taps(axis));
    return taps * UINT8_MAX <= EXACT_DIVISOR && problem->divisor <= EXACT_DIVISOR;
}

bool cvp_pool_is_accurate(const cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    if (problem->kind == CVP_SUM && cvp_is_quantized(problem->src.type) && !has_exact_sums(problem))
        return false;
    return has_short_sums(plan) && has_exact_divisor(&plan->problem);
}
