/*
 * The portable back end: SIMDe's SSE on the baseline CPU, sized for 16 registers of 4 floats and
 * no fused multiply-add. arch/kernels/vector.h has the contract.
 */
#include <simde/x86/sse4.1.h>

#include <string.h>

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
    int32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return (vec_bits)simde_mm_unpacklo_epi16(
        simde_mm_unpacklo_epi8(simde_mm_cvtsi32_si128(bytes), zero), zero);
}
CVP_INLINE byte_block block_to_bytes(const vec_bits *v) {
    return (byte_block)simde_mm_packus_epi16(
        (simde__m128i)(vec_pack_words(v[0], v[1]) & 0x00ff00ff),
        (simde__m128i)(vec_pack_words(v[2], v[3]) & 0x00ff00ff));
}
CVP_INLINE byte_block bytes_max(byte_block a, byte_block b) {
    return (byte_block)simde_mm_max_epu8((simde__m128i)a, (simde__m128i)b);
}

CVP_INLINE vec vec_from_upper(vec_halves h) {
    int64_t halves;
    memcpy(&halves, &h, sizeof halves);
    return (vec)simde_mm_unpacklo_epi16(simde_mm_setzero_si128(), simde_mm_cvtsi64_si128(halves));
}
CVP_INLINE vec_halves vec_to_upper(vec_bits bits) {
    const vec_bits words = vec_pack_words(bits >> 16, bits >> 16);
    vec_halves h;
    memcpy(&h, &words, sizeof h);
    return h;
}

/* float16 by its bits, since SIMDe 0.7.2 lacks it, and later ones go a lane at a time. The
 * exponents' biases differ by 112. Neither way meets a denormal float32. */
CVP_INLINE vec vec_from_f16(vec_halves h) {
    const vec_bits upper = (vec_bits)vec_from_upper(h), magnitude = (upper & INT32_MAX) >> 3;
    const vec_bits tiny = magnitude < 1 << 23, special = magnitude >= 31 << 23;
    const vec_bits normal = magnitude + (112 << 23) + (tiny & 1 << 23) + (special & 112 << 23);
    return (vec)((vec_bits)((vec)normal - (vec)(tiny & 113 << 23)) | (upper & INT32_MIN));
}
CVP_INLINE vec_halves vec_to_f16(vec v) {
    const vec magnitude = vec_min((vec)((vec_bits)v & INT32_MAX), vec_splat(0x1p16F));
    /* Adding 2^13 times its leading bit rounds it to 11 bits, which end up in the lowest. */
    const vec_bits leading = (vec_bits)vec_max(magnitude, vec_splat(0x1p-14F)) & 0xff << 23,
                   shift = leading + (13 << 23);
    const vec_bits rounded =
        (vec_bits)(magnitude + (vec)shift) - shift + (leading >> 13) - (113 << 10);
    const vec_bits nan = (vec_bits)simde_mm_cmpunord_ps(v, v);
    return vec_to_upper((rounded | (nan & 0x7e00)) << 16 | ((vec_bits)v & INT32_MIN));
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
