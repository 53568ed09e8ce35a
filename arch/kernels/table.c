/* The table of the ISA that this file is compiled for. */
#include "vector.h"

extern const cvp_kernels KERNEL(kernels);

#define CVP_SLOT(contract, name) .name = KERNEL(name),
const cvp_kernels KERNEL(kernels) = {
    .isa = VEC_ISA, .lanes = VEC_LANES, CVP_KERNEL_SLOTS(CVP_SLOT)};
