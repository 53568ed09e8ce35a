/* The streaming kernel for three taps. The contract is in src/kernels/conv.h. */
#include "epilogue.h"

#include <math.h>

enum { TAPS = 3, STREAM_ROWS = CVP_STREAM_ROWS };

#define EACH_ROW                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int r = 0; r < rows; r++)

/** What a body is specialised for. Only a `partial` register has fewer than all lanes. An
 * `unrolled` one takes three outputs at a time inside the map, so that its sums rotate without
 * moves. */
typedef struct variant {
    cvp_type type;
    int stride;
    bool shuffles, partial, unrolled;
} variant;

/** One pass of a few filter rows over some lines. */
typedef struct pass {
    vec w[STREAM_ROWS][TAPS], bias;
    /** The sums of the next two outputs, so far. */
    vec next, after;
    /** In bytes, from the first row. */
    ptrdiff_t row[STREAM_ROWS];
    int lanes;
    vec_bits partners;
} pass;

/** Takes in one column, and gives the sum that it ends. With stride 2, odd columns end none. */
CVP_INLINE vec take_column(variant v, pass *p, const char *src, bool present, bool odd, int rows) {
    vec ending = p->next, middle = v.stride == 1 ? p->after : p->next, starting = p->bias;
    if (present) {
        EACH_ROW {
            vec x = load_elements(r ? src + p->row[r] : src, v.type, 0,
                                  v.partial ? p->lanes : VEC_LANES);
            VEC_HOLD(x);
            ending = vec_fma(x, p->w[r][2], ending);
            middle = vec_fma(x, p->w[r][1], middle);
            starting = vec_fma(x, p->w[r][0], starting);
        }
    }
    p->next = v.stride == 1 || odd ? middle : starting;
    p->after = starting;
    return ending;
}

/** Where a pass is on its line. Negative columns wrap around, so one comparison finds both edges.
 */
typedef struct cursor {
    const char *src;
    uint64_t column, inputs;
    ptrdiff_t step, dst_step;
    placement to;
} cursor;

/** Takes in the columns that end the next output, and stores it. `inside`: none is padding. */
CVP_INLINE void take_output(variant v, pass *p, cursor *at, const cvp_sink *sink, bool inside,
                            int rows) {
    vec sum;
    CVP_UNROLL
    for (int left = v.stride - 1; left >= 0; left--, at->column++, at->src += at->step) {
        OPAQUE(at->src);
        const bool present = inside || __builtin_expect(at->column < at->inputs, 1);
        sum = take_column(v, p, at->src, present, left > 0, rows);
    }
    if (v.shuffles)
        sum = vec_permute(sum, p->partners);
    finish_as(&sum, sink, v.type, at->to);
    at->to.first += at->dst_step;
}

CVP_INLINE void stream_line(variant v, pass *p, cursor at, int64_t outputs, const cvp_sink *sink,
                            int rows) {
    p->next = p->after = p->bias;
    CVP_UNROLL
    for (int i = v.stride; i < TAPS; i++, at.src += at.step)
        take_column(v, p, at.src, at.column++ < at.inputs, false, rows);
    if (v.unrolled && at.column < at.inputs) {
        const int64_t inside = (int64_t)(at.inputs - at.column);
        for (int64_t left = cvp_min(outputs, inside); left >= TAPS; left -= TAPS) {
            CVP_UNROLL
            for (int i = 0; i < TAPS; i++, outputs--)
                take_output(v, p, &at, sink, true, rows);
        }
    }
    for (const ptrdiff_t end = at.to.first + outputs * at.dst_step; at.to.first != end;)
        take_output(v, p, &at, sink, false, rows);
}

/** Neighbouring lines with the same filter rows, and few enough outputs to stay in L1. */
typedef struct band {
    const cvp_line *first, *end;
} band;

enum { BAND_OUTPUTS = 128 };

/** Adds `rows` filter rows to one register of the band's sink, from the lanes `partner` away. */
CVP_INLINE void stream_rows(variant v, const cvp_streaming *s, band b, const cvp_filter_row *row,
                            cvp_sink sink, int lane, int partner, int rows) {
    const int src_lane = lane ^ (partner & -VEC_LANES);
    const float *weights = s->weights + partner * s->partner_stride + src_lane;
    const ptrdiff_t bytes = element_bytes(v.type);
    pass p;
    p.partners = vec_lane_numbers() ^ partner;
    p.lanes = (s->lanes - lane) & (VEC_LANES - 1);
    p.bias = load_bias(v.shuffles ? nullptr : sink.epilogue.bias, lane);
    if (v.type == CVP_BF16) // NOLINTNEXTLINE(misc-redundant-expression)
        p.bias = vec_select(p.bias == p.bias, p.bias, vec_splat(NAN));
    EACH_ROW {
        p.row[r] = (row[r].src - row->src) * bytes;
        CVP_UNROLL
        for (int t = 0; t < TAPS; t++)
            p.w[r][t] = vec_load(weights + row[r].weights + (ptrdiff_t)t * CVP_BLOCK);
    }
    cursor at = {.column = (uint64_t)-s->pad,
                 .inputs = (uint64_t)s->inputs,
                 .step = s->src_step * bytes,
                 .dst_step = s->dst_step,
                 .to = place_at(0)};
    /* A NaN comes from the source or the residual, which have the sink's type, or from the bias. */
    at.to.known = TIDY_NANS;
    if (v.partial) {
        at.to.lanes = p.lanes;
        at.to.width = vec_part(s->width, lane);
    }
    const ptrdiff_t start = (rows ? row->src : 0) + src_lane - s->pad * s->src_step;
    for (const cvp_line *line = b.first; line < b.end; line++) {
        at.src = cvp_advance(s->src, v.type, line->src + start);
        at.to.first = line->dst + lane;
        stream_line(v, &p, at, s->outputs, &sink, rows);
    }
}

/** Without tests in the loop for the commonest epilogues. */
CVP_INLINE void stream_pass(variant v, const cvp_streaming *s, band b, const cvp_filter_row *row,
                            cvp_sink sink, int lane, int partner) {
    cvp_epilogue *e = &sink.epilogue;
    const variant fast = {v.type, v.stride, v.shuffles, v.partial, .unrolled = v.stride == 1};
    if (!v.partial && !v.shuffles && !e->residual && !e->clamps) {
        e->residual = nullptr, e->clamps = false;
        stream_rows(fast, s, b, row, sink, lane, partner, STREAM_ROWS);
    } else if (!v.partial && !v.shuffles && !e->residual) {
        e->residual = nullptr, e->clamps = true;
        stream_rows(fast, s, b, row, sink, lane, partner, STREAM_ROWS);
    } else if (!v.partial && e->residual == sink.data && !e->clamps) {
        CVP_ASSUME(sink.data);
        e->residual = sink.data, e->clamps = false;
        stream_rows(fast, s, b, row, sink, lane, partner, STREAM_ROWS);
    } else {
        stream_rows(v, s, b, row, sink, lane, partner, STREAM_ROWS);
    }
}

/** All of a band's filter rows for one register, a few at a time; each pass adds to the last. */
CVP_INLINE void stream_band(variant v, const cvp_streaming *s, band b, int lane, int partner) {
    const cvp_filter_row *row = b.first->rows;
    do {
        const ptrdiff_t left = b.first->rows_end - row;
        const cvp_sink sink = cvp_sink_for_pass(&s->sink, !v.shuffles && row == b.first->rows,
                                                left <= STREAM_ROWS && partner == s->group - 1);
        if (left >= STREAM_ROWS)
            stream_pass(v, s, b, row, sink, lane, partner);
        else if (left == 2)
            stream_rows(v, s, b, row, sink, lane, partner, 2);
        else if (left == 1)
            stream_rows(v, s, b, row, sink, lane, partner, 1);
        else
            stream_rows(v, s, b, row, sink, lane, partner, 0);
        row += cvp_min(left, STREAM_ROWS);
    } while (row < b.first->rows_end);
}

CVP_INLINE void stream(const cvp_streaming *s, cvp_type type, int stride) {
    const bool holds_sums = cvp_traits(type).holds_sums;
    for (band b = {s->lines, s->lines}; b.first < s->lines_end; b.first = b.end) {
        int64_t outputs = 0;
        do {
            outputs += s->outputs * stride * stride;
            b.end++;
        } while (b.end < s->lines_end && b.end->rows == b.first->rows &&
                 b.end->rows_end == b.first->rows_end && outputs < BAND_OUTPUTS);
        int lane = 0;
#pragma GCC unroll 1
        for (; lane + VEC_LANES <= s->lanes; lane += VEC_LANES) {
            stream_band((variant){type, .stride = stride}, s, b, lane, 0);
            for (int partner = 1; holds_sums && partner < s->group; partner++)
                stream_band((variant){type, stride, .shuffles = true}, s, b, lane, partner);
        }
        if (holds_sums && lane < s->lanes) {
            stream_band((variant){type, stride, .partial = true}, s, b, lane, 0);
            lane += VEC_LANES;
        }
        for (const cvp_line *line = b.first; holds_sums && lane < s->width && line < b.end; line++)
            zero_lanes((float *)s->sink.data + line->dst, s->outputs, s->dst_step, lane, s->width);
    }
}

void KERNEL(stream)(const cvp_streaming *streaming) {
    WITH_TYPE(type, streaming->sink.type, {
        if (is_cheap(type))
            streaming->stride == 1 ? stream(streaming, type, 1) : stream(streaming, type, 2);
    })
}
