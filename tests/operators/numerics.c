/* The error bounds and the locality rule, which compare() applies to all but integer data. */
#include "harness/layers.h"

#include <criterion/criterion.h>

Test(winograd, every_tile_with_every_option) {
    static const char *const lines[] = {
        "conv size=41 kernel=2",
        "conv size=41 kernel=3 pad=1",
        "conv size=41 kernel=4 before=5",
        "conv size=41 kernel=5 stride=2 pad=2",
        "conv size=41 kernel=7 dilation=2 pad=6",
        "conv size=41 kernel=11 pad=5",
        "conv size=13x15 kernel=3 pad=1",
        "conv size=13x15 kernel=5 pad=2",
        "conv size=13x15 kernel=1x7 pad=0x3",
        "conv size=13x15 kernel=3 dilation=2x3 padding=same",
        "conv size=17x19 kernel=3 stride=2 pad=1",
        "conv size=7x8x9 kernel=3 pad=1",
        "conv size=7x8x9 kernel=1x3x3 pad=0x1x1",
        "conv size=7x8x9 kernel=3x1x1 pad=1x0x0",
    };
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(2); seed++)
            cr_expect_gt(check_every_tile(with_random_options(parse("%s in=17 out=20", *line),
                                                              (line - lines) * 2 + seed)),
                         0, "no tile for %s", *line);
}

Test(winograd, every_tile_meets_the_bounds) {
    static const char *const lines[] = {
        "size=200 in=64 kernel=3",
        "size=200 in=1024 kernel=3",
        "size=200 in=256 kernel=11",
        "size=28x28 in=16 kernel=3",
        "size=14x14 in=512 kernel=3",
        "size=14x14 in=2048 kernel=3",
        "size=14x14 in=256 kernel=5",
        "size=14x14 in=128 kernel=7",
        "size=12x12x12 in=32 kernel=3",
        "size=6x8x8 in=512 kernel=3",
        "size=20x20 in=256 kernel=3 stride=2",
    };
    EACH(line, lines) {
        for (int data = ZERO_MEAN; data <= RELU_LIKE; data++) {
            const trial t =
                parse("conv %s out=16 padding=same layout=blocked data=%d", *line, data);
            if (affordable(&t))
                cr_expect_gt(check_every_tile(t), 0, "no tile for %s", *line);
        }
    }
}

Test(numerics, layers_meet_the_bounds) {
    sweep_layers("data=zero_mean layout=blocked", run_and_verify);
    sweep_layers("data=relu_like layout=first", run_and_verify);
}

Test(numerics, float16_is_rounded_once) {
    sweep_layers("data=relu_like layout=last type=f16 residual=in_place", run_and_verify);
}

Test(numerics, long_sums_meet_the_bounds) {
    static const char *const lines[] = {
        "conv size=7x7 in=2048 out=32 kernel=3 pad=1",
        "conv size=4x4x4 in=1024 out=16 kernel=3 pad=1",
        "conv size=9x9 in=512 out=16 kernel=7",
        "conv size=8x8 in=8192 out=16",
        "conv size=140x140 kernel=127",
        "conv size=190x190 kernel=181",
        "conv size=415x415 kernel=400",
        "conv size=260x260 in=2 out=2 groups=2 kernel=250",
        "average size=1500x1500 adaptive=1",
        "average size=2000000 in=2 adaptive=1 layout=last",
        "average size=64x64x64 in=17 adaptive=1 layout=blocked",
        "average size=255x255x40 kernel=255x255x20 stride=5",
    };
    EACH(line, lines) {
        const trial t = parse("%s data=relu_like", *line);
        if (affordable(&t))
            check(t);
    }
}

static void check_spikes(trial layer) {
    static int64_t seed;
    for (int64_t spike = SPIKE_NAN; spike <= SPIKE_MINUS_3E38; spike++) {
        trial t = with_random_options(layer, seed++);
        t.spike = spike;
        t.spread = (seed + seed / 6) % 4;
        t.data = ZERO_MEAN + seed % 5 % 3;
        t.activation = CVP_IDENTITY;
        if (seed % 4 != 0)
            t.type = CVP_F32;
        if (sampled(seed))
            check(t);
    }
}

Test(locality, in_layers_of_every_kind) { for_each_layer(check_spikes); }

Test(locality, in_random_trials) {
    for (int64_t seed = 0; seed < seeds(800); seed++) {
        rng *r = &(rng){(uint64_t)seed};
        trial t = random_trial(PICK(r, CONV, CONV, TRANSPOSED, AVERAGE, MAXIMUM), 10000 + seed);
        t.spike = between(r, SPIKE_NAN, SPIKE_MINUS_3E38);
        t.spread = between(r, ONE_VALUE, REGION);
        check(t);
    }
}

Test(locality, in_every_winograd_tile) {
    static const char *const lines[] = {"size=60 kernel=3", "size=60 kernel=7",
                                        "size=15x17 kernel=3", "size=15x17 kernel=5 stride=2",
                                        "size=7x8x9 kernel=3"};
    int seed = 0;
    EACH(line, lines)
        for (int spike = SPIKE_NAN; spike <= SPIKE_MINUS_3E38; spike++, seed++)
            if (sampled(seed))
                cr_expect_gt(
                    check_every_tile(parse("conv %s in=16 out=16 pad=1 layout=blocked "
                                           "data=%d spike=%d spread=%s seed=%d",
                                           *line, ZERO_MEAN + seed / 2 % 3, spike,
                                           (seed + seed / 6) % 2 ? "region" : "value", seed)),
                    0);
}

Test(locality, on_a_zero_background) {
    sweep_layers("data=sparse bias=0 layout=blocked", run_and_verify);
}

Test(locality, across_groups) {
    static const int widths[] = {1, 2, 4, 8, 16, 24};
    EACH(width, widths)
        for (int spike = SPIKE_NAN; spike <= SPIKE_MINUS_3E38; spike++)
            check(parse("conv size=9x9 in=%d out=%d groups=6 kernel=3 pad=1 data=zero_mean "
                        "layout=%d spike=%d spread=channel",
                        6 * *width, 6 * *width, spike % 3, spike));
}
