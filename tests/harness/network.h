/* Building graphs for tests, and checking their plans against the reference. */
#ifndef TESTS_NETWORK_H
#define TESTS_NETWORK_H

#include "base/heap.h"
#include "harness/random.h"

enum { MOST_PORTS = 16, MOST_VALUES = 256 };

typedef struct network {
    cvp_graph *graph;
    rng r;
    /** Names the network in a failure. */
    int64_t seed;
    int inputs, outputs, values;
    cvp_shape input_shapes[MOST_PORTS];
    cvp_port_node input_ports[MOST_PORTS], output_ports[MOST_PORTS];
    /** Of each value, for `input_shapes` as they were when it was added. */
    cvp_shape shapes[MOST_VALUES];
    cvp_heap heap;
} network;

network network_open(cvp_graph_options options, int64_t seed);
void network_close(network *n);

/** `count` values around `mean`, which last as long as the network. */
float *random_floats(network *n, int64_t count, double mean, double spread);

cvp_value add_node(network *n, cvp_node node, int input_count, const cvp_value *inputs);

/** Adds a node of one input, as in UNARY(n, x, PAD, .pad.before = {1, 1}). */
#define UNARY(n, x, name, ...)                                                                     \
    add_node(n, (cvp_node){.kind = CVP_NODE_##name, __VA_ARGS__}, 1, (cvp_value[]){x})
#define BINARY(n, x, y, name)                                                                      \
    add_node(n, (cvp_node){.kind = CVP_NODE_##name}, 2, (cvp_value[]){x, y})
#define ACTIVATE(n, x, ...) UNARY(n, x, ACTIVATION, .activation = {.kind = __VA_ARGS__})

cvp_value add_input(network *n, cvp_shape shape, cvp_type type, cvp_layout layout);
void add_output(network *n, cvp_value x, cvp_type type, cvp_layout layout);
cvp_value add_scalars(network *n, cvp_value x, float scale, float shift);
cvp_value add_global_mean(network *n, cvp_value x);

/** With a cubic kernel and the pads that keep the size. Random weights keep the values near 1. */
cvp_conv_desc same_conv(const network *n, cvp_value x, int64_t out_channels, int64_t kernel);
cvp_value add_conv(network *n, cvp_value x, cvp_conv_desc desc);

/** On an 8-bit `x`, with scales that are powers of two, and a real result. */
cvp_value add_integer_conv(network *n, cvp_value x, cvp_conv_desc desc, cvp_value zero_point);

cvp_graph_plan *plan_network(network *n);

/** Runs a plan between guard pages, on one worker and on three; compares with the reference and
 * each other. */
void check_plan(network *n, const cvp_graph_plan *plan, double tolerance);

/** Plans, checks and frees; gives the passes, a line each, in a buffer that the next call reuses.
 */
const char *check_network(network *n);

/** Likewise for a random one, whose first input has at most so many pixels. */
void check_random_network(cvp_isa isa, int64_t seed, int64_t largest_size);

#endif
