/* The float32 matrix product. The contract is in src/kernels/gemm.h. */
#include "microtile.h"

enum { OPERAND_BYTES = sizeof(float), STEP_UNITS = 1 };
#define MICROTILE_ROWS GEMM_ROWS
typedef vec accumulator;

/** A paired microtile has twice the sums: the second half belongs to the neighbouring lanes. */
CVP_INLINE bool is_paired(int vecs) { return vecs <= GEMM_PAIRED_BLOCKS; }
static_assert(GEMM_PAIRED_BLOCKS == 0 || (BLOCK_VECS == 1 && 2 * GEMM_PAIRED_BLOCKS <= MOST_VECS),
              "two weight rows must make one row of registers");

CVP_INLINE int turn_units(int vecs) { return is_paired(vecs) ? 2 : GEMM_TERMS; }

CVP_INLINE const float *multiply_units(vec sum[][MOST_VECS], const char *const src[], ptrdiff_t i,
                                       const float *weights, int terms, int rows, int vecs) {
    const ptrdiff_t row_floats = blocks_in(vecs) * CVP_BLOCK;
    vec w[MOST_VECS];
    if (is_paired(vecs) && terms == 2) {
        load_row(w, weights, 2 * vecs);
        EACH_ROW add_product(sum[r], vec_splat_pair((const float *)(src[r] + i)), w, 2 * vecs);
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

#include "loops.h"

CVP_INLINE void finish_microtile(vec sum[][MOST_VECS], const cvp_gemm_call *call, int64_t first,
                                 int rows, int vecs) {
    const cvp_sink *sink = &call->sink;
    const ptrdiff_t *starts = call->dst_rows + first, block_stride = call->dst_block_stride;
    if (sink->type != CVP_F32 || sink->epilogue.requantization) {
        spill_and_finish(
            sum, (spilled){.starts = starts, block_stride, .lanes = call->lanes, call->width}, sink,
            rows, vecs);
        return;
    }
    const int last = (vecs - 1) * VEC_LANES, width = call->width;
    const placement to = {rows,
                          vecs,
                          MOST_VECS,
                          .listed = true,
                          .starts = starts,
                          .block_stride = block_stride,
                          .lanes = call->lanes - last,
                          .width = vec_part(width, last)};
    finish_floats((vec *)sum, sink, to);
    /* Only where a register is less than a block. */
    if (vecs % BLOCK_VECS)
        for (int v = vecs; v * VEC_LANES < width; v++)
            EACH_ROW vec_store((float *)sink->data + starts[r] + column_offset(v, block_stride),
                               vec_zero());
}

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
        const char *src[MOST_ROWS];
        find_rows(src, call, first, rows);
        const float *weights = call->weights;
        const cvp_run *run = call->runs;
        do {
            prefetch_sources(call, src, run, runs_end, rows);
            weights = multiply_run(sum, src, *run, weights, ahead, rows, vecs);
        } while (++run < runs_end);

        if (is_paired(vecs))
            EACH_ROW EACH_VEC sum[r][v] += vec_swap_pairs(sum[r][vecs + v]);
        finish_microtile(sum, call, first, rows, vecs);
    }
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

static void pack(void *to, int blocks, const cvp_run_weights *weights) {
    const ptrdiff_t row_floats = (ptrdiff_t)blocks * CVP_BLOCK;
    float *row = to;
    for (int64_t term = 0; term < weights->length; term++, row += row_floats) {
        memcpy(row, weights->from + term * weights->step, CVP_BLOCK * sizeof *row);
        if (is_paired(blocks * BLOCK_VECS) && term % 2)
            pair_weights(row - row_floats, row);
    }
}

/* On two pipes. */
const cvp_gemm KERNEL(gemm_floats) = {DESCRIBE_LOOPS, .operands = CVP_F32, .pack = pack,
                                      .block_cycles = BLOCK_VECS / 2.};
