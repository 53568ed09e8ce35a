/* Choosing kernels by the CPU's features. */
#ifndef CVP_CPU_DISPATCH_H
#define CVP_CPU_DISPATCH_H

#include "kernels/kernels.h"

/** The back end for `isa`, or NULL if this build or this CPU lacks it. */
const cvp_kernels *cvp_find_kernels(cvp_isa isa);

/** The back end for `isa`, or for CVP_ISA_AUTO the best that the CPU and CONVPOOL_ISA allow. */
cvp_status cvp_select_kernels(cvp_isa isa, const cvp_kernels **kernels, cvp_error *error);

/** The back end's fastest product on `operands` that this CPU runs, or NULL. float32 has one. */
const cvp_gemm *cvp_select_gemm(const cvp_kernels *kernels, cvp_type operands, bool scaled);

#endif
