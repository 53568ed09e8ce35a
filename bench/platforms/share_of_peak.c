/* Dense layers on the portable back end, without Winograd, against its multiply-add peak. */
#include <convpool/convpool.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef float vec __attribute__((vector_size(16)));
enum { CHAINS = 12, PEAK_STEPS = 1 << 20 };

static double seconds(void) {
    struct timespec now;
    (void)timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static volatile float unknown = 0.5F;

static void multiply_add(const void *) {
    const vec half = (vec){1, 1, 1, 1} * unknown;
    vec sum[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        sum[i] = half * (float)i;
    for (int step = 0; step < PEAK_STEPS; step++)
        for (int i = 0; i < CHAINS; i++)
            sum[i] = sum[i] * half + half;
    for (int i = 1; i < CHAINS; i++)
        sum[0] += sum[i];
    unknown = (sum[0][0] + sum[0][1] + sum[0][2] + sum[0][3]) / (8 * CHAINS);
}

typedef struct layer {
    cvp_conv *conv;
    cvp_conv_args args;
} layer;

static void convolve(const void *context) {
    const layer *l = context;
    if (cvp_conv_run(l->conv, &l->args, nullptr, nullptr) != CVP_OK)
        abort();
}

/** Long enough for an engine to compile the code for speed. */
static double least_time(void (*run)(const void *), const void *context) {
    double least = INFINITY;
    for (const double end = seconds() + 0.7; seconds() < end;) {
        const double start = seconds();
        run(context);
        least = fmin(least, seconds() - start);
    }
    return least;
}

static float *filled(size_t bytes) {
    float *values = malloc(bytes);
    for (size_t i = 0; values && i < bytes / sizeof *values; i++)
        values[i] = (float)(i % 17) / 16 - 0.4F;
    return values;
}

/** Its operations in a second. */
static double time_layer(int rank, int channels, int size, int kernel, int stride) {
    cvp_conv_desc desc = cvp_conv_defaults(rank);
    desc.in_channels = desc.out_channels = channels;
    desc.src.layout = desc.dst.layout = CVP_BLOCKED;
    desc.window.padding = CVP_PAD_SAME_UPPER;
    desc.isa = CVP_ISA_SIMDE;
    desc.algorithm = "direct";
    size_t tensor = (size_t)channels * sizeof(float), filters = tensor * (size_t)channels;
    double operations = 2. * channels * channels;
    for (int i = 0; i < rank; i++) {
        desc.size[i] = size;
        desc.window.kernel[i] = kernel;
        desc.window.stride[i] = stride;
        tensor *= (size_t)size;
        filters *= (size_t)kernel;
        operations *= (double)size / stride * kernel;
    }
    layer l;
    if (cvp_conv_create(&desc, &l.conv, nullptr) != CVP_OK)
        abort();
    float *weights = filled(filters), *src = filled(tensor),
          *packed = filled(cvp_conv_packed_bytes(l.conv));
    l.args = (cvp_conv_args){src, filled(tensor), .packed = packed,
                             .workspace = filled(cvp_conv_workspace_bytes(l.conv, 1))};
    if (cvp_conv_pack(l.conv, weights, nullptr, packed, nullptr) != CVP_OK)
        abort();
    const double time = least_time(convolve, &l);
    void *const buffers[] = {weights, src, packed, l.args.dst, l.args.workspace};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        free(buffers[i]);
    cvp_conv_destroy(l.conv);
    return operations / time;
}

int main(void) {
    static const int layers[][5] = {{2, 64, 56, 3, 1},  {2, 256, 14, 3, 1}, {2, 128, 56, 3, 2},
                                    {2, 256, 28, 1, 1}, {3, 32, 16, 3, 1},  {1, 128, 1000, 7, 1}};
    const double peak = 8. * CHAINS * PEAK_STEPS / least_time(multiply_add, nullptr);
    printf("peak: %.1f GFLOP/s; the target is 60%% of it\n", peak / 1e9);
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        const int *l = layers[i];
        printf("%dD, %d channels, size %d, kernel %d, stride %d: %.0f%%\n", l[0], l[1], l[2], l[3],
               l[4], 100 * time_layer(l[0], l[1], l[2], l[3], l[4]) / peak);
    }
    return 0;
}
