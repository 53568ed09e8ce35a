/* Building a graph: checking each node, and keeping what it points at. */
#include "graph/graph.h"

#include "conv/descriptor.h"
#include "cpu/dispatch.h"
#include "layout/quantization.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static_assert(offsetof(cvp_node, cleared) + sizeof(cvp_conv_node) == sizeof(cvp_node));

enum { MOST_NODES = 1 << 20 };

cvp_status cvp_graph_create(const cvp_graph_options *options, cvp_graph **graph, cvp_error *error) {
    CVP_REQUIRE(graph, error);
    cvp_graph empty = {.options = options ? *options : (cvp_graph_options){}};
    CVP_TRY(
        cvp_check_enum("precision", (int)empty.options.precision, CVP_REDUCED_PRECISION, error));
    CVP_TRY(cvp_select_kernels(empty.options.isa, &empty.kernels, error));
    cvp_graph *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return CVP_NO_MEMORY(error, "the graph");
    *fresh = empty;
    *graph = fresh;
    return CVP_OK;
}

void cvp_graph_destroy(cvp_graph *graph) {
    if (!graph)
        return;
    for (int i = 0; i < graph->count; i++)
        cvp_free_packs(graph, i, false);
    cvp_heap_free(&graph->heap);
    free(graph->vertices);
    free(graph);
}

cvp_status cvp_graph_forget_weights(cvp_graph *graph, cvp_error *error) {
    CVP_REQUIRE(graph, error);
    if (!graph->packed_all)
        return CVP_INVALID(error, "graph has layers that no plan has packed");
    graph->forgot_weights = true;
    return CVP_OK;
}

size_t cvp_graph_packed_bytes(const cvp_graph *graph) { return graph->packed_bytes; }

/** A node that is being added. */
typedef struct addition {
    cvp_graph *graph;
    cvp_vertex *vertex;
    /** Its first input. */
    const cvp_vertex *source;
    bool out_of_memory;
    cvp_error *error;
} addition;

static void *keep(addition *a, const void *items, int64_t count, size_t item_bytes) {
    void *copy =
        items ? cvp_heap_copy(&a->graph->heap, items, count, CVP_BLOCK, item_bytes) : nullptr;
    a->out_of_memory |= items && !copy;
    return copy;
}

static const cvp_vertex *input_of(const addition *a, int index) {
    return &a->graph->vertices[a->vertex->node.inputs[index]];
}

static bool takes_bytes(const cvp_node *node) {
    const cvp_conv_desc *conv = &node->conv.desc;
    return node->kind == CVP_NODE_DEQUANTIZE ||
           (node->kind == CVP_NODE_CONV &&
            cvp_is_quantized(conv->mixed_types ? conv->weight_type : conv->type));
}

static cvp_status check_inputs(const cvp_graph *graph, const cvp_node *node, cvp_error *error) {
    const cvp_node_kind kind = node->kind;
    const int least = kind == CVP_NODE_INPUT
                          ? 0
                          : 1 + (kind == CVP_NODE_ADD || kind == CVP_NODE_MULTIPLY),
              most = kind == CVP_NODE_CONCAT ? MOST_NODES
                                             : least + (kind == CVP_NODE_CONV && takes_bytes(node));
    if (node->input_count < least || node->input_count > most)
        return CVP_INVALID(error, "input_count is %d; must be from %d to %d for this kind",
                           node->input_count, least, most);
    if (least && !node->inputs)
        return CVP_INVALID(error, "inputs is NULL");
    for (int i = 0; i < node->input_count; i++) {
        const cvp_value value = node->inputs[i];
        if (value < 0 || value >= graph->count ||
            graph->vertices[value].node.kind == CVP_NODE_OUTPUT)
            return CVP_INVALID(
                error,
                "inputs[%d] is %d; must be the value of an earlier node that is not an output", i,
                (int)value);
        const cvp_vertex *input = &graph->vertices[value];
        const bool bytes = cvp_is_quantized(input->type),
                   suits = takes_bytes(node) ? bytes
                           : kind == CVP_NODE_POOL && bytes
                               ? node->pool.kind == CVP_POOL_MAX
                               : kind == CVP_NODE_OUTPUT || !cvp_traits(input->type).integer;
        if (!suits)
            return CVP_INVALID(error, "inputs[%d] is %s; must be %s", i,
                               cvp_traits(input->type).name, takes_bytes(node) ? "8-bit" : "real");
        const int rank = graph->vertices[node->inputs[0]].rank;
        if (input->rank != rank && kind != CVP_NODE_CONV)
            return CVP_INVALID(error, "inputs[%d] has rank %d; must have %d like inputs[0]", i,
                               input->rank, rank);
    }
    return CVP_OK;
}

static cvp_status add_port(addition *a) {
    cvp_vertex *v = a->vertex;
    const cvp_port_node *port = &v->node.port;
    CVP_TRY(cvp_check_type("port.type", port->type, a->error));
    CVP_TRY(cvp_check_enum("port.layout", (int)port->layout, CVP_BLOCKED, a->error));
    v->type = port->type;
    v->slot = a->source ? a->graph->outputs : a->graph->inputs;
    if (!a->source) {
        v->rank = port->rank;
        v->channels = port->channels;
        if (port->type == CVP_I32)
            return CVP_DECLINE(a->error, "port.type is int32, which only an output can be");
        return cvp_check_shape(&(cvp_shape){v->rank, 1, v->channels, {1, 1, 1}}, "port.channels",
                               a->error);
    }
    const cvp_type type = a->source->type;
    if (port->type != type && (cvp_traits(type).integer || cvp_traits(port->type).integer))
        return CVP_INVALID(a->error, "port.type is %s, but inputs[0] is %s",
                           cvp_traits(port->type).name, cvp_traits(type).name);
    for (int i = 0; i < a->graph->count && type == CVP_I32; i++) {
        const cvp_node *other = &a->graph->vertices[i].node;
        if (other->kind == CVP_NODE_OUTPUT && other->inputs[0] == v->node.inputs[0])
            return CVP_DECLINE(a->error, "inputs[0] is int32, and already has its output");
    }
    return CVP_OK;
}

/** A shape that the window fits, however it is padded or trimmed. */
static cvp_shape roomy_shape(const cvp_vertex *source, const cvp_window *window) {
    cvp_shape shape = {.rank = source->rank, .batch = 1, .channels = source->channels};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = cvp_times(cvp_clamp(window->kernel[i], 1, CVP_MAX_SIZE),
                                  cvp_clamp(window->dilation[i], 1, CVP_MAX_SIZE)) +
                        cvp_clamp(window->pad_before[i], 0, CVP_MAX_SIZE) +
                        cvp_clamp(window->pad_after[i], 0, CVP_MAX_SIZE);
    return shape;
}

static cvp_status add_conv(addition *a) {
    cvp_conv_node *conv = &a->vertex->node.conv;
    if (!conv->weights)
        return CVP_INVALID(a->error, "conv.weights is NULL");
    if (conv->desc.rank != a->source->rank || conv->desc.in_channels != a->source->channels)
        return CVP_INVALID(
            a->error,
            "conv.desc has rank %d and %" PRId64 " in_channels; inputs[0] has %d and %" PRId64,
            conv->desc.rank, conv->desc.in_channels, a->source->rank, a->source->channels);
    const cvp_shape shape = roomy_shape(a->source, &conv->desc.window);
    cvp_conv_desc *desc = &conv->desc;
    *desc = cvp_node_conv(conv, &shape, a->source->type);
    cvp_layer layer;
    CVP_TRY(cvp_check_conv(desc, &layer, a->error));
    const bool integer = takes_bytes(&a->vertex->node),
               scaled = integer && desc->dst_type != CVP_I32;
    a->vertex->channels = desc->out_channels;
    a->vertex->type = desc->dst_type;
    conv->bias = keep(a, conv->bias, desc->out_channels,
                      cvp_type_bytes(integer ? CVP_I32 : desc->weight_type));
    desc->weight_scales =
        keep(a, scaled ? desc->weight_scales : nullptr, desc->weight_scale_count, sizeof(float));
    desc->weight_zero_points =
        keep(a, integer ? desc->weight_zero_points : nullptr, desc->weight_zero_point_count, 1);
    if (a->vertex->node.input_count > 1 && input_of(a, 1)->type != a->source->type)
        return CVP_INVALID(a->error, "inputs[1] must have the type of inputs[0]");
    return CVP_OK;
}

static cvp_status add_pool(addition *a) {
    const cvp_pool_desc *pool = &a->vertex->node.pool;
    if (pool->rank != a->source->rank)
        return CVP_INVALID(a->error, "pool.rank is %d; inputs[0] has %d", pool->rank,
                           a->source->rank);
    cvp_shape shape = roomy_shape(a->source, &pool->window);
    /* The window is checked before any arithmetic on it. */
    if (!pool->adaptive)
        CVP_TRY(cvp_resolve_window(&shape, &pool->window, CVP_FLOOR, nullptr,
                                   (cvp_axis[CVP_AXES]){{0}}, a->error));
    const cvp_pool_desc desc = cvp_node_pool(pool, &shape, a->source->type);
    a->vertex->type = desc.dst_type;
    return cvp_pool_infer_shape(&desc, &shape, a->error);
}

static cvp_status add_binary(addition *a) {
    const int64_t first = a->source->channels, second = input_of(a, 1)->channels;
    if (first != second && first != 1 && second != 1)
        return CVP_INVALID(
            a->error, "inputs have %" PRId64 " and %" PRId64 " channels; must have as many, or 1",
            first, second);
    a->vertex->channels = cvp_max(first, second);
    return CVP_OK;
}

static cvp_status add_affine(addition *a) {
    cvp_vertex *v = a->vertex;
    cvp_affine_node *n = &v->node.affine;
    const bool batch = v->node.kind == CVP_NODE_BATCH_NORM;
    if (!batch)
        n->means = n->variances = nullptr;
    else if (!n->means || !n->variances)
        return CVP_INVALID(a->error, "affine.%s is NULL", n->means ? "variances" : "means");
    if (n->count != 1 && n->count != v->channels && (n->scales || n->shifts || batch))
        return CVP_INVALID(a->error,
                           "affine.count is %" PRId64 "; must be 1 or the channels, %" PRId64,
                           n->count, v->channels);
    if (v->node.kind != CVP_NODE_AFFINE && !(n->epsilon >= 0 && isfinite(n->epsilon)))
        return CVP_INVALID(a->error, "affine.epsilon is %g; must be finite and at least 0",
                           (double)n->epsilon);
    if (v->node.kind == CVP_NODE_GROUP_NORM && (n->groups < 1 || v->channels % n->groups))
        return CVP_INVALID(a->error,
                           "affine.groups is %" PRId64 "; must divide the channels, %" PRId64,
                           n->groups, v->channels);
    const float **const arrays[] = {&n->scales, &n->shifts, &n->means, &n->variances};
    static const char *const names[] = {"affine.scales", "affine.shifts", "affine.means",
                                        "affine.variances"};
    for (int i = 0; i < 4; i++) {
        CVP_TRY(cvp_check_finite(names[i], *arrays[i], n->count, a->error));
        *arrays[i] = keep(a, *arrays[i], n->count, sizeof(float));
    }
    float *scales = cvp_heap_take(&a->graph->heap, 2 * v->channels, sizeof *scales);
    if (!scales || a->out_of_memory)
        return CVP_NO_MEMORY(a->error, "the node");
    for (int64_t c = 0; c < v->channels; c++) {
        const int64_t i = n->count > 1 ? c : 0;
        const double scale = (n->scales ? n->scales[i] : 1) /
                             (n->variances ? sqrt((double)n->variances[i] + n->epsilon) : 1);
        scales[c] = (float)scale;
        scales[v->channels + c] =
            (float)((n->shifts ? n->shifts[i] : -0.) - (n->means ? n->means[i] * scale : 0));
        if (!isfinite(scales[c]) || !isfinite(scales[v->channels + c]))
            return CVP_INVALID(
                a->error,
                "affine.variances[%" PRId64 "] and epsilon give a scale that is not finite", i);
    }
    v->scales = scales;
    v->shifts = scales + v->channels;
    return CVP_OK;
}

static cvp_status add_activation(addition *a) {
    cvp_activation *activation = &a->vertex->node.activation;
    CVP_TRY(cvp_check_activation(activation, a->vertex->channels, a->error));
    activation->slopes = keep(a, activation->kind == CVP_PRELU ? activation->slopes : nullptr,
                              a->vertex->channels, sizeof(float));
    return CVP_OK;
}

static cvp_status add_resize(addition *a) {
    const cvp_resize_node *resize = &a->vertex->node.resize;
    CVP_TRY(
        cvp_check_enum("resize.coordinates", (int)resize->coordinates, CVP_ASYMMETRIC, a->error));
    CVP_TRY(cvp_check_enum("resize.sampling", (int)resize->sampling, CVP_LINEAR, a->error));
    CVP_TRY(cvp_check_sizes("resize.size", resize->size, a->vertex->rank, 0, a->error));
    for (int i = 0; i < a->vertex->rank; i++)
        if (resize->size[i] == 0)
            CVP_TRY(cvp_check_scale("resize.factor", resize->factor[i], a->error));
    return CVP_OK;
}

static cvp_status add_pad(addition *a) {
    const cvp_pad_node *pad = &a->vertex->node.pad;
    CVP_TRY(cvp_check_enum("pad.border", (int)pad->border, CVP_BORDER_WRAP, a->error));
    CVP_TRY(cvp_check_sizes("pad.before", pad->before, a->vertex->rank, 0, a->error));
    return cvp_check_sizes("pad.after", pad->after, a->vertex->rank, 0, a->error);
}

static cvp_status add_concat(addition *a) {
    for (int i = 1; i < a->vertex->node.input_count; i++)
        a->vertex->channels += input_of(a, i)->channels;
    return cvp_check_size("the sum of the inputs' channels", a->vertex->channels, 1, a->error);
}

static cvp_status add_split(addition *a) {
    const cvp_split_node *split = &a->vertex->node.split;
    CVP_TRY(cvp_check_size("split.first_channel", split->first_channel, 0, a->error));
    CVP_TRY(cvp_check_size("split.channels", split->channels, 1, a->error));
    if (split->first_channel + split->channels > a->source->channels)
        return CVP_INVALID(a->error, "split.channels go past the %" PRId64 " of inputs[0]",
                           a->source->channels);
    a->vertex->channels = split->channels;
    return CVP_OK;
}

static cvp_status add_depth_to_space(addition *a) {
    const int64_t block = a->vertex->node.depth_to_space.block;
    CVP_TRY(cvp_check_size("depth_to_space.block", block, 1, a->error));
    for (int i = 0; i < a->vertex->rank; i++) {
        if (a->vertex->channels % block)
            return CVP_INVALID(
                a->error,
                "depth_to_space.block to the power of the rank must divide the %" PRId64
                " channels",
                a->source->channels);
        a->vertex->channels /= block;
    }
    return CVP_OK;
}

static cvp_status add_quantize(addition *a) {
    cvp_quantize_node *q = &a->vertex->node.quantize;
    if (a->vertex->node.kind == CVP_NODE_DEQUANTIZE)
        q->type = a->source->type;
    else
        a->vertex->type = q->type;
    if (!cvp_is_quantized(q->type))
        return CVP_INVALID(a->error, "quantize.type must be CVP_U8 or CVP_I8");
    CVP_TRY(cvp_check_scale("quantize.scale", q->scale, a->error));
    return cvp_check_zero_point("quantize.zero_point", q->zero_point, q->type, a->error);
}

static cvp_status add_kind(addition *a) {
    switch (a->vertex->node.kind) {
    case CVP_NODE_INPUT:
    case CVP_NODE_OUTPUT: return add_port(a);
    case CVP_NODE_CONV: return add_conv(a);
    case CVP_NODE_POOL: return add_pool(a);
    case CVP_NODE_ADD:
    case CVP_NODE_MULTIPLY: return add_binary(a);
    case CVP_NODE_AFFINE:
    case CVP_NODE_BATCH_NORM:
    case CVP_NODE_GROUP_NORM: return add_affine(a);
    case CVP_NODE_ACTIVATION: return add_activation(a);
    case CVP_NODE_RESIZE: return add_resize(a);
    case CVP_NODE_PAD: return add_pad(a);
    case CVP_NODE_CONCAT: return add_concat(a);
    case CVP_NODE_SPLIT: return add_split(a);
    case CVP_NODE_DEPTH_TO_SPACE: return add_depth_to_space(a);
    case CVP_NODE_QUANTIZE:
    case CVP_NODE_DEQUANTIZE: return add_quantize(a);
    }
    unreachable();
}

static cvp_status make_room(cvp_graph *graph, cvp_error *error) {
    if (graph->count < graph->capacity)
        return CVP_OK;
    if (graph->count == MOST_NODES)
        return CVP_INVALID(error, "graph has 2^20 nodes, which is the limit");
    const int capacity = graph->capacity ? 2 * graph->capacity : 16;
    cvp_vertex *vertices = realloc(graph->vertices, (size_t)capacity * sizeof *vertices);
    if (!vertices)
        return CVP_NO_MEMORY(error, "the node");
    graph->vertices = vertices;
    graph->capacity = capacity;
    return CVP_OK;
}

cvp_status cvp_graph_add(cvp_graph *graph, const cvp_node *node, cvp_value *value,
                         cvp_error *error) {
    CVP_REQUIRE(graph, error);
    CVP_REQUIRE(node, error);
    if (graph->planned)
        return CVP_INVALID(error, "graph has been planned, and takes no more nodes");
    CVP_TRY(cvp_check_enum("kind", (int)node->kind, CVP_NODE_DEQUANTIZE, error));
    CVP_TRY(check_inputs(graph, node, error));
    CVP_TRY(make_room(graph, error));
    cvp_vertex vertex = {.node = *node};
    addition a = {graph, &vertex, .error = error};
    if (node->input_count) {
        a.source = input_of(&a, 0);
        vertex.rank = a.source->rank;
        vertex.channels = a.source->channels;
    }
    CVP_TRY(add_kind(&a));
    vertex.node.inputs = keep(&a, node->inputs, node->input_count, sizeof *node->inputs);
    if (a.out_of_memory)
        return CVP_NO_MEMORY(error, "the node");
    graph->inputs += node->kind == CVP_NODE_INPUT;
    graph->outputs += node->kind == CVP_NODE_OUTPUT;
    if (value)
        *value = graph->count;
    graph->vertices[graph->count++] = vertex;
    return CVP_OK;
}
