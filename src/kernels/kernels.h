/* What an ISA provides: its tile sizes and one table of microkernels. */
#ifndef CVP_KERNELS_KERNELS_H
#define CVP_KERNELS_KERNELS_H

#include "kernels/transfer.h"

/** Every slot, as X(contract, name). The contracts are in the headers above. */
#define CVP_KERNEL_SLOTS(X)                                                                        \
    X(cvp_load_kernel, load_block)                                                                 \
    X(cvp_load_kernel, load_plane)                                                                 \
    X(cvp_store_kernel, store_block)                                                               \
    X(cvp_store_kernel, store_plane)                                                               \
    X(cvp_fill_kernel, fill)

typedef struct cvp_kernels {
    cvp_isa isa;
    /** Floats in a vector register. */
    int lanes;
#define CVP_SLOT(contract, name) contract *name;
    CVP_KERNEL_SLOTS(CVP_SLOT)
#undef CVP_SLOT
} cvp_kernels;

/** The table of `isa`, or NULL if this build or this CPU lacks it. CVP_ISA_SIMDE always has one. */
const cvp_kernels *cvp_arch_kernels(cvp_isa isa);

#endif
