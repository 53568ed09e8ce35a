/* One row of a resize. The contract is in src/kernels/graph.h. */
#include "vector.h"

static void resample_floats(const cvp_resampling *r) {
    for (int64_t i = 0; i < r->count; i++) {
        const cvp_sample s = r->samples[i];
        float sum = r->linear ? 0 : r->rows[0][s.first];
        for (int row = 0; r->linear && row < r->row_count; row++)
            sum += r->weights[row] *
                   (r->rows[row][s.first] * (1 - s.weight) + r->rows[row][s.second] * s.weight);
        r->dst[i] = sum;
    }
}

CVP_INLINE vec mix_rows(const cvp_resampling *r, int rows, ptrdiff_t at) {
    vec sum = vec_load(r->rows[0] + at) * vec_splat(r->weights[0]);
    CVP_UNROLL
    for (int row = 1; row < rows; row++)
        sum = vec_fma(vec_load(r->rows[row] + at), vec_splat(r->weights[row]), sum);
    return sum;
}

/** With no `rows`, it copies. */
CVP_INLINE void resample_blocks(const cvp_resampling *given, int rows) {
    const cvp_resampling r = *given;
    for (int64_t i = 0; i < r.count; i++) {
        const cvp_sample s = r.samples[i];
        CVP_UNROLL
        for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
            const ptrdiff_t first = s.first * CVP_BLOCK + lane,
                            second = s.second * CVP_BLOCK + lane;
            const vec x = rows ? vec_fma(mix_rows(&r, rows, first), vec_splat(1 - s.weight),
                                         mix_rows(&r, rows, second) * vec_splat(s.weight))
                               : vec_load(r.rows[0] + first);
            vec_store(r.dst + i * CVP_BLOCK + lane,
                      (vec)((vec_bits)x & (vec_lane_numbers() < r.lanes - lane)));
        }
    }
}

void KERNEL(resample)(const cvp_resampling *resampling) {
    if (resampling->planar)
        resample_floats(resampling);
    else if (!resampling->linear)
        resample_blocks(resampling, 0);
    else if (resampling->row_count == 1)
        resample_blocks(resampling, 1);
    else if (resampling->row_count == 2)
        resample_blocks(resampling, 2);
    else
        resample_blocks(resampling, 4);
}
