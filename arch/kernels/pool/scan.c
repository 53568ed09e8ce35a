/*
 * Pooling by suffixes and prefixes (van Herk, Gil and Werman). The windows of a group all reach
 * one pivot, so each is a suffix of what precedes the pivot joined to a prefix of what follows.
 * Nothing is subtracted, and no window sees an input outside it. The contract is in
 * src/kernels/pool.h.
 */
#include "pool.h"

/** A bundle of lines that advance together, and the bundle of their results. */
typedef struct lines {
    const char *src;
    char *dst;
    bundle in, out;
} lines;

/** The part of a long sum that has left the registers. */
typedef struct carried {
    double exact[POOL_VECS * VEC_LANES];
    vec rounded[POOL_VECS];
} carried;

CVP_NOINLINE static void carry(carried *c, const vec *totals, int vecs) {
    for (int i = 0; i < vecs * VEC_LANES; i++)
        ((float *)c->rounded)[i] = (float)(c->exact[i] += ((const float *)totals)[i]);
}

/** A reduction in progress. Unless `far` is the constant NULL, it carries after `left` more terms.
 */
typedef struct running {
    vec totals[POOL_VECS];
    carried *far;
    int left;
} running;

#define EACH_TOTAL                                                                                 \
    CVP_UNROLL                                                                                     \
    for (int i = 0; i < b.items * BLOCK_VECS; i++)

CVP_INLINE void restart(variant v, bundle b, running *r) {
    start_totals(v, b, r->totals);
    r->left = CVP_SCAN_TERMS;
    if (r->far)
        memset(r->far, 0, sizeof *r->far);
}

CVP_INLINE void take_tap(variant v, const char *tap, bundle b, running *r) {
    absorb(v, tap, b, r->totals);
    if (r->far && __builtin_expect(--r->left == 0, 0)) {
        vec copy[POOL_VECS];
        EACH_TOTAL copy[i] = r->totals[i];
        carry(r->far, copy, b.items * BLOCK_VECS);
        start_totals(v, b, r->totals);
        r->left = CVP_SCAN_TERMS;
    }
}

CVP_INLINE void read_totals(const running *r, bundle b, vec *results) {
    EACH_TOTAL results[i] = r->far ? r->far->rounded[i] + r->totals[i] : r->totals[i];
}

/** Computes the windows of one group from `begin` up to `end`. Positions count bytes. */
CVP_INLINE void scan_group(variant v, const cvp_pool_line *line, lines l, int64_t pivot,
                           int64_t begin, int64_t end, bool carries) {
    const ptrdiff_t step = line->src_step * element_bytes(v.type), stride = line->stride * step;
    const ptrdiff_t dst_step = line->dst_step * (ptrdiff_t)sizeof(float);
    const intptr_t head = (intptr_t)l.src, tail = head + line->inputs * step;
    const char *dst_begin = l.dst + begin * dst_step, *dst_end = l.dst + end * dst_step;
    char *dst = l.dst + end * dst_step;
    intptr_t edge = head + line->first * step + end * stride;
    carried far;
    running r;
    r.far = carries ? &far : nullptr;
    vec results[POOL_VECS];

    restart(v, l.in, &r);
    const char *tap = l.src + pivot * step;
    do {
        for (edge -= stride; (intptr_t)tap > edge && (intptr_t)tap > head;)
            take_tap(v, tap -= step, l.in, &r);
        read_totals(&r, l.in, results);
        store_bundle(dst -= dst_step, CVP_F32, l.out, results, ANY_FLOATS);
    } while (dst != dst_begin);

    restart(v, l.in, &r);
    tap = l.src + pivot * step;
    for (edge += line->taps * step; dst != dst_end; edge += stride, dst += dst_step) {
        for (; (intptr_t)tap < edge && (intptr_t)tap < tail; tap += step)
            take_tap(v, tap, l.in, &r);
        read_totals(&r, l.in, results);
        absorb((variant){v.kind, .type = CVP_F32}, dst, l.out, results);
        store_bundle(dst, CVP_F32, l.out, results, ANY_FLOATS);
    }
}

CVP_INLINE void scan_lines(variant v, const cvp_pool_job *job, const cvp_pool_line *line,
                           const run *r, int64_t first, int items, int lanes) {
    const cvp_pool_loop *inner = &job->loop[INNER];
    const ptrdiff_t bytes = element_bytes(v.type);
    const lines l = {(const char *)job->src + (r->src + first * inner->src_step) * bytes,
                     (char *)job->dst + (r->dst + first * inner->dst_step) * 4,
                     {inner->src_step * bytes, items, BLOCK_VECS, lanes},
                     {inner->dst_step * 4, items, BLOCK_VECS, CVP_BLOCK}};
    for (int64_t lead = -line->phase; lead < line->outputs; lead += line->group) {
        const int64_t pivot = line->first + lead * line->stride + line->taps;
        const int64_t inside = cvp_clamp(pivot, 0, line->inputs), begin = cvp_max(lead, 0),
                      end = cvp_min(lead + line->group, line->outputs);
        if (v.kind == CVP_SUM && line->taps > CVP_SCAN_TERMS)
            scan_group(v, line, l, inside, begin, end, true);
        else
            scan_group(v, line, l, inside, begin, end, false);
    }
}

CVP_INLINE void scan(variant v, const cvp_pool_job *job, const cvp_pool_line *line) {
    const int64_t count = job->loop[INNER].count;
    const ptrdiff_t reach = (line->inputs - 1) * line->src_step + CVP_BLOCK;
    run r = {};
    do {
        const int64_t whole =
            job->lanes < CVP_BLOCK ? items_within(v, job, &job->loop[INNER], r.src + reach) : count;
        const int64_t bundled = whole < POOL_BLOCKS || !is_cheap(v.type) ? 0 : whole;
        /* Repeating some lines costs less than running the last ones alone. */
        for (int64_t i = 0; i < bundled; i += POOL_BLOCKS)
            scan_lines(v, job, line, &r, cvp_min(i, whole - POOL_BLOCKS), POOL_BLOCKS, CVP_BLOCK);
        for (int64_t i = bundled; i < count; i++)
            scan_lines(v, job, line, &r, i, 1, job->lanes);
    } while (next_run(job, INNER, &r));
}

void KERNEL(pool_scan)(const cvp_pool_job *job, const cvp_pool_line *line) {
    POOL_SPECIALISE(WITH_TYPE, scan, job, job, line)
}
