#include "base/geometry.h"
#include "frontends/arguments.h"
#include "layout/quantization.h"

#include <convpool/onnx.h>

#include <inttypes.h>
#include <string.h>

/* Shapes hold two sizes before the spatial ones. */
enum { SPATIAL = 2 };

cvp_onnx_node cvp_onnx_defaults(const char *op_type) {
    return (cvp_onnx_node){
        .op_type = op_type, .elem_type = CVP_ONNX_FLOAT, .auto_pad = "NOTSET", .group = 1};
}

enum { FLOATS = 1, BYTES = 2 };

static cvp_status read_type(const char *name, int given, int kinds, cvp_type *type,
                            cvp_error *error) {
    if (given < 1)
        return CVP_INVALID(error, "%s is %d; must be a TensorProto.DataType", name, given);
    for (*type = 0; *type < CVP_I32; ++*type)
        if (cvp_traits(*type).onnx == given && kinds & (cvp_is_quantized(*type) ? BYTES : FLOATS))
            return CVP_OK;
    return CVP_DECLINE(error, "%s is %d; this operator is computed only for %s%s%s", name, given,
                       kinds & FLOATS ? "FLOAT (1), FLOAT16 (10), BFLOAT16 (16)" : "",
                       kinds == (FLOATS | BYTES) ? ", " : "",
                       kinds & BYTES ? "UINT8 (2), INT8 (3)" : "");
}

static cvp_status read_input(const cvp_onnx_node *node, int kinds, cvp_shape *x, cvp_type *type,
                             cvp_error *error) {
    CVP_TRY(read_type("elem_type", node->elem_type, kinds, type, error));
    if (node->x.count <= SPATIAL)
        return CVP_INVALID(error, "X has rank %zu; must have at least rank 3", node->x.count);
    if (node->x.count > SPATIAL + CVP_MAX_RANK)
        return CVP_DECLINE(error, "X has rank %zu; only ranks 3 to 5 are computed", node->x.count);
    CVP_TRY(cvp_check_dims("X", &node->x, (int)node->x.count, true, error));

    *x = (cvp_shape){.rank = (int)node->x.count - SPATIAL,
                     .batch = node->x.values[0],
                     .channels = node->x.values[1]};
    memcpy(x->size, node->x.values + SPATIAL, (size_t)x->rank * sizeof *x->size);
    return CVP_OK;
}

/* An absent attribute leaves `values` as they are. */
static cvp_status read_attribute(const char *name, const cvp_ints *list, int count, int64_t least,
                                 int64_t *values, cvp_error *error) {
    return list->count == 0 ? CVP_OK : cvp_read_list(name, list, count, least, values, error);
}

/* All of the window but its kernel. */
static cvp_status read_window(const cvp_onnx_node *node, int rank, cvp_window *window,
                              cvp_error *error) {
    int64_t pads[2 * CVP_MAX_RANK] = {};
    CVP_TRY(read_attribute("strides", &node->strides, rank, 1, window->stride, error));
    CVP_TRY(read_attribute("dilations", &node->dilations, rank, 1, window->dilation, error));
    CVP_TRY(read_attribute("pads", &node->pads, 2 * rank, 0, pads, error));
    for (int axis = 0; axis < rank; axis++) {
        window->pad_before[axis] = pads[axis];
        window->pad_after[axis] = pads[rank + axis];
    }

    /* Some exporters write an empty string for the default. */
    if (cvp_text_is(node->auto_pad, "NOTSET") || cvp_text_is(node->auto_pad, ""))
        return CVP_OK;
    if (cvp_text_is(node->auto_pad, "SAME_UPPER"))
        window->padding = CVP_PAD_SAME_UPPER;
    else if (cvp_text_is(node->auto_pad, "SAME_LOWER"))
        window->padding = CVP_PAD_SAME_LOWER;
    else if (!cvp_text_is(node->auto_pad, "VALID"))
        return cvp_refuse_text("auto_pad", node->auto_pad,
                               "NOTSET, SAME_UPPER, SAME_LOWER or VALID", error);
    return cvp_check_zeros("pads", &node->pads, "auto_pad is NOTSET", error);
}

static cvp_status read_channels(const cvp_onnx_node *node, cvp_conv_desc *conv, cvp_error *error) {
    const cvp_ints *w = &node->w;
    CVP_TRY(cvp_check_group(node->group, "X.shape[1]", conv->in_channels, error));
    conv->groups = node->group;
    if (conv->transposed) {
        CVP_TRY(cvp_check_axis("W", w, 0, conv->in_channels, "X.shape[1]", error));
        if (w->values[1] > CVP_MAX_SIZE / node->group)
            return CVP_INVALID(error, "W.shape[1] * group must be at most 2^40");
        conv->out_channels = w->values[1] * node->group;
    } else {
        CVP_TRY(cvp_check_axis("W", w, 1, conv->in_channels / node->group, "X.shape[1] / group",
                               error));
        CVP_TRY(cvp_check_group(node->group, "W.shape[0]", w->values[0], error));
        conv->out_channels = w->values[0];
    }
    if (node->b.count == 0)
        return CVP_OK;
    CVP_TRY(cvp_check_dims("B", &node->b, 1, false, error));
    return cvp_check_axis("B", &node->b, 0, conv->out_channels, "the output channels of W", error);
}

static cvp_status read_kernel(const cvp_onnx_node *node, int rank, int64_t *kernel,
                              cvp_error *error) {
    memcpy(kernel, node->w.values + SPATIAL, (size_t)rank * sizeof *kernel);
    CVP_TRY(read_attribute("kernel_shape", &node->kernel_shape, rank, 1, kernel, error));
    for (int axis = 0; axis < rank; axis++)
        CVP_TRY(cvp_check_axis("W", &node->w, SPATIAL + axis, kernel[axis], "kernel_shape", error));
    return CVP_OK;
}

static const char CONV_ARGUMENTS[] = "X, W and their attributes";

/*
 * ConvTranspose's output_shape replaces the pads. They trim a larger unpadded output, on the side
 * that auto_pad prefers; a smaller one grows at its end.
 */
static cvp_status fit_output_shape(const cvp_onnx_node *node, cvp_conv_desc *conv,
                                   cvp_error *error) {
    cvp_window *window = &conv->window;
    const cvp_padding padding = window->padding;
    int64_t wanted[CVP_MAX_RANK];
    CVP_TRY(cvp_read_list("output_shape", &node->output_shape, conv->rank, 1, wanted, error));

    window->padding = CVP_PAD_EXPLICIT;
    memset(window->pad_before, 0, sizeof window->pad_before);
    memset(window->pad_after, 0, sizeof window->pad_after);
    cvp_shape unpadded;
    CVP_TRY(cvp_translated_shape(conv, CONV_ARGUMENTS, &unpadded, error));

    for (int axis = 0; axis < conv->rank; axis++) {
        const int64_t excess = unpadded.size[axis] - wanted[axis];
        if (excess < 0) {
            conv->output_pad[axis] -= excess;
            continue;
        }
        window->pad_before[axis] = cvp_share_before(padding, excess);
        window->pad_after[axis] = excess - window->pad_before[axis];
    }
    return CVP_OK;
}

static cvp_status check_per_channel(const char *name, const void *values, int64_t count,
                                    const cvp_conv_desc *conv, cvp_error *error) {
    if (count != 1 && count != conv->out_channels)
        return CVP_INVALID(error, "%s has %" PRId64 " values; must have 1, or W.shape[0]", name,
                           count);
    return values ? CVP_OK : CVP_INVALID(error, "%s is NULL", name);
}

/** For ConvInteger, and if `scaled` for QLinearConv. */
static cvp_status read_quantization(const cvp_onnx_node *node, bool scaled, cvp_conv_desc *conv,
                                    cvp_error *error) {
    conv->mixed_types = true;
    conv->dst_type = CVP_I32;
    CVP_TRY(read_type("w_type", node->w_type ? node->w_type : node->elem_type, BYTES,
                      &conv->weight_type, error));
    CVP_TRY(cvp_check_zero_point("x_zero_point", node->x_zero_point, conv->type, error));
    if (node->w_zero_point_count)
        CVP_TRY(check_per_channel("w_zero_point", node->w_zero_point, node->w_zero_point_count,
                                  conv, error));
    conv->src.zero_point = node->x_zero_point;
    conv->weight_zero_points = node->w_zero_point;
    conv->weight_zero_point_count = node->w_zero_point_count;
    if (!scaled)
        return node->b.count ? CVP_INVALID(error, "B is given, but ConvInteger has none") : CVP_OK;

    CVP_TRY(read_type("y_type", node->y_type ? node->y_type : node->elem_type, BYTES,
                      &conv->dst_type, error));
    CVP_TRY(cvp_check_scale("x_scale", node->x_scale, error));
    CVP_TRY(cvp_check_scale("y_scale", node->y_scale, error));
    CVP_TRY(cvp_check_zero_point("y_zero_point", node->y_zero_point, conv->dst_type, error));
    CVP_TRY(check_per_channel("w_scale", node->w_scale, node->w_scale_count, conv, error));
    for (int64_t c = 0; c < node->w_scale_count; c++)
        CVP_TRY(cvp_check_scale("w_scale", node->w_scale[c], error));
    conv->src.scale = node->x_scale;
    conv->dst.scale = node->y_scale;
    conv->dst.zero_point = node->y_zero_point;
    conv->weight_scales = node->w_scale;
    conv->weight_scale_count = node->w_scale_count;
    return CVP_OK;
}

cvp_status cvp_onnx_describe_conv(const cvp_onnx_node *node, cvp_conv_desc *desc,
                                  cvp_error *error) {
    CVP_REQUIRE(node, error);
    const bool transposed = cvp_text_is(node->op_type, "ConvTranspose");
    const bool scaled = cvp_text_is(node->op_type, "QLinearConv"),
               integer = scaled || cvp_text_is(node->op_type, "ConvInteger");
    if (!transposed && !integer && !cvp_text_is(node->op_type, "Conv"))
        return cvp_refuse_text("op_type", node->op_type,
                               "Conv, ConvTranspose, QLinearConv or ConvInteger", error);

    cvp_shape x;
    cvp_type type;
    CVP_TRY(read_input(node, integer ? BYTES : FLOATS, &x, &type, error));
    cvp_conv_desc conv = cvp_conv_defaults(x.rank);
    conv.type = type;
    conv.transposed = transposed;
    conv.batch = x.batch;
    conv.in_channels = x.channels;
    memcpy(conv.size, x.size, sizeof x.size);

    CVP_TRY(cvp_check_dims("W", &node->w, SPATIAL + x.rank, false, error));
    CVP_TRY(read_channels(node, &conv, error));
    CVP_TRY(read_kernel(node, x.rank, conv.window.kernel, error));
    CVP_TRY(read_window(node, x.rank, &conv.window, error));
    if (integer)
        CVP_TRY(read_quantization(node, scaled, &conv, error));
    if (transposed) {
        CVP_TRY(read_attribute("output_padding", &node->output_padding, x.rank, 0, conv.output_pad,
                               error));
        if (node->output_shape.count != 0)
            CVP_TRY(fit_output_shape(node, &conv, error));
    }
    return cvp_accept_conv(&conv, CONV_ARGUMENTS, desc, error);
}

static cvp_status read_pool_window(const cvp_onnx_node *node, cvp_pool_desc *pool,
                                   cvp_error *error) {
    CVP_TRY(cvp_read_list("kernel_shape", &node->kernel_shape, pool->rank, 1, pool->window.kernel,
                          error));
    CVP_TRY(read_window(node, pool->rank, &pool->window, error));
    pool->ceil_mode = node->ceil_mode != 0;
    pool->count_include_pad = pool->kind == CVP_POOL_AVERAGE && node->count_include_pad != 0;
    return CVP_OK;
}

cvp_status cvp_onnx_describe_pool(const cvp_onnx_node *node, cvp_pool_desc *desc,
                                  cvp_error *error) {
    CVP_REQUIRE(node, error);
    const char *op = node->op_type;
    const bool global = cvp_text_is(op, "GlobalAveragePool") || cvp_text_is(op, "GlobalMaxPool");
    const bool max = cvp_text_is(op, "MaxPool") || cvp_text_is(op, "GlobalMaxPool");
    if (!global && !max && !cvp_text_is(op, "AveragePool"))
        return cvp_refuse_text("op_type", op,
                               "AveragePool, MaxPool, GlobalAveragePool or GlobalMaxPool", error);
    if (node->indices)
        return CVP_DECLINE(error, "the output Indices is not computed");

    cvp_shape x;
    cvp_type type;
    CVP_TRY(read_input(node, max && !global ? FLOATS | BYTES : FLOATS, &x, &type, error));
    cvp_pool_desc pool = cvp_pool_defaults(x.rank, max ? CVP_POOL_MAX : CVP_POOL_AVERAGE);
    pool.type = type;
    pool.src.scale = pool.dst.scale = 1;
    pool.batch = x.batch;
    pool.channels = x.channels;
    memcpy(pool.size, x.size, sizeof x.size);
    pool.adaptive = global;
    if (!global)
        CVP_TRY(read_pool_window(node, &pool, error));
    return cvp_accept_pool(&pool, global ? "X" : "X, kernel_shape and pads", desc, error);
}
