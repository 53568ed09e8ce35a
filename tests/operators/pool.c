/* Pooling against the reference, on every ISA. */
#include "harness/job.h"

#include <criterion/criterion.h>

#include <string.h>

Test(pool, random_averages) {
    for (int64_t seed = 0; seed < seeds(1500); seed++)
        check(random_trial(AVERAGE, seed));
}

Test(pool, random_maxima) {
    for (int64_t seed = 0; seed < seeds(1500); seed++)
        check(random_trial(MAXIMUM, seed));
}

static const char *wanted_method;

static void require_method(job *j) {
    require(strcmp(job_algorithm(j), wanted_method) == 0, "%s, not %s", job_algorithm(j),
            wanted_method);
    run_and_verify(j);
}

Test(pool, every_method_is_reached_in_every_layout) {
    static const char *const cases[][2] = {{"direct", "size=1x40 kernel=1x2 stride=1x2"},
                                           {"separable", "size=60x60 kernel=9 dilation=2"},
                                           {"scan", "size=300 kernel=90"},
                                           {"scan", "size=4700 kernel=4410 stride=3"},
                                           {"piecewise", "size=130x131 adaptive=1"}};
    EACH(method, cases)
        for (int i = 0; i < 6; i++) {
            wanted_method = (*method)[0];
            sweep(parse("%d %s in=18 layout=%d type=%d dst_type=%d", AVERAGE + i % 2, (*method)[1],
                        i / 2, i / 3, 1 + i % 2),
                  require_method);
        }
}

Test(pool, ceil_mode_keeps_a_window_longer_than_the_input) {
    const float src[] = {0, 1, 2, 3}, expected[] = {1.5f, 3};
    for (int op = AVERAGE; op <= MAXIMUM; op++) {
        const trial t = parse("%d size=2x2 kernel=3 stride=3 ceil=1 count_pad=1", op);
        const cvp_pool_desc desc = pool_desc(&t);
        float dst = 0;
        cr_assert_eq(cvp_pool_compute(&desc, src, &dst, nullptr, nullptr), CVP_OK);
        cr_expect_eq(dst, expected[op - AVERAGE]);
        for (int64_t seed = 0; seed < 6; seed++)
            check(with_random_options(parse("%d size=5x9 in=17 kernel=8x3 stride=4x2 ceil=1", op),
                                      seed));
        const trial too_long = parse("%d size=2 kernel=5 stride=3 ceil=1", op);
        cr_expect_eq(infer_shape(&too_long, &(cvp_shape){}, nullptr), CVP_INVALID_ARGUMENT);
    }
}

Test(pool, nan_wins_in_every_lane) {
    for (int layout = CVP_CHANNELS_FIRST; layout <= CVP_BLOCKED; layout++)
        for (int seed = 0; seed < 24; seed++)
            check(parse("max size=4x37 in=35 kernel=%d stride=%d layout=%d type=%d spike=nan "
                        "spread=pixel seed=%d",
                        2 + seed % 3, 1 + seed % 2, layout, seed / 12, seed));
}

Test(pool, edge_cases) {
    static const char *const lines[] = {
        "size=1 batch=0",
        "size=1x1x1",
        "size=2x3 in=17 kernel=2 before=9x0 after=0x30",
        "size=3x3 in=17 kernel=3 dilation=1000000 padding=same",
        "size=3x4 in=5 kernel=2 dilation=7 pad=5",
        "size=3x4x5 in=17 kernel=1099511627776 padding=same",
        "size=3x4x5 in=3 kernel=70000 padding=same count_pad=1",
        "size=5 in=17 kernel=3 stride=1099511627776 pad=1099511627776",
        "size=400 in=17 kernel=255 pad=127",
        "size=330x320 in=2 kernel=255 stride=63 ceil=1",
        "size=40x45 in=3 kernel=31 pad=15",
        "size=9x10x11 in=17 kernel=7 pad=3",
        "size=60x61 in=2 kernel=9 dilation=3x4 stride=2x3 padding=same_lower",
        "size=3x2 in=17 adaptive=20x37",
        "size=30000 in=2 adaptive=7",
        "size=7x7 in=1000 adaptive=1",
    };
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(12); seed++)
            check(with_random_options(parse("%s %s", seed % 2 ? "max" : "average", *line), seed));
}
