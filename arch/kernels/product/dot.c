/* The matrix product on narrow operands. The contract is in src/kernels/gemm.h. */
#include "narrow_microtile.h"

#include <float.h>

CVP_INLINE int turn_units(int) { return DOT_UNITS; }

#ifdef DOT_MATRICES
enum { STEP_UNITS = 2 };

/** Rows r and r + 1 have the first two lanes of both in sum[r], and the others in sum[r + 1].
 * sort_sums goes from that order to whole rows, and back. */
CVP_INLINE const float *multiply_units(accumulator sum[][MOST_VECS], const char *const src[],
                                       ptrdiff_t i, const float *weights, int units, int rows,
                                       int vecs) {
    vec pairs[MOST_ROWS];
    EACH_ROW if (r % 2 == 0) pairs[r] = load_two_rows(src[r] + i, src[r + (r + 1 < rows)] + i);
    EACH_VEC {
        vec w[MOST_VECS];
        load_row(w, weights + (ptrdiff_t)units * v * VEC_LANES, units);
        CVP_UNROLL
        for (int r = 0; r < rows + rows % 2; r++)
            sum[r][v] = dot_matrices(sum[r][v], pairs[r & -2], w[r % 2]);
    }
    return weights + units * blocks_in(vecs) * CVP_BLOCK;
}

CVP_INLINE void sort_sums(accumulator sum[][MOST_VECS], int rows, int vecs) {
    EACH_ROW if (r % 2 == 0) EACH_VEC swap_quarters(&sum[r][v], &sum[r + 1][v]);
}
#else
enum { STEP_UNITS = 1 };

#ifndef DOT_BY_LANE
CVP_INLINE accumulator dot(accumulator sum, vec_scalars scalars, int i, vec w) {
    return dot_lanes(sum, vec_scalar(scalars, i), w);
}
#endif

CVP_INLINE const float *multiply_units(accumulator sum[][MOST_VECS], const char *const src[],
                                       ptrdiff_t i, const float *weights, int units, int rows,
                                       int vecs) {
    vec_scalars scalars[MOST_ROWS];
    EACH_ROW scalars[r] = vec_load_scalars(src[r] + i, units);
    CVP_UNROLL
    for (int unit = 0; unit < units; unit++, weights += blocks_in(vecs) * CVP_BLOCK) {
        vec w[MOST_VECS];
        load_row(w, weights, vecs);
        EACH_ROW EACH_VEC sum[r][v] = dot(sum[r][v], scalars[r], unit, w[v]);
    }
    return weights;
}

CVP_INLINE void sort_sums(accumulator[][MOST_VECS], int, int) {}
#endif

#include "loops.h"

/** Memory that takes a microtile's sums as they are, or adds them to those that it has. */
typedef struct target {
    float *data;
    const ptrdiff_t *starts;
    ptrdiff_t block_stride;
    bool adds;
} target;

/** Stores the value of each register, which may use `earlier`: what the target had, or 0. */
#define DELIVER(t, ...)                                                                            \
    static const float zeros[MOST_VECS * VEC_LANES];                                               \
    ptrdiff_t stride = (t).block_stride, earlier_stride = (t).adds ? stride : 0;                   \
    const uintptr_t mask = (t).adds ? UINTPTR_MAX : 0, base = (uintptr_t)zeros & ~mask;            \
    OPAQUE(stride);                                                                                \
    OPAQUE(earlier_stride);                                                                        \
    EACH_ROW {                                                                                     \
        float *row = (t).data + (t).starts[r];                                                     \
        const float *earlier_row = (const float *)(((uintptr_t)row & mask) | base);                \
        OPAQUE(row);                                                                               \
        EACH_VEC {                                                                                 \
            const vec earlier = vec_load(earlier_row + column_offset(v, earlier_stride));          \
            vec_store(row + column_offset(v, stride), __VA_ARGS__);                                \
        }                                                                                          \
    }

CVP_INLINE void deliver(accumulator sum[][MOST_VECS], target t, int rows,
                        int vecs){DELIVER(t, (vec)(sum[r][v] + (accumulator)earlier))}

/** The weights' scales go first: a row's may be too small or too large to multiply them by. */
CVP_INLINE void deliver_scaled(accumulator sum[][MOST_VECS], target t, const char *const src[],
                               ptrdiff_t at, const float *scales, int rows, int vecs) {
    vec lane_scale[MOST_VECS], row_scale = vec_zero();
    load_row(lane_scale, scales, vecs);
    DELIVER(t, (row_scale = v ? row_scale : vec_scalar(vec_load_scalars(src[r] + at, 1), 0),
                vec_fma(vec_from_ints((vec_bits)sum[r][v]) * lane_scale[v], row_scale, earlier)))
}

/** Whether the sink wants nothing but whole blocks of sums, perhaps added to its own. */
CVP_INLINE bool takes_sums(const cvp_gemm_call *call) {
    const cvp_epilogue *e = &call->sink.epilogue;
    return cvp_traits(call->sink.type).holds_sums && call->lanes % CVP_BLOCK == 0 &&
           !(e->bias && call->scaled) && !e->requantization && !e->clamps &&
           (!e->residual || e->residual == call->sink.data);
}

/**
 * The usual sinks take their sums from registers. Integers come out the same either way, so the
 * short microtiles, which are rare, go without that code.
 */
CVP_INLINE bool finishes_inline(const cvp_gemm_call *call, int rows, int vecs) {
    const cvp_sink *sink = &call->sink;
    if (FLOAT_SUMS)
        return writes_blocks(call, vecs) && sink->type != CVP_F16;
    return rows >= MICROTILE_ROWS(vecs) - 1 && writes_blocks(call, vecs) &&
           cvp_is_quantized(sink->type);
}

CVP_INLINE void microtiles(const cvp_gemm_call *call, int64_t first, int64_t count,
                           lookahead *ahead, int rows, int vecs) {
    enum { ROW = MOST_VECS * VEC_LANES };
    static const ptrdiff_t tile_starts[MOST_ROWS] = {0,        ROW,      2L * ROW, 3L * ROW,
                                                     4L * ROW, 5L * ROW, 6L * ROW, 7L * ROW};
    vec tile[MOST_ROWS][MOST_VECS];
    const cvp_run *runs_end = call->runs + call->run_count;
    // NOLINTNEXTLINE(misc-redundant-expression)
    const bool scaled = OPERANDS == CVP_I16 && call->scaled,
               inlined = finishes_inline(call, rows, vecs),
               direct = !FLOAT_SUMS && takes_sums(call);
    const float *start = find_start(call, inlined);
    for (; count > 0; count--, first += rows) {
        OPAQUE(first);
        target to = {(float *)tile, tile_starts, CVP_BLOCK, false};
        if (direct)
            to = (target){call->sink.data, call->dst_rows + first, call->dst_block_stride,
                          call->sink.epilogue.residual != nullptr};
        const char *src[MOST_ROWS];
        find_rows(src, call, first, rows);
        const float *weights = call->weights;
        const cvp_run *run = call->runs;
        do {
            accumulator sum[MOST_ROWS][MOST_VECS];
            start_sums(sum, start, rows + rows % STEP_UNITS, vecs);
            sort_sums(sum, rows, vecs);
            const float *scales = weights;
            const ptrdiff_t header = scaled ? UNIT_TERMS : 0;
            weights += scaled ? blocks_in(vecs) * CVP_BLOCK : 0;
            do {
                prefetch_sources(call, src, run, runs_end, rows);
                weights =
                    multiply_run(sum, src, (cvp_run){run->offset + header, run->length - header},
                                 weights, ahead, rows, vecs);
            } while (++run < runs_end && !scaled);
            sort_sums(sum, rows, vecs);
            if (scaled)
                deliver_scaled(sum, to, src, run[-1].offset * OPERAND_BYTES, scales, rows, vecs);
            else if (inlined)
                finish_inline(sum, call, first, rows, vecs);
            else
                deliver(sum, to, rows, vecs);
            to.adds = true;
        } while (run < runs_end);
        if (!direct && !inlined)
            KERNEL(finish_spilled)(&(spilled){*tile, scaled ? call->sink.epilogue.bias : nullptr,
                                              call->dst_rows + first, call->dst_block_stride, rows,
                                              call->lanes, call->width},
                                   &call->sink);
    }
}

CVP_INLINE vec load_term(const cvp_run_weights *w, int64_t term, int lane) {
    if (term >= w->length)
        return vec_zero();
    const vec weights = vec_load(w->from + term * w->step + lane);
    if (!w->balance)
        return weights;
    return w->balance[term] > 0 ? weights / vec_splat(w->balance[term]) : vec_zero();
}

/** The terms of one unit, times `factor`, side by side in each lane. */
CVP_INLINE vec join_terms(const cvp_run_weights *w, int64_t first, int lane, vec factor) {
    const int bits = 8 * OPERAND_BYTES;
    vec_unsigned unit = {};
    for (int i = 0; i < UNIT_TERMS; i++) {
        const vec x = load_term(w, first + i, lane) * factor;
        const vec_bits term =
            OPERANDS == CVP_BF16 ? vec_round_to_bf16(x, ANY_FLOATS) >> 16 : vec_round(x);
        unit |= ((vec_unsigned)term & ((1U << bits) - 1)) << i * bits;
    }
#ifdef DOT_ARRANGES
    return arrange((vec)unit);
#else
    return (vec)unit;
#endif
}

CVP_INLINE void pack_lanes(float *to, int blocks, const cvp_run_weights *w, int lane, vec factor) {
    to += (ptrdiff_t)STEP_UNITS * lane;
    for (int64_t term = 0; term < w->length; term += (int64_t)STEP_UNITS * UNIT_TERMS,
                 to += (ptrdiff_t)STEP_UNITS * blocks * CVP_BLOCK) {
        const vec unit = join_terms(w, term, lane, factor);
        if (STEP_UNITS == 1) {
            vec_store(to, unit);
            continue;
        }
        const vec next = join_terms(w, term + UNIT_TERMS, lane, factor);
        vec_store(to, vec_zip_low(unit, next));
        vec_store(to + VEC_LANES, vec_zip_high(unit, next));
    }
}

static void pack(void *to, int blocks, const cvp_run_weights *weights) {
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
        pack_lanes(to, blocks, weights, lane, vec_splat(1));
}

#define DESCRIBE_DOT                                                                               \
    DESCRIBE_LOOPS, .operands = OPERANDS, .block_cycles = DOT_CYCLES * BLOCK_VECS / UNIT_TERMS

const cvp_gemm NAMED(gemm_, VARIANT) = {DESCRIBE_DOT,
#ifdef DOT_BYTES
                                        .lanewise = &NAMED(lanewise_, VARIANT),
#endif
                                        .pack = pack};

#ifdef DOT_WORDS
/** The least scale at which each weight fits int16, and their norm CVP_WEIGHT_NORM. */
static vec find_scales(const cvp_run_weights *w, int lane) {
    vec peak = vec_splat(FLT_MIN * INT16_MAX), squares = vec_zero();
    for (int64_t term = 0; term < w->length; term++)
        peak = vec_max(peak, vec_abs(load_term(w, term, lane)));
    const vec unit = vec_splat(1) / peak;
    for (int64_t term = 0; term < w->length; term++) {
        const vec share = load_term(w, term, lane) * unit;
        squares += share * share;
    }
    return peak * vec_max(vec_sqrt(squares) * vec_splat(1.F / CVP_WEIGHT_NORM),
                          vec_splat(1.F / (INT16_MAX - 1)));
}

static void pack_scaled(void *to, int blocks, const cvp_run_weights *weights) {
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
        const vec scales = find_scales(weights, lane);
        vec_store((float *)to + lane, scales);
        pack_lanes((float *)to + (ptrdiff_t)blocks * CVP_BLOCK, blocks, weights, lane,
                   vec_splat(1) / scales);
    }
}

const cvp_gemm NAMED(gemm_scaled_, VARIANT) = {DESCRIBE_DOT, .scaled = true, .pack = pack_scaled};
#endif
