/* A graph's nodes one at a time, as they were given, each into a channels-first tensor. */
#include <convpool/reference.h>

#include "graph/graph.h"
#include "reference/activation.h"
#include "reference/axis.h"
#include "reference/elements.h"

typedef struct value {
    ref_tensor tensor;
    int64_t batch;
    void *data;
} value;

/** An element of a node's result. */
typedef struct place {
    int64_t image, channel, at[3];
} place;

/** Extents of 1 are broadcast. */
static double read_at(const value *v, place p) {
    const ref_tensor *t = &v->tensor;
    for (int axis = 0; axis < 3; axis++)
        p.at[axis] %= t->size[axis];
    return ref_load(t->type, v->data,
                    ref_index(t, p.image % v->batch, p.channel % t->channels,
                              ref_pixel(t, p.at[0], p.at[1], p.at[2])));
}

static double pick(const float *values, const cvp_affine_node *node, int64_t channel,
                   double absent) {
    return values ? values[node->count > 1 ? channel : 0] : absent;
}

/** The mean and the variance that the channel of `p` is normalised by. */
static void find_moments(const cvp_node *node, const value *x, place p, double moments[2]) {
    const cvp_affine_node *norm = &node->affine;
    moments[0] = pick(norm->means, norm, p.channel, 0);
    moments[1] = pick(norm->variances, norm, p.channel, 0);
    if (node->kind != CVP_NODE_GROUP_NORM)
        return;
    const int64_t width = x->tensor.channels / norm->groups, pixels = x->tensor.pixels;
    for (int power = 0; power < 2; power++) {
        double sum = 0;
        for (int64_t i = 0; i < width * pixels; i++) {
            const double element = ref_load(
                x->tensor.type, x->data,
                ref_index(&x->tensor, p.image, p.channel / width * width + i / pixels, i % pixels));
            sum += power ? (element - moments[0]) * (element - moments[0]) : element;
        }
        moments[power] = sum / (double)(width * pixels);
    }
}

/** Resizes axis `axis` and those after it. */
static double resize(const cvp_vertex *v, const value *x, const value *y, place p, int axis) {
    if (axis == 3)
        return read_at(x, p);
    const cvp_resize_node *r = &v->node.resize;
    const int i = axis - (3 - v->rank);
    const float in = (float)x->tensor.size[axis], out = (float)y->tensor.size[axis],
                o = (float)p.at[axis], factor = r->size[i] ? out / in : r->factor[i];
    const float exact[] = {[CVP_HALF_PIXEL] = (o + 0.5F) / factor - 0.5F,
                           [CVP_PYTORCH_HALF_PIXEL] = out > 1 ? (o + 0.5F) / factor - 0.5F : 0,
                           [CVP_ALIGN_CORNERS] = out > 1 ? o * (in - 1) / (out - 1) : 0,
                           [CVP_ASYMMETRIC] = o / factor};
    const double at = ref_clamp(exact[r->coordinates], 0, in - 1);
    const double rounded[] = {[CVP_NEAREST_HALF_DOWN] = ceil(at - 0.5),
                              [CVP_NEAREST_HALF_UP] = floor(at + 0.5),
                              [CVP_NEAREST_BELOW] = floor(at),
                              [CVP_NEAREST_ABOVE] = ceil(at),
                              [CVP_LINEAR] = floor(at)};
    p.at[axis] = (int64_t)rounded[r->sampling];
    const double first = resize(v, x, y, p, axis + 1), weight = at - floor(at);
    if (r->sampling != CVP_LINEAR || weight == 0)
        return first;
    p.at[axis]++;
    return first * (1 - weight) + resize(v, x, y, p, axis + 1) * weight;
}

static double pad(const cvp_vertex *v, const value *x, place p) {
    for (int i = 0, axis = 3 - v->rank; i < v->rank; i++, axis++) {
        p.at[axis] = ref_bordered(v->node.pad.border, p.at[axis] - v->node.pad.before[i],
                                  x->tensor.size[axis]);
        if (p.at[axis] < 0)
            return 0;
    }
    return read_at(x, p);
}

static double depth_to_space(const cvp_vertex *v, const value *x, place p) {
    const int64_t block = v->node.depth_to_space.block;
    int64_t phase = 0;
    for (int axis = 3 - v->rank; axis < 3; axis++) {
        phase = phase * block + p.at[axis] % block;
        p.at[axis] /= block;
    }
    p.channel = v->node.depth_to_space.shuffles
                    ? p.channel * (x->tensor.channels / v->channels) + phase
                    : phase * v->channels + p.channel;
    return read_at(x, p);
}

static double evaluate(const cvp_vertex *v, const value *values, const value *y, place p,
                       const double moments[2]) {
    const cvp_node *node = &v->node;
    const cvp_value *input = node->inputs;
    const value *x = &values[*input];
    switch (node->kind) {
    case CVP_NODE_INPUT:
    case CVP_NODE_CONV:
    case CVP_NODE_POOL:
    case CVP_NODE_OUTPUT: break;
    case CVP_NODE_ADD: return read_at(x, p) + read_at(&values[input[1]], p);
    case CVP_NODE_MULTIPLY: return read_at(x, p) * read_at(&values[input[1]], p);
    case CVP_NODE_AFFINE:
    case CVP_NODE_BATCH_NORM:
    case CVP_NODE_GROUP_NORM: {
        const cvp_affine_node *n = &node->affine;
        const double spread = node->kind == CVP_NODE_AFFINE ? 1 : sqrt(moments[1] + n->epsilon);
        return (read_at(x, p) - moments[0]) / spread * pick(n->scales, n, p.channel, 1) +
               pick(n->shifts, n, p.channel, 0);
    }
    case CVP_NODE_ACTIVATION: return ref_activate(&node->activation, p.channel, read_at(x, p));
    case CVP_NODE_RESIZE: return resize(v, x, y, p, 3 - v->rank);
    case CVP_NODE_PAD: return pad(v, x, p);
    case CVP_NODE_CONCAT:
        for (; p.channel >= x->tensor.channels; x = &values[*++input])
            p.channel -= x->tensor.channels;
        break;
    case CVP_NODE_SPLIT: p.channel += node->split.first_channel; break;
    case CVP_NODE_DEPTH_TO_SPACE: return depth_to_space(v, x, p);
    case CVP_NODE_QUANTIZE: {
        const float steps = (float)read_at(x, p) / node->quantize.scale;
        return (isnan(steps) ? 0 : nearbyintf(steps)) + (double)node->quantize.zero_point;
    }
    case CVP_NODE_DEQUANTIZE:
        return (read_at(x, p) - node->quantize.zero_point) * node->quantize.scale;
    }
    return read_at(x, p);
}

static void evaluate_all(const cvp_vertex *v, const value *values, const value *y) {
    const ref_tensor *t = &y->tensor;
    double moments[2] = {};
    for (place p = {}; p.image < y->batch; p.image++)
        for (p.channel = 0; p.channel < t->channels; p.channel++) {
            if (v->scales)
                find_moments(&v->node, &values[v->node.inputs[0]], p, moments);
            for (int64_t pixel = 0; pixel < t->pixels; pixel++) {
                for (int axis = 0; axis < 3; axis++)
                    p.at[axis] = ref_coordinate(t, pixel, axis);
                ref_store(t->type, y->data, ref_index(t, p.image, p.channel, pixel),
                          evaluate(v, values, y, p, moments));
                if (p.channel == 0)
                    ref_zero_spare_lanes(t, y->data, p.image, pixel);
            }
        }
}

static cvp_status compute(const cvp_vertex *v, const cvp_shape *shapes, const value *values,
                          const value *y, cvp_error *error) {
    const cvp_node *node = &v->node;
    const value *x = &values[node->inputs[0]];
    if (node->kind == CVP_NODE_POOL) {
        cvp_pool_desc desc = cvp_node_pool(&node->pool, &shapes[node->inputs[0]], x->tensor.type);
        desc.src.layout = x->tensor.layout;
        return cvp_pool_reference(&desc, x->data, y->data, error);
    }
    if (node->kind == CVP_NODE_CONV) {
        cvp_conv_desc desc = cvp_node_conv(&node->conv, &shapes[node->inputs[0]], x->tensor.type);
        desc.src.layout = x->tensor.layout;
        if (node->input_count > 1)
            desc.src.zero_point = (int32_t)read_at(&values[node->inputs[1]], (place){});
        return cvp_conv_reference(&desc, x->data, node->conv.weights, node->conv.bias, nullptr,
                                  y->data, error);
    }
    evaluate_all(v, values, y);
    return CVP_OK;
}

static cvp_status compute_all(const cvp_graph *graph, const cvp_shape *given,
                              const void *const *inputs, void *const *outputs, cvp_heap *heap,
                              cvp_error *error) {
    cvp_shape *shapes = cvp_heap_take(heap, graph->count, sizeof *shapes);
    value *values = cvp_heap_take(heap, graph->count, sizeof *values);
    if (!shapes || !values)
        return CVP_NO_MEMORY(error, "the values");
    CVP_TRY(cvp_infer_shapes(graph, given, shapes, error));
    for (int i = 0; i < graph->count; i++) {
        const cvp_vertex *v = &graph->vertices[i];
        const bool input = v->node.kind == CVP_NODE_INPUT, output = v->node.kind == CVP_NODE_OUTPUT;
        value *y = &values[i];
        y->batch = shapes[i].batch;
        y->tensor = ref_describe(
            v->rank, v->channels, shapes[i].size, v->type,
            (cvp_storage){.layout = input || output ? v->node.port.layout : CVP_CHANNELS_FIRST});
        y->data = input    ? (void *)inputs[v->slot]
                  : output ? outputs[v->slot]
                           : cvp_heap_take(heap, y->batch * v->channels * y->tensor.pixels,
                                           sizeof(float));
        if (!y->data && !cvp_is_empty(&shapes[i]))
            return input || output
                       ? CVP_INVALID(error, "%s[%d] is NULL", input ? "inputs" : "outputs", v->slot)
                       : CVP_NO_MEMORY(error, "the values");
    }
    for (int i = 0; i < graph->count; i++)
        if (graph->vertices[i].node.kind != CVP_NODE_INPUT && !cvp_is_empty(&shapes[i]))
            CVP_TRY(compute(&graph->vertices[i], shapes, values, &values[i], error));
    return CVP_OK;
}

cvp_status cvp_graph_reference(const cvp_graph *graph, const cvp_shape *shapes,
                               const void *const *inputs, void *const *outputs, cvp_error *error) {
    CVP_REQUIRE(graph, error);
    CVP_REQUIRE(shapes, error);
    CVP_REQUIRE(inputs, error);
    CVP_REQUIRE(outputs, error);
    if (graph->forgot_weights)
        return CVP_INVALID(error, "graph has forgotten its weights");
    cvp_heap heap = {};
    const cvp_status status = compute_all(graph, shapes, inputs, outputs, &heap, error);
    cvp_heap_free(&heap);
    return status;
}
