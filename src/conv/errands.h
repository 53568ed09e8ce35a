/* What a job that stages its data prefetches: its own destination and the next job's source. */
#ifndef CVP_CONV_ERRANDS_H
#define CVP_CONV_ERRANDS_H

#include "conv/algorithm.h"

/** More than this would not stay in L2. */
enum { CVP_MOST_ERRANDS = 4096 };

enum { CVP_FETCH_SRC = 1, CVP_FETCH_DST = 2 };

static inline uintptr_t *cvp_take_errands(cvp_arena *arena) {
    return cvp_take(arena, CVP_MOST_ERRANDS, sizeof(uintptr_t));
}

/** Lists them in `list`, spread over `steps` kernel steps. Tensors that stay in cache need none. */
cvp_errands cvp_list_errands(const cvp_job *job, int kinds, int64_t steps, uintptr_t *list);

#endif
