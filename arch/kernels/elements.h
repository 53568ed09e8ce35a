/* Vectors of tensor elements: any type, any count up to a register, any stride. */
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
    const void *p = cvp_advance(data, type, at);
    switch (type) {
    case CVP_F32: return n == VEC_LANES ? vec_load(p) : vec_load_n(p, n);
    case CVP_F16: return n == VEC_LANES ? vec_load_half(p) : vec_load_half_n(p, n);
    }
    CVP_UNREACHABLE();
}

CVP_INLINE void store_elements(void *data, cvp_type type, ptrdiff_t at, vec v, int n) {
    void *p = cvp_advance(data, type, at);
    switch (type) {
    case CVP_F32: n == VEC_LANES ? vec_store(p, v) : vec_store_n(p, v, n); break;
    case CVP_F16: n == VEC_LANES ? vec_store_half(p, v) : vec_store_half_n(p, v, n); break;
    }
}

/** Whether loads and stores are short enough to unroll: not where a conversion takes a call. */
CVP_INLINE bool is_cheap(cvp_type type) {
    switch (type) {
    case CVP_F32: return true;
    case CVP_F16: return !VEC_EMULATES;
    }
    CVP_UNREACHABLE();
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
