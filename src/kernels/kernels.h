/* What an ISA provides: its tile sizes and one table of microkernels. */
#ifndef CVP_KERNELS_KERNELS_H
#define CVP_KERNELS_KERNELS_H

#include "kernels/conv.h"
#include "kernels/pool.h"
#include "kernels/transfer.h"
#include "kernels/winograd.h"

/** Every slot, as X(contract, name). The contracts are in the headers above. */
#define CVP_KERNEL_SLOTS(X)                                                                        \
    X(cvp_mac_kernel, mac)                                                                         \
    X(cvp_plane_mac_kernel, mac_planes)                                                            \
    X(cvp_sliding_kernel, slide_blocks)                                                            \
    X(cvp_sliding_kernel, slide_scalars)                                                           \
    X(cvp_streaming_kernel, stream)                                                                \
    X(cvp_pixelwise_kernel, pixelwise)                                                             \
    X(cvp_spread_kernel, spread)                                                                   \
    X(cvp_transform_kernel, transform_inputs)                                                      \
    X(cvp_transform_kernel, transform_outputs)                                                     \
    X(cvp_bounds_kernel, peak_bounds)                                                              \
    X(cvp_peak_floats_kernel, peak_floats)                                                         \
    X(cvp_peak_blocks_kernel, peak_blocks)                                                         \
    X(cvp_pool_lanes_kernel, pool_lanes)                                                           \
    X(cvp_pool_lanes_kernel, pool_triples)                                                         \
    X(cvp_pool_pick_kernel, pool_pick)                                                             \
    X(cvp_pool_across_kernel, pool_across)                                                         \
    X(cvp_pool_scan_kernel, pool_scan)                                                             \
    X(cvp_load_kernel, load_block)                                                                 \
    X(cvp_load_kernel, load_plane)                                                                 \
    X(cvp_store_kernel, store_block)                                                               \
    X(cvp_store_kernel, store_plane)                                                               \
    X(cvp_fill_kernel, fill)

typedef struct cvp_kernels {
    cvp_isa isa;
    /** Floats in a vector register. */
    int lanes;
    /** The multiply-accumulate tile: its blocks at most, and its rows at that width. */
    int mac_blocks, mac_rows;
    /** Its rows at 1 to `mac_blocks` blocks, and the widest panel that is paired, or 0. */
    int mac_rows_at[CVP_MOST_MAC_BLOCKS], mac_paired_blocks;
    /** The sliding tile: its outputs, and the taps of one slide at most. */
    int strip_outputs, strip_taps;
    /** The filter rows that the streaming tile takes in float16; may be 0. */
    int stream_half_rows;
    /** For cost models: the operations in a maximum that keeps NaN, and whether one operation picks
     * any lanes of two registers. */
    int max_operations;
    bool quick_picks;
#define CVP_SLOT(contract, name) contract *name;
    CVP_KERNEL_SLOTS(CVP_SLOT)
#undef CVP_SLOT
} cvp_kernels;

/** The table of `isa`, or NULL if this build or this CPU lacks it. CVP_ISA_SIMDE always has one. */
const cvp_kernels *cvp_arch_kernels(cvp_isa isa);

#endif
