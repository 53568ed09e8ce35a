/* Tile to tensor, through the epilogue. The contracts are in src/kernels/transfer.h. */
#include "activation.h"
#include "elements.h"
#include "walk.h"

/** The epilogue after the bias, held in registers. `plain` ones have no residual and no curve. */
typedef struct finish {
    const cvp_epilogue *epilogue;
    const void *residual;
    vec min, max;
    cvp_type type;
    bool plain, curved;
} finish;

CVP_INLINE bool is_plain(const cvp_epilogue *epilogue) {
    return !epilogue->residual && epilogue->activation.kind <= CVP_CLAMP;
}

CVP_INLINE finish start_finish(const cvp_epilogue *epilogue, cvp_type type, bool plain) {
    const cvp_activation *activation = &epilogue->activation;
    return (finish){epilogue,
                    epilogue->residual,
                    vec_splat(activation->min),
                    vec_splat(activation->max),
                    type,
                    plain,
                    activation->kind > CVP_CLAMP};
}

/** Completes the `n` sums that go to elements `at`, `at + stride` and so on. */
CVP_INLINE vec complete(const finish *f, vec sum, ptrdiff_t at, ptrdiff_t stride, int n) {
    if (!f->plain && f->residual)
        sum += gather_elements(f->residual, f->type, at, stride, n);
    if (!f->plain && f->curved)
        return activate_curved(sum, &f->epilogue->activation);
    return vec_clamp(sum, f->min, f->max);
}

CVP_INLINE void store_interleaved(const cvp_patch *patch, const finish *f, int lanes, int width) {
    const cvp_patch p = *patch;
    const float *biases = f->epilogue->bias;
    vec bias[BLOCK_VECS];
    for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES)
        bias[lane / VEC_LANES] =
            biases ? vec_load_n(biases + lane, vec_part(lanes, lane)) : load_bias(NULL, 0);
    for (int64_t row = 0; row < p.rows; row++) {
        const float *tile = p.tile + row * p.tile_row_stride;
        ptrdiff_t at = row * p.row_stride;
        for (int64_t x = 0; x < p.pixels; x++, at += p.pixel_stride, tile += CVP_BLOCK)
            for (int lane = 0; lane < CVP_BLOCK; lane += VEC_LANES) {
                const int n = lanes == CVP_BLOCK ? VEC_LANES : vec_part(lanes, lane);
                vec v = load_elements(tile, CVP_F32, lane, n) + bias[lane / VEC_LANES];
                v = complete(f, v, at + lane, 1, n);
                if (lanes == CVP_BLOCK)
                    store_elements(p.data, f->type, at + lane, v, VEC_LANES);
                else
                    store_elements(p.data, f->type, at + lane, vec_keep(v, n),
                                   vec_part(width, lane));
            }
    }
}

/** Transposes `n` pixels of the tile into up to VEC_LANES planes; gives the walk after them. */
CVP_INLINE tile_walk store_square(const cvp_patch *p, const finish *f, ptrdiff_t at, int lane,
                                  tile_walk walk, int n, bool whole) {
    const vec bias = load_bias(f->epilogue->bias, lane);
    vec square[VEC_LANES];
    if (n == VEC_LANES && is_straight(&walk, n)) {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++)
            square[i] = vec_load(walk_next(&walk, true) + lane) + bias;
    } else {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++)
            square[i] = i < n ? vec_load(walk_next(&walk, false) + lane) + bias : bias;
    }
    vec_transpose(square);
    at += lane * p->lane_stride;
    if (whole) {
        CVP_UNROLL
        for (int i = 0; i < VEC_LANES; i++, at += p->lane_stride) {
            OPAQUE(at);
            store_elements(p->data, f->type, at, complete(f, square[i], at, 1, n), n);
        }
    } else {
#pragma GCC unroll 1
        for (int i = 0; i < vec_part(p->lanes, lane); i++, at += p->lane_stride)
            scatter_elements(p->data, f->type, at, p->pixel_stride,
                             complete(f, square[i], at, p->pixel_stride, n), n);
    }
    return walk;
}

CVP_INLINE void store_transposed(const cvp_patch *patch, const finish *f) {
    const cvp_patch p = join_rows(patch);
    const bool whole = f->plain && p.lanes == CVP_BLOCK && p.pixel_stride == 1;
    tile_walk walk = start_walk(patch), next = walk;
    for (int64_t row = 0; row < p.rows; row++)
        for (int64_t x = 0; x < p.pixels; x += VEC_LANES, walk = next) {
            const ptrdiff_t at = row * p.row_stride + x * p.pixel_stride;
            const int n = vec_part(p.pixels, x);
            for (int lane = 0; lane < p.lanes; lane += VEC_LANES)
                next = !whole           ? store_square(&p, f, at, lane, walk, n, false)
                       : n == VEC_LANES ? store_square(&p, f, at, lane, walk, VEC_LANES, true)
                                        : store_square(&p, f, at, lane, walk, n, true);
        }
}

CVP_INLINE void store_rows(const cvp_patch *patch, const finish *f, ptrdiff_t stride) {
    const cvp_patch p = *patch;
    const vec bias = f->epilogue->bias ? vec_splat(*f->epilogue->bias) : load_bias(NULL, 0);
    const int64_t whole = stride == 1 ? p.pixels / VEC_LANES * VEC_LANES : 0;
    for (int64_t row = 0; row < p.rows; row++) {
        const float *tile = p.tile + row * p.tile_row_stride;
        ptrdiff_t at = row * p.row_stride;
        int64_t x = 0;
        for (; x < whole; x += VEC_LANES, at += VEC_LANES)
            store_elements(p.data, f->type, at,
                           complete(f, vec_load(tile + x) + bias, at, 1, VEC_LANES), VEC_LANES);
        for (; x < p.pixels; x += VEC_LANES, at += VEC_LANES * stride) {
            const int n = vec_part(p.pixels, x);
            const vec v = complete(f, vec_load_n(tile + x, n) + bias, at, stride, n);
            scatter_elements(p.data, f->type, at, stride, v, n);
        }
    }
}

CVP_INLINE void store_as(const cvp_patch *patch, const cvp_epilogue *epilogue, bool plane,
                         cvp_type type, bool plain) {
    const finish f = start_finish(epilogue, type, plain);
    if (plane)
        store_rows(patch, &f, patch->pixel_stride);
    else if (patch->lane_stride != 1)
        store_transposed(patch, &f);
    else if (patch->lanes == CVP_BLOCK)
        store_interleaved(patch, &f, CVP_BLOCK, CVP_BLOCK);
    else
        store_interleaved(patch, &f, patch->lanes, patch->width);
}

CVP_INLINE void store(const cvp_patch *patch, const cvp_epilogue *epilogue, bool plane) {
    if (!is_plain(epilogue))
        store_as(patch, epilogue, plane, patch->type, false);
    else if (patch->type == CVP_F32)
        store_as(patch, epilogue, plane, CVP_F32, true);
    else
        store_as(patch, epilogue, plane, CVP_F16, true);
}

void KERNEL(store_block)(const cvp_patch *patch, const cvp_epilogue *epilogue) {
    store(patch, epilogue, false);
}

void KERNEL(store_plane)(const cvp_patch *patch, const cvp_epilogue *epilogue) {
    store(patch, epilogue, true);
}
