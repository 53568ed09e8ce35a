/*
 * The intrinsics that arch/avx512 uses, lane by lane, so that a CPU without AVX-512 can test
 * that back end's microtiles and plans. It stands in for the compiler's header.
 */
#include "reference/elements.h"

#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): Intel fixes these names.
typedef float __m512 __attribute__((vector_size(64)));
typedef int32_t __m512i __attribute__((vector_size(64)));
typedef uint16_t __m256i __attribute__((vector_size(32)));
typedef int16_t __m512bh __attribute__((vector_size(64)));
typedef uint8_t __m128i __attribute__((vector_size(16)));
typedef uint16_t __mmask16;
enum { _MM_FROUND_TO_NEAREST_INT };

#define LANES for (int i = 0; i < 16; i++)
#define INTRINSIC __attribute__((noinline, unused)) static
/** An intrinsic whose result has `value` in lane i. */
#define LANEWISE(type, name, value, ...)                                                           \
    INTRINSIC type name(__VA_ARGS__) {                                                             \
        type result;                                                                               \
        LANES result[i] = value;                                                                   \
        return result;                                                                             \
    }
/** Lanes of the same quarter, chosen from each pair of bits of `order`. */
#define FIELD(order, i) (order >> 2 * ((i) % 4) & 3)

LANEWISE(__m512, _mm512_set1_ps, x, float x)
LANEWISE(__m512i, _mm512_set1_epi32, x, int x)
LANEWISE(__m512, _mm512_loadu_ps, p[i], const float *p)
LANEWISE(__m512, _mm512_maskz_loadu_ps, k >> i & 1 ? p[i] : 0, __mmask16 k, const float *p)
LANEWISE(__m256i, _mm256_maskz_loadu_epi16, k >> i & 1 ? p[i] : 0, __mmask16 k, const uint16_t *p)
LANEWISE(__m512, _mm512_broadcastq_epi64, pair[i % 2], const float *pair)
#define _mm_loadu_si64(p) (p)

LANEWISE(__m512, _mm512_fmadd_ps, fmaf(a[i], b[i], c[i]), __m512 a, __m512 b, __m512 c)
LANEWISE(__m512, _mm512_max_ps, a[i] > b[i] ? a[i] : b[i], __m512 a, __m512 b)
LANEWISE(__m512, _mm512_min_ps, a[i] < b[i] ? a[i] : b[i], __m512 a, __m512 b)
LANEWISE(__m512i, _mm512_max_epi32, a[i] > b[i] ? a[i] : b[i], __m512i a, __m512i b)
LANEWISE(__m512, _mm512_fixupimm_ps, table[i] == 0x11 && !flags && isnan(b[i]) ? b[i] : a[i],
         __m512 a, __m512 b, __m512i table, int flags)
LANEWISE(__m512, _mm512_cvtph_ps, (float)ref_from_half(a[i]), __m256i a)
LANEWISE(__m256i, _mm512_cvtps_ph, rounding ? 0 : ref_to_half(a[i]), __m512 a, int rounding)
LANEWISE(__m512, _mm512_sqrt_ps, sqrtf(a[i]), __m512 a)
LANEWISE(__m512i, _mm512_cvtps_epi32, fabsf(a[i]) < 0x1p31F ? (int32_t)rintf(a[i]) : INT32_MIN,
         __m512 a)
LANEWISE(__m512i, _mm512_add_epi32, (int32_t)((int64_t)a[i] + b[i]), __m512i a, __m512i b)
LANEWISE(__m512i, _mm512_mask_add_epi32, k >> i & 1 ? (int32_t)((int64_t)a[i] + b[i]) : rest[i],
         __m512i rest, __mmask16 k, __m512i a, __m512i b)
LANEWISE(__m128i, _mm_loadu_si128, p[i], const uint8_t *p)
LANEWISE(__m128i, _mm_maskz_loadu_epi8, k >> i & 1 ? p[i] : 0, __mmask16 k, const uint8_t *p)
LANEWISE(__m128i, _mm_max_epu8, a[i] > b[i] ? a[i] : b[i], __m128i a, __m128i b)
LANEWISE(__m512i, _mm512_cvtepu8_epi32, a[i], __m128i a)
LANEWISE(__m128i, _mm512_cvtepi32_epi8, (uint8_t)a[i], __m512i a)

/** Half k of lane i, and a lane made of two numbers that saturate to halves. */
#define WORD(v, k) ((int64_t)((__m512bh)(v))[2 * i + (k)])
#define SATURATED(x) (uint16_t)((x) < INT16_MIN ? INT16_MIN : (x) > INT16_MAX ? INT16_MAX : (x))
#define JOINED(p) (int32_t)(SATURATED((p)[0]) | (uint32_t)SATURATED((p)[1]) << 16)
LANEWISE(__m512i, _mm512_packs_epi32,
         JOINED((const int32_t *)(i & 2 ? &b : &a) + (i & 12) + (i & 1) + (i & 1)), __m512i a,
         __m512i b)
#define PICKED(half) (k >> (2 * i + half) & 1) * (uint16_t)((__m512bh)a)[WORD(index, half) & 31]
LANEWISE(__m512i, _mm512_maskz_permutexvar_epi16, (int32_t)(PICKED(0) | PICKED(1) << 16),
         uint32_t k, __m512i index, __m512i a)
#define _mm512_permutexvar_epi16(index, a) _mm512_maskz_permutexvar_epi16(UINT32_MAX, index, a)
LANEWISE(__m512i, _mm512_castsi256_si512, i < 8 ? ((const int32_t *)&a)[i] : -1, __m256i a)
LANEWISE(__m256i, _mm512_castsi512_si256, (uint16_t)((__m512bh)a)[i], __m512i a)
#define WORD_PRODUCTS (WORD(a, 0) * WORD(b, 0) + WORD(a, 1) * WORD(b, 1))
LANEWISE(__m512i, _mm512_madd_epi16, (int32_t)WORD_PRODUCTS, __m512i a, __m512i b)
LANEWISE(__m512i, _mm512_dpwssd_epi32, (int32_t)(sum[i] + WORD_PRODUCTS), __m512i sum, __m512i a,
         __m512i b)
#define BYTE_PRODUCT(k) (((const uint8_t *)&a)[4 * i + (k)] * ((const int8_t *)&b)[4 * i + (k)])
LANEWISE(__m512i, _mm512_dpbusd_epi32,
         (int32_t)((int64_t)sum[i] +
                   (BYTE_PRODUCT(0) + BYTE_PRODUCT(1) + BYTE_PRODUCT(2) + BYTE_PRODUCT(3))),
         __m512i sum, __m512i a, __m512i b)
LANEWISE(__m256i, _mm512_cvtneps_pbh, ref_to_bfloat(fabsf(a[i]) < 0x1p-126F ? a[i] * 0 : a[i]),
         __m512 a)
#define BFLOAT(v, k) (float)ref_from_bfloat((uint16_t)WORD(v, k))
LANEWISE(__m512, _mm512_dpbf16_ps,
         fmaf(BFLOAT(a, 0), BFLOAT(b, 0), fmaf(BFLOAT(a, 1), BFLOAT(b, 1), sum[i])), __m512 sum,
         __m512bh a, __m512bh b)

LANEWISE(__m512, _mm512_permute_ps, a[i / 4 * 4 + FIELD(order, i)], __m512 a, int order)
LANEWISE(__m512, _mm512_permutexvar_ps, a[index[i] & 15], __m512i index, __m512 a)
LANEWISE(__m512, _mm512_permutex2var_ps, (index[i] & 16 ? b : a)[index[i] & 15], __m512 a,
         __m512i index, __m512 b)
LANEWISE(__m512, _mm512_unpacklo_ps, (i % 2 ? b : a)[i / 4 * 4 + i % 4 / 2], __m512 a, __m512 b)
LANEWISE(__m512, _mm512_unpackhi_ps, (i % 2 ? b : a)[i / 4 * 4 + 2 + i % 4 / 2], __m512 a, __m512 b)
LANEWISE(__m512, _mm512_shuffle_ps, (i & 2 ? b : a)[i / 4 * 4 + FIELD(order, i)], __m512 a,
         __m512 b, int order)
LANEWISE(__m512, _mm512_shuffle_f32x4, (i & 8 ? b : a)[4 * FIELD(order, i / 4) + i % 4], __m512 a,
         __m512 b, int order)

INTRINSIC __mmask16 _mm512_test_epi32_mask(__m512i a, __m512i b) {
    __mmask16 k = 0;
    LANES k |= (__mmask16)(((a[i] & b[i]) != 0) << i);
    return k;
}
INTRINSIC void _mm512_mask_storeu_ps(float *p, __mmask16 k, __m512 v) {
    LANES if (k >> i & 1) p[i] = v[i];
}
INTRINSIC void _mm256_mask_storeu_epi16(uint16_t *p, __mmask16 k, __m256i v) {
    LANES if (k >> i & 1) p[i] = v[i];
}
INTRINSIC void _mm_mask_storeu_epi8(uint8_t *p, __mmask16 k, __m128i v) {
    LANES if (k >> i & 1) p[i] = v[i];
}
INTRINSIC void _mm512_storeu_ps(float *p, __m512 v) { memcpy(p, &v, sizeof v); }
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
