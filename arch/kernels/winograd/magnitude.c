/* Magnitudes for Winograd's locality check. The contract is in src/kernels/winograd.h. */
#include "elements.h"

CVP_INLINE void raise_peaks(float *peaks, vec magnitudes, int n) {
    const vec raised = vec_max_bits(load_elements(peaks, CVP_F32, 0, n), magnitudes);
    store_elements(peaks, CVP_F32, 0, raised, n);
}

/** The largest magnitude in each of `n` pixels, `step` apart; the other lanes are 0. */
CVP_INLINE vec pixel_magnitudes(const float *values, const float *scales, ptrdiff_t step,
                                cvp_loop blocks, int n) {
    vec v[VEC_LANES];
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        v[i] = vec_zero();
    for (int64_t block = 0; block < blocks.count; block++, values += blocks.src) {
        const float *pixel = values;
        vec scale[BLOCK_VECS];
        CVP_UNROLL
        for (int i = 0; i < BLOCK_VECS; i++, scales += VEC_LANES)
            scale[i] = vec_load(scales);
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++, pixel += step) {
            if (i >= n)
                continue;
            OPAQUE(pixel);
            CVP_UNROLL
            for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
                v[i] =
                    vec_max_bits(v[i], vec_abs(vec_load(pixel + lane) * scale[lane / VEC_LANES]));
        }
    }
    /* A binary tree in place: node i joins nodes 2i and 2i + 1, wrapping to the level above. */
    CVP_UNROLL
    for (int i = 0; i < VEC_LANES - 1; i++) {
        const vec a = v[2 * i % VEC_LANES], b = v[(2 * i + 1) % VEC_LANES];
        v[i] = vec_max_bits(vec_evens(a, b), vec_odds(a, b));
    }
    return v[VEC_LANES - 2];
}

void KERNEL(magnitude_blocks)(float *peaks, const float *values, const float *scales, cvp_loop rows,
                              cvp_loop pixels, cvp_loop blocks) {
    for (int64_t row = 0; row < rows.count; row++, values += rows.src, peaks += rows.dst) {
        int64_t i = 0;
        for (; i + VEC_LANES <= pixels.count; i += VEC_LANES)
            raise_peaks(
                peaks + i,
                pixel_magnitudes(values + i * pixels.src, scales, pixels.src, blocks, VEC_LANES),
                VEC_LANES);
        const int n = (int)(pixels.count - i);
        if (n)
            raise_peaks(peaks + i,
                        pixel_magnitudes(values + i * pixels.src, scales, pixels.src, blocks, n),
                        n);
    }
}

void KERNEL(magnitude_floats)(float *peaks, const float *values, float scale, int64_t pixels) {
    int64_t i = 0;
    for (; i + VEC_LANES <= pixels; i += VEC_LANES)
        raise_peaks(peaks + i, vec_abs(vec_load(values + i) * vec_splat(scale)), VEC_LANES);
    const int n = (int)(pixels - i);
    if (n)
        raise_peaks(peaks + i, vec_abs(vec_load_n(values + i, n) * vec_splat(scale)), n);
}

void KERNEL(magnitude_bounds)(cvp_bounds *bounds, const float *peaks, int64_t count, int64_t rows,
                              ptrdiff_t row_stride) {
    vec least = vec_splat(bounds->least), most = vec_splat(bounds->most);
    const int64_t whole = count / VEC_LANES * VEC_LANES;
    const int rest = (int)(count - whole);
    for (int64_t row = 0; row < rows; row++, peaks += row_stride) {
        for (int64_t i = 0; i < whole; i += VEC_LANES) {
            least = vec_min(least, vec_load(peaks + i));
            most = vec_max_bits(most, vec_load(peaks + i));
        }
        const vec tail = vec_load_n(peaks + whole, rest);
        least = vec_select(vec_lane_numbers() < rest, vec_min(least, tail), least);
        most = vec_max_bits(most, tail);
    }
    for (int lanes = VEC_LANES; lanes > 1; lanes /= 2) {
        least = vec_min(vec_evens(least, least), vec_odds(least, least));
        most = vec_max_bits(vec_evens(most, most), vec_odds(most, most));
    }
    *bounds = (cvp_bounds){least[0], most[0]};
}
