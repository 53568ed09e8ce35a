/* A graph as it was given. Plans work on copies of its vertices. */
#ifndef CVP_GRAPH_GRAPH_H
#define CVP_GRAPH_GRAPH_H

#include "base/heap.h"
#include "kernels/kernels.h"

#include <convpool/graph.h>

/** One packing of a layer's weights. */
typedef struct cvp_pack {
    struct cvp_pack *next;
    /** The plan that it was packed by, and which of its methods. */
    cvp_conv *conv;
    int method;
    /** The plans that run on it. */
    int users;
    void *data;
} cvp_pack;

/** A checked node, and what is known of its value at any size. */
typedef struct cvp_vertex {
    /** Its arrays are the graph's, with a spare block. */
    cvp_node node;
    int rank;
    int64_t channels;
    /** CVP_F32 if it is real; but an input's and an output's own. */
    cvp_type type;
    /** The number of an input or output. */
    int slot;
    /** An affine map or a normalisation comes to these, for each channel. */
    const float *scales, *shifts;
    /** Of a convolution; and in a plan's copy, the factors of a resize that it takes over. */
    cvp_pack *packs;
    int64_t upsampling[CVP_MAX_RANK];
} cvp_vertex;

struct cvp_graph {
    cvp_graph_options options;
    const cvp_kernels *kernels;
    cvp_vertex *vertices;
    int count, capacity, inputs, outputs;
    bool planned, packed_all, forgot_weights;
    size_t packed_bytes;
    cvp_heap heap;
};

/** The descriptors of a node on an input of that shape and type, channels first. */
cvp_conv_desc cvp_node_conv(const cvp_conv_node *node, const cvp_shape *shape, cvp_type type);
cvp_pool_desc cvp_node_pool(const cvp_pool_desc *node, const cvp_shape *shape, cvp_type type);

/** Gives each value its shape, from those of the inputs. */
cvp_status cvp_infer_shapes(const cvp_graph *graph, const cvp_shape *inputs, cvp_shape *shapes,
                            cvp_error *error);

/** Frees the packs of vertex `index` that no plan uses; but with `keeps_one`, not the last. */
void cvp_free_packs(cvp_graph *graph, int index, bool keeps_one);

static inline bool cvp_is_empty(const cvp_shape *shape) {
    bool empty = shape->batch == 0;
    for (int i = 0; i < shape->rank; i++)
        empty |= shape->size[i] == 0;
    return empty;
}

static inline bool cvp_same_shape(const cvp_shape *a, const cvp_shape *b) {
    bool same = a->batch == b->batch && a->channels == b->channels;
    for (int i = 0; i < CVP_MAX_RANK; i++)
        same &= i >= a->rank || a->size[i] == b->size[i];
    return same;
}

#endif
