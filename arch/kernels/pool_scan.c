/*
 * Pooling by suffixes and prefixes (van Herk, Gil and Werman). The windows of a group all reach
 * one pivot, so each is a suffix of what precedes the pivot joined to a prefix of what follows.
 * Nothing is subtracted, and no window sees an input outside it. The contract is in
 * src/kernels/pool.h.
 */
#include "pool.h"

/** `items` lines that advance together, of which the first `lanes` lanes are loaded. */
typedef struct lines {
    ptrdiff_t src, dst, src_step, dst_step;
    int items, lanes;
} lines;

CVP_INLINE void start(variant v, lines l, vec *totals) {
    CVP_UNROLL
    for (int i = 0; i < l.items * BLOCK_VECS; i++)
        totals[i] = identity(v);
}

CVP_INLINE void absorb(variant v, const cvp_pool_job *job, lines l, ptrdiff_t at, vec *totals) {
    CVP_UNROLL
    for (int i = 0; i < l.items * BLOCK_VECS; i++) {
        const int lane = i % BLOCK_VECS * VEC_LANES;
        const vec x = load_elements(job->src, v.type, l.src + at + i / BLOCK_VECS * l.src_step + lane,
                                    vec_part(l.lanes, lane));
        totals[i] = combine(v, totals[i], x);
    }
}

/** Computes the windows of one group from `begin` up to `end`. */
CVP_INLINE void scan_group(variant v, const cvp_pool_job *job, const cvp_pool_line *line, lines l,
                           int64_t pivot, int64_t begin, int64_t end) {
    vec totals[POOL_VECS], results[POOL_VECS];
    start(v, l, totals);
    for (int64_t o = end - 1, at = pivot; o >= begin; o--) {
        for (const int64_t stop = cvp_max(line->first + o * line->stride, 0); at > stop;)
            absorb(v, job, l, --at * line->src_step, totals);
        store_items(job, CVP_F32, l.dst + o * line->dst_step, l.dst_step, totals, l.items);
    }
    start(v, l, totals);
    for (int64_t o = begin, at = pivot; o < end; o++) {
        const int64_t stop = cvp_min(line->first + o * line->stride + line->taps, line->inputs);
        while (at < stop)
            absorb(v, job, l, at++ * line->src_step, totals);
        const ptrdiff_t to = l.dst + o * line->dst_step;
        CVP_UNROLL
        for (int i = 0; i < l.items * BLOCK_VECS; i++) {
            const ptrdiff_t suffix = to + i / BLOCK_VECS * l.dst_step + i % BLOCK_VECS * VEC_LANES;
            results[i] = combine(v, vec_load((const float *)job->dst + suffix), totals[i]);
        }
        store_items(job, CVP_F32, to, l.dst_step, results, l.items);
    }
}

CVP_INLINE void scan_lines(variant v, const cvp_pool_job *job, const cvp_pool_line *line, lines l,
                           int64_t group) {
    for (int64_t lead = -line->phase; lead < line->outputs; lead += group) {
        const int64_t pivot = line->first + lead * line->stride + line->taps;
        scan_group(v, job, line, l, cvp_clamp(pivot, 0, line->inputs), cvp_max(lead, 0),
                   cvp_min(lead + group, line->outputs));
    }
}

CVP_INLINE void scan(variant v, const cvp_pool_job *job, const cvp_pool_line *line) {
    const cvp_pool_loop *inner = &job->loop[CVP_POOL_LOOPS - 1];
    const int together = items_together(BLOCK_VECS);
    const int64_t group = cvp_scan_group(line->taps, line->stride);
    const ptrdiff_t last = job->lanes == CVP_BLOCK
                               ? PTRDIFF_MAX
                               : last_start(v, job, (line->inputs - 1) * line->src_step + CVP_BLOCK);
    row r = {0};
    do {
        for (int64_t i = 0; i < inner->count;) {
            /* Repeating a line costs less than running the last ones alone. */
            const int64_t first = cvp_min(i, inner->count - together);
            const ptrdiff_t src = r.src + first * inner->src_step;
            if (first >= 0 && src + (together - 1) * inner->src_step <= last) {
                const lines l = {src,
                                 r.dst + first * inner->dst_step,
                                 inner->src_step,
                                 inner->dst_step,
                                 together,
                                 CVP_BLOCK};
                scan_lines(v, job, line, l, group);
                i += together;
            } else {
                const lines l = {.src = r.src + i * inner->src_step,
                                 .dst = r.dst + i * inner->dst_step,
                                 .items = 1,
                                 .lanes = job->lanes};
                scan_lines(v, job, line, l, group);
                i++;
            }
        }
    } while (next_row(job, &r));
}

void KERNEL(pool_scan)(const cvp_pool_job *restrict job, const cvp_pool_line *restrict line) {
    POOL_SPECIALISE(scan, job, job, line);
}
