/* The instruction sets that kernels exist for. */
#ifndef CONVPOOL_ISA_H
#define CONVPOOL_ISA_H

#include <convpool/status.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cvp_isa {
    /** The best one present, capped by the environment: CONVPOOL_ISA=avx512|avx2|neon|simde. */
    CVP_ISA_AUTO = 0,
    /** Portable vectors for the baseline CPU; always available. */
    CVP_ISA_SIMDE = 1,
    CVP_ISA_NEON = 2,
    /** With FMA and F16C. */
    CVP_ISA_AVX2 = 3,
    /** F, BW, DQ and VL. */
    CVP_ISA_AVX512 = 4
} cvp_isa;

/** Whether this build and this CPU can run `isa`. */
CVP_API bool cvp_isa_available(cvp_isa isa);

/** "auto", "simde", "neon", "avx2" or "avx512"; NULL for any other value. */
CVP_API const char *cvp_isa_name(cvp_isa isa);

/** The ISA called `name`, in any letter case. */
CVP_API cvp_status cvp_isa_parse(const char *name, cvp_isa *isa, cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
