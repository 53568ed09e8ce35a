/* Defaults and checks of a convolution's descriptor. */
#include "conv/plan.h"
#include "core/error.h"

#include <inttypes.h>
#include <math.h>

cvp_conv_desc cvp_conv_defaults(int rank) {
    return (cvp_conv_desc){.rank = rank, .batch = 1, .groups = 1, .window = cvp_unit_window()};
}

static cvp_status check_channels(const cvp_conv_desc *desc, cvp_error *error) {
    CVP_TRY(cvp_check_size("out_channels", desc->out_channels, 1, error));
    CVP_TRY(cvp_check_size("groups", desc->groups, 1, error));
    if (desc->in_channels % desc->groups || desc->out_channels % desc->groups)
        return CVP_INVALID(error,
                           "groups is %" PRId64 "; must divide in_channels (%" PRId64
                           ") and out_channels (%" PRId64 ")",
                           desc->groups, desc->in_channels, desc->out_channels);
    return CVP_OK;
}

static cvp_status check_activation(const cvp_activation *activation, cvp_error *error) {
    CVP_TRY(cvp_check_enum("activation.kind", (int)activation->kind, CVP_GELU, error));
    if (activation->kind == CVP_CLAMP && !(activation->min <= activation->max))
        return CVP_INVALID(error, "activation.min is %g; must be at most activation.max, %g",
                           (double)activation->min, (double)activation->max);
    if (activation->kind == CVP_LEAKY_RELU && !isfinite(activation->slope))
        return CVP_INVALID(error, "activation.slope is not finite");
    return CVP_OK;
}

cvp_status cvp_check_conv(const cvp_conv_desc *desc, cvp_conv_shapes *shapes, cvp_error *error) {
    CVP_REQUIRE(desc, error);
    const cvp_shape src = {
        desc->rank, desc->batch, desc->in_channels, {desc->size[0], desc->size[1], desc->size[2]}};
    CVP_TRY(cvp_check_shape(&src, "in_channels", error));
    CVP_TRY(check_channels(desc, error));
    CVP_TRY(check_activation(&desc->activation, error));
    CVP_TRY(cvp_check_enum("weight_order", (int)desc->weight_order, CVP_WEIGHTS_IO, error));
    CVP_TRY(cvp_check_sizes("output_pad", desc->output_pad, desc->rank, 0, error));
    for (int i = 0; i < desc->rank; i++)
        if (desc->output_pad[i] && !desc->transposed)
            return CVP_INVALID(error, "output_pad[%d] must be 0 unless transposed", i);

    CVP_TRY(cvp_resolve_window(&src, &desc->window, desc->transposed ? CVP_TRANSPOSED : CVP_FLOOR,
                               desc->output_pad, shapes->axis, error));
    shapes->weight_count = cvp_times(desc->out_channels, desc->in_channels / desc->groups);
    for (int a = 0; a < CVP_AXES; a++)
        shapes->weight_count = cvp_times(shapes->weight_count, shapes->axis[a].taps);
    if (shapes->weight_count > CVP_MAX_ELEMENTS)
        return CVP_INVALID(error, "kernel and channels make more than 2^48 weights");

    const cvp_shape dst = cvp_output_shape(&src, desc->out_channels, shapes->axis);
    CVP_TRY(cvp_describe_tensor("src", &src, desc->type, desc->src, &shapes->src, error));
    return cvp_describe_tensor("dst", &dst, desc->type, desc->dst, &shapes->dst, error);
}

cvp_status cvp_conv_infer_shape(const cvp_conv_desc *desc, cvp_shape *shape, cvp_error *error) {
    CVP_REQUIRE(shape, error);
    cvp_conv_shapes shapes;
    CVP_TRY(cvp_check_conv(desc, &shapes, error));
    *shape = shapes.dst.shape;
    return CVP_OK;
}
