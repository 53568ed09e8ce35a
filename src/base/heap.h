/* Allocations that are freed together. */
#ifndef CVP_BASE_HEAP_H
#define CVP_BASE_HEAP_H

#include "base/sizes.h"

typedef struct cvp_heap {
    struct cvp_heap_block *newest;
} cvp_heap;

/** `count` items, copied from `items` or else zero, and then `spare` zero ones; or NULL. */
void *cvp_heap_copy(cvp_heap *heap, const void *items, int64_t count, int64_t spare,
                    size_t item_bytes);

static inline void *cvp_heap_take(cvp_heap *heap, int64_t count, size_t item_bytes) {
    return cvp_heap_copy(heap, nullptr, count, 0, item_bytes);
}

void cvp_heap_free(cvp_heap *heap);

#endif
