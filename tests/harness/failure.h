/* Failing, or crashing, with the line that reproduces it. */
#ifndef TESTS_FAILURE_H
#define TESTS_FAILURE_H

#include "harness/trial.h"

#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

/** Makes `t` the trial that a failure or a crash names. CONVPOOL_TRACE=1 prints each one. */
void begin_trial(const trial *t);

[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char *format, ...);

/** Where `fail` ends up: Criterion, or an abort. Each program links one. */
[[noreturn]] void report_failure(const char *message);

#endif
