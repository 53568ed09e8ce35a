#include "cpu/features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>

/** Those that not every compiler's __builtin_cpu_supports knows. They are of use only with AVX. */
static cvp_features unnamed_features(void) {
    unsigned eax, ebx, ecx, edx;
    const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
    const bool vnni = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & bit_AVXVNNI;
    return (f16c ? CVP_F16C : 0) | (vnni ? CVP_AVX_VNNI : 0);
}

#define IF_PRESENT(name, feature) (__builtin_cpu_supports(name) ? (feature) : 0)

static cvp_features detect(void) {
    __builtin_cpu_init();
    return IF_PRESENT("sse4.2", CVP_SSE4_2) | IF_PRESENT("popcnt", CVP_POPCNT) |
           IF_PRESENT("avx", CVP_AVX) | IF_PRESENT("avx2", CVP_AVX2) | IF_PRESENT("fma", CVP_FMA) |
           unnamed_features() | IF_PRESENT("avx512f", CVP_AVX512F) |
           IF_PRESENT("avx512bw", CVP_AVX512BW) | IF_PRESENT("avx512dq", CVP_AVX512DQ) |
           IF_PRESENT("avx512vl", CVP_AVX512VL) | IF_PRESENT("avx512vnni", CVP_AVX512_VNNI) |
           IF_PRESENT("avx512bf16", CVP_AVX512_BF16);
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
#else
/* Elsewhere, each back end needs only what the whole program is compiled for. */
cvp_features cvp_cpu_features(void) { return CVP_COMPILED_FEATURES; }
#endif
