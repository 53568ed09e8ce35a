/* AArch64 NEON: 32 registers of 4 floats. arch/kernels/vector.h has the contract. */
#include <arm_neon.h>
#include <string.h>

#define VEC_ISA CVP_ISA_NEON
#define KERNEL(name) cvp_neon_##name

enum { VEC_LANES = 4 };

/* 20 sums, 5 quads and 4 weights; a sixth row would spill. */
#define GEMM_BLOCKS 1
#define GEMM_BEST_BLOCKS 1
#define GEMM_ROWS(vecs) ((vecs) > 2 ? 5 : 8)
enum { GEMM_TERMS = 4 };
#define EACH_DOT(WORDS, OTHER) WORDS(words) OTHER(bfloats) OTHER(dot_bytes) OTHER(matrix_bytes)
enum { STRIP_OUTPUTS = 16, STRIP_TAPS = 7 };
enum { VEC_MAX_OPERATIONS = 1, VEC_QUICK_PICKS = 1 };
#define VEC_EMULATES 0

typedef float32x4_t vec;
typedef int32x4_t vec_bits;
typedef uint16x4_t vec_halves;
typedef uint8x16_t byte_block;

CVP_INLINE vec vec_splat(float x) { return vdupq_n_f32(x); }
CVP_INLINE vec vec_load(const float *p) { return vld1q_f32(p); }
CVP_INLINE void vec_store(float *p, vec v) { vst1q_f32(p, v); }
CVP_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
CVP_INLINE vec vec_sqrt(vec v) { return vsqrtq_f32(v); }
CVP_INLINE vec vec_max(vec a, vec b) { return vmaxq_f32(a, b); }
CVP_INLINE vec vec_min(vec a, vec b) { return vminq_f32(a, b); }
CVP_INLINE vec vec_max_nan(vec a, vec b) { return vmaxq_f32(a, b); }
CVP_INLINE vec vec_max_bits(vec a, vec b) { return (vec)vmaxq_s32((vec_bits)a, (vec_bits)b); }
CVP_INLINE vec vec_evens(vec a, vec b) { return vuzp1q_f32(a, b); }
CVP_INLINE vec vec_odds(vec a, vec b) { return vuzp2q_f32(a, b); }
CVP_INLINE vec vec_zip_low(vec a, vec b) { return vzip1q_f32(a, b); }
CVP_INLINE vec vec_zip_high(vec a, vec b) { return vzip2q_f32(a, b); }

CVP_INLINE vec_bits vec_round(vec v) { return vcvtnq_s32_f32(v); }
CVP_INLINE vec_bits vec_pack_words(vec_bits a, vec_bits b) {
    return (vec_bits)vuzp1q_s16((int16x8_t)a, (int16x8_t)b);
}

CVP_INLINE vec_bits vec_load_bytes(const void *p) {
    uint32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    const uint8x16_t spread = (uint8x16_t)((uint32x4_t){0, 1, 2, 3} | 0xffffff00);
    return (vec_bits)vqtbl1q_u8((uint8x16_t)vdupq_n_u32(bytes), spread);
}
CVP_INLINE byte_block block_to_bytes(const vec_bits *v) {
    return vuzp1q_u8((uint8x16_t)vec_pack_words(v[0], v[1]),
                     (uint8x16_t)vec_pack_words(v[2], v[3]));
}
CVP_INLINE byte_block bytes_max(byte_block a, byte_block b) { return vmaxq_u8(a, b); }

CVP_INLINE vec vec_from_f16(vec_halves h) { return vcvt_f32_f16(vreinterpret_f16_u16(h)); }
CVP_INLINE vec_halves vec_to_f16(vec v) { return vreinterpret_u16_f16(vcvt_f16_f32(v)); }
CVP_INLINE vec vec_from_upper(vec_halves h) { return (vec)vshll_n_u16(h, 16); }
CVP_INLINE vec_halves vec_to_upper(vec_bits bits) { return vshrn_n_u32((uint32x4_t)bits, 16); }

/* One load serves four steps: the compiler folds the lane's splat into the FMA. */
#define VEC_HAS_SCALARS
typedef vec vec_scalars;
CVP_INLINE vec_scalars vec_load_scalars(const char *p, int count) {
    float first;
    memcpy(&first, p, sizeof first);
    return count == 1 ? vdupq_n_f32(first) : vld1q_f32((const void *)p);
}
CVP_INLINE vec vec_scalar(vec_scalars scalars, int i) { return vdupq_n_f32(scalars[i]); }

CVP_INLINE vec vec_permute(vec v, vec_bits index) {
    return (vec)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)((index & 3) * 0x04040404 + 0x03020100));
}
CVP_INLINE vec vec_pick(vec a, vec b, vec_bits index) {
    const uint8x16x2_t table = {{(uint8x16_t)a, (uint8x16_t)b}};
    return (vec)vqtbl2q_u8(table, (uint8x16_t)(index * 0x04040404 + 0x03020100));
}

CVP_INLINE void vec_transpose(vec v[VEC_LANES]) {
    const vec a = vzip1q_f32(v[0], v[2]), b = vzip1q_f32(v[1], v[3]);
    const vec c = vzip2q_f32(v[0], v[2]), d = vzip2q_f32(v[1], v[3]);
    v[0] = vzip1q_f32(a, b);
    v[1] = vzip2q_f32(a, b);
    v[2] = vzip1q_f32(c, d);
    v[3] = vzip2q_f32(c, d);
}
