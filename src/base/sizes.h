/* Integer arithmetic on sizes and coordinates. */
#ifndef CVP_BASE_SIZES_H
#define CVP_BASE_SIZES_H

#include "base/compiler.h"

#include <convpool/tensor.h>

#include <stdckdint.h>
#include <stdint.h>

/** Every tensor is handled as a volume: depth, height, width. */
enum { CVP_AXES = 3 };
enum { CVP_CACHE_LINE = 64 };

/** The integers from `begin` up to, but not including, `end`. Never reversed. */
typedef struct cvp_range {
    int64_t begin, end;
} cvp_range;

static inline int64_t cvp_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cvp_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t cvp_clamp(int64_t x, int64_t least, int64_t most) {
    return cvp_min(cvp_max(x, least), most);
}
static inline int64_t cvp_length(cvp_range range) { return range.end - range.begin; }

/** For any `a` and positive `b`. Divisors of 1 are common enough to skip. */
static inline int64_t cvp_ceil_div(int64_t a, int64_t b) {
    CVP_ASSUME(b > 0);
    return b == 1 ? a : a / b + (a % b > 0);
}
static inline int64_t cvp_round_up(int64_t a, int64_t b) { return cvp_ceil_div(a, b) * b; }

static inline int64_t cvp_gcd(int64_t a, int64_t b) {
    while (b > 1) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return b ? 1 : a;
}

/** Sizes saturate here, so that sums of a few cannot wrap. */
static const int64_t CVP_HUGE = INT64_C(1) << 60;

/** The saturating product of non-negative sizes. */
static inline int64_t cvp_times(int64_t a, int64_t b) {
    int64_t product;
    return ckd_mul(&product, a, b) ? CVP_HUGE : cvp_min(product, CVP_HUGE);
}
/** Saturates, so that a size past the address space can neither be allocated nor pass a check. */
static inline size_t cvp_as_size(int64_t bytes) {
    return (uint64_t)bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX;
}

static inline int64_t cvp_volume(const int64_t size[CVP_AXES]) {
    return cvp_times(cvp_times(size[0], size[1]), size[2]);
}

/** The i in [0, count) for which start + i * step lies in [0, size). */
static inline cvp_range cvp_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    const int64_t begin = cvp_clamp(cvp_ceil_div(-start, step), 0, count);
    return (cvp_range){begin, cvp_clamp(cvp_ceil_div(size - start, step), begin, count)};
}

/** Part `index` of `total` things dealt into `parts` runs, the longer ones first. */
static inline cvp_range cvp_share(int64_t total, int64_t parts, int64_t index) {
    if (parts == 1)
        return (cvp_range){0, total};
    const int64_t each = total / parts, extra = total % parts;
    const int64_t begin = index * each + cvp_min(index, extra);
    return (cvp_range){begin, begin + each + (index < extra)};
}

#endif
