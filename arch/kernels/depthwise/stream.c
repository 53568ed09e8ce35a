/* The streaming kernel for three taps. The contract is in src/kernels/conv.h. */
#include "epilogue.h"

enum { TAPS = 3, STREAM_ROWS = CVP_STREAM_ROWS };

#define EACH_ROW                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int r = 0; r < rows; r++)

/** One pass of a few filter rows over a line. */
typedef struct pass {
    vec w[STREAM_ROWS][TAPS], bias;
    /** The sums of the next two outputs, so far. */
    vec next, after;
    const void *src[STREAM_ROWS];
    cvp_type type;
} pass;

/** Takes in one column, and gives the sum that it ends. With stride 2, odd columns end none. */
CVP_INLINE vec take_column(pass *p, ptrdiff_t at, bool present, int stride, bool odd, int rows) {
    vec ending = p->next, middle = stride == 1 ? p->after : p->next, starting = p->bias;
    if (present) {
        vec x[STREAM_ROWS];
        EACH_ROW {
            x[r] = load_elements(p->src[r], p->type, at, VEC_LANES);
            VEC_HOLD(x[r]);
        }
        EACH_ROW ending = vec_fma(x[r], p->w[r][2], ending);
        EACH_ROW middle = vec_fma(x[r], p->w[r][1], middle);
        EACH_ROW starting = vec_fma(x[r], p->w[r][0], starting);
    }
    p->next = stride == 1 || odd ? middle : starting;
    p->after = starting;
    return ending;
}

/** Adds `rows` filter rows to one register of the line's sink, from the lanes `partner` away. */
CVP_INLINE void stream_rows(const cvp_streaming *s, const cvp_line *line, const cvp_filter_row *row,
                            const cvp_sink sink, int lane, int partner, bool shuffles,
                            cvp_type type, int stride, int rows) {
    const int src_lane = lane ^ (partner & -VEC_LANES);
    const vec_bits partners = vec_lane_numbers() ^ partner;
    const float *weights = s->weights + partner * s->partner_stride + src_lane;
    pass p;
    p.type = type;
    p.bias = p.next = p.after = load_bias(shuffles ? NULL : sink.epilogue.bias, lane);
    EACH_ROW {
        p.src[r] = (const char *)s->src + (line->src + row[r].src + src_lane) * element_bytes(type);
        CVP_UNROLL
        for (int t = 0; t < TAPS; t++)
            p.w[r][t] = vec_load(weights + row[r].weights + (ptrdiff_t)t * CVP_BLOCK);
    }
    const ptrdiff_t step = s->src_step, dst_step = s->dst_step;
    const uint64_t inputs = (uint64_t)s->inputs;
    /* Negative columns wrap around, so one comparison finds both edges. */
    uint64_t column = (uint64_t)-s->pad;
    ptrdiff_t at = -s->pad * step, to = line->dst + lane;
    CVP_UNROLL
    for (int i = stride; i < TAPS; i++, at += step)
        take_column(&p, at, column++ < inputs, stride, false, rows);

    for (const ptrdiff_t end = to + s->outputs * dst_step; to != end; to += dst_step, at += step) {
        if (stride == 2) {
            take_column(&p, at, __builtin_expect(column++ < inputs, 1), stride, true, rows);
            at += step;
        }
        vec sum = take_column(&p, at, __builtin_expect(column++ < inputs, 1), stride, false, rows);
        if (shuffles)
            sum = vec_permute(sum, partners);
        CVP_ASSUME(!shuffles || sink.epilogue.residual);
        finish_as(&sum, &sink, type, place_at(to));
    }
}

/** All of a line's filter rows, a few at a time; each pass adds to the last. */
CVP_INLINE void stream_line(const cvp_streaming *s, const cvp_line *line, int partner,
                            bool shuffles, cvp_type type, int stride) {
    const cvp_filter_row *row = line->rows;
    do {
        const ptrdiff_t left = line->rows_end - row;
        const cvp_sink sink = cvp_sink_for_pass(&s->sink, !shuffles && row == line->rows,
                                                left <= STREAM_ROWS && partner == s->group - 1);
#pragma GCC unroll 1
        for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
            if (left >= STREAM_ROWS)
                stream_rows(s, line, row, sink, lane, partner, shuffles, type, stride, STREAM_ROWS);
            else if (left == 2)
                stream_rows(s, line, row, sink, lane, partner, shuffles, type, stride, 2);
            else if (left == 1)
                stream_rows(s, line, row, sink, lane, partner, shuffles, type, stride, 1);
            else
                stream_rows(s, line, row, sink, lane, partner, shuffles, type, stride, 0);
        }
        row += cvp_min(left, STREAM_ROWS);
    } while (row < line->rows_end);
}

CVP_INLINE void stream(const cvp_streaming *s, int stride) {
    for (const cvp_line *line = s->lines; line < s->lines_end; line++) {
        CVP_WITH_TYPE(type, s->sink.type, {
            if (is_cheap(type))
                stream_line(s, line, 0, false, type, stride);
        })
        for (int partner = 1; partner < s->group; partner++)
            stream_line(s, line, partner, true, CVP_F32, stride);
    }
}

void KERNEL(stream)(const cvp_streaming *streaming) {
    if (streaming->stride == 1)
        stream(streaming, 1);
    else
        stream(streaming, 2);
}
