/* Element-wise steps. The contract is in src/kernels/graph.h. */
#include "epilogue.h"

/** A curve is a long chain, so several registers go through it side by side. */
enum { TURN_VECS = BLOCK_VECS > 2 ? BLOCK_VECS : 2, TURN_BLOCKS = TURN_VECS / BLOCK_VECS };

/** A `bare` mapping has only its shift. */
CVP_INLINE void map_blocks(const cvp_mapping *m, const cvp_epilogue *e, int64_t first, int blocks,
                           bool bare) {
    const placement p = {.rows = blocks, .vecs = BLOCK_VECS, .pitch = BLOCK_VECS, .curves = true};
    vec sum[TURN_VECS];
    EACH_PLACED_ROW EACH_PLACED_VEC {
        const ptrdiff_t lane = (ptrdiff_t)v * VEC_LANES;
        const vec x = vec_load(m->src + (first + r) * CVP_BLOCK + lane),
                  shift = vec_load(m->shift + lane);
        sum[r * p.pitch + v] = bare || !m->scale ? x + shift
                                                 : vec_fma(x - vec_load(m->centre + lane),
                                                           vec_load(m->scale + lane), shift);
    }
    if (!bare && m->other) {
        EACH_PLACED_SUM(const vec other = vec_load(m->other + (first + r) * m->other_step +
                                                   (ptrdiff_t)v * VEC_LANES) *
                                          vec_splat(m->other_scale);
                        x = m->multiplies ? x * other : x + other)
    }
    activate(sum, e, p);
    EACH_PLACED_ROW EACH_PLACED_VEC vec_store(
        m->dst + (first + r) * m->dst_step + (ptrdiff_t)v * VEC_LANES, sum[r * p.pitch + v]);
}

/** Gives the blocks that it has done. */
CVP_INLINE int64_t map_turns(const cvp_mapping *mapping, const cvp_epilogue *activation,
                             cvp_curve curve, bool bare) {
    const cvp_mapping m = *mapping;
    cvp_epilogue e = *activation;
    e.curve = curve;
    e.clamps &= curve == CVP_NO_CURVE;
    int64_t block = 0;
    for (; block + TURN_BLOCKS <= m.blocks; block += TURN_BLOCKS)
        map_blocks(&m, &e, block, TURN_BLOCKS, bare);
    return block;
}

/** The commonest curves get loops of their own, with their constants in registers. */
static int64_t map_quickly(const cvp_mapping *m, const cvp_epilogue *e) {
    const bool bare = !m->scale && !m->other;
    switch (e->curve) {
    case CVP_NO_CURVE: return map_turns(m, e, CVP_NO_CURVE, false);
    case CVP_CURVE_LEAKY: return map_turns(m, e, CVP_CURVE_LEAKY, false);
    case CVP_CURVE_SILU:
        return bare ? map_turns(m, e, CVP_CURVE_SILU, true)
                    : map_turns(m, e, CVP_CURVE_SILU, false);
    case CVP_CURVE_GELU: return map_turns(m, e, CVP_CURVE_GELU, false);
    case CVP_CURVE_HARD_SWISH:
        return bare ? map_turns(m, e, CVP_CURVE_HARD_SWISH, true)
                    : map_turns(m, e, CVP_CURVE_HARD_SWISH, false);
    default: return 0;
    }
}

void KERNEL(map)(const cvp_mapping *mapping, const cvp_epilogue *activation) {
    const cvp_mapping m = *mapping;
    const cvp_epilogue e = *activation;
    for (int64_t block = e.clamps && e.curve ? 0 : map_quickly(mapping, activation);
         block < m.blocks; block++)
        map_blocks(&m, &e, block, 1, false);
    for (int lane = m.lanes & -VEC_LANES; lane < CVP_BLOCK; lane += VEC_LANES) {
        const vec_bits kept = vec_lane_numbers() < m.lanes - lane;
        for (float *at = m.dst + lane; at != m.dst + lane + m.blocks * m.dst_step; at += m.dst_step)
            vec_store(at, (vec)(vec_load_bits(at) & kept));
    }
}
