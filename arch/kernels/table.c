/* The table of the ISA that this file is compiled for. */
#include "vector.h"

extern const cvp_kernels KERNEL(kernels);

#define CVP_SLOT(contract, name) .name = KERNEL(name),
const cvp_kernels KERNEL(kernels) = {.isa = VEC_ISA,
                                     .lanes = VEC_LANES,
                                     .mac_blocks = MAC_BLOCKS,
                                     .mac_rows = MAC_ROWS(MAC_BLOCKS * BLOCK_VECS),
                                     .mac_paired_blocks = MAC_PAIRED_BLOCKS,
                                     .mac_rows_at = {MAC_ROWS(BLOCK_VECS), MAC_ROWS(2 * BLOCK_VECS),
                                                     MAC_ROWS(3 * BLOCK_VECS),
                                                     MAC_ROWS(4 * BLOCK_VECS)},
                                     .stream_half_rows = STREAM_HALF_ROWS,
                                     .max_operations = VEC_MAX_OPERATIONS,
                                     .quick_picks = VEC_QUICK_PICKS,
                                     .strip_outputs = STRIP_OUTPUTS,
                                     .strip_taps = STRIP_TAPS,
                                     CVP_KERNEL_SLOTS(CVP_SLOT)};
