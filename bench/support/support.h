/* What every measuring program needs. A failure ends the process with a message. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <convpool/tensor.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Runs a library call whose last argument is the error. */
#define MUST(function, ...)                                                                        \
    do {                                                                                           \
        cvp_error must_error;                                                                      \
        if (function(__VA_ARGS__, &must_error) != CVP_OK)                                          \
            fail("%s: %s", #function, must_error.message);                                         \
    } while (0)

/** Zeroed, resident and aligned to a cache line; release it with free(). */
void *buffer_new(size_t bytes);

/** A buffer of repeatable values, uniform in (-scale, scale). */
float *buffer_random(int64_t count, float scale);

/** A new buffer that holds a channels-first float32 tensor in another type and storage. */
void *buffer_converted(const cvp_shape *shape, const float *values, cvp_type type,
                       cvp_storage storage);

size_t tensor_bytes(const cvp_shape *shape, cvp_type type, cvp_layout layout);

int64_t shape_elements(const cvp_shape *shape);

/** The shape of a plain list of values. */
cvp_shape flat_shape(int64_t count);

/** A monotonic clock. */
double seconds_now(void);

#endif
