/* Carving a worker's scratch memory into arrays. */
#ifndef CVP_BASE_ARENA_H
#define CVP_BASE_ARENA_H

#include "base/sizes.h"

#include <stddef.h>

/** With a NULL `base` it only measures, so one function can both size and lay out its scratch. */
typedef struct cvp_arena {
    char *base;
    int64_t used;
} cvp_arena;

/** Room for `count` items of `item_bytes`, aligned and padded to a cache line. */
static inline void *cvp_take(cvp_arena *arena, int64_t count, size_t item_bytes) {
    void *start = (void *)((uintptr_t)arena->base + (uintptr_t)arena->used);
    const int64_t bytes = cvp_round_up(cvp_times(count, (int64_t)item_bytes), CVP_CACHE_LINE);
    arena->used = cvp_min(arena->used + bytes, CVP_HUGE);
    return start;
}

#endif
