#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

typedef struct cvp_heap_block {
    struct cvp_heap_block *older;
    max_align_t items[];
} block;

void *cvp_heap_copy(cvp_heap *heap, const void *items, int64_t count, int64_t spare,
                    size_t item_bytes) {
    const int64_t bytes = cvp_times(count + spare, (int64_t)item_bytes);
    block *fresh =
        (uint64_t)bytes < SIZE_MAX / 2 ? calloc(1, sizeof *fresh + (size_t)bytes) : nullptr;
    if (!fresh)
        return nullptr;
    fresh->older = heap->newest;
    heap->newest = fresh;
    return items ? memcpy(fresh->items, items, (size_t)count * item_bytes) : fresh->items;
}

void cvp_heap_free(cvp_heap *heap) {
    while (heap->newest) {
        block *older = heap->newest->older;
        free(heap->newest);
        heap->newest = older;
    }
}
