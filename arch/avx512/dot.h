/* AVX-512's products on narrow operands. arch/kernels/product/dot.c has the contract. */
#define MICROTILE_ROWS GEMM_ROWS
enum { DOT_UNITS = 1 };

#if defined(VARIANT_bfloats)
#define OPERANDS CVP_BF16
#define DOT_CYCLES 0.5
typedef vec accumulator;
CVP_INLINE accumulator dot(accumulator sum, vec_scalars scalars, int i, vec w) {
    return _mm512_dpbf16_ps(sum, (__m512bh)vec_scalar(scalars, i), (__m512bh)w);
}
#elif defined(VARIANT_vnni_bytes)
#define OPERANDS CVP_U8
#define DOT_CYCLES 0.5
typedef vec_unsigned accumulator;
CVP_INLINE accumulator dot(accumulator sum, vec_scalars scalars, int i, vec w) {
    return (accumulator)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)vec_scalar(scalars, i),
                                            (__m512i)w);
}
#else
#define DOT_WORDS
#define OPERANDS CVP_I16
typedef vec_unsigned accumulator;

#if defined(VARIANT_vnni_words)
#define DOT_CYCLES 0.5
CVP_INLINE accumulator dot(accumulator sum, vec_scalars scalars, int i, vec w) {
    return (accumulator)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)vec_scalar(scalars, i),
                                            (__m512i)w);
}
#else
/* The additions take the same two pipes as the multiplies. */
#define DOT_CYCLES 1.
CVP_INLINE accumulator dot(accumulator sum, vec_scalars scalars, int i, vec w) {
    return sum + (accumulator)_mm512_madd_epi16((__m512i)vec_scalar(scalars, i), (__m512i)w);
}
#endif
#endif
