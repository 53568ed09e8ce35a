/* AVX-512: 32 registers of 16 floats. arch/kernels/vector.h has the contract. */
#include <immintrin.h>

#define VEC_ISA CVP_ISA_AVX512
#define KERNEL(name) cvp_avx512_##name

enum { VEC_LANES = 16 };

/*
 * 24 sums where they fit; more than 8 rows would run out of address registers. Intel's cores load
 * little more than one full register a cycle, so narrow microtiles broadcast two inputs at once.
 */
#define GEMM_BLOCKS 4
#define GEMM_BEST_BLOCKS 4
#define GEMM_PAIRED_BLOCKS 2
#define GEMM_ROWS(vecs) ((vecs) % 2 ? 8 : 6)
enum { GEMM_TERMS = 1 };
#define EACH_DOT(WORDS, OTHER) WORDS(words) WORDS(vnni_words) OTHER(bfloats) OTHER(vnni_bytes)
enum { STRIP_OUTPUTS = 16, STRIP_TAPS = 7 };
enum { VEC_MAX_OPERATIONS = 2, VEC_QUICK_PICKS = 1 };
#define VEC_EMULATES 0

typedef float vec __attribute__((vector_size(sizeof(__m512))));
typedef int32_t vec_bits __attribute__((vector_size(sizeof(vec))));
typedef uint8_t byte_block __attribute__((vector_size(16)));
typedef uint16_t vec_halves __attribute__((vector_size(sizeof(vec) / 2)));

#ifdef __AVX512F__ /* Not under emulation. */
#define VEC_HOLD(v) __asm__("" : "+v"(v))
#endif

CVP_INLINE vec vec_splat(float x) { return _mm512_set1_ps(x); }
CVP_INLINE vec vec_splat_pair(const float *p) {
    return (vec)_mm512_broadcastq_epi64(_mm_loadu_si64(p));
}
CVP_INLINE vec vec_swap_pairs(vec v) { return _mm512_permute_ps(v, 0xb1); }
CVP_INLINE vec vec_load(const float *p) { return _mm512_loadu_ps(p); }
CVP_INLINE void vec_store(float *p, vec v) { _mm512_storeu_ps(p, v); }
CVP_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
CVP_INLINE vec vec_sqrt(vec v) { return _mm512_sqrt_ps(v); }
CVP_INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
CVP_INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }
/* The fix-up's table puts `a` in place of the maximum where `a` is a quiet or a signalling NaN. */
CVP_INLINE vec vec_max_nan(vec a, vec b) {
    return _mm512_fixupimm_ps(vec_max(a, b), a, _mm512_set1_epi32(0x11), 0);
}
CVP_INLINE vec vec_max_bits(vec a, vec b) { return (vec)_mm512_max_epi32((__m512i)a, (__m512i)b); }

CVP_INLINE vec_bits vec_round(vec v) { return (vec_bits)_mm512_cvtps_epi32(v); }
CVP_INLINE vec_bits vec_pack_words(vec_bits a, vec_bits b) {
    const vec_bits order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (vec_bits)_mm512_permutexvar_ps((__m512i)order,
                                           (vec)_mm512_packs_epi32((__m512i)a, (__m512i)b));
}

CVP_INLINE vec_bits vec_load_bytes(const void *p) {
    return (vec_bits)_mm512_cvtepu8_epi32(_mm_loadu_si128(p));
}
CVP_INLINE byte_block block_to_bytes(const vec_bits *v) {
    return (byte_block)_mm512_cvtepi32_epi8((__m512i)*v);
}
CVP_INLINE byte_block bytes_max(byte_block a, byte_block b) {
    return (byte_block)_mm_max_epu8((__m128i)a, (__m128i)b);
}

CVP_INLINE vec vec_from_f16(vec_halves h) { return _mm512_cvtph_ps((__m256i)h); }
CVP_INLINE vec_halves vec_to_f16(vec v) {
    return (vec_halves)_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
}
CVP_INLINE vec vec_from_upper(vec_halves h) {
    const vec_bits order = (vec_bits){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 16;
    return (vec)_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, (__m512i)order,
                                               _mm512_castsi256_si512((__m256i)h));
}
CVP_INLINE vec_halves vec_to_upper(vec_bits bits) {
    const vec_bits order = (vec_bits){0, 1, 2, 3, 4, 5, 6, 7} * 0x40004 + 0x30001;
    return (vec_halves)_mm512_castsi512_si256(
        _mm512_permutexvar_epi16((__m512i)order, (__m512i)bits));
}
#define VEC_HAS_ROUND_UPPER
CVP_INLINE vec_bits vec_round_upper(vec v) {
    const __m512i bits = (__m512i)v, below_half = _mm512_set1_epi32(0x7fff);
    return (vec_bits)_mm512_mask_add_epi32(_mm512_add_epi32(bits, below_half),
                                           _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000)),
                                           bits, _mm512_set1_epi32(0x8000));
}
#ifdef VARIANT_bfloats /* Takes denormal numbers as zero, as that product does. */
#define VEC_HAS_TO_BF16
CVP_INLINE vec_halves vec_to_bf16(vec v) { return (vec_halves)_mm512_cvtneps_pbh(v); }
#endif

#define VEC_HAS_PARTIAL
#define VEC_HAS_PARTIAL_NARROW
CVP_INLINE __mmask16 first_lanes(int n) {
    CVP_ASSUME(n >= 0);
    return (__mmask16)((1U << n) - 1);
}
CVP_INLINE vec vec_load_n(const float *p, int n) {
    return _mm512_maskz_loadu_ps(first_lanes(n), p);
}
CVP_INLINE void vec_store_n(float *p, vec v, int n) { _mm512_mask_storeu_ps(p, first_lanes(n), v); }
CVP_INLINE vec_halves halves_load_n(const uint16_t *p, int n) {
    return (vec_halves)_mm256_maskz_loadu_epi16(first_lanes(n), p);
}
CVP_INLINE void halves_store_n(uint16_t *p, vec_halves h, int n) {
    _mm256_mask_storeu_epi16(p, first_lanes(n), (__m256i)h);
}

CVP_INLINE vec_bits bytes_load_n(const void *p, int n) {
    return (vec_bits)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(n), p));
}
CVP_INLINE void bytes_store_n(void *p, byte_block bytes, int n) {
    _mm_mask_storeu_epi8(p, first_lanes(n), (__m128i)bytes);
}

CVP_INLINE vec every_other(vec a, vec b, int first) {
    const vec_bits evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(a, (__m512i)(evens + first), b);
}
CVP_INLINE vec vec_evens(vec a, vec b) { return every_other(a, b, 0); }
CVP_INLINE vec vec_odds(vec a, vec b) { return every_other(a, b, 1); }
CVP_INLINE vec in_turn(vec a, vec b, int first) {
    const vec_bits low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)(low + first), b);
}
CVP_INLINE vec vec_zip_low(vec a, vec b) { return in_turn(a, b, 0); }
CVP_INLINE vec vec_zip_high(vec a, vec b) { return in_turn(a, b, 8); }

CVP_INLINE vec vec_permute(vec v, vec_bits index) {
    return _mm512_permutexvar_ps((__m512i)index, v);
}
CVP_INLINE vec vec_pick(vec a, vec b, vec_bits index) {
    return _mm512_permutex2var_ps(a, (__m512i)index, b);
}

/* Transposes 4 x 4 floats within each quarter of the registers, then the quarters. */
CVP_INLINE void vec_transpose(vec v[VEC_LANES]) {
    vec t[VEC_LANES];
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i += 4) {
        const vec a = _mm512_unpacklo_ps(v[i], v[i + 1]),
                  b = _mm512_unpacklo_ps(v[i + 2], v[i + 3]);
        const vec c = _mm512_unpackhi_ps(v[i], v[i + 1]),
                  d = _mm512_unpackhi_ps(v[i + 2], v[i + 3]);
        t[i] = _mm512_shuffle_ps(a, b, 0x44);
        t[i + 1] = _mm512_shuffle_ps(a, b, 0xee);
        t[i + 2] = _mm512_shuffle_ps(c, d, 0x44);
        t[i + 3] = _mm512_shuffle_ps(c, d, 0xee);
    }
    CVP_UNROLL
    for (int i = 0; i < 4; i++) {
        const vec a = _mm512_shuffle_f32x4(t[i], t[i + 4], 0x88);
        const vec b = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0x88);
        const vec c = _mm512_shuffle_f32x4(t[i], t[i + 4], 0xdd);
        const vec d = _mm512_shuffle_f32x4(t[i + 8], t[i + 12], 0xdd);
        v[i] = _mm512_shuffle_f32x4(a, b, 0x88);
        v[i + 4] = _mm512_shuffle_f32x4(c, d, 0x88);
        v[i + 8] = _mm512_shuffle_f32x4(a, b, 0xdd);
        v[i + 12] = _mm512_shuffle_f32x4(c, d, 0xdd);
    }
}
