/* bfloat16 and reduced precision: the bounds and the locality rule with 16-bit multiplies. */
#include "harness/layers.h"

#include <criterion/criterion.h>

#include <string.h>

static const char *const modes[] = {"type=bf16", "precision=reduced", "type=f16 precision=reduced",
                                    "type=bf16 dst_type=f32 precision=reduced"};

static const char *const layers[] = {
    "conv size=20x20 in=32 out=32 kernel=3 pad=1 layout=blocked",
    "conv size=9x9 in=300 out=24 layout=last",
    "conv size=120 in=24 out=16 kernel=7 pad=3 layout=last",
    "conv size=7x8x9 in=17 out=17 kernel=3 pad=1 order=io",
    "conv size=21x23 in=35 out=40 kernel=3 stride=2 pad=1 layout=blocked",
    "conv size=15x15 in=32 out=32 groups=2 kernel=3 pad=1",
    "transposed size=9x9 in=20 out=16 kernel=4 stride=2 pad=1",
    "transposed size=9x9 in=40 out=3 kernel=4 stride=2 pad=1",
};

static int rounded_runs;

static void count_and_verify(job *j) {
    rounded_runs += rounds_operands(j);
    run_and_verify(j);
}

/** Tries each layer with `options`, in modes that take turns. */
static void check_layers(const char *options, int64_t seed) {
    EACH(line, layers) {
        rounded_runs = 0;
        const int64_t turn = seed + (line - layers);
        if (!sampled(seed * 7 + (line - layers)))
            continue;
        /* float16 lacks the range for some of the data. */
        const bool wide = strstr(options, "scales") || strstr(options, "spike");
        sweep(parse("%s %s %s seed=%d workers=%d", *line, modes[turn % (wide ? 2 : 4)], options,
                    (int)seed, (int)(1 + turn % 3)),
              count_and_verify);
        cr_expect_gt(rounded_runs, 0, "%s never multiplied in 16 bits", *line);
    }
}

Test(precision, holds_on_every_kind_of_data) {
    static const char *const kinds[] = {"data=zero_mean",    "data=relu_like", "data=sparse",
                                        "data=heavy_tailed", "data=heat_map",  "data=spectrogram"};
    EACH(kind, kinds)
        check_layers(*kind, kind - kinds);
}

Test(precision, holds_for_channels_of_different_scale) {
    check_layers("data=zero_mean scales=7", 0);
    check_layers("data=relu_like scales=30", 1);
    check_layers("data=zero_mean scales=20 spike=1e6", 2);
}

Test(precision, holds_for_pruned_and_dequantised_weights) {
    check_layers("data=relu_like filter=dequantised", 0);
    check(parse("conv size=14x14 in=64 out=64 kernel=3 data=zero_mean filter=pruned type=bf16"));
}

Test(precision, keeps_locality) {
    static const char *const spikes[] = {"data=zero_mean spike=nan",
                                         "data=sparse spike=inf",
                                         "data=zero_mean spike=-inf spread=pixel",
                                         "data=relu_like spike=1e6 spread=region",
                                         "data=sparse spike=1e20",
                                         "data=zero_mean spike=-3e38 spread=region"};
    EACH(spike, spikes)
        check_layers(*spike, spike - spikes);
}

Test(precision, holds_for_every_tile_on_offer) {
    static const char *const lines[] = {"size=100 in=600 kernel=7", "size=18x18 in=64 kernel=3",
                                        "size=14x14 in=512 kernel=3", "size=8x8x8 in=48 kernel=3",
                                        "size=20x20 in=128 kernel=5 stride=2"};
    EACH(line, lines)
        for (int mode = 0; mode < 2; mode++) {
            const trial t = parse("conv %s out=16 padding=same layout=blocked data=relu_like "
                                  "operands=int16 %s",
                                  *line, modes[mode]);
            if (affordable(&t))
                cr_expect_gt(check_every_tile(t), 0, "no tile for %s", *line);
        }
}

static void require_no_rounding(job *j) {
    require(!rounds_operands(j), "%s", job_algorithm(j));
    run_and_verify(j);
}

Test(precision, is_full_for_hand_made_filters) {
    for (int filter = WHOLE; filter <= SHIFT; filter++)
        for (int mode = 0; mode < 2; mode++)
            sweep(parse("%s filter=%d %s", layers[0], filter, modes[mode]), require_no_rounding);
    sweep(parse("%s filter=whole precision=reduced", layers[1]), require_no_rounding);
}

Test(precision, is_full_without_permission) {
    static const char *const types[] = {"type=f32", "type=f16", "type=bf16 dst_type=f32",
                                        "type=f32 dst_type=bf16"};
    EACH(type, types) {
        job j = {.trial = parse("%s %s operands=int16", layers[0], *type)};
        cvp_error error;
        cr_expect_eq(job_plan(&j, &error), CVP_UNSUPPORTED, "%s", *type);
        cr_expect(strstr(error.message, "operands int16"), "%s", error.message);
    }
    cvp_conv_desc desc = conv_desc((trial[]){parse("%s", layers[0])});
    desc.operands = "int4";
    cvp_error error;
    cr_expect_eq(cvp_conv_create(&desc, &(cvp_conv *){}, &error), CVP_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "operands is"), "%s", error.message);
}

/* Equal inputs on equal weights make the largest sums that the scales allow. */
Test(precision, no_sum_overflows_at_any_magnitude) {
    enum { IN = 512, OUT = 16 };
    static const float magnitudes[] = {1e-38F, 1e-30F, 1e-14F, 1, 32767, 1e14F, 1e20F, 1e35F};
    static float src[IN], weights[OUT][IN], dst[OUT];
    /* One sign and one magnitude in all but a few places, so as not to look hand-made. */
    for (int i = 0; i < OUT * IN; i++)
        weights[i / IN][i % IN] = i % IN == i / IN ? -0.01F : 0.51F;
    cvp_conv_desc desc =
        conv_desc((trial[]){parse("conv size=1 in=512 out=16 precision=reduced operands=int16")});
    for (desc.isa = CVP_ISA_SIMDE; desc.isa <= CVP_ISA_AVX512; desc.isa++)
        EACH(magnitude, magnitudes) {
            if (!cvp_isa_available(desc.isa))
                continue;
            for (int i = 0; i < IN; i++)
                src[i] = *magnitude;
            cr_assert_eq(
                cvp_conv_compute(&desc, src, weights, nullptr, nullptr, dst, nullptr, nullptr),
                CVP_OK);
            EACH(output, dst)
                cr_expect_float_eq(*output / *magnitude, 260.6, 0.5, "%g at %g", *output,
                                   *magnitude);
        }
}

Test(precision, few_outputs_are_not_left_to_bfloat16) {
    const trial t = parse("conv size=1x3 in=2048 out=64 precision=reduced");
    cvp_conv_desc desc = conv_desc(&t);
    for (desc.isa = CVP_ISA_SIMDE; desc.isa <= CVP_ISA_AVX512; desc.isa++) {
        cvp_conv *conv;
        if (!cvp_isa_available(desc.isa))
            continue;
        cr_assert_eq(cvp_conv_create(&desc, &conv, nullptr), CVP_OK);
        cr_expect_null(strstr(cvp_conv_algorithm(conv), "bfloat16"));
        cvp_conv_destroy(conv);
    }
}
