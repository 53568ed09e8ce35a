#include "pool/plan.h"

int64_t cvp_chunk_outputs(const cvp_pool_plan *plan) {
    const cvp_axis *w = &plan->problem.axis[CVP_WIDTH].window;
    const int64_t lanes = plan->problem.kernels->lanes, pixel = plan->pixel;
    const bool some_empty = w->pad >= w->taps || (w->out - 1) * w->stride >= w->pad + w->in;
    if (!pixel || w->dilation > 1 || w->stride > 2 * lanes ||
        (some_empty && !plan->problem.axis[CVP_WIDTH].adaptive))
        return 0;
    const int64_t inputs = 2 * lanes / pixel, outputs = lanes / pixel;
    if (w->in <= inputs)
        return outputs;
    return w->taps > inputs ? 0 : cvp_min((inputs - w->taps) / w->stride + 1, outputs);
}

double cvp_pass_loads(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    double loads = 1;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_pool_axis *axis = &plan->problem.axis[a];
        int64_t taps = cvp_reduces(pass, a) ? cvp_most_taps(axis) : 1;
        if (a == CVP_WIDTH && pass->lanes == CVP_LANES_TAPS)
            taps = cvp_ceil_div(taps, plan->problem.kernels->lanes);
        if (a == CVP_WIDTH && pass->lanes == CVP_LANES_COLUMNS && cvp_reduces(pass, a))
            taps = axis->window.taps;
        if (a == CVP_WIDTH && pass->lanes == CVP_LANES_PICKS)
            taps = axis->window.in * plan->pixel > plan->problem.kernels->lanes ? 2 : 1;
        loads *= (double)taps;
    }
    return loads;
}
