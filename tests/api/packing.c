/* Packed weights, and plans that share them. */
#include "harness/layers.h"

#include <criterion/criterion.h>

#include <stdio.h>
#include <string.h>

static void run_on_copies(job *j) {
    for (int placement = AT_END; j->conv && placement <= SKEWED; placement++) {
        job moved = *j;
        moved.packed = buffer_reserve(j->packed.bytes, placement, sizeof(float));
        memcpy(moved.packed.data, j->packed.data, j->packed.bytes);
        buffer_close(&j->packed);
        *j = moved;
        run_and_verify(j);
    }
}

Test(packing, survives_a_copy_to_any_address) {
    sweep_layers("placement=skewed", run_on_copies);
    sweep_layers("placement=start type=f16 layout=last", run_on_copies);
}

static void pack_elsewhere(job *j) {
    for (int placement = AT_END; j->conv && placement <= SKEWED; placement++) {
        const buffer again = buffer_open(j->packed.bytes, placement, sizeof(float), UNWRITTEN);
        cr_assert_eq(cvp_conv_pack(j->conv, j->fixture->weights.data, j->fixture->bias.data,
                                   again.data, nullptr),
                     CVP_OK);
        require(memcmp(again.data, j->packed.data, again.bytes) == 0, "the bytes differ");
        buffer_close(&again);
    }
}

Test(packing, gives_the_same_bytes_at_any_address) {
    sweep_layers("filter=trained", pack_elsewhere);
    sweep_layers("filter=whole layout=last", pack_elsewhere);
}

static void damage_each_part(job *j) {
    enum { HEADER_BYTES = 64 };
    const size_t bytes = j->packed.bytes;
    const buffer copy = buffer_reserve(bytes, AT_END, 0);
    unsigned char *blob = memcpy(copy.data, j->packed.data, bytes);
    cvp_conv_args args = job_args(j);
    args.packed = blob;
    cvp_error error;
    cr_assert_eq(cvp_conv_check_packed(j->conv, blob, bytes, nullptr), CVP_OK);
    cr_assert_eq(cvp_conv_check_packed(j->conv, blob, bytes - 1, nullptr), CVP_INVALID_ARGUMENT);
    cr_assert_eq(cvp_conv_check_packed(j->conv, blob + bytes, 0, nullptr), CVP_INVALID_ARGUMENT);
    for (size_t i = 0; i < bytes; i += i < HEADER_BYTES ? 1 : (bytes - i + 1) / 2) {
        blob[i] ^= 4;
        require(cvp_conv_check_packed(j->conv, blob, bytes, nullptr) == CVP_STALE_WEIGHTS,
                "byte %zu is not checked", i);
        if (i < HEADER_BYTES) {
            require(job_call(j, &args, nullptr, &error) == CVP_STALE_WEIGHTS,
                    "a run ignores byte %zu", i);
            /* The header starts with the build's fingerprint. */
            require(strstr(error.message, i < 8 ? "build" : "damaged"), "%s", error.message);
        }
        blob[i] ^= 4;
    }
    require(buffer_holds(&j->dst, UNWRITTEN), "a refused run wrote");
    buffer_close(&copy);
}

Test(packing, another_build_or_any_damage_is_stale) {
    sweep(parse("conv size=9x9 in=5 out=7 kernel=3 bias=1"), damage_each_part);
}

Test(packing, a_resized_plan_names_what_it_runs) {
    const trial t = parse("conv size=2x2 in=64 out=64 groups=64 kernel=3 pad=1 layout=blocked");
    const cvp_conv_desc desc = conv_desc(&t);
    cvp_conv *small, *large;
    cr_assert_eq(cvp_conv_create(&desc, &small, nullptr), CVP_OK);
    cr_assert_eq(cvp_conv_resize(small, 1, (int64_t[]){56, 56}, &large, nullptr), CVP_OK);
    cr_expect_str_eq(cvp_conv_algorithm(small), "depthwise pixelwise");
    cr_expect_str_eq(cvp_conv_algorithm(large), "depthwise stream");
    cvp_conv_destroy(small);
    cvp_conv_destroy(large);
}

/** Runs `j`'s packed weights on the batch and size of `t`. */
static void run_as(job *j, trial t) {
    job resized = {.trial = t, .packed = j->packed};
    resized.trial.shared = false;
    cvp_shape shape;
    cvp_error error;
    const cvp_status status =
        cvp_conv_resize(j->conv, resized.trial.batch, resized.trial.size, &resized.conv, &error);
    require(status == infer_shape(&resized.trial, &shape, nullptr), "resizing to %s gave status %d",
            line_of(&resized.trial).text, status);
    if (status != CVP_OK)
        return;
    require(cvp_conv_packed_bytes(resized.conv) == j->packed.bytes, "the packed size changed");
    cvp_conv_destroy(j->conv);
    j->conv = nullptr;

    const fixture f = fixture_open(&resized.trial);
    resized.fixture = &f;
    job_open_buffers(&resized);
    run_and_verify(&resized);
    job_close_buffers(&resized);
    cvp_conv_destroy(resized.conv);
    fixture_close(&f);
}

static void run_resized(job *j) {
    rng *r = &(rng){(uint64_t)j->trial.seed};
    trial t = j->trial;
    t.batch = between(r, 0, 3);
    for (int axis = 0; axis < t.rank; axis++)
        t.size[axis] = one_in(r, 5) ? 1 : between(r, 1, 2 * t.size[axis] + 4);
    run_as(j, t);
}

/** What is left of a large tile is its first outputs, which are its least accurate. */
static void run_shrunk(job *j) {
    trial t = j->trial;
    t.batch = 4;
    for (int axis = 0; axis < t.rank; axis++)
        t.size[axis] = t.kernel[axis];
    run_as(j, t);
}

Test(packing, a_shrunk_plan_meets_the_error_bounds) {
    static const char *const lines[] = {
        "size=50 in=512 tile=6",       "size=14x14 in=128 tile=6", "size=14x14 in=1024 tile=6x4",
        "size=6x8x6 in=64 tile=4x6x4", "size=6x6x6 in=512 tile=4", "size=7x7x6 in=64 tile=5x5x4"};
    EACH(line, lines)
        sweep(parse("conv %s out=16 kernel=3 data=zero_mean algorithm=winograd", *line),
              run_shrunk);
}

Test(packing, serves_a_resized_plan) {
    for (int64_t seed = 0; seed < seeds(300); seed++)
        sweep(random_trial(seed % 4 ? CONV : TRANSPOSED, seed), run_resized);
    for (int64_t seed = 0; seed < seeds(100); seed++)
        sweep(quantized(random_trial(seed % 4 ? CONV : TRANSPOSED, seed), seed), run_resized);
    require_every_algorithm_ran(1);
}

static void pack_spoilt_weights(job *j) {
    if (!j->conv)
        return;
    const buffer *good = &j->fixture->weights;
    const cvp_type type = (cvp_type)weight_type_of(&j->trial);
    const int64_t count = (int64_t)(good->bytes / element_bytes(type));
    const buffer weights = buffer_reserve(good->bytes, AT_END, 0);
    const buffer packed = buffer_open(j->packed.bytes, AT_END, 0, UNWRITTEN);
    const double values[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; i < 3; i++) {
        const int64_t index = (count - 1) * i / 2;
        memcpy(weights.data, good->data, good->bytes);
        ref_store(type, weights.data, index, values[i]);
        cvp_error error = {""};
        char position[32];
        (void)snprintf(position, sizeof position, "weights[%d]", (int)index);
        require(cvp_conv_pack(j->conv, weights.data, nullptr, packed.data, &error) ==
                        CVP_INVALID_ARGUMENT &&
                    strstr(error.message, position),
                "%g at %s gave \"%s\"", values[i], position, error.message);
    }
    require(buffer_holds(&packed, UNWRITTEN), "a failed call wrote packed weights");
    buffer_close(&weights);
    buffer_close(&packed);
}

Test(packing, refuses_non_finite_weights_by_position) {
    sweep_layers("type=f32", pack_spoilt_weights);
    sweep_layers("type=f16 order=io", pack_spoilt_weights);
}
