/*
 * Offsets past 2^31 elements. The source is zero but for a box in its far corner, so the result
 * must be that of the box alone in the far corner, and zero elsewhere.
 */
#include "harness/compare.h"
#include "harness/job.h"

#include <criterion/criterion.h>

#include <stdlib.h>

/** The index in `whole` of the `i`th element of `box`, which lies in its far corner. */
static int64_t corner_index(const view *whole, const view *box, int64_t i) {
    int64_t pixel = 0;
    for (int axis = 0; axis < 3; axis++)
        pixel = (pixel + 1) * whole->at.size[axis] - box->at.size[axis] +
                ref_coordinate(&box->at, i, axis);
    const int64_t plane = i / box->at.pixels;
    return ref_index(&whole->at, whole->batch - box->batch + plane / box->at.channels,
                     plane % box->at.channels, pixel);
}

/** What run_whole runs; its own job is for the box. */
static trial whole_trial;

static void require_zeros(const view *v, const void *data) {
    const int64_t step = v->count / 1000000 | 1;
    for (int64_t i = 0; i < v->count; i += step) {
        const double value = ref_load(v->at.type, data, view_index(v, i));
        require(fabs(value) < 1e-4, "element %lld is %g; expected 0", (long long)i, value);
    }
}

static void run_whole(job *box) {
    const fixture *f = box->fixture;
    job j = {.fixture = f, .trial = whole_trial};
    j.trial.isa = box->trial.isa;
    j.trial.algorithm = box->trial.algorithm;
    cvp_error error;
    const cvp_status status = job_plan(&j, &error);
    if (status == CVP_UNSUPPORTED && j.trial.algorithm)
        return;
    require(status == CVP_OK, "%s", error.message);

    const cvp_shape in_shape = source_shape(&j.trial);
    const cvp_shape out_shape =
        j.conv ? cvp_conv_output_shape(j.conv) : cvp_pool_output_shape(j.pool);
    const view in = view_of(&in_shape, j.trial.type, j.trial.src);
    const view out = view_of(&out_shape, j.trial.type, j.trial.dst);
    const buffer src = buffer_reserve(in.bytes, AT_END, 0);
    for (int64_t i = 0; i < f->in.count; i++)
        ref_store(in.at.type, src.data, corner_index(&in, &f->in, i), f->source[i]);
    job_pack(&j);
    j.workspace = buffer_open(job_workspace_bytes(&j, 2), AT_END, 0, STRAY_INPUT);
    j.dst = buffer_reserve(out.bytes, AT_END, 0);

    const cvp_conv_args args = {
        .src = src.data, .dst = j.dst.data, .packed = j.packed.data, .workspace = j.workspace.data};
    const cvp_executor threads = thread_executor(&(int64_t){2});
    require(job_call(&j, &args, &threads, &error) == CVP_OK, "%s", error.message);

    float *got = floats(f->out.count);
    for (int64_t i = 0; i < f->out.count; i++) {
        got[i] = (float)ref_load(out.at.type, j.dst.data, corner_index(&out, &f->out, i));
        ref_store(out.at.type, j.dst.data, corner_index(&out, &f->out, i), 0);
    }
    compare(f, got, TRANSFORMED);
    require_zeros(&out, j.dst.data);
    free(got);
    buffer_close(&src);
    job_close(&j);
}

/** The box has the trial's size, up to 16 on each axis. Larger sizes are multiples of the stride.
 */
static void check_corner(trial whole) {
    trial box = whole_trial = whole;
    box.batch = 1;
    box.src = box.dst = (trial_storage){.layout = whole.src.layout};
    for (int axis = 0; axis < box.rank; axis++)
        box.size[axis] = box.size[axis] < 16 ? box.size[axis] : 16;
    sweep(box, run_whole);
}

/* Slices of giant parents have the strides of a giant tensor, but touch little memory. */
Test(large, slices_of_giant_parents) {
    static const char *const lines[] = {
        "conv in=17 out=33 kernel=3 pad=1",
        "conv in=17 out=33",
        "conv in=2 out=1 kernel=3 pad=1",
        "conv in=3 out=32 kernel=3 stride=2 pad=1",
        "conv in=20 out=20 groups=20 kernel=3 pad=1",
        "conv in=32 out=32 groups=8 kernel=3 pad=1",
        "transposed in=17 out=17 kernel=2 stride=2",
        "max in=17 kernel=3 stride=2 pad=1",
        "average in=17 kernel=5 pad=2",
        "average in=17 adaptive=1",
    };
    EACH(line, lines)
        for (int i = 0; i < 6; i++)
            check_corner(parse("%s size=4x6x8 batch=2 layout=%d type=%d src_parent=33554432 "
                               "src_first=33554384 dst_parent=33554432 dst_first=33554384",
                               *line, i % 3, i / 3));
}

/* Padding at the start only keeps the box's results inside the box. */
Test(slow, tensors_past_two_billion_elements) {
    if (!getenv("CONVPOOL_TEST_SLOW"))
        cr_skip_test("takes minutes and 5 GiB; set CONVPOOL_TEST_SLOW=1");
    static const char *const lines[] = {
        "conv size=420x420x420 in=30 out=30 kernel=3 before=2 layout=first type=f16",
        "conv size=8200x8200 in=32 out=32 kernel=3 before=2 layout=blocked type=f16",
        "conv size=1024x1024 batch=70 in=30 out=30 layout=last type=f16",
        "conv size=46400x46400 kernel=3 before=2 type=f16",
        "conv size=2200000000 kernel=3 before=2 type=f16",
        "conv size=420x420x420 in=30 out=30 groups=30 kernel=3 before=2 layout=last type=f16",
        "conv size=8200x8200 in=32 out=32 groups=8 kernel=3 before=2 layout=blocked type=f16",
        "transposed size=210x210x210 in=16 out=30 kernel=2 stride=2 layout=last type=f16",
        "max size=420x420x420 in=30 kernel=2 stride=2 layout=last",
        "average size=420x420x420 in=30 kernel=3 before=2 count_pad=1 layout=first type=f16",
        "average size=420x420x420 in=30 kernel=7 before=6 count_pad=1 layout=blocked type=f16",
        "average size=2200000000 kernel=3 before=2 count_pad=1 type=f16",
    };
    int best = CVP_ISA_AVX512;
    while (!cvp_isa_available((cvp_isa)best))
        best--;
    EACH(line, lines) {
        cr_log_info("%s", *line);
        trial t = parse("%s isa=%d", *line, best);
        /* The other algorithms take a group at a time, as in the dense lines, and very slowly. */
        if (t.groups > 1)
            t.algorithm = parse("algorithm=depthwise").algorithm;
        check_corner(t);
    }
}
