/* The multiply-accumulate tile turned around, for planes. The contract is in src/kernels/conv.h. */
#include "tile.h"

enum { TERMS_PER_ERRAND = 16 };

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
#pragma GCC unroll 2
        do {
            vec x[MOST_VECS];
            load_row(x, src + *term, vecs);
            EACH_ROW add_product(sum[r], vec_splat(weights[r]), x, vecs);
            weights += MAC_ROWS(MAC_BLOCKS);
            OPAQUE(weights);
        } while (++term != end);
    } while (term != terms_end);

    ptrdiff_t dst_rows[MOST_ROWS];
    EACH_ROW dst_rows[r] = to + r * mac->dst_channel_stride;
    finish_tile(sum, mac->sink, dst_rows, CVP_BLOCK, pixels, pixels, rows, vecs);
}

typedef void tile_function(const cvp_plane_mac *, ptrdiff_t, ptrdiff_t, int);

#define DEFINE(rows, blocks)                                                                       \
    static void planes_##rows##x##blocks(const cvp_plane_mac *mac, ptrdiff_t from, ptrdiff_t to,   \
                                         int pixels) {                                             \
        if ((blocks) <= MAC_BLOCKS && (rows) <= MAC_ROWS(MAC_BLOCKS))                              \
            tile(mac, from, to, pixels, rows, (blocks) * BLOCK_VECS);                              \
    }
#define NAME(rows, blocks) planes_##rows##x##blocks,
EACH_SHAPE(DEFINE)

void KERNEL(mac_planes)(const cvp_plane_mac *mac) {
    static tile_function *const shapes[] = {EACH_SHAPE(NAME)};
    const int64_t blocks = cvp_ceil_div(mac->pixels, CVP_BLOCK),
                  count = cvp_ceil_div(blocks, MAC_BLOCKS);
    const int64_t narrow = blocks / count, wider = blocks % count;
    for (const cvp_line *line = mac->lines; line < mac->lines_end; line++)
        for (int64_t i = 0, x = 0; i < count; i++) {
            const int64_t width = narrow + (i < wider),
                          pixels = cvp_min(width * CVP_BLOCK, mac->pixels - x);
            shapes[(width - 1) * MOST_ROWS + mac->channels - 1](mac, line->src + x, line->dst + x,
                                                                (int)pixels);
            x += pixels;
        }
}
