/* What the pooling kernels share: the reduction, the loop nest and the store. */
#ifndef CVP_ARCH_POOL_H
#define CVP_ARCH_POOL_H

#include "elements.h"

#include <math.h>

/** Registers that accumulate at once, and the most items that share them. */
enum { POOL_VECS = 8, POOL_ITEMS = 4 };

/** What a kernel body is specialised for. */
typedef struct variant {
    cvp_pool_kind kind;
    cvp_type type;
} variant;

/** Calls `body(variant, ...)` with the job's variant as a constant. */
#define POOL_SPECIALISE(body, job, ...)                                                            \
    ((job)->kind == CVP_POOL_MAX                                                                   \
         ? ((job)->src_type == CVP_F32 ? body((variant){CVP_POOL_MAX, CVP_F32}, __VA_ARGS__)       \
                                       : body((variant){CVP_POOL_MAX, CVP_F16}, __VA_ARGS__))      \
         : ((job)->src_type == CVP_F32 ? body((variant){CVP_POOL_AVERAGE, CVP_F32}, __VA_ARGS__)   \
                                       : body((variant){CVP_POOL_AVERAGE, CVP_F16}, __VA_ARGS__)))

CVP_INLINE vec identity(variant v) { return vec_splat(v.kind == CVP_POOL_MAX ? -INFINITY : 0); }
CVP_INLINE vec combine(variant v, vec a, vec b) {
    return v.kind == CVP_POOL_MAX ? vec_max_nan(a, b) : a + b;
}
CVP_INLINE ptrdiff_t element_bytes(cvp_type type) { return type == CVP_F32 ? 4 : 2; }

/** The mask of the first `n` lanes. */
CVP_INLINE vec_bits first_of(int n) { return (vec_bits)vec_keep((vec)~(vec_bits){0}, n); }

/** How many items of `vecs` registers each go together. */
CVP_INLINE int items_together(int vecs) { return (int)cvp_min(POOL_ITEMS, POOL_VECS / vecs); }

/** One run of the innermost loop: its indices in the outer loops, and its first item. */
typedef struct row {
    int64_t index[CVP_POOL_LOOPS - 1];
    ptrdiff_t src, dst;
} row;

CVP_INLINE bool next_row(const cvp_pool_job *job, row *r) {
    CVP_UNROLL
    for (int level = CVP_POOL_LOOPS - 2; level >= 0; level--) {
        const cvp_pool_loop *loop = &job->loop[level];
        r->src += loop->src_step;
        r->dst += loop->dst_step;
        if (++r->index[level] < loop->count)
            return true;
        r->index[level] = 0;
        r->src -= loop->count * loop->src_step;
        r->dst -= loop->count * loop->dst_step;
    }
    return false;
}

/** The last element at which an item may start that loads `reach` elements from there on. */
CVP_INLINE ptrdiff_t last_start(variant v, const cvp_pool_job *job, ptrdiff_t reach) {
    return ((const char *)job->src_end - (const char *)job->src) / element_bytes(v.type) - reach;
}

/** Stores the blocks of `items` items, `step` apart, under the job's `lanes` and `spare`. */
CVP_INLINE void store_items(const cvp_pool_job *job, cvp_type type, ptrdiff_t at, ptrdiff_t step,
                            const vec *results, int items) {
    void *dst = job->dst;
    const int lanes = job->lanes;
    if (lanes == CVP_BLOCK) {
        CVP_UNROLL
        for (int i = 0; i < items * BLOCK_VECS; i++)
            store_elements(dst, type, at + i / BLOCK_VECS * step + i % BLOCK_VECS * VEC_LANES,
                           results[i], VEC_LANES);
        return;
    }
    const int width = job->spare ? CVP_BLOCK : lanes;
    CVP_UNROLL
    for (int j = 0; j < BLOCK_VECS; j++) {
        const vec_bits used = first_of(lanes - j * VEC_LANES);
        const int n = vec_part(width, j * VEC_LANES);
        if (j > 0 && n == 0)
            break;
        CVP_UNROLL
        for (int i = 0; i < items; i++)
            store_elements(dst, type, at + i * step + j * VEC_LANES,
                           vec_select(used, results[i * BLOCK_VECS + j], vec_zero()), n);
    }
}

#endif
