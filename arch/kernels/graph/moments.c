/* Sums for means and variances. The contract is in src/kernels/graph.h. */
#include "vector.h"

/** Enough independent sums to hide an addition's latency. */
enum { CHAINS = 4, TURN_BLOCKS = CHAINS / BLOCK_VECS };

/** Sums the distances from `centre`, and if `squares` is not NULL their squares. */
CVP_INLINE void add_up(const float *src, int64_t blocks, const float *centre, float *sums,
                       float *squares) {
    vec sum[CHAINS] = {{0}}, square[CHAINS] = {{0}};
    for (int64_t block = 0; block < blocks; block += TURN_BLOCKS) {
        CVP_UNROLL
        for (ptrdiff_t i = 0; i < CHAINS; i++) {
            if (block + i / BLOCK_VECS >= blocks)
                continue;
            vec x = vec_load(src + block * CVP_BLOCK + i * VEC_LANES);
            if (centre)
                x -= vec_load(centre + i % BLOCK_VECS * VEC_LANES);
            sum[i] += x;
            square[i] = vec_fma(x, x, square[i]);
        }
    }
    CVP_UNROLL
    for (ptrdiff_t i = CHAINS - 1; i >= 0; i--) {
        if (i >= BLOCK_VECS) {
            sum[i - BLOCK_VECS] += sum[i];
            square[i - BLOCK_VECS] += square[i];
            continue;
        }
        vec_store(sums + i * VEC_LANES, sum[i]);
        if (squares)
            vec_store(squares + i * VEC_LANES, square[i]);
    }
}

void KERNEL(moments)(const float *src, int64_t blocks, double *restrict sums,
                     double *restrict squares) {
    float centre[CVP_BLOCK], distances[CVP_BLOCK], spread[CVP_BLOCK];
    add_up(src, blocks, nullptr, centre, nullptr);
    if (!squares) {
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            sums[lane] += centre[lane];
        return;
    }
    for (int lane = 0; lane < CVP_BLOCK; lane++)
        centre[lane] /= (float)blocks;
    add_up(src, blocks, centre, distances, spread);
    for (int lane = 0; lane < CVP_BLOCK; lane++) {
        const double sum = (double)blocks * centre[lane] + distances[lane];
        sums[lane] += sum;
        squares[lane] += spread[lane] + centre[lane] * (sum + distances[lane]);
    }
}
