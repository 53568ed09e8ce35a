#include "conv/descriptor.h"

#include "base/error.h"
#include "conv/quantized.h"

#include <inttypes.h>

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

cvp_status cvp_check_conv(const cvp_conv_desc *desc, cvp_layer *layer, cvp_error *error) {
    CVP_REQUIRE(desc, error);
    const cvp_shape src = {
        desc->rank, desc->batch, desc->in_channels, {desc->size[0], desc->size[1], desc->size[2]}};
    CVP_TRY(cvp_check_shape(&src, "in_channels", error));
    CVP_TRY(check_channels(desc, error));
    CVP_TRY(cvp_check_activation(&desc->activation, desc->out_channels, error));
    CVP_TRY(cvp_check_enum("border", (int)desc->border, CVP_BORDER_WRAP, error));
    if (desc->border != CVP_BORDER_ZERO && desc->transposed)
        return CVP_INVALID(error, "border must be CVP_BORDER_ZERO if transposed");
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
    CVP_TRY(cvp_check_addressable("weights", layer->weight_count * (int64_t)sizeof(float), error));

    int64_t padded = desc->in_channels, plain = padded;
    for (int a = 0; a < CVP_AXES && desc->border != CVP_BORDER_ZERO; a++) {
        padded = cvp_times(padded, cvp_span(&layer->axis[a], layer->axis[a].out));
        plain = cvp_times(plain, layer->axis[a].in);
    }
    if (padded > INT64_C(1) << 28 && padded / 8 > plain)
        return CVP_INVALID(error,
                           "border would pad an image to over 2^28 elements and 8 times its own");

    const cvp_shape dst = cvp_output_shape(&src, desc->out_channels, layer->axis);
    CVP_TRY(cvp_describe_tensor("src", &src, desc->type, desc->src, &layer->src, error));
    layer->desc = *desc;
    layer->desc.algorithm = layer->desc.operands = nullptr;
    if (!desc->mixed_types)
        layer->desc.dst_type = layer->desc.weight_type = desc->type;
    CVP_TRY(cvp_check_type("dst_type", layer->desc.dst_type, error));
    CVP_TRY(cvp_check_type("weight_type", layer->desc.weight_type, error));
    CVP_TRY(cvp_describe_tensor("dst", &dst, layer->desc.dst_type, desc->dst, &layer->dst, error));
    return cvp_check_quantized(layer, error);
}

bool cvp_has_border(const cvp_layer *layer) {
    for (int a = 0; a < CVP_AXES && layer->desc.border != CVP_BORDER_ZERO; a++)
        if (layer->axis[a].pad > 0 || layer->axis[a].pad_after > 0)
            return true;
    return false;
}

cvp_status cvp_conv_infer_shape(const cvp_conv_desc *desc, cvp_shape *shape, cvp_error *error) {
    CVP_REQUIRE(shape, error);
    cvp_layer layer;
    CVP_TRY(cvp_check_conv(desc, &layer, error));
    *shape = layer.dst.shape;
    return CVP_OK;
}
