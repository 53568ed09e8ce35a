/* Tensors: shapes, element types and layouts. */
#ifndef CONVPOOL_TENSOR_H
#define CONVPOOL_TENSOR_H

#include <convpool/executor.h>
#include <convpool/status.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Spatial axes at most. Per-axis arrays use their first `rank` entries, outermost first. */
#define CVP_MAX_RANK 3
/** Channels in one block of the blocked layout, on every ISA. */
#define CVP_BLOCK 16
/** The largest batch, channel count, size, stride, dilation, padding and window extent. */
#define CVP_MAX_SIZE (INT64_C(1) << 40)
/** The most elements in one tensor or one set of weights. */
#define CVP_MAX_ELEMENTS (INT64_C(1) << 48)

typedef enum cvp_type {
    CVP_F32 = 0,
    /** IEEE binary16, and storage only: arithmetic is float32, rounded once at the end. */
    CVP_F16 = 1,
    /** The upper half of a float32. A convolution from it to it may multiply in 16 bits. */
    CVP_BF16 = 2,
    /** Quantised: element q stands for (q - zero_point) * scale. */
    CVP_U8 = 3,
    CVP_I8 = 4,
    /** The plain sums of an integer convolution. */
    CVP_I32 = 5
} cvp_type;

typedef enum cvp_layout {
    /** N, C, D, H, W. */
    CVP_CHANNELS_FIRST = 0,
    /** N, D, H, W, C. */
    CVP_CHANNELS_LAST = 1,
    /** N, ceil(C/16), D, H, W, 16. Spare lanes are written as zero and ignored when read. */
    CVP_BLOCKED = 2
} cvp_layout;

typedef struct cvp_shape {
    int rank;
    int64_t batch, channels, size[CVP_MAX_RANK];
} cvp_shape;

/**
 * How a tensor's elements are stored. With `parent_channels` above 0 the tensor is a slice: the
 * channels from `first_channel` on of a wider tensor. Pointers and byte counts are then the
 * parent's, and its other channels are left alone, so concatenation costs nothing.
 */
typedef struct cvp_storage {
    cvp_layout layout;
    int64_t parent_channels, first_channel;
    /** For 8-bit elements only: a finite scale above 0, and a value of their type. */
    float scale;
    int32_t zero_point;
} cvp_storage;

/** The size of the buffer that holds such a tensor. */
CVP_API cvp_status cvp_tensor_bytes(const cvp_shape *shape, cvp_type type, cvp_storage storage,
                                    size_t *bytes, cvp_error *error);

/**
 * Copies a tensor to another layout or type, quantising and dequantising as ONNX does; a NaN
 * becomes the zero point. int32 changes only its layout. The buffers must not overlap. Allocates
 * nothing.
 */
CVP_API cvp_status cvp_tensor_convert(const cvp_shape *shape, const void *src, cvp_type src_type,
                                      cvp_storage src_storage, void *dst, cvp_type dst_type,
                                      cvp_storage dst_storage, const cvp_executor *executor,
                                      cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
