/* The lists of integers that frameworks pass: shapes, strides, pads. */
#ifndef CONVPOOL_INTS_H
#define CONVPOOL_INTS_H

#include <stddef.h>
#include <stdint.h>

#define CVP_MAX_INTS 8

/** No valid list is longer than `values`; give a longer one's true `count` to get its error. */
typedef struct cvp_ints {
    size_t count;
    int64_t values[CVP_MAX_INTS];
} cvp_ints;

/** CVP_INTS(1, 2, 2, 1) is the C for what C++ writes as {4, {1, 2, 2, 1}}. */
#define CVP_INTS(...)                                                                              \
    ((cvp_ints){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

#endif
