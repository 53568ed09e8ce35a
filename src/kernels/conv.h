/* Contracts of the microkernels that multiply along lines. Offsets and strides count elements. */
#ifndef CVP_KERNELS_CONV_H
#define CVP_KERNELS_CONV_H

#include "kernels/epilogue.h"
#include "kernels/prefetch.h"

/** One row of the filter across the strip's axis: where its inputs and its weights start. */
typedef struct cvp_filter_row {
    ptrdiff_t src, weights;
} cvp_filter_row;

/** A line of outputs along the strip's axis, with those filter rows that fall inside the input. */
typedef struct cvp_line {
    ptrdiff_t src, dst;
    const cvp_filter_row *rows, *rows_end;
} cvp_line;

/**
 * The matrix product with pixels in its lanes. For each line, channel c and x below `pixels`,
 *   sum = the sum over k, in order, of src[line.src + terms[k] + x] * weight k of channel c
 * goes to the sink at line.dst + c * dst_channel_stride + x. Channels come in groups of `rows`, at
 * most `planar_rows`: weight k of channel c is at c / rows * group_stride + k * rows + c % rows.
 * The source is read in whole registers. The sink's bias has one value per channel. The lines'
 * rows are not used. No count is 0.
 */
typedef struct cvp_planar_gemm {
    const float *src, *weights;
    const ptrdiff_t *terms;
    const cvp_line *lines, *lines_end;
    int64_t term_count, pixels;
    int channels, rows;
    ptrdiff_t group_stride, dst_channel_stride;
    cvp_sink sink;
    /** A step is up to 16 terms of one microtile. May be NULL. */
    cvp_prefetches *prefetches;
} cvp_planar_gemm;
typedef void cvp_planar_gemm_kernel(const cvp_planar_gemm *mac);

/** Up to `strip_taps` taps that slide over one series of inputs. Bit j: input j is not padding. */
typedef struct cvp_slide {
    ptrdiff_t src, weights;
    uint32_t present;
    int taps;
} cvp_slide;

/** Up to `strip_outputs` outputs of a line that are summed in registers together. */
typedef struct cvp_strip {
    ptrdiff_t dst;
    int outputs;
    const cvp_slide *slides, *slides_end;
} cvp_strip;

/**
 * The sliding kernel, in which lanes never mix: 16 channels for depthwise convolution, 16 pixels
 * for planar. For each line, strip and output o, the block sum = the sum over slides, rows, and
 * taps t with input o + t present, in that order, of src[line.src + slide.src + row.src + (o + t) *
 * src_step] * weights[slide.weights + row.weights + t * weight_step] goes to the sink at line.dst +
 * strip.dst + o * dst_step. Only present inputs are read. A weight is a block in `slide_blocks`; in
 * `slide_scalars` a weight, and the bias, is one float for all lanes.
 */
typedef struct cvp_sliding {
    const float *src, *weights;
    const cvp_line *lines, *lines_end;
    const cvp_strip *strips, *strips_end;
    ptrdiff_t src_step, weight_step, dst_step;
    /** For `slide_blocks`, as in cvp_gemm_call. The source is read up to the end of a register. */
    int lanes, width;
    cvp_sink sink;
    /** For `slide_scalars`; a step is one filter row of one slide. May be NULL. */
    cvp_prefetches *prefetches;
} cvp_sliding;
typedef void cvp_sliding_kernel(const cvp_sliding *sliding);

/** The filter rows that the streaming kernel takes in one pass. */
enum { CVP_STREAM_ROWS = 3 };

/**
 * The sum of `slide_blocks` for three neighbouring taps, where a strip would do too little between
 * its branches: the weights of a few filter rows stay in registers while a whole line streams by.
 * Tap t of output o reads input o * stride + t - pad, if that is in [0, inputs), with the block of
 * weights at row.weights + 16 t. The sink's data is read as well as written.
 *
 * With `group` above 1, each lane also gets the sum of each other lane in its aligned group of that
 * many: for j below `group`, lane l ^ j adds what lane l makes of the weights j * partner_stride
 * further on.
 */
typedef struct cvp_streaming {
    /** Of the sink's type. Unless that holds sums, a line has at most CVP_STREAM_ROWS rows and
     * `group` is 1. */
    const void *src;
    const float *weights;
    const cvp_line *lines, *lines_end;
    int64_t inputs, outputs, pad;
    /** 1 or 2. */
    int stride;
    /** A power of two, at most 16. */
    int group;
    ptrdiff_t src_step, dst_step, partner_stride;
    /** As in cvp_gemm_call, of one block; no other lanes are read. With groups, `lanes` is 16. */
    int lanes, width;
    cvp_sink sink;
} cvp_streaming;
typedef void cvp_streaming_kernel(const cvp_streaming *streaming);

/**
 * The sum of `slide_blocks`, a pixel of all blocks at a time. Tap t of output o reads input
 * o * stride + t * dilation - pad, if that is in [0, inputs), with the block of weights at
 * row.weights + 16 t.
 */
typedef struct cvp_pixelwise {
    /** Of the sink's type. */
    const void *src;
    const float *weights;
    const cvp_line *lines, *lines_end;
    int64_t inputs, outputs, taps, stride, dilation, pad, blocks;
    ptrdiff_t src_step, dst_step, src_block_stride, weight_block_stride, dst_block_stride;
    cvp_sink sink;
} cvp_pixelwise;
typedef void cvp_pixelwise_kernel(const cvp_pixelwise *pixelwise);

/**
 * For each of `pixels` blocks, lane l of `dst` becomes lane `from[l]` of `src`. Where that is
 * outside [0, 16) the lane is left as it was if `merge`, and is unspecified otherwise.
 */
typedef void cvp_spread_kernel(float *dst, const float *src, int64_t pixels,
                               const int32_t from[CVP_BLOCK], bool merge);

#endif
