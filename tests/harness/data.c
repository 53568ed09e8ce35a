#include "harness/data.h"

#include <stdlib.h>

float *random_values(const trial *t, int64_t type, rng *r, int64_t count, double scale,
                     int64_t steps) {
    float *values = floats(count);
    for (int64_t i = 0; i < count; i++) {
        if (type >= CVP_U8) {
            const int64_t least = type == CVP_U8 ? 0 : type == CVP_I8 ? INT8_MIN : -9000;
            values[i] = (float)between(r, least, type == CVP_I32 ? -least : least + UINT8_MAX);
            continue;
        }
        const double value = t->data == INTEGERS
                                 ? (double)between(r, -2 * steps, 2 * steps) / (double)steps
                                 : bell(r);
        values[i] = representable(type, value * scale);
    }
    return values;
}

bool in_region(const ref_tensor *at, int64_t i, int64_t centre) {
    for (int axis = 0; axis < 3; axis++)
        if (llabs(ref_coordinate(at, i, axis) - ref_coordinate(at, centre, axis)) >
            at->size[axis] / 4)
            return false;
    return true;
}

static double channel_scale(const trial *t, int64_t channel) {
    /* Channel 0 is the largest and channel 1 the smallest. */
    const int64_t steps = channel == 0 ? 3 : channel == 1 ? -3 : channel % 5 - 2;
    return pow(10, (double)(t->scales * steps) / 6);
}

/** One weight's place. Input `in` counts through all groups. */
typedef struct place {
    int64_t in, tap, taps;
    /** Whether its input and its output have the same number within their group. */
    bool diagonal;
} place;

static place place_of(const trial *t, int64_t index, int64_t taps) {
    const bool transposed = t->op == TRANSPOSED, oi = t->order == CVP_WEIGHTS_OI;
    const int64_t all = transposed ? t->in : t->out,
                  one = (transposed ? t->out : t->in) / t->groups;
    const int64_t across = oi ? index / taps / one : index % all;
    const int64_t within = (oi ? index / taps : index / all) % one, per_group = all / t->groups;
    return (place){transposed ? across : across / per_group * one + within,
                   oi ? index % taps : index / all / one, taps, across % per_group == within};
}

static double shape_weight(const trial *t, place p, double random, double scale, rng *r) {
    const bool centre = p.tap == p.taps / 2;
    switch (t->filter) {
    case PRUNED: return one_in(r, 10) ? 3 * random : 0;
    case DEQUANTISED: return round(random / scale * 32) * scale / 32;
    case WHOLE: return round(random / scale * 4);
    case MASKED: return p.tap < p.taps / 2 ? random : 0;
    case LAPLACIAN: return !p.diagonal ? 0 : centre ? 0.25 * (double)(1 - p.taps) : 0.25;
    case BOX: return 1 / (double)p.taps;
    case SHIFT: return p.tap == p.taps - 1 ? random : 0;
    default: return random;
    }
}

float *make_weights(const trial *t, rng *r, int64_t *count) {
    int64_t taps = 1;
    for (int axis = 0; axis < t->rank; axis++)
        taps *= t->kernel[axis];
    const int64_t fan_in = t->in / t->groups * taps;
    const double scale = ldexp(1, -ilogb((double)fan_in) / 2);
    *count = t->out * fan_in;
    float *weights = random_values(t, weight_type_of(t), r, *count, scale, 8);
    for (int64_t i = 0; i < *count && (t->filter || t->scales); i++) {
        const place p = place_of(t, i, taps);
        weights[i] = representable(weight_type_of(t), shape_weight(t, p, weights[i], scale, r) /
                                                          channel_scale(t, p.in));
    }
    return weights;
}

static double shape_input(const trial *t, const ref_tensor *at, int64_t i, int64_t centre,
                          double random, rng *r) {
    double distance = 0;
    for (int axis = 0; axis < 3 && t->data == HEAT_MAP; axis++)
        distance +=
            pow((double)(ref_coordinate(at, i, axis) - ref_coordinate(at, centre, axis)), 2);
    switch (t->data) {
    case RELU_LIKE: return fmax(random, 0);
    case SPARSE: return in_region(at, i, centre) ? random : 0;
    case HEAVY_TAILED: return random * exp(2 * bell(r));
    case CONSTANT: return 0.7 + (double)t->seed / 97;
    case HEAT_MAP: return fabs(random) * exp(-distance / 8);
    case SPECTROGRAM: {
        const int64_t row = i % at->pixels / at->size[2];
        return random * random * pow(1000, sin((double)row / 2));
    }
    default: return random;
    }
}

float *make_source(const trial *t, const view *in, rng *r) {
    float *values = random_values(t, t->type, r, in->count, 1, 32);
    const int64_t centre = between(r, 0, in->at.pixels - 1);
    for (int64_t i = 0; i < in->count && (t->data > ZERO_MEAN || t->scales); i++)
        values[i] = representable(t->type, shape_input(t, &in->at, i, centre, values[i], r) *
                                               channel_scale(t, i / in->at.pixels % t->in));
    return values;
}
