/* Packing: read the caller's weights 16 output channels at a time, for the algorithm to arrange. */
#include "conv/phase.h"
#include "conv/plan.h"
#include "core/buffers.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/** Raise this whenever any algorithm's packed order changes. */
enum { PACKED_VERSION = 1 };

/** FNV-1a. */
static uint64_t hash(uint64_t state, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): a false alarm.
        state = (state ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return state;
}

static uint64_t tag_of(const cvp_conv *conv) {
    const cvp_conv_desc *d = &conv->desc;
    const int64_t facts[] = {PACKED_VERSION,       d->isa,    d->type,        d->transposed,
                             conv->joins_channels, d->groups, d->in_channels, d->out_channels};
    uint64_t tag = hash(UINT64_C(0xcbf29ce484222325), facts, sizeof facts);
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &conv->shapes.axis[a];
        tag = hash(tag, (int64_t[]){axis->taps, axis->stride, axis->dilation}, 3 * sizeof(int64_t));
    }
    tag = hash(tag, &conv->recipe, sizeof conv->recipe);
    return hash(tag, conv->algorithm->name, strlen(conv->algorithm->name));
}

cvp_status cvp_lay_out_packed(cvp_conv *conv, cvp_error *error) {
    cvp_packed_layout *packed = &conv->packed;
    packed->tag = tag_of(conv);
    packed->channel_sets = conv->algorithm->spans_groups ? 1 : conv->desc.groups;
    packed->channels = conv->desc.out_channels / packed->channel_sets;
    packed->bias_floats = cvp_blocks(packed->channels) * CVP_BLOCK;
    packed->weight_floats = conv->algorithm->packed_floats(&conv->problem, &conv->recipe);
    for (int a = 0; a < CVP_AXES; a++)
        packed->tap_sets[a] = conv->desc.transposed ? cvp_tap_sets(&conv->shapes.axis[a]) : 1;
    const int64_t floats = cvp_times(
        packed->channel_sets,
        packed->bias_floats + cvp_times(packed->weight_floats, cvp_volume(packed->tap_sets)));
    if (floats > CVP_MAX_ELEMENTS * CVP_BLOCK)
        return CVP_INVALID(error, "kernel and channels make more than 2^52 packed weights");
    packed->bytes = sizeof(cvp_packed_header) + CVP_CACHE_LINE + (size_t)floats * sizeof(float);
    return CVP_OK;
}

void cvp_copy_taps(const cvp_filter *filter, int64_t floats, float *to) {
    const ptrdiff_t *stride = filter->tap_stride;
    for (int64_t c = 0; c < filter->in_channels; c++)
        for (int64_t d = 0; d < filter->taps[0]; d++)
            for (int64_t h = 0; h < filter->taps[1]; h++)
                for (int64_t w = 0; w < filter->taps[2]; w++, to += floats)
                    memcpy(to,
                           filter->data + c * filter->channel_stride + d * stride[0] +
                               h * stride[1] + w * stride[2],
                           (size_t)floats * sizeof *to);
}

/** The bits of element `i` without its sign; their order is that of the magnitudes. */
static inline int32_t magnitude_bits(const void *weights, cvp_type type, int64_t i) {
    return type == CVP_F32 ? ((const int32_t *)weights)[i] & INT32_MAX
                           : ((const int16_t *)weights)[i] & INT16_MAX;
}

static cvp_status refuse_weight(const cvp_conv *conv, int64_t index, cvp_error *error) {
    const cvp_conv_desc *d = &conv->desc;
    const int64_t whole = d->transposed ? d->in_channels : d->out_channels;
    const int64_t grouped = (d->transposed ? d->out_channels : d->in_channels) / d->groups;
    const bool oi = d->weight_order == CVP_WEIGHTS_OI;
    int64_t shape[CVP_MAX_RANK + 2] = {0};
    shape[oi ? 0 : d->rank + 1] = whole;
    shape[oi ? 1 : d->rank] = grouped;
    memcpy(shape + (oi ? 2 : 0), d->window.kernel, (size_t)d->rank * sizeof *shape);

    char position[128];
    int64_t inner = conv->shapes.weight_count;
    for (int i = 0, length = 0; i < d->rank + 2; i++) {
        inner /= shape[i];
        length += snprintf(position + length, sizeof position - (size_t)length, "%s%" PRId64,
                           i ? ", " : "", index / inner % shape[i]);
    }
    return CVP_INVALID(error, "weights[%" PRId64 "], at (%s), is not finite", index, position);
}

/** Refuses non-finite weights, and bounds the sum of magnitudes of one output's weights. */
static cvp_status measure_weights(const cvp_conv *conv, const void *weights, float *norm,
                                  cvp_error *error) {
    const cvp_type type = conv->desc.type;
    const int32_t infinity = type == CVP_F32 ? 0x7f800000 : 0x7c00;
    int32_t largest = 0;
    for (int64_t i = 0; i < conv->shapes.weight_count; i++) {
        const int32_t bits = magnitude_bits(weights, type, i);
        largest = bits > largest ? bits : largest;
    }
    if (largest >= infinity) {
        int64_t index = 0;
        while (magnitude_bits(weights, type, index) < infinity)
            index++;
        return refuse_weight(conv, index, error);
    }
    float magnitude = 65504; /* the largest float16 */
    if (type == CVP_F32)
        memcpy(&magnitude, &largest, sizeof magnitude);
    *norm = magnitude * (float)conv->shapes.weight_count / (float)conv->desc.out_channels;
    return CVP_OK;
}

/** One group's weights, with output channels as channels, inputs as height and taps as width. */
static cvp_view group_weights(const cvp_conv *conv, const void *weights, int64_t group) {
    const int64_t in = conv->desc.in_channels / conv->desc.groups, out = conv->problem.out_channels;
    const int64_t taps = cvp_tap_count(conv->shapes.axis);
    /* One channel axis counts through all groups, the other through one. */
    const bool transposed = conv->desc.transposed, oi = conv->desc.weight_order == CVP_WEIGHTS_OI;
    const int64_t through_all = transposed ? in : out, through_one = transposed ? out : in;
    const ptrdiff_t all_stride = oi ? through_one * taps : 1;
    const ptrdiff_t one_stride = oi ? taps : through_all * conv->desc.groups;
    const ptrdiff_t out_stride = transposed ? one_stride : all_stride;
    return (cvp_view){.base = (void *)weights,
                      .offset = group * through_all * all_stride,
                      .type = conv->desc.type,
                      .channels = out,
                      .size = {1, in, taps},
                      .stride = {0, transposed ? all_stride : one_stride,
                                 oi || taps == 1 ? 1 : conv->shapes.weight_count / taps},
                      .lane_stride = out_stride,
                      .block_stride = CVP_BLOCK * out_stride};
}

static void swap_height_and_width(cvp_view *view) {
    const cvp_view old = *view;
    for (int a = 1; a < CVP_AXES; a++) {
        view->size[a] = old.size[CVP_AXES - a];
        view->stride[a] = old.stride[CVP_AXES - a];
    }
}

/** Fills `tile`, [input][tap][16] or if joined [tap][input][16], with outputs from `first` on. */
static void gather_block(const cvp_conv *conv, const void *weights, int64_t first,
                         const cvp_view *tile) {
    const int64_t out = conv->problem.out_channels;
    for (int64_t lane = 0; lane < tile->channels;) {
        cvp_view from = group_weights(conv, weights, (first + lane) / out), to = *tile;
        if (conv->joins_channels)
            swap_height_and_width(&from);
        cvp_select_channels(&from, (first + lane) % out, tile->channels - lane);
        cvp_select_channels(&to, lane, from.channels);
        cvp_copy(conv->problem.kernels, &from, &to, NULL);
        lane += from.channels;
    }
}

/** The taps of one phase in a gathered block, in the order of a forward convolution. */
static cvp_filter phase_filter(const cvp_conv *conv, const cvp_view *tile,
                               const int64_t first_tap[CVP_AXES]) {
    cvp_filter filter = {.data = tile->base,
                         .in_channels = conv->problem.in_channels,
                         .channel_stride = tile->stride[1]};
    ptrdiff_t stride = CVP_BLOCK;
    for (int a = CVP_AXES - 1; a >= 0; a--) {
        const cvp_axis *axis =
            conv->desc.transposed ? &conv->shapes.axis[a] : &conv->problem.axis[a];
        filter.taps[a] = axis->taps;
        filter.tap_stride[a] = stride;
        if (conv->desc.transposed) {
            const int64_t step = cvp_tap_sets(axis);
            filter.taps[a] = cvp_phase_taps(axis, first_tap[a]);
            filter.data += (first_tap[a] + (filter.taps[a] - 1) * step) * stride;
            filter.tap_stride[a] = -step * stride;
        }
        stride *= axis->taps;
    }
    return filter;
}

static void pack_set(const cvp_conv *conv, const void *weights, int64_t set, float *floats,
                     float *scratch) {
    const cvp_packed_layout *packed = &conv->packed;
    const int64_t in = conv->desc.in_channels / conv->desc.groups,
                  taps = cvp_tap_count(conv->shapes.axis);
    const int64_t size[CVP_AXES] = {1, conv->joins_channels ? taps : in,
                                    conv->joins_channels ? in : taps};
    for (int64_t block = 0; block < cvp_blocks(packed->channels); block++) {
        const int64_t channel = block * CVP_BLOCK;
        const cvp_view tile =
            cvp_blocked_tile(scratch, cvp_min(CVP_BLOCK, packed->channels - channel), size);
        gather_block(conv, weights, set * packed->channels + channel, &tile);
        int64_t first[CVP_AXES];
        for (first[0] = 0; first[0] < packed->tap_sets[0]; first[0]++)
            for (first[1] = 0; first[1] < packed->tap_sets[1]; first[1]++)
                for (first[2] = 0; first[2] < packed->tap_sets[2]; first[2]++) {
                    const cvp_filter filter = phase_filter(conv, &tile, first);
                    conv->algorithm->pack(&conv->problem, &conv->recipe, &filter, block,
                                          floats + cvp_weights_offset(packed, set, first),
                                          scratch + tile.block_stride);
                }
    }
}

static void pack_bias(const cvp_conv *conv, const void *bias, float *floats) {
    const cvp_packed_layout *packed = &conv->packed;
    memset(floats, 0, (size_t)(packed->channel_sets * packed->bias_floats) * sizeof *floats);
    if (bias)
        conv->problem.kernels->load_plane(&(cvp_patch){.data = (void *)bias,
                                                       .tile = floats,
                                                       .rows = packed->channel_sets,
                                                       .pixels = packed->channels,
                                                       .row_stride = packed->channels,
                                                       .pixel_stride = 1,
                                                       .tile_row_stride = packed->bias_floats,
                                                       .type = conv->desc.type});
}

cvp_status cvp_conv_pack(const cvp_conv *conv, const void *weights, const void *bias, void *packed,
                         cvp_error *error) {
    CVP_REQUIRE(conv, error);
    const size_t element = cvp_type_bytes(conv->desc.type);
    const cvp_buffer buffers[] = {
        {"packed", packed, conv->packed.bytes, .alignment = sizeof(float), .written = true},
        {"weights", weights, (size_t)conv->shapes.weight_count * element, .alignment = element},
        {"bias", bias, bias ? (size_t)conv->desc.out_channels * element : 0, .alignment = element}};
    CVP_TRY(cvp_check_buffers(buffers, 3, error));
    cvp_packed_header header = {.tag = conv->packed.tag};
    CVP_TRY(measure_weights(conv, weights, &header.weight_norm, error));
    const int64_t block_floats = conv->shapes.weight_count / conv->desc.out_channels * CVP_BLOCK;
    float *scratch = malloc((size_t)((1 + CVP_AXES) * block_floats) * sizeof *scratch);
    if (!scratch)
        return CVP_NO_MEMORY(error, "packing");

    header.offset =
        (uint32_t)(sizeof header + -((uintptr_t)packed + sizeof header) % CVP_CACHE_LINE);
    memcpy(packed, &header, sizeof header);
    float *floats = (float *)((char *)packed + header.offset);
    pack_bias(conv, bias, floats);
    for (int64_t set = 0; set < conv->packed.channel_sets; set++)
        pack_set(conv, weights, set, floats, scratch);
    free(scratch);
    return CVP_OK;
}
