/* The shape of each value, for given inputs. */
#include "graph/graph.h"
#include "layout/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

cvp_conv_desc cvp_node_conv(const cvp_conv_node *node, const cvp_shape *shape, cvp_type type) {
    cvp_conv_desc desc = node->desc;
    if (!desc.mixed_types)
        desc.dst_type = desc.weight_type = desc.type;
    desc.mixed_types = true;
    desc.type = type;
    desc.dst_type = cvp_is_quantized(type) ? desc.dst_type : CVP_F32;
    desc.batch = shape->batch;
    memcpy(desc.size, shape->size, sizeof desc.size);
    desc.src = (cvp_storage){.scale = desc.src.scale, .zero_point = desc.src.zero_point};
    desc.dst = (cvp_storage){.scale = desc.dst.scale, .zero_point = desc.dst.zero_point};
    desc.residual = false;
    desc.isa = CVP_ISA_AUTO;
    desc.precision = CVP_FULL_PRECISION;
    desc.activation = (cvp_activation){};
    desc.algorithm = desc.operands = nullptr;
    memset(desc.tile, 0, sizeof desc.tile);
    return desc;
}

/** By how much a window is longer than its padded input. */
static int64_t overhang(const cvp_pool_desc *pool, int i, int64_t size) {
    const cvp_window *w = &pool->window;
    if (pool->adaptive || w->padding != CVP_PAD_EXPLICIT)
        return 0;
    return cvp_max(
        (w->kernel[i] - 1) * w->dilation[i] + 1 - w->pad_before[i] - size - w->pad_after[i], 0);
}

cvp_pool_desc cvp_node_pool(const cvp_pool_desc *node, const cvp_shape *shape, cvp_type type) {
    cvp_pool_desc desc = *node;
    desc.batch = shape->batch;
    desc.channels = shape->channels;
    memcpy(desc.size, shape->size, sizeof desc.size);
    desc.mixed_types = true;
    desc.type = type;
    desc.dst_type = cvp_is_quantized(type) ? type : CVP_F32;
    desc.src = desc.dst = (cvp_storage){.scale = 1};
    /* What hangs over becomes padding, which must not count. */
    int64_t taps = 1, added = 0;
    for (int i = 0; i < desc.rank && !desc.ceil_mode && !desc.adaptive; i++) {
        const int64_t over = overhang(node, i, desc.size[i]);
        desc.window.pad_after[i] += over;
        taps = cvp_times(taps, desc.window.kernel[i] - cvp_ceil_div(over, desc.window.dilation[i]));
        added += over;
    }
    if (added && desc.count_include_pad && !desc.divisor_override)
        desc.divisor_override = taps;
    return desc;
}

static cvp_status infer_pool(const cvp_pool_desc *node, cvp_type type, cvp_shape *shape,
                             cvp_error *error) {
    cvp_shape fitting = *shape;
    bool vanishes[CVP_MAX_RANK] = {};
    for (int i = 0; i < shape->rank; i++) {
        vanishes[i] =
            !node->adaptive && overhang(node, i, shape->size[i]) >= node->window.stride[i];
        fitting.size[i] += vanishes[i] ? overhang(node, i, shape->size[i]) : 0;
    }
    const cvp_pool_desc desc = cvp_node_pool(node, &fitting, type);
    CVP_TRY(cvp_pool_infer_shape(&desc, shape, error));
    for (int i = 0; i < CVP_MAX_RANK; i++)
        shape->size[i] *= !vanishes[i];
    return CVP_OK;
}

/** Entry -1 is the batch. */
static int64_t *extent(cvp_shape *shape, int i) { return i < 0 ? &shape->batch : &shape->size[i]; }

static cvp_status join(cvp_shape *shape, cvp_shape other, bool broadcasts, cvp_error *error) {
    for (int i = -1; i < shape->rank; i++) {
        int64_t *ours = extent(shape, i);
        const int64_t theirs = *extent(&other, i);
        if (*ours != theirs && !(broadcasts && (*ours == 1 || theirs == 1)))
            return CVP_INVALID(error, "its inputs have a %s of %" PRId64 " and of %" PRId64,
                               i < 0 ? "batch" : "size", *ours, theirs);
        *ours = *ours == 1 ? theirs : *ours;
    }
    return CVP_OK;
}

static int64_t resized(const cvp_node *node, int i, int64_t size) {
    switch (node->kind) {
    case CVP_NODE_RESIZE:
        return node->resize.size[i] ? node->resize.size[i]
                                    : (int64_t)fminf((float)size * node->resize.factor[i], 0x1p60F);
    case CVP_NODE_PAD: return node->pad.before[i] + size + node->pad.after[i];
    case CVP_NODE_DEPTH_TO_SPACE: return cvp_times(size, node->depth_to_space.block);
    default: return size;
    }
}

static cvp_status infer(const cvp_graph *graph, int index, cvp_shape *shapes, cvp_error *error) {
    const cvp_vertex *v = &graph->vertices[index];
    const cvp_node *node = &v->node;
    const cvp_type type = graph->vertices[node->inputs[0]].type;
    cvp_shape *shape = &shapes[index];
    *shape = shapes[node->inputs[0]];
    if (node->kind == CVP_NODE_POOL)
        return infer_pool(&node->pool, type, shape, error);
    if (node->kind == CVP_NODE_CONV) {
        if (node->input_count > 1 &&
            !cvp_same_shape(&shapes[node->inputs[1]], &(cvp_shape){0, 1, 1, {1, 1, 1}}))
            return CVP_INVALID(error, "its zero point must be a single element");
        const cvp_conv_desc desc = cvp_node_conv(&node->conv, shape, type);
        return cvp_conv_infer_shape(&desc, shape, error);
    }
    shape->channels = v->channels;
    for (int i = 1; i < node->input_count; i++)
        CVP_TRY(join(shape, shapes[node->inputs[i]], node->kind != CVP_NODE_CONCAT, error));
    for (int i = 0; i < shape->rank; i++)
        shape->size[i] = resized(node, i, shape->size[i]);
    const bool fills = node->kind == CVP_NODE_PAD && node->pad.border == CVP_BORDER_ZERO;
    if (cvp_is_empty(&shapes[node->inputs[0]]) && !cvp_is_empty(shape) && !fills)
        return CVP_INVALID(error, "its input has a size of 0");
    return CVP_OK;
}

static cvp_status read_input(const cvp_vertex *v, const cvp_shape *given, cvp_shape *shape,
                             cvp_error *error) {
    if (given->rank != v->rank || given->channels != v->channels)
        return CVP_INVALID(
            error, "shapes[%d] has rank %d and %" PRId64 " channels; must have %d and %" PRId64,
            v->slot, given->rank, given->channels, v->rank, v->channels);
    *shape = *given;
    CVP_TRY(cvp_check_size("batch", shape->batch, 0, error));
    return cvp_check_sizes("size", shape->size, shape->rank, 0, error);
}

cvp_status cvp_infer_shapes(const cvp_graph *graph, const cvp_shape *inputs, cvp_shape *shapes,
                            cvp_error *error) {
    for (int i = 0; i < graph->count; i++) {
        const cvp_vertex *v = &graph->vertices[i];
        cvp_error cause;
        size_t bytes;
        cvp_status status = v->node.kind == CVP_NODE_INPUT
                                ? read_input(v, &inputs[v->slot], &shapes[i], &cause)
                                : infer(graph, i, shapes, &cause);
        if (status == CVP_OK && !cvp_is_empty(&shapes[i]))
            status = cvp_tensor_bytes(&shapes[i], v->type, (cvp_storage){.layout = CVP_BLOCKED},
                                      &bytes, &cause);
        if (status != CVP_OK) {
            cvp_explain(error, "at these shapes, in node %d: %.200s", i, cause.message);
            return status;
        }
    }
    return CVP_OK;
}
