/* The contracts of src/kernels/conv.h. */
#include "rig.h"

#include <criterion/criterion.h>

enum { MOST_ITEMS = 24 };

/** Sometimes 16 bits, if the call `allows` it. */
static cvp_type random_type(rng *r, bool allows) {
    return allows && one_in(r, 2) ? (cvp_type)between(r, CVP_F16, CVP_BF16) : CVP_F32;
}

static void try_planar_gemm(const cvp_kernels *kernels, rng *r) {
    const bool whole = one_in(r, 3);
    const int64_t pixels = cvp_round_up(between(r, 1, 150), whole ? CVP_BLOCK : 1),
                  term_count = between(r, 1, MOST_ITEMS);
    const int rows = (int)between(r, 1, kernels->planar_rows), channels = (int)between(r, 1, 20);
    const ptrdiff_t pitch = pixels + between(r, 0, 3);
    const int64_t count = (2 * channels - 1) * pitch + pixels;
    ptrdiff_t terms[MOST_ITEMS];
    for (int64_t k = 0; k < term_count; k++)
        terms[k] = k ? between(r, 0, 50) : 50;
    const cvp_line lines[] = {{.src = 7}, {.dst = pitch}};
    const cvp_type type = random_type(r, true);
    const cvp_planar_gemm call = {.src = integers(r, CVP_F32, 57 + cvp_round_up(pixels, CVP_BLOCK)),
                                  .weights = integers(r, CVP_F32, term_count * (channels + rows)),
                                  .terms = terms,
                                  .lines = lines,
                                  .lines_end = lines + 2,
                                  .term_count = term_count,
                                  .pixels = pixels,
                                  .channels = channels,
                                  .rows = rows,
                                  .group_stride = term_count * rows,
                                  .dst_channel_stride = 2 * pitch,
                                  .sink = random_sink(r, type, count, channels)};

    void *expected = copy_of(call.sink.data, type, count);
    EACH(line, lines)
        for (int64_t c = 0; c < channels; c++)
            for (int64_t x = 0; x < pixels; x++) {
                float sum = 0;
                for (int64_t k = 0; k < term_count; k++)
                    sum += call.src[line->src + terms[k] + x] *
                           call.weights[c / rows * call.group_stride + k * rows + c % rows];
                const ptrdiff_t at = line->dst + c * call.dst_channel_stride + x;
                ref_store(type, expected, at, through(&call.sink, sum, c, at));
            }
    kernels->planar_gemm(&call);
    require_close(call.sink.data, expected, type, count, 0);
}

Test(conv_kernels, planar_gemm) { for_each_isa(try_planar_gemm, 300); }

static float slide_sum(const cvp_sliding *s, const cvp_line *line, const cvp_strip *strip,
                       int64_t o, int64_t lane, bool scalars) {
    float sum = 0;
    for (const cvp_slide *slide = strip->slides; slide < strip->slides_end; slide++)
        for (const cvp_filter_row *row = line->rows; row < line->rows_end; row++)
            for (int t = 0; t < slide->taps; t++)
                if (slide->present >> (o + t) & 1)
                    sum +=
                        s->src[line->src + slide->src + row->src + (o + t) * s->src_step + lane] *
                        s->weights[slide->weights + row->weights + t * s->weight_step +
                                   (scalars ? 0 : lane)];
    return sum;
}

static void try_sliding(const cvp_kernels *kernels, rng *r) {
    const bool scalars = one_in(r, 2);
    const int64_t most = kernels->strip_outputs, dst_step = between(r, 16, 19);
    const int64_t count = 4 * most * dst_step;
    cvp_filter_row rows[3];
    cvp_slide slides[3];
    for (int i = 0; i < 3; i++) {
        rows[i] = (cvp_filter_row){between(r, 0, 30), between(r, 0, 30)};
        slides[i] = (cvp_slide){between(r, 0, 30), between(r, 0, 30), UINT32_MAX,
                                (int)between(r, 1, kernels->strip_taps)};
        if (one_in(r, 2))
            slides[i].present = (uint32_t)between(r, 0, UINT32_MAX);
    }
    cvp_line lines[2];
    cvp_strip strips[2];
    for (int64_t i = 0; i < 2; i++) {
        lines[i] = (cvp_line){between(r, 0, 30), i * count / 2, rows, rows + between(r, 0, 3)};
        strips[i] = (cvp_strip){i * count / 4, (int)between(r, 1, most), slides + i,
                                slides + between(r, i, 3)};
    }
    const cvp_type type = random_type(r, true);
    const int lanes =
        scalars || type != CVP_F32 || one_in(r, 2) ? CVP_BLOCK : (int)between(r, 1, CVP_BLOCK);
    const cvp_sliding s = {.lanes = lanes,
                           .width = one_in(r, 2) ? lanes : CVP_BLOCK,
                           .src = integers(r, CVP_F32, 110 + 20 * (most + kernels->strip_taps)),
                           .weights = integers(r, CVP_F32, 80 + 20 * (int64_t)kernels->strip_taps),
                           .lines = lines,
                           .lines_end = lines + 2,
                           .strips = strips,
                           .strips_end = strips + 2,
                           .src_step = between(r, 1, 20),
                           .weight_step = between(r, 1, 20),
                           .dst_step = dst_step,
                           .sink = random_sink(r, type, count, scalars ? 1 : CVP_BLOCK)};

    void *expected = copy_of(s.sink.data, type, count);
    EACH(line, lines)
        EACH(strip, strips)
            for (int64_t o = 0; o < strip->outputs; o++)
                for (int64_t lane = 0; lane < s.width; lane++) {
                    const ptrdiff_t at = line->dst + strip->dst + o * dst_step + lane;
                    ref_store(type, expected, at,
                              lane >= lanes
                                  ? 0
                                  : through(&s.sink, slide_sum(&s, line, strip, o, lane, scalars),
                                            scalars ? 0 : lane, at));
                }
    (scalars ? kernels->slide_scalars : kernels->slide_blocks)(&s);
    require_close(s.sink.data, expected, type, count, 0);
}

Test(conv_kernels, sliding) { for_each_isa(try_sliding, 600); }

static float stream_sum(const cvp_streaming *s, const cvp_line *line, int64_t o, int64_t lane) {
    const cvp_type type = s->sink.type;
    float sum = 0;
    for (const cvp_filter_row *row = line->rows; row < line->rows_end; row++)
        for (int64_t t = 0, input = o * s->stride - s->pad; t < 3; t++, input++)
            for (int j = 0; j < s->group && input >= 0 && input < s->inputs; j++)
                sum +=
                    (float)ref_load(type, s->src,
                                    line->src + row->src + input * s->src_step + (lane ^ j)) *
                    s->weights[row->weights + t * CVP_BLOCK + j * s->partner_stride + (lane ^ j)];
    return sum;
}

static void try_stream(const cvp_kernels *kernels, rng *r) {
    cvp_filter_row rows[9];
    for (size_t i = 0; i < COUNT(rows); i++)
        rows[i] = (cvp_filter_row){i ? between(r, 0, 30) : 30, between(r, 0, 30)};
    cvp_streaming s = {.stride = (int)between(r, 1, 2)};
    s.group = (int)PICK(r, 1, 1, 1, 2, 4, 8, 16);
    s.inputs = between(r, 1, 30);
    s.outputs = between(r, 1, 20);
    s.pad = between(r, -2, 4);
    s.src_step = between(r, 1, 20);
    s.dst_step = between(r, 16, 19);
    s.partner_stride = between(r, 1, 50);
    const int64_t count = (2 * s.outputs - 1) * s.dst_step + CVP_BLOCK;
    const cvp_type type = random_type(r, s.group == 1 && kernels->streams_any_type);
    const int64_t most = type != CVP_F32 ? CVP_STREAM_ROWS : 9;
    const cvp_line lines[] = {{7, 0, rows, rows + between(r, 1, most)},
                              {0, s.outputs * s.dst_step, rows + 2, rows + between(r, 2, most)}};
    s.lanes =
        s.group > 1 || type != CVP_F32 || one_in(r, 2) ? CVP_BLOCK : (int)between(r, 1, CVP_BLOCK);
    s.width = one_in(r, 2) ? s.lanes : CVP_BLOCK;
    s.lines = lines;
    s.lines_end = lines + 2;
    s.src = integers(r, type, 37 + (s.inputs - 1) * s.src_step + s.lanes);
    s.weights = integers(r, CVP_F32, 78 + (s.group - 1) * s.partner_stride);
    s.sink = random_sink(r, type, count, CVP_BLOCK);

    void *expected = copy_of(s.sink.data, type, count);
    EACH(line, lines)
        for (int64_t o = 0; o < s.outputs; o++)
            for (int64_t lane = 0; lane < s.width; lane++) {
                const ptrdiff_t at = line->dst + o * s.dst_step + lane;
                ref_store(type, expected, at,
                          lane >= s.lanes
                              ? 0
                              : through(&s.sink, stream_sum(&s, line, o, lane), lane, at));
            }
    kernels->stream(&s);
    require_close(s.sink.data, expected, type, count, 0);
}

Test(conv_kernels, stream) { for_each_isa(try_stream, 400); }

static void try_pixelwise(const cvp_kernels *kernels, rng *r) {
    const cvp_filter_row rows[] = {{30, 0}, {between(r, 0, 30), 30}, {0, between(r, 0, 30)}};
    cvp_pixelwise p = {.inputs = between(r, 1, 5)};
    p.outputs = between(r, 1, 3);
    p.taps = between(r, 1, 5);
    p.stride = between(r, 1, 3);
    p.dilation = between(r, 1, 2);
    p.pad = between(r, -2, 4);
    p.blocks = between(r, 1, 18);
    p.src_step = between(r, 1, 20);
    p.dst_step = between(r, 16, 19);
    p.src_block_stride = between(r, 1, 50);
    p.weight_block_stride = between(r, 1, 50);
    p.dst_block_stride = 2 * p.outputs * p.dst_step;
    const cvp_line lines[] = {{7, 0, rows, rows + between(r, 0, 3)},
                              {0, p.outputs * p.dst_step, rows + 1, rows + 3}};
    p.lines = lines;
    p.lines_end = lines + 2;
    const cvp_type type = random_type(r, kernels->streams_any_type);
    p.src = integers(r, type,
                     37 + (p.inputs - 1) * p.src_step + (p.blocks - 1) * p.src_block_stride +
                         CVP_BLOCK);
    p.weights =
        integers(r, CVP_F32, 30 + (p.blocks - 1) * p.weight_block_stride + p.taps * CVP_BLOCK);
    const int64_t count = p.blocks * p.dst_block_stride - p.dst_step + CVP_BLOCK;
    p.sink = random_sink(r, type, count, p.blocks * CVP_BLOCK);

    void *expected = copy_of(p.sink.data, type, count);
    EACH(line, lines)
        for (int64_t o = 0; o < p.outputs; o++)
            for (int64_t c = 0; c < p.blocks * CVP_BLOCK; c++) {
                const int64_t block = c / CVP_BLOCK, lane = c % CVP_BLOCK;
                float sum = 0;
                for (const cvp_filter_row *row = line->rows; row < line->rows_end; row++)
                    for (int64_t t = 0, x = o * p.stride - p.pad; t < p.taps; t++, x += p.dilation)
                        if (x >= 0 && x < p.inputs)
                            sum += (float)ref_load(type, p.src,
                                                   line->src + row->src + x * p.src_step +
                                                       block * p.src_block_stride + lane) *
                                   p.weights[row->weights + t * CVP_BLOCK +
                                             block * p.weight_block_stride + lane];
                const ptrdiff_t at = line->dst + o * p.dst_step + block * p.dst_block_stride + lane;
                ref_store(type, expected, at, through(&p.sink, sum, c, at));
            }
    kernels->pixelwise(&p);
    require_close(p.sink.data, expected, type, count, 0);
}

Test(conv_kernels, pixelwise) { for_each_isa(try_pixelwise, 300); }

static void try_spread(const cvp_kernels *kernels, rng *r) {
    const bool merge = one_in(r, 2);
    const int64_t pixels = between(r, 1, 5), count = pixels * CVP_BLOCK;
    int32_t from[CVP_BLOCK];
    for (int lane = 0; lane < CVP_BLOCK; lane++)
        from[lane] = (int32_t)(merge ? between(r, -20, 35) : between(r, 0, CVP_BLOCK - 1));
    const float *src = integers(r, CVP_F32, count);
    float *dst = integers(r, CVP_F32, count), *expected = copy_of(dst, CVP_F32, count);
    for (int64_t i = 0; i < count; i++)
        if (from[i % CVP_BLOCK] >= 0 && from[i % CVP_BLOCK] < CVP_BLOCK)
            expected[i] = src[i - i % CVP_BLOCK + from[i % CVP_BLOCK]];
    kernels->spread(dst, src, pixels, from, merge);
    require_close(dst, expected, CVP_F32, count, 0);
}

Test(conv_kernels, spread) { for_each_isa(try_spread, 100); }
