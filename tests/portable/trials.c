/* A sample of the trials, for platforms without Criterion. */
#include "harness/job.h"
#include "harness/network.h"

#include <stdio.h>
#include <string.h>

static void check_address_space(void) {
    static const char *const lines[] = {"conv size=65536x65536", "max size=4294967297",
                                        "conv size=1 in=65536 out=65536",
                                        "conv size=1 in=1 out=1 kernel=300000001 padding=same"};
    EACH(line, lines) {
        job j = {.trial = parse("%s", *line)};
        cvp_error error = {""};
        const cvp_status status = job_plan(&j, &error);
        require(SIZE_MAX > UINT32_MAX ? status == CVP_OK
                                      : strstr(error.message, "address space") != nullptr,
                "status %d: %s", status, error.message);
        job_close(&j);
    }
}

int main(void) {
    check_address_space();
    int count = 0;
    for (int64_t seed = 0; seed < seeds(100); seed++) {
        for (int64_t op = CONV; op <= MAXIMUM; op++, count++)
            check(seed % 4 == 3 ? quantized(random_trial(op, seed), seed) : random_trial(op, seed));
        check_random_network(CVP_ISA_AUTO, seed, 70);
    }
    require_every_algorithm_ran(1);
    printf("%d trials and %d graphs passed, on", count, count / 4);
    for (cvp_isa isa = CVP_ISA_SIMDE; isa <= CVP_ISA_AVX512; isa++)
        if (cvp_isa_available(isa))
            printf(" %s", cvp_isa_name(isa));
    puts("");
    return 0;
}
