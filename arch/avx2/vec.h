/* AVX2 with FMA and F16C: 16 registers of 8 floats. arch/kernels/vector.h has the contract. */
#include <immintrin.h>

#define VEC_ISA CVP_ISA_AVX2
#define KERNEL(name) cvp_avx2_##name

enum { VEC_LANES = 8 };

/* Three registers take a panel's short tail along, and four give one or two rows enough sums. */
#define GEMM_BLOCKS 2
#define GEMM_BEST_BLOCKS 1
#define GEMM_ROWS(vecs) ((vecs) == 1 ? 8 : (vecs) == 2 ? 6 : (vecs) == 3 ? 4 : 2)
enum { GEMM_TERMS = 1 };
#define EACH_DOT(WORDS, OTHER) WORDS(words) WORDS(vnni_words) OTHER(vnni_bytes)
enum { STRIP_OUTPUTS = 8, STRIP_TAPS = 5 };
enum { VEC_MAX_OPERATIONS = 3, VEC_QUICK_PICKS = 0 };
#define VEC_EMULATES 0

typedef float vec __attribute__((vector_size(sizeof(__m256))));
typedef int32_t vec_bits __attribute__((vector_size(sizeof(vec))));
typedef uint8_t byte_block __attribute__((vector_size(16)));
typedef uint16_t vec_halves __attribute__((vector_size(sizeof(vec) / 2)));

#define VEC_HOLD(v) __asm__("" : "+x"(v))

CVP_INLINE vec vec_splat(float x) { return _mm256_set1_ps(x); }
CVP_INLINE vec vec_load(const float *p) { return _mm256_loadu_ps(p); }
CVP_INLINE void vec_store(float *p, vec v) { _mm256_storeu_ps(p, v); }
CVP_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
CVP_INLINE vec vec_sqrt(vec v) { return _mm256_sqrt_ps(v); }
CVP_INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }
CVP_INLINE vec vec_min(vec a, vec b) { return _mm256_min_ps(a, b); }
CVP_INLINE vec vec_max_nan(vec a, vec b) {
    return _mm256_or_ps(vec_max(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}
#define VEC_HAS_MAX3
CVP_INLINE vec vec_max3_nan(vec a, vec b, vec total) {
    return _mm256_or_ps(vec_max(vec_max(a, b), total), _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
}
CVP_INLINE vec vec_max_bits(vec a, vec b) { return (vec)_mm256_max_epi32((__m256i)a, (__m256i)b); }

CVP_INLINE vec_bits vec_round(vec v) { return (vec_bits)_mm256_cvtps_epi32(v); }

CVP_INLINE vec_bits vec_load_bytes(const void *p) {
    return (vec_bits)_mm256_cvtepu8_epi32(_mm_loadu_si64(p));
}
CVP_INLINE byte_block block_to_bytes(const vec_bits *v) {
    const __m256i bytes = _mm256_shuffle_epi8(_mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]),
                                              _mm256_set1_epi64x(0x0e0c0a0806040200));
    return (byte_block)_mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                          _mm256_extracti128_si256(bytes, 1));
}
CVP_INLINE byte_block bytes_max(byte_block a, byte_block b) {
    return (byte_block)_mm_max_epu8((__m128i)a, (__m128i)b);
}

CVP_INLINE vec vec_from_f16(vec_halves h) { return _mm256_cvtph_ps((__m128i)h); }
CVP_INLINE vec_halves vec_to_f16(vec v) {
    return (vec_halves)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
}
CVP_INLINE vec vec_from_upper(vec_halves h) {
    /* From memory the broadcast is free, which leaves one operation. */
    const vec_bits order = (vec_bits){0, 1, 2, 3, 4, 5, 6, 7} * 0x02020000 + 0x0100ffff;
    return (vec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)h), (__m256i)order);
}
CVP_INLINE vec_halves vec_to_upper(vec_bits bits) {
    const __m256i upper =
        _mm256_shuffle_epi8((__m256i)bits, _mm256_set1_epi64x(0x0f0e0b0a07060302));
    return (vec_halves)_mm_blend_epi32(_mm256_castsi256_si128(upper),
                                       _mm256_extracti128_si256(upper, 1), 0xc);
}

#define VEC_HAS_PARTIAL
CVP_INLINE vec vec_load_n(const float *p, int n) {
    return _mm256_maskload_ps(p, (__m256i)((vec_bits){0, 1, 2, 3, 4, 5, 6, 7} < n));
}
/* In pieces, since masked stores are microcoded on most AMD cores. */
CVP_INLINE void vec_store_n(float *p, vec v, int n) {
    if (n == VEC_LANES) {
        vec_store(p, v);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(v);
    if (n & 4) {
        _mm_storeu_ps(p, rest);
        rest = _mm256_extractf128_ps(v, 1);
    }
    if (n & 2) {
        _mm_storeu_si64(p + (n & 4), (__m128i)rest);
        rest = _mm_movehl_ps(rest, rest);
    }
    if (n & 1)
        _mm_store_ss(p + (n & 6), rest);
}

CVP_INLINE vec in_order(vec pairs) { return (vec)_mm256_permute4x64_pd((__m256d)pairs, 0xd8); }
CVP_INLINE vec vec_evens(vec a, vec b) { return in_order(_mm256_shuffle_ps(a, b, 0x88)); }
CVP_INLINE vec vec_odds(vec a, vec b) { return in_order(_mm256_shuffle_ps(a, b, 0xdd)); }
CVP_INLINE vec vec_zip_low(vec a, vec b) { return _mm256_unpacklo_ps(in_order(a), in_order(b)); }
CVP_INLINE vec vec_zip_high(vec a, vec b) { return _mm256_unpackhi_ps(in_order(a), in_order(b)); }

CVP_INLINE vec_bits vec_pack_words(vec_bits a, vec_bits b) {
    return (vec_bits)in_order((vec)_mm256_packs_epi32((__m256i)a, (__m256i)b));
}

CVP_INLINE vec vec_permute(vec v, vec_bits index) {
    return _mm256_permutevar8x32_ps(v, (__m256i)index);
}
CVP_INLINE vec vec_pick(vec a, vec b, vec_bits index) {
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, (__m256i)index),
                            _mm256_permutevar8x32_ps(b, (__m256i)index),
                            (vec)_mm256_slli_epi32((__m256i)index, 28));
}

/* Transposes 4 x 4 floats within each half of the registers, then the halves. */
CVP_INLINE void vec_transpose(vec v[VEC_LANES]) {
    vec t[VEC_LANES];
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i += 4) {
        const vec a = _mm256_unpacklo_ps(v[i], v[i + 1]),
                  b = _mm256_unpacklo_ps(v[i + 2], v[i + 3]);
        const vec c = _mm256_unpackhi_ps(v[i], v[i + 1]),
                  d = _mm256_unpackhi_ps(v[i + 2], v[i + 3]);
        t[i] = _mm256_shuffle_ps(a, b, 0x44);
        t[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
        t[i + 2] = _mm256_shuffle_ps(c, d, 0x44);
        t[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
    CVP_UNROLL
    for (int i = 0; i < 4; i++) {
        v[i] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x20);
        v[i + 4] = _mm256_permute2f128_ps(t[i], t[i + 4], 0x31);
    }
}
