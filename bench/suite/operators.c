/* Whole operators through the public API, on one thread. */
#include "suite/roof.h"
#include "support/support.h"

#include <convpool/conv.h>
#include <convpool/pool.h>

#include <math.h>
#include <stdlib.h>

/* A cube of `rank` axes with "same" padding. Pooling has no `out_channels`. */
typedef struct layer {
    const char *name;
    int rank;
    int64_t in_channels, out_channels, size, kernel, stride;
    cvp_layout layout;
    int64_t groups;
    bool transposed;
    const char *algorithm;
    cvp_pool_kind kind;
} layer;

#define LAYER(title, axes, in, out, side, taps, step, ...)                                         \
    {.name = (title),                                                                              \
     .rank = (axes),                                                                               \
     .in_channels = (in),                                                                          \
     .out_channels = (out),                                                                        \
     .size = (side),                                                                               \
     .kernel = (taps),                                                                             \
     .stride = (step),                                                                             \
     .layout = __VA_ARGS__}

static const layer CONVS[] = {
    LAYER("3x3x3_64ch_32^3", 3, 64, 64, 32, 3, 1, CVP_BLOCKED),
    LAYER("3x3x3_64ch_32^3_first", 3, 64, 64, 32, 3, 1, CVP_CHANNELS_FIRST),
    LAYER("3x3x3_256ch_8^3", 3, 256, 256, 8, 3, 1, CVP_BLOCKED),
    LAYER("3x3x3_64ch_16^3_direct", 3, 64, 64, 16, 3, 1, CVP_BLOCKED, .algorithm = "direct"),
    LAYER("3x3_64ch_56^2", 2, 64, 64, 56, 3, 1, CVP_BLOCKED),
    LAYER("3x3_64ch_56^2_last", 2, 64, 64, 56, 3, 1, CVP_CHANNELS_LAST),
    LAYER("3x3_64ch_56^2_direct", 2, 64, 64, 56, 3, 1, CVP_BLOCKED, .algorithm = "direct"),
    LAYER("3x3_512ch_7^2", 2, 512, 512, 7, 3, 1, CVP_BLOCKED),
    LAYER("3x3_128ch_56^2_stride2", 2, 128, 128, 56, 3, 2, CVP_BLOCKED),
    LAYER("7_128ch_4096", 1, 128, 128, 4096, 7, 1, CVP_BLOCKED),
    LAYER("1x1_256ch_28^2", 2, 256, 256, 28, 1, 1, CVP_BLOCKED),
    LAYER("3x3_128ch_56^2_depthwise", 2, 128, 128, 56, 3, 1, CVP_BLOCKED, .groups = 128),
    LAYER("5x5x5_64ch_16^3_depthwise", 3, 64, 64, 16, 5, 1, CVP_BLOCKED, .groups = 64),
    LAYER("4x4_128ch_32^2_transposed", 2, 128, 128, 32, 4, 2, CVP_BLOCKED, .transposed = true),
    LAYER("5x5_1ch_1024^2_first", 2, 1, 1, 1024, 5, 1, CVP_CHANNELS_FIRST),
};

static const layer POOLS[] = {
    LAYER("max_3x3_64ch_112^2_stride2", 2, 64, 0, 112, 3, 2, CVP_BLOCKED, .kind = CVP_POOL_MAX),
    LAYER("avg_2x2x2_64ch_32^3_stride2", 3, 64, 0, 32, 2, 2, CVP_BLOCKED),
    LAYER("avg_2x2x2_64ch_32^3_stride2_first", 3, 64, 0, 32, 2, 2, CVP_CHANNELS_FIRST),
    LAYER("avg_2x2x2_1ch_160^3_stride2_first", 3, 1, 0, 160, 2, 2, CVP_CHANNELS_FIRST),
    LAYER("avg_3x3x3_64ch_24^3", 3, 64, 0, 24, 3, 1, CVP_BLOCKED),
    LAYER("avg_9x9x9_1ch_96^3_first", 3, 1, 0, 96, 9, 1, CVP_CHANNELS_FIRST),
};

static const layer WIDE_WINDOWS[] = {
    LAYER("avg_31_16ch_96^3", 3, 16, 0, 96, 31, 1, CVP_BLOCKED),
    LAYER("avg_31_1ch_96^3_first", 3, 1, 0, 96, 31, 1, CVP_CHANNELS_FIRST),
    LAYER("max_31_1ch_96^3_first", 3, 1, 0, 96, 31, 1, CVP_CHANNELS_FIRST, .kind = CVP_POOL_MAX),
};

static const layer VOLUMES[] = {
    LAYER("3x3x3_32ch_48^3", 3, 32, 32, 48, 3, 1, CVP_BLOCKED),
    LAYER("3x3x3_4ch_48^3_first", 3, 4, 32, 48, 3, 1, CVP_CHANNELS_FIRST),
};

/* A planned layer with its buffers. */
typedef struct job {
    cvp_conv_desc desc;
    cvp_conv *conv;
    cvp_pool *pool;
    cvp_shape input, output;
    size_t src_bytes, dst_bytes;
    int64_t weight_count;
    float *src, *dst, *weights;
    void *packed, *workspace;
} job;

static cvp_shape input_of(const layer *l) {
    return (cvp_shape){l->rank, 1, l->in_channels, {l->size, l->size, l->size}};
}

static void set_geometry(const layer *l, int64_t *size, cvp_window *window) {
    window->padding = CVP_PAD_SAME_UPPER;
    for (int axis = 0; axis < l->rank; axis++) {
        size[axis] = l->size;
        window->kernel[axis] = l->kernel;
        window->stride[axis] = l->stride;
    }
}

static void pack(void *context) {
    const job *j = context;
    MUST(cvp_conv_pack, j->conv, j->weights, nullptr, j->packed);
}

static void plan_conv(job *j, const layer *l, cvp_isa isa) {
    cvp_conv_desc *d = &j->desc;
    *d = cvp_conv_defaults(l->rank);
    d->in_channels = l->in_channels;
    d->out_channels = l->out_channels;
    d->groups = l->groups ? l->groups : 1;
    set_geometry(l, d->size, &d->window);
    d->transposed = l->transposed;
    d->src.layout = d->dst.layout = l->layout;
    d->isa = isa;
    d->algorithm = l->algorithm;
    MUST(cvp_conv_create, d, &j->conv);
    j->output = cvp_conv_output_shape(j->conv);
    j->workspace = buffer_new(cvp_conv_workspace_bytes(j->conv, 1));
    j->weight_count =
        d->out_channels * d->in_channels / d->groups * llround(pow((double)l->kernel, l->rank));
    j->weights = buffer_random(j->weight_count, 1);
    j->packed = buffer_new(cvp_conv_packed_bytes(j->conv));
    pack(j);
}

static void plan_pool(job *j, const layer *l, cvp_isa isa) {
    cvp_pool_desc d = cvp_pool_defaults(l->rank, l->kind);
    d.channels = l->in_channels;
    set_geometry(l, d.size, &d.window);
    d.src.layout = d.dst.layout = l->layout;
    d.isa = isa;
    MUST(cvp_pool_create, &d, &j->pool);
    j->output = cvp_pool_output_shape(j->pool);
    j->workspace = buffer_new(cvp_pool_workspace_bytes(j->pool, 1));
}

static job job_new(const layer *l, cvp_isa isa) {
    job j = {.input = input_of(l)};
    (l->out_channels ? plan_conv : plan_pool)(&j, l, isa);
    j.src_bytes = tensor_bytes(&j.input, CVP_F32, l->layout);
    j.dst_bytes = tensor_bytes(&j.output, CVP_F32, l->layout);
    j.src = buffer_random((int64_t)(j.src_bytes / sizeof *j.src), 1);
    j.dst = buffer_new(j.dst_bytes);
    return j;
}

/* Also labels the benchmark with the plan's algorithm. */
static void job_finish(bench_state *state, job *j) {
    bench_label(state, j->conv ? cvp_conv_algorithm(j->conv) : cvp_pool_algorithm(j->pool));
    cvp_conv_destroy(j->conv);
    cvp_pool_destroy(j->pool);
    void *buffers[] = {j->src, j->dst, j->weights, j->packed, j->workspace};
    for (size_t i = 0; i < COUNT(buffers); i++)
        free(buffers[i]);
}

static void run(void *context) {
    const job *j = context;
    cvp_conv_args conv = {
        .src = j->src, .dst = j->dst, .packed = j->packed, .workspace = j->workspace};
    cvp_pool_args pool = {.src = j->src, .dst = j->dst, .workspace = j->workspace};
    if (j->conv)
        MUST(cvp_conv_run, j->conv, &conv, nullptr);
    else
        MUST(cvp_pool_run, j->pool, &pool, nullptr);
}

/* Multiplies are counted as the direct method does them, so Winograd passes 100% of the peak. */
static void time_run(bench_state *state, cvp_isa isa, const void *argument) {
    job j = job_new(argument, isa);
    double seconds = bench_time(state, run, &j);
    const cvp_shape *swept = j.desc.transposed ? &j.input : &j.output;
    int64_t multiplies = shape_elements(swept) / swept->channels * j.weight_count;
    if (j.conv)
        report_flops(state, isa, 2.0 * (double)multiplies, seconds);
    if (j.pool || j.desc.groups == j.desc.in_channels)
        report_traffic(state, isa, j.src, j.src_bytes, j.dst, j.dst_bytes, seconds);
    job_finish(state, &j);
}

static void plan_again(void *context) {
    job *j = context;
    cvp_conv_destroy(j->conv);
    MUST(cvp_conv_create, &j->desc, &j->conv);
}

static void time_planning(bench_state *state, cvp_isa isa, const void *argument) {
    job j = job_new(argument, isa);
    bench_time(state, plan_again, &j);
    job_finish(state, &j);
}

static void time_packing(bench_state *state, cvp_isa isa, const void *argument) {
    job j = job_new(argument, isa);
    double seconds = bench_time(state, pack, &j);
    bench_report(state, "ns/weight", seconds * 1e9 / (double)j.weight_count);
    job_finish(state, &j);
}

/* Like a scan: a ball of data, with zeros all around it. */
static void time_zero_background(bench_state *state, cvp_isa isa, const void *argument) {
    const layer *l = argument;
    job j = job_new(l, isa);
    double dense = least_seconds(run, &j);
    const int64_t n = l->size;
    const int64_t lanes = l->layout == CVP_BLOCKED ? CVP_BLOCK : 1;
    for (int64_t i = 0; i < shape_elements(&j.input); i++) {
        int64_t squared_radius = 0;
        for (int64_t axis = 0, rest = i / lanes; axis < l->rank; axis++, rest /= n)
            squared_radius += (rest % n - n / 2) * (rest % n - n / 2);
        if (squared_radius > n * n / 6)
            j.src[i] = 0;
    }
    bench_time(state, run, &j);
    bench_report(state, "times_dense", least_seconds(run, &j) / dense);
    job_finish(state, &j);
}

static void time_wide_window(bench_state *state, cvp_isa isa, const void *argument) {
    layer narrow = *(const layer *)argument;
    narrow.kernel = 3;
    job j = job_new(&narrow, isa);
    double narrow_seconds = least_seconds(run, &j);
    job_finish(state, &j);
    j = job_new(argument, isa);
    bench_time(state, run, &j);
    bench_report(state, "times_window_3", least_seconds(run, &j) / narrow_seconds);
    job_finish(state, &j);
}

static void add_all(cvp_isa isa, const char *group, bench_body *body, const layer *layers,
                    size_t count) {
    for (size_t i = 0; i < count; i++)
        bench_add(isa, group, layers[i].name, body, &layers[i]);
}

void add_operators(cvp_isa isa) {
    add_all(isa, "conv", time_run, CONVS, COUNT(CONVS));
    add_all(isa, "pool", time_run, POOLS, COUNT(POOLS));
    add_all(isa, "wide_window", time_wide_window, WIDE_WINDOWS, COUNT(WIDE_WINDOWS));
    add_all(isa, "zero_background", time_zero_background, VOLUMES, COUNT(VOLUMES));
    add_all(isa, "plan", time_planning, CONVS, COUNT(CONVS));
    add_all(isa, "pack", time_packing, CONVS, COUNT(CONVS));
}
