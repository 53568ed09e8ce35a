/* The intrinsics of AVX-VNNI, for a CPU that has only AVX2. */
#include <immintrin.h>

// NOLINTBEGIN(bugprone-reserved-identifier): Intel fixes these names.
#define _mm256_dpwssd_avx_epi32(sum, a, b) _mm256_add_epi32(sum, _mm256_madd_epi16(a, b))
// NOLINTEND(bugprone-reserved-identifier)
