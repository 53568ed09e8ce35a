/* Each microkernel by itself, on data that fits the nearest caches. */
#include "suite/roof.h"
#include "support/support.h"

#include "cpu/dispatch.h"
#include "gemm/panels.h"

#include <stdlib.h>

enum { FLOATS = 1 << 16 };

/* The buffers of one benchmark, and the arguments of whichever kernel it calls. */
typedef struct call {
    const cvp_kernels *kernels;
    float *src, *weights, *dst;
    const cvp_gemm *gemm;
    cvp_gemm_call product;
    cvp_planar_gemm planar_gemm;
    cvp_streaming streaming;
    cvp_pool_job pool;
    cvp_pool_line pool_line;
    cvp_sliding sliding;
    cvp_sliding_kernel *slide;
    cvp_transform transform;
    cvp_transform_kernel *transformer;
    cvp_narrowing narrowing;
    cvp_patch patch;
    cvp_epilogue epilogue;
} call;

static call call_new(cvp_isa isa) {
    return (call){.kernels = cvp_find_kernels(isa),
                  .src = buffer_random(FLOATS, 1),
                  .weights = buffer_random(FLOATS, 1),
                  .dst = buffer_random(FLOATS, 1)};
}

static void call_free(call *c) {
    free(c->src);
    free(c->weights);
    free(c->dst);
}

static void run_gemm(void *context) {
    const call *c = context;
    c->gemm->multiply(&c->product);
}

typedef struct gemm_case {
    const char *name;
    int terms;
    cvp_type operands;
    bool scaled;
} gemm_case;

/* Full microtiles. Their share of the peak is that of float32's, so narrow ones pass 100%. */
static void time_gemm(bench_state *state, cvp_isa isa, const void *argument) {
    enum { ROWS = 24 };
    call c = call_new(isa);
    const gemm_case *g = argument;
    c.gemm = cvp_select_gemm(c.kernels, g->operands, g->scaled);
    const int lanes = c.gemm->best_blocks * CVP_BLOCK;
    const cvp_run run = {.length = cvp_run_terms(c.gemm, g->terms)};
    ptrdiff_t src_rows[ROWS];
    ptrdiff_t dst_rows[ROWS];
    for (ptrdiff_t row = 0; row < ROWS; row++) {
        src_rows[row] = row * run.length;
        dst_rows[row] = row * lanes;
    }
    c.product = (cvp_gemm_call){.src = c.src,
                                .weights = c.weights,
                                .src_rows = src_rows,
                                .dst_rows = dst_rows,
                                .runs = &run,
                                .rows = ROWS,
                                .run_count = 1,
                                .lanes = lanes,
                                .width = lanes,
                                .scaled = g->scaled,
                                .dst_block_stride = CVP_BLOCK,
                                .sink = {c.dst, .type = cvp_sum_type(c.gemm)},
                                .upcoming = c.weights};
    report_flops(state, isa, 2.0 * ROWS * lanes * g->terms, bench_time(state, run_gemm, &c));
    call_free(&c);
}

static void run_narrow(void *context) {
    const call *c = context;
    (c->narrowing.balance ? c->kernels->narrow_scaled : c->kernels->narrow)(&c->narrowing);
}

/* To int16, from the argument's type: scaled, unless that is an integer. */
static void time_narrow(bench_state *state, cvp_isa isa, const void *argument) {
    enum { PIXELS = 48, CHANNELS = 64 };
    const cvp_type type = *(const cvp_type *)argument;
    const bool scaled = !cvp_is_quantized(type);
    call c = call_new(isa);
    c.narrowing = (cvp_narrowing){c.src,
                                  c.dst,
                                  type,
                                  CVP_I16,
                                  .pixels = PIXELS,
                                  .pixel_stride = CVP_BLOCK,
                                  .block_stride = (ptrdiff_t)PIXELS * CVP_BLOCK,
                                  .pitch = CHANNELS + 2,
                                  .channels = CHANNELS,
                                  .terms = CHANNELS + 2 * scaled,
                                  .balance = scaled ? c.weights : nullptr};
    report_traffic(state, isa, c.src, cvp_type_bytes(type) * PIXELS * CHANNELS, c.dst,
                   sizeof(int16_t[PIXELS][CHANNELS]), bench_time(state, run_narrow, &c));
    call_free(&c);
}

static void run_planar_gemm(void *context) {
    const call *c = context;
    c->kernels->planar_gemm(&c->planar_gemm);
}

/* One line under a 3x3 filter on three channels, as in a first layer. */
static void time_planar_gemm(bench_state *state, cvp_isa isa, const void *) {
    enum { TERMS = 27, PIXELS = 256, ROW = PIXELS + CVP_BLOCK };
    call c = call_new(isa);
    ptrdiff_t terms[TERMS];
    for (ptrdiff_t term = 0; term < TERMS; term++)
        terms[term] = term / 3 * ROW + term % 3;
    const cvp_line line = {};
    c.planar_gemm = (cvp_planar_gemm){.src = c.src,
                                      .weights = c.weights,
                                      .terms = terms,
                                      .lines = &line,
                                      .lines_end = &line + 1,
                                      .term_count = TERMS,
                                      .pixels = PIXELS,
                                      .channels = c.kernels->planar_rows,
                                      .rows = c.kernels->planar_rows,
                                      .dst_channel_stride = ROW,
                                      .sink = {.data = c.dst, .epilogue.bias = c.weights}};
    report_flops(state, isa, 2.0 * TERMS * PIXELS * c.planar_gemm.channels,
                 bench_time(state, run_planar_gemm, &c));
    call_free(&c);
}

static void run_stream(void *context) {
    const call *c = context;
    c->kernels->stream(&c->streaming);
}

/* One line under a 3x3 depthwise filter. */
static void time_stream(bench_state *state, cvp_isa isa, const void *) {
    enum { TAPS = 3, PIXELS = 112 };
    call c = call_new(isa);
    cvp_filter_row rows[TAPS];
    for (ptrdiff_t row = 0; row < TAPS; row++)
        rows[row] =
            (cvp_filter_row){.src = row * PIXELS * CVP_BLOCK, .weights = row * TAPS * CVP_BLOCK};
    const cvp_line line = {.rows = rows, .rows_end = rows + TAPS};
    c.streaming = (cvp_streaming){.src = c.src,
                                  .weights = c.weights,
                                  .lines = &line,
                                  .lines_end = &line + 1,
                                  .inputs = PIXELS,
                                  .outputs = PIXELS,
                                  .pad = 1,
                                  .stride = 1,
                                  .group = 1,
                                  .lanes = CVP_BLOCK,
                                  .width = CVP_BLOCK,
                                  .src_step = CVP_BLOCK,
                                  .dst_step = CVP_BLOCK,
                                  .sink = {.data = c.dst, .epilogue.bias = c.weights}};
    report_flops(state, isa, 2.0 * TAPS * TAPS * PIXELS * CVP_BLOCK,
                 bench_time(state, run_stream, &c));
    call_free(&c);
}

static void run_slide(void *context) {
    const call *c = context;
    c->slide(&c->sliding);
}

typedef struct sliding_case {
    const char *name;
    int taps;
    bool scalars;
} sliding_case;

/* Full strips under a square filter, with no padding. */
static void time_slide(bench_state *state, cvp_isa isa, const void *argument) {
    enum { LINES = 8, MOST_ROWS = 7, LINE_FLOATS = 23 * CVP_BLOCK };
    const sliding_case *s = argument;
    call c = call_new(isa);
    const int taps = s->taps < c.kernels->strip_taps ? s->taps : c.kernels->strip_taps;
    const ptrdiff_t weight_step = s->scalars ? 1 : CVP_BLOCK;
    cvp_filter_row rows[MOST_ROWS];
    cvp_line lines[LINES];
    for (ptrdiff_t row = 0; row < s->taps; row++)
        rows[row] = (cvp_filter_row){.src = row * LINE_FLOATS, .weights = row * taps * weight_step};
    for (ptrdiff_t line = 0; line < LINES; line++)
        lines[line] = (cvp_line){.src = line * LINE_FLOATS,
                                 .dst = line * LINE_FLOATS,
                                 .rows = rows,
                                 .rows_end = rows + s->taps};
    const cvp_slide slide = {.present = UINT32_MAX, .taps = taps};
    const cvp_strip strip = {
        .outputs = c.kernels->strip_outputs, .slides = &slide, .slides_end = &slide + 1};
    c.slide = s->scalars ? c.kernels->slide_scalars : c.kernels->slide_blocks;
    c.sliding = (cvp_sliding){.src = c.src,
                              .weights = c.weights,
                              .lines = lines,
                              .lines_end = lines + LINES,
                              .strips = &strip,
                              .strips_end = &strip + 1,
                              .src_step = CVP_BLOCK,
                              .weight_step = weight_step,
                              .lanes = CVP_BLOCK,
                              .width = CVP_BLOCK,
                              .dst_step = CVP_BLOCK,
                              .sink = {.data = c.dst, .epilogue.bias = c.weights}};
    report_flops(state, isa, 2.0 * LINES * strip.outputs * CVP_BLOCK * s->taps * taps,
                 bench_time(state, run_slide, &c));
    call_free(&c);
}

static void run_transform(void *context) {
    const call *c = context;
    c->transformer(&c->transform);
}

typedef struct transform_case {
    const char *name;
    int outputs;
    bool of_inputs;
} transform_case;

/* Along one axis, for a 3-tap filter. */
static void time_transform(bench_state *state, cvp_isa isa, const void *argument) {
    enum { TILES = 32 };
    const transform_case *t = argument;
    call c = call_new(isa);
    c.transformer = t->of_inputs ? c.kernels->transform_inputs : c.kernels->transform_outputs;
    const int points = t->outputs + 2, length = t->of_inputs ? points : t->outputs;
    const cvp_loop once = {1, 0, 0},
                   tiles = {TILES, (ptrdiff_t)points * CVP_BLOCK, (ptrdiff_t)length * CVP_BLOCK};
    c.transform = (cvp_transform){.src = c.src,
                                  .sink = {.data = c.dst},
                                  .loop = {once, once, tiles},
                                  .src_step = CVP_BLOCK,
                                  .dst_step = CVP_BLOCK,
                                  .points = points,
                                  .length = length,
                                  .end = length,
                                  .upcoming = (const char *)c.src};
    const size_t element_bytes = sizeof(float[TILES][CVP_BLOCK]);
    const size_t read = element_bytes * (size_t)c.transform.points;
    const size_t written = t->of_inputs ? read : element_bytes * (size_t)t->outputs;
    report_traffic(state, isa, c.src, read, c.dst, written, bench_time(state, run_transform, &c));
    call_free(&c);
}

static void run_load(void *context) {
    const call *c = context;
    c->kernels->load_block(&c->patch);
}

static void run_store(void *context) {
    const call *c = context;
    c->kernels->store_block(&c->patch, &c->epilogue);
}

typedef struct transfer_case {
    const char *name;
    void (*run)(void *context);
    cvp_layout layout;
    cvp_type type;
    cvp_curve curve;
} transfer_case;

static void time_transfer(bench_state *state, cvp_isa isa, const void *argument) {
    enum { PIXELS = 208 };
    const transfer_case *t = argument;
    call c = call_new(isa);
    const bool loads = t->run == run_load;
    const bool first = t->layout == CVP_CHANNELS_FIRST;
    c.patch = (cvp_patch){.data = loads ? c.src : c.dst,
                          .scratch = loads ? c.dst : c.src,
                          .rows = 1,
                          .pixels = PIXELS,
                          .pixel_stride = first ? 1 : CVP_BLOCK,
                          .lane_stride = first ? PIXELS : 1,
                          .type = t->type,
                          .lanes = CVP_BLOCK,
                          .width = CVP_BLOCK};
    c.epilogue.curve = t->curve;
    const cvp_requantization requantization = {
        (const int32_t *)c.weights, {cvp_pool_ones, 0}, CVP_I32, .most = UINT8_MAX};
    c.epilogue.requantization = cvp_is_quantized(t->type) ? &requantization : nullptr;
    const size_t scratch_bytes = sizeof(float[PIXELS][CVP_BLOCK]);
    const size_t tensor_bytes = cvp_type_bytes(t->type) * PIXELS * CVP_BLOCK;
    report_traffic(state, isa, c.src, loads ? tensor_bytes : scratch_bytes, c.dst,
                   loads ? scratch_bytes : tensor_bytes, bench_time(state, t->run, &c));
    call_free(&c);
}

static void run_pool_lanes(void *context) {
    const call *c = context;
    c->kernels->pool_lanes(&c->pool);
}

static void run_pool_bytes(void *context) {
    const call *c = context;
    c->kernels->pool_bytes(&c->pool);
}

static void run_pool_scan(void *context) {
    const call *c = context;
    c->kernels->pool_scan(&c->pool, &c->pool_line);
}

typedef struct pool_case {
    const char *name;
    void (*run)(void *context);
    cvp_reduction kind;
    int64_t taps, stride;
} pool_case;

/* Windows along one line of blocks. */
static void time_pool(bench_state *state, cvp_isa isa, const void *argument) {
    enum { OUTPUTS = 128 };
    static const ptrdiff_t taps[] = {0, CVP_BLOCK, CVP_BLOCK + CVP_BLOCK};
    const pool_case *p = argument;
    call c = call_new(isa);
    const cvp_type type = p->run == run_pool_bytes ? CVP_U8 : CVP_F32;
    const size_t block_bytes = cvp_type_bytes(type) * CVP_BLOCK;
    c.pool = (cvp_pool_job){.src = c.src,
                            .src_type = type,
                            .dst_type = type,
                            .dst = c.dst,
                            .src_end = c.src + FLOATS,
                            .kind = p->kind,
                            .taps = taps,
                            .tap_count = p->run != run_pool_scan ? p->taps : 0,
                            .lanes = CVP_BLOCK};
    for (int i = 0; i < CVP_POOL_LOOPS; i++)
        c.pool.loop[i].count = 1;
    if (p->run != run_pool_scan)
        c.pool.loop[CVP_POOL_LOOPS - 1] = (cvp_pool_loop){
            .count = OUTPUTS, .src_step = p->stride * CVP_BLOCK, .dst_step = CVP_BLOCK};
    c.pool_line = (cvp_pool_line){.inputs = (OUTPUTS - 1) * p->stride + p->taps,
                                  .outputs = OUTPUTS,
                                  .stride = p->stride,
                                  .taps = p->taps,
                                  .group = cvp_scan_group(p->taps, p->stride),
                                  .src_step = CVP_BLOCK,
                                  .dst_step = CVP_BLOCK};
    report_traffic(state, isa, c.src, (size_t)c.pool_line.inputs * block_bytes, c.dst,
                   OUTPUTS * block_bytes, bench_time(state, p->run, &c));
    call_free(&c);
}

void add_microkernels(cvp_isa isa) {
    static const gemm_case GEMMS[] = {{"gemm_32_terms", 32, CVP_F32, false},
                                      {"gemm_144_terms", 144, CVP_F32, false},
                                      {"gemm_bfloat16_256_terms", 256, CVP_BF16, false},
                                      {"gemm_scaled_int16_64_terms", 64, CVP_I16, true},
                                      {"gemm_scaled_int16_256_terms", 256, CVP_I16, true},
                                      {"gemm_int16_256_terms", 256, CVP_I16, false},
                                      {"gemm_uint8_512_terms", 512, CVP_U8, false},
                                      {"gemm_int8_512_terms", 512, CVP_I8, false}};
    for (const gemm_case *g = GEMMS; g < GEMMS + COUNT(GEMMS); g++)
        if (cvp_select_gemm(cvp_find_kernels(isa), g->operands, g->scaled))
            bench_add(isa, "kernel", g->name, time_gemm, g);
    static const cvp_type NARROWED[] = {CVP_F32, CVP_U8};
    bench_add(isa, "kernel", "narrow_scaled_f32", time_narrow, &NARROWED[0]);
    bench_add(isa, "kernel", "narrow_u8", time_narrow, &NARROWED[1]);
    bench_add(isa, "kernel", "planar_gemm_27_terms", time_planar_gemm, nullptr);
    bench_add(isa, "kernel", "stream_3x3", time_stream, nullptr);

    static const sliding_case SLIDES[] = {{"slide_blocks_3x3", 3, false},
                                          {"slide_blocks_7x7", 7, false},
                                          {"slide_scalars_5x5", 5, true}};
    for (size_t i = 0; i < COUNT(SLIDES); i++)
        bench_add(isa, "kernel", SLIDES[i].name, time_slide, &SLIDES[i]);

    static const transform_case TRANSFORMS[] = {{"transform_inputs_F4", 4, true},
                                                {"transform_inputs_F6", 6, true},
                                                {"transform_outputs_F4", 4, false},
                                                {"transform_outputs_F6", 6, false}};
    for (size_t i = 0; i < COUNT(TRANSFORMS); i++)
        bench_add(isa, "kernel", TRANSFORMS[i].name, time_transform, &TRANSFORMS[i]);

    static const transfer_case TRANSFERS[] = {
        {"load_blocked", run_load, CVP_BLOCKED, CVP_F32, CVP_NO_CURVE},
        {"load_blocked_f16", run_load, CVP_BLOCKED, CVP_F16, CVP_NO_CURVE},
        {"load_blocked_bf16", run_load, CVP_BLOCKED, CVP_BF16, CVP_NO_CURVE},
        {"load_blocked_u8", run_load, CVP_BLOCKED, CVP_U8, CVP_NO_CURVE},
        {"load_first", run_load, CVP_CHANNELS_FIRST, CVP_F32, CVP_NO_CURVE},
        {"store_blocked", run_store, CVP_BLOCKED, CVP_F32, CVP_NO_CURVE},
        {"store_blocked_f16", run_store, CVP_BLOCKED, CVP_F16, CVP_NO_CURVE},
        {"store_blocked_bf16", run_store, CVP_BLOCKED, CVP_BF16, CVP_NO_CURVE},
        {"store_blocked_u8", run_store, CVP_BLOCKED, CVP_U8, CVP_NO_CURVE},
        {"store_first", run_store, CVP_CHANNELS_FIRST, CVP_F32, CVP_NO_CURVE},
        {"store_silu", run_store, CVP_BLOCKED, CVP_F32, CVP_CURVE_SILU},
        {"store_gelu", run_store, CVP_BLOCKED, CVP_F32, CVP_CURVE_GELU}};
    for (size_t i = 0; i < COUNT(TRANSFERS); i++)
        bench_add(isa, "kernel", TRANSFERS[i].name, time_transfer, &TRANSFERS[i]);

    static const pool_case POOLS[] = {
        {"pool_lanes_sum_2_stride2", run_pool_lanes, CVP_SUM, 2, 2},
        {"pool_lanes_max_3_stride2", run_pool_lanes, CVP_MAXIMUM, 3, 2},
        {"pool_bytes_max_3_stride2", run_pool_bytes, CVP_MAXIMUM, 3, 2},
        {"pool_scan_sum_31", run_pool_scan, CVP_SUM, 31, 1},
        {"pool_scan_max_31", run_pool_scan, CVP_MAXIMUM, 31, 1}};
    for (size_t i = 0; i < COUNT(POOLS); i++)
        bench_add(isa, "kernel", POOLS[i].name, time_pool, &POOLS[i]);
}
