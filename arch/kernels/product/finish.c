/* The epilogue of a microtile, out of line: inlined for each type and shape, it would be most of
 * the library. */
#include "microtile.h"

/** `to` says how many registers of each row, from number `first` on. */
CVP_INLINE void finish_columns(const spilled *tile, const cvp_sink *sink, cvp_type type, int first,
                               placement to, bool requantizes) {
    vec bias[BLOCK_VECS], sum[BLOCK_VECS];
    const int vecs = to.vecs;
    EACH_VEC bias[v] = load_bias(tile->bias, (ptrdiff_t)(first + v) * VEC_LANES);
    const ptrdiff_t column = column_offset(first, tile->block_stride);
    const vec *sums = tile->sums + first;
    to.first_channel = first * VEC_LANES;
    for (const ptrdiff_t *start = tile->starts, *end = start + tile->rows; start < end;
         start++, sums += MOST_VECS) {
        EACH_VEC sum[v] = requantizes || type == CVP_I32 ? sums[v] : sums[v] + bias[v];
        to.first = *start + column;
        if (requantizes)
            requantize(sum, sink, type, to);
        else
            finish_as(sum, sink, type, to);
    }
}

CVP_INLINE void finish_blocks(const spilled *tile, const cvp_sink *given, cvp_type type,
                              bool requantizes) {
    /* A copy, which stays in registers. */
    const cvp_epilogue *e = &given->epilogue;
    const cvp_requantization q = requantizes ? *e->requantization : (cvp_requantization){};
    const cvp_sink sink = {
        given->data,
        given->type,
        {.residual = e->residual, e->min, e->max, e->clamps, .requantization = &q, e->channel}};
    CVP_ASSUME(!requantizes || q.bias);
    const placement block = {1, BLOCK_VECS, .lanes = VEC_LANES, .width = VEC_LANES};
    int v = 0;
    for (; (v + BLOCK_VECS) * VEC_LANES <= tile->lanes; v += BLOCK_VECS) {
        // NOLINTBEGIN(bugprone-branch-clone): the first two loops lose their tests.
        if (!sink.epilogue.residual && !sink.epilogue.clamps && (!requantizes || q.sums == CVP_I32))
            finish_columns(tile, &sink, type, v, block, requantizes);
        else if (!sink.epilogue.residual && (!requantizes || !sink.epilogue.clamps))
            finish_columns(tile, &sink, type, v, block, requantizes);
        else
            finish_columns(tile, &sink, type, v, block, requantizes);
        // NOLINTEND(bugprone-branch-clone)
    }
    for (int lane = v * VEC_LANES; lane < tile->width; v++, lane += VEC_LANES) {
        const placement part = {1, 1, .lanes = vec_part(tile->lanes, lane),
                                .width = vec_part(tile->width, lane)};
        if (part.lanes)
            finish_columns(tile, &sink, type, v, part, requantizes);
        else
            for (int r = 0; r < tile->rows; r++)
                store_known(sink.data, type, tile->starts[r] + column_offset(v, tile->block_stride),
                            vec_zero(), VEC_LANES, ALL_TIDY);
    }
}

void KERNEL(finish_spilled)(const spilled *tile, const cvp_sink *sink) {
    if (cvp_is_quantized(sink->type))
        finish_blocks(tile, sink, CVP_U8, true);
    else if (sink->epilogue.requantization)
        finish_blocks(tile, sink, sink->type == CVP_I32 ? CVP_I32 : CVP_F32, true);
    else if (sink->type == CVP_I32)
        finish_blocks(tile, sink, CVP_I32, false);
    else
        WITH_TYPE(type, sink->type, finish_blocks(tile, sink, type, false))
}
