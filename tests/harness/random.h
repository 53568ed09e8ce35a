/* Seeded random numbers and trials. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include "harness/trial.h"

typedef struct rng {
    uint64_t state;
} rng;

/** From `low` to `high`, both included. */
int64_t between(rng *r, int64_t low, int64_t high);

/** Mean 0, variance 1, roughly bell-shaped. */
double bell(rng *r);

static inline bool one_in(rng *r, int64_t n) { return between(r, 1, n) == 1; }

#define PICK(r, ...)                                                                               \
    ((const int64_t[]){__VA_ARGS__}[between(r, 0, COUNT(((int64_t[]){__VA_ARGS__})) - 1)])

/** Any layout; often a slice, from any channel. */
trial_storage random_storage(rng *r, int64_t channels);

/** `t` with random layouts, slices, type, fused steps, buffer placement, workers and data. */
trial with_random_options(trial t, int64_t seed);

/** `t` with random 8-bit types and zero points. */
trial quantized(trial t, int64_t seed);

/** A small valid trial of that operator, with everything else random. */
trial random_trial(int64_t op, int64_t seed);

/** How many of `count` seeds to try: CONVPOOL_TEST_PERCENT of them, by default all. */
int64_t seeds(int64_t count);

/** Whether item `index` of a table is among that percentage. The first always is. */
static inline bool sampled(int64_t index) { return seeds(index) != seeds(index + 1); }

/** Whether `t` is small enough for that percentage. */
bool affordable(const trial *t);

#endif
