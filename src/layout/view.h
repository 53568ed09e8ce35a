/* A view: any layout, slice, crop or sub-grid of a tensor or of scratch memory, as strides. */
#ifndef CVP_LAYOUT_VIEW_H
#define CVP_LAYOUT_VIEW_H

#include "base/sizes.h"
#include "base/types.h"

/**
 * Element (channel c, d, h, w) is number `offset` + cvp_channel_offset(c) + d * stride[0] + ... of
 * the array at `base`. Strides count elements. A view is "interleaved" if `lane_stride` is 1, so
 * that 16 channels make a vector, and "planar" otherwise.
 */
typedef struct cvp_view {
    void *base;
    ptrdiff_t offset;
    int64_t channels, size[CVP_AXES];
    ptrdiff_t stride[CVP_AXES], lane_stride, block_stride, image_stride;
    cvp_type type;
    /** The lane of channel 0, in a blocked view that starts inside a block. */
    int first_lane;
    /** Of 8-bit elements, which are loaded as their distance from it. */
    int zero_point;
    /** Whether the lanes after the last channel are padding, which stores must zero. */
    bool spare_lanes;
} cvp_view;

static inline int64_t cvp_blocks(int64_t channels) {
    return (channels + CVP_BLOCK - 1) / CVP_BLOCK;
}

/** Rounds up to an odd number of cache lines: a stride that spreads over all sets of a cache. */
static inline int64_t cvp_odd_lines(int64_t floats) { return (cvp_blocks(floats) | 1) * CVP_BLOCK; }

static inline bool cvp_is_planar(const cvp_view *view) { return view->lane_stride != 1; }

/** Whether each 16 channels of a pixel lie together. */
static inline bool cvp_has_whole_blocks(const cvp_view *view) {
    return !cvp_is_planar(view) &&
           (view->first_lane == 0 ||
            (view->first_lane + view->channels <= CVP_BLOCK && !view->spare_lanes));
}

/** Whether all channels are `lane_stride` apart, as in both plain layouts. */
static inline bool cvp_is_linear(const cvp_view *view) {
    return view->block_stride == CVP_BLOCK * view->lane_stride && !view->spare_lanes;
}

static inline bool cvp_is_channels_last(const cvp_view *view) {
    return !cvp_is_planar(view) && cvp_is_linear(view);
}

/** Whether a microkernel that takes blocks of `type` can read it in place. */
static inline bool cvp_has_blocks_of(const cvp_view *view, cvp_type type) {
    return view->type == type && cvp_has_whole_blocks(view);
}

static inline ptrdiff_t cvp_channel_offset(const cvp_view *view, int64_t channel) {
    const int64_t lane = channel + view->first_lane;
    return lane / CVP_BLOCK * view->block_stride +
           (lane % CVP_BLOCK - view->first_lane) * view->lane_stride;
}

static inline ptrdiff_t cvp_pixel_offset(const cvp_view *view, int64_t image,
                                         const int64_t at[CVP_AXES]) {
    return image * view->image_stride + at[0] * view->stride[0] + at[1] * view->stride[1] +
           at[2] * view->stride[2];
}

/** The element `at` after the view's first. */
static inline void *cvp_element(const cvp_view *view, ptrdiff_t at) {
    return cvp_advance(view->base, view->type, view->offset + at);
}

/** The first element of a float32 view. */
static inline float *cvp_floats(const cvp_view *view) { return (float *)view->base + view->offset; }

static inline void cvp_select_image(cvp_view *view, int64_t image) {
    view->offset += image * view->image_stride;
}

/** Keeps up to `count` channels from `first` on. */
static inline void cvp_select_channels(cvp_view *view, int64_t first, int64_t count) {
    view->offset += cvp_channel_offset(view, first);
    if (!cvp_is_linear(view))
        view->first_lane = (int)((view->first_lane + first) % CVP_BLOCK);
    view->spare_lanes &= first + count >= view->channels;
    view->channels = cvp_min(count, view->channels - first);
}

/** Keeps `count` positions of an axis, `step` apart from `first` on; all must exist. */
static inline void cvp_select(cvp_view *view, int axis, int64_t first, int64_t count,
                              int64_t step) {
    view->offset += count > 0 ? first * view->stride[axis] : 0;
    view->stride[axis] *= count > 1 ? step : 1;
    view->size[axis] = count;
}

/** Scratch of float32 as [block][d][h][w][16], with no gaps. */
static inline cvp_view cvp_blocked_scratch(float *data, int64_t channels,
                                           const int64_t size[CVP_AXES]) {
    const ptrdiff_t row = size[2] * CVP_BLOCK;
    return (cvp_view){.base = data,
                      .channels = channels,
                      .size = {size[0], size[1], size[2]},
                      .stride = {size[1] * row, row, CVP_BLOCK},
                      .lane_stride = 1,
                      .block_stride = size[0] * size[1] * row,
                      .spare_lanes = true};
}

/** Scratch of float32 as [d][h][w][channel], with no gaps. */
static inline cvp_view cvp_pixel_scratch(float *data, int64_t channels,
                                         const int64_t size[CVP_AXES]) {
    const ptrdiff_t row = cvp_times(size[2], channels), slice = cvp_times(size[1], row);
    return (cvp_view){.base = data,
                      .channels = channels,
                      .size = {size[0], size[1], size[2]},
                      .stride = {slice, row, channels},
                      .lane_stride = 1,
                      .block_stride = CVP_BLOCK,
                      .image_stride = cvp_times(size[0], slice)};
}

/** Scratch of float32 as [channel][d][h][w], each row padded to `pitch`, a multiple of 16. */
static inline cvp_view cvp_planar_scratch(float *data, int64_t channels,
                                          const int64_t size[CVP_AXES], ptrdiff_t pitch) {
    const ptrdiff_t plane = size[0] * size[1] * pitch;
    return (cvp_view){.base = data,
                      .channels = channels,
                      .size = {size[0], size[1], size[2]},
                      .stride = {size[1] * pitch, pitch, 1},
                      .lane_stride = plane,
                      .block_stride = CVP_BLOCK * plane};
}

#endif
