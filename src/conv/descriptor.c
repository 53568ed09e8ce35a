#include "conv/descriptor.h"

#include "base/error.h"
#include "conv/quantized.h"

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

enum { LAST_ACTIVATION = CVP_GELU };

cvp_epilogue cvp_activation_epilogue(const cvp_activation *activation, float operand[CVP_BLOCK]) {
    switch (activation->kind) {
    case CVP_IDENTITY: return (cvp_epilogue){0};
    case CVP_RELU: return (cvp_epilogue){.clamps = true, .min = 0, .max = INFINITY};
    case CVP_CLAMP:
        return (cvp_epilogue){.clamps = true, .min = activation->min, .max = activation->max};
    case CVP_LEAKY_RELU:
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            operand[lane] = activation->slope;
        return (cvp_epilogue){.curve = CVP_CURVE_LEAKY, .operand = {operand, 0}};
    case CVP_SIGMOID: return (cvp_epilogue){.curve = CVP_CURVE_SIGMOID};
    case CVP_SILU: return (cvp_epilogue){.curve = CVP_CURVE_SILU};
    case CVP_HARD_SWISH: return (cvp_epilogue){.curve = CVP_CURVE_HARD_SWISH};
    case CVP_GELU: return (cvp_epilogue){.curve = CVP_CURVE_GELU};
    }
    CVP_UNREACHABLE();
}

static cvp_status check_activation(const cvp_activation *activation, cvp_error *error) {
    CVP_TRY(cvp_check_enum("activation.kind", (int)activation->kind, LAST_ACTIVATION, error));
    if (activation->kind == CVP_CLAMP && !(activation->min <= activation->max))
        return CVP_INVALID(error, "activation.min is %g; must be at most activation.max, %g",
                           (double)activation->min, (double)activation->max);
    if (activation->kind == CVP_LEAKY_RELU && !isfinite(activation->slope))
        return CVP_INVALID(error, "activation.slope is not finite");
    return CVP_OK;
}

cvp_status cvp_check_conv(const cvp_conv_desc *desc, cvp_layer *layer, cvp_error *error) {
    CVP_REQUIRE(desc, error);
    const cvp_shape src = {
        desc->rank, desc->batch, desc->in_channels, {desc->size[0], desc->size[1], desc->size[2]}};
    CVP_TRY(cvp_check_shape(&src, "in_channels", error));
    CVP_TRY(check_channels(desc, error));
    CVP_TRY(check_activation(&desc->activation, error));
    CVP_TRY(cvp_check_enum("weight_order", (int)desc->weight_order, CVP_WEIGHTS_IO, error));
    CVP_TRY(cvp_check_enum("precision", (int)desc->precision, CVP_REDUCED_PRECISION, error));
    CVP_TRY(cvp_check_sizes("output_pad", desc->output_pad, desc->rank, 0, error));
    for (int i = 0; i < desc->rank; i++)
        if (desc->output_pad[i] && !desc->transposed)
            return CVP_INVALID(error, "output_pad[%d] must be 0 unless transposed", i);

    CVP_TRY(cvp_resolve_window(&src, &desc->window, desc->transposed ? CVP_TRANSPOSED : CVP_FLOOR,
                               desc->output_pad, layer->axis, error));
    layer->weight_count = cvp_times(desc->out_channels, desc->in_channels / desc->groups);
    for (int a = 0; a < CVP_AXES; a++)
        layer->weight_count = cvp_times(layer->weight_count, layer->axis[a].taps);
    if (layer->weight_count > CVP_MAX_ELEMENTS)
        return CVP_INVALID(error, "kernel and channels make more than 2^48 weights");

    const cvp_shape dst = cvp_output_shape(&src, desc->out_channels, layer->axis);
    CVP_TRY(cvp_describe_tensor("src", &src, desc->type, desc->src, &layer->src, error));
    layer->desc = *desc;
    layer->desc.algorithm = layer->desc.operands = NULL;
    if (!desc->mixed_types)
        layer->desc.dst_type = layer->desc.weight_type = desc->type;
    CVP_TRY(cvp_check_type("dst_type", layer->desc.dst_type, error));
    CVP_TRY(cvp_check_type("weight_type", layer->desc.weight_type, error));
    CVP_TRY(cvp_describe_tensor("dst", &dst, layer->desc.dst_type, desc->dst, &layer->dst, error));
    return cvp_check_quantized(layer, error);
}

cvp_status cvp_conv_infer_shape(const cvp_conv_desc *desc, cvp_shape *shape, cvp_error *error) {
    CVP_REQUIRE(shape, error);
    cvp_layer layer;
    CVP_TRY(cvp_check_conv(desc, &layer, error));
    *shape = layer.dst.shape;
    return CVP_OK;
}
