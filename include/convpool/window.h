/* The sliding window that convolution and pooling share. */
#ifndef CONVPOOL_WINDOW_H
#define CONVPOOL_WINDOW_H

#include <convpool/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cvp_padding {
    /** `pad_before` and `pad_after` as given; all zero is "valid". */
    CVP_PAD_EXPLICIT = 0,
    /** Output size ceil(size / stride); an odd total pads more at the end. */
    CVP_PAD_SAME_UPPER = 1,
    /** Likewise, with more at the start. */
    CVP_PAD_SAME_LOWER = 2
} cvp_padding;

/** What lies beyond the ends of a b c d. */
typedef enum cvp_border {
    CVP_BORDER_ZERO = 0,
    /** c b | a b c d | c b */
    CVP_BORDER_REFLECT = 1,
    /** a a | a b c d | d d */
    CVP_BORDER_EDGE = 2,
    /** c d | a b c d | a b */
    CVP_BORDER_WRAP = 3
} cvp_border;

/** Kernel, stride and dilation are at least 1. Pads are at least 0, and 0 unless explicit. */
typedef struct cvp_window {
    int64_t kernel[CVP_MAX_RANK], stride[CVP_MAX_RANK], dilation[CVP_MAX_RANK];
    cvp_padding padding;
    int64_t pad_before[CVP_MAX_RANK], pad_after[CVP_MAX_RANK];
} cvp_window;

#ifdef __cplusplus
}
#endif

#endif
