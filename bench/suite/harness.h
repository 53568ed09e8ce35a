/* Google Benchmark for benchmarks written in C. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <convpool/isa.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_state bench_state;

/** Sets up, calls bench_time once, and reports. It may be called several times. */
typedef void bench_body(bench_state *state, cvp_isa isa, const void *argument);

/** Adds "ISA/group/name". `argument` must stay valid. */
void bench_add(cvp_isa isa, const char *group, const char *name, bench_body *body,
               const void *argument);

/** Calls `run` as often as the harness wants, and returns the mean CPU seconds of a call. */
double bench_time(bench_state *state, void (*run)(void *context), void *context);

void bench_report(bench_state *state, const char *name, double value);

void bench_label(bench_state *state, const char *label);

/** Runs what the command line selects, and returns the exit status. */
int bench_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
