/* The contracts of src/kernels/transfer.h. */
#include "conv/descriptor.h"
#include "rig.h"

#include <criterion/criterion.h>

/** A patch, with tensor and scratch no larger than it needs. */
typedef struct sample {
    cvp_patch patch;
    bool plane;
    int64_t data_count, scratch_count;
} sample;

static ptrdiff_t in_data(const sample *s, int64_t pixel, int64_t lane) {
    const cvp_patch *p = &s->patch;
    return pixel / p->pixels * p->row_stride + pixel % p->pixels * p->pixel_stride +
           lane * p->lane_stride;
}

static ptrdiff_t in_scratch(const sample *s, int64_t pixel, int64_t lane) {
    const cvp_patch *p = &s->patch;
    return pixel / p->pixels * p->scratch_row_stride +
           pixel % p->pixels * (s->plane ? 1 : CVP_BLOCK) + lane;
}

static sample random_sample(rng *r, bool storing) {
    sample s = {.plane = one_in(r, 3)};
    const bool interleaved = !s.plane && one_in(r, 2);
    cvp_patch *p = &s.patch;
    p->type = (cvp_type)between(r, CVP_F32, CVP_F16);
    p->rows = between(r, 1, 3);
    p->pixels = between(r, 1, 40);
    p->lanes = s.plane ? 1 : one_in(r, 2) ? CVP_BLOCK : (int)between(r, 1, CVP_BLOCK);
    p->width = (interleaved ? one_in(r, 2) : storing || s.plane) ? p->lanes : CVP_BLOCK;
    p->pixel_stride = interleaved ? p->width + between(r, 0, 3) : PICK(r, 1, 1, 2, 3, 7);
    p->row_stride = p->pixels * p->pixel_stride + PICK(r, 0, 5);
    p->lane_stride = interleaved ? 1 : p->rows * p->row_stride + 1;
    p->scratch_row_stride = (p->pixels + between(r, 0, 2)) * (s.plane ? 1 : CVP_BLOCK);
    const int64_t last = p->rows * p->pixels - 1;
    s.data_count = in_data(&s, last, (storing ? p->width : p->lanes) - 1) + 1;
    s.scratch_count = in_scratch(&s, last, s.plane ? 0 : CVP_BLOCK - 1) + 1;
    p->data = integers(r, p->type, s.data_count);
    p->scratch = integers(r, CVP_F32, s.scratch_count);
    return s;
}

static void try_load(const cvp_kernels *kernels, rng *r) {
    const sample s = random_sample(r, false);
    const cvp_patch *p = &s.patch;
    float *expected = copy_of(p->scratch, CVP_F32, s.scratch_count);
    for (int64_t pixel = 0; pixel < p->rows * p->pixels; pixel++)
        for (int lane = 0; lane < p->width; lane++)
            expected[in_scratch(&s, pixel, lane)] =
                lane < p->lanes ? (float)ref_load(p->type, p->data, in_data(&s, pixel, lane)) : 0;
    (s.plane ? kernels->load_plane : kernels->load_block)(p);
    require_close(p->scratch, expected, CVP_F32, s.scratch_count, 0);
}

Test(transfer_kernels, load) { for_each_isa(try_load, 800); }

/** By the reference, as a convolution of one element with 1. */
static float activated(cvp_activation activation, float x) {
    cvp_conv_desc desc = cvp_conv_defaults(1);
    desc.in_channels = desc.out_channels = desc.size[0] = 1;
    desc.activation = activation;
    float y = 0;
    require(cvp_conv_reference(&desc, &x, &(float){1}, nullptr, nullptr, &y, nullptr) == CVP_OK,
            "refused");
    return y;
}

static const float SLOPES[CVP_BLOCK] = {0.5F};

static cvp_activation activation_of(int64_t kind) {
    return (cvp_activation){(cvp_activation_kind)kind, -3, 6, 0.25f, SLOPES};
}

static void try_store(const cvp_kernels *kernels, rng *r) {
    const sample s = random_sample(r, true);
    const cvp_patch *p = &s.patch;
    cvp_activation activation = activation_of(between(r, CVP_IDENTITY, CVP_LEAKY_RELU));
    float operand[CVP_BLOCK];
    cvp_epilogue e = cvp_activation_epilogue(&activation, operand);
    if (e.operand.values && one_in(r, 2))
        e.operand = (cvp_channel_operand){integers(r, CVP_F32, CVP_BLOCK), 1};
    if (one_in(r, 2))
        e.bias = integers(r, CVP_F32, CVP_BLOCK);
    if (one_in(r, 2))
        e.residual = one_in(r, 2) ? p->data : integers(r, p->type, s.data_count);
    void *expected = copy_of(p->data, p->type, s.data_count);
    for (int64_t pixel = 0; pixel < p->rows * p->pixels; pixel++)
        for (int lane = 0; lane < p->width; lane++) {
            const ptrdiff_t at = in_data(&s, pixel, lane);
            const float sum = p->scratch[in_scratch(&s, pixel, lane)] +
                              (e.bias ? e.bias[lane] : 0) +
                              (e.residual ? (float)ref_load(p->type, e.residual, at) : 0);
            activation.slope = e.operand.values ? e.operand.values[lane] : 0;
            ref_store(p->type, expected, at, lane < p->lanes ? activated(activation, sum) : 0);
        }
    (s.plane ? kernels->store_plane : kernels->store_block)(p, &e);
    require_close(p->data, expected, p->type, s.data_count, 0);
}

Test(transfer_kernels, store) { for_each_isa(try_store, 800); }

static void try_activations(const cvp_kernels *kernels, rng *r) {
    enum { PIXELS = 500 };
    static const float special[] = {NAN, INFINITY, -INFINITY, 0, 3e38f, -3e38f, 1e-40f, -88.5f};
    float scratch[PIXELS], got[PIXELS], expected[PIXELS];
    for (size_t i = 0; i < PIXELS; i++)
        scratch[i] = i < COUNT(special) ? special[i] : ldexpf((float)bell(r), (int)i % 10 - 3);
    for (int kind = CVP_IDENTITY; kind <= CVP_ERF; kind++) {
        const cvp_activation activation = activation_of(kind);
        float operand[CVP_BLOCK];
        const cvp_epilogue e = cvp_activation_epilogue(&activation, operand);
        for (int i = 0; i < PIXELS; i++)
            expected[i] = activated(activation, scratch[i]);
        kernels->store_plane(&(cvp_patch){.data = got,
                                          .scratch = scratch,
                                          .rows = 1,
                                          .pixels = PIXELS,
                                          .pixel_stride = 1,
                                          .lanes = 1,
                                          .width = 1},
                             &e);
        require_close(got, expected, CVP_F32, PIXELS, 5e-7);
    }
}

Test(transfer_kernels, activations) { for_each_isa(try_activations, 20); }

static void try_fill(const cvp_kernels *kernels, rng *r) {
    const int64_t length = between(r, 1, 50), rows = between(r, 1, 3);
    const int64_t stride = length + between(r, 0, 3), count = (rows - 1) * stride + length;
    float *data = integers(r, CVP_F32, count), *expected = copy_of(data, CVP_F32, count);
    for (int64_t i = 0; i < count; i++)
        if (i % stride < length)
            expected[i] = -INFINITY;
    kernels->fill(data, length, rows, stride, -INFINITY);
    require_close(data, expected, CVP_F32, count, 0);
}

Test(transfer_kernels, fill) { for_each_isa(try_fill, 100); }
