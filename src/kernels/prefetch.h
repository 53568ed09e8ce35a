/* Memory that a kernel prefetches as it multiplies, so that later loads and stores do not wait. */
#ifndef CVP_KERNELS_PREFETCH_H
#define CVP_KERNELS_PREFETCH_H

#include "base/sizes.h"

enum { CVP_PREFETCH_BYTES = 4 * CVP_CACHE_LINE };

/** Addresses of CVP_PREFETCH_BYTES each, valid or not. A kernel takes `quota` at each step. */
typedef struct cvp_prefetches {
    const uintptr_t *next, *end;
    int64_t quota;
} cvp_prefetches;

/** One step. Accepts NULL. */
CVP_INLINE void cvp_prefetch_step(cvp_prefetches *prefetches) {
    if (!prefetches)
        return;
    const uintptr_t *next = prefetches->next;
    for (int64_t left = prefetches->quota; left > 0 && next != prefetches->end; left--, next++) {
        CVP_UNROLL
        for (int line = 0; line < CVP_PREFETCH_BYTES; line += CVP_CACHE_LINE)
            CVP_PREFETCH_L2((const char *)*next + line);
    }
    prefetches->next = next;
}

#endif
