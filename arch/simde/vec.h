/*
 * The portable back end: SIMDe's SSE on the baseline CPU, sized for 16 registers of 4 floats and
 * no fused multiply-add. arch/kernels/vector.h has the contract.
 */
#include <simde/x86/f16c.h>
#include <simde/x86/sse4.1.h>

#define VEC_ISA CVP_ISA_SIMDE
#define KERNEL(name) cvp_simde_##name

enum { VEC_LANES = 4 };

#define GEMM_BLOCKS 1
#define GEMM_BEST_BLOCKS 1
#define GEMM_ROWS(vecs) ((vecs) > 2 ? 2 : 4)
enum { GEMM_TERMS = 1 };
#define EACH_DOT(WORDS, OTHER) WORDS(words)
enum { STRIP_OUTPUTS = 8, STRIP_TAPS = 4 };
enum { VEC_MAX_OPERATIONS = 3, VEC_QUICK_PICKS = 0 };
#define VEC_EMULATES 1

typedef float vec __attribute__((vector_size(sizeof(simde__m128))));
typedef int32_t vec_bits __attribute__((vector_size(sizeof(vec))));
typedef uint8_t byte_block __attribute__((vector_size(16)));
typedef uint16_t vec_halves __attribute__((vector_size(sizeof(vec) / 2)));

CVP_INLINE vec vec_splat(float x) { return simde_mm_set1_ps(x); }
CVP_INLINE vec vec_load(const float *p) { return simde_mm_loadu_ps(p); }
CVP_INLINE void vec_store(float *p, vec v) { simde_mm_storeu_ps(p, v); }
CVP_INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
CVP_INLINE vec vec_sqrt(vec v) { return simde_mm_sqrt_ps(v); }
CVP_INLINE vec vec_max(vec a, vec b) { return simde_mm_max_ps(a, b); }
CVP_INLINE vec vec_min(vec a, vec b) { return simde_mm_min_ps(a, b); }
CVP_INLINE vec vec_max_nan(vec a, vec b) {
    return simde_mm_or_ps(vec_max(a, b), simde_mm_cmpunord_ps(a, b));
}
CVP_INLINE vec vec_max_bits(vec a, vec b) {
    return (vec)simde_mm_max_epi32((simde__m128i)a, (simde__m128i)b);
}
CVP_INLINE vec vec_evens(vec a, vec b) { return simde_mm_shuffle_ps(a, b, 0x88); }
CVP_INLINE vec vec_odds(vec a, vec b) { return simde_mm_shuffle_ps(a, b, 0xdd); }
CVP_INLINE vec vec_zip_low(vec a, vec b) { return simde_mm_unpacklo_ps(a, b); }
CVP_INLINE vec vec_zip_high(vec a, vec b) { return simde_mm_unpackhi_ps(a, b); }

CVP_INLINE vec_bits vec_round(vec v) { return (vec_bits)simde_mm_cvtps_epi32(v); }
CVP_INLINE vec_bits vec_pack_words(vec_bits a, vec_bits b) {
    return (vec_bits)simde_mm_packs_epi32((simde__m128i)a, (simde__m128i)b);
}

CVP_INLINE vec_bits vec_load_bytes(const void *p) {
    const simde__m128i zero = simde_mm_setzero_si128();
    return (vec_bits)simde_mm_unpacklo_epi16(simde_mm_unpacklo_epi8(simde_mm_loadu_si32(p), zero),
                                             zero);
}
CVP_INLINE byte_block block_to_bytes(const vec_bits *v) {
    return (byte_block)simde_mm_packus_epi16(
        (simde__m128i)(vec_pack_words(v[0], v[1]) & 0x00ff00ff),
        (simde__m128i)(vec_pack_words(v[2], v[3]) & 0x00ff00ff));
}
CVP_INLINE byte_block bytes_max(byte_block a, byte_block b) {
    return (byte_block)simde_mm_max_epu8((simde__m128i)a, (simde__m128i)b);
}

CVP_INLINE vec_halves low_halves(simde__m128i bits) {
    vec_halves h;
    simde_mm_storeu_si64(&h, bits);
    return h;
}
CVP_INLINE vec vec_from_f16(vec_halves h) { return simde_mm_cvtph_ps(simde_mm_loadu_si64(&h)); }
CVP_INLINE vec_halves vec_to_f16(vec v) {
    return low_halves(simde_mm_cvtps_ph(v, SIMDE_MM_FROUND_TO_NEAREST_INT));
}
CVP_INLINE vec vec_from_upper(vec_halves h) {
    return (vec)simde_mm_unpacklo_epi16(simde_mm_setzero_si128(), simde_mm_loadu_si64(&h));
}
CVP_INLINE vec_halves vec_to_upper(vec_bits bits) {
    return low_halves((simde__m128i)vec_pack_words(bits >> 16, bits >> 16));
}

CVP_INLINE vec vec_permute(vec v, vec_bits index) {
    index &= 3;
    return simde_mm_setr_ps(v[index[0]], v[index[1]], v[index[2]], v[index[3]]);
}
CVP_INLINE vec vec_pick(vec a, vec b, vec_bits index) {
    const vec both[] = {a, b};
    const float *p = (const float *)both;
    index &= 7;
    return simde_mm_setr_ps(p[index[0]], p[index[1]], p[index[2]], p[index[3]]);
}

CVP_INLINE void vec_transpose(vec v[VEC_LANES]) { SIMDE_MM_TRANSPOSE4_PS(v[0], v[1], v[2], v[3]); }
