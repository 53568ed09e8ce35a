/* The numerical contract. */
#ifndef TESTS_COMPARE_H
#define TESTS_COMPARE_H

#include "harness/fixture.h"

/** Fails unless `got` is the expected result: to the bit if `exact_sums` and the trial allow. */
void compare(const fixture *f, const float *got, bool exact_sums);

#endif
