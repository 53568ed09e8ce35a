/* The sliding kernel and its lane shuffle. The contracts are in src/kernels/conv.h. */
#include "epilogue.h"

static_assert(STRIP_TAPS <= 7, "compute_strip needs more cases");

#define EACH_OUTPUT                                                                                \
    CVP_UNROLL                                                                                     \
    for (int o = 0; o < STRIP_OUTPUTS; o++)

/** Loads input `j`, if present, and gives it to every output whose window holds it. */
CVP_INLINE void slide_input(vec sum[STRIP_OUTPUTS], const float *src, const vec w[STRIP_TAPS],
                            bool present, int j, int taps) {
    if (__builtin_expect(!present, 0))
        return;
    const vec x = vec_load_once(src);
    CVP_UNROLL
    for (int t = taps - 1; t >= 0; t--)
        if (j - t >= 0 && j - t < STRIP_OUTPUTS)
            sum[j - t] = vec_fma(x, w[t], sum[j - t]);
}

/** A strip on a narrow map ends early. */
CVP_INLINE void slide_row(vec sum[STRIP_OUTPUTS], const float *src, ptrdiff_t step,
                          const vec w[STRIP_TAPS], uint32_t present, bool all, int taps) {
    const int inputs = STRIP_OUTPUTS + taps - 1, early = inputs / 2;
    CVP_UNROLL
    for (int j = 0; j < early; j++, src += step) {
        OPAQUE(src);
        slide_input(sum, src, w, all || present & 1U << j, j, taps);
    }
    if (!all && present < 1U << early)
        return;
    CVP_UNROLL
    for (int j = early; j < inputs; j++, src += step) {
        OPAQUE(src);
        slide_input(sum, src, w, all || present & 1U << j, j, taps);
    }
}

CVP_INLINE void slide_rows(vec sum[STRIP_OUTPUTS], const cvp_sliding *s, const cvp_line *line,
                           const cvp_slide *slide, int lane, bool scalars, bool all, int taps) {
    const float *weights = s->weights + slide->weights;
    const ptrdiff_t step = s->src_step, weight_step = s->weight_step,
                    start = line->src + slide->src + lane;
    uint32_t present = slide->present;
    for (const cvp_filter_row *row = line->rows; row < line->rows_end; row++) {
        if (scalars)
            cvp_prefetch_step(s->prefetches);
        vec w[STRIP_TAPS];
        CVP_UNROLL
        for (int t = 0; t < taps; t++) {
            const float *weight = weights + row->weights + t * weight_step;
            w[t] = scalars ? vec_splat(*weight) : vec_load(weight + lane);
        }
        OPAQUE(present);
        slide_row(sum, s->src + (start + row->src), step, w, present, all, taps);
    }
}

/** Away from the edges the tests can go. */
CVP_INLINE void slide_taps(vec sum[STRIP_OUTPUTS], const cvp_sliding *s, const cvp_line *line,
                           const cvp_slide *slide, int lane, bool scalars, int taps) {
    if (taps > STRIP_TAPS)
        return;
    if (slide->present == (1U << (STRIP_OUTPUTS + taps - 1)) - 1)
        slide_rows(sum, s, line, slide, lane, scalars, true, taps);
    else
        slide_rows(sum, s, line, slide, lane, scalars, false, taps);
}

CVP_INLINE void compute_strip(const cvp_sliding *s, const cvp_line *line, const cvp_strip *strip,
                              int lane, bool scalars) {
    vec sum[STRIP_OUTPUTS];
    const vec bias =
        scalars ? splat_bias(s->sink.epilogue.bias, 0) : load_bias(s->sink.epilogue.bias, lane);
    EACH_OUTPUT sum[o] = bias;
    for (const cvp_slide *slide = strip->slides; slide < strip->slides_end; slide++) {
        switch (slide->taps) {
        case 1: slide_taps(sum, s, line, slide, lane, scalars, 1); break;
        case 2: slide_taps(sum, s, line, slide, lane, scalars, 2); break;
        case 3: slide_taps(sum, s, line, slide, lane, scalars, 3); break;
        case 4: slide_taps(sum, s, line, slide, lane, scalars, 4); break;
        case 5: slide_taps(sum, s, line, slide, lane, scalars, 5); break;
        case 6: slide_taps(sum, s, line, slide, lane, scalars, 6); break;
        default: slide_taps(sum, s, line, slide, lane, scalars, 7); break;
        }
    }

    finish(sum, &s->sink,
           (placement){STRIP_OUTPUTS, 1, 1, STRIP_OUTPUTS - strip->outputs,
                       .first = line->dst + strip->dst + lane, .row_step = s->dst_step,
                       .lanes = scalars ? VEC_LANES : vec_part(s->lanes, lane),
                       .width = vec_part(s->width, lane)});
}

CVP_INLINE void slide(const cvp_sliding *s, bool scalars) {
    for (const cvp_line *line = s->lines; line < s->lines_end; line++)
        for (const cvp_strip *strip = s->strips; strip < s->strips_end; strip++) {
            const int lanes = scalars ? CVP_BLOCK : s->lanes;
            int lane = 0;
#pragma GCC unroll 1
            for (; lane < lanes; lane += VEC_LANES)
                compute_strip(s, line, strip, lane, scalars);
            if (!scalars && lane < s->width)
                zero_lanes((float *)s->sink.data + line->dst + strip->dst, strip->outputs,
                           s->dst_step, lane, s->width);
        }
}

void KERNEL(slide_blocks)(const cvp_sliding *sliding) { slide(sliding, false); }
void KERNEL(slide_scalars)(const cvp_sliding *sliding) { slide(sliding, true); }

void KERNEL(spread)(float *dst, const float *src, int64_t pixels, const int32_t from[CVP_BLOCK],
                    bool merge) {
    vec_bits index[BLOCK_VECS];
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
        index[lane / VEC_LANES] = vec_load_bits(from + lane);
    for (int64_t i = 0; i < pixels; i++, src += CVP_BLOCK)
        for (int v = 0; v < BLOCK_VECS; v++, dst += VEC_LANES) {
            const vec picked = vec_lookup(src, index[v]);
            vec_store(dst, merge ? vec_select((index[v] & -CVP_BLOCK) == 0, picked, vec_load(dst))
                                 : picked);
        }
}
