/* The one epilogue: from registers of sums to a sink. src/kernels/epilogue.h has the contract. */
#ifndef CVP_ARCH_EPILOGUE_H
#define CVP_ARCH_EPILOGUE_H

#include "activation.h"
#include "elements.h"

/**
 * Where `rows` rows of `vecs` registers of sums belong in a sink. Whatever a kernel gives as a
 * constant is folded away, and so is what it leaves 0.
 */
typedef struct placement {
    /** Constants. Register v of row r is number r * `pitch` + v of the sums. */
    int rows, vecs, pitch;
    /** The last rows are not there, this many of them. */
    int missing_rows;
    /** Row r starts at `starts[r]` if `listed`, and otherwise at `first` + r * `row_step`. */
    bool listed;
    const ptrdiff_t *starts;
    ptrdiff_t first, row_step, block_stride;
    /** A row's last register has `lanes` sums, and is written up to `width` with zeros. */
    int lanes, width;
    /** Unless 0, the distance between the lanes of a single register, which then has no zeros. */
    ptrdiff_t lane_stride;

    /** Whether even its residual is a whole register. */
    bool reads_whole;

    tidiness known;
    /** Of an 8-bit residual. */
    coding residual;
    float residual_scale;

    /** Whether curves are compiled in. Rows are then channels if `planar`, and lanes otherwise. */
    bool curves, planar;
    /** Likewise for a requantization's divisor. */
    bool divides;
    /** Whether int32 sums have the requantization's bias already. */
    bool biased;
    int first_channel;
} placement;

/** One whole register. */
CVP_INLINE placement place_at(ptrdiff_t at) {
    return (placement){.rows = 1, .vecs = 1, .first = at, .lanes = VEC_LANES, .width = VEC_LANES};
}

/** What a sum starts from. Adding -0 changes nothing, not even a zero's sign. */
CVP_INLINE vec load_bias(const float *bias, ptrdiff_t at) {
    if (bias)
        return vec_load(bias + at);
    return vec_splat(-0.F);
}

/** The same where lanes are pixels. */
CVP_INLINE vec splat_bias(const float *bias, int at) { return vec_splat(bias ? bias[at] : -0.F); }

#define EACH_PLACED_ROW                                                                            \
    CVP_UNROLL                                                                                     \
    for (int r = 0; r < p.rows; r++)
#define EACH_PLACED_VEC                                                                            \
    CVP_UNROLL                                                                                     \
    for (int v = 0; v < p.vecs; v++)

/** Row `r`, from the one before. It is hidden, or each step would keep all rows' addresses. */
CVP_INLINE void *next_row(const void *data, const void *before, cvp_type type, placement p, int r) {
    void *row = p.listed ? cvp_advance(data, type, p.starts[r])
                : r == 0 ? cvp_advance(data, type, p.first)
                         : cvp_advance(before, type, p.row_step);
    if (p.rows > 1)
        OPAQUE(row);
    return row;
}

CVP_INLINE void add_residual(vec *sum, const void *residual, cvp_type type, placement p) {
    const void *row = nullptr;
    EACH_PLACED_ROW if (r < p.rows - p.missing_rows) {
        row = next_row(residual, row, type, p, r);
        EACH_PLACED_VEC {
            const vec x = gather_elements(row, type, column_offset(v, p.block_stride),
                                          p.lane_stride ? p.lane_stride : 1,
                                          v < p.vecs - 1 || p.reads_whole ? VEC_LANES : p.lanes);
            vec *to = &sum[r * p.pitch + v];
            if (type == CVP_I32)
                *to = (vec)((vec_unsigned)*to + (vec_unsigned)x);
            else
                *to += cvp_is_quantized(type)
                           ? decode(x, type, p.residual) * vec_splat(p.residual_scale)
                           : x;
        }
    }
}

CVP_INLINE int channel_of(placement p, int r, int v) {
    return p.first_channel + (p.planar ? r : v * VEC_LANES);
}

CVP_INLINE void activate(vec *sum, const cvp_epilogue *e, placement p) {
    if (e->clamps) {
        const vec least = vec_splat(e->min), most = vec_splat(e->max);
        EACH_PLACED_ROW EACH_PLACED_VEC sum[r * p.pitch + v] =
            vec_clamp(sum[r * p.pitch + v], least, most);
    }
    if (p.curves && e->curve != CVP_NO_CURVE) {
        EACH_PLACED_ROW EACH_PLACED_VEC {
            sum[r * p.pitch + v] = apply_curve(sum[r * p.pitch + v], e->curve, &e->operand,
                                               channel_of(p, r, v), p.planar, false);
        }
    }
}

CVP_INLINE void store_sums(vec *sum, void *data, cvp_type type, placement p) {
    if (p.listed) {
        OPAQUE(p.starts);
        OPAQUE(p.block_stride);
    }
    void *row = nullptr;
    EACH_PLACED_ROW if (r < p.rows - p.missing_rows) {
        row = next_row(data, row, type, p, r);
        if (BLOCK_VECS > 1 && element_bytes(type) < 4 && p.vecs % BLOCK_VECS == 0 &&
            p.lanes == VEC_LANES && !p.lane_stride) {
            EACH_PLACED_VEC if (v % BLOCK_VECS == 0) store_block(
                row, type, column_offset(v, p.block_stride), &sum[r * p.pitch + v], p.known);
            continue;
        }
        EACH_PLACED_VEC {
            const ptrdiff_t at = column_offset(v, p.block_stride);
            const vec x = sum[r * p.pitch + v];
            if (p.lane_stride)
                scatter_elements(row, type, at, p.lane_stride, x, p.lanes);
            else if (v < p.vecs - 1)
                store_elements(row, type, at, x, VEC_LANES);
            else
                store_known(row, type, at, vec_keep(x, p.lanes), p.width, p.known);
        }
    }
}

/** Zeroes the registers from lane `first` up to `width`, in `count` pixels that are `step` apart.
 */
CVP_INLINE void zero_lanes(float *pixels, int64_t count, ptrdiff_t step, int first, int width) {
    for (int lane = first; lane < width; lane += VEC_LANES)
        for (int64_t i = 0; i < count; i++)
            vec_store(pixels + i * step + lane, vec_zero());
}

/** `p` with whole registers, if the type must have them. That saves their code in a microtile. */
CVP_INLINE placement whole_unless(bool partial, placement p) {
    if (!partial)
        p.lanes = p.width = VEC_LANES;
    return p;
}

CVP_INLINE void store_sums_as(vec *sum, void *data, cvp_type type, placement p) {
    if (type == CVP_F32 && p.lanes < VEC_LANES)
        store_sums(sum, data, type, p);
    else
        store_sums(sum, data, type, whole_unless(false, p));
}

/** Completes sums that have their bias, for a sink whose type is the constant `type`. */
CVP_INLINE void finish_as(vec *sum, const cvp_sink *sink, cvp_type type, placement p) {
    if (sink->epilogue.residual)
        add_residual(sum, sink->epilogue.residual, type, p);
    activate(sum, &sink->epilogue, p);
    store_sums(sum, sink->data, type, p);
}

/** The same for float32, with a quick store for whole registers. */
CVP_INLINE void finish_floats(vec *sum, const cvp_sink *sink, placement p) {
    if (sink->epilogue.residual)
        add_residual(sum, sink->epilogue.residual, CVP_F32, p);
    activate(sum, &sink->epilogue, p);
    store_sums_as(sum, sink->data, CVP_F32, p);
}

/** The same for any type, with one copy of the activation. */
CVP_INLINE void finish(vec *sum, const cvp_sink *sink, placement p) {
    const void *residual = sink->epilogue.residual;
    if (residual) {
        WITH_TYPE(type, sink->type,
                  add_residual(sum, residual, type, whole_unless(type == CVP_F32, p)))
    }
    activate(sum, &sink->epilogue, p);
    WITH_TYPE(type, sink->type, store_sums_as(sum, sink->data, type, p))
}

#define EACH_PLACED_SUM(...)                                                                       \
    EACH_PLACED_ROW EACH_PLACED_VEC {                                                              \
        vec x = sum[r * p.pitch + v];                                                              \
        __VA_ARGS__;                                                                               \
        sum[r * p.pitch + v] = x;                                                                  \
    }

__attribute__((noinline, unused)) static vec
apply_portable_curve(vec x, cvp_curve curve, const float *operand, bool planar) {
    return apply_curve(x, curve, &(cvp_channel_operand){operand, 0}, 0, planar, true);
}

/** A channel's four bytes in each lane. */
CVP_INLINE vec load_operand(const void *values, ptrdiff_t channel, placement p) {
    const char *at = (const char *)values + channel * (ptrdiff_t)sizeof(float);
    return p.planar ? vec_scalar(vec_load_scalars(at, 1), 0) : vec_load((const float *)at);
}

/** Completes sums by the sink's requantization. A constant `type` of CVP_U8 serves int8 too. */
CVP_INLINE void requantize(vec *sum, const cvp_sink *sink, cvp_type type, placement p) {
    const cvp_epilogue *e = &sink->epilogue;
    const cvp_requantization *q = e->requantization;
    if (q->bias) {
        if (q->sums == CVP_F32)
            EACH_PLACED_SUM(x = (vec)vec_round(x))
        if (!p.biased)
            EACH_PLACED_SUM(
                x = (vec)((vec_unsigned)x +
                          (vec_unsigned)load_operand(q->bias + e->channel, channel_of(p, r, v), p)))
        if (type != CVP_I32)
            EACH_PLACED_SUM(x = vec_from_ints((vec_bits)x))
    }
    if (type != CVP_I32) {
        EACH_PLACED_SUM(x *= load_operand(q->scales.values,
                                          (e->channel + channel_of(p, r, v)) * q->scales.step, p))
        p.residual = coding_of(sink->type, q->residual_zero);
        p.residual_scale = q->residual_scale;
        if (e->residual)
            add_residual(sum, e->residual, type, p);
        if (e->clamps)
            EACH_PLACED_SUM(x = vec_clamp(x, vec_splat(e->min), vec_splat(e->max)))
        if (p.curves && e->curve != CVP_NO_CURVE)
            EACH_PLACED_SUM(x = apply_portable_curve(x, e->curve,
                                                     e->operand.values
                                                         ? e->operand.values + channel_of(p, r, v)
                                                         : nullptr,
                                                     p.planar))
    }
    if (cvp_is_quantized(type)) {
        if (p.divides && q->divisor > 0) // NOLINTNEXTLINE(misc-redundant-expression)
            EACH_PLACED_SUM(x = (vec)((vec_bits)(x / vec_splat(q->divisor)) & (x == x)))
        EACH_PLACED_SUM(
            x = (vec)(vec_round(vec_clamp(x, vec_splat(q->least), vec_splat(q->most))) + q->zero))
    }
    store_sums(sum, sink->data, type, p);
}

#endif
