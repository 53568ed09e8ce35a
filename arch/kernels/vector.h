/*
 * The vector layer that every kernel body is written on. Each ISA's vec.h provides:
 *
 *   vec, VEC_LANES       a register of floats, on which + - * / and comparisons work
 *   VEC_ISA, KERNEL(f)   the ISA, and the name of its copy of f
 *   vec_splat(x)
 *   vec_load(p), vec_store(p, v)     at any alignment
 *   vec_bits, vec_halves a register of int32, and half a register of as many uint16
 *   vec_round(v)         to the nearest int32, ties to even
 *   vec_pack_words(a, b) the lanes of a, then of b, as int16, which they must fit
 *   byte_block           16 uint8, of which bytes_max(a, b) is the larger
 *   vec_load_bytes(p)    a uint8 for each lane
 *   block_to_bytes(v)    the low bytes of a block's registers, whose lanes must fit int16
 *   vec_from_f16(h), vec_to_f16(v)
 *   vec_from_upper(h), vec_to_upper(bits)   to and from the upper half of each lane
 *   vec_fma(a, b, c)     a * b + c
 *   vec_sqrt(v)
 *   vec_max(a, b), vec_min(a, b)     NaN if b is; if only a is, either NaN or b
 *   vec_max_nan(a, b)    NaN if either is
 *   vec_max_bits(a, b)   the larger of two non-negative floats, where NaN is above Inf
 *   vec_evens(a, b), vec_odds(a, b)  every other lane of a, then of b
 *   vec_zip_low(a, b), vec_zip_high(a, b)   the reverse: lanes of a and b in turn
 *   vec_transpose(v)     of VEC_LANES registers
 *   vec_permute(v, i)    v[i % VEC_LANES] in each lane
 *   vec_pick(a, b, i)    lane i of a followed by b, in each lane; anything where i is negative
 *   VEC_EMULATES         whether 16-bit types and picks are too slow to be worth unrolling
 *   EACH_DOT(WORDS, OTHER)   its variants of product/dot.c, on int16 and on other operands
 *
 * and the microtile sizes and costs that src/kernels describes. It may also replace the
 * defaults below.
 */
#ifndef CVP_ARCH_VECTOR_H
#define CVP_ARCH_VECTOR_H

#include "base/sizes.h"
#include "kernels/kernels.h"

#include "vec.h"

#include <string.h>

/** Registers in a block of channels. */
enum { BLOCK_VECS = CVP_BLOCK / VEC_LANES };

#define CVP_DECLARE(contract, name) contract KERNEL(name);
CVP_KERNEL_SLOTS(CVP_DECLARE)
#undef CVP_DECLARE

/* The products. One on int16 comes in two forms: for integers, and scaled for floats. */
#define CVP_DECLARE(variant) extern const cvp_gemm KERNEL(gemm_##variant);
#define CVP_DECLARE_BOTH(variant) CVP_DECLARE(variant) CVP_DECLARE(scaled_##variant)
CVP_DECLARE(floats)
EACH_DOT(CVP_DECLARE_BOTH, CVP_DECLARE)
#undef CVP_DECLARE
#undef CVP_DECLARE_BOTH

/** Lanes whose sums wrap. */
typedef uint32_t vec_unsigned __attribute__((vector_size(sizeof(vec))));

/**
 * Hides an integer's value from the optimiser, which would otherwise precompute every multiple of a
 * stride, run out of registers and reload them in the loop.
 */
#define OPAQUE(integer) __asm__("" : "+r"(integer))

CVP_INLINE vec vec_zero(void) { return vec_splat(0); }
CVP_INLINE vec vec_from_ints(vec_bits ints) { return __builtin_convertvector(ints, vec); }
CVP_INLINE vec vec_abs(vec v) { return (vec)((vec_bits)v & INT32_MAX); }

/** Passes NaN through. */
CVP_INLINE vec vec_clamp(vec x, vec least, vec most) { return vec_min(most, vec_max(least, x)); }

/** `yes` in the lanes where `mask`, the result of a comparison, holds. */
CVP_INLINE vec vec_select(vec_bits mask, vec yes, vec no) {
    return (vec)((mask & (vec_bits)yes) | (~mask & (vec_bits)no));
}

/** What is known of floats that become bfloat16. A tidy NaN has nothing in its lower half. */
typedef enum tidiness { ANY_FLOATS, TIDY_NANS, ALL_TIDY } tidiness;

/** The bits of `v` with their upper halves rounded, to nearest even. */
#ifndef VEC_HAS_ROUND_UPPER
CVP_INLINE vec_bits vec_round_upper(vec v) {
    const vec_unsigned bits = (vec_unsigned)v;
    return (vec_bits)(bits + 0x7fff + (bits >> 16 & 1));
}
#endif

/** The same, where a NaN stays one. */
CVP_INLINE vec_bits vec_round_to_bf16(vec v, tidiness known) {
    const vec_bits rounded = vec_round_upper(v);
    // NOLINTNEXTLINE(misc-redundant-expression)
    return known == ALL_TIDY ? (vec_bits)v : known == TIDY_NANS ? rounded : rounded | (v != v);
}

CVP_INLINE vec_bits vec_load_bits(const void *p) {
    vec_bits bits;
    memcpy(&bits, p, sizeof bits);
    return bits;
}

CVP_INLINE vec_bits vec_lane_numbers(void) {
    static const int32_t lane[CVP_BLOCK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vec_load_bits(lane);
}

/** `v` with all but its first `n` lanes set to 0. */
CVP_INLINE vec vec_keep(vec v, int n) {
    return n == VEC_LANES ? v : (vec)((vec_bits)v & (vec_lane_numbers() < n));
}

/** p[index & 15] in each lane. */
CVP_INLINE vec vec_lookup(const float *p, vec_bits index) {
    vec found = vec_permute(vec_load(p), index);
    CVP_UNROLL
    for (int lane = VEC_LANES; lane < CVP_BLOCK; lane += VEC_LANES)
        found = vec_select((index & (CVP_BLOCK - VEC_LANES)) == lane,
                           vec_permute(vec_load(p + lane), index), found);
    return found;
}

/** How many of `n` things fall to the register that starts at number `first`. */
CVP_INLINE int vec_part(int64_t n, int64_t first) {
    return (int)cvp_clamp(n - first, 0, VEC_LANES);
}

/* The _n forms touch only the first n elements, 0 <= n <= VEC_LANES; loads zero the other lanes. */
#ifndef VEC_HAS_PARTIAL
static_assert(VEC_LANES == 4, "wider registers have masked loads");

CVP_INLINE vec vec_load_n(const float *p, int n) {
    vec v = vec_zero();
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        if (n > i)
            v[i] = p[i];
    return v;
}

CVP_INLINE void vec_store_n(float *p, vec v, int n) {
    if (n > 0)
        p[0] = v[0];
    if (n > 1)
        p[1] = v[1];
    if (n > 2)
        p[2] = v[2];
    if (n > 3)
        p[3] = v[3];
}
#endif

#ifndef VEC_HAS_PARTIAL_NARROW
/** Copies up to VEC_LANES elements in pieces of constant size, which need no call. */
CVP_INLINE void copy_few(void *to, const void *from, int n, size_t bytes) {
    CVP_UNROLL
    for (int piece = VEC_LANES; piece > 0; piece /= 2) {
        const size_t done = (size_t)(n & (VEC_LANES - 1) & -2 * piece) * bytes;
        if (n & piece)
            memcpy((char *)to + done, (const char *)from + done, (size_t)piece * bytes);
    }
}

/** Up to 8 bytes, joined in a register: a load of pieces that were just stored would stall. */
CVP_INLINE uint64_t load_few(const void *from, int bytes) {
    uint64_t joined = 0;
    CVP_UNROLL
    for (int piece = 1; piece <= 8; piece *= 2) {
        uint64_t bits = 0;
        if (!(bytes & piece))
            continue;
        memcpy(&bits, (const char *)from + (bytes & -2 * piece), (size_t)piece);
        joined = piece < 8 ? joined << 8 * piece | bits : bits;
    }
    return joined;
}

CVP_INLINE vec_halves halves_load_n(const uint16_t *p, int n) {
    typedef uint64_t pair __attribute__((vector_size(16)));
    const pair both = {load_few(p, 2 * (n < 4 ? n : 4)), n > 4 ? load_few(p + 4, 2 * (n - 4)) : 0};
    vec_halves h;
    memcpy(&h, &both, sizeof h);
    return h;
}

CVP_INLINE void halves_store_n(uint16_t *p, vec_halves h, int n) { copy_few(p, &h, n, sizeof *p); }

CVP_INLINE vec_bits bytes_load_n(const void *p, int n) {
    const uint64_t bytes = load_few(p, n);
    return vec_load_bytes(&bytes);
}

CVP_INLINE void bytes_store_n(void *p, byte_block bytes, int n) { copy_few(p, &bytes, n, 1); }
#endif

/* For paired panels only: p[0] and p[1] in turn, and each lane exchanged with its neighbour. */
#ifndef GEMM_PAIRED_BLOCKS
#define GEMM_PAIRED_BLOCKS 0
CVP_INLINE vec vec_splat_pair(const float *p) {
    return vec_zip_low(vec_splat(p[0]), vec_splat(p[1]));
}
CVP_INLINE vec vec_swap_pairs(vec v) { return vec_permute(v, vec_lane_numbers() ^ 1); }
#endif

/** The maximum of three, which is NaN if any is. */
#ifndef VEC_HAS_MAX3
CVP_INLINE vec vec_max3_nan(vec a, vec b, vec total) {
    return vec_max_nan(vec_max_nan(a, b), total);
}
#endif

/* Makes a value stay in its register. On x86, GCC would load or copy it again for each use. */
#ifndef VEC_HOLD
#define VEC_HOLD(v) (void)(v)
#endif

/** Loads a vector that has several uses. */
CVP_INLINE vec vec_load_once(const float *p) {
    vec v = vec_load(p);
    VEC_HOLD(v);
    return v;
}

/* One or GEMM_TERMS neighbouring 4-byte scalars to multiply with vectors, by default left in
 * memory. */
#ifndef VEC_HAS_SCALARS
typedef const char *vec_scalars;
CVP_INLINE vec_scalars vec_load_scalars(const char *p, int) { return p; }
CVP_INLINE vec vec_scalar(vec_scalars scalars, int i) {
    float scalar;
    memcpy(&scalar, scalars + i * sizeof scalar, sizeof scalar);
    return vec_splat(scalar);
}
#endif

#endif
