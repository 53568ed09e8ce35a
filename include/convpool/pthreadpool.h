/* A ready executor. Link convpool::pthreadpool; the core library does not need it. */
#ifndef CONVPOOL_PTHREADPOOL_H
#define CONVPOOL_PTHREADPOOL_H

#include <convpool/executor.h>
#include <convpool/status.h>

#include <pthreadpool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An executor on `pool`, which the caller keeps and destroys. A NULL pool is serial. */
CVP_API cvp_executor cvp_pthreadpool_executor(pthreadpool_t pool);

#ifdef __cplusplus
}
#endif

#endif
