/* The streaming tile for three taps. The contract is in src/kernels/conv.h. */
#include "elements.h"

enum { TAPS = 3, STREAM_ROWS = 3 };
_Static_assert((int)STREAM_HALF_ROWS <= STREAM_ROWS, "float16 takes a single pass");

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
        EACH_ROW x[r] = p->type == CVP_F16 ? vec_load_half((const uint16_t *)p->src[r] + at)
                                           : vec_load_once((const float *)p->src[r] + at);
        EACH_ROW ending = vec_fma(x[r], p->w[r][2], ending);
        EACH_ROW middle = vec_fma(x[r], p->w[r][1], middle);
        EACH_ROW starting = vec_fma(x[r], p->w[r][0], starting);
    }
    p->next = stride == 1 || odd ? middle : starting;
    p->after = starting;
    return ending;
}

/** Adds `rows` filter rows to one register of the line's sink, from the lanes `twist` away. */
CVP_INLINE void stream_rows(const cvp_streaming *s, const cvp_line *line, const cvp_filter_row *row,
                            const cvp_sink sink, int lane, int twist, bool twists, cvp_type type,
                            int stride, int rows) {
    const int src_lane = lane ^ (twist & -VEC_LANES);
    const vec_bits partners = vec_lane_numbers() ^ twist;
    const float *weights = s->weights + twist * s->twist_stride + src_lane;
    pass p;
    p.type = type;
    p.bias = p.next = p.after = load_bias(twists ? NULL : sink.bias, lane);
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
        if (twists)
            sum = vec_permute(sum, partners);
        CVP_ASSUME(!twists || sink.addend);
        sink_vector(&sink, type, to, sum);
    }
}

/** All of a line's filter rows, a few at a time; each pass adds to the last. */
CVP_INLINE void stream_line(const cvp_streaming *s, const cvp_line *line, int twist, bool twists,
                            cvp_type type, int stride) {
    cvp_sink sink = s->sink;
    sink.addend = twists ? sink.data : sink.addend;
    const cvp_filter_row *row = line->rows;
    do {
        const ptrdiff_t left = line->rows_end - row;
        sink.clamps = s->sink.clamps && left <= STREAM_ROWS && twist == s->group - 1;
#pragma GCC unroll 1
        for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
            if (left >= STREAM_ROWS)
                stream_rows(s, line, row, sink, lane, twist, twists, type, stride, STREAM_ROWS);
            else if (left == 2)
                stream_rows(s, line, row, sink, lane, twist, twists, type, stride, 2);
            else if (left == 1)
                stream_rows(s, line, row, sink, lane, twist, twists, type, stride, 1);
            else
                stream_rows(s, line, row, sink, lane, twist, twists, type, stride, 0);
        }
        row += cvp_min(left, STREAM_ROWS);
        sink.addend = sink.data;
        sink.bias = NULL;
    } while (row < line->rows_end);
}

CVP_INLINE void stream(const cvp_streaming *s, int stride) {
    for (const cvp_line *line = s->lines; line < s->lines_end; line++) {
        if (STREAM_HALF_ROWS > 0 && s->sink.half)
            stream_line(s, line, 0, false, CVP_F16, stride);
        else
            stream_line(s, line, 0, false, CVP_F32, stride);
        for (int twist = 1; twist < s->group; twist++)
            stream_line(s, line, twist, true, CVP_F32, stride);
    }
}

void KERNEL(stream)(const cvp_streaming *streaming) {
    if (streaming->stride == 1)
        stream(streaming, 1);
    else
        stream(streaming, 2);
}
