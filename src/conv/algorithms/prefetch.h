/* What a job that stages its data prefetches: its own destination and the next job's source. */
#ifndef CVP_CONV_PREFETCH_H
#define CVP_CONV_PREFETCH_H

#include "conv/algorithm.h"

enum { CVP_FETCH_SRC = 1, CVP_FETCH_DST = 2 };

static inline int64_t cvp_most_prefetches(const cvp_problem *problem) {
    return problem->machine->prefetched_bytes / CVP_PREFETCH_BYTES;
}

static inline uintptr_t *cvp_take_prefetches(cvp_arena *arena, const cvp_problem *problem) {
    return cvp_take(arena, cvp_most_prefetches(problem), sizeof(uintptr_t));
}

/** Lists them in `list`, spread over `steps` kernel steps. Tensors that stay in cache need none. */
cvp_prefetches cvp_list_prefetches(const cvp_job *job, int kinds, int64_t steps, uintptr_t *list);

#endif
