#include "cpu/dispatch.h"

#include "base/error.h"
#include "cpu/features.h"

#include <stdlib.h>
#include <strings.h>

static const char *const names[] = {[CVP_ISA_AUTO] = "auto",
                                    [CVP_ISA_SIMDE] = "simde",
                                    [CVP_ISA_NEON] = "neon",
                                    [CVP_ISA_AVX2] = "avx2",
                                    [CVP_ISA_AVX512] = "avx512"};
enum { LAST_ISA = sizeof names / sizeof *names - 1 };

const cvp_kernels *cvp_find_kernels(cvp_isa isa) {
    for (const cvp_kernels *const *backend = cvp_backends; *backend; backend++)
        if ((*backend)->isa == isa && cvp_has_all(cvp_cpu_features(), (*backend)->features))
            return *backend;
    return nullptr;
}

const cvp_gemm *cvp_select_gemm(const cvp_kernels *kernels, cvp_type operands, bool scaled) {
    const cvp_gemm *best = nullptr;
    for (const cvp_gemm *const *gemm = kernels->gemms; *gemm; gemm++)
        if ((*gemm)->operands == operands && (*gemm)->scaled == scaled &&
            cvp_has_all(cvp_cpu_features(), (*gemm)->features) &&
            (!best || (*gemm)->block_cycles < best->block_cycles))
            best = *gemm;
    return best;
}

bool cvp_isa_available(cvp_isa isa) { return isa == CVP_ISA_AUTO || cvp_find_kernels(isa); }

const char *cvp_isa_name(cvp_isa isa) { return (unsigned)isa <= LAST_ISA ? names[isa] : nullptr; }

static cvp_status parse(const char *what, const char *name, cvp_isa *isa, cvp_error *error) {
    for (int i = 0; i <= LAST_ISA; i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *isa = (cvp_isa)i;
            return CVP_OK;
        }
    }
    return CVP_INVALID(error, "%s is \"%.40s\"; must be avx512, avx2, neon, simde or auto", what,
                       name);
}

cvp_status cvp_isa_parse(const char *name, cvp_isa *isa, cvp_error *error) {
    CVP_REQUIRE(name, error);
    CVP_REQUIRE(isa, error);
    return parse("isa", name, isa, error);
}

cvp_status cvp_select_kernels(cvp_isa isa, const cvp_kernels **kernels, cvp_error *error) {
    CVP_TRY(cvp_check_enum("isa", (int)isa, LAST_ISA, error));
    if (isa != CVP_ISA_AUTO) {
        *kernels = cvp_find_kernels(isa);
        return *kernels ? CVP_OK
                        : CVP_DECLINE(error, "isa is %s, which this CPU lacks", names[isa]);
    }
    const char *cap = getenv("CONVPOOL_ISA");
    if (cap && *cap)
        CVP_TRY(parse("CONVPOOL_ISA", cap, &isa, error));
    /* The variable names a place in cvp_isa's order, which is that of the vectors' widths. */
    *kernels = nullptr;
    for (int best = isa == CVP_ISA_AUTO ? LAST_ISA : (int)isa; best && !*kernels; best--)
        *kernels = cvp_find_kernels((cvp_isa)best);
    return *kernels ? CVP_OK : CVP_DECLINE(error, "isa: this build is compiled for a later CPU");
}
