/*
 * The locality rule. A transform mixes all inputs of a tile, so each output carries rounding error
 * in proportion to the tile's largest input, in its window or not. An output whose own window is
 * much smaller than that, or whose tile could overflow, is computed directly. Inputs count in
 * proportion to their channel's weights.
 */
#include "conv/algorithms/winograd/winograd.h"

#include <float.h>
#include <math.h>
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
            guard->job->problem->kernels->magnitude_floats(guard->peaks, guard->peaks + ahead, 1,
                                                           inputs - ahead);
        }
    }
}

static bool may_be_spoiled(const cvp_guard *guard) {
    cvp_bounds_kernel *widen_bounds = guard->job->problem->kernels->magnitude_bounds;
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

/** A tile's outputs: `count` on each axis, `step` apart from `first` on. Those before `end` exist.
 */
typedef struct tile {
    int64_t first[CVP_AXES], step[CVP_AXES], count[CVP_AXES], end[CVP_AXES];
    ptrdiff_t window_stride[CVP_AXES];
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

/** Calls `visit` for each tile, with its number. */
static void for_each_tile(const cvp_guard *guard,
                          void (*visit)(const cvp_guard *, const tile *, int64_t, void *),
                          void *context) {
    const cvp_tiling *tiling = guard->nest->tiling;
    tile t;
    for (int a = 0; a < CVP_AXES; a++) {
        t.count[a] = tiling[a].outputs;
        t.step[a] = tiling[a].lattice.outputs;
    }
    window_strides(guard, t.window_stride);
    const int64_t *tiles = guard->chunk->tiles;
    int64_t number = 0, at[CVP_AXES];
    for (at[0] = 0; at[0] < tiles[0]; at[0]++)
        for (at[1] = 0; at[1] < tiles[1]; at[1]++)
            for (at[2] = 0; at[2] < tiles[2]; at[2]++) {
                for (int a = 0; a < CVP_AXES; a++) {
                    t.first[a] = cvp_tile_start(&tiling[a], at[a]);
                    t.end[a] =
                        cvp_min(t.first[a] + t.count[a] * t.step[a], guard->job->axis[a].out);
                }
                visit(guard, &t, number++, context);
            }
}

/* Declares `o`. */
#define EACH_OUTPUT(t)                                                                             \
    for (int64_t o[CVP_AXES] = {(t)->first[0]}; o[0] < (t)->end[0]; o[0] += (t)->step[0])          \
        for (o[1] = (t)->first[1]; o[1] < (t)->end[1]; o[1] += (t)->step[1])                       \
            for (o[2] = (t)->first[2]; o[2] < (t)->end[2]; o[2] += (t)->step[2])

/** The least peak that a window needs for its output to be trusted. Never 0. */
static float least_safe_peak(const cvp_guard *guard, const tile *t) {
    const int32_t highest = tile_peak(guard, t, t->window_stride);
    return highest && is_safe(guard, highest, highest)
               ? fmaxf(float_of(highest) / MOST_CONTRAST, FLT_TRUE_MIN)
               : NAN;
}

/** A tile is worth transforming if its good outputs would take longer to compute directly. */
static void judge_tile(const cvp_guard *guard, const tile *t, int64_t number, void *break_even) {
    const float least = least_safe_peak(guard, t);
    int64_t good = 0, all = 0;
    EACH_OUTPUT(t) {
        good += guard->peaks[dot(o, t->window_stride)] >= least;
        all++;
    }
    /* A tile with no flaw must be wanted whether or not its chunk is inspected. */
    guard->wanted[number] = good == all || (double)good >= *(const double *)break_even;
}

bool cvp_inspect(const cvp_guard *guard) {
    if (cvp_is_exact(guard->job->problem) || !may_be_spoiled(guard)) {
        memset(guard->wanted, true, (size_t)cvp_volume(guard->chunk->tiles));
        return false;
    }
    double break_even = guard->job->problem->machine->winograd_tile_factor;
    for (int a = 0; a < CVP_AXES; a++)
        if (guard->nest->tiling[a].points > 1)
            break_even *= cvp_products(&guard->nest->tiling[a]) / (double)guard->job->axis[a].taps;
    for_each_tile(guard, judge_tile, &break_even);
    return true;
}

bool cvp_expects_contrast(const cvp_guard *guard, int64_t image) {
    enum { SAMPLES = 4 };
    const cvp_job *job = guard->job;
    cvp_view src = job->src;
    cvp_select_image(&src, image);
    cvp_select_channels(&src, 0, CVP_BLOCK);
    /* Along the diagonal of the chunk's inputs. */
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_range inside = cvp_inside(-job->axis[a].pad, 1, guard->chunk->in[a], src.size[a]);
        if (cvp_length(inside) == 0)
            return true;
        cvp_select(&src, a, inside.begin - job->axis[a].pad, cvp_length(inside), 1);
    }
    const ptrdiff_t step = (src.size[0] - 1) / (SAMPLES - 1) * src.stride[0] +
                           (src.size[1] - 1) / (SAMPLES - 1) * src.stride[1] +
                           (src.size[2] - 1) / (SAMPLES - 1) * src.stride[2];
    const int64_t size[CVP_AXES] = {1, 1, SAMPLES};
    memcpy(src.size, size, sizeof size);
    src.stride[2] = step;
    if (step == 0)
        return false;
    float samples[SAMPLES][CVP_BLOCK], peaks[SAMPLES] = {};
    const cvp_view staged = cvp_blocked_scratch(*samples, src.channels, size);
    const cvp_kernels *kernels = job->problem->kernels;
    cvp_load(kernels, &src, (int64_t[CVP_AXES]){}, &staged);
    kernels->magnitude_blocks(peaks, *samples, guard->scales, (cvp_loop){1, 0, 0},
                              (cvp_loop){SAMPLES, CVP_BLOCK, 1}, (cvp_loop){1, 0, 0});
    cvp_bounds bounds = {FLT_MAX, 0};
    kernels->magnitude_bounds(&bounds, peaks, SAMPLES, 1, 0);
    return !(bounds.most < MOST_CONTRAST * bounds.least);
}

typedef struct repairs {
    const cvp_view *sums;
    /** From one staged pixel to the next. */
    ptrdiff_t pitch;
    int64_t rows;
} repairs;

/** Zeroes the tile's outputs whose window is all zero, and lists its other untrusted ones. */
static void list_repairs(const cvp_guard *guard, const tile *t, int64_t number, void *context) {
    repairs *r = context;
    const cvp_view *sums = r->sums;
    const float least = guard->wanted[number] ? least_safe_peak(guard, t) : NAN;
    EACH_OUTPUT(t) {
        const ptrdiff_t window = dot(o, t->window_stride);
        if (guard->peaks[window] >= least)
            continue;
        if (bits_of(guard->peaks[window]) == 0) {
            guard->job->problem->kernels->fill(cvp_floats(sums) + dot(o, sums->stride), CVP_BLOCK,
                                               cvp_blocks(sums->channels), sums->block_stride, 0);
        } else {
            guard->src_rows[r->rows] = window * r->pitch;
            guard->dst_rows[r->rows++] = dot(o, sums->stride);
        }
    }
}

void cvp_repair(const cvp_guard *guard, int64_t image, const cvp_view *sums) {
    const cvp_job *job = guard->job;
    const cvp_problem *problem = job->problem;
    /* A few blocks of inputs at a time, so that repairs need little scratch of their own. */
    const int64_t channels = cvp_min(cvp_repair_channels(job->axis), problem->in_channels);
    cvp_view source =
        cvp_operand_scratch(problem, job->recipe, guard->staged, channels, guard->chunk->in);
    repairs listed = {sums, source.stride[2], 0};
    for_each_tile(guard, list_repairs, &listed);
    const char *weights = job->weights + cvp_transformed_bytes(problem, guard->nest);
    cvp_product product = {.src = guard->staged,
                           .src_rows = guard->src_rows,
                           .dst_rows = guard->dst_rows,
                           .rows = listed.rows,
                           .runs = guard->runs,
                           .pass_terms = cvp_pass_terms(problem->gemm),
                           .dst_block_stride = sums->block_stride,
                           .spare_lanes = true,
                           .sink = {.data = cvp_floats(sums)}};
    for (int64_t c = 0; c < problem->in_channels && product.rows; c += channels) {
        cvp_view src = job->src;
        cvp_select_image(&src, image);
        cvp_select_channels(&src, c, channels);
        source.channels = src.channels;
        cvp_stage_operands(job, &src, c, &source);
        product.run_count = cvp_list_runs(problem, job->recipe, &source, job->axis, guard->runs);
        const int64_t depth =
            cvp_depth_of(problem, job->recipe, src.channels, cvp_tap_count(job->axis));
        cvp_set_weights(&product, job, weights, depth);
        cvp_multiply(&product);
        weights += cvp_product_bytes(problem, depth);
        product.sink.epilogue.residual = cvp_floats(sums);
    }
}
