/* Tensor to scratch. The contracts are in src/kernels/transfer.h. */
#include "elements.h"
#include "walk.h"

/** `n` elements that are `stride` apart, as floats; the other lanes are 0. */
CVP_INLINE vec load_values(const cvp_patch *p, cvp_type type, ptrdiff_t at, ptrdiff_t stride,
                           int n) {
    const vec elements = gather_elements(p->data, type, at, stride, n);
    if (type != CVP_U8)
        return elements;
    return vec_keep(decode(elements, type, coding_of(p->type, p->zero_point)), n);
}

CVP_INLINE void load_interleaved(const cvp_patch *patch, cvp_type type, int lanes, int width) {
    const cvp_patch p = *patch;
    for (int64_t row = 0; row < p.rows; row++) {
        float *scratch = p.scratch + row * p.scratch_row_stride;
        ptrdiff_t at = row * p.row_stride;
        for (int64_t x = 0; x < p.pixels; x++, at += p.pixel_stride, scratch += CVP_BLOCK) {
            CVP_UNROLL
            for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
                store_elements(scratch, CVP_F32, lane,
                               load_values(&p, type, at + lane, 1, vec_part(lanes, lane)),
                               vec_part(width, lane));
        }
    }
}

/** Transposes `n` pixels of up to VEC_LANES planes into the scratch, and gives the walk after them.
 */
CVP_INLINE scratch_walk load_square(const cvp_patch *p, cvp_type type, ptrdiff_t at, int lane,
                                    scratch_walk walk, int n, bool whole) {
    vec square[VEC_LANES];
    at += lane * p->lane_stride;
    if (whole) {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++, at += p->lane_stride) {
            OPAQUE(at);
            square[i] = load_values(p, type, at, 1, n);
        }
    } else {
#pragma GCC unroll 1
        for (int i = 0; i < VEC_LANES; i++, at += p->lane_stride)
            square[i] =
                lane + i < p->lanes ? load_values(p, type, at, p->pixel_stride, n) : vec_zero();
    }
    vec_transpose(square);
    if (n == VEC_LANES && is_straight(&walk, n)) {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++)
            vec_store(walk_next(&walk, true) + lane, square[i]);
        return walk;
    }
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        if (i < n)
            vec_store(walk_next(&walk, false) + lane, square[i]);
    return walk;
}

CVP_INLINE void load_transposed(const cvp_patch *patch, cvp_type type) {
    const cvp_patch p = join_rows(patch);
    const bool whole = p.lanes == CVP_BLOCK && p.pixel_stride == 1;
    scratch_walk walk = start_walk(patch), next = walk;
    for (int64_t row = 0; row < p.rows; row++)
        for (int64_t x = 0; x < p.pixels; x += VEC_LANES, walk = next) {
            const ptrdiff_t at = row * p.row_stride + x * p.pixel_stride;
            const int n = vec_part(p.pixels, x);
            for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
                next = !whole           ? load_square(&p, type, at, lane, walk, n, false)
                       : n == VEC_LANES ? load_square(&p, type, at, lane, walk, VEC_LANES, true)
                                        : load_square(&p, type, at, lane, walk, n, true);
        }
}

CVP_INLINE void load_blocks(const cvp_patch *patch, cvp_type type) {
    if (patch->lane_stride != 1)
        load_transposed(patch, type);
    else if (patch->lanes == CVP_BLOCK)
        load_interleaved(patch, type, CVP_BLOCK, CVP_BLOCK);
    else if (patch->lanes == CVP_BLOCK / 2 && patch->width == CVP_BLOCK / 2)
        load_interleaved(patch, type, CVP_BLOCK / 2, CVP_BLOCK / 2);
    else if (patch->width == CVP_BLOCK)
        load_interleaved(patch, type, patch->lanes, CVP_BLOCK);
    else
        load_interleaved(patch, type, patch->lanes, patch->width);
}

void KERNEL(load_block)(const cvp_patch *patch){
    WITH_LOADED_TYPE(type, patch -> type, load_blocks(patch, type))}

CVP_INLINE void load_rows(const cvp_patch *patch, cvp_type type, ptrdiff_t stride) {
    const cvp_patch p = *patch;
    const int64_t whole = p.pixels / VEC_LANES * VEC_LANES;
    const int rest = (int)(p.pixels % VEC_LANES);
    for (int64_t row = 0; row < p.rows; row++) {
        float *scratch = p.scratch + row * p.scratch_row_stride;
        const ptrdiff_t at = row * p.row_stride;
        if (type == CVP_F32 && stride > 2) { /* Nothing to convert. */
            for (int64_t x = 0; x < p.pixels; x++)
                scratch[x] = ((const float *)p.data)[at + x * stride];
            continue;
        }
        for (int64_t x = 0; x < whole; x += VEC_LANES)
            vec_store(scratch + x, load_values(&p, type, at + x * stride, stride, VEC_LANES));
        if (rest)
            vec_store_n(scratch + whole, load_values(&p, type, at + whole * stride, stride, rest),
                        rest);
    }
}

void KERNEL(load_plane)(const cvp_patch *patch) {
    if (patch->pixel_stride == 1)
        WITH_LOADED_TYPE(type, patch->type, load_rows(patch, type, 1))
    else
        WITH_LOADED_TYPE(type, patch->type, load_rows(patch, type, patch->pixel_stride))
}

void KERNEL(fill)(float *data, int64_t count, int64_t rows, ptrdiff_t row_stride, float value) {
    const vec v = vec_splat(value);
    const int64_t whole = count / VEC_LANES * VEC_LANES;
    for (int64_t row = 0; row < rows; row++, data += row_stride) {
        for (int64_t i = 0; i < whole; i += VEC_LANES)
            vec_store(data + i, v);
        if (whole < count)
            vec_store_n(data + whole, v, (int)(count - whole));
    }
}
