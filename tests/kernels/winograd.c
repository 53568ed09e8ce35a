/* The contracts of src/kernels/winograd.h. */
#include "rig.h"

#include <criterion/criterion.h>

static ptrdiff_t tile_start(const cvp_transform *t, int64_t index) {
    const int64_t slab = index / t->tiles, tile = index % t->tiles;
    return slab * t->slab_stride +
           (tile / t->interleave * t->outputs * t->interleave + tile % t->interleave) *
               t->tile_stride;
}

/** Whatever the points, the two transforms with the weight rows between them are a filter. */
static void try_transforms(const cvp_kernels *kernels, rng *r) {
    cvp_transform t = {.points = (int)between(r, CVP_MIN_POINTS, CVP_MAX_POINTS)};
    t.outputs = (int)between(r, 2, t.points - 1);
    t.slabs = between(r, 1, 2);
    t.tiles = between(r, 1, 5);
    t.interleave = between(r, 1, 3);
    t.run = CVP_BLOCK * between(r, 1, 3);
    t.tile_stride = t.run + CVP_BLOCK * between(r, 0, 1);
    t.step = t.interleave * t.tile_stride;
    t.slab_stride = (t.tiles + 1) * t.points * t.step;
    t.position_stride = t.slabs * t.tiles * t.run + CVP_BLOCK;
    const int taps = t.points - t.outputs + 1;
    t.finite_only = one_in(r, 3);
    const int64_t tiles = t.slabs * t.tiles;
    const int64_t count = tile_start(&t, tiles - 1) + (t.points - 1) * t.step + t.run;
    const int64_t positions = t.points * t.position_stride;
    const float *src = t.spatial = integers(r, CVP_F32, count);
    float *weights = integers(r, CVP_F32, taps);
    if (t.finite_only)
        weights[taps - 1] = 0;

    t.transformed = integers(r, CVP_F32, positions);
    const float *before = copy_of(t.transformed, CVP_F32, positions);
    kernels->transform_inputs(&t);
    const ptrdiff_t last = positions - t.position_stride;
    if (t.finite_only)
        require_close(t.transformed + last, before + last, CVP_F32, t.position_stride, 0);
    for (int position = 0; position < t.points; position++) {
        double weight = 0;
        for (int tap = 0; tap < taps; tap++)
            weight += cvp_weight_row(t.points, position, taps, tap) * weights[tap];
        for (int64_t i = 0; i < tiles * t.run; i++)
            t.transformed[position * t.position_stride + i] *= (float)weight;
    }

    t.spatial = integers(r, CVP_F32, count);
    float *expected = copy_of(t.spatial, CVP_F32, count);
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int o = 0; o < t.outputs; o++)
            for (int64_t i = 0; i < t.run; i++) {
                const ptrdiff_t at = tile_start(&t, tile) + o * t.step + i;
                expected[at] = 0;
                for (int tap = 0; tap < taps; tap++)
                    expected[at] += src[at + tap * t.step] * weights[tap];
            }
    t.finite_only = false;
    kernels->transform_outputs(&t);
    require_close(t.spatial, expected, CVP_F32, count, 1e-3);
}

Test(winograd_kernels, transforms) { for_each_isa(try_transforms, 400); }

static void try_peaks(const cvp_kernels *kernels, rng *r) {
    const int64_t lanes = PICK(r, 1, CVP_BLOCK), pixels = between(r, 1, 50);
    const int64_t ahead = lanes == 1 ? between(r, 0, 20) : 0, count = pixels + ahead;
    float *peaks = integers(r, CVP_F32, count);
    for (int64_t i = 0; i < count; i++)
        peaks[i] = fabsf(peaks[i]);
    float *values = ahead ? peaks + ahead : integers(r, CVP_F32, pixels * lanes);
    values[between(r, 0, pixels * lanes - 1)] = ahead ? INFINITY : -INFINITY;
    values[between(r, 0, pixels * lanes - 1)] = NAN;

    float *expected = copy_of(peaks, CVP_F32, count);
    for (int64_t i = 0; i < pixels * lanes; i++)
        if (isnan(values[i]) || fabsf(values[i]) > expected[i / lanes])
            expected[i / lanes] = fabsf(values[i]);
    (lanes == 1 ? kernels->peak_floats : kernels->peak_blocks)(peaks, values, pixels);
    require_close(peaks, expected, CVP_F32, count, 0);
}

Test(winograd_kernels, peaks) { for_each_isa(try_peaks, 300); }

static void try_bounds(const cvp_kernels *kernels, rng *r) {
    const int64_t length = between(r, 1, 40), rows = between(r, 1, 3), stride = length + 2;
    const int64_t count = rows * stride - 2;
    float *peaks = integers(r, CVP_F32, count);
    cvp_bounds got = {500, 500}, expected = got;
    for (int64_t i = 0; i < count; i++) {
        peaks[i] = (float)between(r, 0, 1000);
        if (i % stride < length)
            expected =
                (cvp_bounds){fminf(expected.least, peaks[i]), fmaxf(expected.most, peaks[i])};
    }
    kernels->peak_bounds(&got, peaks, length, rows, stride);
    require_close(&got, &expected, CVP_F32, 2, 0);
    peaks[between(r, 0, length - 1)] = NAN;
    kernels->peak_bounds(&got, peaks, length, rows, stride);
    require_close(&got.most, &(float){NAN}, CVP_F32, 1, 0);
}

Test(winograd_kernels, bounds) { for_each_isa(try_bounds, 200); }
