/* One test case, and the line of text that states it: "conv size=9x11 in=3 out=8 kernel=3". */
#ifndef TESTS_TRIAL_H
#define TESTS_TRIAL_H

#include <convpool/convpool.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
/** Loops with `item` pointing at each element of `array`. */
#define EACH(item, array)                                                                          \
    for (const typeof(*(array)) *(item) = (array); (item) < (array) + COUNT(array); (item)++)

enum { CONV, TRANSPOSED, AVERAGE, MAXIMUM };
enum { NO_RESIDUAL, SEPARATE, IN_PLACE };
/** INTEGERS, scaled by a power of two, sum exactly. SPARSE is ZERO_MEAN on a zero background. */
enum { INTEGERS, ZERO_MEAN, RELU_LIKE, SPARSE, HEAVY_TAILED, CONSTANT, HEAT_MAP, SPECTROGRAM };
/** The weights: like a network's, and from WHOLE on hand-made. */
enum { TRAINED, PRUNED, DEQUANTISED, WHOLE, MASKED, LAPLACIAN, BOX, SHIFT };
/** What is planted in the source, and over how much of it. */
enum { NO_SPIKE, SPIKE_NAN, SPIKE_INF, SPIKE_MINUS_INF, SPIKE_1E6, SPIKE_1E20, SPIKE_MINUS_3E38 };
enum { ONE_VALUE, ONE_PIXEL, ONE_CHANNEL, REGION };
enum { ANY_OPERANDS, FLOATS, BFLOATS, WORDS, BYTES, OPERAND_KINDS };
enum { SYMMETRIC, SHARED_ZERO, EACH_ZERO };
enum { ANY_ALGORITHM = 0, MOST_ALGORITHMS = 32 };

typedef struct trial_storage {
    int64_t layout, parent, first;
} trial_storage;

/** Every member is an int64_t, so that one table can print, parse and fuzz them all. */
typedef struct trial {
    int64_t op, rank, batch, in, out, groups, size[3];
    int64_t kernel[3], stride[3], dilation[3], padding, before[3], after[3], output_pad[3];
    int64_t ceil, count_pad, divisor, adaptive[3];
    /** The other two types are 0 for `type`, or 1 more than their own. */
    int64_t type, dst_type, weight_type, precision;
    /** The zero points of 8-bit weights. In pooling, SYMMETRIC gives both sides the same coding. */
    int64_t zeros;
    int64_t order, bias, residual, activation, border;
    trial_storage src, dst;
    /** Whether source and destination are slices of one buffer. */
    int64_t shared;
    /** ISA, algorithm and operands are swept where they are 0. Algorithms count from 1. */
    int64_t isa, algorithm, operands, tile[3];
    /** With `scales`, input channels differ by up to 10^that, and their weights inversely. */
    int64_t filter, scales;
    int64_t data, spike, spread, placement, workers, seed;
} trial;

typedef struct trial_line {
    char text[1024];
} trial_line;

/** Parses a formatted line. One value serves all axes; `pad` and `layout` set both sides. */
__attribute__((format(printf, 1, 2))) trial parse(const char *format, ...);

/** The shortest line that parses to `t`. */
trial_line line_of(const trial *t);

static inline bool is_pooling(const trial *t) { return t->op >= AVERAGE; }
static inline bool is_8_bit(int64_t type) { return type == CVP_U8 || type == CVP_I8; }
static inline int64_t dst_type_of(const trial *t) {
    return t->dst_type ? t->dst_type - 1 : t->type;
}
static inline int64_t weight_type_of(const trial *t) {
    return t->weight_type ? t->weight_type - 1 : t->type;
}
const char *algorithm_name(int64_t algorithm);
const char *operands_name(int64_t operands);
cvp_storage storage_of(trial_storage storage);
/** With the scale and the zero point that the trial has if it is 8-bit. */
cvp_storage source_storage(const trial *t);
cvp_storage destination_storage(const trial *t);
cvp_conv_desc conv_desc(const trial *t);
cvp_pool_desc pool_desc(const trial *t);
cvp_shape source_shape(const trial *t);
cvp_status infer_shape(const trial *t, cvp_shape *shape, cvp_error *error);

/** About how many steps the reference takes, and how many elements the buffers hold. */
double trial_work(const trial *t);

#endif
