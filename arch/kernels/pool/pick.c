/* Pooling of short windows along a row, by shuffles. The contract is in src/kernels/pool.h. */
#include "pool.h"

CVP_INLINE vec pick(variant v, const vec *inputs, int vecs, vec_bits index) {
    const vec picked = vec_pick(inputs[0], inputs[vecs - 1], index);
    return v.kind == CVP_MAXIMUM ? picked : (vec)((vec_bits)picked & (index >= 0));
}

/** What a body is specialised for: taps and picks, or 0 for any, and registers of inputs. */
typedef struct shape {
    int taps, picks, vecs;
} shape;

enum { MOST_FIXED_TAPS = 9, MOST_FIXED_PICKS = 3 };

/** Reduces the registers at `src` over the job's taps, of which there are some. */
CVP_INLINE void fold_inputs(variant v, shape s, const cvp_pool_job *job, const ptrdiff_t *taps,
                            const char *src, vec *inputs) {
    const bundle b = {0, 1, s.vecs, s.vecs * VEC_LANES};
    if (!s.taps) {
        fold(v, job, src, b, inputs);
        return;
    }
    OPAQUE(src);
    CVP_UNROLL
    for (int i = 0; i < s.taps * s.vecs; i++) {
        const ptrdiff_t t = i / s.vecs, j = i % s.vecs;
        const vec x = load_elements(src, v.type, (t ? taps[t] : 0) + j * VEC_LANES, VEC_LANES);
        inputs[j] = t ? combine(v, inputs[j], x) : x;
    }
}

CVP_INLINE vec reduce_picks(variant v, shape s, int64_t picks, const vec_bits *index,
                            const vec *inputs) {
    vec results = pick(v, inputs, s.vecs, index[0]);
    CVP_UNROLL
    for (int p = 1; p < s.picks; p++)
        results = combine(v, results, pick(v, inputs, s.vecs, index[p]));
    for (int64_t p = 1; !s.picks && p < picks; p++)
        results = combine(v, results, pick(v, inputs, s.vecs, index[p]));
    return results;
}

/** Computes a row of any variant, and loads nothing else. */
CVP_NOINLINE static void pool_row_exactly(const cvp_pool_job *job, const cvp_pool_row *row,
                                          const char *src, char *dst) {
    const variant v = variant_of(job, job->kind, job->src_type);
    const cvp_pool_chunk *c = row->chunks;
    for (ptrdiff_t out = 0; out < row->outputs; out += row->each, c++) {
        vec inputs[2];
        KERNEL(fold_exactly)(job, src + c->in * element_bytes(v.type), c->inputs, 2, inputs);
        vec results =
            reduce_picks(v, (shape){.vecs = 2}, row->picks, (const vec_bits *)c->index, inputs);
        if (v.kind == CVP_SUM)
            results /= vec_splat(job->divisor) * vec_load(c->factors);
        store_elements(dst, job->dst_type, out, results, vec_part(row->outputs, out));
    }
}

/** `runs` runs of `rows` rows, on the two innermost loops. */
typedef struct batch {
    const cvp_pool_job *job;
    const cvp_pool_row *row;
    const char *src;
    char *dst;
    int64_t runs, rows;
} batch;

/*
 * The loops below are lean, so that what makes up the stores' addresses stays in registers. Where
 * loads may not bypass stores, as in many virtual machines, a store whose address waits for a load
 * holds up every load after it.
 */

/** For rows of one chunk, which stays in registers. */
CVP_INLINE void pool_short_rows(variant v, shape s, const batch *b) {
    const cvp_pool_job *job = b->job;
    const cvp_pool_loop *inner = &job->loop[INNER], *outer = inner - 1;
    const cvp_pool_chunk *c = b->row->chunks;
    const ptrdiff_t bytes = element_bytes(v.type), step = inner->src_step * bytes;
    const ptrdiff_t dst_step = inner->dst_step * bytes, run_step = outer->dst_step * bytes;
    const vec divisor = vec_splat(job->divisor) * vec_load(c->factors);
    const int n = (int)b->row->outputs;
    ptrdiff_t taps[MOST_FIXED_TAPS];
    vec_bits index[MOST_FIXED_PICKS];
    CVP_UNROLL
    for (int t = 1; t < s.taps; t++)
        taps[t] = job->taps[t];
    CVP_UNROLL
    for (ptrdiff_t p = 0; p < s.picks; p++)
        index[p] = vec_load_bits(c->index + p * VEC_LANES);
    const char *run_src = b->src + c->in * bytes;
    char *run_dst = b->dst;
    for (int64_t runs = b->runs; runs;
         runs--, run_src += outer->src_step * bytes, run_dst += run_step) {
        const char *src = run_src;
        char *dst = run_dst;
        int64_t rows = b->rows;
        do {
            vec inputs[2];
            fold_inputs(v, s, job, taps, src, inputs);
            const vec results = reduce_picks(v, s, 0, index, inputs);
            store_known(dst, v.type, 0, v.kind == CVP_MAXIMUM ? results : results / divisor, n,
                        tidiness_of(v));
            src += step;
            dst += dst_step;
        } while (--rows);
    }
}

CVP_INLINE vec pool_chunk(variant v, shape s, const batch *b, const cvp_pool_job *job,
                          const cvp_pool_chunk *c, const char *src) {
    vec inputs[2];
    fold_inputs(v, s, job, job->taps, src + c->in * element_bytes(v.type), inputs);
    return reduce_picks(v, s, b->row->picks, (const vec_bits *)c->index, inputs);
}

CVP_INLINE void pool_long_rows(variant v, shape s, const batch *b) {
    const cvp_pool_job *job = b->job;
    const cvp_pool_loop *inner = &job->loop[INNER], *outer = inner - 1;
    const cvp_type dst_type = s.taps ? v.type : job->dst_type;
    const ptrdiff_t bytes = element_bytes(v.type), dst_bytes = element_bytes(dst_type);
    const ptrdiff_t each = b->row->each, outputs = b->row->outputs,
                    dst_step = inner->dst_step * dst_bytes;
    const vec divisor = vec_splat(job->divisor);
    for (int64_t k = 0; k < b->runs; k++) {
        const char *src = b->src + k * outer->src_step * bytes;
        const char *ahead = src + b->row->ahead, *next = ahead;
        char *dst = b->dst + k * outer->dst_step * dst_bytes;
        for (int64_t rows = b->rows; rows;
             rows--, src += inner->src_step * bytes, dst += dst_step) {
            const cvp_pool_chunk *c = b->row->chunks;
            for (const char *stop = ahead + b->row->consumed; ahead < stop;
                 ahead += CVP_CACHE_LINE + CVP_CACHE_LINE) {
                __builtin_prefetch(ahead);
                __builtin_prefetch(ahead + CVP_CACHE_LINE);
            }
            ahead = (next += b->row->consumed);
            ptrdiff_t out = 0;
            do {
                OPAQUE(out);
                vec results = s.taps && __builtin_expect(c->inputs <= VEC_LANES, 0)
                                  ? pool_chunk(v, (shape){s.taps, s.picks, 1}, b, job, c, src)
                                  : pool_chunk(v, s, b, job, c, src);
                if (v.kind == CVP_SUM)
                    results /= divisor * vec_load(c->factors);
                /* The next chunk overwrites the lanes that this one has no results for. */
                if (__builtin_expect(outputs - out >= VEC_LANES, 1))
                    store_known(dst, dst_type, out, results, VEC_LANES,
                                s.taps ? tidiness_of(v) : ANY_FLOATS);
                else
                    store_elements(dst, dst_type, out, results,
                                   (int)(outputs - out) & (VEC_LANES - 1));
                c++;
            } while ((out += each) < outputs);
        }
    }
}

CVP_INLINE void pool_window(variant v, int taps, int picks, const batch *b) {
    if (b->row->outputs > b->row->each)
        pool_long_rows(v, (shape){taps, picks, 2}, b);
    else if (picks > 2 || b->row->chunks->inputs > VEC_LANES)
        pool_short_rows(v, (shape){taps, picks, 2}, b);
    else
        pool_short_rows(v, (shape){taps, picks, 1}, b);
}

/** Square and cubic windows of 2 and 3 get bodies without inner loops, where shuffles are quick. */
CVP_INLINE void pool_variant(variant v, const batch *b) {
    const bool fixed = !VEC_EMULATES && b->job->dst_type == v.type;
    const int64_t taps = fixed ? b->job->tap_count : 0, picks = b->row->picks;
    if (picks == 2 && taps == 2)
        pool_window(v, 2, 2, b);
    else if (picks == 2 && taps == 4)
        pool_window(v, 4, 2, b);
    else if (picks == 3 && taps == 3)
        pool_window(v, 3, 3, b);
    else if (picks == 3 && taps == 9)
        pool_long_rows(v, (shape){9, 3, 2}, b);
    else
        pool_long_rows(v, (shape){0, 0, 2}, b);
}

CVP_NOINLINE static void pool_batch(const batch *b) {
    POOL_SPECIALISE(WITH_TYPE, pool_variant, b->job, b)
}

void KERNEL(pool_pick)(const cvp_pool_job *job, const cvp_pool_row *row) {
    const variant v = variant_of(job, job->kind, job->src_type);
    const cvp_pool_loop *inner = &job->loop[INNER], *outer = inner - 1;
    const ptrdiff_t bytes = element_bytes(v.type), dst_bytes = element_bytes(job->dst_type);
    const ptrdiff_t reach = last_tap(job) + row->last->in + 2 * (ptrdiff_t)VEC_LANES;
    run r = {};
    do {
        const char *src = (const char *)job->src + r.src * bytes;
        char *dst = (char *)job->dst + r.dst * dst_bytes;
        const ptrdiff_t run_reach = (inner->count - 1) * inner->src_step + reach;
        const int64_t runs = job->tap_count ? items_within(v, job, outer, r.src + run_reach) : 0;
        if (runs)
            pool_batch(&(batch){job, row, src, dst, runs, inner->count});
        /* Near the end of the source, or without taps. */
        for (int64_t k = runs; k < outer->count; k++) {
            const char *from = src + k * outer->src_step * bytes;
            char *to = dst + k * outer->dst_step * dst_bytes;
            const int64_t rows =
                job->tap_count ? items_within(v, job, inner, r.src + k * outer->src_step + reach)
                               : 0;
            if (rows)
                pool_batch(&(batch){job, row, from, to, 1, rows});
            for (int64_t i = rows; i < inner->count; i++)
                pool_row_exactly(job, row, from + i * inner->src_step * bytes,
                                 to + i * inner->dst_step * dst_bytes);
        }
    } while (next_run(job, INNER - 1, &r));
}
