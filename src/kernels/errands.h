/* Memory that a kernel prefetches as it multiplies, so that later loads and stores do not wait. */
#ifndef CVP_KERNELS_ERRANDS_H
#define CVP_KERNELS_ERRANDS_H

#include "core/sizes.h"

enum { CVP_ERRAND_BYTES = 4 * CVP_CACHE_LINE };

/** Addresses of CVP_ERRAND_BYTES each, valid or not. A kernel takes `quota` at each step. */
typedef struct cvp_errands {
    const uintptr_t *next, *end;
    int64_t quota;
} cvp_errands;

/** One step. Accepts NULL. */
CVP_INLINE void cvp_run_errands(cvp_errands *errands) {
    if (!errands)
        return;
    const uintptr_t *next = errands->next;
    for (int64_t left = errands->quota; left > 0 && next != errands->end; left--, next++) {
        CVP_UNROLL
        for (int line = 0; line < CVP_ERRAND_BYTES; line += CVP_CACHE_LINE)
            __builtin_prefetch((const char *)*next + line, 0, 2);
    }
    errands->next = next;
}

#endif
