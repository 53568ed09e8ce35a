/* Choosing a table of kernels. */
#ifndef CVP_CORE_DISPATCH_H
#define CVP_CORE_DISPATCH_H

#include "kernels/kernels.h"

/** The table for `isa`, or for CVP_ISA_AUTO the best that the CPU and CONVPOOL_ISA allow. */
cvp_status cvp_select_kernels(cvp_isa isa, const cvp_kernels **kernels, cvp_error *error);

#endif
