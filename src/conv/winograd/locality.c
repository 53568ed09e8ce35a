/*
 * The locality rule. A transform mixes all inputs of a tile, so each output carries rounding error
 * in proportion to the tile's largest input, in its window or not. An output whose own window is
 * much smaller than that, or whose tile could overflow, is computed again directly.
 */
#include "conv/winograd/winograd.h"

#include <float.h>
#include <string.h>

/** How far a tile's peak may exceed a window's. Beyond it the error bounds start to be at risk. */
static const float MOST_CONTRAST = 16;

/** Peaks as integers: their order is that of the floats, with NaN above Inf. */
static inline int32_t bits_of(float peak) {
    int32_t bits;
    memcpy(&bits, &peak, sizeof bits);
    return bits;
}

static inline float float_of(int32_t bits) {
    float peak;
    memcpy(&peak, &bits, sizeof peak);
    return peak;
}

static bool is_safe(const cvp_guard *guard, int32_t tile_peak, int32_t window_peak) {
    /* A bound on how much the three transforms together enlarge a value. */
    const float growth = 0x1p24F, peak = float_of(tile_peak);
    return !guard->distrusts && peak <= MOST_CONTRAST * float_of(window_peak) &&
           peak <= FLT_MAX / growth / (1 + guard->job->weight_norm);
}

/** The distance between the peaks of neighbouring outputs' windows. */
static void window_strides(const cvp_guard *guard, ptrdiff_t stride[CVP_AXES]) {
    ptrdiff_t pitch = 1;
    for (int a = CVP_AXES - 1; a >= 0; pitch *= guard->chunk->in[a--])
        stride[a] = guard->job->axis[a].stride * pitch;
}

/** Raises each peak to that of the window that starts there, doubling its reach in each step. */
static void widen_peaks(const cvp_guard *guard) {
    const int64_t inputs = cvp_volume(guard->chunk->in);
    ptrdiff_t pitch = 1;
    for (int a = CVP_AXES - 1; a >= 0; pitch *= guard->chunk->in[a--]) {
        const cvp_axis *axis = &guard->job->axis[a];
        for (int64_t reach = 1; reach < axis->taps; reach *= 2) {
            const ptrdiff_t ahead = cvp_min(reach, axis->taps - reach) * axis->dilation * pitch;
            guard->job->problem->kernels->peak_floats(guard->peaks, guard->peaks + ahead,
                                                      inputs - ahead);
        }
    }
}

bool cvp_needs_repair(const cvp_guard *guard) {
    cvp_bounds_kernel *widen_bounds = guard->job->problem->kernels->peak_bounds;
    cvp_bounds inputs = {FLT_MAX, 0}, windows = inputs;
    widen_bounds(&inputs, guard->peaks, cvp_volume(guard->chunk->in), 1, 0);
    widen_peaks(guard);
    ptrdiff_t stride[CVP_AXES];
    window_strides(guard, stride);
    const cvp_axis *axis = guard->job->axis;
    /* With a stride, this includes windows between the real ones, which errs on the safe side. */
    for (int64_t d = 0; d < axis[0].out; d++)
        widen_bounds(&windows, guard->peaks + d * stride[0], (axis[2].out - 1) * stride[2] + 1,
                     axis[1].out, stride[1]);
    return !is_safe(guard, bits_of(inputs.most), bits_of(windows.least));
}

/** A tile's outputs: `count` on each axis, `step` apart from `first` on. */
typedef struct tile {
    int64_t first[CVP_AXES], step[CVP_AXES], count[CVP_AXES];
} tile;

static inline ptrdiff_t dot(const int64_t index[CVP_AXES], const ptrdiff_t stride[CVP_AXES]) {
    return index[0] * stride[0] + index[1] * stride[1] + index[2] * stride[2];
}

static int32_t tile_peak(const cvp_guard *guard, const tile *t, const ptrdiff_t stride[CVP_AXES]) {
    const float *first = guard->peaks + dot(t->first, stride);
    int32_t highest = 0;
    for (int64_t d = 0; d < t->count[0]; d++)
        for (int64_t h = 0; h < t->count[1]; h++)
            for (int64_t w = 0; w < t->count[2]; w++) {
                const int32_t peak = bits_of(first[dot(
                    (int64_t[]){d * t->step[0], h * t->step[1], w * t->step[2]}, stride)]);
                highest = peak > highest ? peak : highest;
            }
    return highest;
}

/** Zeroes the tile's outputs whose window is all zero, and lists its other unsafe ones. */
static int64_t inspect_tile(const cvp_guard *guard, const tile *t, const cvp_view *sums,
                            int64_t listed) {
    ptrdiff_t stride[CVP_AXES];
    window_strides(guard, stride);
    const int32_t highest = tile_peak(guard, t, stride);
    if (highest == 0)
        return listed;
    int64_t end[CVP_AXES], o[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        end[a] = cvp_min(t->first[a] + t->count[a] * t->step[a], guard->job->axis[a].out);
    const int64_t lanes = guard->job->recipe->planar ? 1 : CVP_BLOCK;
    for (o[0] = t->first[0]; o[0] < end[0]; o[0] += t->step[0])
        for (o[1] = t->first[1]; o[1] < end[1]; o[1] += t->step[1])
            for (o[2] = t->first[2]; o[2] < end[2]; o[2] += t->step[2]) {
                const ptrdiff_t window = dot(o, stride);
                const int32_t peak = bits_of(guard->peaks[window]);
                if (is_safe(guard, highest, peak))
                    continue;
                if (peak == 0) {
                    guard->job->problem->kernels->fill(cvp_floats(sums) + dot(o, sums->stride),
                                                       CVP_BLOCK, cvp_blocks(sums->channels),
                                                       sums->block_stride, 0);
                } else {
                    guard->src_rows[listed] = window * lanes;
                    guard->dst_rows[listed++] = dot(o, sums->stride);
                }
            }
    return listed;
}

static int64_t inspect_tiles(const cvp_guard *guard, const cvp_view *sums) {
    const cvp_tiling *tiling = guard->nest->tiling;
    tile t;
    for (int a = 0; a < CVP_AXES; a++) {
        t.count[a] = tiling[a].outputs;
        t.step[a] = tiling[a].lattice.outputs;
    }
    const int64_t *tiles = guard->chunk->tiles;
    int64_t listed = 0;
    for (int64_t d = 0; d < tiles[0]; d++)
        for (int64_t h = 0; h < tiles[1]; h++)
            for (int64_t w = 0; w < tiles[2]; w++) {
                t.first[0] = cvp_tile_start(&tiling[0], d);
                t.first[1] = cvp_tile_start(&tiling[1], h);
                t.first[2] = cvp_tile_start(&tiling[2], w);
                listed = inspect_tile(guard, &t, sums, listed);
            }
    return listed;
}

void cvp_repair(const cvp_guard *guard, int64_t image, const cvp_view *sums) {
    const cvp_job *job = guard->job;
    const cvp_problem *problem = job->problem;
    const bool planar = job->recipe->planar;
    const float *weights = job->weights + cvp_transformed_floats(problem, guard->nest);
    cvp_product product = {.src = guard->staged,
                           .src_rows = guard->src_rows,
                           .dst_rows = guard->dst_rows,
                           .rows = inspect_tiles(guard, sums),
                           .runs = guard->runs,
                           .slice = CVP_DEFAULT_SLICE,
                           .channels = sums->channels,
                           .dst_block_stride = sums->block_stride,
                           .spare_lanes = true,
                           .sink = {.data = cvp_floats(sums)}};
    /* A block of inputs at a time, so that repairs need little scratch of their own. */
    for (int64_t c = 0; c < problem->in_channels && product.rows; c += CVP_BLOCK) {
        cvp_view src = job->src;
        cvp_select_image(&src, image);
        cvp_select_channels(&src, c, CVP_BLOCK);
        const cvp_view source =
            cvp_source_tile(guard->staged, src.channels, guard->chunk->in, planar);
        cvp_stage(job, &src, &source);
        product.run_count = cvp_list_runs(&source, planar, job->axis, guard->runs);
        product.depth = src.channels * cvp_tap_count(job->axis);
        product.weights = weights + job->first_channel * product.depth;
        cvp_multiply(job, &product);
        weights += cvp_product_floats(problem, product.depth);
        product.sink.addend = cvp_floats(sums);
    }
}
