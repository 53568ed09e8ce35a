/* The one layer that a run of time_layer measures, with its data and settings. */
#ifndef BENCH_LAYER_H
#define BENCH_LAYER_H

#include <convpool/conv.h>
#include <convpool/pool.h>

typedef enum operation { CONV, CONV_TRANSPOSE, AVG_POOL, MAX_POOL } operation;

typedef enum layout_rule {
    /** Both sides read and write channels first. */
    RULE_FIRST,
    /** Both sides read and write channels last. */
    RULE_LAST,
    /** We run blocked; oneDNN takes the best of its own choice, channels last and blocked. */
    RULE_BLOCKED,
    /** Each side takes its best pair of source and destination layouts, plain ones included. */
    RULE_ANY
} layout_rule;

typedef enum rivals { RIVALS_NONE, RIVALS_PEERS, RIVALS_FORCED } rivals;

typedef struct layer {
    operation op;
    /** Also holds the sizes and window of a pooling layer. */
    cvp_conv_desc conv;
    cvp_pool_desc pool;
    cvp_shape src_shape, dst_shape;
    /** float32, channels first. The layer's types hold each value exactly. */
    float *src, *weights, *bias;
    int64_t weight_count;
    /** In an int8 run: the weights and the bias as the integers that they stand for. */
    int8_t *integer_weights;
    int32_t *integer_bias;

    layout_rule layouts;
    rivals rivals;
    int threads;
    /** The worker counts to model, with commas between them; or empty. */
    const char *simulate;
    /** For the alternating rounds. */
    double seconds;
} layer;

/** From `name=value` words; exits on a bad one. */
layer layer_from_arguments(int count, char **words);

static inline bool layer_is_conv(const layer *l) {
    return l->op == CONV || l->op == CONV_TRANSPOSE;
}

static inline bool layer_is_integer(const layer *l) { return l->conv.type == CVP_U8; }

static inline bool layer_is_narrow(const layer *l) {
    return layer_is_integer(l) || l->conv.type == CVP_BF16 ||
           l->conv.precision == CVP_REDUCED_PRECISION;
}

/** The same layer and values, at full precision. */
layer layer_in_float32(const layer *l);

/** Batch, channels, then the spatial sizes. Returns how many that is. */
int shape_dims(const cvp_shape *shape, int64_t *dims);

#endif
