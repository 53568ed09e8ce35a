/* What an ISA provides: its products, its microtile sizes and one table of microkernels. */
#ifndef CVP_KERNELS_KERNELS_H
#define CVP_KERNELS_KERNELS_H

#include "kernels/conv.h"
#include "kernels/gemm.h"
#include "kernels/graph.h"
#include "kernels/lanewise.h"
#include "kernels/pool.h"
#include "kernels/transfer.h"
#include "kernels/winograd.h"

#include <convpool/isa.h>

/** Every slot, as X(contract, name). The contracts are in the headers above. */
#define CVP_KERNEL_SLOTS(X)                                                                        \
    X(cvp_narrow_kernel, narrow)                                                                   \
    X(cvp_narrow_kernel, narrow_scaled)                                                            \
    X(cvp_planar_gemm_kernel, planar_gemm)                                                         \
    X(cvp_sliding_kernel, slide_blocks)                                                            \
    X(cvp_sliding_kernel, slide_scalars)                                                           \
    X(cvp_streaming_kernel, stream)                                                                \
    X(cvp_pixelwise_kernel, pixelwise)                                                             \
    X(cvp_spread_kernel, spread)                                                                   \
    X(cvp_transform_kernel, transform_inputs)                                                      \
    X(cvp_transform_kernel, transform_outputs)                                                     \
    X(cvp_bounds_kernel, magnitude_bounds)                                                         \
    X(cvp_magnitude_floats_kernel, magnitude_floats)                                               \
    X(cvp_magnitude_blocks_kernel, magnitude_blocks)                                               \
    X(cvp_pool_lanes_kernel, pool_lanes)                                                           \
    X(cvp_pool_lanes_kernel, pool_triples)                                                         \
    X(cvp_pool_lanes_kernel, pool_bytes)                                                           \
    X(cvp_pool_pick_kernel, pool_pick)                                                             \
    X(cvp_pool_across_kernel, pool_across)                                                         \
    X(cvp_pool_scan_kernel, pool_scan)                                                             \
    X(cvp_map_kernel, map)                                                                         \
    X(cvp_moments_kernel, moments)                                                                 \
    X(cvp_resample_kernel, resample)                                                               \
    X(cvp_load_kernel, load_block)                                                                 \
    X(cvp_load_kernel, load_plane)                                                                 \
    X(cvp_store_kernel, store_block)                                                               \
    X(cvp_store_kernel, store_plane)                                                               \
    X(cvp_fill_kernel, fill)

typedef struct cvp_kernels {
    cvp_isa isa;
    /** All that it is compiled for. */
    cvp_features features;
    /** Floats in a vector register. */
    int lanes;
    /** Its matrix products, up to a NULL. Each may need further features. */
    const cvp_gemm *const *gemms;
    /** The planar product's microtile: blocks of pixels, by output channels. */
    int planar_blocks, planar_rows;
    /** The sliding kernel's outputs, and the taps of one slide at most. */
    int strip_outputs, strip_taps;
    /** Whether the streaming and pixelwise kernels take other types than float32. */
    bool streams_any_type;
    /** For cost models: the operations in a maximum that keeps NaN, and whether one operation picks
     * any lanes of two registers. */
    int max_operations;
    bool quick_picks;
#define CVP_SLOT(contract, name) contract *name;
    CVP_KERNEL_SLOTS(CVP_SLOT)
#undef CVP_SLOT
} cvp_kernels;

/** The back ends in this build, up to a NULL. */
extern const cvp_kernels *const cvp_backends[];

#endif
