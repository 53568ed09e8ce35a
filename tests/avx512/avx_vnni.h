/* The intrinsics of AVX-VNNI, for a CPU that has only AVX2. */
#include <immintrin.h>

// NOLINTBEGIN(bugprone-reserved-identifier): Intel fixes these names.
#define _mm256_dpwssd_avx_epi32(sum, a, b) _mm256_add_epi32(sum, _mm256_madd_epi16(a, b))
#define EVEN_BYTES(v, shift_right) shift_right(_mm256_slli_epi16(v, 8), 8)
#define _mm256_dpbusd_avx_epi32(sum, a, b)                                                         \
    _mm256_dpwssd_avx_epi32(                                                                       \
        _mm256_dpwssd_avx_epi32(sum, _mm256_srli_epi16(a, 8), _mm256_srai_epi16(b, 8)),            \
        EVEN_BYTES(a, _mm256_srli_epi16), EVEN_BYTES(b, _mm256_srai_epi16))
// NOLINTEND(bugprone-reserved-identifier)
