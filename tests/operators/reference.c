/* The oracle itself, against values worked out elsewhere. */
#include "harness/job.h"

#include <criterion/criterion.h>

typedef struct known {
    const char *line;
    /** The first outputs, when the source is `start`, `start` + 1, ... and the weights 0, 1, ... */
    float start, outputs[8];
    int count;
} known;

static const known knowns[] = {
    /* From MindSpore's tests and documentation. */
    {"conv size=3x3x3 in=3 out=4 kernel=2", 0, {12960, 13236, 13788, 14064, 15444}, 5},
    {"conv size=3x3x3 in=3 out=4 kernel=2 pad=1", 0, {1647, 3258, 3345, 1650}, 4},
    {"average size=2x2x3 in=2 kernel=2", 0, {5, 6, 17, 18}, 4},
    {"average size=2x3x4 in=3 kernel=2 stride=3", 0, {8.5f, 32.5f, 56.5f}, 3},
    {"average size=2x3x4 kernel=2x2x3 padding=same", 0, {8.5f, 9, 10, 10.5f, 12.5f, 13, 14}, 7},
    /* Small enough to follow on paper. */
    {"conv size=4 kernel=2 dilation=2 padding=same", 1, {2, 3, 4, 0}, 4},
    {"conv size=3 kernel=2 padding=same_lower", 1, {1, 2, 3}, 3},
    {"conv size=1 in=2 out=3", 1, {2, 8, 14}, 3},
    {"conv size=1 in=2 out=3 order=io", 1, {6, 9, 12}, 3},
    {"conv size=1 in=4 out=2 groups=2", 1, {2, 18}, 2},
    {"transposed size=2 kernel=3 stride=2 output_pad=1", 1, {0, 1, 2, 2, 4, 0}, 6},
    {"transposed size=2 kernel=3 stride=2 padding=same_lower", 1, {1, 2, 2, 4}, 4},
    {"transposed size=1 in=2 out=3", 1, {6, 9, 12}, 3},
    {"transposed size=1 in=2 out=3 order=io", 1, {2, 8, 14}, 3},
    {"average size=4 kernel=3 stride=2 pad=1 ceil=1 count_pad=1", 1, {1, 3, 2}, 3},
    {"average size=2 kernel=2 before=2 divisor=4", 1, {0, 0.25f, 0.75f}, 3},
    {"average size=5 adaptive=3", 1, {1.5f, 3, 4.5f}, 3},
    {"max size=3 kernel=2 dilation=2 before=3", -3, {-INFINITY, -3, -2, -1}, 4},
};

Test(reference, known_values) {
    EACH(k, knowns) {
        const trial t = parse("%s", k->line);
        const cvp_conv_desc conv = conv_desc(&t);
        const cvp_pool_desc pool = pool_desc(&t);
        float src[256], weights[256], dst[256];
        for (int i = 0; i < 256; i++) {
            src[i] = k->start + (float)i;
            weights[i] = (float)i;
        }
        cr_assert_eq(is_pooling(&t)
                         ? cvp_pool_reference(&pool, src, dst, nullptr)
                         : cvp_conv_reference(&conv, src, weights, nullptr, nullptr, dst, nullptr),
                     CVP_OK, "%s", k->line);
        for (int i = 0; i < k->count; i++)
            cr_expect_eq(dst[i], k->outputs[i], "%s: output %d is %g", k->line, i, dst[i]);
    }
}

Test(reference, activations) {
    static const float x[] = {-1, 2, -INFINITY, INFINITY, NAN};
    static const float y[][4] = {[CVP_IDENTITY] = {-1, 2, -INFINITY, INFINITY},
                                 [CVP_RELU] = {0, 2, 0, INFINITY},
                                 [CVP_CLAMP] = {-0.75f, 1.5f, -0.75f, 1.5f},
                                 [CVP_LEAKY_RELU] = {-0.125f, 2, -INFINITY, INFINITY},
                                 [CVP_SIGMOID] = {0.26894142f, 0.88079708f, 0, 1},
                                 [CVP_SILU] = {-0.26894142f, 1.76159416f, 0, INFINITY},
                                 [CVP_HARD_SWISH] = {-1.0f / 3, 5.0f / 3, 0, INFINITY},
                                 [CVP_GELU] = {-0.15865525f, 1.95449974f, 0, INFINITY}};
    for (int kind = 0; kind <= CVP_GELU; kind++) {
        const trial t = parse("conv size=5 activation=%d", kind);
        const cvp_conv_desc desc = conv_desc(&t);
        float got[5];
        cr_assert_eq(cvp_conv_reference(&desc, x, &(float){1}, nullptr, nullptr, got, nullptr),
                     CVP_OK);
        for (int i = 0; i < 4; i++)
            cr_expect(got[i] == y[kind][i] || fabsf(got[i] - y[kind][i]) < 2e-7f, "%d", kind);
        cr_expect(isnan(got[4]));
    }
}

Test(reference, float16_rounds_to_nearest_even) {
    cr_assert_eq(ref_from_half(0x3c00), 1);
    cr_assert_eq(ref_from_half(0x8001), -0x1p-24);
    cr_assert_eq(ref_from_half(0x7bff), 65504);
    cr_assert(isinf(ref_from_half(0x7c00)) && isnan(ref_from_half(ref_to_half(NAN))));
    for (uint16_t bits = 0; bits < 0x7c00; bits++) {
        const double low = ref_from_half(bits);
        const double middle = (low + fmin(ref_from_half(bits + 1), 65536)) / 2;
        require(ref_to_half(low) == bits && ref_to_half(-low) == (bits | 0x8000) &&
                    ref_to_half(nextafter(middle, 0)) == bits &&
                    ref_to_half(middle) == bits + bits % 2 &&
                    ref_to_half(nextafter(middle, INFINITY)) == bits + 1,
                "wrong rounding above %#x", bits);
    }
}

Test(reference, layouts) {
    const cvp_shape shape = {1, 2, 3, {5}};
    /* Image 1, channel 2, pixel 4, in channels 15 to 17 of 20. */
    const int64_t expected[] = {100 + 17 * 5 + 4, 100 + 4 * 20 + 17, 160 + 80 + 4 * 16 + 1};
    for (int layout = CVP_CHANNELS_FIRST; layout <= CVP_BLOCKED; layout++) {
        const view v = view_of(&shape, CVP_F32, (trial_storage){layout, 20, 15});
        cr_expect_eq(ref_index(&v.at, 1, 2, 4), expected[layout]);
    }
}

/** Swaps the plan for the reference, which the fixture itself calls only in one layout and type. */
static void run_reference(job *j) {
    const cvp_conv_args args = job_args(j);
    const cvp_conv_desc conv = conv_desc(&j->trial);
    const cvp_pool_desc pool = pool_desc(&j->trial);
    cr_assert_eq(j->pool
                     ? cvp_pool_reference(&pool, args.src, args.dst, nullptr)
                     : cvp_conv_reference(&conv, args.src, j->fixture->weights.data,
                                          j->fixture->bias.data, args.residual, args.dst, nullptr),
                 CVP_OK);
    job_verify(j);
}

Test(reference, every_layout_and_type) {
    for (int64_t seed = 0; seed < seeds(100); seed++) {
        trial t = random_trial(seed % 4, seed);
        t.isa = CVP_ISA_SIMDE;
        sweep(t, run_reference);
    }
}
