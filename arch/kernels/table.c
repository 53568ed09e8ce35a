/* The table of the ISA that this file is compiled for. */
#include "vector.h"

extern const cvp_kernels KERNEL(kernels);

#define LIST(variant) &KERNEL(gemm_##variant),
#define LIST_BOTH(variant) LIST(variant) LIST(scaled_##variant)
static const cvp_gemm *const gemms[] = {LIST(floats) EACH_DOT(LIST_BOTH, LIST) nullptr};

#define CVP_SLOT(contract, name) .name = KERNEL(name),
const cvp_kernels KERNEL(kernels) = {.isa = VEC_ISA,
                                     .features = CVP_COMPILED_FEATURES,
                                     .lanes = VEC_LANES,
                                     .gemms = gemms,
                                     .planar_blocks = GEMM_BEST_BLOCKS,
                                     .planar_rows = GEMM_ROWS(GEMM_BEST_BLOCKS * BLOCK_VECS),
                                     .streams_any_type = !VEC_EMULATES,
                                     .max_operations = VEC_MAX_OPERATIONS,
                                     .quick_picks = VEC_QUICK_PICKS,
                                     .strip_outputs = STRIP_OUTPUTS,
                                     .strip_taps = STRIP_TAPS,
                                     CVP_KERNEL_SLOTS(CVP_SLOT)};
