/* Contracts of the microkernels that multiply. Offsets and strides count floats. */
#ifndef CVP_KERNELS_CONV_H
#define CVP_KERNELS_CONV_H

#include "kernels/errands.h"

#include <convpool/tensor.h>

#include <stdbool.h>

/**
 * Where sums go straight from registers: data[i] = clamp(bias + sum + addend[i]). This is the part
 * of the epilogue that is cheap enough to repeat in every tile; the store kernels do all of it.
 */
typedef struct cvp_sink {
    void *data;
    /** A residual, or `data` itself to accumulate; or NULL. */
    const float *addend;
    /** One per lane, in whole blocks; or NULL. */
    const float *bias;
    /** `min` and `max` apply if `clamps`. */
    float min, max;
    bool clamps;
    /** Whether `data` is float16. It then has no addend and takes whole blocks in a single pass. */
    bool half;
} cvp_sink;

/** `length` neighbouring inputs that each row multiplies with the next `length` weight rows. */
typedef struct cvp_run {
    ptrdiff_t offset, length;
} cvp_run;

enum { CVP_MOST_MAC_BLOCKS = 4 };

/**
 * A panel of at most `mac_paired_blocks` blocks takes each run two terms at a time, with both
 * inputs in one register. This turns a block of the two terms' weights into the form that it
 * expects. The last term of an odd run stays as it is.
 */
static inline void cvp_pair_weights(float *restrict first, float *restrict second) {
    for (int lane = 0; lane < CVP_BLOCK; lane += 2) {
        const float moved = first[lane + 1];
        first[lane + 1] = second[lane + 1];
        second[lane + 1] = second[lane];
        second[lane] = moved;
    }
}

/**
 * The multiply-accumulate tile, which serves every dense algorithm. For each row r and lane l,
 *   sum = the sum over runs, and i below their length, of
 *         src[src_rows[r] + offset + i] * (the next weight row)[l]
 * goes to the sink at dst_rows[r] + l / 16 * dst_block_stride + l % 16. A weight row is `lanes`
 * rounded up to whole blocks, at most `mac_blocks` of them. `width` is `lanes`, or the end of their
 * last block, up to which lanes then become 0. A row's result does not depend on the other rows.
 * There are 1 to 2^31 rows and at least one run, and no run is empty.
 */
typedef struct cvp_mac {
    const float *src, *weights;
    const ptrdiff_t *src_rows, *dst_rows;
    const cvp_run *runs;
    int64_t rows, run_count;
    int lanes, width;
    ptrdiff_t dst_block_stride;
    cvp_sink sink;
    /** Weights for a later call, at most as many as this one's, to prefetch. They need not exist.
     */
    const float *upcoming;
    int64_t upcoming_floats;
    /** Unless 0: how far ahead of each run to prefetch the source. */
    ptrdiff_t src_ahead;
    /** A step is one run of one tile. May be NULL. */
    cvp_errands *errands;
} cvp_mac;
typedef void cvp_mac_kernel(const cvp_mac *mac);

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
 * The same tile with pixels in its lanes. For each line, channel c below `channels` (at most
 * `mac_rows`) and x below `pixels`,
 *   sum = the sum over k, in order, of src[line.src + terms[k] + x] * weights[k * mac_rows + c]
 * goes to the sink at line.dst + c * dst_channel_stride + x. The source is read in whole blocks.
 * The sink has a bias, with one value per channel. The lines' rows are not used. No count is 0.
 */
typedef struct cvp_plane_mac {
    const float *src, *weights;
    const ptrdiff_t *terms;
    const cvp_line *lines, *lines_end;
    int64_t term_count, pixels;
    int channels;
    ptrdiff_t dst_channel_stride;
    cvp_sink sink;
    /** A step is up to 16 terms of one tile. May be NULL. */
    cvp_errands *errands;
} cvp_plane_mac;
typedef void cvp_plane_mac_kernel(const cvp_plane_mac *mac);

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
 * The sliding tile, in which lanes never mix: 16 channels for depthwise convolution, 16 pixels for
 * planar. For each line, strip and output o, the block
 *   sum = the sum over slides, rows, and taps t with input o + t present, in that order, of
 *         src[line.src + slide.src + row.src + (o + t) * src_step] *
 *         weights[slide.weights + row.weights + t * weight_step]
 * goes to the sink at line.dst + strip.dst + o * dst_step. Only present inputs are read. A weight
 * is a block in `slide_blocks`; in `slide_scalars` a weight, and the bias, is one float for all
 * lanes.
 */
typedef struct cvp_sliding {
    const float *src, *weights;
    const cvp_line *lines, *lines_end;
    const cvp_strip *strips, *strips_end;
    ptrdiff_t src_step, weight_step, dst_step;
    cvp_sink sink;
    /** For `slide_scalars`; a step is one filter row of one slide. May be NULL. */
    cvp_errands *errands;
} cvp_sliding;
typedef void cvp_sliding_kernel(const cvp_sliding *sliding);

/**
 * The sum of `slide_blocks` for three neighbouring taps, where a strip would do too little between
 * its branches: the weights of a few filter rows stay in registers while a whole line streams by.
 * Tap t of output o reads input o * stride + t - pad, if that is in [0, inputs), with the block of
 * weights at row.weights + 16 t. The sink's data is read as well as written.
 *
 * With `group` above 1, each lane also gets the sum of each other lane in its aligned group of that
 * many: for j below `group`, lane l ^ j adds what lane l makes of the weights j * twist_stride
 * further on.
 */
typedef struct cvp_streaming {
    /** Of the sink's type. With float16, a line has at most `stream_half_rows` rows and `group`
     * is 1. */
    const void *src;
    const float *weights;
    const cvp_line *lines, *lines_end;
    int64_t inputs, outputs, pad;
    /** 1 or 2. */
    int stride;
    /** A power of two, at most 16. */
    int group;
    ptrdiff_t src_step, dst_step, twist_stride;
    cvp_sink sink;
} cvp_streaming;
typedef void cvp_streaming_kernel(const cvp_streaming *streaming);

/**
 * The sum of `slide_blocks` on maps too narrow to slide over: one pixel of several blocks is summed
 * at a time. Tap t of output o reads input o * stride + t - pad, if that is in [0, inputs), with
 * the block of weights at row.weights + 16 t. The sink has a bias for each block.
 */
typedef struct cvp_pixelwise {
    const float *src, *weights;
    const cvp_line *lines, *lines_end;
    int64_t inputs, outputs, taps, stride, pad, blocks;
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
