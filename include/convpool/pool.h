/* Average and max pooling in one to three dimensions: describe, plan, run. */
#ifndef CONVPOOL_POOL_H
#define CONVPOOL_POOL_H

#include <convpool/isa.h>
#include <convpool/window.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cvp_pool_kind {
    /** A window with no input in it gives 0. */
    CVP_POOL_AVERAGE = 0,
    /** Padding never wins, a NaN in the window gives NaN, and an empty window gives -Inf. */
    CVP_POOL_MAX = 1
} cvp_pool_kind;

typedef struct cvp_pool_desc {
    int rank;
    cvp_pool_kind kind;
    int64_t batch, channels;
    /** The source's spatial size. */
    int64_t size[CVP_MAX_RANK];
    cvp_window window;

    /** With explicit padding, keeps a last, partial window unless it starts past the input. */
    bool ceil_mode;
    /** Whether an average's divisor counts padding. What `ceil_mode` adds never counts. */
    bool count_include_pad;
    /** Replaces an average's divisor unless 0. */
    int64_t divisor_override;

    /**
     * Ignores `window` and `ceil_mode`: output o of m = `adaptive_size` covers the inputs from
     * floor(o * size / m) up to ceil((o + 1) * size / m). Size 1, the default, is global pooling.
     */
    bool adaptive;
    int64_t adaptive_size[CVP_MAX_RANK];

    /** Of source and destination; with `mixed_types`, of the source. */
    cvp_type type;
    cvp_storage src, dst;
    cvp_isa isa;

    /** Whether `dst_type` applies. */
    bool mixed_types;
    cvp_type dst_type;
} cvp_pool_desc;

/** An immutable plan. Any number of threads may run it at once, each with its own workspace. */
typedef struct cvp_pool cvp_pool;

/** The buffers of one run, under the rules of cvp_conv_args. */
typedef struct cvp_pool_args {
    const void *src;
    void *dst;
    void *workspace;
    size_t src_bytes, dst_bytes, workspace_bytes;
} cvp_pool_args;

/** Batch, kernel, stride and dilation 1; float32, channels first. Set the rest. */
CVP_API cvp_pool_desc cvp_pool_defaults(int rank, cvp_pool_kind kind);

/** Checks `desc` and gives the destination's shape, without planning. */
CVP_API cvp_status cvp_pool_infer_shape(const cvp_pool_desc *desc, cvp_shape *shape,
                                        cvp_error *error);

/** Plans. Pooling has no weights to keep: for another size, create another plan. */
CVP_API cvp_status cvp_pool_create(const cvp_pool_desc *desc, cvp_pool **pool, cvp_error *error);

/** Accepts NULL. */
CVP_API void cvp_pool_destroy(cvp_pool *pool);

/** The destination's shape. This and the queries below need a plan that is not NULL. */
CVP_API cvp_shape cvp_pool_output_shape(const cvp_pool *pool);

/** The size of the workspace for an executor with that many workers; 1 for none. */
CVP_API size_t cvp_pool_workspace_bytes(const cvp_pool *pool, int workers);

/** The ISA that the plan runs on; never CVP_ISA_AUTO. */
CVP_API cvp_isa cvp_pool_isa(const cvp_pool *pool);

/** The name of the plan's method. */
CVP_API const char *cvp_pool_algorithm(const cvp_pool *pool);

/** Allocates nothing, and gives the same bits for any executor. */
CVP_API cvp_status cvp_pool_run(const cvp_pool *pool, const cvp_pool_args *args,
                                const cvp_executor *executor, cvp_error *error);

/** Plans, runs and frees in one call. */
CVP_API cvp_status cvp_pool_compute(const cvp_pool_desc *desc, const void *src, void *dst,
                                    const cvp_executor *executor, cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
