/* The multiply-accumulate tile. The contract is in src/kernels/conv.h. */
#include "tile.h"

/** Where a tile is in its weights, and in the prefetching of the next call's. */
typedef struct cursor {
    const float *weights;
    const char *prefetch;
} cursor;

CVP_INLINE ptrdiff_t blocks_in(int vecs) { return (vecs + BLOCK_VECS - 1) / BLOCK_VECS; }

/** Prefetches the next `pace` bytes, at most `lines` lines, rounded up to a power of two. */
CVP_INLINE void prefetch_weights(cursor *at, ptrdiff_t pace, ptrdiff_t lines) {
    CVP_UNROLL
    for (ptrdiff_t line = 0; line < lines; line++) {
        if (line > 0 && (line & (line - 1)) == 0 && pace <= line * CVP_CACHE_LINE)
            break;
        __builtin_prefetch(at->prefetch + line * CVP_CACHE_LINE, 0, 2);
    }
    at->prefetch += pace;
}

/** A paired tile has twice the sums: the second half belongs to the neighbouring lanes. */
CVP_INLINE bool is_paired(int vecs) { return vecs <= MAC_PAIRED_BLOCKS; }
_Static_assert(MAC_PAIRED_BLOCKS == 0 || (BLOCK_VECS == 1 && 2 * MAC_PAIRED_BLOCKS <= MOST_VECS),
               "two weight rows must make one row of registers");

/** The terms in one turn of the inner loop. */
CVP_INLINE int turn_terms(int vecs) { return is_paired(vecs) ? 2 : MAC_TERMS; }

/** Adds `terms` terms for each row, from input `i` on. */
CVP_INLINE void multiply_terms(vec sum[][MOST_VECS], const float *const src[], ptrdiff_t i,
                               cursor *at, int terms, int rows, int vecs) {
    vec w[MOST_VECS];
    if (is_paired(vecs) && terms == 2) {
        load_row(w, at->weights, 2 * vecs);
        at->weights += 2 * blocks_in(vecs) * CVP_BLOCK;
        EACH_ROW add_product(sum[r], vec_splat_pair(src[r] + i), w, 2 * vecs);
        return;
    }
    vec_scalars scalars[MOST_ROWS];
    EACH_ROW scalars[r] = vec_load_scalars(src[r] + i, terms);
    CVP_UNROLL
    for (int term = 0; term < terms; term++, at->weights += blocks_in(vecs) * CVP_BLOCK) {
        load_row(w, at->weights, vecs);
        EACH_ROW add_product(sum[r], vec_scalar(scalars[r], term), w, vecs);
    }
}

CVP_INLINE void multiply_run(vec sum[][MOST_VECS], const float *const src[], const cvp_run *run,
                             cursor *at, ptrdiff_t pace, int rows, int vecs) {
    const int terms = turn_terms(vecs);
    ptrdiff_t i = run->offset;
    const ptrdiff_t end = i + run->length, turns_end = end - (run->length & (terms - 1));
#pragma GCC unroll 1
    for (; i != turns_end; i += terms) {
        prefetch_weights(at, pace, terms * blocks_in(vecs));
        multiply_terms(sum, src, i, at, terms, rows, vecs);
        OPAQUE(i);
    }
#pragma GCC unroll 1
    for (; terms > 1 && i != end; i++) {
        multiply_terms(sum, src, i, at, 1, rows, vecs);
        OPAQUE(i);
    }
}

/** The next call's weights that are not yet prefetched, and the bytes to advance with each
 * prefetch. */
typedef struct lookahead {
    const char *next;
    ptrdiff_t pace;
} lookahead;

/** Computes `count` tiles of `rows` rows, from row `first` on. */
CVP_INLINE void tiles(const cvp_mac *mac, int64_t first, int64_t count, lookahead *ahead, int rows,
                      int vecs) {
    const cvp_run *runs_end = mac->runs + mac->run_count;
    const ptrdiff_t pace = ahead->pace;
    cursor at = {.prefetch = ahead->next};
    for (; count > 0; count--, first += rows) {
        OPAQUE(first);
        vec sum[MOST_ROWS][MOST_VECS];
        EACH_VEC {
            const vec bias = load_bias(mac->sink.bias, v * VEC_LANES);
            EACH_ROW sum[r][v] = bias;
            if (is_paired(vecs))
                EACH_ROW sum[r][vecs + v] = vec_zero();
        }
        const float *src[MOST_ROWS];
        at.weights = mac->weights;
        EACH_ROW src[r] = mac->src + mac->src_rows[first + r];
        const cvp_run *run = mac->runs;
        do {
            cvp_run_errands(mac->errands);
            if (mac->src_ahead) {
                const ptrdiff_t later = run->offset + mac->src_ahead;
                EACH_ROW __builtin_prefetch(src[r] + later);
            }
            if (run + 1 < runs_end)
                EACH_ROW __builtin_prefetch(src[r] + run[1].offset);
            multiply_run(sum, src, run, &at, pace, rows, vecs);
        } while (++run < runs_end);

        if (is_paired(vecs))
            EACH_ROW EACH_VEC sum[r][v] += vec_swap_pairs(sum[r][vecs + v]);
        finish_tile(sum, &mac->sink, mac->dst_rows + first, mac->dst_block_stride, mac->lanes,
                    mac->width, rows, vecs);
    }
    ahead->next = at.prefetch;
}

typedef void tiles_function(const cvp_mac *, int64_t, int64_t, lookahead *);

/* One function for each shape; those that the ISA has no registers for stay empty. */
#define DEFINE(rows, vecs)                                                                         \
    static void mac_##rows##x##vecs(const cvp_mac *mac, int64_t first, int64_t count,              \
                                    lookahead *ahead) {                                            \
        if ((vecs) <= MOST_VECS && (rows) <= MAC_ROWS(vecs))                                       \
            tiles(mac, first, count, ahead, rows, vecs);                                           \
    }
#define NAME(rows, vecs) mac_##rows##x##vecs,
EACH_SHAPE(DEFINE)

void KERNEL(mac)(const cvp_mac *mac) {
    static tiles_function *const shapes[] = {EACH_SHAPE(NAME)};
    const int vecs = (mac->lanes + VEC_LANES - 1) / VEC_LANES;
    tiles_function *const *by_rows = shapes + (ptrdiff_t)(vecs - 1) * MOST_ROWS;

    /* Tiles of nearly equal height: a short last one would wait on the latency of its few sums. */
    const int64_t count = cvp_ceil_div(mac->rows, MAC_ROWS(vecs));
    const int64_t height = mac->rows / count, taller = mac->rows % count;
    /* The tiles share the prefetching evenly. */
    lookahead ahead = {(const char *)mac->upcoming,
                       turn_terms(vecs) * blocks_in(vecs) * CVP_CACHE_LINE / count};
    if (taller)
        by_rows[height](mac, 0, taller, &ahead);
    by_rows[height - 1](mac, taller * (height + 1), count - taller, &ahead);
}
