/* The multiply-accumulate tile turned around, for planes. The contract is in src/kernels/conv.h. */
#include "tile.h"

enum { TERMS_PER_ERRAND = 16, CHANNELS = MAC_ROWS(MOST_VECS) };

/** Computes `rows` channels of the `pixels` pixels that start at these offsets. */
CVP_INLINE void tile(const cvp_plane_mac *mac, ptrdiff_t from, ptrdiff_t to, int pixels, int rows,
                     int vecs) {
    vec sum[MOST_ROWS][MOST_VECS];
    EACH_ROW {
        const vec bias = vec_splat(mac->sink.bias[r]);
        EACH_VEC sum[r][v] = bias;
    }
    const float *src = mac->src + from, *weights = mac->weights;
    const ptrdiff_t *term = mac->terms, *const terms_end = term + mac->term_count;
    do {
        cvp_run_errands(mac->errands);
        const ptrdiff_t *const end = term + cvp_min(terms_end - term, TERMS_PER_ERRAND);
#pragma GCC unroll 1
        do {
            vec x[MOST_VECS];
            load_row(x, src + *term, vecs);
            EACH_ROW add_product(sum[r], vec_splat(weights[r]), x, vecs);
            weights += CHANNELS;
            OPAQUE(weights);
        } while (++term != end);
    } while (term != terms_end);

    /* Or the epilogue's constants would be loaded early, and take registers from the loop. */
    OPAQUE(mac);
    OPAQUE(to);
    ptrdiff_t dst_rows[MOST_ROWS];
    EACH_ROW dst_rows[r] = to + r * mac->dst_channel_stride;
    finish_tile(sum, &mac->sink, dst_rows, CVP_BLOCK, pixels, pixels, rows, vecs);
}

/** Computes the tiles of `vecs` registers that cover the line's pixels from `x` to `end`. */
CVP_INLINE void tiles(const cvp_plane_mac *mac, const cvp_line *line, int64_t x, int64_t end,
                      int rows, int vecs) {
    for (const int64_t step = (int64_t)vecs * VEC_LANES; x < end; x += step)
        tile(mac, line->src + x, line->dst + x, (int)cvp_min(step, end - x), rows, vecs);
}

typedef void tiles_function(const cvp_plane_mac *, const cvp_line *, int64_t, int64_t);

#define DEFINE(rows, vecs)                                                                         \
    static void planes_##rows##x##vecs(const cvp_plane_mac *mac, const cvp_line *line, int64_t x,  \
                                       int64_t end) {                                              \
        if ((vecs) <= MOST_VECS && (rows) <= CHANNELS)                                             \
            tiles(mac, line, x, end, rows, vecs);                                                  \
    }
#define NAME(rows, vecs) planes_##rows##x##vecs,
EACH_SHAPE(DEFINE)

void KERNEL(mac_planes)(const cvp_plane_mac *mac) {
    static tiles_function *const shapes[] = {EACH_SHAPE(NAME)};
    /* Tiles of nearly equal width, the wider ones first. */
    const int64_t vecs = cvp_ceil_div(mac->pixels, VEC_LANES),
                  count = cvp_ceil_div(vecs, MOST_VECS);
    const int64_t narrow = vecs / count, turn = vecs % count * (narrow + 1) * VEC_LANES;
    tiles_function *const *shape = shapes + (narrow - 1) * MOST_ROWS + mac->channels - 1;
    for (const cvp_line *line = mac->lines; line < mac->lines_end; line++) {
        if (turn)
            shape[MOST_ROWS](mac, line, 0, turn);
        shape[0](mac, line, turn, mac->pixels);
    }
}
