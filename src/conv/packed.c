#include "conv/packed.h"

#include "conv/phase.h"
#include "conv/quantized.h"

#include <stddef.h>
#include <string.h>

/** A step is one to one in both its arguments, so a change to any single word changes the hash. */
static inline uint64_t mix(uint64_t state, uint64_t word) {
    const uint64_t product = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return product ^ product >> 32;
}

/** Of whole 8-byte words, in four chains to hide the latency. */
static uint64_t hash(const void *data, size_t bytes) {
    uint64_t state[4] = {1, 2, 3, 4}, word[4];
    const char *next = data;
    for (const size_t step = sizeof word; bytes >= step; bytes -= step, next += step) {
        memcpy(word, next, sizeof word);
        CVP_UNROLL
        for (int i = 0; i < 4; i++)
            state[i] = mix(state[i], word[i]);
    }
    for (size_t i = 0; i < bytes / sizeof *word; i++) {
        memcpy(word, next + i * sizeof *word, sizeof *word);
        state[i] = mix(state[i], *word);
    }
    return mix(mix(state[0], state[1]), mix(state[2], state[3]));
}

static uint64_t tag_of(const cvp_layer *layer, const cvp_method *method) {
    const cvp_conv_desc *d = &layer->desc;
    const cvp_posed *posed = &method->posed;
    const cvp_gemm *gemm = posed->problem.gemm;
    const cvp_recipe *recipe = &method->recipe;
    const int64_t facts[] = {posed->problem.kernels->isa,
                             gemm->features,
                             gemm->operands,
                             d->weight_type,
                             layer->src.view.zero_point,
                             cvp_is_quantized(d->type) ? d->type : 0,
                             d->transposed,
                             d->groups,
                             d->in_channels,
                             d->out_channels,
                             posed->joins_channels,
                             posed->rewrite.overlap_adds,
                             recipe->planar,
                             recipe->panel,
                             recipe->run_channels};
    uint64_t tag = hash(facts, sizeof facts);
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &layer->axis[a];
        const int64_t window[] = {axis->taps, axis->stride, axis->dilation, recipe->outputs[a],
                                  recipe->taps[a]};
        tag = mix(tag, hash(window, sizeof window));
    }
    for (int64_t c = 0; cvp_is_integer_layer(layer) && c < d->weight_zero_point_count; c++)
        tag = mix(tag, (uint64_t)cvp_weight_zero_point(d, c));
    for (const char *letter = method->algorithm->name; *letter; letter++)
        tag = mix(tag, (uint64_t)*letter);
    return tag;
}

cvp_status cvp_lay_out_packed(const cvp_layer *layer, cvp_method *method, cvp_error *error) {
    const cvp_posed *posed = &method->posed;
    const cvp_conv_desc *desc = &layer->desc;
    cvp_packed_layout *packed = &method->packed;
    packed->tag = tag_of(layer, method);
    packed->channel_sets = method->algorithm->spans_groups ? 1 : desc->groups;
    packed->bias_channels = desc->out_channels / packed->channel_sets;
    packed->weight_channels = posed->problem.out_channels * (desc->groups / packed->channel_sets);
    packed->bias_floats = cvp_round_up(packed->bias_channels, CVP_BLOCK);
    packed->balance_floats =
        posed->problem.gemm->scaled ? cvp_round_up(posed->problem.in_channels, CVP_BLOCK) : 0;
    packed->weight_bytes = cvp_round_up(
        method->algorithm->packed_bytes(&posed->problem, &method->recipe), CVP_CACHE_LINE);
    for (int a = 0; a < CVP_AXES; a++)
        packed->tap_sets[a] = desc->transposed ? cvp_tap_sets(&posed->axis[a]) : 1;
    if (posed->rewrite.overlap_adds)
        packed->tap_sets[2] = 1;
    const bool compensated =
        cvp_is_quantized(posed->problem.gemm->operands) && !method->algorithm->compensates;
    packed->bias_sets = 1 + (compensated ? cvp_volume(packed->tap_sets) : 0);
    const int64_t floats =
        cvp_times(packed->bias_sets, packed->bias_floats) + packed->balance_floats;
    const int64_t bytes = cvp_times(
        packed->channel_sets, cvp_times(floats, sizeof(float)) +
                                  cvp_times(packed->weight_bytes, cvp_volume(packed->tap_sets)));
    if (bytes > CVP_MAX_ELEMENTS * CVP_CACHE_LINE)
        return CVP_INVALID(error, "kernel and channels make more than 2^52 packed weights");
    packed->bytes = (int64_t)sizeof(cvp_packed_header) + bytes;
    return cvp_check_addressable("packed weights", packed->bytes, error);
}

static uint64_t body_checksum(const void *packed, size_t bytes) {
    return hash((const char *)packed + sizeof(cvp_packed_header),
                bytes - sizeof(cvp_packed_header));
}

void cvp_seal_packed(void *packed, size_t bytes, const cvp_method *method, double weight_norm) {
    cvp_packed_header header = {cvp_build_fingerprint, method->packed.tag, bytes,
                                body_checksum(packed, bytes), .weight_norm = weight_norm};
    header.checksum = hash(&header, offsetof(cvp_packed_header, checksum));
    memcpy(packed, &header, sizeof header);
}

#define STALE(error, cause)                                                                        \
    (cvp_explain(error, "packed " cause "; pack the weights again"), CVP_STALE_WEIGHTS)

cvp_status cvp_read_header(const void *packed, cvp_packed_header *header, cvp_error *error) {
    memcpy(header, packed, sizeof *header);
    if (header->fingerprint != cvp_build_fingerprint)
        return STALE(error, "was not written by this build of the library");
    if (header->checksum != hash(header, offsetof(cvp_packed_header, checksum)))
        return STALE(error, "has a damaged header");
    return CVP_OK;
}

cvp_status cvp_check_body(const void *packed, const cvp_packed_header *header, cvp_error *error) {
    return header->body_checksum == body_checksum(packed, header->bytes)
               ? CVP_OK
               : STALE(error, "is damaged");
}
