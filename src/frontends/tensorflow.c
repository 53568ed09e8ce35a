#include "frontends/arguments.h"

#include <convpool/tensorflow.h>

#include <inttypes.h>

/* Where a data_format keeps its axes. The batch is first, and the width follows the height. */
typedef struct axis_order {
    int channels, height;
} axis_order;

cvp_tf_conv2d cvp_tf_conv2d_defaults(void) {
    return (cvp_tf_conv2d){.dilations = CVP_INTS(1), .data_format = "NHWC"};
}

/* Strides or dilations. */
static cvp_status read_steps(const char *name, const cvp_ints *list, axis_order order,
                             int64_t *steps, cvp_error *error) {
    if (list->count == 1 || list->count == 2)
        return cvp_read_one_or_list(name, list, 2, 1, steps, error);
    if (list->count != 4)
        return CVP_INVALID(error, "%s has length %zu; must have length 1, 2 or 4", name,
                           list->count);
    CVP_TRY(cvp_check_sizes(name, list->values, 4, 1, error));
    if (list->values[0] != 1 || list->values[order.channels] != 1)
        return CVP_INVALID(error, "%s must be 1 on the batch and channel axes", name);
    steps[0] = list->values[order.height];
    steps[1] = list->values[order.height + 1];
    return CVP_OK;
}

static cvp_status read_explicit_paddings(const cvp_ints *list, axis_order order, cvp_window *window,
                                         cvp_error *error) {
    int64_t pads[8];
    CVP_TRY(cvp_read_list("explicit_paddings", list, 8, 0, pads, error));
    for (size_t axis = 0; axis < 4; axis++) {
        const int64_t before = pads[2 * axis];
        const int64_t after = pads[2 * axis + 1];
        if (axis != 0 && axis != (size_t)order.channels) {
            window->pad_before[axis - order.height] = before;
            window->pad_after[axis - order.height] = after;
        } else if (before != 0 || after != 0) {
            return CVP_INVALID(error, "explicit_paddings must be 0 on the batch and channel axes");
        }
    }
    return CVP_OK;
}

static cvp_status read_padding(const cvp_tf_conv2d *op, axis_order order, cvp_window *window,
                               cvp_error *error) {
    if (cvp_text_is(op->padding, "EXPLICIT"))
        return read_explicit_paddings(&op->explicit_paddings, order, window, error);
    if (cvp_text_is(op->padding, "SAME"))
        window->padding = CVP_PAD_SAME_UPPER;
    else if (!cvp_text_is(op->padding, "VALID"))
        return cvp_refuse_text("padding", op->padding, "SAME, VALID or EXPLICIT", error);
    if (op->explicit_paddings.count != 0)
        return CVP_INVALID(error, "explicit_paddings must be empty unless padding is EXPLICIT");
    return CVP_OK;
}

static cvp_status read_filter(const cvp_ints *filter, cvp_conv_desc *conv, cvp_error *error) {
    CVP_TRY(cvp_check_dims("filter", filter, 4, false, error));
    const int64_t group_inputs = filter->values[2];
    if (conv->in_channels % group_inputs != 0)
        return CVP_INVALID(
            error, "filter.shape[2] is %" PRId64 "; must divide the %" PRId64 " channels of input",
            group_inputs, conv->in_channels);
    conv->groups = conv->in_channels / group_inputs;
    conv->out_channels = filter->values[3];
    if (conv->out_channels % conv->groups != 0)
        return CVP_INVALID(
            error, "filter.shape[3] is %" PRId64 "; must be a multiple of the %" PRId64 " groups",
            conv->out_channels, conv->groups);
    conv->window.kernel[0] = filter->values[0];
    conv->window.kernel[1] = filter->values[1];
    conv->weight_order = CVP_WEIGHTS_IO;
    return CVP_OK;
}

cvp_status cvp_tf_describe_conv2d(const cvp_tf_conv2d *op, cvp_conv_desc *desc, cvp_error *error) {
    CVP_REQUIRE(op, error);
    const bool last = !op->data_format || cvp_text_is(op->data_format, "NHWC");
    if (!last && !cvp_text_is(op->data_format, "NCHW"))
        return cvp_refuse_text("data_format", op->data_format, "NHWC or NCHW", error);
    const axis_order order = {.channels = last ? 3 : 1, .height = last ? 1 : 2};

    CVP_TRY(cvp_check_float_type("type", op->type, error));
    if (op->input.count > 4)
        return CVP_DECLINE(error, "input has rank %zu; merge its batch axes into one",
                           op->input.count);
    CVP_TRY(cvp_check_dims("input", &op->input, 4, true, error));
    cvp_conv_desc conv = cvp_conv_defaults(2);
    conv.type = op->type;
    conv.src.layout = conv.dst.layout = last ? CVP_CHANNELS_LAST : CVP_CHANNELS_FIRST;
    conv.batch = op->input.values[0];
    conv.in_channels = op->input.values[order.channels];
    conv.size[0] = op->input.values[order.height];
    conv.size[1] = op->input.values[order.height + 1];

    CVP_TRY(read_filter(&op->filter, &conv, error));
    CVP_TRY(read_steps("strides", &op->strides, order, conv.window.stride, error));
    CVP_TRY(read_steps("dilations", &op->dilations, order, conv.window.dilation, error));
    CVP_TRY(read_padding(op, order, &conv.window, error));
    return cvp_accept_conv(&conv, "input, filter and padding", desc, error);
}
