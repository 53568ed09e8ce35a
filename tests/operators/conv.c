/* Convolution against the reference, on every ISA and with every algorithm that applies. */
#include "harness/job.h"

#include <criterion/criterion.h>

#include <string.h>

static const char *const layouts[] = {"first", "last", "blocked"};

Test(conv, random_trials) {
    for (int64_t seed = 0; seed < seeds(1500); seed++)
        check(random_trial(CONV, seed));
    require_every_algorithm_ran((int)seeds(15));
}

Test(conv, random_transposed_trials) {
    for (int64_t seed = 0; seed < seeds(600); seed++)
        check(random_trial(TRANSPOSED, seed));
}

Test(conv, every_pair_of_layouts_in_every_float_type) {
    static const char *const lines[] = {
        "conv size=9x19 in=19 out=35 kernel=3 pad=1",
        "conv size=9x19 in=35 out=19 stride=2",
        "conv size=9x19 in=35 out=35 groups=35 kernel=3 pad=1",
        "conv size=9x19 in=3 out=2 kernel=3 pad=1",
        "transposed size=5x9 in=19 out=18 kernel=3 stride=2",
    };
    EACH(line, lines)
        EACH(src, layouts)
            EACH(dst, layouts)
                for (int type = CVP_F32; type <= CVP_BF16; type++)
                    check(parse("%s src=%s dst=%s type=%d bias=1", *line, *src, *dst, type));
}

Test(conv, mixed_types_on_every_algorithm) {
    static const char *const lines[] = {
        "conv size=9x16 in=32 out=16 kernel=3 pad=1",
        "conv size=9x16 in=32 out=32 groups=32 kernel=3 pad=1",
        "conv size=9x16 in=32 out=32 groups=32 kernel=5 pad=2",
        "conv size=2x2 in=32 out=32 groups=32 kernel=3 pad=1",
        "transposed size=5x9 in=19 out=3 kernel=4 stride=2",
    };
    EACH(line, lines)
        EACH(layout, layouts)
            for (int i = 0; i < 6; i++)
                check(parse("%s layout=%s type=%d dst_type=%d weight_type=%d bias=1 residual=%d "
                            "activation=relu",
                            *line, *layout, i % 3, 1 + (i + 1 + i / 3) % 3, 1 + i / 2, i % 3));
    require_every_algorithm_ran(12);
}

Test(conv, borders_on_every_algorithm) {
    static const char *const lines[] = {
        "size=70x75 in=19 out=35 kernel=3 pad=1",
        "size=3x2 in=3 out=2 kernel=5x3 before=7x0 after=9x4",
        "size=50x90 in=40 out=80 groups=40 kernel=3 stride=2 padding=same",
        "size=9x11x13 in=48 out=48 groups=4 kernel=3 dilation=4 pad=4 batch=2",
        "size=1x9 in=5 out=17 kernel=3x1 stride=1x3 pad=2",
        "size=30x31 in=20 out=20 kernel=3 pad=1 type=u8 weight_type=i8",
    };
    int64_t index = 0;
    EACH(line, lines)
        for (int border = CVP_BORDER_REFLECT; border <= CVP_BORDER_WRAP; border++)
            if (sampled(index++))
                check(parse("conv %s border=%d layout=%s bias=1 workers=%d", *line, border,
                            layouts[border - 1], border));
}

static void require_sub_grids(job *j) {
    require(strstr(job_algorithm(j), "sub-grids"), "%s", job_algorithm(j));
    run_and_verify(j);
}

Test(conv, large_dilations_go_on_sub_grids) {
    static const char *const lines[] = {
        "size=70x75 kernel=3 dilation=16 pad=16",
        "size=71x60 kernel=3x2 dilation=18x5 stride=4x1 before=40x0 after=3",
        "size=33x34x20 kernel=3 dilation=8x8x3 pad=8x8x3",
    };
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(3); seed++)
            check(with_random_options(parse("conv %s in=6 out=9 groups=%d", *line, seed ? 1 : 3),
                                      seed));
    sweep(parse("conv size=256x256 kernel=3 dilation=64 pad=64 in=16 out=16 algorithm=winograd"),
          require_sub_grids);
}

static void require_whole_pixels(job *j) {
    require(strstr(job_algorithm(j), "pixelwise"), "planned %s", job_algorithm(j));
    run_and_verify(j);
}

Test(conv, channels_last_with_aliasing_pixels_goes_a_pixel_at_a_time) {
    static const char *const lines[] = {
        "size=9x21 kernel=3 pad=1 in=512 out=512 groups=512 bias=1",
        "size=7x9 kernel=3x5 dilation=2 stride=1x2 pad=3 in=1024 out=1024 groups=1024 residual=1",
    };
    EACH(line, lines) {
        trial t = parse("conv %s algorithm=depthwise", *line);
        t.src.layout = t.dst.layout = CVP_CHANNELS_LAST;
        sweep(t, require_whole_pixels);
    }
}

Test(conv, planes_in_place_end_in_a_partial_register) {
    static const char *const residuals[] = {"none", "separate", "in_place"};
    EACH(residual, residuals)
        for (int width = 15; width <= 47; width += 8)
            check(parse("conv size=%d in=70 out=5 kernel=1 layout=first bias=1 residual=%s", width,
                        *residual));
}

static int overlap_adds;

static void count_overlap_adds(job *j) {
    overlap_adds += strstr(job_algorithm(j), "overlap-add") != nullptr;
    run_and_verify(j);
}

Test(conv, few_transposed_outputs_go_by_overlap_add) {
    static const char *const lines[] = {
        "size=40 in=66 out=1 kernel=64 stride=16",
        "size=3000 in=9 out=1 kernel=100 stride=41 pad=30 output_pad=7",
        "size=9 in=20 out=2 kernel=16 stride=8 before=70 output_pad=50",
        "size=9x11 in=64 out=3 kernel=4 stride=2 pad=1 batch=2",
        "size=4x5x6 in=40 out=2 kernel=2x3x8 stride=3x2x4",
    };
    EACH(line, lines) {
        overlap_adds = 0;
        for (int64_t seed = 0; seed < seeds(4); seed++)
            sweep(with_random_options(parse("transposed %s", *line), seed), count_overlap_adds);
        cr_expect_gt(overlap_adds, 0, "%s", *line);
    }
}

Test(conv, slices_from_any_channel) {
    EACH(layout, layouts)
        for (int first = 0; first <= 17; first++)
            for (int groups = 1; groups <= 18; groups += 17)
                check(parse("conv size=5x7 in=18 out=18 groups=%d kernel=3 pad=1 layout=%s "
                            "src_parent=35 src_first=%d dst_parent=35 dst_first=%d residual=%d",
                            groups, *layout, first, 17 - first, first % 3));
}

Test(conv, groups) {
    static const int widths[] = {1, 2, 4, 8, 16, 24};
    int64_t seed = 0;
    EACH(width, widths)
        for (int groups = 2; groups <= 11; groups += 3)
            for (int multiplier = 1; multiplier <= 2; multiplier++)
                for (int op = CONV; op <= TRANSPOSED; op++)
                    check(with_random_options(parse("%d size=6x9 in=%d out=%d groups=%d kernel=3",
                                                    op, groups * *width,
                                                    groups * *width * multiplier, groups),
                                              seed++));
}

Test(conv, fused_steps_on_finite_and_other_values) {
    static const char *const lines[] = {
        "size=9x10 in=16 out=19 kernel=3 pad=1 layout=blocked",
        "size=9x10 in=19 out=19 groups=19 kernel=3 pad=1 layout=last type=f16",
        "size=9x21 in=2 out=3 kernel=3 pad=1 layout=first",
    };
    EACH(line, lines)
        for (int activation = CVP_IDENTITY; activation <= CVP_ERF; activation++)
            for (int spike = NO_SPIKE; spike <= SPIKE_MINUS_INF; spike++)
                check(parse("conv %s bias=1 activation=%d spike=%d residual=%d", *line, activation,
                            spike, (activation + spike) % 3));
}

Test(conv, edge_cases) {
    static const char *const lines[] = {
        "conv size=1 batch=0",
        "conv size=1x1x1",
        "conv size=4x4x4 in=150 out=150 groups=150 kernel=5 stride=2 pad=2 layout=blocked",
        "conv size=3x2 in=150 out=150 groups=150 kernel=3 pad=1 layout=last",
        "transposed size=2x2 in=150 out=150 groups=150 kernel=5 stride=2 pad=2 layout=blocked",
        "conv size=1x1 in=300 out=200 batch=5",
        "conv size=1x1 in=20 out=20 kernel=3 pad=1",
        "conv size=7x7 in=20 out=20 kernel=7",
        "conv size=2x3 in=17 out=17 kernel=3 before=9x0 after=0x30",
        "conv size=3x3 in=17 out=17 pad=2",
        "conv size=50x1 in=17 out=17 kernel=3x1 pad=1x0",
        "conv size=3x3 in=4 out=4 kernel=3 dilation=1000000 padding=same",
        "conv size=3x3 in=17 out=17 groups=17 kernel=2 stride=1099511627776",
        "conv size=5 in=3 out=20 kernel=3 stride=1099511627776 pad=1099511627776",
        "conv size=1200 in=2 out=17 kernel=1025",
        "conv size=40x40 in=3 out=3 groups=3 kernel=31 padding=same",
        "conv size=48x48 in=3 out=24 kernel=16 stride=16",
        "conv size=5x5 in=2500 out=17 kernel=3",
        "conv size=3x3 in=2 out=3000 kernel=2",
        "conv size=3x3 in=3 out=300 groups=3 kernel=2",
        "transposed size=1x1 in=20 out=20 kernel=4",
        "transposed size=1000x1x1 kernel=1000x3x1 stride=1x2x1",
        "transposed size=3x4 in=17 out=5 stride=9 output_pad=11",
        "transposed size=4x4 in=5 out=17 kernel=16 stride=8 pad=4",
        "transposed size=5x5 in=17 out=17 kernel=3 stride=4x6 dilation=6x4",
        "transposed size=2 in=3 out=3 kernel=2 stride=1000000000 before=999999998",
    };
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(6); seed++)
            check(with_random_options(parse("%s", *line), seed));
}
