/* Scratch to tensor, through the epilogue. The contracts are in src/kernels/transfer.h. */
#include "epilogue.h"
#include "walk.h"

/** What a body is specialised for. A `plain` epilogue has no residual and no curve. */
typedef struct variant {
    cvp_type type;
    bool plain, requantizes;
} variant;

/** One register of `n` sums that go to element `at`, of channel `channel`. */
CVP_INLINE placement place(variant v, ptrdiff_t at, int n, int channel, bool planar) {
    return (placement){1,
                       1,
                       .first = at,
                       .lanes = n,
                       .width = n,
                       .curves = !v.plain,
                       .divides = true,
                       .planar = planar,
                       .first_channel = channel};
}

/** Sums that are requantized have no float bias, and may not be floats at all. */
CVP_INLINE vec with_bias(variant v, vec sum, vec bias) { return v.requantizes ? sum : sum + bias; }

CVP_INLINE void complete(vec *sum, const cvp_sink *sink, variant v, placement to) {
    if (v.requantizes)
        requantize(sum, sink, v.type, to);
    else
        finish_as(sum, sink, v.type, to);
}

CVP_INLINE void store_interleaved(const cvp_patch *patch, const cvp_sink *sink, variant v,
                                  int lanes, int width) {
    const cvp_patch p = *patch;
    const float *biases = sink->epilogue.bias;
    vec bias[BLOCK_VECS];
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
        bias[lane / VEC_LANES] =
            biases ? vec_load_n(biases + lane, vec_part(lanes, lane)) : load_bias(nullptr, 0);
    for (int64_t row = 0; row < p.rows; row++) {
        const float *scratch = p.scratch + row * p.scratch_row_stride;
        ptrdiff_t at = row * p.row_stride;
        for (int64_t x = 0; x < p.pixels; x++, at += p.pixel_stride, scratch += CVP_BLOCK) {
            if (v.plain && lanes == CVP_BLOCK) {
                vec sums[BLOCK_VECS];
                CVP_UNROLL
                for (ptrdiff_t i = 0; i < BLOCK_VECS; i++)
                    sums[i] = with_bias(v, vec_load(scratch + i * VEC_LANES), bias[i]);
                placement to = place(v, at, VEC_LANES, 0, false);
                to.vecs = BLOCK_VECS;
                complete(sums, sink, v, to);
                continue;
            }
            for (int lane = 0; lane < width; lane += VEC_LANES) {
                const int n =
                    lanes == width && lanes % VEC_LANES == 0 ? VEC_LANES : vec_part(lanes, lane);
                vec sum =
                    with_bias(v, load_elements(scratch, CVP_F32, lane, n), bias[lane / VEC_LANES]);
                placement to = place(v, at + lane, n, lane, false);
                to.width = width % VEC_LANES == 0 ? VEC_LANES : vec_part(width, lane);
                complete(&sum, sink, v, to);
            }
        }
    }
}

/** Transposes `n` pixels of the scratch into up to VEC_LANES planes; gives the walk after them. */
CVP_INLINE scratch_walk store_square(const cvp_patch *p, const cvp_sink *sink, variant v,
                                     ptrdiff_t at, int lane, scratch_walk walk, int n, bool whole) {
    const vec bias = load_bias(sink->epilogue.bias, lane);
    vec square[VEC_LANES];
    if (n == VEC_LANES && is_straight(&walk, n)) {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++)
            square[i] = with_bias(v, vec_load(walk_next(&walk, true) + lane), bias);
    } else {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++)
            square[i] = i < n ? with_bias(v, vec_load(walk_next(&walk, false) + lane), bias) : bias;
    }
    vec_transpose(square);
    at += lane * p->lane_stride;
    if (whole) {
        placement to = place(v, at, n, lane, true);
        to.rows = VEC_LANES, to.pitch = 1, to.row_step = p->lane_stride;
        complete(square, sink, v, to);
    } else {
#pragma GCC unroll 1
        for (int i = 0; i < vec_part(p->lanes, lane); i++, at += p->lane_stride) {
            placement to = place(v, at, n, lane + i, true);
            to.lane_stride = p->pixel_stride;
            CVP_ASSUME(to.lane_stride != 0);
            complete((vec[]){square[i]}, sink, v, to);
        }
    }
    return walk;
}

CVP_INLINE void store_transposed(const cvp_patch *patch, const cvp_sink *sink, variant v) {
    const cvp_patch p = join_rows(patch);
    const bool whole = v.plain && p.lanes == CVP_BLOCK && p.pixel_stride == 1;
    scratch_walk walk = start_walk(patch), next = walk;
    for (int64_t row = 0; row < p.rows; row++)
        for (int64_t x = 0; x < p.pixels; x += VEC_LANES, walk = next) {
            const ptrdiff_t at = row * p.row_stride + x * p.pixel_stride;
            const int n = vec_part(p.pixels, x);
            for (int lane = 0; lane < p.lanes; lane += VEC_LANES)
                next = !whole           ? store_square(&p, sink, v, at, lane, walk, n, false)
                       : n == VEC_LANES ? store_square(&p, sink, v, at, lane, walk, VEC_LANES, true)
                                        : store_square(&p, sink, v, at, lane, walk, n, true);
        }
}

CVP_INLINE void store_rows(const cvp_patch *patch, const cvp_sink *sink, variant v) {
    const cvp_patch p = *patch;
    const ptrdiff_t stride = p.pixel_stride;
    CVP_ASSUME(stride != 0);
    const vec bias = splat_bias(sink->epilogue.bias, 0);
    const int64_t whole = stride == 1 ? p.pixels / VEC_LANES * VEC_LANES : 0;
    for (int64_t row = 0; row < p.rows; row++) {
        const float *scratch = p.scratch + row * p.scratch_row_stride;
        ptrdiff_t at = row * p.row_stride;
        int64_t x = 0;
        for (; x < whole; x += VEC_LANES, at += VEC_LANES)
            complete((vec[]){with_bias(v, vec_load(scratch + x), bias)}, sink, v,
                     place(v, at, VEC_LANES, 0, true));
        for (; x < p.pixels; x += VEC_LANES, at += VEC_LANES * stride) {
            placement to = place(v, at, vec_part(p.pixels, x), 0, true);
            to.lane_stride = stride;
            complete((vec[]){with_bias(v, vec_load_n(scratch + x, to.lanes), bias)}, sink, v, to);
        }
    }
}

/** Whole blocks to bytes, with what the caller has found made constant. */
CVP_INLINE void store_quickly(const cvp_patch *patch, cvp_sink sink, variant v, bool biased,
                              cvp_type sums) {
    cvp_requantization q = *sink.epilogue.requantization;
    int32_t bias[CVP_BLOCK];
    float scales[CVP_BLOCK];
    memcpy(scales, q.scales.values + sink.epilogue.channel * q.scales.step, sizeof scales);
    q.bias = biased ? memcpy(bias, q.bias + sink.epilogue.channel, sizeof bias) : nullptr;
    q.scales = (cvp_channel_operand){scales, 1};
    q.sums = sums;
    q.divisor = 0;
    sink.epilogue = (cvp_epilogue){.requantization = &q};
    store_interleaved(patch, &sink, v, CVP_BLOCK, CVP_BLOCK);
}

CVP_INLINE void store_as(const cvp_patch *patch, const cvp_epilogue *epilogue, bool plane,
                         variant v) {
    /* A copy, which stays in registers. */
    cvp_sink sink = {patch->data, v.requantizes ? patch->type : v.type, *epilogue};
    cvp_requantization requantization = {};
    if (v.requantizes) {
        requantization = *epilogue->requantization;
        sink.epilogue.requantization = &requantization;
    }
    if (v.plain)
        sink.epilogue.residual = nullptr;
    /* Without tests in the loop, for convolution and for pooling. */
    const bool usual = v.requantizes && v.plain && !plane && patch->lane_stride == 1 &&
                       patch->lanes == CVP_BLOCK && !epilogue->clamps &&
                       requantization.divisor == 0;
    if (usual && requantization.bias && requantization.sums == CVP_F32)
        store_quickly(patch, sink, v, true, CVP_F32);
    else if (usual && requantization.bias)
        store_quickly(patch, sink, v, true, CVP_I32);
    else if (usual)
        store_quickly(patch, sink, v, false, CVP_F32);
    else if (plane)
        store_rows(patch, &sink, v);
    else if (patch->lane_stride != 1)
        store_transposed(patch, &sink, v);
    else if (patch->lanes == CVP_BLOCK)
        store_interleaved(patch, &sink, v, CVP_BLOCK, CVP_BLOCK);
    else if (v.plain && patch->lanes == CVP_BLOCK / 2 && patch->width == CVP_BLOCK / 2)
        store_interleaved(patch, &sink, v, CVP_BLOCK / 2, CVP_BLOCK / 2);
    else
        store_interleaved(patch, &sink, v, patch->lanes, patch->width);
}

CVP_INLINE cvp_type float_type(cvp_type type) {
    CVP_ASSUME(type <= CVP_BF16);
    return type;
}

CVP_INLINE void store(const cvp_patch *patch, const cvp_epilogue *epilogue, bool plane) {
    const bool plain = !epilogue->residual && epilogue->curve == CVP_NO_CURVE;
    if (epilogue->requantization && plain && cvp_is_quantized(patch->type))
        store_as(patch, epilogue, plane, (variant){CVP_U8, true, true});
    else if (epilogue->requantization)
        store_as(patch, epilogue, plane, (variant){patch->type, false, true});
    else if (!plain)
        store_as(patch, epilogue, plane, (variant){float_type(patch->type), false, false});
    else
        WITH_TYPE(type, patch->type, store_as(patch, epilogue, plane, (variant){type, true, false}))
}

/** Whole float32 blocks with a curve are the map kernel's, which has a loop for each. */
static void store_curved(const cvp_patch *p, const cvp_epilogue *e) {
    float bias[CVP_BLOCK];
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
        vec_store(bias + lane, e->bias ? vec_load_n(e->bias + lane, vec_part(p->lanes, lane))
                                       : load_bias(nullptr, 0));
    const bool joins = p->row_stride == p->pixels * p->pixel_stride &&
                       p->scratch_row_stride == p->pixels * CVP_BLOCK;
    for (int64_t row = 0; row < (joins ? 1 : p->rows); row++) {
        const cvp_mapping m = {
            p->scratch + row * p->scratch_row_stride,
            .shift = bias,
            .other = e->residual ? (const float *)e->residual + row * p->row_stride : nullptr,
            .dst = (float *)p->data + row * p->row_stride,
            .blocks = joins ? p->rows * p->pixels : p->pixels,
            .other_step = p->pixel_stride,
            .dst_step = p->pixel_stride,
            .other_scale = 1,
            .lanes = p->lanes};
        KERNEL(map)(&m, e);
    }
}

void KERNEL(store_block)(const cvp_patch *patch, const cvp_epilogue *epilogue) {
    const bool readable =
        patch->lanes == CVP_BLOCK || (uintptr_t)patch->scratch % CVP_CACHE_LINE == 0;
    if (epilogue->curve && readable && !epilogue->requantization && patch->type == CVP_F32 &&
        patch->lane_stride == 1 && patch->width == CVP_BLOCK)
        store_curved(patch, epilogue);
    else
        store(patch, epilogue, false);
}

void KERNEL(store_plane)(const cvp_patch *patch, const cvp_epilogue *epilogue) {
    store(patch, epilogue, true);
}
