/* Packing: read the caller's weights 16 output channels at a time, for the algorithm to arrange. */
#include "base/buffers.h"
#include "conv/algorithms/filter.h"
#include "conv/phase.h"
#include "conv/plan.h"
#include "conv/precision.h"
#include "conv/quantized.h"
#include "conv/survey.h"
#include "gemm/operands.h"

#include <stdlib.h>
#include <string.h>

/** The taps of one phase in a gathered block, in the order of a forward convolution. */
static cvp_filter phase_filter(const cvp_layer *layer, const cvp_posed *posed, const float *block,
                               const int64_t first_tap[CVP_AXES]) {
    cvp_filter filter = {.data = block, .in_channels = posed->problem.in_channels};
    ptrdiff_t stride = CVP_BLOCK;
    for (int a = CVP_AXES - 1; a >= 0; a--) {
        const bool phased = layer->desc.transposed && !(a == 2 && posed->rewrite.overlap_adds);
        const cvp_axis *axis = phased ? &posed->axis[a] : &posed->problem.axis[a];
        filter.taps[a] = axis->taps;
        filter.tap_stride[a] = stride;
        if (phased) {
            const int64_t step = cvp_tap_sets(axis);
            filter.taps[a] = cvp_phase_taps(axis, first_tap[a]);
            filter.data += (first_tap[a] + (filter.taps[a] - 1) * step) * stride;
            filter.tap_stride[a] = -step * stride;
        }
        stride *= axis->taps;
    }
    filter.channel_stride = stride;
    return filter;
}

static int64_t block_floats(const cvp_layer *layer) {
    return layer->weight_count / layer->desc.out_channels * CVP_BLOCK;
}

/** Each input channel's RMS weight, less a margin so that balanced inputs do not overflow. */
static void find_balance(const cvp_weights *weights, const cvp_method *method, int64_t set,
                         float *balance, float *scratch) {
    const int64_t outputs = method->packed.weight_channels,
                  inputs = method->posed.problem.in_channels;
    const int64_t taps = cvp_gathered_terms(weights->layer, &method->posed) / inputs;
    const cvp_filter filter = {
        scratch, inputs, {1, 1, taps}, taps * CVP_BLOCK, .tap_stride[2] = CVP_BLOCK};
    for (int64_t channel = 0; channel < outputs; channel += CVP_BLOCK) {
        cvp_gather_filters(weights, &method->posed, set * outputs + channel,
                           cvp_min(CVP_BLOCK, outputs - channel), scratch);
        cvp_add_norms(&filter, balance);
    }
    for (int64_t c = 0; c < inputs; c++)
        if (balance[c] > 0)
            balance[c] = fmaxf(balance[c] / 4 / sqrtf((float)(outputs * taps)), FLT_MIN);
}

static void pack_bias(const cvp_weights *weights, const cvp_packed_layout *layout, const void *bias,
                      float *body) {
    const cvp_conv_desc *desc = &weights->layer->desc;
    if (cvp_is_integer_layer(weights->layer)) {
        for (int64_t set = 0; set < layout->bias_sets; set++)
            memcpy(body + set * layout->channel_sets * layout->bias_floats, bias,
                   (size_t)desc->out_channels * sizeof(int32_t));
        return;
    }
    weights->kernels->load_plane(&(cvp_patch){.data = (void *)bias,
                                              .scratch = body,
                                              .rows = layout->channel_sets,
                                              .pixels = layout->bias_channels,
                                              .row_stride = layout->bias_channels,
                                              .pixel_stride = 1,
                                              .scratch_row_stride = layout->bias_floats,
                                              .type = desc->weight_type});
}

/** Whether the weights are not among those that `method` suits. */
static bool needs_fallback(const cvp_weights *weights, const cvp_method *method, float *scratch) {
    const cvp_problem *problem = &method->posed.problem;
    if (!cvp_is_integer_layer(weights->layer))
        return cvp_needs_direct_sum(weights, &method->posed, scratch);
    return cvp_largest_integer_norm(weights, scratch) * problem->largest_input >
           cvp_exact_up_to(problem, method->algorithm, &method->recipe);
}

static void pack_set(const cvp_weights *weights, const cvp_method *method, int64_t set, char *body,
                     float *scratch) {
    const cvp_packed_layout *packed = &method->packed;
    const cvp_posed *posed = &method->posed;
    float *balance =
        packed->balance_floats ? (float *)(body + cvp_balance_offset(packed, set)) : nullptr;
    if (balance)
        find_balance(weights, method, set, balance, scratch);
    for (int64_t channel = 0; channel < packed->weight_channels; channel += CVP_BLOCK) {
        cvp_gather_filters(weights, posed, set * packed->weight_channels + channel,
                           cvp_min(CVP_BLOCK, packed->weight_channels - channel), scratch);
        int64_t first[CVP_AXES], tap_set = 0;
        for (first[0] = 0; first[0] < packed->tap_sets[0]; first[0]++)
            for (first[1] = 0; first[1] < packed->tap_sets[1]; first[1]++)
                for (first[2] = 0; first[2] < packed->tap_sets[2]; first[2]++) {
                    cvp_filter filter = phase_filter(weights->layer, posed, scratch, first);
                    filter.balance = balance;
                    method->algorithm->pack(&posed->problem, &method->recipe, &filter,
                                            channel / CVP_BLOCK,
                                            body + cvp_weights_offset(packed, set, tap_set++),
                                            scratch + block_floats(weights->layer));
                    if (packed->bias_sets > 1)
                        cvp_compensate(&filter,
                                       cvp_operand_zero(posed->problem.gemm, &posed->problem.src),
                                       cvp_min(CVP_BLOCK, packed->weight_channels - channel),
                                       (uint32_t *)body +
                                           tap_set * packed->channel_sets * packed->bias_floats +
                                           set * packed->bias_channels + channel,
                                       scratch + block_floats(weights->layer));
                }
    }
}

cvp_status cvp_conv_pack(const cvp_conv *conv, const void *weights, const void *bias, void *packed,
                         cvp_error *error) {
    CVP_REQUIRE(conv, error);
    const cvp_layer *layer = &conv->layer;
    const bool integer = cvp_is_integer_layer(layer);
    const size_t element = cvp_type_bytes(layer->desc.weight_type),
                 bias_element = integer ? sizeof(int32_t) : element;
    const cvp_buffer buffers[] = {
        {"packed", packed, conv->packed_bytes, .alignment = sizeof(float), .written = true},
        {"weights", weights, (size_t)layer->weight_count * element, .alignment = element},
        {"bias", bias, bias ? (size_t)layer->desc.out_channels * bias_element : 0,
         .alignment = bias_element}};
    CVP_TRY(cvp_check_buffers(buffers, 3, error));
    const cvp_method *method = conv->method;
    const cvp_weights given = {layer, method->posed.problem.kernels, weights};
    double norm = 0;
    if (!integer)
        CVP_TRY(cvp_measure_weights(&given, &norm, error));
    float *scratch =
        malloc(cvp_as_size((1 + CVP_AXES) * block_floats(layer) * (int64_t)sizeof *scratch));
    if (!scratch)
        return CVP_NO_MEMORY(error, "packing");
    if (conv->methods > 1 && needs_fallback(&given, method, scratch))
        method++;

    const cvp_packed_layout *layout = &method->packed;
    char *body = (char *)memset(packed, 0, conv->packed_bytes) + sizeof(cvp_packed_header);
    if (bias)
        pack_bias(&given, layout, bias, (float *)body);
    for (int64_t set = 0; set < layout->channel_sets; set++)
        pack_set(&given, method, set, body, scratch);
    free(scratch);
    cvp_seal_packed(packed, conv->packed_bytes, method, norm);
    return CVP_OK;
}
