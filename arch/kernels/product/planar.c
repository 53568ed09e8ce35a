/* The matrix product turned around, for planes. The contract is in src/kernels/conv.h. */
#include "microtile.h"

enum { TERMS_PER_STEP = 16, WIDEST = GEMM_BEST_BLOCKS * BLOCK_VECS, CHANNELS = GEMM_ROWS(WIDEST) };

/** Computes `rows` channels of the `pixels` pixels that start at these offsets. */
CVP_INLINE void microtile(const cvp_planar_gemm *call, ptrdiff_t from, ptrdiff_t to, int pixels,
                          int rows, int vecs) {
    vec sum[MOST_ROWS][MOST_VECS];
    EACH_ROW {
        const vec bias = splat_bias(call->sink.epilogue.bias, r);
        EACH_VEC sum[r][v] = bias;
    }
    const float *src = call->src + from, *weights = call->weights;
    const ptrdiff_t *term = call->terms, *const terms_end = term + call->term_count;
    do {
        cvp_prefetch_step(call->prefetches);
        const ptrdiff_t *const end = term + cvp_min(terms_end - term, TERMS_PER_STEP);
#pragma GCC unroll 1
        do {
            vec x[MOST_VECS];
            load_row(x, src + *term, vecs);
            EACH_ROW add_product(sum[r], vec_splat(weights[r]), x, vecs);
            weights += CHANNELS;
            OPAQUE(weights);
        } while (++term != end);
    } while (term != terms_end);

    /* Or the epilogue's constants would be loaded early, and take registers from the loop. */
    OPAQUE(call);
    OPAQUE(to);
    ptrdiff_t dst_rows[MOST_ROWS];
    EACH_ROW dst_rows[r] = to + r * call->dst_channel_stride;
    finish_microtile(sum, &call->sink, dst_rows, CVP_BLOCK, pixels, pixels, rows, vecs);
}

/** Computes the microtiles of `vecs` registers that cover the line's pixels from `x` to `end`. */
CVP_INLINE void microtiles(const cvp_planar_gemm *call, const cvp_line *line, int64_t x,
                           int64_t end, int rows, int vecs) {
    for (const int64_t step = (int64_t)vecs * VEC_LANES; x < end; x += step)
        microtile(call, line->src + x, line->dst + x, (int)cvp_min(step, end - x), rows, vecs);
}

typedef void shape_function(const cvp_planar_gemm *, const cvp_line *, int64_t, int64_t);

#define DEFINE(rows, vecs)                                                                         \
    static void planes_##rows##x##vecs(const cvp_planar_gemm *call, const cvp_line *line,          \
                                       int64_t x, int64_t end) {                                   \
        if ((vecs) <= WIDEST && (rows) <= CHANNELS)                                                \
            microtiles(call, line, x, end, rows, vecs);                                            \
    }
#define NAME(rows, vecs) planes_##rows##x##vecs,
EACH_SHAPE(DEFINE)

void KERNEL(planar_gemm)(const cvp_planar_gemm *call) {
    static shape_function *const shapes[] = {EACH_SHAPE(NAME)};
    /* Microtiles of nearly equal width, the wider ones first. */
    const int64_t vecs = cvp_ceil_div(call->pixels, VEC_LANES), count = cvp_ceil_div(vecs, WIDEST);
    const int64_t narrow = vecs / count, turn = vecs % count * (narrow + 1) * VEC_LANES;
    shape_function *const *shape = shapes + (narrow - 1) * MOST_ROWS + call->channels - 1;
    for (const cvp_line *line = call->lines; line < call->lines_end; line++) {
        if (turn)
            shape[MOST_ROWS](call, line, 0, turn);
        shape[0](call, line, turn, call->pixels);
    }
}
