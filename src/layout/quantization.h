/* The scale and the zero point of an 8-bit tensor. */
#ifndef CVP_LAYOUT_QUANTIZATION_H
#define CVP_LAYOUT_QUANTIZATION_H

#include "kernels/epilogue.h"
#include "layout/tensor.h"

cvp_status cvp_check_scale(const char *name, float scale, cvp_error *error);
cvp_status cvp_check_zero_point(const char *name, int32_t zero_point, cvp_type type,
                                cvp_error *error);

/** Checks those of "src" and "dst" that are 8-bit; their scales only if `scaled`. */
cvp_status cvp_check_quantization(const cvp_tensor *src, const cvp_tensor *dst, bool scaled,
                                  cvp_error *error);

/** A requantization with the zero point and the range of `dst`, and nothing else. */
cvp_requantization cvp_saturate_to(const cvp_tensor *dst);

/** What takes values that were loaded from one tensor to another. It points into itself. */
typedef struct cvp_recoding {
    float scales[CVP_BLOCK];
    cvp_requantization requantization;
    cvp_epilogue epilogue;
} cvp_recoding;

/** Fills `recoding` and gives its epilogue; or NULL between float types. */
const cvp_epilogue *cvp_recode(const cvp_tensor *src, const cvp_tensor *dst,
                               cvp_recoding *recoding);

/** Whether both are 8-bit, and their elements mean the same. */
static inline bool cvp_share_coding(const cvp_tensor *a, const cvp_tensor *b) {
    return cvp_is_quantized(a->view.type) && a->view.type == b->view.type &&
           a->storage.scale == b->storage.scale && a->storage.zero_point == b->storage.zero_point;
}

#endif
