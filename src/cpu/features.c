#include "cpu/features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>

#define IF_SET(word, bit, feature) ((word) & (bit) ? (feature) : 0)

/** The registers that the system saves: bits 1 and 2 for AVX, and 5 to 7 for AVX-512. */
static unsigned saved_state(void) {
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

/* Not through __builtin_cpu_supports, which knows too few, and not every toolchain links. */
static cvp_features detect(void) {
    unsigned first[4] = {}, later[4] = {}, latest[4] = {};
    __get_cpuid(1, first, first + 1, first + 2, first + 3);
    __get_cpuid_count(7, 0, later, later + 1, later + 2, later + 3);
    __get_cpuid_count(7, 1, latest, latest + 1, latest + 2, latest + 3);
    const unsigned state = first[2] & bit_OSXSAVE ? saved_state() : 0;
    const cvp_features narrow =
        IF_SET(first[2], bit_AVX, CVP_AVX) | IF_SET(first[2], bit_FMA, CVP_FMA) |
        IF_SET(first[2], bit_F16C, CVP_F16C) | IF_SET(later[1], bit_AVX2, CVP_AVX2) |
        IF_SET(latest[0], bit_AVXVNNI, CVP_AVX_VNNI);
    const cvp_features wide = IF_SET(later[1], bit_AVX512F, CVP_AVX512F) |
                              IF_SET(later[1], bit_AVX512BW, CVP_AVX512BW) |
                              IF_SET(later[1], bit_AVX512DQ, CVP_AVX512DQ) |
                              IF_SET(later[1], bit_AVX512VL, CVP_AVX512VL) |
                              IF_SET(later[2], bit_AVX512VNNI, CVP_AVX512_VNNI) |
                              IF_SET(latest[0], bit_AVX512BF16, CVP_AVX512_BF16);
    return IF_SET(first[2], bit_SSE4_2, CVP_SSE4_2) | IF_SET(first[2], bit_POPCNT, CVP_POPCNT) |
           ((state & 0x06) == 0x06 ? narrow : 0) | ((state & 0xe6) == 0xe6 ? wide : 0);
}

cvp_features cvp_cpu_features(void) {
    /* In a virtual machine, CPUID takes longer than planning a layer. */
    static _Atomic int64_t known = -1;
    if (known < 0)
        known = detect();
    return (cvp_features)known;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

cvp_features cvp_cpu_features(void) {
    const unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
    return CVP_COMPILED_FEATURES | (first & HWCAP_ASIMDDP ? CVP_ARM_DOT : 0) |
           (second & HWCAP2_I8MM ? CVP_ARM_I8MM : 0) | (second & HWCAP2_BF16 ? CVP_ARM_BF16 : 0);
}
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

static bool has(const char *name) {
    int present = 0;
    return sysctlbyname(name, &present, &(size_t){sizeof present}, nullptr, 0) == 0 && present;
}

cvp_features cvp_cpu_features(void) {
    static _Atomic int64_t known = -1;
    if (known < 0)
        known = CVP_COMPILED_FEATURES | (has("hw.optional.arm.FEAT_DotProd") ? CVP_ARM_DOT : 0) |
                (has("hw.optional.arm.FEAT_I8MM") ? CVP_ARM_I8MM : 0) |
                (has("hw.optional.arm.FEAT_BF16") ? CVP_ARM_BF16 : 0);
    return (cvp_features)known;
}
#else
/* Elsewhere, each back end needs only what the whole program is compiled for. */
cvp_features cvp_cpu_features(void) { return CVP_COMPILED_FEATURES; }
#endif
