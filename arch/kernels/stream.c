/* The streaming tile for three taps. The contract is in src/kernels/conv.h. */
#include "activation.h"
#include "elements.h"

enum { TAPS = 3, MOST_ROWS = 3 };

#define EACH_ROW                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int r = 0; r < rows; r++)

/** One pass of up to three filter rows over a line. */
typedef struct pass {
    vec w[MOST_ROWS][TAPS], bias;
    /** The sums of the next two outputs, so far. */
    vec next, after;
    const float *src[MOST_ROWS];
} pass;

/** `sum` plus tap `tap` of each row times column `x`. */
CVP_INLINE vec add_tap(const pass *p, vec sum, const vec x[MOST_ROWS], int tap, int rows) {
    EACH_ROW sum = vec_fma(x[r], p->w[r][tap], sum);
    return sum;
}

/** Takes in one column. With stride 2, only even columns start and end windows. */
CVP_INLINE vec take_column(pass *p, ptrdiff_t at, bool present, int stride, bool odd, int rows) {
    vec done = p->next;
    if (!present) {
        if (!odd) {
            p->next = stride == 1 ? p->after : p->bias;
            p->after = p->bias;
        }
        return done;
    }
    vec x[MOST_ROWS];
    EACH_ROW x[r] = vec_load_once(p->src[r] + at);
    if (odd) {
        p->next = add_tap(p, p->next, x, 1, rows);
        return done;
    }
    done = add_tap(p, done, x, 2, rows);
    if (stride == 1)
        p->next = add_tap(p, p->after, x, 1, rows);
    *(stride == 1 ? &p->after : &p->next) = add_tap(p, p->bias, x, 0, rows);
    return done;
}

/** Adds `rows` filter rows to one register of the line's sink, from the lanes `twist` away. */
CVP_INLINE void stream_rows(const cvp_streaming *s, const cvp_line *line, const cvp_filter_row *row,
                            const cvp_sink sink, int lane, int twist, bool twists, int stride,
                            int rows) {
    const int src_lane = lane ^ (twist & -VEC_LANES);
    const vec_bits partners = vec_lane_numbers() ^ twist;
    const float *weights = s->weights + twist * s->twist_stride + src_lane;
    pass p;
    p.bias = p.next = p.after = load_bias(twists ? NULL : sink.bias, lane);
    EACH_ROW {
        p.src[r] = s->src + (line->src + row[r].src + src_lane);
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
        if (twists)
            sum = vec_permute(sum, partners);
        if (twists || sink.addend)
            sum += vec_load(sink.addend + to);
        if (sink.clamps)
            sum = vec_clamp(sum, vec_splat(sink.min), vec_splat(sink.max));
        vec_store(sink.data + to, sum);
    }
}

/** All of a line's filter rows, a few at a time; each pass adds to the last. */
CVP_INLINE void stream_line(const cvp_streaming *s, const cvp_line *line, int twist, bool twists,
                            int stride) {
    cvp_sink sink = s->sink;
    sink.addend = twists ? sink.data : sink.addend;
    const cvp_filter_row *row = line->rows;
    do {
        const ptrdiff_t left = line->rows_end - row;
        sink.clamps = s->sink.clamps && left <= MOST_ROWS && twist == s->group - 1;
#pragma GCC unroll 1
        for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
            if (left >= MOST_ROWS)
                stream_rows(s, line, row, sink, lane, twist, twists, stride, MOST_ROWS);
            else if (left == 2)
                stream_rows(s, line, row, sink, lane, twist, twists, stride, 2);
            else if (left == 1)
                stream_rows(s, line, row, sink, lane, twist, twists, stride, 1);
            else
                stream_rows(s, line, row, sink, lane, twist, twists, stride, 0);
        }
        row += cvp_min(left, MOST_ROWS);
        sink.addend = sink.data;
        sink.bias = NULL;
    } while (row < line->rows_end);
}

CVP_INLINE void stream(const cvp_streaming *s, int stride) {
    for (const cvp_line *line = s->lines; line < s->lines_end; line++) {
        stream_line(s, line, 0, false, stride);
        for (int twist = 1; twist < s->group; twist++)
            stream_line(s, line, twist, true, stride);
    }
}

void KERNEL(stream)(const cvp_streaming *streaming) {
    if (streaming->stride == 1)
        stream(streaming, 1);
    else
        stream(streaming, 2);
}
