#include "cpu/features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>

/** Not every compiler's __builtin_cpu_supports knows F16C. */
static bool has_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
}

#define IF_PRESENT(name, feature) (__builtin_cpu_supports(name) ? (feature) : 0)

static cvp_features detect(void) {
    __builtin_cpu_init();
    return IF_PRESENT("sse4.2", CVP_SSE4_2) | IF_PRESENT("popcnt", CVP_POPCNT) |
           IF_PRESENT("avx", CVP_AVX) | IF_PRESENT("avx2", CVP_AVX2) | IF_PRESENT("fma", CVP_FMA) |
           (has_f16c() ? CVP_F16C : 0) | IF_PRESENT("avx512f", CVP_AVX512F) |
           IF_PRESENT("avx512bw", CVP_AVX512BW) | IF_PRESENT("avx512dq", CVP_AVX512DQ) |
           IF_PRESENT("avx512vl", CVP_AVX512VL);
}

cvp_features cvp_cpu_features(void) {
    /* In a virtual machine, CPUID takes longer than planning a layer. */
    static _Atomic int64_t known = -1;
    if (known < 0)
        known = detect();
    return (cvp_features)known;
}
#else
/* Elsewhere, each back end needs only what the whole program is compiled for. */
cvp_features cvp_cpu_features(void) { return CVP_COMPILED_FEATURES; }
#endif
