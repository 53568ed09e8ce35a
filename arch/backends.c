/* The back ends in this build. */
#include "kernels/kernels.h"

extern const cvp_kernels cvp_simde_kernels, cvp_neon_kernels, cvp_avx2_kernels, cvp_avx512_kernels;

const cvp_kernels *const cvp_backends[] = {
#if defined(__x86_64__)
    &cvp_avx512_kernels, &cvp_avx2_kernels,
#elif defined(__aarch64__)
    &cvp_neon_kernels,
#endif
    &cvp_simde_kernels, nullptr};
