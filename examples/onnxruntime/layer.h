/* What one node of a rewritten model computes. docs/onnxruntime.md lists its attributes. */
#ifndef EXAMPLE_LAYER_H
#define EXAMPLE_LAYER_H

#include <convpool/onnx.h>

#include <onnxruntime_c_api.h>

/** The runtime that loaded this library. */
extern const OrtApi *ort;

/** Returns the call's status if it is an error. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        OrtStatus *try_status = (call);                                                            \
        if (try_status)                                                                            \
            return try_status;                                                                     \
    } while (0)

/** A node's inputs. Pooling has only the first two. */
enum { IN_X, IN_PARENT, IN_WEIGHTS, IN_BIAS, IN_RESIDUAL, IN_NORM_SCALE, IN_NORM_BIAS, INPUTS };

/** An instance normalisation, then a leaky ReLU; a slope of 1 is none. */
typedef struct norm {
    const float *scale, *bias;
    float epsilon, slope;
} norm;

typedef struct layer {
    /** Lacks the shape of X, and points to the two strings below. */
    cvp_onnx_node onnx;
    char op_type[24], auto_pad[16];
    /** Of X; given when it is blocked or a slice. */
    int64_t channels;
    cvp_storage src, dst;

    /** NULL for pooling. The session owns all constants. */
    const float *weights;
    const float *bias;
    bool residual;
    cvp_activation activation;
    /** Follows the convolution if `scale` is set, and then takes over the activation. */
    norm norm;
} layer;

OrtStatus *layer_read(const OrtKernelInfo *info, layer *l);

OrtStatus *tensor_dims(const OrtValue *tensor, cvp_ints *dims);

static inline int64_t blocks_of(int64_t channels) { return (channels + CVP_BLOCK - 1) / CVP_BLOCK; }

static inline int64_t stored_channels(int64_t channels, cvp_storage storage) {
    return storage.parent_channels ? storage.parent_channels : channels;
}

#endif
