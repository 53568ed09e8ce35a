/* Reading a block of filters as it is. */
#ifndef CVP_CONV_FILTER_H
#define CVP_CONV_FILTER_H

#include "conv/algorithm.h"

#include <float.h>
#include <math.h>
#include <string.h>

/** Copies `floats` lanes of each tap, in the order channel, depth, height, width. */
static inline void cvp_copy_taps(const cvp_filter *filter, int64_t floats, float *to) {
    const ptrdiff_t *stride = filter->tap_stride;
    for (int64_t c = 0; c < filter->in_channels; c++)
        for (int64_t d = 0; d < filter->taps[0]; d++)
            for (int64_t h = 0; h < filter->taps[1]; h++)
                for (int64_t w = 0; w < filter->taps[2]; w++, to += floats)
                    memcpy(to,
                           filter->data + c * filter->channel_stride + d * stride[0] +
                               h * stride[1] + w * stride[2],
                           (size_t)floats * sizeof *to);
}

/** Extends the norm of each input channel's weights by those of one block. */
static inline void cvp_add_norms(const cvp_filter *filter, float *norms) {
    const ptrdiff_t *stride = filter->tap_stride;
    for (int64_t c = 0; c < filter->in_channels; c++) {
        double squares[CVP_BLOCK] = {(double)norms[c] * norms[c]};
        for (int64_t d = 0; d < filter->taps[0]; d++)
            for (int64_t h = 0; h < filter->taps[1]; h++)
                for (int64_t w = 0; w < filter->taps[2]; w++) {
                    const float *tap = filter->data + c * filter->channel_stride + d * stride[0] +
                                       h * stride[1] + w * stride[2];
                    for (int lane = 0; lane < CVP_BLOCK; lane++)
                        squares[lane] += (double)tap[lane] * tap[lane];
                }
        for (int lane = 1; lane < CVP_BLOCK; lane++)
            squares[0] += squares[lane];
        norms[c] = (float)fmin(sqrt(squares[0]), FLT_MAX);
    }
}

/** A product on bytes leaves their zero point in, which adds that times the sum of the weights. */
static inline void cvp_compensate(const cvp_filter *filter, int zero, int64_t count, uint32_t *bias,
                                  float *scratch) {
    cvp_copy_taps(filter, CVP_BLOCK, scratch);
    uint32_t sums[CVP_BLOCK] = {};
    for (int64_t term = 0; term < filter->in_channels * cvp_volume(filter->taps); term++)
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            sums[lane] += (uint32_t)(int32_t)*scratch++;
    for (int64_t lane = 0; lane < count; lane++)
        bias[lane] -= (uint32_t)zero * sums[lane];
}

#endif
