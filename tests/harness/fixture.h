/* A trial's inputs, and what the reference makes of them. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include "harness/buffer.h"
#include "harness/trial.h"
#include "reference/elements.h"

/** Where a tensor's elements lie, and how many there are. */
typedef struct view {
    ref_tensor at;
    int64_t batch, count;
    size_t bytes;
} view;

typedef struct fixture {
    trial trial;
    view in, out;
    /** As the library takes them, and read-only. NaN stands wherever it must not look. */
    buffer src, weights, bias, residual;
    /** What the destination holds before a run. */
    buffer blank;
    /** Float32 and channels first. */
    float *source, *expected;
    /** NaN where an output's window holds the trial's spike. NULL if that is none, or NaN. */
    float *reach;
} fixture;

static inline size_t element_bytes(int64_t type) {
    return is_8_bit(type) ? 1 : type == CVP_F16 || type == CVP_BF16 ? 2 : 4;
}

/** Zeroed floats, to be freed. */
float *floats(int64_t count);

view view_of(const cvp_shape *shape, int64_t type, trial_storage storage);

/** The place of the `i`th element in channels-first order. */
static inline int64_t view_index(const view *v, int64_t i) {
    const int64_t plane = i / v->at.pixels;
    return ref_index(&v->at, plane / v->at.channels, plane % v->at.channels, i % v->at.pixels);
}

/** Stores channels-first `values` in their places, and leaves the rest of `data` alone. */
void scatter(const view *v, const float *values, void *data);

/**
 * The inverse. Fails unless spare lanes are zero and all else is as in `blank`, to which it
 * resets `data`.
 */
void gather(const view *v, void *data, const void *blank, float *values);

fixture fixture_open(const trial *t);
void fixture_close(const fixture *f);

/** `value`, rounded to `type`. */
float representable(int64_t type, double value);

float spike_of(const trial *t);

#endif
