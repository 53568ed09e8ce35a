#include "norm.h"

#include <math.h>
#include <stdatomic.h>

/* Pixels that are summed in float before the sums move to double. */
enum { RUN = 128 };

typedef struct job {
    const norm *norm;
    float *data;
    int64_t channels, pixels, blocks, parent_blocks, first_block, planes;
    atomic_int_fast64_t next_plane;
} job;

/* Sums offsets from the run's own mean, so that neither a large mean nor an outlier swallows the
 * variance. */
static void add_moments(const float *x, int64_t pixels, double *sum, double *squares) {
    float centre[CVP_BLOCK] = {0};
    const float share = 1.0F / (float)pixels;
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
#pragma omp simd
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            centre[lane] += x[pixel * CVP_BLOCK + lane] * share;
    }
    float offsets[CVP_BLOCK] = {0};
    float offset_squares[CVP_BLOCK] = {0};
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
#pragma omp simd
        for (int lane = 0; lane < CVP_BLOCK; lane++) {
            float offset = x[pixel * CVP_BLOCK + lane] - centre[lane];
            offsets[lane] += offset;
            offset_squares[lane] += offset * offset;
        }
    }
    for (int lane = 0; lane < CVP_BLOCK; lane++) {
        double base = centre[lane];
        sum[lane] += base * (double)pixels + offsets[lane];
        squares[lane] +=
            base * (base * (double)pixels + 2.0 * offsets[lane]) + offset_squares[lane];
    }
}

/* One block of channels of one image. Its spare lanes stay 0. */
static void normalise_plane(const job *j, int64_t first_channel, float *x) {
    double sum[CVP_BLOCK] = {0};
    double squares[CVP_BLOCK] = {0};
    for (int64_t pixel = 0; pixel < j->pixels; pixel += RUN)
        add_moments(x + pixel * CVP_BLOCK, j->pixels - pixel < RUN ? j->pixels - pixel : RUN, sum,
                    squares);

    float mean[CVP_BLOCK] = {0};
    float scale[CVP_BLOCK] = {0};
    float bias[CVP_BLOCK] = {0};
    for (int lane = 0; lane < CVP_BLOCK && first_channel + lane < j->channels; lane++) {
        double average = sum[lane] / (double)j->pixels;
        double variance = fmax(0, squares[lane] / (double)j->pixels - average * average);
        mean[lane] = (float)average;
        scale[lane] =
            (float)(j->norm->scale[first_channel + lane] / sqrt(variance + j->norm->epsilon));
        /* The bias takes back what rounding the mean lost. */
        bias[lane] =
            (float)(j->norm->bias[first_channel + lane] - (average - mean[lane]) * scale[lane]);
    }

    /* Backwards, because the end of the plane is what the cache still holds. */
    float slope = j->norm->slope;
    for (float *pixel = x + j->pixels * CVP_BLOCK; pixel > x;) {
        pixel -= CVP_BLOCK;
#pragma omp simd
        for (int lane = 0; lane < CVP_BLOCK; lane++) {
            float y = (pixel[lane] - mean[lane]) * scale[lane] + bias[lane];
            pixel[lane] = y * (y < 0 ? slope : 1);
        }
    }
}

static void normalise_planes(void *argument, size_t worker) {
    (void)worker;
    job *j = argument;
    for (int64_t plane = j->next_plane++; plane < j->planes; plane = j->next_plane++) {
        int64_t block = plane % j->blocks;
        int64_t position = plane / j->blocks * j->parent_blocks + j->first_block + block;
        normalise_plane(j, block * CVP_BLOCK, j->data + position * j->pixels * CVP_BLOCK);
    }
}

void normalise(const norm *n, const cvp_shape *shape, cvp_storage storage, float *data,
               const cvp_executor *executor) {
    job j = {.norm = n,
             .channels = shape->channels,
             .pixels = 1,
             .blocks = blocks_of(shape->channels),
             .parent_blocks = blocks_of(stored_channels(shape->channels, storage)),
             .first_block = storage.first_channel / CVP_BLOCK};
    j.data = data;
    j.planes = shape->batch * j.blocks;
    for (int axis = 0; axis < shape->rank; axis++)
        j.pixels *= shape->size[axis];
    executor->parallel_for(executor->context, normalise_planes, &j, (size_t)executor->workers);
}
