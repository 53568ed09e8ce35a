/* The planner's estimates under other costs, for fit_costs.py. */
#include "conv/plan.h"

#include <math.h>

/** `costs` has the value of each COST in machine.def, in order. A refused layer gets NaN. */
CVP_API void estimate_cycles(const cvp_conv_desc *descs, size_t count, const double *costs,
                             double *cycles);

void estimate_cycles(const cvp_conv_desc *descs, size_t count, const double *costs,
                     double *cycles) {
    cvp_conv conv;
    if (count == 0 || cvp_plan_conv(descs, (cvp_conv_options){}, &conv, nullptr) != CVP_OK)
        return;
    cvp_machine machine = *conv.method->posed.problem.machine;
#define BUDGET(name, wide, narrow)
#define COST(name, wide, narrow) machine.name = *costs++;
#include "cpu/machine.def"
    for (size_t i = 0; i < count; i++) {
        const bool planned = cvp_plan_conv(&descs[i], (cvp_conv_options){.machine = &machine},
                                           &conv, nullptr) == CVP_OK;
        cycles[i] = planned ? conv.method->grid.cycles : NAN;
    }
}
