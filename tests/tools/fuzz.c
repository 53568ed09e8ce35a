/* A libFuzzer target: plans any descriptor, and checks the small ones against the reference. */
#include "harness/job.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/** Mostly a small number; else one next to a power of two, of either sign. */
static int64_t decode_value(uint8_t kind, uint8_t value) {
    if (kind < 192)
        return kind < 128 ? value % 8 : value;
    const uint64_t near_power = (UINT64_C(1) << value % 64) + value / 64 - 2;
    return (int64_t)(kind < 248 ? near_power : 0 - near_power);
}

/** Three bytes pick a valid trial, and every three more overwrite one of its members. */
static trial decode(const uint8_t *data, size_t size) {
    trial t = random_trial(data[0] % 4, data[0] / 4 << 16 | data[1] << 8 | data[2]);
    if (data[2] % 4 == 0)
        t = quantized(t, t.seed);
    int64_t members[sizeof t / sizeof(int64_t)];
    memcpy(members, &t, sizeof t);
    for (size_t i = 3; i + 3 <= size; i += 3)
        members[data[i] % COUNT(members)] = decode_value(data[i + 1], data[i + 2]);
    memcpy(&t, members, sizeof t);

    /* These steer the harness, which takes no hostile input. */
    t.op &= 3;
    t.rank = (int)t.rank;
    t.type = (int)t.type;
    t.activation = (int)t.activation;
    t.border = (int)t.border;
    t.residual = (int64_t)((uint64_t)t.residual % (IN_PLACE + 1));
    t.spike = (int64_t)((uint64_t)t.spike % (SPIKE_MINUS_3E38 + 1));
    t.workers = 1 + ((t.workers ^ 1) & 3);
    t.shared = t.shared && size < 6;
    t.data = INTEGERS;
    t.filter = t.scales = 0;
    t.dst_type = (int)t.dst_type & INT32_MAX;
    t.weight_type = (int)t.weight_type & INT32_MAX;
    t.isa = CVP_ISA_AUTO;
    t.algorithm = ANY_ALGORITHM;
    t.operands = ANY_OPERANDS;
    t.precision = (int)t.precision;
    for (int axis = 0; axis < CVP_MAX_RANK; axis++)
        t.tile[axis] = (int)t.tile[axis] & INT32_MAX;
    if (!is_pooling(&t) && (t.tile[0] || t.tile[1] || t.tile[2]))
        t.algorithm = parse("algorithm=winograd").algorithm;
    return t;
}

static void plan_with_every_algorithm(trial t) {
    for (t.isa = CVP_ISA_SIMDE; t.isa <= CVP_ISA_AVX512; t.isa++) {
        t.algorithm = ANY_ALGORITHM;
        do {
            job j = {.trial = t};
            cvp_error error = {""};
            if (job_plan(&j, &error) == CVP_OK)
                require(job_workspace_bytes(&j, 1) <= job_workspace_bytes(&j, 1000),
                        "the workspace size wrapped");
            else
                require(error.message[0], "an error without a message");
            job_close(&j);
        } while (!is_pooling(&t) && algorithm_name(++t.algorithm));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 3)
        return -1;
    const trial t = decode(data, size);
    begin_trial(&t);
    if (trial_work(&t) < 3e5) {
        const fixture f = fixture_open(&t);
        for_each_job(&f, &t, run_and_verify);
        fixture_close(&f);
    } else {
        plan_with_every_algorithm(t);
    }
    return 0;
}
