#include "harness/fixture.h"

#include "harness/data.h"
#include "harness/failure.h"

#include <stdlib.h>
#include <string.h>

float *floats(int64_t count) {
    float *values = calloc((size_t)count + 1, sizeof *values);
    require(values, "out of memory");
    return values;
}

view view_of(const cvp_shape *shape, int64_t type, trial_storage storage) {
    view v = {.batch = shape->batch};
    v.at = ref_describe(shape->rank, shape->channels, shape->size, (cvp_type)type,
                        storage_of(storage));
    v.count = shape->batch * shape->channels * v.at.pixels;
    const int64_t image = ref_index(&v.at, 1, 0, 0) - ref_index(&v.at, 0, 0, 0);
    v.bytes = (size_t)(shape->batch * image) * element_bytes(type);
    return v;
}

void scatter(const view *v, const float *values, void *data) {
    for (int64_t image = 0; image < v->batch; image++)
        for (int64_t channel = 0; channel < v->at.channels; channel++)
            for (int64_t pixel = 0; pixel < v->at.pixels; pixel++)
                ref_store(v->at.type, data, ref_index(&v->at, image, channel, pixel), *values++);
}

void gather(const view *v, void *data, const void *blank, float *values) {
    const ref_tensor at = v->at;
    const size_t bytes = element_bytes(at.type);
    for (int64_t image = 0; image < v->batch; image++) {
        for (int64_t channel = 0; channel < at.channels + ref_spare_lanes(&at); channel++) {
            for (int64_t pixel = 0; pixel < at.pixels; pixel++) {
                const int64_t index = ref_index(&at, image, channel, pixel);
                const double value = ref_load(at.type, data, index);
                if (channel < at.channels)
                    *values++ = (float)value;
                else
                    require(value == 0, "a spare lane holds %g", value);
                memcpy((char *)data + (size_t)index * bytes,
                       (const char *)blank + (size_t)index * bytes, bytes);
            }
        }
    }
    require(memcmp(data, blank, v->bytes) == 0, "wrote to channels outside the slice");
}

float representable(int64_t type, double value) {
    float element;
    ref_store((cvp_type)type, &element, 0, value);
    return (float)ref_load((cvp_type)type, &element, 0);
}

static void plant(const fixture *f, int64_t centre, float spike) {
    const int64_t pixels = f->in.at.pixels, spread = f->trial.spread;
    for (int64_t i = 0; i < f->in.count; i++)
        if (i == centre || (spread == ONE_PIXEL && i % pixels == centre % pixels) ||
            (spread == ONE_CHANNEL && i / pixels == centre / pixels) ||
            (spread == REGION && in_region(&f->in.at, i, centre)))
            f->source[i] = spike;
}

float spike_of(const trial *t) {
    static const float spikes[] = {0, NAN, INFINITY, -INFINITY, 1e6f, 1e20f, -3e38f};
    return representable(t->type, spikes[t->spike]);
}

static void run_reference(const trial *t, const void *src, const void *weights, const void *bias,
                          const void *residual, void *dst) {
    const cvp_conv_desc conv = conv_desc(t);
    const cvp_pool_desc pool = pool_desc(t);
    cvp_error error;
    const cvp_status status =
        is_pooling(t) ? cvp_pool_reference(&pool, src, dst, &error)
                      : cvp_conv_reference(&conv, src, weights, bias, residual, dst, &error);
    require(status == CVP_OK, "%s", error.message);
}

/** The reference's result in float32, so that a float16 result can be held to one rounding. */
static float *solve(const fixture *f, const float *weights, const float *bias,
                    const float *residual) {
    trial t = f->trial;
    t.type = CVP_F32;
    t.dst_type = t.weight_type = 0;
    t.src = t.dst = (trial_storage){.layout = CVP_CHANNELS_FIRST};
    float *result = floats(f->out.count);
    run_reference(&t, f->source, weights, bias, residual, result);
    return result;
}

/** With integers the reference defines every bit, so it gets the fixture's own buffers. */
static float *solve_exactly(const fixture *f) {
    const buffer dst = buffer_reserve(f->blank.bytes, AT_START, 0);
    memcpy(dst.data, f->blank.data, dst.bytes);
    run_reference(&f->trial, f->src.data, f->weights.data, f->bias.data,
                  f->trial.residual == IN_PLACE ? dst.data : f->residual.data, dst.data);
    float *result = floats(f->out.count);
    gather(&f->out, dst.data, f->blank.data, result);
    buffer_close(&dst);
    return result;
}

static buffer input_buffer(const trial *t, const view *v, const float *values) {
    if (!values)
        return (buffer){};
    const buffer b = buffer_open(v->bytes, t->placement, element_bytes(v->at.type), STRAY_INPUT);
    scatter(v, values, b.data);
    buffer_make_read_only(&b);
    return b;
}

static buffer flat_buffer(const trial *t, int64_t type, int64_t count, const float *values) {
    const view v = view_of(&(cvp_shape){1, 1, 1, {count}}, type, (trial_storage){});
    return input_buffer(t, &v, values);
}

fixture fixture_open(const trial *t) {
    begin_trial(t);
    const cvp_shape in = source_shape(t);
    cvp_shape out;
    cvp_error error;
    require(infer_shape(t, &out, &error) == CVP_OK, "%s", error.message);
    fixture f = {.trial = *t,
                 .in = view_of(&in, t->type, t->src),
                 .out = view_of(&out, dst_type_of(t), t->dst)};

    /* Weights come first, so that trials which differ in size alone share them. */
    rng *r = &(rng){(uint64_t)t->seed};
    float *weights = nullptr, *bias = nullptr, *residual = nullptr;
    if (!is_pooling(t)) {
        int64_t count;
        weights = make_weights(t, r, &count);
        const int64_t bias_type = is_8_bit(t->type) ? CVP_I32 : weight_type_of(t);
        bias = t->bias ? random_values(t, bias_type, r, t->out, 1, 16) : nullptr;
        residual = t->residual ? random_values(t, dst_type_of(t), r, f.out.count, 1, 16) : nullptr;
        f.weights = flat_buffer(t, weight_type_of(t), count, weights);
        f.bias = flat_buffer(t, bias_type, t->out, bias);
    }
    f.source = make_source(t, &f.in, r);
    const bool exact = is_8_bit(t->type) || is_8_bit(dst_type_of(t));
    if (t->spike && f.in.count && !exact) {
        const int64_t centre = between(r, 0, f.in.count - 1);
        if (!isnan(spike_of(t))) {
            plant(&f, centre, NAN);
            f.reach = solve(&f, weights, bias, residual);
        }
        plant(&f, centre, spike_of(t));
    }

    f.residual = input_buffer(t, &f.out, t->residual == SEPARATE ? residual : nullptr);
    f.blank = buffer_open(f.out.bytes, AT_START, 0, UNWRITTEN);
    if (t->shared)
        scatter(&f.in, f.source, f.blank.data);
    if (residual && t->residual == IN_PLACE)
        scatter(&f.out, residual, f.blank.data);
    f.src = input_buffer(t, &f.in, f.source);
    f.expected = exact ? solve_exactly(&f) : solve(&f, weights, bias, residual);
    free(weights);
    free(bias);
    free(residual);
    return f;
}

void fixture_close(const fixture *f) {
    const buffer buffers[] = {f->src, f->weights, f->bias, f->residual, f->blank};
    EACH(b, buffers)
        buffer_close(b);
    free(f->source);
    free(f->expected);
    free(f->reach);
}
