/* The float32 matrix product. The contract is in src/kernels/gemm.h. */
#include "microtile.h"

/** The next call's weights that are not yet prefetched, and the bytes of them for each turn. */
typedef struct lookahead {
    const char *next, *end;
    ptrdiff_t pace;
} lookahead;

CVP_INLINE ptrdiff_t blocks_in(int vecs) { return (vecs + BLOCK_VECS - 1) / BLOCK_VECS; }

/** Prefetches `pace` bytes, at most `lines` lines, rounded up to a power of two. */
CVP_INLINE void prefetch_weights(const char *from, ptrdiff_t pace, ptrdiff_t lines) {
    CVP_UNROLL
    for (ptrdiff_t line = 0; line < lines; line++) {
        if (line > 0 && (line & (line - 1)) == 0 && pace <= line * CVP_CACHE_LINE)
            break;
        CVP_PREFETCH_L2(from + line * CVP_CACHE_LINE);
    }
}

/** A paired microtile has twice the sums: the second half belongs to the neighbouring lanes. */
CVP_INLINE bool is_paired(int vecs) { return vecs <= GEMM_PAIRED_BLOCKS; }
_Static_assert(GEMM_PAIRED_BLOCKS == 0 || (BLOCK_VECS == 1 && 2 * GEMM_PAIRED_BLOCKS <= MOST_VECS),
               "two weight rows must make one row of registers");

/** The terms in one turn of the inner loop. */
CVP_INLINE int turn_terms(int vecs) { return is_paired(vecs) ? 2 : GEMM_TERMS; }

/** Adds `terms` terms for each row, from input `i` on, and gives the weights after theirs. */
CVP_INLINE const float *multiply_terms(vec sum[][MOST_VECS], const float *const src[], ptrdiff_t i,
                                       const float *weights, int terms, int rows, int vecs) {
    const ptrdiff_t row_floats = blocks_in(vecs) * CVP_BLOCK;
    vec w[MOST_VECS];
    if (is_paired(vecs) && terms == 2) {
        load_row(w, weights, 2 * vecs);
        EACH_ROW add_product(sum[r], vec_splat_pair(src[r] + i), w, 2 * vecs);
        return weights + 2 * row_floats;
    }
    vec_scalars scalars[MOST_ROWS];
    EACH_ROW scalars[r] = vec_load_scalars(src[r] + i, terms);
    CVP_UNROLL
    for (int term = 0; term < terms; term++, weights += row_floats) {
        load_row(w, weights, vecs);
        EACH_ROW add_product(sum[r], vec_scalar(scalars[r], term), w, vecs);
    }
    return weights;
}

/** The loop is there twice: once the prefetching is done, its instructions are only in the way. */
CVP_INLINE const float *multiply_run(vec sum[][MOST_VECS], const float *const src[],
                                     const cvp_run *run, const float *weights, lookahead *ahead,
                                     int rows, int vecs) {
    const int terms = turn_terms(vecs);
    ptrdiff_t i = run->offset;
    const ptrdiff_t end = i + run->length, turns_end = end - (run->length & (terms - 1));
    if (ahead->next < ahead->end) {
        const ptrdiff_t pace = ahead->pace;
        const char *next = ahead->next;
#pragma GCC unroll 1
        for (; i != turns_end; i += terms, next += pace) {
            prefetch_weights(next, pace, terms * blocks_in(vecs));
            weights = multiply_terms(sum, src, i, weights, terms, rows, vecs);
            OPAQUE(i);
        }
        ahead->next = next;
    } else {
#pragma GCC unroll 1
        for (; i != turns_end; i += terms) {
            weights = multiply_terms(sum, src, i, weights, terms, rows, vecs);
            OPAQUE(i);
        }
    }
#pragma GCC unroll 1
    for (; terms > 1 && i != end; i++) {
        weights = multiply_terms(sum, src, i, weights, 1, rows, vecs);
        OPAQUE(i);
    }
    return weights;
}

/** Computes `count` microtiles of `rows` rows, from row `first` on. */
CVP_INLINE void microtiles(const cvp_gemm_call *call, int64_t first, int64_t count,
                           lookahead *ahead, int rows, int vecs) {
    const cvp_run *runs_end = call->runs + call->run_count;
    for (; count > 0; count--, first += rows) {
        OPAQUE(first);
        vec sum[MOST_ROWS][MOST_VECS];
        EACH_VEC {
            const vec bias = load_bias(call->sink.epilogue.bias, (ptrdiff_t)v * VEC_LANES);
            EACH_ROW sum[r][v] = bias;
            if (is_paired(vecs))
                EACH_ROW sum[r][vecs + v] = vec_zero();
        }
        const float *src[MOST_ROWS], *weights = call->weights;
        EACH_ROW src[r] = (const float *)call->src + call->src_rows[first + r];
        const cvp_run *run = call->runs;
        do {
            cvp_prefetch_step(call->prefetches);
            /* Short runs are rows of taps, whose inputs the neighbours have just read. */
            if (run->length >= CVP_BLOCK / 2) {
                const ptrdiff_t later = run->offset + call->src_ahead;
                if (call->src_ahead)
                    EACH_ROW __builtin_prefetch(src[r] + later);
                if (run + 1 < runs_end)
                    EACH_ROW __builtin_prefetch(src[r] + run[1].offset);
            }
            weights = multiply_run(sum, src, run, weights, ahead, rows, vecs);
        } while (++run < runs_end);

        if (is_paired(vecs))
            EACH_ROW EACH_VEC sum[r][v] += vec_swap_pairs(sum[r][vecs + v]);
        finish_microtile(sum, &call->sink, call->dst_rows + first, call->dst_block_stride,
                         call->lanes, call->width, rows, vecs);
    }
}

typedef void shape_function(const cvp_gemm_call *, int64_t, int64_t, lookahead *);

/* One function for each shape; those that the ISA has no registers for stay empty. */
#define DEFINE(rows, vecs)                                                                         \
    static void gemm_##rows##x##vecs(const cvp_gemm_call *call, int64_t first, int64_t count,      \
                                     lookahead *ahead) {                                           \
        if ((vecs) <= MOST_VECS && (rows) <= GEMM_ROWS(vecs))                                      \
            microtiles(call, first, count, ahead, rows, vecs);                                     \
    }
#define NAME(rows, vecs) gemm_##rows##x##vecs,
EACH_SHAPE(DEFINE)

static void multiply(const cvp_gemm_call *call) {
    static shape_function *const shapes[] = {EACH_SHAPE(NAME)};
    const int vecs = (call->lanes + VEC_LANES - 1) / VEC_LANES;
    shape_function *const *by_rows = shapes + (ptrdiff_t)(vecs - 1) * MOST_ROWS;

    /* Microtiles of nearly equal height: a short last one would wait on the latency of its few
     * sums. */
    const unsigned all = (unsigned)call->rows, most = GEMM_ROWS(vecs);
    const int64_t count = (all + most - 1) / most, height = all / (unsigned)count,
                  taller = all - height * count;
    /* The microtiles share the prefetching evenly, unless that would ask for each line many times.
     */
    const unsigned turn_bytes = (unsigned)(turn_terms(vecs) * blocks_in(vecs)) * CVP_CACHE_LINE;
    lookahead ahead = {call->upcoming, (const char *)call->upcoming + call->upcoming_bytes,
                       cvp_max(turn_bytes / (unsigned)count, CVP_CACHE_LINE / 4)};
    if (taller)
        by_rows[height](call, 0, taller, &ahead);
    by_rows[height - 1](call, taller * (height + 1), count - taller, &ahead);
}

/** A paired panel takes two terms at a time, with both inputs in one register. */
static void pair_weights(float *restrict first, float *restrict second) {
    for (int lane = 0; lane < CVP_BLOCK; lane += 2) {
        const float moved = first[lane + 1];
        first[lane + 1] = second[lane + 1];
        second[lane + 1] = second[lane];
        second[lane] = moved;
    }
}

static void pack(void *to, int blocks, const float *from, ptrdiff_t step, int64_t length) {
    const ptrdiff_t row_floats = (ptrdiff_t)blocks * CVP_BLOCK;
    float *row = to;
    for (int64_t term = 0; term < length; term++, row += row_floats) {
        memcpy(row, from + term * step, CVP_BLOCK * sizeof *row);
        if (is_paired(blocks * BLOCK_VECS) && term % 2)
            pair_weights(row - row_floats, row);
    }
}

const cvp_gemm KERNEL(gemm_f32) = {.features = CVP_COMPILED_FEATURES,
                                   .operands = CVP_F32,
                                   .most_blocks = GEMM_BLOCKS,
                                   .best_blocks = GEMM_BEST_BLOCKS,
                                   .lanes = VEC_LANES,
                                   .rows = {GEMM_ROWS(1), GEMM_ROWS(2), GEMM_ROWS(3), GEMM_ROWS(4)},
                                   .step_terms = 1,
                                   .pack = pack,
                                   .multiply = multiply,
                                   /* On two pipes. */
                                   .block_cycles = BLOCK_VECS / 2.};
