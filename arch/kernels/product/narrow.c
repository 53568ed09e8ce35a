/* Making the source of a narrow product. The contract is in src/kernels/gemm.h. */
#include "elements.h"

#include <float.h>
#include <math.h>

CVP_INLINE ptrdiff_t pixel_start(const cvp_narrowing *n, int64_t pixel) {
    return n->starts ? n->starts[pixel] : pixel * n->pixel_stride;
}

typedef int16_t word_block __attribute__((vector_size(CVP_BLOCK * sizeof(int16_t))));

/** Between integers, with `shift` added to each byte after the coding has made it unsigned. */
CVP_INLINE void recode_bytes(void *to, cvp_type to_type, const void *from, coding c, int shift) {
    byte_block bytes;
    memcpy(&bytes, from, sizeof bytes);
    bytes ^= (uint8_t)(c.flip ^ (to_type == CVP_I16 ? 0 : shift));
    const word_block words = __builtin_convertvector(bytes, word_block) + (int16_t)shift;
    to_type == CVP_I16 ? memcpy(to, &words, sizeof words) : memcpy(to, &bytes, sizeof bytes);
}

/** Converts `count` channels, up to a block, and writes `terms`. */
CVP_INLINE void convert_block(const cvp_narrowing *n, void *to, cvp_type to_type, const void *from,
                              cvp_type type, int count, int terms) {
    const coding c = coding_of(n->src_type, n->src_zero);
    if (count == CVP_BLOCK && type == CVP_U8) {
        recode_bytes(to, to_type, from, c, n->dst_zero - c.zero);
        return;
    }
    if (count == CVP_BLOCK && type == to_type) {
        memcpy(to, from, CVP_BLOCK * cvp_type_bytes(type));
        return;
    }
    vec x[BLOCK_VECS + 1] = {};
    CVP_UNROLL
    for (int v = 0, lane = 0; v < BLOCK_VECS; v++, lane += VEC_LANES) {
        const int lanes = vec_part(count, lane);
        x[v] = vec_keep(decode(load_elements(from, type, lane, lanes), type, c), lanes);
        if (to_type != CVP_BF16)
            x[v] = (vec)(vec_round(x[v]) + (to_type == CVP_I16 ? 0 : n->dst_zero));
        if (to_type != CVP_I16 && terms < CVP_BLOCK)
            store_elements(to, to_type, lane, x[v], vec_part(terms, lane));
    }
    if (to_type != CVP_I16 && terms == CVP_BLOCK)
        store_block(to, to_type, 0, x, ANY_FLOATS);
    CVP_UNROLL
    for (int v = 0; v < BLOCK_VECS; v += 2)
        if (to_type == CVP_I16)
            store_elements(to, CVP_F32, (ptrdiff_t)v / 2 * VEC_LANES,
                           (vec)vec_pack_words((vec_bits)x[v], (vec_bits)x[v + 1]),
                           vec_part(terms / 2, (int64_t)v / 2 * VEC_LANES));
}

CVP_INLINE void convert(const cvp_narrowing *narrowing, cvp_type type, cvp_type to_type) {
    const cvp_narrowing n = *narrowing;
    const ptrdiff_t from_step = n.pixel_stride * element_bytes(type),
                    to_step = n.pitch * element_bytes(to_type);
    /* A few pixels at a time, whose lines stay in L1 from block to block. */
    enum { PIXELS = 32 };
    for (int64_t first = 0; first < n.pixels; first += PIXELS)
        for (int c = 0; c < n.channels; c += CVP_BLOCK) {
            const char *from =
                cvp_advance(n.src, type, first * n.pixel_stride + c / CVP_BLOCK * n.block_stride);
            char *to = cvp_advance(n.dst, to_type, first * n.pitch + c);
            const char *end = to + cvp_min(PIXELS, n.pixels - first) * to_step;
            if (c + CVP_BLOCK <= n.channels)
                for (; to != end; from += from_step, to += to_step)
                    convert_block(&n, to, to_type, from, type, CVP_BLOCK, CVP_BLOCK);
            for (; to != end; from += from_step, to += to_step)
                convert_block(&n, to, to_type, from, type, n.channels - c, n.terms - c);
        }
}

/** Each is read and written as a whole word, so this leaves the last ones. Gives the number done.
 */
static int64_t copy_short_pixels(const cvp_narrowing *narrowing) {
    const cvp_narrowing n = *narrowing;
    const ptrdiff_t bytes = element_bytes(n.dst_type), word = sizeof(uint64_t);
    if (!cvp_is_short_pixel(n.src_type, n.dst_type, n.terms) || n.pitch != n.terms)
        return 0;
    const uint64_t mask = UINT64_MAX >> 8 * (word - n.channels * bytes),
                   flip = n.src_type == n.dst_type ? 0 : UINT64_MAX / UINT8_MAX * 0x80;
    const int64_t count = n.pixels - (n.channels * bytes < 3 ? word : 3);
    const char *from = n.src;
    char *to = n.dst;
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i++, from += n.pixel_stride * bytes, to += n.pitch * bytes) {
        uint64_t pixel;
        memcpy(&pixel, from, sizeof pixel);
        pixel = (pixel ^ flip) & mask;
        memcpy(to, &pixel, sizeof pixel);
    }
    return cvp_max(count, 0);
}

void KERNEL(narrow)(const cvp_narrowing *narrowing) {
    cvp_narrowing rest = *narrowing;
    const int64_t done = copy_short_pixels(narrowing);
    rest.src = cvp_advance(rest.src, rest.src_type, done * rest.pixel_stride);
    rest.dst = cvp_advance(rest.dst, rest.dst_type, done * rest.pitch);
    rest.pixels -= done;
    const bool floats = rest.src_type == CVP_F32;
    if (rest.dst_type == CVP_I16)
        floats ? convert(&rest, CVP_F32, CVP_I16) : convert(&rest, CVP_U8, CVP_I16);
    else if (rest.dst_type != CVP_BF16)
        floats ? convert(&rest, CVP_F32, CVP_U8) : convert(&rest, CVP_U8, CVP_U8);
    else
        WITH_TYPE(type, rest.src_type, convert(&rest, type, CVP_BF16))
}

/** The pixels that share a square root and a division. */
enum { BATCH = VEC_LANES < 8 ? VEC_LANES : 8 };

/** A pixel's balanced channels, with zeros up to a pair of registers. */
typedef vec balanced[CVP_RUN_CHANNELS / VEC_LANES];

#define EACH_PIXEL                                                                                 \
    CVP_UNROLL                                                                                     \
    for (int i = 0; i < BATCH; i++)

CVP_INLINE void balance_register(const cvp_narrowing *n, cvp_type type, const ptrdiff_t *starts,
                                 int v, int count, balanced *values, vec *squares) {
    const vec balance = vec_load(n->balance + (ptrdiff_t)v * VEC_LANES);
    const void *column = cvp_advance(n->src, type, column_offset(v, n->block_stride));
    OPAQUE(column);
    EACH_PIXEL {
        values[i][v] = load_elements(column, type, starts[i], count) * balance;
        squares[i] = vec_fma(values[i][v], values[i][v], squares[i]);
    }
}

/** Lane i gets the sum of all lanes of `v[i]`. */
CVP_INLINE vec sum_each(vec v[BATCH]) {
    CVP_UNROLL
    for (int i = 0; i < BATCH - 1; i++) {
        const vec a = v[2 * i % BATCH], b = v[(2 * i + 1) % BATCH];
        v[i] = vec_evens(a, b) + vec_odds(a, b);
    }
    const vec root = v[BATCH - 2];
    return (int)BATCH < VEC_LANES ? vec_evens(root, root) + vec_odds(root, root) : root;
}

/** Fills `values`, and gives each pixel's sum of their squares. */
CVP_INLINE vec balance_pixels(const cvp_narrowing *n, cvp_type type, const ptrdiff_t *starts,
                              balanced *values) {
    vec squares[BATCH];
    EACH_PIXEL squares[i] = vec_zero();
    int v = 0;
    for (; v < n->channels / VEC_LANES; v++)
        balance_register(n, type, starts, v, VEC_LANES, values, squares);
    if (n->channels % VEC_LANES)
        balance_register(n, type, starts, v++, n->channels % VEC_LANES, values, squares);
    if (v % 2)
        EACH_PIXEL values[i][v] = vec_zero();
    return sum_each(squares);
}

/** Sums of squares between these have neither lost their terms nor overflowed. */
static const float LEAST_SQUARES = 0x1p-80F, MOST_SQUARES = 0x1p100F;

/** What rounding multiplies by, and what undoes that. */
typedef struct scaling {
    float factor, scale;
} scaling;

static float fold_sum(vec v) {
    for (int lanes = VEC_LANES; lanes > 1; lanes /= 2)
        v = vec_evens(v, v) + vec_odds(v, v);
    return v[0];
}

/** For a pixel whose `squares` are out of that range. It may change the values. */
CVP_NOINLINE static scaling scale_extremes(vec *values, int vecs, float squares) {
    if (isnan(squares))
        return (scaling){0, NAN};
    const float shift = squares < 1 ? 0x1p90F : 0x1p-75F;
    vec shifted_squares = vec_zero();
    for (int v = 0; v < vecs; v++) {
        values[v] *= vec_splat(shift);
        shifted_squares += values[v] * values[v];
    }
    const float norm = sqrtf(fold_sum(shifted_squares));
    if (norm == 0)
        return (scaling){0, 0};
    if (isfinite(norm)) {
        /* Upwards, since a denormal scale is coarse. */
        const float scale = norm / CVP_SOURCE_NORM / shift + FLT_TRUE_MIN;
        return (scaling){1 / (scale * shift), scale};
    }
    vec infinities = vec_zero();
    for (int v = 0; v < vecs; v++) {
        const vec_bits infinite = vec_abs(values[v]) == vec_splat(INFINITY);
        values[v] =
            vec_select(infinite, vec_clamp(values[v], vec_splat(-1), vec_splat(1)), vec_zero());
        infinities += vec_abs(values[v]);
    }
    return (scaling){1, fold_sum(infinities) == 1 ? INFINITY : NAN};
}

CVP_INLINE void round_pixel(float *to, const vec *values, int units, scaling s) {
    const vec factor = vec_splat(s.factor);
    *to++ = s.scale;
    for (; units > 0; units -= VEC_LANES, values += 2, to += VEC_LANES) {
        const vec words =
            (vec)vec_pack_words(vec_round(values[0] * factor), vec_round(values[1] * factor));
        if (__builtin_expect(units >= VEC_LANES, 1))
            vec_store(to, words);
        else
            vec_store_n(to, words, units);
    }
}

void KERNEL(narrow_scaled)(const cvp_narrowing *narrowing) {
    const cvp_narrowing n = *narrowing;
    const int units = n.terms / 2 - 1, vecs = (n.channels + VEC_LANES - 1) / VEC_LANES;
    balanced values[BATCH];
    for (int64_t first = 0; first < n.pixels; first += BATCH) {
        const int count = (int)cvp_min(n.pixels - first, BATCH);
        ptrdiff_t starts[BATCH];
        EACH_PIXEL starts[i] = pixel_start(&n, first + (i < count ? i : 0));
        vec squares = vec_zero(); // NOLINT(clang-analyzer-deadcode.DeadStores): for the compiler
        WITH_TYPE(type, n.src_type, squares = balance_pixels(&n, type, starts, values))
        const vec scales = vec_sqrt(squares) * vec_splat(1.F / CVP_SOURCE_NORM),
                  factors = vec_splat(1) / scales;
        const vec_bits usual =
            (squares > vec_splat(LEAST_SQUARES)) & (squares < vec_splat(MOST_SQUARES));
        for (int i = 0; i < count; i++)
            round_pixel(cvp_advance(n.dst, CVP_I16, (first + i) * n.pitch), values[i], units,
                        __builtin_expect(usual[i], -1)
                            ? (scaling){factors[i], scales[i]}
                            : scale_extremes(values[i], vecs, squares[i]));
    }
}
