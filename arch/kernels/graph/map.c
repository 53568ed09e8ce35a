/* Element-wise steps. The contract is in src/kernels/graph.h. */
#include "epilogue.h"

CVP_INLINE void map_with(const cvp_mapping *mapping, const cvp_epilogue *activation,
                         cvp_curve curve) {
    const cvp_mapping m = *mapping;
    cvp_epilogue e = *activation;
    e.curve = curve;
    vec scale[BLOCK_VECS], shift[BLOCK_VECS];
    vec_bits kept[BLOCK_VECS];
    CVP_UNROLL
    for (int v = 0; v < BLOCK_VECS; v++) {
        scale[v] = vec_load(m.scale + (ptrdiff_t)v * VEC_LANES);
        shift[v] = vec_load(m.shift + (ptrdiff_t)v * VEC_LANES);
        kept[v] = vec_lane_numbers() < m.lanes - v * VEC_LANES;
    }
    const vec other_scale = vec_splat(m.other_scale);
    for (ptrdiff_t at = 0, other_at = 0; at < m.blocks * CVP_BLOCK;
         at += CVP_BLOCK, other_at += m.other_step) {
        vec x[BLOCK_VECS];
        CVP_UNROLL
        for (ptrdiff_t v = 0; v < BLOCK_VECS; v++) {
            x[v] =
                vec_fma(vec_load(m.src + at + v * VEC_LANES) - vec_load(m.centre + v * VEC_LANES),
                        scale[v], shift[v]);
            if (!m.other)
                continue;
            const vec other = vec_load(m.other + other_at + v * VEC_LANES) * other_scale;
            x[v] = m.multiplies ? x[v] * other : x[v] + other;
        }
        activate(x, &e, (placement){.rows = 1, .vecs = BLOCK_VECS, .curves = true});
        CVP_UNROLL
        for (ptrdiff_t v = 0; v < BLOCK_VECS; v++)
            vec_store(m.dst + at + v * VEC_LANES, (vec)((vec_bits)x[v] & kept[v]));
    }
}

void KERNEL(map)(const cvp_mapping *mapping, const cvp_epilogue *activation) {
    /* The commonest curves get a loop of their own, with their constants in registers. */
    switch (activation->curve) {
    case CVP_NO_CURVE: map_with(mapping, activation, CVP_NO_CURVE); break;
    case CVP_CURVE_LEAKY: map_with(mapping, activation, CVP_CURVE_LEAKY); break;
    case CVP_CURVE_SILU: map_with(mapping, activation, CVP_CURVE_SILU); break;
    case CVP_CURVE_HARD_SWISH: map_with(mapping, activation, CVP_CURVE_HARD_SWISH); break;
    default: map_with(mapping, activation, activation->curve); break;
    }
}
