#include "frontends/arguments.h"

#include <convpool/mindspore.h>

#include <string.h>
#include <strings.h>

enum { RANK = 3, SPATIAL = 2 };

cvp_ms_conv3d cvp_ms_conv3d_defaults(void) {
    return (cvp_ms_conv3d){.stride = CVP_INTS(1),
                           .dilation = CVP_INTS(1),
                           .mode = 1,
                           .pad_mode = "valid",
                           .pad = CVP_INTS(0),
                           .group = 1,
                           .data_format = "NCDHW"};
}

cvp_ms_avg_pool3d cvp_ms_avg_pool3d_defaults(void) {
    return (cvp_ms_avg_pool3d){.kernel_size = CVP_INTS(1),
                               .strides = CVP_INTS(1),
                               .pad_mode = "valid",
                               .pad = CVP_INTS(0),
                               .count_include_pad = true,
                               .data_format = "NCDHW"};
}

static cvp_status check_input(const cvp_ints *x, cvp_type type, const char *data_format,
                              cvp_error *error) {
    if (!cvp_text_is(data_format, "NCDHW"))
        return cvp_refuse_text("data_format", data_format, "NCDHW", error);
    CVP_TRY(cvp_check_float_type("type", type, error));
    return cvp_check_dims("x", x, SPATIAL + RANK, true, error);
}

static cvp_status read_padding(const char *pad_mode, const cvp_ints *pad, cvp_window *window,
                               cvp_error *error) {
    CVP_REQUIRE(pad_mode, error);
    int64_t pads[2 * RANK];
    CVP_TRY(cvp_read_one_or_list("pad", pad, 2 * RANK, 0, pads, error));
    for (size_t axis = 0; axis < RANK; axis++) {
        window->pad_before[axis] = pads[2 * axis];
        window->pad_after[axis] = pads[2 * axis + 1];
    }

    if (strcasecmp(pad_mode, "pad") == 0)
        return CVP_OK;
    if (strcasecmp(pad_mode, "same") == 0)
        window->padding = CVP_PAD_SAME_UPPER;
    else if (strcasecmp(pad_mode, "valid") != 0)
        return cvp_refuse_text("pad_mode", pad_mode, "valid, same or pad", error);
    return cvp_check_zeros("pad", pad, "pad_mode is \"pad\"", error);
}

static cvp_status check_weight(const cvp_ints *weight, const cvp_conv_desc *conv,
                               cvp_error *error) {
    CVP_TRY(cvp_check_group(conv->groups, "x.shape[1]", conv->in_channels, error));
    CVP_TRY(cvp_check_group(conv->groups, "out_channel", conv->out_channels, error));
    CVP_TRY(cvp_check_axis("weight", weight, 0, conv->out_channels, "out_channel", error));
    CVP_TRY(cvp_check_axis("weight", weight, 1, conv->in_channels / conv->groups,
                           "x.shape[1] / group", error));
    for (int axis = 0; axis < RANK; axis++)
        CVP_TRY(cvp_check_axis("weight", weight, SPATIAL + axis, conv->window.kernel[axis],
                               "kernel_size", error));
    return CVP_OK;
}

cvp_status cvp_ms_describe_conv3d(const cvp_ms_conv3d *op, cvp_conv_desc *desc, cvp_error *error) {
    CVP_REQUIRE(op, error);
    CVP_TRY(check_input(&op->x, op->type, op->data_format, error));
    CVP_TRY(cvp_check_dims("weight", &op->weight, SPATIAL + RANK, false, error));
    CVP_TRY(cvp_check_size("out_channel", op->out_channel, 1, error));

    cvp_conv_desc conv = cvp_conv_defaults(RANK);
    conv.type = op->type;
    conv.batch = op->x.values[0];
    conv.in_channels = op->x.values[1];
    conv.out_channels = op->out_channel;
    conv.groups = op->group;
    memcpy(conv.size, op->x.values + SPATIAL, sizeof conv.size);

    cvp_window *window = &conv.window;
    CVP_TRY(cvp_read_one_or_list("kernel_size", &op->kernel_size, RANK, 1, window->kernel, error));
    CVP_TRY(cvp_read_one_or_list("stride", &op->stride, RANK, 1, window->stride, error));
    CVP_TRY(cvp_read_one_or_list("dilation", &op->dilation, RANK, 1, window->dilation, error));
    CVP_TRY(read_padding(op->pad_mode, &op->pad, window, error));
    CVP_TRY(check_weight(&op->weight, &conv, error));
    return cvp_accept_conv(&conv, "x, weight, kernel_size and pad", desc, error);
}

cvp_status cvp_ms_describe_avg_pool3d(const cvp_ms_avg_pool3d *op, cvp_pool_desc *desc,
                                      cvp_error *error) {
    CVP_REQUIRE(op, error);
    CVP_TRY(check_input(&op->x, op->type, op->data_format, error));
    CVP_TRY(cvp_check_size("divisor_override", op->divisor_override, 0, error));

    cvp_pool_desc pool = cvp_pool_defaults(RANK, CVP_POOL_AVERAGE);
    pool.type = op->type;
    pool.batch = op->x.values[0];
    pool.channels = op->x.values[1];
    memcpy(pool.size, op->x.values + SPATIAL, sizeof pool.size);
    pool.ceil_mode = op->ceil_mode;
    pool.count_include_pad = op->count_include_pad;
    pool.divisor_override = op->divisor_override;

    cvp_window *window = &pool.window;
    CVP_TRY(cvp_read_one_or_list("kernel_size", &op->kernel_size, RANK, 1, window->kernel, error));
    CVP_TRY(cvp_read_one_or_list("strides", &op->strides, RANK, 1, window->stride, error));
    CVP_TRY(read_padding(op->pad_mode, &op->pad, window, error));
    return cvp_accept_pool(&pool, "x, kernel_size and pad", desc, error);
}
