/* The values of a trial's tensors and weights, in float32 and channels first. Free each array. */
#ifndef TESTS_DATA_H
#define TESTS_DATA_H

#include "harness/fixture.h"
#include "harness/random.h"

/** Zero-mean values of about the size of `scale`; as integers, multiples of scale / `steps`. */
float *random_values(const trial *t, int64_t type, rng *r, int64_t count, double scale,
                     int64_t steps);

/** In the trial's weight order. Their scale keeps the outputs near 1, where activations bend. */
float *make_weights(const trial *t, rng *r, int64_t *count);

float *make_source(const trial *t, const view *in, rng *r);

/** Whether element `i` lies in a box around element `centre` that is half as wide as the tensor. */
bool in_region(const ref_tensor *at, int64_t i, int64_t centre);

#endif
