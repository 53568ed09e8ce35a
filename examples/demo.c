/* A conv2d on an image, then a 3D U-Net block: each is timed and checked against the reference. */
#include <convpool/convpool.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RUNS = 10 };
static const double TOLERANCE = 5e-6;

static cvp_error error;

static void fail(const char *message) {
    (void)fprintf(stderr, "demo: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(cvp_status status) {
    if (status != CVP_OK)
        fail(error.message);
}

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes / 64 + 1) * 64);
    if (!memory)
        fail("out of memory");
    return memory;
}

static size_t elements(cvp_shape shape) {
    int64_t count = shape.batch * shape.channels;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.size[axis];
    return (size_t)count;
}

/* Uniform in [-1, 1), and the same on every run. */
static float *random_floats(size_t count) {
    static uint64_t state;
    float *values = allocate(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = (float)(state >> 40) * 0x1p-23F - 1;
    }
    return values;
}

static double now(void) {
    struct timespec time;
    (void)timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void print_shape(const char *label, cvp_shape shape) {
    printf("%s %" PRId64 " channels of %" PRId64, label, shape.channels, shape.size[0]);
    for (int axis = 1; axis < shape.rank; axis++)
        printf("x%" PRId64, shape.size[axis]);
}

static void print_plan(cvp_shape src, cvp_shape dst, cvp_isa isa, const char *algorithm) {
    print_shape("  shape     ", src);
    print_shape(" ->", dst);
    printf("\n  plan       %s on %s\n", algorithm, cvp_isa_name(isa));
}

static void compare(const float *actual, const float *expected, size_t count) {
    double difference = 0;
    double norm = 0;
    for (size_t i = 0; i < count; i++) {
        difference += pow((double)actual[i] - expected[i], 2);
        norm += pow(expected[i], 2);
    }
    const double relative = sqrt(difference / norm);
    printf("  error      %.1e relative to the reference (limit %.0e)\n\n", relative, TOLERANCE);
    if (!(relative <= TOLERANCE))
        fail("the result differs from the reference");
}

/* Convolves `src`, which it frees, with random weights. */
static float *convolve(const cvp_conv_desc *desc, float *src) {
    cvp_shape input = {desc->rank, desc->batch, desc->in_channels, {0}};
    size_t taps = (size_t)(desc->in_channels / desc->groups);
    for (int axis = 0; axis < desc->rank; axis++) {
        input.size[axis] = desc->size[axis];
        taps *= (size_t)desc->window.kernel[axis];
    }
    float *weights = random_floats(taps * (size_t)desc->out_channels);
    float *bias = random_floats((size_t)desc->out_channels);

    /* Once for each layer: plan, and pack the weights. */
    cvp_conv *conv;
    check(cvp_conv_create(desc, &conv, &error));
    void *packed = allocate(cvp_conv_packed_bytes(conv));
    check(cvp_conv_pack(conv, weights, bias, packed, &error));

    /* For each input: run. */
    const size_t count = elements(cvp_conv_output_shape(conv));
    float *dst = allocate(count * sizeof *dst);
    void *workspace = allocate(cvp_conv_workspace_bytes(conv, 1));
    const cvp_conv_args args = {.src = src, .dst = dst, .packed = packed, .workspace = workspace};
    double best = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        const double start = now();
        check(cvp_conv_run(conv, &args, nullptr, &error));
        best = fmin(best, now() - start);
    }
    print_plan(input, cvp_conv_output_shape(conv), cvp_conv_isa(conv), cvp_conv_algorithm(conv));
    printf("  speed      %.2f ms, %.0f GFLOP/s\n", best * 1e3,
           2e-9 * (double)(count * taps) / best);

    float *expected = allocate(count * sizeof *expected);
    check(cvp_conv_reference(desc, src, weights, bias, nullptr, expected, &error));
    compare(dst, expected, count);

    cvp_conv_destroy(conv);
    free(expected), free(workspace), free(packed), free(bias), free(weights), free(src);
    return dst;
}

/* Pools `src`, which it frees. */
static float *pool(const cvp_pool_desc *desc, float *src) {
    const cvp_shape input = {
        desc->rank, desc->batch, desc->channels, {desc->size[0], desc->size[1], desc->size[2]}};
    cvp_pool *plan;
    check(cvp_pool_create(desc, &plan, &error));

    const size_t count = elements(cvp_pool_output_shape(plan));
    float *dst = allocate(count * sizeof *dst);
    void *workspace = allocate(cvp_pool_workspace_bytes(plan, 1));
    const cvp_pool_args args = {.src = src, .dst = dst, .workspace = workspace};
    double best = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        const double start = now();
        check(cvp_pool_run(plan, &args, nullptr, &error));
        best = fmin(best, now() - start);
    }
    print_plan(input, cvp_pool_output_shape(plan), cvp_pool_isa(plan), cvp_pool_algorithm(plan));
    printf("  speed      %.2f ms, %.0f GB/s\n", best * 1e3,
           1e-9 * (double)((elements(input) + count) * sizeof *dst) / best);

    float *expected = allocate(count * sizeof *expected);
    check(cvp_pool_reference(desc, src, expected, &error));
    compare(dst, expected, count);

    cvp_pool_destroy(plan);
    free(expected), free(workspace), free(src);
    return dst;
}

static void image_layer(void) {
    puts("TensorFlow conv2d, 3x3, SAME, NHWC");
    cvp_tf_conv2d op = cvp_tf_conv2d_defaults();
    op.input = CVP_INTS(1, 112, 112, 64);
    op.filter = CVP_INTS(3, 3, 64, 64);
    op.strides = CVP_INTS(1, 1, 1, 1);
    op.padding = "SAME";
    cvp_conv_desc desc;
    check(cvp_tf_describe_conv2d(&op, &desc, &error));
    free(convolve(&desc, random_floats((size_t)112 * 112 * 64)));
}

/* The volume enters and leaves in NCDHW, and stays blocked between the layers. */
static void unet_block(void) {
    cvp_ms_conv3d conv_op = cvp_ms_conv3d_defaults();
    conv_op.x = CVP_INTS(1, 32, 24, 32, 32);
    conv_op.weight = CVP_INTS(32, 32, 3, 3, 3);
    conv_op.out_channel = 32;
    conv_op.kernel_size = CVP_INTS(3);
    conv_op.pad_mode = "same";
    cvp_conv_desc conv_desc;
    check(cvp_ms_describe_conv3d(&conv_op, &conv_desc, &error));
    conv_desc.activation.kind = CVP_RELU;

    puts("MindSpore Conv3D, 3x3x3, same, with bias and ReLU, NCDHW to blocked");
    conv_desc.dst.layout = CVP_BLOCKED;
    float *volume = convolve(&conv_desc, random_floats((size_t)32 * 24 * 32 * 32));

    puts("MindSpore Conv3D, 3x3x3, same, with bias and ReLU, blocked");
    conv_desc.src.layout = CVP_BLOCKED;
    volume = convolve(&conv_desc, volume);

    puts("MindSpore AvgPool3D, 2x2x2, stride 2, blocked to NCDHW");
    cvp_ms_avg_pool3d pool_op = cvp_ms_avg_pool3d_defaults();
    pool_op.x = conv_op.x;
    pool_op.kernel_size = pool_op.strides = CVP_INTS(2);
    cvp_pool_desc pool_desc;
    check(cvp_ms_describe_avg_pool3d(&pool_op, &pool_desc, &error));
    pool_desc.src.layout = CVP_BLOCKED;
    free(pool(&pool_desc, volume));
}

int main(void) {
    printf("One thread, float32, best of %d runs. GFLOP/s count the direct method's work.\n\n",
           RUNS);
    image_layer();
    unet_block();
    puts("All results agree with the reference.");
    return EXIT_SUCCESS;
}
