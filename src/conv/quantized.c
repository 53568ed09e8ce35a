#include "conv/quantized.h"

#include "layout/quantization.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/** A curve needs real values. Otherwise one multiplier goes straight to the destination's steps. */
static bool counts_in_steps(const cvp_conv_desc *desc) {
    return cvp_is_quantized(desc->dst_type) && !cvp_has_curve(&desc->activation);
}

static float in_units(const cvp_conv_desc *desc, float real) {
    return counts_in_steps(desc) ? real / desc->dst.scale : real;
}

static float multiplier(const cvp_conv_desc *desc, int64_t channel) {
    return in_units(desc, desc->src.scale * desc->weight_scales[channel]);
}

static cvp_status check_list(const char *name, const void *values, int64_t count,
                             int64_t out_channels, cvp_error *error) {
    if (count != 1 && count != out_channels)
        return CVP_INVALID(error, "%s_count is %" PRId64 "; must be 1 or out_channels, %" PRId64,
                           name, count, out_channels);
    return values ? CVP_OK : CVP_INVALID(error, "%ss is NULL", name);
}

static cvp_status check_scales(const cvp_conv_desc *desc, cvp_error *error) {
    CVP_TRY(check_list("weight_scale", desc->weight_scales, desc->weight_scale_count,
                       desc->out_channels, error));
    for (int64_t c = 0; c < desc->weight_scale_count; c++) {
        if (desc->weight_scales[c] > 0 && isfinite(multiplier(desc, c)))
            continue;
        char name[48];
        (void)snprintf(name, sizeof name, "weight_scales[%" PRId64 "]", c);
        CVP_TRY(cvp_check_scale(name, desc->weight_scales[c], error));
        return CVP_INVALID(error, "src.scale * %s / dst.scale is too large for float32", name);
    }
    if (!desc->residual || !cvp_is_quantized(desc->dst_type))
        return CVP_OK;
    CVP_TRY(cvp_check_scale("residual_scale", desc->residual_scale, error));
    if (!(in_units(desc, desc->residual_scale) < FLT_MAX / UINT8_MAX))
        return CVP_INVALID(error, "residual_scale / dst.scale is too large for float32");
    return cvp_check_zero_point("residual_zero_point", desc->residual_zero_point, desc->dst_type,
                                error);
}

static cvp_status check_types(const cvp_layer *layer, cvp_error *error) {
    const cvp_conv_desc *desc = &layer->desc;
    const bool integer = cvp_is_integer_layer(layer);
    const char *name = cvp_traits(desc->type).name;
    if (desc->type == CVP_I32)
        return CVP_DECLINE(error, "type is int32, which only a destination can be");
    if (cvp_is_quantized(desc->weight_type) != integer || desc->weight_type == CVP_I32)
        return CVP_DECLINE(error, "weight_type is %s, which does not go with a source of %s",
                           cvp_traits(desc->weight_type).name, name);
    if (cvp_traits(desc->dst_type).integer != integer && desc->dst_type != CVP_F32)
        return CVP_DECLINE(error, "dst_type is %s, which does not go with a source of %s",
                           cvp_traits(desc->dst_type).name, name);
    if (desc->dst_type == CVP_I32 && (desc->residual || desc->activation.kind != CVP_IDENTITY))
        return CVP_INVALID(error, "%s needs a destination with a scale, and int32 has none",
                           desc->residual ? "residual" : "activation");
    return CVP_OK;
}

cvp_status cvp_check_quantized(const cvp_layer *layer, cvp_error *error) {
    const cvp_conv_desc *desc = &layer->desc;
    CVP_TRY(check_types(layer, error));
    if (!cvp_is_integer_layer(layer))
        return CVP_OK;
    const bool scaled = desc->dst_type != CVP_I32;
    CVP_TRY(cvp_check_quantization(&layer->src, &layer->dst, scaled, error));
    if (desc->weight_zero_point_count)
        CVP_TRY(check_list("weight_zero_point", desc->weight_zero_points,
                           desc->weight_zero_point_count, desc->out_channels, error));
    return scaled ? check_scales(desc, error) : CVP_OK;
}

int cvp_weight_zero_point(const cvp_conv_desc *desc, int64_t channel) {
    if (desc->weight_zero_point_count == 0)
        return 0;
    const int64_t at = desc->weight_zero_point_count > 1 ? channel : 0;
    return desc->weight_type == CVP_I8 ? ((const int8_t *)desc->weight_zero_points)[at]
                                       : ((const uint8_t *)desc->weight_zero_points)[at];
}

static int largest_distance(cvp_type type, int zero) {
    return (int)cvp_max(zero - cvp_traits(type).least, cvp_traits(type).most - zero);
}

int cvp_largest_input(const cvp_layer *layer) {
    return largest_distance(layer->desc.type, layer->desc.src.zero_point);
}

int cvp_largest_weight(const cvp_layer *layer) {
    const cvp_conv_desc *desc = &layer->desc;
    int64_t largest = 0;
    for (int64_t c = 0; c < cvp_max(desc->weight_zero_point_count, 1); c++)
        largest =
            cvp_max(largest, largest_distance(desc->weight_type, cvp_weight_zero_point(desc, c)));
    return (int)largest;
}

bool cvp_has_symmetric_weights(const cvp_layer *layer) {
    const cvp_conv_desc *desc = &layer->desc;
    for (int64_t c = 0; c < cvp_max(desc->weight_zero_point_count, 1); c++)
        if (cvp_traits(desc->weight_type).least - cvp_weight_zero_point(desc, c) != INT8_MIN)
            return false;
    return true;
}

static int64_t count_scales(const cvp_conv_desc *desc) {
    return desc->dst_type == CVP_I32 ? 0 : desc->weight_scale_count;
}

size_t cvp_scale_bytes(const cvp_layer *layer) {
    const cvp_conv_desc *desc = &layer->desc;
    if (!cvp_is_integer_layer(layer))
        return 0;
    return (size_t)(2 * count_scales(desc) + CVP_BLOCK) * sizeof(float) +
           (size_t)desc->weight_zero_point_count;
}

void cvp_keep_scales(cvp_layer *layer, float *room) {
    cvp_conv_desc *desc = &layer->desc;
    const int64_t count = count_scales(desc);
    /* The block after the last serves as its padding, and one scale for all channels. */
    for (int64_t c = 0; c < count + CVP_BLOCK; c++)
        *room++ = count ? multiplier(desc, cvp_min(c, count - 1)) : 0;
    if (count)
        desc->weight_scales = memcpy(room, desc->weight_scales, (size_t)count * sizeof *room);
    if (desc->weight_zero_point_count)
        desc->weight_zero_points =
            memcpy(room + count, desc->weight_zero_points, (size_t)desc->weight_zero_point_count);
}

cvp_requantization cvp_requantize_layer(const cvp_layer *layer, const float *multipliers,
                                        cvp_epilogue *epilogue) {
    const cvp_conv_desc *desc = &layer->desc;
    cvp_requantization q = cvp_saturate_to(&layer->dst);
    q.scales = (cvp_channel_operand){multipliers, count_scales(desc) > 1};
    if (!cvp_is_quantized(desc->dst_type))
        return q;
    if (desc->residual) {
        q.residual_scale = in_units(desc, desc->residual_scale);
        q.residual_zero = desc->residual_zero_point;
    }
    q.divisor = counts_in_steps(desc) ? 0 : desc->dst.scale;
    if (epilogue->clamps) {
        const float least = q.least, most = q.most;
        q.least = fminf(fmaxf(in_units(desc, epilogue->min), least), most);
        q.most = fminf(fmaxf(in_units(desc, epilogue->max), least), most);
        epilogue->clamps = false;
    }
    return q;
}
