/* Keeps the thread pools of all contenders out of each other's way, whoever made them. */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

/**
 * Pins the main thread to the first CPU that the process may use, and the workers of each pool to
 * the next `threads` - 1. Otherwise a worker that has slept may wake on the main thread's CPU.
 */
void pin_threads(int threads);

/** Every pool spins for a while after its last task. Returns when all of them sleep. */
void wait_for_sleeping_threads(void);

#endif
