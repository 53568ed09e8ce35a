/* Which back ends this build has, and which of them this CPU can run. */
#include "kernels/kernels.h"

extern const cvp_kernels cvp_simde_kernels, cvp_neon_kernels, cvp_avx2_kernels, cvp_avx512_kernels;

const cvp_kernels *cvp_arch_kernels(cvp_isa isa) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    /* Every CPU with AVX2 has F16C, which older compilers cannot ask about. */
    if (isa == CVP_ISA_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &cvp_avx2_kernels;
    if (isa == CVP_ISA_AVX512 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &cvp_avx512_kernels;
#elif defined(__aarch64__)
    if (isa == CVP_ISA_NEON)
        return &cvp_neon_kernels;
#endif
    return isa == CVP_ISA_SIMDE ? &cvp_simde_kernels : NULL;
}
