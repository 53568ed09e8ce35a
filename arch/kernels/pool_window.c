/* Pooling tap by tap. The contracts are in src/kernels/pool.h. */
#include "pool.h"

/** What `fold` reads at each tap: `items`, `step` apart, of `n` elements in `vecs` registers. */
typedef struct bundle {
    ptrdiff_t step;
    int items, vecs, n;
} bundle;

CVP_INLINE vec load_tap(variant v, const char *tap, bundle b, int i) {
    const int first = i % b.vecs * VEC_LANES;
    return load_elements(tap, v.type, i / b.vecs * b.step + first, vec_part(b.n, first));
}

/** Reduces the job's two outer tap axes, and `count` taps `step` apart on the inner one. */
CVP_INLINE void fold(variant v, const cvp_pool_job *job, ptrdiff_t at, int64_t count,
                     ptrdiff_t step, bundle b, vec *totals) {
    const ptrdiff_t bytes = element_bytes(v.type);
    const char *plane = (const char *)job->src + at * bytes, *line = plane, *tap = plane;
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i++)
        totals[i] = load_tap(v, tap, b, i);
    for (int64_t planes = job->taps[0], lines = job->taps[1], taps = count;;) {
        if (--taps) {
            tap += step * bytes;
        } else if (--lines) {
            tap = line += job->tap_step[1] * bytes;
            taps = count;
        } else if (--planes) {
            tap = line = plane += job->tap_step[0] * bytes;
            taps = count;
            lines = job->taps[1];
        } else {
            return;
        }
        CVP_UNROLL
        for (int i = 0; i < b.items * b.vecs; i++)
            totals[i] = combine(v, totals[i], load_tap(v, tap, b, i));
    }
}

CVP_INLINE bool is_empty(const cvp_pool_job *job) {
    return !job->taps[0] || !job->taps[1] || !job->taps[2];
}

/** From an item's first tap to its last. */
CVP_INLINE ptrdiff_t tap_span(const cvp_pool_job *job) {
    ptrdiff_t span = 0;
    for (int a = 0; a < CVP_AXES; a++)
        span += (job->taps[a] - 1) * job->tap_step[a];
    return span;
}

/** The part of the divisor that a row's items share, and where its lane weights start. */
typedef struct row_divisor {
    float shared;
    ptrdiff_t lane;
} row_divisor;

CVP_INLINE row_divisor divisor_of(variant v, const cvp_pool_job *job, const row *r) {
    row_divisor d = {job->divisor, 0};
    if (v.kind == CVP_POOL_MAX || !job->weighted)
        return d;
    CVP_UNROLL
    for (int level = 0; level < CVP_POOL_LOOPS - 1; level++) {
        const cvp_pool_loop *loop = &job->loop[level];
        if (loop->weights)
            d.shared *= loop->weights[r->index[level]];
        d.lane += r->index[level] * loop->lane_weight_step;
    }
    return d;
}

/** Divides and stores the blocks of the row's items from `first` on. */
CVP_INLINE void finish(variant v, const cvp_pool_job *job, const row *r, row_divisor d,
                       int64_t first, int items, vec *results) {
    const cvp_pool_loop *inner = &job->loop[CVP_POOL_LOOPS - 1];
    if (v.kind == CVP_POOL_AVERAGE && job->divisor != 0) {
        CVP_UNROLL
        for (int i = 0; i < items * BLOCK_VECS; i++) {
            const int64_t item = first + i / BLOCK_VECS;
            vec divisor = vec_splat(d.shared);
            if (inner->weights)
                divisor *= vec_splat(inner->weights[item]);
            if (job->lane_weights)
                divisor *= vec_load(job->lane_weights + d.lane + item * inner->lane_weight_step +
                                    i % BLOCK_VECS * VEC_LANES);
            results[i] /= divisor;
        }
    }
    const ptrdiff_t at = r->dst + first * inner->dst_step;
    if (job->dst_type == CVP_F32)
        store_items(job, CVP_F32, at, inner->dst_step, results, items);
    else
        store_items(job, CVP_F16, at, inner->dst_step, results, items);
}

/** Folds taps two at a time as they lie, and sorts out the lanes once at the end. */
CVP_INLINE void fold_pairs(variant v, const cvp_pool_job *job, ptrdiff_t at, bundle b,
                           vec *results) {
    vec wide[POOL_VECS];
    fold(v, job, at, job->taps[2] >> 1, 2, b, wide);
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i += 2)
        results[i / 2] =
            combine(v, vec_evens(wide[i], wide[i + 1]), vec_odds(wide[i], wide[i + 1]));
    if (!(job->taps[2] & 1))
        return;
    fold(v, job, at + job->taps[2] - 2, 1, 0, b, wide);
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i += 2)
        results[i / 2] = combine(v, results[i / 2], vec_odds(wide[i], wide[i + 1]));
}

/** Reduces `items` blocks whose first `lanes` lanes read elements `spacing` apart. */
CVP_INLINE void fold_blocks(variant v, const cvp_pool_job *job, int spacing, ptrdiff_t at,
                            ptrdiff_t step, int items, int lanes, vec *results) {
    const bundle b = {step, items, spacing * BLOCK_VECS, spacing * lanes};
    if (spacing == 1)
        fold(v, job, at, job->taps[2], job->tap_step[2], b, results);
    else
        fold_pairs(v, job, at, b, results);
}

CVP_INLINE void pool_blocks(variant v, const cvp_pool_job *restrict job, int spacing) {
    const int together = items_together(spacing * BLOCK_VECS);
    const int64_t count = job->loop[CVP_POOL_LOOPS - 1].count;
    const ptrdiff_t step = job->loop[CVP_POOL_LOOPS - 1].src_step;
    const bool empty = is_empty(job);
    /* Items that start past this element must not load whole blocks. */
    const ptrdiff_t last = empty ? -1
                           : job->lanes == CVP_BLOCK
                               ? PTRDIFF_MAX
                               : last_start(v, job, tap_span(job) + spacing * CVP_BLOCK);
    row r = {0};
    do {
        const row_divisor d = divisor_of(v, job, &r);
        ptrdiff_t at = r.src;
        int64_t i = 0;
        vec results[POOL_VECS];
        for (; together > 1 && i + together <= count && at + (together - 1) * step <= last;
             i += together, at += together * step) {
            fold_blocks(v, job, spacing, at, step, together, CVP_BLOCK, results);
            finish(v, job, &r, d, i, together, results);
        }
        for (; i < count; i++, at += step) {
            if (at <= last) {
                fold_blocks(v, job, spacing, at, 0, 1, CVP_BLOCK, results);
            } else if (!empty) {
                fold_blocks(v, job, spacing, at, 0, 1, job->lanes, results);
            } else {
                CVP_UNROLL
                for (int j = 0; j < BLOCK_VECS; j++)
                    results[j] = identity(v);
            }
            finish(v, job, &r, d, i, 1, results);
        }
    } while (next_row(job, &r));
}

void KERNEL(pool_lanes)(const cvp_pool_job *restrict job) {
    POOL_SPECIALISE(pool_blocks, job, job, 1);
}

void KERNEL(pool_pairs)(const cvp_pool_job *restrict job) {
    POOL_SPECIALISE(pool_blocks, job, job, 2);
}

/** Reduces each item to one register, loading `n` elements for the taps that do not fill one. */
CVP_INLINE void fold_across(variant v, const cvp_pool_job *job, ptrdiff_t at, ptrdiff_t step,
                            int items, int n, vec *totals) {
    const int64_t whole = (int64_t)((uint64_t)job->taps[2] / VEC_LANES);
    const int rest = (int)(job->taps[2] - whole * VEC_LANES);
    vec body[POOL_ITEMS], tail[POOL_ITEMS];
    CVP_UNROLL
    for (int i = 0; i < items; i++)
        body[i] = tail[i] = identity(v);
    if (whole)
        fold(v, job, at, whole, VEC_LANES, (bundle){step, items, 1, VEC_LANES}, body);
    if (rest)
        fold(v, job, at + whole * VEC_LANES, 1, 0, (bundle){step, items, 1, n}, tail);
    CVP_UNROLL
    for (int i = 0; i < items; i++)
        totals[i] = combine(v, body[i], vec_select(first_of(rest), tail[i], identity(v)));
}

/** Lane i of the result is the reduction of all lanes of `totals[i]`. */
CVP_INLINE vec reduce_each(variant v, const vec totals[VEC_LANES]) {
    vec tree[2 * VEC_LANES - 1];
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        tree[i] = totals[i];
    CVP_UNROLL
    for (int i = 0; i < 2 * VEC_LANES - 2; i += 2)
        tree[VEC_LANES + i / 2] =
            combine(v, vec_evens(tree[i], tree[i + 1]), vec_odds(tree[i], tree[i + 1]));
    return tree[2 * VEC_LANES - 2];
}

CVP_INLINE void pool_across(variant v, const cvp_pool_job *restrict job) {
    const cvp_pool_loop *inner = &job->loop[CVP_POOL_LOOPS - 1];
    const ptrdiff_t step = inner->src_step, last = last_start(v, job, tap_span(job) + VEC_LANES);
    const bool empty = is_empty(job);
    vec totals[VEC_LANES];
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        totals[i] = identity(v);
    row r = {0};
    do {
        const vec divisor = vec_splat(divisor_of(v, job, &r).shared);
        for (int64_t first = 0; first < inner->count; first += VEC_LANES) {
            const int n = vec_part(inner->count, first);
            ptrdiff_t at = r.src + first * step;
            int i = empty ? n : 0;
            for (; i + POOL_ITEMS <= n && at + (POOL_ITEMS - 1) * step <= last;
                 i += POOL_ITEMS, at += POOL_ITEMS * step)
                fold_across(v, job, at, step, POOL_ITEMS, VEC_LANES, totals + i);
            for (; i < n; i++, at += step)
                fold_across(v, job, at, 0, 1, (int)(job->taps[2] % VEC_LANES), totals + i);

            vec results = reduce_each(v, totals);
            if (v.kind == CVP_POOL_AVERAGE && job->divisor != 0)
                results /= inner->weights ? divisor * vec_load(inner->weights + first) : divisor;
            const ptrdiff_t to = r.dst + first * inner->dst_step;
            if (job->dst_type == CVP_F32)
                scatter_elements(job->dst, CVP_F32, to, inner->dst_step, results, n);
            else
                scatter_elements(job->dst, CVP_F16, to, inner->dst_step, results, n);
        }
    } while (next_row(job, &r));
}

void KERNEL(pool_across)(const cvp_pool_job *restrict job) {
    POOL_SPECIALISE(pool_across, job, job);
}
