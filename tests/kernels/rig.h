/* Tries a microkernel of each ISA on seeded arguments, against its contract written as loops. */
#ifndef TESTS_KERNELS_RIG_H
#define TESTS_KERNELS_RIG_H

#include "cpu/dispatch.h"
#include "harness/failure.h"
#include "harness/fixture.h"
#include "harness/random.h"

/** Calls `test` `count` times for each ISA present. Memory from below lasts for one call. */
void for_each_isa(void (*test)(const cvp_kernels *, rng *), int64_t count);

/** Small integers that end at a guard page. */
void *integers(rng *r, cvp_type type, int64_t count);

/** The same values in another buffer. */
void *copy_of(const void *data, cvp_type type, int64_t count);

/** Fails, naming the ISA and the seed, unless all agree within `tolerance` * (1 + |expected|). */
void require_close(const void *got, const void *expected, cvp_type type, int64_t count,
                   double tolerance);

/** With `biases` values for a bias, which is sometimes left out. */
cvp_sink random_sink(rng *r, cvp_type type, int64_t count, int64_t biases);

/** What `sink` makes of a sum. */
float through(const cvp_sink *sink, float sum, int64_t lane, ptrdiff_t at);

#endif
