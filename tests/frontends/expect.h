/* What the tests of the front ends share. */
#ifndef TESTS_FRONTENDS_EXPECT_H
#define TESTS_FRONTENDS_EXPECT_H

#include <convpool/convpool.h>

#include <criterion/criterion.h>

/** A float32 result that every ISA must give exactly. What is left out is not checked. */
typedef struct known_value {
    /** Batch, channels, then the spatial sizes. */
    cvp_ints shape;
    /** The first `count` elements. */
    const float *start;
    size_t count;
    float last;
    double sum;
} known_value;

#define STARTS(...)                                                                                \
    .start = (const float[]){__VA_ARGS__}, .count = sizeof((float[]){__VA_ARGS__}) / sizeof(float)

/** 0, 1, 2, ...: enough for any tensor of these tests. */
const float *iota(void);

void expect_conv(cvp_conv_desc desc, const float *src, const float *weights, const float *bias,
                 known_value known);
void expect_pool(cvp_pool_desc desc, const float *src, known_value known);

/** Checks a failed call: its status, a part of its message, and that `desc` is still zero. */
void expect_failure(cvp_status status, const cvp_error *error, const void *desc, size_t bytes,
                    cvp_status expected, const char *words);

/** Changes a copy of `valid`, called `op`, by the last arguments, and expects it to fail. */
#define EXPECT_FAILURE(op_type, desc_type, describe, valid, status, words, ...)                    \
    do {                                                                                           \
        op_type op = (valid);                                                                      \
        __VA_ARGS__;                                                                               \
        static desc_type desc;                                                                     \
        cvp_error error;                                                                           \
        expect_failure(describe(&op, &desc, &error), &error, &desc, sizeof desc, status, words);   \
    } while (0)

/** Sets `desc` to the translation of `op`, which must be valid. */
#define DESCRIBE(describe, op, desc)                                                               \
    do {                                                                                           \
        cvp_error error;                                                                           \
        cr_assert_eq(describe(&(op), &(desc), &error), CVP_OK, "%s", error.message);               \
    } while (0)

#endif
