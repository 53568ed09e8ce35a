/* The numerical contract. */
#ifndef TESTS_COMPARE_H
#define TESTS_COMPARE_H

#include "harness/fixture.h"

typedef enum arithmetic { DIRECT_SUMS, TRANSFORMED, ROUNDED_OPERANDS } arithmetic;

/** Fails unless `got` is the expected result: to the bit if the arithmetic and the trial allow. */
void compare(const fixture *f, const float *got, arithmetic how);

#endif
