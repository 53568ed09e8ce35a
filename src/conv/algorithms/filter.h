/* Copying a filter's taps, for the algorithms that pack them in their natural order. */
#ifndef CVP_CONV_FILTER_H
#define CVP_CONV_FILTER_H

#include "conv/algorithm.h"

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

#endif
