/* Pooling with one window in each lane. The contract is in src/kernels/pool.h. */
#include "pool.h"

void KERNEL(fold_exactly)(const cvp_pool_job *job, const char *src, int n, int vecs, vec *totals) {
    const variant v = variant_of(job, job->kind, job->src_type);
    for (ptrdiff_t i = 0; i < vecs; i++) {
        vec total = identity(v);
        for (int64_t t = 0; t < job->tap_count; t++) {
            const vec x = decode(load_elements(src, v.type, job->taps[t] + i * VEC_LANES,
                                               vec_part(n, i * VEC_LANES)),
                                 v.type, v.coding);
            total = t ? combine(v, total, x) : x;
        }
        totals[i] = total;
    }
}

/** Divides the blocks of `items` items from `first` on. */
CVP_INLINE void divide(variant v, const cvp_pool_job *job, const divisors *d, int64_t first,
                       int items, vec *results) {
    if (v.kind == CVP_MAXIMUM)
        return;
    if (job->has_factors) {
        const float *factor = d->factors + first * d->step;
        const float *lanes = d->lanes + first * d->lane_step;
        CVP_UNROLL
        for (ptrdiff_t i = 0; i < items; i++, factor += d->step, lanes += d->lane_step) {
            CVP_UNROLL
            for (ptrdiff_t j = 0; j < BLOCK_VECS; j++)
                results[i * BLOCK_VECS + j] /=
                    vec_splat(d->shared) * vec_splat(*factor) * vec_load(lanes + j * VEC_LANES);
        }
    } else if (job->divisor > 0) {
        CVP_UNROLL
        for (int i = 0; i < items * BLOCK_VECS; i++)
            results[i] /= vec_splat(d->shared);
    }
}

/** One copy serves every variant, for partial blocks and for a change of type. */
CVP_NOINLINE static void store_any(const cvp_pool_job *job, char *dst, ptrdiff_t step, int items,
                                   const vec *results) {
    if (job->lanes == CVP_BLOCK) {
        WITH_TYPE(type, job->dst_type,
                  for (ptrdiff_t i = 0; i < items; i++)
                      store_block(dst + i * step, type, 0, results + i * BLOCK_VECS, ANY_FLOATS))
        return;
    }
    const int lanes = job->lanes, width = job->spare ? CVP_BLOCK : lanes;
    for (int first = 0; first < width; first += VEC_LANES)
        for (int i = 0; i < items; i++) {
            const vec kept = vec_keep(results[i * BLOCK_VECS + first / VEC_LANES], lanes - first);
            store_elements(dst + i * step, job->dst_type, first, kept, vec_part(width, first));
        }
}

/** A run's next item. Steps count bytes. */
typedef struct cursor {
    const char *src;
    char *dst;
    ptrdiff_t src_step, dst_step;
    int64_t item;
} cursor;

/** Completes `items` items from their folds and `extra` more, and moves the cursor past them. */
CVP_INLINE void finish(variant v, const cvp_pool_job *job, const divisors *d, cursor *c, int items,
                       int extra, vec *folds) {
    const int triples = extra ? items * BLOCK_VECS : 0;
    CVP_UNROLL
    for (int i = 0; i < triples; i++)
        folds[i] =
            combine(v, combine(v, folds[i], folds[i + BLOCK_VECS]), folds[i + 2 * BLOCK_VECS]);
    divide(v, job, d, c->item, items, folds);
    const bundle b = {c->dst_step, items, BLOCK_VECS, CVP_BLOCK};
    const bool whole = __builtin_expect(job->lanes == CVP_BLOCK, 1);
    if (whole && job->dst_type == CVP_F32) {
        store_bundle(c->dst, CVP_F32, b, folds, ANY_FLOATS);
    } else if (whole && job->dst_type == v.type && v.type != CVP_U8 && is_cheap(v.type)) {
        store_bundle(c->dst, v.type, b, folds, tidiness_of(v));
    } else {
        vec copy[POOL_VECS];
        CVP_UNROLL
        for (int i = 0; i < items * BLOCK_VECS; i++)
            copy[i] = folds[i];
        store_any(job, c->dst, c->dst_step, items, copy);
    }
    c->src += items * c->src_step;
    c->dst += items * c->dst_step;
    c->item += items;
}

CVP_INLINE void pool_items(variant v, const cvp_pool_job *job, const divisors *d, cursor *c,
                           int items, int extra) {
    vec folds[POOL_VECS + 2 * BLOCK_VECS];
    fold(v, job, c->src, (bundle){c->src_step, items + extra, BLOCK_VECS, CVP_BLOCK}, folds);
    finish(v, job, d, c, items, extra, folds);
}

/** `extra` is 0, or 2 for triples. */
CVP_INLINE void pool_lanes(variant v, const cvp_pool_job *job, int extra) {
    const cvp_pool_loop *inner = &job->loop[INNER];
    const int64_t count = inner->count;
    const int most = POOL_VECS / BLOCK_VECS;
    run r = {};
    do {
        const divisors d = divisors_of(v, job, &r);
        cursor c = {(const char *)job->src + r.src * element_bytes(v.type),
                    (char *)job->dst + r.dst * element_bytes(job->dst_type),
                    inner->src_step * element_bytes(v.type),
                    inner->dst_step * element_bytes(job->dst_type), 0};
        int64_t whole = job->tap_count && is_cheap(v.type) ? count : 0;
        if (whole && job->lanes < CVP_BLOCK)
            whole = items_within(v, job, &job->loop[INNER],
                                 r.src + extra * inner->src_step + last_tap(job) + CVP_BLOCK);
        while (c.item + most <= whole)
            pool_items(v, job, &d, &c, most, extra);
        if (most > 2 && c.item + most / 2 <= whole)
            pool_items(v, job, &d, &c, most / 2, extra);
        while (c.item < count) {
            vec folds[3 * BLOCK_VECS], exact[3 * BLOCK_VECS];
            if (c.item < whole) {
                fold(v, job, c.src, (bundle){c.src_step, 1 + extra, BLOCK_VECS, CVP_BLOCK}, folds);
            } else {
                for (ptrdiff_t i = 0; i <= extra; i++)
                    KERNEL(fold_exactly)(job, c.src + i * c.src_step, job->lanes, BLOCK_VECS,
                                         exact + i * BLOCK_VECS);
                CVP_UNROLL
                for (int i = 0; i < (1 + extra) * BLOCK_VECS; i++)
                    folds[i] = exact[i];
            }
            finish(v, job, &d, &c, 1, extra, folds);
        }
    } while (next_run(job, INNER, &r));
}

void KERNEL(pool_lanes)(const cvp_pool_job *job) {
    POOL_SPECIALISE(WITH_LOADED_TYPE, pool_lanes, job, job, 0)
}

void KERNEL(pool_triples)(const cvp_pool_job *job) {
    POOL_SPECIALISE(WITH_TYPE, pool_lanes, job, job, 2)
}
