/*
 * Translating ONNX nodes to a graph's. A translation that fails says why; from then on the calls
 * below do nothing and give UNKNOWN or NULL, so a rule need not test each result.
 */
#ifndef PROVIDER_TRANSLATE_H
#define PROVIDER_TRANSLATE_H

#include "model.h"

/** Axes of an ONNX tensor. */
enum { BATCH, CHANNELS, SPATIAL };

typedef struct translation {
    cvp_graph *graph;
    /** Takes what the graph borrows. */
    cvp_heap *heap;
    /** Whether the graph will need its weights after the model is gone; or will never run. */
    bool copies_weights, trial;
    /** The values that have become its inputs, in order. */
    value **inputs;
    size_t input_count;

    node *node;
    bool failed;
    cvp_error reason;
    /** Other nodes that this one's translation includes. */
    node *covered[4];
    int covered_count;
} translation;

/** Adds the node to the graph; or gives false and a reason. */
bool translate(translation *t, node *n);

/** Adds an output for a translated value. */
bool translate_output(translation *t, const value *v);

/* For the rules. Each gives the node's first output, or UNKNOWN if it has assigned its outputs. */
typedef cvp_value rule(translation *t);

__attribute__((format(printf, 2, 3))) cvp_value decline(translation *t, const char *format, ...);

/** The graph's value for `v`, which becomes an input if it has none. */
cvp_value operand(translation *t, value *v);

/** The same for input `index` of the node. */
cvp_value argument(translation *t, size_t index);

/** As an input of any shape with one element. */
cvp_value scalar_operand(translation *t, value *v);

/** Says what is known of a tensor of `rank` axes, where the model does not. */
void learn(value *v, int rank, int64_t channels);

/** Makes `x` the translation of `v`, which has the rank of `like`. Gives UNKNOWN. */
cvp_value assign(translation *t, value *v, cvp_value x, const value *like, int64_t channels);

cvp_value add_node(translation *t, cvp_node added, int count, const cvp_value *inputs);

#define UNARY(t, x, name, ...)                                                                     \
    add_node(t, (cvp_node){.kind = CVP_NODE_##name, __VA_ARGS__}, 1, (cvp_value[]){x})

void *take(translation *t, int64_t count, size_t item_bytes);

/** The convpool type for an ONNX one; or declines. */
cvp_type type_of(translation *t, const value *v);

/** The values of a constant of any float type, or NULL if `v` is; else declines. */
const float *constant_floats(translation *t, const value *v);

/** A constant with one element, or `absent` if `v` is NULL. */
float constant_float(translation *t, const value *v, float absent);

/** A constant list of integers, or an empty one if `v` is NULL. */
cvp_ints constant_ints(translation *t, const value *v);

/** From the scale and the optional zero point at the node's inputs `first` and `first` + 1. */
cvp_quantize_node read_coding(translation *t, const node *n, size_t first);

rule convolution, pooling, reduce_mean;
rule arithmetic, power, negation, cast, activation, clip, prelu, hard_sigmoid, gelu;
rule batch_norm, instance_norm, group_norm;
rule resize, pad, concat, split, slice, depth_to_space;
rule quantize, dequantize, quantized_arithmetic, quantized_mean;

#endif
