#include "support/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CACHE_LINE = 64 };

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void *buffer_new(size_t bytes) {
    size_t rounded = (bytes / CACHE_LINE + 1) * CACHE_LINE;
    void *buffer = aligned_alloc(CACHE_LINE, rounded);
    if (!buffer)
        fail("no memory for %zu bytes", bytes);
    return memset(buffer, 0, rounded);
}

float *buffer_random(int64_t count, float scale) {
    static uint64_t state = 1;
    float *values = buffer_new((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = (float)(int32_t)(state >> 32) * 0x1p-31F * scale;
    }
    return values;
}

void *buffer_converted(const cvp_shape *shape, const float *values, cvp_type type,
                       cvp_storage storage) {
    void *buffer = buffer_new(tensor_bytes(shape, type, storage.layout));
    MUST(cvp_tensor_convert, shape, values, CVP_F32, (cvp_storage){}, buffer, type, storage,
         nullptr);
    return buffer;
}

size_t tensor_bytes(const cvp_shape *shape, cvp_type type, cvp_layout layout) {
    size_t bytes = 0;
    MUST(cvp_tensor_bytes, shape, type, (cvp_storage){.layout = layout}, &bytes);
    return bytes;
}

int64_t shape_elements(const cvp_shape *shape) {
    return (int64_t)(tensor_bytes(shape, CVP_F32, CVP_CHANNELS_FIRST) / sizeof(float));
}

cvp_shape flat_shape(int64_t count) {
    return (cvp_shape){.rank = 1, .batch = 1, .channels = 1, .size = {count}};
}

double seconds_now(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
