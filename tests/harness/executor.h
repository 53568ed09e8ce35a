/* Real threads that ThreadSanitizer understands, and that never spin. */
#ifndef TESTS_EXECUTOR_H
#define TESTS_EXECUTOR_H

#include <convpool/executor.h>

#include <stdint.h>

/** An executor that starts a thread for each call but the last, and checks its contract. */
cvp_executor thread_executor(const int64_t *workers);

#endif
