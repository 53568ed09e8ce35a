#include "suite/roof.h"

#include "support/support.h"

#include <math.h>
#include <stdlib.h>

/* Weak, because a build has only the ISAs of its architecture. */
extern const roof_loops cvp_simde_roof __attribute__((weak)), cvp_neon_roof __attribute__((weak)),
    cvp_avx2_roof __attribute__((weak)), cvp_avx512_roof __attribute__((weak));

static const roof_loops *const LOOPS[] = {[CVP_ISA_SIMDE] = &cvp_simde_roof,
                                          [CVP_ISA_NEON] = &cvp_neon_roof,
                                          [CVP_ISA_AVX2] = &cvp_avx2_roof,
                                          [CVP_ISA_AVX512] = &cvp_avx512_roof};

typedef struct probe {
    cvp_isa isa;
    const float *src;
    float *dst;
    size_t src_bytes, dst_bytes;
    /* The operations or bytes of the last call. */
    double amount;
} probe;

static void multiply(void *context) {
    probe *p = context;
    p->amount = LOOPS[p->isa]->multiply();
}

static void stream(void *context) {
    probe *p = context;
    p->amount = LOOPS[p->isa]->stream(p->src, p->src_bytes, p->dst, p->dst_bytes);
}

double least_seconds(void (*run)(void *context), void *context) {
    double least = INFINITY;
    double end = seconds_now() + 0.02;
    int calls = 1;
    for (int sample = 0; sample < 4 || seconds_now() < end; sample++) {
        double start = seconds_now();
        for (int i = 0; i < calls; i++)
            run(context);
        least = fmin(least, (seconds_now() - start) / calls);
        calls = 1 + (int)(30e-6 / fmax(least, 1e-8));
    }
    return least;
}

static double best_rate(void (*run)(void *context), probe p) {
    double seconds = least_seconds(run, &p);
    return p.amount / seconds;
}

void report_flops(bench_state *state, cvp_isa isa, double flops, double seconds) {
    bench_report(state, "GFLOP/s", flops / seconds * 1e-9);
    bench_report(state, "%peak", 100 * flops / seconds / best_rate(multiply, (probe){.isa = isa}));
}

void report_traffic(bench_state *state, cvp_isa isa, const void *src, size_t src_bytes, void *dst,
                    size_t dst_bytes, double seconds) {
    double rate = (double)(src_bytes + dst_bytes) / seconds;
    probe p = {.isa = isa, .src = src, .dst = dst, .src_bytes = src_bytes, .dst_bytes = dst_bytes};
    if (p.dst_bytes > src_bytes)
        p.dst_bytes = src_bytes;
    bench_report(state, "GB/s", rate * 1e-9);
    bench_report(state, "%bandwidth", 100 * rate / best_rate(stream, p));
}

static void time_multiply(bench_state *state, cvp_isa isa, const void *) {
    probe p = {.isa = isa};
    double seconds = bench_time(state, multiply, &p);
    bench_report(state, "GFLOP/s", p.amount / seconds * 1e-9);
}

static void time_copy(bench_state *state, cvp_isa isa, const void *argument) {
    size_t bytes = *(const size_t *)argument / 2;
    float *src = buffer_new(bytes);
    probe p = {isa, src, buffer_new(bytes), bytes, bytes, 0};
    double seconds = bench_time(state, stream, &p);
    bench_report(state, "GB/s", p.amount / seconds * 1e-9);
    free(src);
    free(p.dst);
}

void add_roofs(cvp_isa isa) {
    static const size_t BYTES[] = {16 << 10, 256 << 10, 8 << 20, 256 << 20};
    static const char *const NAMES[] = {"copy_16KiB", "copy_256KiB", "copy_8MiB", "copy_256MiB"};
    bench_add(isa, "roof", "multiply_add", time_multiply, nullptr);
    for (size_t i = 0; i < COUNT(BYTES); i++)
        bench_add(isa, "roof", NAMES[i], time_copy, &BYTES[i]);
}
