/* What the pooling kernels share: the reduction, the loop nest and the store. */
#ifndef CVP_ARCH_POOL_H
#define CVP_ARCH_POOL_H

#include "elements.h"

#include <math.h>

/** The registers that accumulate at once, and the blocks that share them. */
enum { POOL_VECS = 8, POOL_BLOCKS = BLOCK_VECS > 2 ? 2 : 4 };

/** The innermost loop of a job. */
enum { INNER = CVP_POOL_LOOPS - 1 };

/** What a kernel body is specialised for. */
typedef struct variant {
    cvp_reduction kind;
    cvp_type type;
    /** For CVP_U8, which stands for both 8-bit types. */
    coding coding;
} variant;

CVP_INLINE variant variant_of(const cvp_pool_job *job, cvp_reduction kind, cvp_type type) {
    return (variant){kind, type, coding_of(job->src_type, job->zero_point)};
}

/** Calls `body(variant, ...)` with the job's kind as a constant, and its type as `with` gives it.
 */
#define POOL_SPECIALISE(with, body, job, ...)                                                      \
    with(src_type, (job)->src_type,                                                                \
         (job)->kind == CVP_MAXIMUM ? body(variant_of(job, CVP_MAXIMUM, src_type), __VA_ARGS__)    \
                                    : body(variant_of(job, CVP_SUM, src_type), __VA_ARGS__))

CVP_INLINE vec identity(variant v) { return vec_splat(v.kind == CVP_MAXIMUM ? -INFINITY : 0); }
/** Quickest when `total` is the operand that arrives last. */
CVP_INLINE vec combine(variant v, vec total, vec x) {
    return v.kind == CVP_MAXIMUM ? vec_max_nan(x, total) : total + x;
}

/** `items` that go together, `step` bytes apart, each with `n` elements in `vecs` registers. */
typedef struct bundle {
    ptrdiff_t step;
    int items, vecs, n;
} bundle;

/** Where an item lies. Three offsets and a base for every four items suit x86's address modes. */
CVP_INLINE char *item_at(const char *first, bundle b, int item) {
    const char *base = first + (item - item % 4) * b.step;
    ptrdiff_t offset = item % 4 * b.step;
    if (item >= 4)
        OPAQUE(base);
    if (item % 4)
        OPAQUE(offset);
    return (char *)base + offset;
}

/** Register `i` of the bundle at `tap`. */
CVP_INLINE vec load_raw(variant v, const char *tap, bundle b, int i) {
    const int first = i % b.vecs * VEC_LANES;
    return load_elements(item_at(tap, b, i / b.vecs), v.type, first, vec_part(b.n, first));
}

CVP_INLINE vec load_tap(variant v, const char *tap, bundle b, int i) {
    return decode(load_raw(v, tap, b, i), v.type, v.coding);
}

CVP_INLINE void start_totals(variant v, bundle b, vec *totals) {
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i++)
        totals[i] = identity(v);
}

CVP_INLINE void absorb(variant v, const char *tap, bundle b, vec *totals) {
    OPAQUE(tap);
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i++)
        totals[i] = combine(v, totals[i], load_tap(v, tap, b, i));
}

CVP_INLINE void absorb_bytes(variant v, const cvp_pool_job *job, const char *src, bundle b,
                             int flip, vec_bits *bits) {
    for (const ptrdiff_t *tap = job->taps, *end = tap + job->tap_count; tap < end; tap++) {
        const char *at = src + *tap;
        OPAQUE(at);
        CVP_UNROLL
        for (int i = 0; i < b.items * b.vecs; i++) {
            const vec_bits x = (vec_bits)load_raw(v, at, b, i) ^ flip;
            bits[i] =
                v.kind == CVP_SUM ? bits[i] + x : (vec_bits)vec_max_bits((vec)bits[i], (vec)x);
        }
    }
}

/** Like fold. Bytes are reduced as integers, and decoded once. */
CVP_INLINE void fold_bytes(variant v, const cvp_pool_job *job, const char *src, bundle b,
                           vec *totals) {
    vec_bits bits[POOL_VECS + 2 * BLOCK_VECS] = {};
    if (v.kind == CVP_SUM && !v.coding.flip)
        absorb_bytes(v, job, src, b, 0, bits);
    else
        absorb_bytes(v, job, src, b, v.coding.flip, bits);
    const int zeros = v.coding.zero * (v.kind == CVP_SUM ? (int)job->tap_count : 1);
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i++)
        totals[i] = vec_from_ints(bits[i] - zeros);
}

/** Reduces the bundle at `src` over the job's taps, of which there are some. */
CVP_INLINE void fold(variant v, const cvp_pool_job *job, const char *src, bundle b, vec *totals) {
    if (v.type == CVP_U8) {
        fold_bytes(v, job, src, b, totals);
        return;
    }
    const ptrdiff_t *tap = job->taps, *end = tap + job->tap_count;
    OPAQUE(src);
    CVP_UNROLL
    for (int i = 0; i < b.items * b.vecs; i++)
        totals[i] = load_tap(v, src, b, i);
    for (; v.kind == CVP_MAXIMUM && VEC_MAX_OPERATIONS > 2 && end - tap > 2; tap += 2) {
        const char *first = src + tap[1] * element_bytes(v.type),
                   *second = src + tap[2] * element_bytes(v.type);
        CVP_UNROLL
        for (int i = 0; i < b.items * b.vecs; i++) {
            vec x = load_tap(v, first, b, i), y = load_tap(v, second, b, i);
            VEC_HOLD(x);
            VEC_HOLD(y);
            totals[i] = vec_max3_nan(x, y, totals[i]);
        }
    }
    while (++tap != end)
        absorb(v, src + *tap * element_bytes(v.type), b, totals);
}

/**
 * Reduces `n` elements at `src` over the job's taps, if any, into `vecs` registers, and loads no
 * others. One slow copy serves the few items that lie at the end of the source.
 */
void KERNEL(fold_exactly)(const cvp_pool_job *job, const char *src, int n, int vecs, vec *totals);

/** One run of the innermost loop: its indices in the outer loops, and its first item. */
typedef struct run {
    int64_t index[INNER];
    ptrdiff_t src, dst;
} run;

/** Advances the first `loops` loops, and gives whether they have not ended. */
CVP_INLINE bool next_run(const cvp_pool_job *job, int loops, run *r) {
    CVP_UNROLL
    for (int level = loops - 1; level >= 0; level--) {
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

CVP_INLINE ptrdiff_t last_tap(const cvp_pool_job *job) {
    return job->tap_count ? job->taps[job->tap_count - 1] : 0;
}

/** How many of a loop's items may load as far as element `reach` is for the first. */
CVP_INLINE int64_t items_within(variant v, const cvp_pool_job *job, const cvp_pool_loop *loop,
                                ptrdiff_t reach) {
    const ptrdiff_t bytes = (const char *)job->src_end - (const char *)job->src;
    const ptrdiff_t room = bytes / element_bytes(v.type) - reach;
    if (room >= (loop->count - 1) * loop->src_step)
        return loop->count;
    return room < 0 ? 0 : room / loop->src_step + 1;
}

/** The divisor of a run's item i is `shared * factors[i * step]`, times its lane factors. */
typedef struct divisors {
    float shared;
    const float *factors, *lanes;
    ptrdiff_t step, lane_step;
} divisors;

CVP_INLINE divisors divisors_of(variant v, const cvp_pool_job *job, const run *r) {
    divisors d = {job->divisor, cvp_pool_ones, cvp_pool_ones, 0, 0};
    if (v.kind == CVP_MAXIMUM || !job->has_factors)
        return d;
    if (job->lane_factors)
        d.lanes = job->lane_factors;
    CVP_UNROLL
    for (int level = 0; level < INNER; level++) {
        const cvp_pool_loop *loop = &job->loop[level];
        if (loop->factors)
            d.shared *= loop->factors[r->index[level]];
        d.lanes += r->index[level] * loop->lane_factor_step;
    }
    d.lane_step = job->loop[INNER].lane_factor_step;
    if (job->loop[INNER].factors) {
        d.factors = job->loop[INNER].factors;
        d.step = 1;
    }
    return d;
}

/** Stores a bundle of whole blocks, whose step counts bytes of `type`. */
CVP_INLINE void store_bundle(char *dst, cvp_type type, bundle b, const vec *results,
                             tidiness known) {
    OPAQUE(dst);
    CVP_UNROLL
    for (int i = 0; i < b.items; i++)
        store_block(item_at(dst, b, i), type, 0, results + (ptrdiff_t)i * BLOCK_VECS, known);
}

/** The type that the variant's results most often have. */
CVP_INLINE cvp_type result_type(variant v) { return v.type == CVP_U8 ? CVP_F32 : v.type; }

/** Of results that go to the source's type. A maximum is one of its inputs, or all ones. */
CVP_INLINE tidiness tidiness_of(variant v) { return v.kind == CVP_MAXIMUM ? ALL_TIDY : TIDY_NANS; }

#endif
