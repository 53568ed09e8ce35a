/* AVX2's products on narrow operands. arch/kernels/product/narrow_microtile.h has the contract. */
typedef vec_unsigned accumulator;
enum { DOT_UNITS = 1 };

#if defined(VARIANT_vnni_bytes)
#define DOT_BYTES
#define OPERANDS CVP_U8
#else
#define DOT_WORDS
#define OPERANDS CVP_I16
#endif

#if defined(VARIANT_vnni_bytes)
#define MICROTILE_ROWS GEMM_ROWS
#define DOT_CYCLES 0.5
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return (accumulator)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
}
#elif defined(VARIANT_vnni_words)
#define MICROTILE_ROWS GEMM_ROWS
#define DOT_CYCLES 0.5
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return (accumulator)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
}
#else
/* Each product takes a register, and an addition that competes with the multiplies. */
#define MICROTILE_ROWS(vecs) ((vecs) == 3 ? 3 : GEMM_ROWS(vecs))
#define DOT_CYCLES 0.63
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return sum + (accumulator)_mm256_madd_epi16((__m256i)x, (__m256i)w);
}
#endif
