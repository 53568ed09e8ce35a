#include "conv/activation.h"

#include <math.h>

enum { LAST_ACTIVATION = CVP_ERF };

cvp_epilogue cvp_activation_epilogue(const cvp_activation *activation, float operand[CVP_BLOCK]) {
    switch (activation->kind) {
    case CVP_IDENTITY: return (cvp_epilogue){};
    case CVP_RELU: return (cvp_epilogue){.clamps = true, .min = 0, .max = INFINITY};
    case CVP_CLAMP:
        return (cvp_epilogue){.clamps = true, .min = activation->min, .max = activation->max};
    case CVP_LEAKY_RELU:
    case CVP_HARD_SIGMOID:
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            operand[lane] = activation->slope;
        return (cvp_epilogue){.curve = activation->kind == CVP_LEAKY_RELU ? CVP_CURVE_LEAKY
                                                                          : CVP_CURVE_HARD_SIGMOID,
                              .operand = {operand, 0}};
    case CVP_PRELU:
        return (cvp_epilogue){.curve = CVP_CURVE_LEAKY, .operand = {activation->slopes, 1}};
    case CVP_TANH: return (cvp_epilogue){.curve = CVP_CURVE_TANH};
    case CVP_ERF: return (cvp_epilogue){.curve = CVP_CURVE_ERF};
    case CVP_SIGMOID: return (cvp_epilogue){.curve = CVP_CURVE_SIGMOID};
    case CVP_SILU: return (cvp_epilogue){.curve = CVP_CURVE_SILU};
    case CVP_HARD_SWISH: return (cvp_epilogue){.curve = CVP_CURVE_HARD_SWISH};
    case CVP_GELU: return (cvp_epilogue){.curve = CVP_CURVE_GELU};
    }
    unreachable();
}

cvp_status cvp_check_activation(const cvp_activation *activation, int64_t channels,
                                cvp_error *error) {
    CVP_TRY(cvp_check_enum("activation.kind", (int)activation->kind, LAST_ACTIVATION, error));
    if (activation->kind == CVP_CLAMP && !(activation->min <= activation->max))
        return CVP_INVALID(error, "activation.min is %g; must be at most activation.max, %g",
                           (double)activation->min, (double)activation->max);
    if ((activation->kind == CVP_LEAKY_RELU || activation->kind == CVP_HARD_SIGMOID) &&
        !isfinite(activation->slope))
        return CVP_INVALID(error, "activation.slope is not finite");
    if (activation->kind != CVP_PRELU)
        return CVP_OK;
    if (!activation->slopes)
        return CVP_INVALID(error, "activation.slopes is NULL");
    return cvp_check_finite("activation.slopes", activation->slopes, channels, error);
}
