/*
 * Sums of any length within the error bounds. Equal terms round the same way each time, so a chain
 * of n additions in float32 can be off by 1.5e-8 n. A long sum therefore goes in passes, each of
 * which starts from zero, and every so often their total is carried over into a double.
 */
#ifndef CVP_BASE_SUMS_H
#define CVP_BASE_SUMS_H

#include "base/sizes.h"

enum {
    /** The terms in a pass, and in a sum that needs only one. */
    CVP_PASS_TERMS = 256,
    CVP_SINGLE_PASS_TERMS = 320,
    CVP_PASSES_PER_CARRY = 32
};

static inline int64_t cvp_count_passes(int64_t terms) {
    return terms <= CVP_SINGLE_PASS_TERMS ? 1 : cvp_ceil_div(terms, CVP_PASS_TERMS);
}

/** Whether cvp_carry is due before that pass, which counts from 0. */
static inline bool cvp_carries_before(int64_t pass, bool last) {
    return last ? pass > CVP_PASSES_PER_CARRY : pass > 0 && pass % CVP_PASSES_PER_CARRY == 0;
}

/** Moves `sums` into `totals`, which start here if `first`; or if `last`, both into `sums`. */
static inline void cvp_carry(double *totals, float *sums, int64_t count, bool first, bool last) {
    for (int64_t i = 0; i < count; i++) {
        totals[i] = first ? sums[i] : totals[i] + sums[i];
        sums[i] = last ? (float)totals[i] : 0;
    }
}

#endif
