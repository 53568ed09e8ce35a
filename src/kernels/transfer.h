/* Contracts of the microkernels that move data between a tensor and float32 scratch. */
#ifndef CVP_KERNELS_TRANSFER_H
#define CVP_KERNELS_TRANSFER_H

#include "kernels/epilogue.h"

/**
 * A rectangle of a tensor and its place in scratch. Element (row, pixel, lane) is at
 *   data[row * row_stride + pixel * pixel_stride + lane * lane_stride], and in the scratch at
 *   scratch[row * scratch_row_stride + pixel * 16 + lane] for the block kernels,
 *   scratch[row * scratch_row_stride + pixel] for the plane kernels, which move lane 0 only.
 * Kernels read nothing outside a row's span. They write no other element, except that lanes from
 * `lanes` up to `width` become 0, and that a planar store with a `pixel_stride` of 2 rewrites what
 * lies between its pixels, unchanged. With a `lane_stride` above 1, the scratch must have all 16
 * lanes of each pixel; `width` is then 16 for a load and `lanes` for a store.
 */
typedef struct cvp_patch {
    void *data;
    float *scratch;
    int64_t rows, pixels;
    ptrdiff_t row_stride, pixel_stride, lane_stride, scratch_row_stride;
    cvp_type type;
    int lanes, width;
    /** A load takes this from 8-bit elements, and takes int32 as the bits of floats. */
    int zero_point;
} cvp_patch;

/** Tensor to scratch. */
typedef void cvp_load_kernel(const cvp_patch *patch);

/** Scratch to tensor, through the epilogue, whose operands start at the patch. An integer type
 * needs a requantization. */
typedef void cvp_store_kernel(const cvp_patch *patch, const cvp_epilogue *epilogue);

/** Sets `count` floats in each of `rows` rows. */
typedef void cvp_fill_kernel(float *data, int64_t count, int64_t rows, ptrdiff_t row_stride,
                             float value);

#endif
