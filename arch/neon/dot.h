/* NEON's products on narrow operands. arch/kernels/product/narrow_microtile.h has the contract. */

#if defined(VARIANT_bfloats)
#define DOT_MATRICES
#define OPERANDS CVP_BF16
typedef vec accumulator;
CVP_INLINE accumulator dot_matrices(accumulator sum, vec rows, vec lanes) {
    return vbfmmlaq_f32(sum, vreinterpretq_bf16_f32(rows), vreinterpretq_bf16_f32(lanes));
}
#elif defined(VARIANT_matrix_bytes)
#define DOT_MATRICES
#define DOT_BYTES
#define OPERANDS CVP_U8
typedef vec_unsigned accumulator;
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return (accumulator)vusdotq_s32((int32x4_t)sum, (uint8x16_t)x, (int8x16_t)w);
}
CVP_INLINE accumulator dot_matrices(accumulator sum, vec rows, vec lanes) {
    return (accumulator)vusmmlaq_s32((int32x4_t)sum, (uint8x16_t)rows, (int8x16_t)lanes);
}
#elif defined(VARIANT_dot_bytes)
#define DOT_BYTES
#define OPERANDS CVP_I8
#define DOT_CYCLES 0.5
typedef vec_unsigned accumulator;
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return (accumulator)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
}
#define DOT_LANE(i)                                                                                \
    (accumulator) vdotq_laneq_s32((int32x4_t)sum, (int8x16_t)w, (int8x16_t)scalars, i)
#else
#define DOT_WORDS
#define DOT_ARRANGES
#define OPERANDS CVP_I16
#define DOT_CYCLES 1.
typedef vec_unsigned accumulator;

/** The first terms of all lanes, then the second. */
CVP_INLINE vec arrange(vec w) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (vec)vqtbl1q_u8((uint8x16_t)w, order);
}

#define DOT_LANE(i)                                                                                \
    (accumulator) vmlal_high_laneq_s16(                                                            \
        vmlal_laneq_s16((int32x4_t)sum, vget_low_s16((int16x8_t)w), (int16x8_t)scalars, 2 * (i)),  \
        (int16x8_t)w, (int16x8_t)scalars, 2 * (i) + 1)
#endif

#ifdef DOT_MATRICES
/* 24 sums, 3 pairs of rows and 2 weights. */
#define MICROTILE_ROWS(vecs) ((vecs) > 2 ? 6 : 8)
#define DOT_CYCLES 0.3
enum { DOT_UNITS = 2 };

CVP_INLINE vec load_two_rows(const char *first, const char *second) {
    return (vec)vcombine_u8(vld1_u8((const uint8_t *)first), vld1_u8((const uint8_t *)second));
}

/** From two matrices that are side by side to their two rows. */
CVP_INLINE void swap_quarters(accumulator *a, accumulator *b) {
    const uint64x2_t left = (uint64x2_t)*a, right = (uint64x2_t)*b;
    *a = (accumulator)vzip1q_u64(left, right);
    *b = (accumulator)vzip2q_u64(left, right);
}
#else
#define MICROTILE_ROWS GEMM_ROWS
enum { DOT_UNITS = GEMM_TERMS };

#define DOT_BY_LANE
CVP_INLINE accumulator dot(accumulator sum, vec_scalars scalars, int i, vec w) {
    return i == 0 ? DOT_LANE(0) : i == 1 ? DOT_LANE(1) : i == 2 ? DOT_LANE(2) : DOT_LANE(3);
}
#endif
