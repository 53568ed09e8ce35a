/* Modelling many workers on one core: time each task, then deal them out as the library would. */
#ifndef BENCH_SIMULATE_H
#define BENCH_SIMULATE_H

#include <convpool/executor.h>

/** Its parallel_for is never called: the linker hands the library's tasks to simulate.c. */
cvp_executor simulated_executor(int workers);

/** Forgets the times of another plan. */
void simulation_reset(void);

/** Times one more run on that executor. Each task, and the rest, keeps its least time. */
void simulation_record(void (*run)(void *state), void *state);

typedef struct simulation {
    /** Seconds: of all work together, until the last worker ends, and of one parallel_for. */
    double work, makespan, parallel_for;
    int tasks, parallel_fors;
} simulation;

simulation simulation_result(void);

#endif
