/* The bounds and the locality rule on data and filters that are not independent and normal. */
#include "harness/layers.h"

#include <criterion/criterion.h>

#include <stdlib.h>
#include <string.h>

static const char *const dense_layers[] = {
    "conv size=28x28 in=16 out=32 kernel=3 pad=1 layout=blocked",
    "conv size=200 in=24 out=16 kernel=7 pad=3 layout=last",
    "conv size=9x10x11 in=17 out=17 kernel=3 pad=1 order=io",
    "conv size=31x33 in=3 out=32 kernel=7 stride=2 pad=3",
    "conv size=31x33 in=3 out=32 kernel=5 pad=2 layout=last",
    "conv size=15x15 in=32 out=32 groups=2 kernel=3 pad=1",
    "transposed size=12x12 in=20 out=16 kernel=4 stride=2 pad=1",
};

Test(real_data, of_every_kind_meets_the_bounds) {
    int64_t turn = 0;
    EACH(line, dense_layers)
        for (int data = HEAVY_TAILED; data <= SPECTROGRAM; data++)
            if (sampled(turn++))
                check(parse("%s data=%d workers=%d", *line, data, 1 + data % 3));
}

Test(real_data, channels_of_different_scale_keep_locality) {
    int64_t seed = 0;
    EACH(line, dense_layers)
        for (int i = 0; i < 6; i++, seed++)
            if (sampled(seed))
                check(parse("%s data=zero_mean scales=%d spike=%s seed=%d", *line, i % 2 ? 7 : 20,
                            i ? "1e6" : "none", (int)seed));
}

static bool wants_winograd;

static void require_choice(job *j) {
    require(runs_winograd(j) == wants_winograd, "the weights went to %s", job_algorithm(j));
    run_and_verify(j);
}

/* With integers the results must be exact. */
Test(filters, hand_made_ones_get_a_direct_sum) {
    int64_t turn = 0;
    EACH(line, dense_layers)
        for (int filter = WHOLE; filter <= SHIFT; filter++)
            if (sampled(turn++))
                sweep(parse("%s filter=%d algorithm=winograd", *line, filter), require_choice);
}

Test(filters, trained_ones_keep_winograd) {
    wants_winograd = true;
    for (int filter = TRAINED; filter <= DEQUANTISED; filter++) {
        sweep(
            parse(
                "conv size=14x14 in=64 out=64 kernel=3 filter=%d data=zero_mean algorithm=winograd",
                filter),
            require_choice);
        sweep(
            parse("conv size=50 in=64 out=64 kernel=3 filter=%d data=zero_mean algorithm=winograd",
                  filter),
            require_choice);
    }
}

static void require_masked_spike_is_harmless(job *j) {
    const fixture *f = j->fixture;
    const int64_t pixel = 10 * 20 + 10;
    float *src = floats(f->in.count);
    for (int64_t i = 0; i < f->in.count; i++)
        src[i] = i % f->in.at.pixels == pixel ? 1e20f : f->source[i];
    cvp_conv_args args = job_args(j);
    args.src = src;
    cr_assert_eq(job_call(j, &args, nullptr, nullptr), CVP_OK);
    for (int64_t i = 0; i < f->out.count; i++)
        if (i % f->out.at.pixels <= pixel)
            require(fabsf(((float *)args.dst)[i] - f->expected[i]) < 2e-5, "output %d changed",
                    (int)i);
    free(src);
}

Test(filters, a_mask_hides_a_huge_value_from_earlier_outputs) {
    sweep(parse("conv size=20x20 in=32 out=32 kernel=3 pad=1 filter=masked data=zero_mean"),
          require_masked_spike_is_harmless);
}

Test(filters, a_laplacian_of_a_flat_field_is_zero) {
    enum { CHANNELS = 16, SIDE = 32 };
    static float src[CHANNELS * SIDE * SIDE], weights[CHANNELS][CHANNELS][9],
        dst[CHANNELS * (SIDE - 2) * (SIDE - 2)];
    for (size_t i = 0; i < COUNT(src); i++)
        src[i] = 101325.7f;
    for (int c = 0; c < CHANNELS; c++)
        memcpy(weights[c][c], (float[]){0, 1, 0, 1, -4, 1, 0, 1, 0}, sizeof weights[c][c]);
    const trial t = parse("conv size=32x32 in=16 out=16 kernel=3");
    const cvp_conv_desc desc = conv_desc(&t);
    cr_assert_eq(cvp_conv_compute(&desc, src, weights, nullptr, nullptr, dst, nullptr, nullptr),
                 CVP_OK);
    EACH(output, dst)
        cr_assert_eq(*output, 0);
}

/* Equal terms round the same way at each step, which random ones do not. */
Test(long_sums, of_equal_terms_meet_the_bounds) {
    static const char *const lines[] = {
        "conv size=32x32x34 kernel=31",
        "conv size=16020 kernel=16000",
        "conv size=70010 kernel=70000",
        "conv size=3 in=640 out=17",
        "conv size=3 in=100000 out=2",
        "conv size=4x4 in=3000 out=2 kernel=3",
        "conv size=26x40 in=2 out=2 groups=2 kernel=25",
        "conv size=131x133 in=2 out=2 groups=2 kernel=130",
        "conv size=700x5 in=16 out=16 groups=2 kernel=700x3",
        "conv size=9x9 in=32 out=32 groups=2 kernel=7",
        "transposed size=3000 kernel=3000",
        "average size=20x25 in=3 kernel=20x25",
        "average size=4200 in=3 kernel=4096",
        "average size=40010 in=2 kernel=40000",
        "average size=260x260 in=2 kernel=250 stride=3",
        "average size=600x600 in=2 adaptive=1",
    };
    int64_t seed = 0;
    EACH(line, lines)
        for (int i = 0; i < 6; i++, seed++)
            if (sampled(seed))
                check(parse("%s filter=box data=constant layout=%d seed=%d", *line, i % 3, i * i));
}

Test(long_sums, keep_their_fused_steps) {
    static const char *const lines[] = {"size=22x53 in=2 out=3 kernel=20",
                                        "size=20x35 in=17 out=17 groups=17 kernel=19",
                                        "size=9020 out=2 kernel=9000", "size=2x3 in=9000 out=17"};
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(8); seed++) {
            trial t = with_random_options(parse("conv %s", *line), seed);
            t.data = ZERO_MEAN;
            t.activation = seed % 2 ? CVP_RELU : CVP_IDENTITY;
            check(t);
        }
}
