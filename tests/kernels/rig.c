#include "rig.h"

#include <string.h>

static buffer buffers[128];
static size_t buffer_count;
static cvp_isa isa;
static int64_t seed;

void for_each_isa(void (*test)(const cvp_kernels *, rng *), int64_t count) {
    for (isa = CVP_ISA_SIMDE; isa <= CVP_ISA_AVX512; isa++) {
        for (seed = 0; cvp_find_kernels(isa) && seed < seeds(count); seed++) {
            test(cvp_find_kernels(isa), &(rng){(uint64_t)seed});
            while (buffer_count)
                buffer_close(&buffers[--buffer_count]);
        }
    }
}

static void *reserve(cvp_type type, int64_t count) {
    require(buffer_count < COUNT(buffers), "too many buffers");
    buffers[buffer_count] = buffer_reserve((size_t)count * element_bytes(type), AT_END, 0);
    return buffers[buffer_count++].data;
}

void *integers(rng *r, cvp_type type, int64_t count) {
    void *data = reserve(type, count);
    for (int64_t i = 0; i < count; i++)
        ref_store(type, data, i, (double)between(r, -9, 9));
    return data;
}

void *copy_of(const void *data, cvp_type type, int64_t count) {
    return memcpy(reserve(type, count), data, (size_t)count * element_bytes(type));
}

void require_close(const void *got, const void *expected, cvp_type type, int64_t count,
                   double tolerance) {
    for (int64_t i = 0; i < count; i++) {
        const double a = ref_load(type, got, i), b = ref_load(type, expected, i);
        require(a == b || (isnan(a) && isnan(b)) ||
                    (isfinite(b) && fabs(a - b) <= tolerance * (1 + fabs(b))),
                "%s, seed %d: element %d is %.9g; expected %.9g", cvp_isa_name(isa), (int)seed,
                (int)i, a, b);
    }
}

cvp_sink random_sink(rng *r, cvp_type type, int64_t count, int64_t biases) {
    cvp_sink sink = {integers(r, type, count), type, {.min = -50, .max = 70}};
    if (one_in(r, 2))
        sink.epilogue.residual = one_in(r, 2) ? sink.data : integers(r, type, count);
    if (type == CVP_I32)
        return sink;
    if (one_in(r, 2))
        sink.epilogue.bias = integers(r, CVP_F32, biases);
    sink.epilogue.clamps = one_in(r, 2);
    return sink;
}

float through(const cvp_sink *sink, float sum, int64_t lane, ptrdiff_t at) {
    const cvp_epilogue *e = &sink->epilogue;
    sum += (e->bias ? e->bias[lane] : 0) +
           (e->residual ? (float)ref_load(sink->type, e->residual, at) : 0);
    return e->clamps ? fminf(fmaxf(sum, e->min), e->max) : sum;
}
