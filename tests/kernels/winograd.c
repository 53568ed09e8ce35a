/* The contracts of src/kernels/winograd.h. */
#include "rig.h"

#include <criterion/criterion.h>

/** Three loops over series of blocks with gaps between them; gives the floats that they span. */
static int64_t random_loops(rng *r, ptrdiff_t step, cvp_loop loop[CVP_AXES]) {
    int64_t span = CVP_MAX_POINTS * step;
    for (int i = CVP_AXES - 1; i >= 0; i--) {
        loop[i] = (cvp_loop){between(r, 1, 3), span, span};
        span *= loop[i].count;
    }
    return span;
}

/** Whatever the points, the two transforms with the weight rows between them are a filter. */
static void try_transforms(const cvp_kernels *kernels, rng *r) {
    const int points = (int)between(r, CVP_MIN_POINTS, CVP_MAX_POINTS);
    const int outputs = (int)between(r, 2, points - 1), taps = points - outputs + 1;
    const ptrdiff_t step = CVP_BLOCK + between(r, 0, 3), series = CVP_MAX_POINTS * step;
    cvp_transform t = {.src_step = step, .dst_step = step, .points = points};
    t.end = t.length = points - one_in(r, 3);
    if (one_in(r, 2)) {
        t.begin = (int)between(r, 0, t.length);
        t.end = (int)between(r, t.begin, t.length);
    }
    const int64_t count = random_loops(r, step, t.loop);
    float *positions = t.sink.data = integers(r, CVP_F32, count);
    t.src = one_in(r, 2) ? positions : integers(r, CVP_F32, count);
    const float *src = copy_of(t.src, CVP_F32, count);
    float *weights = integers(r, CVP_F32, taps);
    if (t.length < points)
        weights[taps - 1] = 0;
    t.upcoming = (const char *)positions;
    const cvp_transform inputs = t;
    kernels->transform_inputs(&inputs);
    for (int position = 0; position < points; position++) {
        double weight = 0;
        for (int tap = 0; tap < taps; tap++)
            weight += cvp_weight_row(points, position, taps, tap, false) * weights[tap];
        for (ptrdiff_t at = position * step; at < count; at += series)
            for (int lane = 0; lane < CVP_BLOCK; lane++)
                positions[at + lane] *= (float)weight;
    }

    t.src = positions;
    t.begin = 0;
    t.length = outputs;
    t.end = (int)between(r, 1, outputs);
    const cvp_type type = one_in(r, 4) ? CVP_F16 : CVP_F32;
    t.sink = random_sink(r, type, count, CVP_BLOCK);
    if (one_in(r, 2))
        t.sink = (cvp_sink){.data = integers(r, CVP_F32, count)};
    const cvp_type stored = t.sink.type;
    void *expected = copy_of(t.sink.data, stored, count);
    for (ptrdiff_t first = 0; first < count; first += series)
        for (int o = 0; o < t.end; o++)
            for (int lane = 0; lane < CVP_BLOCK; lane++) {
                const ptrdiff_t at = first + o * step + lane;
                float sum = 0;
                for (int tap = 0; tap < taps; tap++)
                    if (o + tap >= inputs.begin && o + tap < inputs.end)
                        sum += src[at + tap * step] * weights[tap];
                ref_store(stored, expected, at, through(&t.sink, sum, lane, at));
            }
    kernels->transform_outputs(&t);
    require_close(t.sink.data, expected, stored, count, 1e-3);
}

Test(winograd_kernels, transforms) { for_each_isa(try_transforms, 400); }

static float *random_peaks(rng *r, int64_t count) {
    float *peaks = integers(r, CVP_F32, count);
    for (int64_t i = 0; i < count; i++)
        peaks[i] = fabsf(peaks[i]);
    return peaks;
}

static void raise_peak(float *peak, float value) {
    if (isnan(value) || fabsf(value) > *peak)
        *peak = fabsf(value);
}

static void try_magnitude_floats(const cvp_kernels *kernels, rng *r) {
    const int64_t length = between(r, 1, 50), ahead = between(r, 0, 20), count = length + ahead;
    float *peaks = random_peaks(r, count);
    float *values = ahead ? peaks + ahead : integers(r, CVP_F32, length);
    values[between(r, 0, length - 1)] = ahead ? INFINITY : -INFINITY;
    values[between(r, 0, length - 1)] = NAN;
    float *expected = copy_of(peaks, CVP_F32, count);
    for (int64_t i = 0; i < length; i++)
        raise_peak(&expected[i], 3 * values[i]);
    kernels->magnitude_floats(peaks, values, 3, length);
    require_close(peaks, expected, CVP_F32, count, 0);
}

Test(winograd_kernels, magnitude_floats) { for_each_isa(try_magnitude_floats, 200); }

static void try_magnitude_blocks(const cvp_kernels *kernels, rng *r) {
    const cvp_loop pixels = {between(r, 1, 40), CVP_BLOCK + between(r, 0, 2), 1};
    const cvp_loop rows = {between(r, 1, 3), pixels.count * pixels.src, pixels.count + 1};
    const cvp_loop blocks = {between(r, 1, 3), rows.count * rows.src, 0};
    const int64_t count = rows.count * rows.dst - 1;
    const int64_t floats = blocks.count * blocks.src - pixels.src + CVP_BLOCK;
    float *peaks = random_peaks(r, count), *values = integers(r, CVP_F32, floats);
    values[between(r, 0, floats - 1)] = -INFINITY;
    values[between(r, 0, floats - 1)] = NAN;
    float *scales = random_peaks(r, blocks.count * CVP_BLOCK);
    for (int64_t i = 0; i < blocks.count * CVP_BLOCK; i++)
        scales[i] += 1;
    float *expected = copy_of(peaks, CVP_F32, count);
    for (int64_t i = 0; i < floats; i++)
        if (i % pixels.src < CVP_BLOCK)
            raise_peak(&expected[i % blocks.src / rows.src * rows.dst + i % rows.src / pixels.src],
                       values[i] * scales[i / blocks.src * CVP_BLOCK + i % pixels.src]);
    kernels->magnitude_blocks(peaks, values, scales, rows, pixels, blocks);
    require_close(peaks, expected, CVP_F32, count, 0);
}

Test(winograd_kernels, magnitude_blocks) { for_each_isa(try_magnitude_blocks, 200); }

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
    kernels->magnitude_bounds(&got, peaks, length, rows, stride);
    require_close(&got, &expected, CVP_F32, 2, 0);
    peaks[between(r, 0, length - 1)] = NAN;
    kernels->magnitude_bounds(&got, peaks, length, rows, stride);
    require_close(&got.most, &(float){NAN}, CVP_F32, 1, 0);
}

Test(winograd_kernels, bounds) { for_each_isa(try_bounds, 200); }
