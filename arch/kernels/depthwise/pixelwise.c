/* Depthwise sums, a pixel of several blocks at a time. The contract is in src/kernels/conv.h. */
#include "epilogue.h"

/** Enough sums to cover the latency of a multiply-add that waits for two loads. */
enum { SUMS = 8, MOST_BLOCKS = SUMS / BLOCK_VECS };

#define EACH_SUM                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int i = 0; i < blocks * BLOCK_VECS; i++)

CVP_INLINE void add_tap(vec sum[SUMS], const cvp_pixelwise *p, cvp_type type, const void *src,
                        const float *weights, int blocks) {
    EACH_SUM {
        sum[i] = vec_fma(load_elements(src, type, column_offset(i, 0), VEC_LANES),
                         vec_load(weights + column_offset(i, 0)), sum[i]);
        if (i % BLOCK_VECS == BLOCK_VECS - 1) {
            src = cvp_advance(src, type, p->src_block_stride);
            weights += p->weight_block_stride;
            OPAQUE(src);
            OPAQUE(weights);
        }
    }
}

/** One output, and the taps of it that are inside the width. */
typedef struct pixel {
    const cvp_line *line;
    ptrdiff_t src, dst;
    cvp_range taps;
} pixel;

CVP_INLINE void compute_blocks(const cvp_pixelwise *p, cvp_type type, pixel at, int64_t first,
                               int blocks) {
    const void *src = cvp_advance(p->src, type, first * p->src_block_stride + at.src);
    const float *weights = p->weights + first * p->weight_block_stride + at.taps.begin * CVP_BLOCK;
    const ptrdiff_t tap_step = p->dilation * p->src_step;
    vec sum[SUMS];
    EACH_SUM sum[i] =
        load_bias(p->sink.epilogue.bias, first * CVP_BLOCK + column_offset(i, CVP_BLOCK));
    for (const cvp_filter_row *row = at.line->rows; row < at.line->rows_end; row++) {
        const void *x = cvp_advance(src, type, row->src);
        const float *w = weights + row->weights;
        for (int64_t t = at.taps.begin; t < at.taps.end;
             t++, x = cvp_advance(x, type, tap_step), w += CVP_BLOCK) {
            OPAQUE(x);
            OPAQUE(w);
            add_tap(sum, p, type, x, w, blocks);
        }
    }
    finish_as(sum, &p->sink, type,
              (placement){1, blocks * BLOCK_VECS, .first = first * p->dst_block_stride + at.dst,
                          .block_stride = p->dst_block_stride, .lanes = VEC_LANES,
                          .width = VEC_LANES});
}

CVP_INLINE void compute_pixels(const cvp_pixelwise *p, cvp_type type, int64_t first,
                               int64_t blocks) {
    for (const cvp_line *line = p->lines; line < p->lines_end; line++)
        for (int64_t o = 0; o < p->outputs; o++) {
            const int64_t start = o * p->stride - p->pad;
            const cvp_range taps = cvp_inside(start, p->dilation, p->taps, p->inputs);
            const pixel at = {line, line->src + (start + taps.begin * p->dilation) * p->src_step,
                              line->dst + o * p->dst_step, taps};
            int64_t done = 0;
            for (; done + MOST_BLOCKS <= blocks; done += MOST_BLOCKS)
                compute_blocks(p, type, at, first + done, MOST_BLOCKS);
            for (; done < blocks; done++)
                compute_blocks(p, type, at, first + done, 1);
        }
}

CVP_INLINE void compute(const cvp_pixelwise *pixelwise, cvp_type type) {
    const cvp_pixelwise p = *pixelwise;
    int64_t first = 0;
    /* A few blocks at a time keep their weights in L1. Those that adjoin go in the order of memory.
     */
    if (p.dilation == 1 && (p.src_block_stride != CVP_BLOCK || p.outputs <= 2))
        for (; first + MOST_BLOCKS <= p.blocks; first += MOST_BLOCKS)
            compute_pixels(&p, type, first, MOST_BLOCKS);
    if (first < p.blocks)
        compute_pixels(&p, type, first, p.blocks - first);
}

void KERNEL(pixelwise)(const cvp_pixelwise *pixelwise) {
    WITH_TYPE(type, pixelwise->sink.type, if (is_cheap(type)) compute(pixelwise, type))
}
