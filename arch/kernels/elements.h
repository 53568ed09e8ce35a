/* Vectors of tensor elements: either type, any count up to a register, any stride. */
#ifndef CVP_ARCH_ELEMENTS_H
#define CVP_ARCH_ELEMENTS_H

#include "vector.h"

CVP_INLINE ptrdiff_t element_bytes(cvp_type type) { return (ptrdiff_t)cvp_type_bytes(type); }

/** Where register `v` of a pixel lies, if its blocks are `block_stride` apart. */
CVP_INLINE ptrdiff_t column_offset(ptrdiff_t v, ptrdiff_t block_stride) {
    return v / BLOCK_VECS * block_stride + v % BLOCK_VECS * VEC_LANES;
}

/** Elements `at` to `at + n` of `data`; the other lanes are 0. */
CVP_INLINE vec load_elements(const void *data, cvp_type type, ptrdiff_t at, int n) {
    if (type == CVP_F16) {
        const uint16_t *p = (const uint16_t *)data + at;
        return n == VEC_LANES ? vec_load_half(p) : vec_load_half_n(p, n);
    }
    const float *p = (const float *)data + at;
    return n == VEC_LANES ? vec_load(p) : vec_load_n(p, n);
}

CVP_INLINE void store_elements(void *data, cvp_type type, ptrdiff_t at, vec v, int n) {
    if (type == CVP_F16 && n == VEC_LANES)
        vec_store_half((uint16_t *)data + at, v);
    else if (type == CVP_F16)
        vec_store_half_n((uint16_t *)data + at, v, n);
    else if (n == VEC_LANES)
        vec_store((float *)data + at, v);
    else
        vec_store_n((float *)data + at, v, n);
}

/** A register of biases, if there are any. Adding -0 changes nothing, not even a zero's sign. */
CVP_INLINE vec load_bias(const float *bias, int at) {
    if (bias)
        return vec_load(bias + at);
    return vec_splat(-0.F);
}

/** Sends a sum that has its bias to a sink whose data is of `type`. */
CVP_INLINE void sink_vector(const cvp_sink *sink, cvp_type type, ptrdiff_t at, vec sum) {
    if (type == CVP_F32 && sink->addend)
        sum += vec_load(sink->addend + at);
    if (sink->clamps)
        sum = vec_clamp(sum, vec_splat(sink->min), vec_splat(sink->max));
    store_elements(sink->data, type, at, sum, VEC_LANES);
}

/** Copies `n` elements between two strided arrays. */
CVP_INLINE void move_elements(void *to, ptrdiff_t to_at, ptrdiff_t to_stride, const void *from,
                              ptrdiff_t from_at, ptrdiff_t from_stride, cvp_type type, int n) {
    const ptrdiff_t bytes = element_bytes(type);
    for (int i = 0; i < n; i++)
        memcpy((char *)to + (to_at + i * to_stride) * bytes,
               (const char *)from + (from_at + i * from_stride) * bytes, (size_t)bytes);
}

/** Like load_elements, `stride` apart; n is at least 1. */
CVP_INLINE vec gather_elements(const void *data, cvp_type type, ptrdiff_t at, ptrdiff_t stride,
                               int n) {
    if (stride == 1)
        return load_elements(data, type, at, n);
    if (stride == 2)
        return vec_evens(load_elements(data, type, at, vec_part(2 * n - 1, 0)),
                         load_elements(data, type, at + VEC_LANES, vec_part(2 * n - 1, VEC_LANES)));
    vec lanes = vec_zero();
    move_elements(&lanes, 0, 1, data, at, stride, type, n);
    return load_elements(&lanes, type, 0, VEC_LANES);
}

/** Like store_elements, `stride` apart. */
CVP_INLINE void scatter_exactly(void *data, cvp_type type, ptrdiff_t at, ptrdiff_t stride, vec v,
                                int n) {
    if (stride == 1) {
        store_elements(data, type, at, v, n);
        return;
    }
    vec lanes;
    store_elements(&lanes, type, 0, v, VEC_LANES);
    move_elements(data, at, stride, &lanes, 0, 1, type, n);
}

/** The same, for a caller that owns the elements in between: they may be written as they were. */
CVP_INLINE void scatter_elements(void *data, cvp_type type, ptrdiff_t at, ptrdiff_t stride, vec v,
                                 int n) {
    if (stride != 2 || n < VEC_LANES) {
        scatter_exactly(data, type, at, stride, v, n);
        return;
    }
    const vec between = gather_elements(data, type, at + 1, 2, VEC_LANES - 1);
    store_elements(data, type, at, vec_zip_low(v, between), VEC_LANES);
    store_elements(data, type, at + VEC_LANES, vec_zip_high(v, between), VEC_LANES - 1);
}

#endif
