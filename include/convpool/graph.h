/* Convolutions, poolings and what lies between them, as a whole: add nodes, plan, run. */
#ifndef CONVPOOL_GRAPH_H
#define CONVPOOL_GRAPH_H

#include <convpool/conv.h>
#include <convpool/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A node's result; they count from 0 as nodes are added. Its rank and channels are fixed, and its
 * batch and size follow from a plan's inputs. It is either real, and then float32 inside the graph,
 * or has an integer type.
 */
typedef int32_t cvp_value;

/** Each takes one real value, unless it says otherwise. */
typedef enum cvp_node_kind {
    /** Takes none. */
    CVP_NODE_INPUT = 0,
    /** Takes any value. An int32 one goes to one output, and nowhere else. */
    CVP_NODE_OUTPUT = 1,
    /** With 8-bit weights it takes an 8-bit value, and may take its zero point as a second. */
    CVP_NODE_CONV = 2,
    /** Maxima also take an 8-bit value. A window that is longer than the padded input gives one
     * output, or none if it is longer by a stride or more. */
    CVP_NODE_POOL = 3,
    /** Of two values of one rank. A batch, channel count or size of 1 is broadcast. */
    CVP_NODE_ADD = 4,
    CVP_NODE_MULTIPLY = 5,
    /** x * scale + shift, with constants. */
    CVP_NODE_AFFINE = 6,
    CVP_NODE_ACTIVATION = 7,
    /** (x - mean) / sqrt(variance + epsilon) * scale + shift, with constants. */
    CVP_NODE_BATCH_NORM = 8,
    /** The same with the mean and variance of each image's group of channels. */
    CVP_NODE_GROUP_NORM = 9,
    CVP_NODE_RESIZE = 10,
    CVP_NODE_PAD = 11,
    /** Of any number of values, along the channels. */
    CVP_NODE_CONCAT = 12,
    /** One part of a split along the channels. */
    CVP_NODE_SPLIT = 13,
    CVP_NODE_DEPTH_TO_SPACE = 14,
    /** As in cvp_tensor_convert. The second takes an 8-bit value. */
    CVP_NODE_QUANTIZE = 15,
    CVP_NODE_DEQUANTIZE = 16
} cvp_node_kind;

/** For inputs and outputs, which are numbered as they are added. An output ignores the last two. */
typedef struct cvp_port_node {
    cvp_type type;
    cvp_layout layout;
    int rank;
    int64_t channels;
} cvp_port_node;

/**
 * Of `desc`, these are the graph's to set: batch, size, layouts, the source's type, a real
 * destination's type, residual, activation, ISA, precision, algorithm, operands and tile. The graph
 * borrows `weights` until it is destroyed or told to forget them. Any node's other arrays are
 * copied.
 */
typedef struct cvp_conv_node {
    cvp_conv_desc desc;
    const void *weights, *bias;
} cvp_conv_node;

/** For CVP_NODE_AFFINE and both normalisations. */
typedef struct cvp_affine_node {
    /** Each has `count` finite values, which is 1 or the channels. The first two may be NULL. */
    const float *scales, *shifts, *means, *variances;
    int64_t count;
    float epsilon;
    /** As many as the channels make an instance normalisation. */
    int64_t groups;
} cvp_affine_node;

/** Where output o of m lies among n inputs, in float32 as in ONNX's Resize. */
typedef enum cvp_coordinates {
    /** (o + 0.5) / factor - 0.5 */
    CVP_HALF_PIXEL = 0,
    /** The same, but 0 if m is 1. */
    CVP_PYTORCH_HALF_PIXEL = 1,
    /** o * (n - 1) / (m - 1) */
    CVP_ALIGN_CORNERS = 2,
    /** o / factor */
    CVP_ASYMMETRIC = 3
} cvp_coordinates;

/** How a point between inputs gets its value. */
typedef enum cvp_sampling {
    CVP_NEAREST_HALF_DOWN = 0,
    CVP_NEAREST_HALF_UP = 1,
    CVP_NEAREST_BELOW = 2,
    CVP_NEAREST_ABOVE = 3,
    CVP_LINEAR = 4
} cvp_sampling;

typedef struct cvp_resize_node {
    /** An axis has `size` outputs, or if that is 0, floor(n * `factor`). */
    int64_t size[CVP_MAX_RANK];
    float factor[CVP_MAX_RANK];
    cvp_coordinates coordinates;
    cvp_sampling sampling;
} cvp_resize_node;

typedef struct cvp_pad_node {
    int64_t before[CVP_MAX_RANK], after[CVP_MAX_RANK];
    cvp_border border;
} cvp_pad_node;

typedef struct cvp_split_node {
    int64_t first_channel, channels;
} cvp_split_node;

/** Makes each axis `block` times as long. */
typedef struct cvp_depth_to_space_node {
    int64_t block;
    /** Whether the inputs of one output channel lie together, as in a pixel shuffle or ONNX's CRD.
     */
    bool shuffles;
} cvp_depth_to_space_node;

typedef struct cvp_quantize_node {
    /** For CVP_NODE_QUANTIZE. */
    cvp_type type;
    float scale;
    int32_t zero_point;
} cvp_quantize_node;

/** Only the member for its kind is read. */
typedef struct cvp_node {
    cvp_node_kind kind;
    const cvp_value *inputs;
    int input_count;
    union {
        /** An initializer clears only a union's first member, so this one covers the others. */
        unsigned char cleared[sizeof(cvp_conv_node)];
        cvp_port_node port;
        cvp_conv_node conv;
        /** The graph sets batch, channels, size, types, storage and ISA. */
        cvp_pool_desc pool;
        cvp_affine_node affine;
        cvp_activation activation;
        cvp_resize_node resize;
        cvp_pad_node pad;
        cvp_split_node split;
        cvp_depth_to_space_node depth_to_space;
        cvp_quantize_node quantize;
    };
} cvp_node;

typedef struct cvp_graph_options {
    cvp_isa isa;
    cvp_precision precision;
    /**
     * Weights are enlarged for speed only while those of all plans together stay within this. With
     * 0, each plan's stay within the limit in docs/graph.md.
     */
    size_t most_packed_bytes;
} cvp_graph_options;

/**
 * Nodes, and the packed weights that its plans share. Calls that take it, and
 * cvp_graph_plan_destroy, must not overlap each other. Runs may overlap anything.
 */
typedef struct cvp_graph cvp_graph;

/** The steps for one set of input sizes. It is immutable, and must not outlive its graph. */
typedef struct cvp_graph_plan cvp_graph_plan;

/** `options` may be NULL. */
CVP_API cvp_status cvp_graph_create(const cvp_graph_options *options, cvp_graph **graph,
                                    cvp_error *error);

/** Accepts NULL. */
CVP_API void cvp_graph_destroy(cvp_graph *graph);

/** Checks a node and adds it, before the first plan. `value` may be NULL. */
CVP_API cvp_status cvp_graph_add(cvp_graph *graph, const cvp_node *node, cvp_value *value,
                                 cvp_error *error);

/**
 * Plans for one shape for each input. A layer shares the packed weights of other plans, unless the
 * cost model finds that it is worth packing them again.
 */
CVP_API cvp_status cvp_graph_plan_create(cvp_graph *graph, const cvp_shape *shapes,
                                         cvp_graph_plan **plan, cvp_error *error);

/** Accepts NULL. Frees the packed weights that no other plan uses, unless they are the last. */
CVP_API void cvp_graph_plan_destroy(cvp_graph_plan *plan);

/**
 * Lets the caller free the weights; later plans make do with what is packed. It fails unless plans
 * have packed every layer, which one on empty tensors does not.
 */
CVP_API cvp_status cvp_graph_forget_weights(cvp_graph *graph, cvp_error *error);

/** Of all its plans together. */
CVP_API size_t cvp_graph_packed_bytes(const cvp_graph *graph);

/** Output `index` must exist. */
CVP_API cvp_shape cvp_graph_output_shape(const cvp_graph_plan *plan, int index);

/** For the tensors in between and all scratch, with that many workers; 1 for none. */
CVP_API size_t cvp_graph_workspace_bytes(const cvp_graph_plan *plan, int workers);

/** What pass `index` over the data does, such as "direct 6x16 + activation"; NULL past the last. */
CVP_API const char *cvp_graph_pass(const cvp_graph_plan *plan, int index);

/**
 * Outputs and workspace overlap no other buffer. Allocates nothing, and gives the same bits for any
 * executor.
 */
CVP_API cvp_status cvp_graph_run(const cvp_graph_plan *plan, const void *const *inputs,
                                 void *const *outputs, void *workspace,
                                 const cvp_executor *executor, cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
