/* The multiply-accumulate tile. The contract is in src/kernels/conv.h. */
#include "activation.h"
#include "elements.h"

enum { MOST_ROWS = 8, MOST_VECS = MAC_BLOCKS * BLOCK_VECS, QUAD = 4 };

/** Loops over a tile's registers; `rows` and `vecs` are constants after inlining. */
#define EACH_ROW                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int r = 0; r < rows; r++)
#define EACH_VEC                                                                                   \
    CVP_UNROLL                                                                                     \
    for (int v = 0; v < vecs; v++)

/** Where a tile is in its weights, and in the prefetching of later ones. */
typedef struct cursor {
    const float *weights;
    uintptr_t prefetch;
} cursor;

CVP_INLINE void multiply_term(vec sum[][MOST_VECS], const float *const src[], ptrdiff_t i,
                              cursor *at, int rows, int vecs) {
    vec w[MOST_VECS];
    EACH_VEC w[v] = vec_load(at->weights + (ptrdiff_t)v * VEC_LANES);
    EACH_ROW {
        const vec x = vec_splat(src[r][i]);
        EACH_VEC sum[r][v] = vec_fma(x, w[v], sum[r][v]);
    }
    at->weights += (ptrdiff_t)vecs * VEC_LANES;
}

CVP_INLINE cursor multiply_run(vec sum[][MOST_VECS], const float *const src[], cvp_run run,
                               cursor at, const ptrdiff_t *pace, ptrdiff_t ahead, int rows,
                               int vecs) {
    const ptrdiff_t width = (ptrdiff_t)vecs * VEC_LANES,
                    quads_end = run.offset + (run.length & -QUAD);
    ptrdiff_t i = run.offset;
    if (ahead)
        EACH_ROW __builtin_prefetch(src[r] + (i + ahead));
#pragma GCC unroll 1
    for (; i != quads_end; i += QUAD) {
        vec_quad quad[MOST_ROWS];
        EACH_ROW quad[r] = vec_load_quad(src[r] + i);
        CVP_UNROLL
        for (int lane = 0; lane < QUAD; lane++, at.weights += width) {
            vec w[MOST_VECS];
            EACH_VEC w[v] = vec_load(at.weights + (ptrdiff_t)v * VEC_LANES);
            if (lane < vecs / BLOCK_VECS)
                __builtin_prefetch((const char *)at.prefetch + (ptrdiff_t)lane * CVP_CACHE_LINE, 0,
                                   2);
            EACH_ROW {
                const vec x = vec_quad_lane(quad[r], lane);
                EACH_VEC sum[r][v] = vec_fma(x, w[v], sum[r][v]);
            }
        }
        at.prefetch += (uintptr_t)*pace;
        OPAQUE(i);
    }
    if (run.length & 2) {
        multiply_term(sum, src, i++, &at, rows, vecs);
        multiply_term(sum, src, i++, &at, rows, vecs);
    }
    if (run.length & 1)
        multiply_term(sum, src, i, &at, rows, vecs);
    return at;
}

/** Sends register column `v` to the sink; `n` of its lanes are channels and `width` are written. */
CVP_INLINE void finish_column(const cvp_mac *mac, const cvp_sink *sink, vec sum[][MOST_VECS],
                              const ptrdiff_t *dst_rows, int rows, int v, int n, int width) {
    const ptrdiff_t column =
        v / BLOCK_VECS * mac->dst_block_stride + (ptrdiff_t)(v % BLOCK_VECS) * VEC_LANES;
    if (sink->addend)
        EACH_ROW sum[r][v] += load_elements(sink->addend + column, CVP_F32, dst_rows[r], n);
    if (sink->clamps)
        EACH_ROW sum[r][v] = vec_clamp(sum[r][v], vec_splat(sink->min), vec_splat(sink->max));
    EACH_ROW store_elements(sink->data + column, CVP_F32, dst_rows[r], vec_keep(sum[r][v], n),
                            width);
}

/** Computes `count` tiles of `rows` rows, from row `first` on. */
CVP_INLINE void tiles(const cvp_mac *mac, int64_t first, int64_t count, uintptr_t *prefetched,
                      ptrdiff_t pace, int rows, int vecs) {
    const cvp_run *runs_end = mac->runs + mac->run_count;
    cursor at = {.prefetch = *prefetched};
    for (; count > 0; count--, first += rows) {
        OPAQUE(first);

        vec sum[MOST_ROWS][MOST_VECS];
        EACH_VEC {
            const vec bias = load_bias(mac->sink.bias, v * VEC_LANES);
            EACH_ROW sum[r][v] = bias;
        }
        const float *src[MOST_ROWS];
        at.weights = mac->weights;
        EACH_ROW src[r] = mac->src + mac->src_rows[first + r];
        const cvp_run *run = mac->runs;
        do {
            cvp_run_errands(mac->errands);
            at = multiply_run(sum, src, *run, at, &pace, mac->src_ahead, rows, vecs);
        } while (++run < runs_end);

        const cvp_sink sink = mac->sink;
        ptrdiff_t dst_rows[MOST_ROWS];
        EACH_ROW dst_rows[r] = mac->dst_rows[first + r];
        EACH_VEC {
            if (v < vecs - BLOCK_VECS || mac->lanes >= (v + 1) * VEC_LANES)
                finish_column(mac, &sink, sum, dst_rows, rows, v, VEC_LANES, VEC_LANES);
            else
                finish_column(mac, &sink, sum, dst_rows, rows, v,
                              vec_part(mac->lanes, (int64_t)v * VEC_LANES),
                              vec_part(mac->width, (int64_t)v * VEC_LANES));
        }
    }
    *prefetched = at.prefetch;
}

typedef void tiles_function(const cvp_mac *, int64_t, int64_t, uintptr_t *, ptrdiff_t);

/* One function for each shape; those that the ISA has no registers for stay empty. */
#define DEFINE(rows, blocks)                                                                       \
    static void mac_##rows##x##blocks(const cvp_mac *mac, int64_t first, int64_t count,            \
                                      uintptr_t *prefetched, ptrdiff_t pace) {                     \
        if ((blocks) <= MAC_BLOCKS && (rows) <= MAC_ROWS(blocks))                                  \
            tiles(mac, first, count, prefetched, pace, rows, (blocks) * BLOCK_VECS);               \
    }
#define NAME(rows, blocks) mac_##rows##x##blocks,
#define EACH_HEIGHT(X, b) X(1, b) X(2, b) X(3, b) X(4, b) X(5, b) X(6, b) X(7, b) X(8, b)
#define EACH_SHAPE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
EACH_SHAPE(DEFINE)

void KERNEL(mac)(const cvp_mac *mac) {
    static tiles_function *const shapes[] = {EACH_SHAPE(NAME)};
    const int blocks = (mac->lanes + CVP_BLOCK - 1) / CVP_BLOCK;
    tiles_function *const *by_rows = shapes + (ptrdiff_t)(blocks - 1) * MOST_ROWS;

    /* Tiles of nearly equal height: a short last one would wait on the latency of its few sums. */
    const int64_t count = cvp_ceil_div(mac->rows, MAC_ROWS(blocks));
    const int64_t height = mac->rows / count, taller = mac->rows % count;
    /* Each quad prefetches `blocks` lines, so four tiles can cover `upcoming`; more go slower. */
    const ptrdiff_t pace = (ptrdiff_t)blocks * CVP_CACHE_LINE * QUAD / cvp_max(count, QUAD);
    uintptr_t prefetched = (uintptr_t)mac->upcoming;
    if (taller)
        by_rows[height](mac, 0, taller, &prefetched, pace);
    by_rows[height - 1](mac, taller * (height + 1), count - taller, &prefetched, pace);
}
