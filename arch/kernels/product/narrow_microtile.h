/*
 * A microtile on narrow operands, several of which meet in each lane. What includes this is
 * compiled once for each VARIANT of an ISA, whose dot.h provides:
 *
 *   OPERANDS, MICROTILE_ROWS(vecs)   and DOT_WORDS or DOT_BYTES, if they are such integers
 *   accumulator          a register of sums: `vec` if OPERANDS is bfloat16, or else `vec_unsigned`
 *   dot_lanes(sum, x, w) adds each lane's unit of x times its unit of w
 *   DOT_UNITS            the units to take in one turn
 *   DOT_CYCLES           for one unit of one register
 *
 * With DOT_BY_LANE, dot(sum, scalars, i, w) multiplies by unit i of the scalars. With DOT_MATRICES,
 * dot_matrices(sum, rows, lanes) takes two units of two rows and two lanes. Only bytes then need
 * dot_lanes. With DOT_ARRANGES, arrange(w) reorders a register of weights.
 */
#ifndef CVP_ARCH_NARROW_MICROTILE_H
#define CVP_ARCH_NARROW_MICROTILE_H

#include "microtile.h"

#include "dot.h"

enum { OPERAND_BYTES = OPERANDS == CVP_U8 || OPERANDS == CVP_I8 ? 1 : 2 };
enum { UNIT_TERMS = UNIT_BYTES / OPERAND_BYTES, FLOAT_SUMS = OPERANDS == CVP_BF16 };

/** The variant's copy of a symbol. */
#define NAMED(name, variant) PASTED(name, variant)
#define PASTED(name, variant) KERNEL(name##variant)

#ifdef DOT_BYTES
extern const cvp_lanewise_kernels NAMED(lanewise_, VARIANT);
#endif

/** Whether a microtile writes whole blocks. Only a register of 16 lanes may end in zeros. */
CVP_INLINE bool writes_blocks(const cvp_gemm_call *call, int vecs) {
    return vecs % BLOCK_VECS == 0 &&
           (BLOCK_VECS == 1 ? call->width : call->lanes) == vecs * VEC_LANES;
}

/** What the sums start from, for each lane. If they are `inlined`, that is any bias. */
CVP_INLINE const float *find_start(const cvp_gemm_call *call, bool inlined) {
    static const float zeros[MOST_VECS * VEC_LANES];
    const cvp_epilogue *e = &call->sink.epilogue;
    if (e->requantization)
        return inlined ? (const float *)(e->requantization->bias + e->channel) : zeros;
    return e->bias && !call->scaled ? e->bias : zeros;
}

CVP_INLINE void start_sums(accumulator sum[][MOST_VECS], const float *start, int rows, int vecs) {
    EACH_ROW EACH_VEC sum[r][v] = (accumulator)vec_load(start + (ptrdiff_t)v * VEC_LANES);
}

/** From sums in registers, with their bias, to whole blocks of bytes, or of floats if they are. */
CVP_INLINE void finish_inline(accumulator sum[][MOST_VECS], const cvp_gemm_call *call,
                              int64_t first, int rows, int vecs) {
    const cvp_sink *sink = &call->sink;
    const cvp_epilogue *e = &sink->epilogue;
    const placement to = {rows,
                          vecs,
                          MOST_VECS,
                          .listed = true,
                          .starts = call->dst_rows + first,
                          .block_stride = call->dst_block_stride,
                          .lanes =
                              BLOCK_VECS == 1 ? call->lanes - (vecs - 1) * VEC_LANES : VEC_LANES,
                          .width = VEC_LANES,
                          .reads_whole = true,
                          .biased = true};
    /* Without this copy, GCC moves every sum to another register and back at each multiply. */
    vec copy[MOST_ROWS][MOST_VECS];
    EACH_ROW EACH_VEC {
        vec x = (vec)sum[r][v];
        VEC_HOLD(x);
        copy[r][v] = x;
    }
    if (FLOAT_SUMS && sink->type == CVP_F32) {
        finish_as(*copy, sink, CVP_F32, to);
    } else if (FLOAT_SUMS) {
        finish_as(*copy, sink, CVP_BF16, to);
    } else {
        CVP_ASSUME(e->requantization->bias && e->requantization->sums == CVP_I32 && !e->clamps);
        requantize(*copy, sink, CVP_U8, to);
    }
}

#endif
