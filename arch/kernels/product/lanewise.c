/* The product of bytes in which lanes never mix. The contracts are in src/kernels/lanewise.h. */
#include "narrow_microtile.h"

/** Input `x` of a row in the low byte of each lane, as an operand. */
CVP_INLINE vec_unsigned load_input(const cvp_quads *q, cvp_type type, bool flips, const void *row,
                                   int64_t x) {
    const vec_unsigned zero = (vec_unsigned){} + (uint8_t)q->zero;
    if (__builtin_expect((uint64_t)x >= (uint64_t)q->inputs, 0))
        return zero;
    const vec input = load_elements(row, type, x * q->pixel_stride, VEC_LANES);
    if (type == CVP_F32)
        return ((vec_unsigned)vec_round(input) + zero) & UINT8_MAX;
    return (vec_unsigned)input ^ (flips ? 0x80 : 0);
}

CVP_INLINE vec_unsigned load_pair(const cvp_quads *q, cvp_type type, bool flips, const void *row,
                                  int64_t x) {
    return load_input(q, type, flips, row, x) | load_input(q, type, flips, row, x + 1) << 8;
}

CVP_INLINE void join_pixels(const cvp_quads *q, cvp_type type, bool flips, const void *row,
                            float *to) {
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
        const void *lanes = cvp_advance(row, type, lane);
        vec_unsigned early = load_pair(q, type, flips, lanes, -q->pad);
        for (int64_t i = 0; i < q->count; i++) {
            const vec_unsigned late = load_pair(q, type, flips, lanes, 2 * i + 2 - q->pad);
            vec_store(to + i * CVP_BLOCK + lane, (vec)(early | late << 16));
            early = late;
        }
    }
}

CVP_INLINE void join_channels(const cvp_quads *q, cvp_type type, bool flips, const void *row,
                              float *to) {
    typedef float four_quads __attribute__((vector_size(sizeof(byte_block))));
    const float *end = to + q->count * CVP_BLOCK;
    for (int64_t x = -q->pad; to != end; x++) {
        vec_bits inputs[BLOCK_VECS];
        CVP_UNROLL
        for (int v = 0; v < BLOCK_VECS; v++)
            inputs[v] = (vec_bits)load_input(q, type, flips,
                                             cvp_advance(row, type, (ptrdiff_t)v * VEC_LANES), x);
        const four_quads all = (four_quads)block_to_bytes(inputs);
        const vec quads = {all[0], all[1], all[2], all[3]};
        for (int j = 0; j < q->group / CVP_QUAD; j++, to += CVP_BLOCK) {
            CVP_UNROLL
            for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
                vec_store(to + lane,
                          vec_permute(quads, (((vec_lane_numbers() + lane) & -q->group) >> 2) + j));
        }
    }
}

CVP_INLINE void join_rows(const cvp_quads *quads, cvp_type type, bool flips) {
    const cvp_quads q = *quads;
    for (int64_t y = 0; y < q.rows; y++) {
        const void *row = cvp_advance(q.src, type, y * q.row_stride);
        float *to = (float *)q.dst + y * q.count * CVP_BLOCK;
        if (q.group == 1)
            join_pixels(&q, type, flips, row, to);
        else
            join_channels(&q, type, flips, row, to);
    }
}

static void join(const cvp_quads *quads) {
    if (quads->type == CVP_F32)
        join_rows(quads, CVP_F32, false);
    else if (quads->type == OPERANDS)
        join_rows(quads, CVP_U8, false);
    else
        join_rows(quads, CVP_U8, true);
}

/** Two blocks at a time where the registers allow, so that they share the rows' addresses. */
enum { BLOCKS = BLOCK_VECS == 1 ? 2 : 1, ROWS = MICROTILE_ROWS(BLOCKS * BLOCK_VECS) / 2 * 2 };

/** Out of line, and without the rows that a later one replaces. */
CVP_INLINE void finish_kept(accumulator sum[][MOST_VECS], const cvp_gemm_call *call, int64_t first,
                            int rows, int vecs) {
    accumulator tile[MOST_ROWS][MOST_VECS];
    ptrdiff_t starts[MOST_ROWS];
    const ptrdiff_t *listed = call->dst_rows + first;
    int kept = 0;
    EACH_ROW {
        EACH_VEC tile[kept][v] = sum[r][v];
        starts[kept] = listed[r];
        kept += r + 1 == rows || listed[r + 1] != listed[r];
    }
    KERNEL(finish_spilled)(&(spilled){(vec *)tile, nullptr, starts, call->dst_block_stride, kept,
                                      call->lanes, call->width},
                           &call->sink);
}

CVP_INLINE void multiply_rows(const cvp_lanewise_call *given, int phases, int vecs) {
    const cvp_gemm_call call = given->product;
    const ptrdiff_t src_block_stride = given->src_block_stride,
                    weight_block_stride = call.run_count * phases * CVP_BLOCK;
    const int rows = ROWS;
    const bool inlined = writes_blocks(&call, vecs) && cvp_is_quantized(call.sink.type);
    const float *start = find_start(&call, inlined);
    for (int64_t first = 0; first < call.rows; first += rows) {
        accumulator sum[MOST_ROWS][MOST_VECS];
        start_sums(sum, start, rows, vecs);
        const float *src[MOST_ROWS], *weights = call.weights;
        EACH_ROW src[r] = (const float *)call.src + call.src_rows[first + r];
        const cvp_run *run = call.runs;
        do {
            EACH_VEC {
                const float *column = weights + column_offset(v, weight_block_stride);
                const vec w[] = {vec_load(column), vec_load(column + (phases - 1L) * CVP_BLOCK)};
                ptrdiff_t at = run->offset + column_offset(v, src_block_stride);
                OPAQUE(at);
                vec x = w[0];
                EACH_ROW {
                    x = r % phases ? x : vec_load_once(src[r] + at);
                    sum[r][v] = dot_lanes(sum[r][v], x, w[r % phases]);
                }
            }
            weights += (ptrdiff_t)phases * CVP_BLOCK;
        } while (++run < call.runs + call.run_count);
        if (inlined)
            finish_inline(sum, &call, first, rows, vecs);
        else
            finish_kept(sum, &given->product, first, rows, vecs);
    }
}

static void multiply(const cvp_lanewise_call *call) {
    const int most = BLOCKS * BLOCK_VECS;
    if (BLOCKS > 1 && call->product.lanes <= CVP_BLOCK)
        call->phases == 1 ? multiply_rows(call, 1, BLOCK_VECS) : multiply_rows(call, 2, BLOCK_VECS);
    else
        call->phases == 1 ? multiply_rows(call, 1, most) : multiply_rows(call, 2, most);
}

const cvp_lanewise_kernels NAMED(lanewise_, VARIANT) = {join, multiply, ROWS, BLOCKS};
