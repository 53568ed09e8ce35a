/* Pooling with one window across all lanes. The contract is in src/kernels/pool.h. */
#include "pool.h"

/** The items of one bundle, whose results fill a register or half of one. */
enum { ITEMS = (int)VEC_LANES < POOL_VECS ? VEC_LANES : POOL_VECS };

/** Reduces each item to one register. `b.n` elements are loaded for what does not fill one. */
CVP_INLINE void fold_across(variant v, const cvp_pool_job *job, const char *src, int64_t length,
                            bundle b, vec *totals) {
    const ptrdiff_t bytes = element_bytes(v.type);
    const int rest = (int)(length & (VEC_LANES - 1));
    const vec_bits used = (vec_bits)vec_keep((vec) ~(vec_bits){}, rest);
    start_totals(v, b, totals);
    for (int64_t t = 0; t < job->tap_count; t++) {
        const char *tap = src + job->taps[t] * bytes, *tail = tap + (length - rest) * bytes;
        for (; tap != tail; tap += VEC_LANES * bytes) {
            absorb(v, tap, (bundle){b.step, b.items, 1, VEC_LANES}, totals);
        }
        if (!rest)
            continue;
        CVP_UNROLL
        for (int i = 0; i < b.items; i++)
            totals[i] =
                combine(v, totals[i], vec_select(used, load_tap(v, tap, b, i), identity(v)));
    }
}

/** One item of any variant, which loads nothing else. */
CVP_NOINLINE static vec fold_one(const cvp_pool_job *job, const char *src, int64_t length) {
    const bundle b = {0, 1, 1, (int)(length & (VEC_LANES - 1))};
    vec total = vec_zero();
    POOL_SPECIALISE(WITH_LOADED_TYPE, fold_across, job, job, src, length, b, &total)
    return total;
}

CVP_INLINE vec fold_neighbours(variant v, vec a, vec b) {
    return combine(v, vec_evens(a, b), vec_odds(a, b));
}

/** Lane i of the result is the reduction of all lanes of `totals[i]`. */
CVP_INLINE vec reduce_each(variant v, const vec totals[ITEMS]) {
    vec tree[2 * ITEMS - 1];
    CVP_UNROLL
    for (int i = 0; i < ITEMS; i++)
        tree[i] = totals[i];
    CVP_UNROLL
    for (ptrdiff_t i = 0; i < ITEMS - 1; i++)
        tree[ITEMS + i] = fold_neighbours(v, tree[2 * i], tree[2 * i + 1]);
    const vec root = tree[2 * ITEMS - 2];
    return (int)ITEMS < VEC_LANES ? fold_neighbours(v, root, root) : root;
}

CVP_NOINLINE static void scatter(const cvp_pool_job *job, ptrdiff_t at, vec results, int n) {
    scatter_exactly(job->dst, job->dst_type, at, job->loop[INNER].dst_step, results, n);
}

CVP_INLINE void pool_across(variant v, const cvp_pool_job *job, int64_t length) {
    const cvp_pool_loop *inner = &job->loop[INNER];
    const ptrdiff_t step = inner->src_step * element_bytes(v.type);
    run r = {};
    do {
        const vec divisor = vec_splat(divisors_of(v, job, &r).shared);
        const int64_t whole = is_cheap(v.type)
                                  ? items_within(v, job, &job->loop[INNER],
                                                 r.src + last_tap(job) + length + VEC_LANES - 1)
                                  : 0;
        const char *src = (const char *)job->src + r.src * element_bytes(v.type);
        for (int64_t first = 0; first < inner->count; first += ITEMS) {
            const int n = (int)cvp_min(inner->count - first, ITEMS);
            vec totals[ITEMS], singles[ITEMS];
            if (first + ITEMS <= whole) {
                fold_across(v, job, src + first * step, length, (bundle){step, ITEMS, 1, VEC_LANES},
                            totals);
            } else {
                for (int i = 0; i < ITEMS; i++)
                    singles[i] =
                        i < n ? fold_one(job, src + (first + i) * step, length) : identity(v);
                CVP_UNROLL
                for (int i = 0; i < ITEMS; i++)
                    totals[i] = singles[i];
            }
            vec results = reduce_each(v, totals);
            if (v.kind == CVP_SUM && job->divisor > 0)
                results /= inner->factors ? divisor * vec_load(inner->factors + first) : divisor;
            const ptrdiff_t at = r.dst + first * inner->dst_step;
            if (n == ITEMS && inner->dst_step == 1 && job->dst_type == result_type(v))
                store_elements(job->dst, result_type(v), at, results, ITEMS);
            else
                scatter(job, at, results, n);
        }
    } while (next_run(job, INNER, &r));
}

void KERNEL(pool_across)(const cvp_pool_job *job, int64_t length) {
    POOL_SPECIALISE(WITH_LOADED_TYPE, pool_across, job, job, length)
}
