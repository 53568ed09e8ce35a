/* Vectors of tensor elements: any type, any count up to a register, any stride. Integers
 * come and go as the bits of their lanes, and bytes without a sign. */
#ifndef CVP_ARCH_ELEMENTS_H
#define CVP_ARCH_ELEMENTS_H

#include "vector.h"

CVP_INLINE ptrdiff_t element_bytes(cvp_type type) { return (ptrdiff_t)cvp_type_bytes(type); }

/** Where register `v` of a pixel lies, if its blocks are `block_stride` apart. */
CVP_INLINE ptrdiff_t column_offset(ptrdiff_t v, ptrdiff_t block_stride) {
    return v / BLOCK_VECS * block_stride + v % BLOCK_VECS * VEC_LANES;
}

CVP_INLINE vec_halves load_halves(const void *p, int n) {
    if (n != VEC_LANES)
        return halves_load_n(p, n);
    vec_halves h;
    memcpy(&h, p, sizeof h);
    return h;
}

CVP_INLINE void store_halves(void *p, vec_halves h, int n) {
    n == VEC_LANES ? (void)memcpy(p, &h, sizeof h) : halves_store_n(p, h, n);
}

/** Whether loads and stores are short enough to unroll. */
CVP_INLINE bool is_cheap(cvp_type type) { return type == CVP_F32 || !VEC_EMULATES; }

/** CVP_WITH_TYPE, except that the types that are not cheap share one copy. */
#if VEC_EMULATES
#define WITH_TYPE(constant, given, ...)                                                            \
    if ((given) == CVP_F32) {                                                                      \
        const cvp_type constant = CVP_F32;                                                         \
        __VA_ARGS__;                                                                               \
    } else {                                                                                       \
        const cvp_type constant = (given);                                                         \
        CVP_ASSUME((constant) == CVP_F16 || (constant) == CVP_BF16);                               \
        __VA_ARGS__;                                                                               \
    }
#define CONVERSION __attribute__((noinline, unused)) static
#else
#define WITH_TYPE CVP_WITH_TYPE
#define CONVERSION CVP_INLINE
#endif

CVP_INLINE void store_bytes(void *p, vec_bits bits, int n) {
    const byte_block bytes = block_to_bytes((const vec_bits[]){bits, bits, bits, bits});
    n == VEC_LANES ? (void)memcpy(p, &bytes, VEC_LANES) : bytes_store_n(p, bytes, n);
}

/** How to read an 8-bit element as its distance from a zero point. */
typedef struct coding {
    int flip, zero;
} coding;

/** `flip` makes the elements unsigned, and `zero` is for those. */
CVP_INLINE coding coding_of(cvp_type type, int zero_point) {
    const int flip = type == CVP_I8 ? 0x80 : 0;
    return (coding){flip, zero_point + flip};
}

/** Elements as floats. A byte in the low bits of 2^23 adds its value to that. */
CVP_INLINE vec decode(vec elements, cvp_type type, coding c) {
    if (!cvp_is_quantized(type))
        return elements;
    return (vec)((vec_bits)elements ^ (0x4b000000 | c.flip)) - vec_splat(0x1p23F + (float)c.zero);
}

/** WITH_TYPE for any type that can be loaded. CVP_U8 stands for both 8-bit types. */
#define WITH_LOADED_TYPE(constant, given, ...)                                                     \
    if (cvp_is_quantized(given)) {                                                                 \
        const cvp_type constant = CVP_U8;                                                          \
        __VA_ARGS__;                                                                               \
    } else {                                                                                       \
        WITH_TYPE(constant, (cvp_type)((given) == CVP_I32 ? CVP_F32 : (given)), __VA_ARGS__)       \
    }

CONVERSION vec load_converted(const void *p, cvp_type type, int n) {
    switch (type) {
    case CVP_F32:
    case CVP_I32: break;
    case CVP_U8:
    case CVP_I8: return (vec)(n == VEC_LANES ? vec_load_bytes(p) : bytes_load_n(p, n));
    case CVP_F16: return vec_from_f16(load_halves(p, n));
    case CVP_BF16: return vec_from_upper(load_halves(p, n));
    }
    unreachable();
}

CONVERSION void store_converted(void *p, cvp_type type, vec v, int n, tidiness known) {
    switch (type) {
    case CVP_F32:
    case CVP_I32: unreachable();
    case CVP_U8:
    case CVP_I8: store_bytes(p, (vec_bits)v, n); break;
    case CVP_F16: store_halves(p, vec_to_f16(v), n); break;
#ifdef VEC_HAS_TO_BF16
    case CVP_BF16: (void)known, store_halves(p, vec_to_bf16(v), n); break;
#else
    case CVP_BF16: store_halves(p, vec_to_upper(vec_round_to_bf16(v, known)), n); break;
#endif
    }
}

/** Elements `at` to `at + n` of `data`; the other lanes are 0. */
CVP_INLINE vec load_elements(const void *data, cvp_type type, ptrdiff_t at, int n) {
    const void *p = cvp_advance(data, type, at);
    if (type == CVP_U8 && n == VEC_LANES)
        return (vec)vec_load_bytes(p);
    if (element_bytes(type) < 4)
        return load_converted(p, type, n);
    return n == VEC_LANES ? vec_load(p) : vec_load_n(p, n);
}

CVP_INLINE void store_known(void *data, cvp_type type, ptrdiff_t at, vec v, int n, tidiness known) {
    void *p = cvp_advance(data, type, at);
    if (element_bytes(type) < 4)
        store_converted(p, type, v, n, known);
    else
        n == VEC_LANES ? vec_store(p, v) : vec_store_n(p, v, n);
}

CVP_INLINE void store_elements(void *data, cvp_type type, ptrdiff_t at, vec v, int n) {
    store_known(data, type, at, v, n, ANY_FLOATS);
}

/** Stores the registers of a whole block, which narrow best together. */
CVP_INLINE void store_block(void *data, cvp_type type, ptrdiff_t at, const vec *v, tidiness known) {
    if (type == CVP_U8) {
        vec_bits bits[BLOCK_VECS];
        CVP_UNROLL
        for (int i = 0; i < BLOCK_VECS; i++)
            bits[i] = (vec_bits)v[i];
        const byte_block bytes = block_to_bytes(bits);
        memcpy(cvp_advance(data, type, at), &bytes, sizeof bytes);
        return;
    }
    const bool pairs = is_cheap(type) && type == CVP_BF16 && BLOCK_VECS > 1;
    CVP_UNROLL
    for (int i = 0; i < BLOCK_VECS; i++, at += VEC_LANES) {
        if (!pairs)
            store_known(data, type, at, v[i], VEC_LANES, known);
        else if (i % 2)
            vec_store(cvp_advance(data, type, at - VEC_LANES),
                      (vec)vec_pack_words(vec_round_to_bf16(v[i - 1], known) >> 16,
                                          vec_round_to_bf16(v[i], known) >> 16));
    }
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
    /* A partial load of narrow elements goes through the stack. Two whole ones can overlap. */
    if (stride == 2 && n == VEC_LANES && element_bytes(type) < 4)
        return vec_evens(load_elements(data, type, at, VEC_LANES),
                         vec_permute(load_elements(data, type, at + VEC_LANES - 1, VEC_LANES),
                                     vec_lane_numbers() | 1));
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
    if (stride != 2 || n < VEC_LANES || element_bytes(type) < 4) {
        scatter_exactly(data, type, at, stride, v, n);
        return;
    }
    const vec between = gather_elements(data, type, at + 1, 2, VEC_LANES - 1);
    store_elements(data, type, at, vec_zip_low(v, between), VEC_LANES);
    store_elements(data, type, at + VEC_LANES, vec_zip_high(v, between), VEC_LANES - 1);
}

#endif
