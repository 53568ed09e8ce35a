/* Translates the arguments of MindSpore's ops.Conv3D and ops.AvgPool3D into descriptors. */
#ifndef CONVPOOL_MINDSPORE_H
#define CONVPOOL_MINDSPORE_H

#include <convpool/conv.h>
#include <convpool/ints.h>
#include <convpool/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cvp_ms_conv3d {
    cvp_type type;
    /** The shapes [N, in, D, H, W] and [out, in / group, kd, kh, kw]. */
    cvp_ints x, weight;
    int64_t out_channel;
    /** One number or three. */
    cvp_ints kernel_size, stride, dilation;
    /** Unused, as in MindSpore. */
    int64_t mode;
    /** "valid", "same" or "pad", in any letter case. */
    const char *pad_mode;
    /** One number or six: head, tail, top, bottom, left, right. 0 unless `pad_mode` is "pad". */
    cvp_ints pad;
    int64_t group;
    /** Only "NCDHW". */
    const char *data_format;
} cvp_ms_conv3d;

/** Fields that cvp_ms_conv3d also has follow its rules. */
typedef struct cvp_ms_avg_pool3d {
    cvp_type type;
    cvp_ints x;
    /** One number or three. */
    cvp_ints kernel_size, strides;
    const char *pad_mode;
    cvp_ints pad;
    bool ceil_mode;
    /** Covers "same" padding too. */
    bool count_include_pad;
    int64_t divisor_override;
    const char *data_format;
} cvp_ms_avg_pool3d;

/** float32, "valid", pad 0; stride, dilation and group 1. Set the shapes and sizes. */
CVP_API cvp_ms_conv3d cvp_ms_conv3d_defaults(void);

/** The descriptor takes the weight as it is. */
CVP_API cvp_status cvp_ms_describe_conv3d(const cvp_ms_conv3d *op, cvp_conv_desc *desc,
                                          cvp_error *error);

/** float32, "valid", pad 0, padding counted; kernel size 1, and strides 1 whatever the kernel. */
CVP_API cvp_ms_avg_pool3d cvp_ms_avg_pool3d_defaults(void);

CVP_API cvp_status cvp_ms_describe_avg_pool3d(const cvp_ms_avg_pool3d *op, cvp_pool_desc *desc,
                                              cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
