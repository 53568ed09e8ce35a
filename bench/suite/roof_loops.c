/* Compiled once for each ISA, on its vector layer. */
#include "suite/roof.h"

#include "vector.h"

/* Enough independent sums to cover the latency, and few enough for the registers. */
enum {
    SUMS = GEMM_ROWS(GEMM_BEST_BLOCKS * BLOCK_VECS) * GEMM_BEST_BLOCKS * BLOCK_VECS,
    CHAINS = SUMS > 14 ? SUMS : 14
};
enum { STEPS = 20000, GROUP = 4 };

static double multiply(void) {
    static volatile float unknown;
    vec sums[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        sums[i] = vec_splat(unknown);
    const vec factor = vec_splat(unknown);
    for (int step = 0; step < STEPS; step++) {
        CVP_UNROLL
        for (int i = 0; i < CHAINS; i++)
            sums[i] = vec_fma(sums[i], factor, sums[i]);
    }
    vec total = vec_zero();
    for (int i = 0; i < CHAINS; i++)
        total += sums[i];
    float lanes[VEC_LANES];
    vec_store(lanes, total);
    for (int lane = 0; lane < VEC_LANES; lane++)
        unknown = lanes[lane];
    return 2.0 * VEC_LANES * CHAINS * STEPS;
}

static double stream(const float *src, size_t src_bytes, float *dst, size_t dst_bytes) {
    const size_t groups = dst_bytes / sizeof(vec[GROUP]);
    const size_t reads = src_bytes / dst_bytes;
    for (size_t group = 0; group < groups; group++) {
        vec sums[GROUP] = {};
        for (size_t read = 0; read < reads; read++)
            for (int i = 0; i < GROUP; i++, src += VEC_LANES)
                sums[i] += vec_load(src);
        for (int i = 0; i < GROUP; i++, dst += VEC_LANES)
            vec_store(dst, sums[i]);
    }
    return (double)(groups * (reads + 1) * sizeof(vec[GROUP]));
}

extern const roof_loops KERNEL(roof);
const roof_loops KERNEL(roof) = {multiply, stream};
