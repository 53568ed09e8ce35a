/*
 * The loops of the matrix product, for any operands. A "unit" is four bytes of them, in a row of
 * the source or a lane of the weights. The including file first defines
 *
 *   OPERAND_BYTES, MICROTILE_ROWS(vecs), and the type `accumulator`
 *   turn_units(vecs)     the units in one turn of the inner loop: a power of two
 *   STEP_UNITS           those that every run has a multiple of
 *   multiply_units       which adds either number of them, and gives the weights after theirs
 *
 * and afterwards `microtiles`.
 */
#ifndef CVP_ARCH_LOOPS_H
#define CVP_ARCH_LOOPS_H

/** The next call's weights that are not yet prefetched, and the bytes of them for each turn. */
typedef struct lookahead {
    const char *next, *end;
    ptrdiff_t pace;
} lookahead;

/** Prefetches `pace` bytes, at most `lines` lines, rounded up to a power of two. */
CVP_INLINE void prefetch_weights(const char *from, ptrdiff_t pace, ptrdiff_t lines) {
    CVP_UNROLL
    for (ptrdiff_t line = 0; line < lines; line++) {
        if (line > 0 && (line & (line - 1)) == 0 && pace <= line * CVP_CACHE_LINE)
            break;
        CVP_PREFETCH_L2(from + line * CVP_CACHE_LINE);
    }
}

CVP_INLINE void find_rows(const char *src[], const cvp_gemm_call *call, int64_t first, int rows) {
    EACH_ROW src[r] = (const char *)call->src + call->src_rows[first + r] * OPERAND_BYTES;
}

CVP_INLINE void prefetch_sources(const cvp_gemm_call *call, const char *const src[],
                                 const cvp_run *run, const cvp_run *runs_end, int rows) {
    cvp_prefetch_step(call->prefetches);
    /* Short runs are rows of taps, whose inputs the neighbours have just read. */
    if (run->length < CVP_BLOCK / 2)
        return;
    const ptrdiff_t later = (run->offset + call->src_ahead) * OPERAND_BYTES;
    if (call->src_ahead)
        EACH_ROW __builtin_prefetch(src[r] + later);
    if (run + 1 < runs_end)
        EACH_ROW __builtin_prefetch(src[r] + run[1].offset * OPERAND_BYTES);
}

/** The loop is there twice: once the prefetching is done, its instructions are only in the way. */
CVP_INLINE const float *multiply_run(accumulator sum[][MOST_VECS], const char *const src[],
                                     cvp_run run, const float *weights, lookahead *ahead, int rows,
                                     int vecs) {
    const int units = turn_units(vecs);
    const ptrdiff_t turn = units * UNIT_BYTES, bytes = run.length * OPERAND_BYTES;
    ptrdiff_t i = run.offset * OPERAND_BYTES;
    const ptrdiff_t end = i + bytes,
                    turns_end = end - (units > STEP_UNITS ? bytes & (turn - 1) : 0);
    if (ahead->next < ahead->end) {
        const ptrdiff_t pace = ahead->pace;
        const char *next = ahead->next;
#pragma GCC unroll 1
        for (; i != turns_end; i += turn, next += pace) {
            prefetch_weights(next, pace, units * blocks_in(vecs));
            weights = multiply_units(sum, src, i, weights, units, rows, vecs);
            OPAQUE(i);
        }
        ahead->next = next;
    } else {
#pragma GCC unroll 1
        for (; i != turns_end; i += turn) {
            weights = multiply_units(sum, src, i, weights, units, rows, vecs);
            OPAQUE(i);
        }
    }
#pragma GCC unroll 1
    for (; units > STEP_UNITS && i != end; i += STEP_UNITS * UNIT_BYTES) {
        weights = multiply_units(sum, src, i, weights, STEP_UNITS, rows, vecs);
        OPAQUE(i);
    }
    return weights;
}

/** Computes `count` microtiles of `rows` rows, from row `first` on. */
CVP_INLINE void microtiles(const cvp_gemm_call *call, int64_t first, int64_t count,
                           lookahead *ahead, int rows, int vecs);

typedef void shape_function(const cvp_gemm_call *, int64_t, int64_t, lookahead *);

/* One function for each shape; those that the ISA has no registers for stay empty. */
#define DEFINE(rows, vecs)                                                                         \
    static void gemm_##rows##x##vecs(const cvp_gemm_call *call, int64_t first, int64_t count,      \
                                     lookahead *ahead) {                                           \
        if ((vecs) <= MOST_VECS && (rows) <= MICROTILE_ROWS(vecs))                                 \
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
    const unsigned all = (unsigned)call->rows, most = MICROTILE_ROWS(vecs);
    const int64_t count = (all + most - 1) / most, height = all / (unsigned)count,
                  taller = all - height * count;
    /* The microtiles share the prefetching evenly, unless that would ask for each line many times.
     */
    const unsigned turn_bytes = (unsigned)(turn_units(vecs) * blocks_in(vecs)) * CVP_CACHE_LINE;
    lookahead ahead = {call->upcoming, (const char *)call->upcoming + call->upcoming_bytes,
                       cvp_max(turn_bytes / (unsigned)count, CVP_CACHE_LINE / 4)};
    if (taller)
        by_rows[height](call, 0, taller, &ahead);
    by_rows[height - 1](call, taller * (height + 1), count - taller, &ahead);
}

/** What the descriptors of all products have in common. */
#define DESCRIBE_LOOPS                                                                             \
    .features = CVP_COMPILED_FEATURES, .most_blocks = GEMM_BLOCKS,                                 \
    .best_blocks = GEMM_BEST_BLOCKS, .lanes = VEC_LANES,                                           \
    .rows = {MICROTILE_ROWS(1), MICROTILE_ROWS(2), MICROTILE_ROWS(3), MICROTILE_ROWS(4)},          \
    .step_terms = STEP_UNITS * UNIT_BYTES / OPERAND_BYTES, .multiply = multiply

#endif
