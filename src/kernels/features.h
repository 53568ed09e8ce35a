/* The CPU features that kernels can need. */
#ifndef CVP_KERNELS_FEATURES_H
#define CVP_KERNELS_FEATURES_H

#include <stdint.h>

typedef uint32_t cvp_features;

enum {
    CVP_NEON = 1 << 0,
    CVP_SSE4_2 = 1 << 1,
    CVP_POPCNT = 1 << 2,
    CVP_AVX = 1 << 3,
    CVP_AVX2 = 1 << 4,
    CVP_FMA = 1 << 5,
    CVP_F16C = 1 << 6,
    CVP_AVX512F = 1 << 7,
    CVP_AVX512BW = 1 << 8,
    CVP_AVX512DQ = 1 << 9,
    CVP_AVX512VL = 1 << 10,
    CVP_AVX_VNNI = 1 << 11,
    CVP_AVX512_VNNI = 1 << 12,
    CVP_AVX512_BF16 = 1 << 13,
    CVP_ARM_BF16 = 1 << 14,
    CVP_ARM_DOT = 1 << 15,
    CVP_ARM_I8MM = 1 << 16
};

/** What the including file's compiler flags allow, so that no back end has a list to forget. */
enum {
    CVP_COMPILED_FEATURES = 0
#ifdef __ARM_NEON
                            | CVP_NEON
#endif
#ifdef __SSE4_2__
                            | CVP_SSE4_2
#endif
#ifdef __POPCNT__
                            | CVP_POPCNT
#endif
#ifdef __AVX__
                            | CVP_AVX
#endif
#ifdef __AVX2__
                            | CVP_AVX2
#endif
#ifdef __FMA__
                            | CVP_FMA
#endif
#ifdef __F16C__
                            | CVP_F16C
#endif
#ifdef __AVX512F__
                            | CVP_AVX512F
#endif
#ifdef __AVX512BW__
                            | CVP_AVX512BW
#endif
#ifdef __AVX512DQ__
                            | CVP_AVX512DQ
#endif
#ifdef __AVX512VL__
                            | CVP_AVX512VL
#endif
#ifdef __AVXVNNI__
                            | CVP_AVX_VNNI
#endif
#ifdef __AVX512VNNI__
                            | CVP_AVX512_VNNI
#endif
#ifdef __AVX512BF16__
                            | CVP_AVX512_BF16
#endif
#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
                            | CVP_ARM_BF16
#endif
#ifdef __ARM_FEATURE_DOTPROD
                            | CVP_ARM_DOT
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
                            | CVP_ARM_I8MM
#endif
};

static inline bool cvp_has_all(cvp_features present, cvp_features needed) {
    return (needed & ~present) == 0;
}

#endif
