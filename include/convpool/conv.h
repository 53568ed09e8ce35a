/* Convolution in one to three dimensions: describe, plan, pack, run. */
#ifndef CONVPOOL_CONV_H
#define CONVPOOL_CONV_H

#include <convpool/isa.h>
#include <convpool/window.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The order of the weights. A transposed convolution exchanges `in` and `out` in both. */
typedef enum cvp_weight_order {
    /** [out, in / groups, kernel...], as in PyTorch, ONNX and MindSpore. */
    CVP_WEIGHTS_OI = 0,
    /** [kernel..., in / groups, out], as in TensorFlow. */
    CVP_WEIGHTS_IO = 1
} cvp_weight_order;

/** All of them pass NaN through. */
typedef enum cvp_activation_kind {
    CVP_IDENTITY = 0,
    CVP_RELU = 1,
    /** To [min, max]. */
    CVP_CLAMP = 2,
    /** Negative values times `slope`. */
    CVP_LEAKY_RELU = 3,
    CVP_SIGMOID = 4,
    CVP_SILU = 5,
    CVP_HARD_SWISH = 6,
    /** The exact form, x * (1 + erf(x / sqrt 2)) / 2. */
    CVP_GELU = 7,
    /** Negative values times their channel's entry of `slopes`. */
    CVP_PRELU = 8,
    CVP_TANH = 9,
    /** x * slope + 1 / 2, limited to [0, 1]. */
    CVP_HARD_SIGMOID = 10,
    CVP_ERF = 11
} cvp_activation_kind;

typedef struct cvp_activation {
    cvp_activation_kind kind;
    float min, max, slope;
    const float *slopes;
} cvp_activation;

typedef enum cvp_precision {
    CVP_FULL_PRECISION = 0,
    /** Allows 16-bit multiplies where they are faster: a relative L2 error of up to 3e-3. */
    CVP_REDUCED_PRECISION = 1
} cvp_precision;

/** dst = activation(cross-correlation of src with the weights + bias + residual). */
typedef struct cvp_conv_desc {
    int rank;
    int64_t batch, in_channels, out_channels, groups;
    /** The source's spatial size. */
    int64_t size[CVP_MAX_RANK];
    cvp_window window;

    /**
     * Output size (size - 1) * stride + dilation * (kernel - 1) + 1 - pads + output_pad. With
     * "same" padding it is size * stride.
     */
    bool transposed;
    int64_t output_pad[CVP_MAX_RANK];

    /**
     * Of source, destination, residual, weights and bias; with `mixed_types`, of the source. An
     * 8-bit source makes an integer convolution, with 8-bit weights, an int32 bias, and a
     * destination that is 8-bit, int32 or float32.
     */
    cvp_type type;
    cvp_storage src, dst;
    cvp_weight_order weight_order;

    /** Whether each run adds a tensor that is shaped and stored like the destination. */
    bool residual;
    cvp_activation activation;

    cvp_isa isa;
    /** NULL lets the cost model choose. One that does not apply gives CVP_UNSUPPORTED. */
    const char *algorithm;
    /** With "winograd": outputs per tile on each axis. 0 is chosen for you; 1 is direct. */
    int tile[CVP_MAX_RANK];

    /** Whether the next two apply: to destination and residual, and to weights and bias. */
    bool mixed_types;
    cvp_type dst_type, weight_type;

    cvp_precision precision;
    /**
     * What to multiply: "float32", "bfloat16", "int16" or "int8". NULL lets the cost model choose.
     * One that the precision, the algorithm or the CPU rules out gives CVP_UNSUPPORTED.
     */
    const char *operands;

    /**
     * For an integer convolution. Each count is 1 or `out_channels`. Zero points have the weights'
     * type, and are all 0 with a count of 0. An int32 destination needs no scale of any kind.
     */
    const float *weight_scales;
    const void *weight_zero_points;
    int64_t weight_scale_count, weight_zero_point_count;
    /** Of an 8-bit residual. */
    float residual_scale;
    int32_t residual_zero_point;

    /** What the pads hold. A transposed convolution takes only zeros. */
    cvp_border border;
} cvp_conv_desc;

/** An immutable plan. Any number of threads may run it at once, each with its own workspace. */
typedef struct cvp_conv cvp_conv;

/** The buffers of one run. Each needs only the alignment of its elements, which for `packed` are
 * floats; 64 bytes is fastest. */
typedef struct cvp_conv_args {
    const void *src;
    /** Overlaps no other buffer, except that `src` may be another slice of the same parent. */
    void *dst;
    /** Given if and only if the descriptor says so. It may be `dst` itself. */
    const void *residual;
    const void *packed;
    /** Its content never matters. May be NULL if the plan needs none. */
    void *workspace;
    /** Optional: each that is not 0 is checked against what the plan needs. */
    size_t src_bytes, dst_bytes, packed_bytes, workspace_bytes;
} cvp_conv_args;

/** Batch, groups, kernel, stride and dilation 1; float32, channels first. Set the rest. */
CVP_API cvp_conv_desc cvp_conv_defaults(int rank);

/** Checks `desc` and gives the destination's shape, without planning. */
CVP_API cvp_status cvp_conv_infer_shape(const cvp_conv_desc *desc, cvp_shape *shape,
                                        cvp_error *error);

/** Plans by a cost model, with no timing runs. Keeps no pointer into `desc`. */
CVP_API cvp_status cvp_conv_create(const cvp_conv_desc *desc, cvp_conv **conv, cvp_error *error);

/**
 * Plans `conv` again for another batch and spatial size. The new plan runs on the same packed
 * weights, so it keeps the algorithm and tile that suited the first size.
 */
CVP_API cvp_status cvp_conv_resize(const cvp_conv *conv, int64_t batch, const int64_t *size,
                                   cvp_conv **resized, cvp_error *error);

/**
 * The cost model's estimate of one run on one worker; INFINITY if a resized plan's tile does not
 * suit its size at all. A fresh plan is worth its packing where it has far fewer than a resized
 * one.
 */
CVP_API double cvp_conv_cycles(const cvp_conv *conv);

/** Accepts NULL. */
CVP_API void cvp_conv_destroy(cvp_conv *conv);

/** The destination's shape. This and the queries below need a plan that is not NULL. */
CVP_API cvp_shape cvp_conv_output_shape(const cvp_conv *conv);

/** The size of the packed weights: a multiple of 64, which suits aligned_alloc. */
CVP_API size_t cvp_conv_packed_bytes(const cvp_conv *conv);

/** The size of the workspace for an executor with that many workers; 1 for none. */
CVP_API size_t cvp_conv_workspace_bytes(const cvp_conv *conv, int workers);

/** The ISA that the plan runs on; never CVP_ISA_AUTO. */
CVP_API cvp_isa cvp_conv_isa(const cvp_conv *conv);

/** The algorithm's name, a space and its tile, such as "winograd F(4,3)xF(6,3) in int16". */
CVP_API const char *cvp_conv_algorithm(const cvp_conv *conv);

/**
 * Likewise, for a run on these packed weights: hand-made filters leave Winograd and rounded
 * operands for a direct sum. NULL if a run would refuse them.
 */
CVP_API const char *cvp_conv_packed_algorithm(const cvp_conv *conv, const void *packed);

/** The names that `cvp_conv_desc.algorithm` takes, from index 0 until NULL. */
CVP_API const char *cvp_conv_algorithm_name(int index);

/**
 * Writes weights and bias (one per output channel, or NULL) to `packed` in the plan's own order.
 * Non-finite weights are refused. The bytes are the same at any address, so they may be kept in a
 * file and mapped. They are a cache for this build of the library, not a storage format.
 */
CVP_API cvp_status cvp_conv_pack(const cvp_conv *conv, const void *weights, const void *bias,
                                 void *packed, cvp_error *error);

/**
 * Checks `bytes` of packed weights that were kept elsewhere: their header as a run does, and the
 * checksum of the rest. After any failure, pack them again.
 */
CVP_API cvp_status cvp_conv_check_packed(const cvp_conv *conv, const void *packed, size_t bytes,
                                         cvp_error *error);

/** Allocates nothing, and gives the same bits for any executor. */
CVP_API cvp_status cvp_conv_run(const cvp_conv *conv, const cvp_conv_args *args,
                                const cvp_executor *executor, cvp_error *error);

/** Plans, packs, runs and frees in one call. `bias` and `residual` may be NULL. */
CVP_API cvp_status cvp_conv_compute(const cvp_conv_desc *desc, const void *src, const void *weights,
                                    const void *bias, const void *residual, void *dst,
                                    const cvp_executor *executor, cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
