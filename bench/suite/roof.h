/* The limits of an ISA on this machine, measured, and rates as shares of them. */
#ifndef BENCH_ROOF_H
#define BENCH_ROOF_H

#include "suite/harness.h"

#include <stddef.h>

/** One ISA's loops. Each returns the operations or bytes that it got through. */
typedef struct roof_loops {
    /** Only multiply-adds, in registers. */
    double (*multiply)(void);
    /** Only sequential reads and writes; the source is at least as large as the destination. */
    double (*stream)(const float *src, size_t src_bytes, float *dst, size_t dst_bytes);
} roof_loops;

/** Reports GFLOP/s, and "%peak" against multiply-adds alone. */
void report_flops(bench_state *state, cvp_isa isa, double flops, double seconds);

/** Reports GB/s, and "%bandwidth" against streaming through the same two buffers. */
void report_traffic(bench_state *state, cvp_isa isa, const void *src, size_t src_bytes, void *dst,
                    size_t dst_bytes, double seconds);

/** The least time of a call, over a few tens of milliseconds. */
double least_seconds(void (*run)(void *context), void *context);

void add_roofs(cvp_isa isa);
void add_microkernels(cvp_isa isa);
void add_operators(cvp_isa isa);

#endif
