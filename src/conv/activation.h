/* A public activation: its checks, and the epilogue that applies it. */
#ifndef CVP_CONV_ACTIVATION_H
#define CVP_CONV_ACTIVATION_H

#include "kernels/epilogue.h"

#include <convpool/conv.h>

cvp_status cvp_check_activation(const cvp_activation *activation, int64_t channels,
                                cvp_error *error);

/** It points at `operand`, which this fills, or at `slopes`, which need a spare block. */
cvp_epilogue cvp_activation_epilogue(const cvp_activation *activation, float operand[CVP_BLOCK]);

static inline bool cvp_has_curve(const cvp_activation *activation) {
    return activation->kind > CVP_CLAMP;
}

#endif
