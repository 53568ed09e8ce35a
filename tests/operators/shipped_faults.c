/* Kinds of fault that other libraries have shipped. 32-bit offsets are in large.c. */
#include "harness/layers.h"

#include <criterion/criterion.h>

static cvp_shape shape_of(trial t) {
    cvp_shape shape;
    cr_assert_eq(infer_shape(&t, &shape, nullptr), CVP_OK);
    return shape;
}

Test(shipped_faults, wrapped_size_arithmetic) {
    static const char *const invalid[] = {
        "conv size=8x8 kernel=70000",
        "conv size=70000x70000 kernel=70000 in=65536 out=1",
        "conv size=4294967296x4294967296",
        "max size=2097152x2097152x2097152 in=2",
        "transposed size=4294967296 stride=4294967296",
    };
    EACH(line, invalid) {
        job j = {.trial = parse("%s", *line)};
        cr_expect_eq(job_plan(&j, nullptr), CVP_INVALID_ARGUMENT, "%s", *line);
    }
    check(parse("average size=8x8 kernel=70000 padding=same count_pad=1 data=relu_like"));
    check(parse("conv size=8x8 kernel=3 dilation=4294967295x4294967296 padding=same"));
    check(parse("max size=8x8 kernel=3 dilation=4294967295x4294967296 padding=same"));
}

static const char *const seventeen_channels[] = {"conv out=17",
                                                 "conv out=17 kernel=3",
                                                 "conv out=17 groups=17 kernel=3",
                                                 "transposed out=17 kernel=2 stride=2",
                                                 "max kernel=2",
                                                 "average adaptive=1"};

Test(shipped_faults, reading_past_the_end) {
    EACH(line, seventeen_channels)
        for (int i = 0; i < 4; i++)
            check(
                parse("%s size=6x7 in=17 layout=last residual=separate bias=1 type=%d placement=%s",
                      *line, i % 2, i / 2 ? "start" : "end"));
}

/* Every job starts with NaN in its workspace, its destination and its source's spare lanes. */
Test(shipped_faults, garbage_in_padded_lanes_or_workspace) {
    EACH(line, seventeen_channels)
        check(parse("%s size=6x7 in=17 layout=blocked residual=separate", *line));
}

Test(shipped_faults, one_ceil_window_too_many) {
    const trial t = parse("max size=2 kernel=3 stride=3 pad=1 ceil=1");
    cr_expect_eq(shape_of(t).size[0], 1);
    check(t);
}

Test(shipped_faults, same_that_forgets_dilation) {
    const trial t = parse("conv size=19 kernel=3 dilation=4 padding=same");
    cr_expect_eq(shape_of(t).size[0], 19);
    check(t);
}

static void average_ones(job *j) {
    const uint16_t one = 0x3c00;
    const buffer ones = buffer_open(j->fixture->src.bytes, AT_END, 2, one);
    cvp_conv_args args = job_args(j);
    args.src = ones.data;
    cr_assert_eq(job_call(j, &args, nullptr, nullptr), CVP_OK);
    cr_expect_eq(*(uint16_t *)args.dst, one, "%s", line_of(&j->trial).text);
    buffer_close(&ones);
}

Test(shipped_faults, half_precision_sums) {
    for (int layout = CVP_CHANNELS_FIRST; layout <= CVP_BLOCKED; layout++) {
        sweep(parse("average size=96x96 in=2 kernel=96 type=f16 layout=%d", layout), average_ones);
        sweep(parse("average size=96x96 in=2 adaptive=1 type=f16 layout=%d", layout), average_ones);
    }
}

static void plan_for_giant_tensors(job *j) {
    job giant = {.trial = j->trial};
    giant.trial.batch = 1000;
    for (int axis = 0; axis < giant.trial.rank; axis++)
        giant.trial.size[axis] = (int64_t)1 << (30 / giant.trial.rank);
    cvp_error error;
    const cvp_status status = job_plan(&giant, &error);
    require(status == CVP_OK, "%s", error.message);
    require(job_workspace_bytes(&giant, 1) <= 16 << 20, "a workspace of %zu bytes",
            job_workspace_bytes(&giant, 1));
    job_close(&giant);
}

Test(shipped_faults, workspace_that_grows_with_the_tensor) {
    sweep(parse("conv size=12x12 in=64 out=64 kernel=9 pad=4"), plan_for_giant_tensors);
    sweep_layers("layout=first", plan_for_giant_tensors);
    sweep_layers("layout=blocked", plan_for_giant_tensors);
}
