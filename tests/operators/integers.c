/* 8-bit convolution and pooling: exact, and the same on every ISA and with every algorithm. */
#include "harness/layers.h"

#include <criterion/criterion.h>

#include <stdlib.h>
#include <string.h>

Test(integers, random_convolutions) {
    for (int64_t seed = 0; seed < seeds(900); seed++)
        check(quantized(random_trial(seed % 4 ? CONV : TRANSPOSED, 20000 + seed), seed));
    require_every_algorithm_ran((int)seeds(5));
}

Test(integers, random_pooling) {
    for (int64_t seed = 0; seed < seeds(1500); seed++)
        check(quantized(random_trial(seed % 2 ? AVERAGE : MAXIMUM, 20000 + seed), seed));
}

Test(integers, long_windows_and_sums) {
    static const char *const lines[] = {
        "average size=300x300 in=2 adaptive=1",
        "average size=270x270 in=17 kernel=260 stride=5 pad=3 count_pad=1",
        "average size=40x50 in=19 kernel=21 pad=10",
        "max size=12x40x50 in=19 kernel=9x21x21 pad=4",
        "max size=70000 in=3 adaptive=2",
        "conv size=5x5 in=2500 out=17 kernel=3",
        "conv size=35x35 in=17 out=17 groups=17 kernel=31 pad=3",
        "conv size=1200 in=2 out=3 kernel=1025",
        "conv size=3x3 in=17 out=17 kernel=3 before=9x0 after=0x30",
        "transposed size=3x4 in=17 out=5 stride=9 output_pad=11",
        "transposed size=9x11 in=16 out=3 kernel=4 stride=2 pad=1",
        "conv size=70x75 in=6 out=9 kernel=3 dilation=16 pad=16",
    };
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(4); seed++)
            check(quantized(with_random_options(parse("%s", *line), seed), seed + (line - lines)));
}

Test(integers, every_winograd_tile) {
    static const char *const lines[] = {"size=41 kernel=2",
                                        "size=41 kernel=5 pad=2",
                                        "size=41 kernel=7 dilation=2 pad=6",
                                        "size=13x15 kernel=3 pad=1",
                                        "size=13x15 kernel=5 pad=2",
                                        "size=17x19 kernel=3 stride=2 pad=1",
                                        "size=7x8x9 kernel=3 pad=1"};
    EACH(line, lines)
        for (int64_t seed = 0; seed < seeds(3); seed++) {
            const trial t = with_random_options(parse("conv %s in=37 out=20", *line), seed);
            cr_expect_gt(check_every_tile(quantized(t, seed + (line - lines))), 0, "%s", *line);
        }
}

static int count_jobs(trial t) {
    const fixture f = fixture_open(&t);
    const int count = for_each_job(&f, &t, run_and_verify);
    fixture_close(&f);
    return count;
}

Test(integers, lanewise_wherever_bytes_multiply) {
    static const char *const lines[] = {
        "conv size=9x11 in=37 out=37 groups=37 kernel=3 pad=1",
        "conv size=12x14 in=48 out=48 groups=48 kernel=3 stride=2 pad=1",
        "conv size=7x8 in=64 out=64 groups=64 kernel=7x4 before=9x6 after=0x11",
        "conv size=5x6x7 in=20 out=20 groups=20 kernel=3x2x5 stride=2x3x1 dilation=1x2x1 pad=2",
        "conv size=3300 in=3 out=3 groups=3 kernel=9 stride=2",
        "conv size=1x1 in=16 out=16 groups=16 kernel=3 pad=1",
        "transposed size=5x6 in=33 out=33 groups=33 kernel=5 stride=2 pad=2",
        "conv size=9x11 in=36 out=36 groups=9 kernel=3 pad=1",
        "conv size=13x17 in=40 out=40 groups=5 kernel=3 stride=3 dilation=2 pad=3",
        "conv size=3x4x5 in=48 out=48 groups=3 kernel=3 pad=1",
        "transposed size=5x6 in=32 out=32 groups=4 kernel=3 stride=2"};
    const int isas =
        count_jobs(parse("conv size=4 in=4 type=u8 weight_type=i8 algorithm=direct operands=int8"));
    if (!isas)
        cr_skip_test("no back end multiplies bytes on this CPU");
    EACH(line, lines)
        for (int64_t seed = 0; seed < 8 + seeds(24); seed++) {
            trial t = with_random_options(parse("%s", *line), 100 * (line - lines) + seed);
            t = quantized(t, t.seed);
            t.zeros = SYMMETRIC;
            t.algorithm = parse("conv size=1 algorithm=lanewise").algorithm;
            cr_expect_eq(count_jobs(t), isas, "%s", *line);
        }
}

static void *first_result;

static void require_same_bits(job *j) {
    job_run(j);
    if (!first_result)
        first_result = memcpy(floats((int64_t)j->dst.bytes), j->dst.data, j->dst.bytes);
    require(memcmp(first_result, j->dst.data, j->dst.bytes) == 0, "the bits differ");
}

/* The reference cannot say this of the curves, which it computes in double. */
Test(integers, curves_have_the_same_bits_everywhere) {
    for (int activation = CVP_SIGMOID; activation <= CVP_ERF; activation++)
        for (int layout = 0; layout < 3; layout++) {
            sweep(parse("conv size=14x15 in=20 out=15 kernel=3 type=u8 weight_type=i8 dst_type=%s "
                        "bias=1 residual=separate activation=%d layout=%d",
                        layout ? "f32" : "u8", activation, layout),
                  require_same_bits);
            free(first_result);
            first_result = nullptr;
        }
}

/** Runs `line` on constant inputs and weights, in every way. Gives how many ways there were. */
static int check_constant(const char *line, uint8_t input, int8_t weight, int32_t expected) {
    const trial t = parse("%s type=u8 weight_type=i8 dst_type=i32", line);
    cvp_conv_desc desc = conv_desc(&t);
    desc.src.zero_point = 0;
    cvp_shape shape;
    cr_assert_eq(cvp_conv_infer_shape(&desc, &shape, nullptr), CVP_OK);
    const cvp_shape in = source_shape(&t);
    const view src = view_of(&in, CVP_U8, t.src), dst = view_of(&shape, CVP_I32, t.dst);
    const int64_t weight_count = t.in / t.groups * t.out * t.kernel[0] * t.kernel[1];
    void *x = memset(floats(src.count), input, src.bytes),
         *w = memset(floats(weight_count), weight, (size_t)weight_count);
    int32_t *y = (int32_t *)floats(dst.count);
    int ways = 0;
    for (desc.isa = CVP_ISA_SIMDE; desc.isa <= CVP_ISA_AVX512; desc.isa++)
        for (int way = 0; way < MOST_ALGORITHMS * OPERAND_KINDS; way++) {
            desc.algorithm = algorithm_name(way / OPERAND_KINDS);
            desc.operands = operands_name(way % OPERAND_KINDS);
            memset(y, 0, dst.bytes);
            if ((!desc.algorithm && way) || cvp_conv_compute(&desc, x, w, nullptr, nullptr, y,
                                                             nullptr, nullptr) == CVP_UNSUPPORTED)
                continue;
            ways++;
            for (int64_t i = 0; i < dst.count; i++)
                cr_assert_eq(y[i], expected, "%s: %d with %s on %s", line, y[i], desc.algorithm,
                             cvp_isa_name(desc.isa));
        }
    free(x);
    free(w);
    free(y);
    return ways;
}

Test(integers, the_largest_products_at_the_largest_depth) {
    enum { LARGEST = -128 * 255 };
    cr_expect_gt(check_constant("conv size=3x1 in=65793 out=17", 255, -128, 65793 * LARGEST), 2);
    cr_expect_gt(
        check_constant("conv size=6x6 in=7310 out=16 kernel=3", 255, -128, 65790 * LARGEST), 2);
    cr_expect_gt(
        check_constant("conv size=1x1 in=65794", 255, -128, (int32_t)(65794U * (uint32_t)LARGEST)),
        2);
}

/* These are planned for usual weights, and must fall back when they are packed. */
Test(integers, sums_too_large_for_a_method_go_to_another) {
    cr_expect_gt(
        check_constant("conv size=12x12 in=180 out=16 kernel=3", 255, 127, 1620 * 255 * 127), 2);
    cr_expect_gt(
        check_constant("conv size=26x26 in=2 out=2 groups=2 kernel=25", 255, 127, 625 * 255 * 127),
        2);
}

Test(integers, ties_go_to_even_before_the_zero_point) {
    const uint8_t x[] = {1, 3, 5, 7, 255}, expected[] = {201, 203, 203, 205, 255};
    const trial t = parse("conv size=5 type=u8 weight_type=i8");
    cvp_conv_desc desc = conv_desc(&t);
    desc.src = (cvp_storage){.scale = 0.5F};
    desc.dst = (cvp_storage){.scale = 1, .zero_point = 201};
    desc.weight_scales = (const float[]){1};
    for (desc.isa = CVP_ISA_SIMDE; desc.isa <= CVP_ISA_AVX512; desc.isa++) {
        uint8_t y[5];
        if (!cvp_isa_available(desc.isa))
            continue;
        cr_assert_eq(
            cvp_conv_compute(&desc, x, (int8_t[]){1}, nullptr, nullptr, y, nullptr, nullptr),
            CVP_OK);
        cr_expect_arr_eq(y, expected, sizeof y);
    }
}

Test(integers, a_plan_keeps_its_own_scales) {
    const trial t = parse("conv size=1 out=2 type=u8 dst_type=f32");
    cvp_conv_desc desc = conv_desc(&t);
    float scales[] = {2, 3}, y[4];
    uint8_t zeros[] = {1, 4};
    desc.src = (cvp_storage){.scale = 1};
    desc.weight_scales = scales;
    desc.weight_zero_points = zeros;
    desc.weight_scale_count = desc.weight_zero_point_count = 2;
    cvp_conv *first, *resized;
    cr_assert_eq(cvp_conv_create(&desc, &first, nullptr), CVP_OK);
    scales[1] = zeros[1] = 0;
    cr_assert_eq(cvp_conv_resize(first, 1, (int64_t[]){2}, &resized, nullptr), CVP_OK);
    cvp_conv_destroy(first);
    float *packed = floats((int64_t)cvp_conv_packed_bytes(resized)),
          *workspace = floats((int64_t)cvp_conv_workspace_bytes(resized, 1));
    cr_assert_eq(cvp_conv_pack(resized, (uint8_t[]){6, 6}, nullptr, packed, nullptr), CVP_OK);
    const cvp_conv_args args = {(uint8_t[]){1, 10}, y, .packed = packed, workspace};
    cr_assert_eq(cvp_conv_run(resized, &args, nullptr, nullptr), CVP_OK);
    cr_expect_arr_eq(y, ((float[]){10, 100, 6, 60}), sizeof y);
    cvp_conv_destroy(resized);
    free(packed);
    free(workspace);
}

#define REFUSES(status, cause, change)                                                             \
    do {                                                                                           \
        cvp_conv_desc desc = conv_desc(&t);                                                        \
        (change);                                                                                  \
        cvp_error error = {""};                                                                    \
        cr_expect_eq(cvp_conv_create(&desc, &(cvp_conv *){}, &error), status, "%s", cause);        \
        cr_expect(strstr(error.message, cause), "%s", error.message);                              \
    } while (0)

Test(integers, bad_quantization_is_named) {
    const trial t = parse("conv size=4 in=2 out=2 type=u8 dst_type=i8 residual=separate");
    const float bad[] = {0, -1, INFINITY, NAN};
    EACH(scale, bad) {
        const float scales[] = {1, *scale};
        REFUSES(CVP_INVALID_ARGUMENT, "src.scale", desc.src.scale = *scale);
        REFUSES(CVP_INVALID_ARGUMENT, "dst.scale", desc.dst.scale = *scale);
        REFUSES(CVP_INVALID_ARGUMENT, "residual_scale", desc.residual_scale = *scale);
        REFUSES(CVP_INVALID_ARGUMENT, "weight_scales[1]", desc.weight_scales = scales);
        cvp_pool_desc pool = pool_desc((trial[]){parse("max size=4 type=u8")});
        pool.dst.scale = *scale;
        cvp_error error;
        cr_expect_eq(cvp_pool_create(&pool, &(cvp_pool *){}, &error), CVP_INVALID_ARGUMENT);
        cr_expect(strstr(error.message, "dst.scale"), "%s", error.message);
    }
    REFUSES(CVP_INVALID_ARGUMENT, "src.zero_point", desc.src.zero_point = -1);
    REFUSES(CVP_INVALID_ARGUMENT, "dst.zero_point", desc.dst.zero_point = 128);
    REFUSES(CVP_INVALID_ARGUMENT, "residual_zero_point", desc.residual_zero_point = -129);
    REFUSES(CVP_INVALID_ARGUMENT, "too large", desc.dst.scale = 1e-44F);
    REFUSES(CVP_INVALID_ARGUMENT, "weight_scale_count", desc.weight_scale_count = 3);
    REFUSES(CVP_INVALID_ARGUMENT, "weight_scales is NULL", desc.weight_scales = nullptr);
    REFUSES(CVP_INVALID_ARGUMENT, "weight_zero_point_count", desc.weight_zero_point_count = -1);
    REFUSES(CVP_INVALID_ARGUMENT, "residual", desc.dst_type = CVP_I32);
    REFUSES(CVP_UNSUPPORTED, "weight_type", desc.weight_type = CVP_F32);
    REFUSES(CVP_UNSUPPORTED, "dst_type", desc.dst_type = CVP_F16);
    REFUSES(CVP_UNSUPPORTED, "weight_type", desc.type = CVP_F32);
    REFUSES(CVP_UNSUPPORTED, "type is int32", desc.type = CVP_I32);
}
