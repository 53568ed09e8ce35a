/* AVX-512's products on narrow operands. arch/kernels/product/narrow_microtile.h has the contract.
 */
enum { DOT_UNITS = 1 };

#ifdef VARIANT_words /* Two instructions for each product, so few rows keep the pipes busy. */
#define MICROTILE_ROWS(vecs) 4
#else
#define MICROTILE_ROWS(vecs) ((vecs) == 4 ? 6 : 8)
#endif

#if defined(VARIANT_bfloats)
#define OPERANDS CVP_BF16
#define DOT_CYCLES 0.5
typedef vec accumulator;
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return _mm512_dpbf16_ps(sum, (__m512bh)x, (__m512bh)w);
}
#elif defined(VARIANT_vnni_bytes)
#define DOT_BYTES
#define OPERANDS CVP_U8
#define DOT_CYCLES 0.5
typedef vec_unsigned accumulator;
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return (accumulator)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
}
#else
#define DOT_WORDS
#define OPERANDS CVP_I16
typedef vec_unsigned accumulator;

#if defined(VARIANT_vnni_words)
#define DOT_CYCLES 0.5
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return (accumulator)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
}
#else
/* The additions take the same two pipes as the multiplies. */
#define DOT_CYCLES 1.
CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return sum + (accumulator)_mm512_madd_epi16((__m512i)x, (__m512i)w);
}
#endif
#endif
