/* The matrix product turned around, for planes. The contract is in src/kernels/conv.h. */
#include "microtile.h"

enum { TERMS_PER_STEP = 16 };

/** Where a microtile starts, and its pixels. */
typedef struct spot {
    const float *src, *weights;
    ptrdiff_t dst;
    int channel, pixels;
} spot;

CVP_INLINE void microtile(const cvp_planar_gemm *call, const spot *at, int rows, int vecs) {
    vec sum[MOST_ROWS][MOST_VECS];
    EACH_ROW {
        const vec bias = splat_bias(call->sink.epilogue.bias, at->channel + r);
        EACH_VEC sum[r][v] = bias;
    }
    const float *src = at->src, *weights = at->weights;
    const ptrdiff_t *term = call->terms, *const terms_end = term + call->term_count,
                    step = call->rows;
    do {
        cvp_prefetch_step(call->prefetches);
        const ptrdiff_t *const end = term + cvp_min(terms_end - term, TERMS_PER_STEP);
#pragma GCC unroll 1
        do {
            vec x[MOST_VECS];
            load_row(x, src + *term, vecs);
            EACH_ROW add_product(sum[r], vec_splat(weights[r]), x, vecs);
            weights += step;
            OPAQUE(weights);
        } while (++term != end);
    } while (term != terms_end);

    /* Or the epilogue's constants would be loaded early, and take registers from the loop. */
    OPAQUE(call);
    OPAQUE(at);
    const int lanes = at->pixels - (vecs - 1) * VEC_LANES;
    if (call->sink.type != CVP_F32) {
        ptrdiff_t starts[MOST_ROWS];
        EACH_ROW starts[r] = at->dst + r * call->dst_channel_stride;
        spill_and_finish(sum,
                         (spilled){.starts = starts, CVP_BLOCK, .lanes = at->pixels, at->pixels},
                         &call->sink, rows, vecs);
        return;
    }
    finish_floats((vec *)sum, &call->sink,
                  (placement){rows, vecs, MOST_VECS, .first = at->dst,
                              .row_step = call->dst_channel_stride, .block_stride = CVP_BLOCK,
                              .lanes = lanes, .width = lanes});
}

typedef void shape_function(const cvp_planar_gemm *, const spot *);

#define DEFINE(rows, vecs)                                                                         \
    static void planes_##rows##x##vecs(const cvp_planar_gemm *call, const spot *at) {              \
        if ((vecs) <= MOST_VECS && (rows) <= GEMM_ROWS(vecs))                                      \
            microtile(call, at, rows, vecs);                                                       \
    }
#define NAME(rows, vecs) planes_##rows##x##vecs,
EACH_SHAPE(DEFINE)

void KERNEL(planar_gemm)(const cvp_planar_gemm *call) {
    static shape_function *const shapes[] = {EACH_SHAPE(NAME)};
    int widest = MOST_VECS;
    while (GEMM_ROWS(widest) < call->rows)
        widest--;
    /* Microtiles of nearly equal width, the wider ones first. */
    const int64_t vecs = cvp_ceil_div(call->pixels, VEC_LANES), count = cvp_ceil_div(vecs, widest);
    const int64_t narrow = vecs / count, turn = vecs % count * (narrow + 1) * VEC_LANES;
    for (const cvp_line *line = call->lines; line < call->lines_end; line++)
        for (int64_t x = 0, width; x < call->pixels; x += width * VEC_LANES) {
            width = narrow + (x < turn);
            spot at = {call->src + line->src + x, call->weights, line->dst + x, 0,
                       (int)cvp_min(width * VEC_LANES, call->pixels - x)};
            /* The channels in turn, while these pixels are in L1. */
            for (; at.channel < call->channels; at.channel += call->rows) {
                shapes[(width - 1) * MOST_ROWS + cvp_min(call->rows, call->channels - at.channel) -
                       1](call, &at);
                at.weights += call->group_stride;
                at.dst += call->rows * call->dst_channel_stride;
            }
        }
}
