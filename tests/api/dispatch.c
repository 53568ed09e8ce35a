/* Choosing an ISA. */
#include "harness/job.h"

#include <criterion/criterion.h>

#include <stdlib.h>
#include <string.h>

static cvp_error error;

/** CVP_ISA_AUTO for an error. */
static cvp_isa isa_under(const char *cap) {
    cr_assert_eq(setenv("CONVPOOL_ISA", cap, 1), 0);
    job j = {.trial = parse("conv size=8")};
    const cvp_isa isa = job_plan(&j, &error) == CVP_OK ? cvp_conv_isa(j.conv) : CVP_ISA_AUTO;
    job_close(&j);
    return isa;
}

Test(dispatch, takes_the_best_isa_under_the_cap) {
    cvp_isa best = CVP_ISA_SIMDE;
    for (cvp_isa cap = CVP_ISA_SIMDE; cap <= CVP_ISA_AVX512; cap++) {
        best = cvp_isa_available(cap) ? cap : best;
        cr_expect_eq(isa_under(cvp_isa_name(cap)), best);
    }
    cr_expect_eq(isa_under(""), best);
    cr_expect_eq(isa_under("SIMDe"), CVP_ISA_SIMDE);
    cr_expect_eq(isa_under("mmx"), CVP_ISA_AUTO);
    cr_expect(strstr(error.message, "CONVPOOL_ISA") && strstr(error.message, "mmx"));

    /* Set where the CPU is emulated, and so known. */
    const char *expected = getenv("CONVPOOL_TEST_BEST_ISA");
    if (expected)
        cr_expect_str_eq(cvp_isa_name(best), expected);
}

Test(dispatch, an_absent_isa_is_unsupported) {
    int absent = 0;
    for (cvp_isa isa = CVP_ISA_SIMDE; isa <= CVP_ISA_AVX512; isa++) {
        for (int op = CONV; op <= MAXIMUM && !cvp_isa_available(isa); op++, absent++) {
            job j = {.trial = parse("%d size=8 isa=%d", op, isa)};
            cr_expect_eq(job_plan(&j, &error), CVP_UNSUPPORTED);
            cr_expect(strstr(error.message, cvp_isa_name(isa)));
        }
    }
    cr_expect_gt(absent, 0);
}

Test(dispatch, isa_names) {
    cvp_isa isa = CVP_ISA_AUTO;
    cr_expect(cvp_isa_parse("AVX2", &isa, nullptr) == CVP_OK && isa == CVP_ISA_AVX2);
    cr_expect_eq(cvp_isa_parse("avx", &isa, nullptr), CVP_INVALID_ARGUMENT);
    cr_expect_eq(cvp_isa_parse(nullptr, &isa, nullptr), CVP_INVALID_ARGUMENT);
    cr_expect_null(cvp_isa_name((cvp_isa)5));
}

/* On an older, emulated CPU this finds any instruction that strayed into the wrong back end. */
Test(dispatch, runs_on_this_cpu) {
    for (int64_t seed = 0; seed < 40; seed++) {
        trial t = random_trial(seed % 4, seed);
        /* qemu 7 faults on the lanes that a masked load leaves out. */
        t.placement = AT_START;
        check(t);
    }
}
