/* The oracle's own way to reach one element of a tensor, as a double. */
#ifndef CVP_REFERENCE_ELEMENTS_H
#define CVP_REFERENCE_ELEMENTS_H

#include <convpool/tensor.h>

#include <math.h>
#include <string.h>

/** A tensor of any rank, taken as three-dimensional with leading sizes of 1. */
typedef struct ref_tensor {
    cvp_type type;
    cvp_layout layout;
    int64_t channels, parent_channels, first_channel, size[3], pixels;
    /** 1 and 0, unless it is 8-bit. */
    float scale;
    int zero;
} ref_tensor;

/** A 16-bit float with a sign, an exponent, and so many bits of fraction. */
static inline double ref_from_short_float(uint16_t bits, int fraction_bits) {
    const int one = 1 << fraction_bits, top = INT16_MAX >> fraction_bits;
    const int exponent = bits >> fraction_bits & top, fraction = bits & (one - 1);
    const uint64_t unit_bits = (uint64_t)(1023 + exponent - top / 2 - fraction_bits) << 52;
    double unit;
    memcpy(&unit, &unit_bits, sizeof unit);
    double magnitude = (exponent ? one + fraction : 2 * fraction) * unit;
    if (exponent == top)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

/** Rounds to nearest even, directly: a stop at float would round twice. */
static inline uint16_t ref_to_short_float(double value, int fraction_bits) {
    const int one = 1 << fraction_bits, top = INT16_MAX >> fraction_bits, least = 1 - top / 2;
    const double magnitude = fabs(value);
    int bits = top * one + (isnan(value) ? one / 2 : 0);
    if (magnitude < ldexp(2, top / 2)) {
        const int exponent = magnitude < ldexp(1, least) ? least : ilogb(magnitude);
        bits =
            (exponent - least) * one + (int)nearbyint(ldexp(magnitude, fraction_bits - exponent));
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

static inline double ref_from_half(uint16_t bits) { return ref_from_short_float(bits, 10); }
static inline uint16_t ref_to_half(double value) { return ref_to_short_float(value, 10); }
static inline double ref_from_bfloat(uint16_t bits) { return ref_from_short_float(bits, 7); }
static inline uint16_t ref_to_bfloat(double value) { return ref_to_short_float(value, 7); }

static inline bool ref_is_8_bit(cvp_type type) { return type == CVP_U8 || type == CVP_I8; }

static inline double ref_saturate(double value, double least, double most) {
    return fmin(fmax(nearbyint(value), least), most);
}

static inline double ref_load(cvp_type type, const void *data, int64_t index) {
    switch (type) {
    case CVP_F32: return ((const float *)data)[index];
    case CVP_F16: return ref_from_half(((const uint16_t *)data)[index]);
    case CVP_BF16: return ref_from_bfloat(((const uint16_t *)data)[index]);
    case CVP_U8: return ((const uint8_t *)data)[index];
    case CVP_I8: return ((const int8_t *)data)[index];
    case CVP_I32: return ((const int32_t *)data)[index];
    }
    return NAN;
}

static inline void ref_store(cvp_type type, void *data, int64_t index, double value) {
    switch (type) {
    case CVP_F32: ((float *)data)[index] = (float)value; break;
    case CVP_F16: ((uint16_t *)data)[index] = ref_to_half(value); break;
    case CVP_BF16: ((uint16_t *)data)[index] = ref_to_bfloat(value); break;
    case CVP_U8: ((uint8_t *)data)[index] = (uint8_t)ref_saturate(value, 0, UINT8_MAX); break;
    case CVP_I8: ((int8_t *)data)[index] = (int8_t)ref_saturate(value, INT8_MIN, INT8_MAX); break;
    case CVP_I32:
        ((int32_t *)data)[index] = (int32_t)ref_saturate(value, INT32_MIN, INT32_MAX);
        break;
    }
}

static inline ref_tensor ref_describe(int rank, int64_t channels, const int64_t *size,
                                      cvp_type type, cvp_storage storage) {
    ref_tensor t = {.type = type,
                    .layout = storage.layout,
                    .channels = channels,
                    .parent_channels = storage.parent_channels,
                    .first_channel = storage.first_channel,
                    .size = {1, 1, 1},
                    .pixels = 1,
                    .scale = ref_is_8_bit(type) ? storage.scale : 1,
                    .zero = ref_is_8_bit(type) ? storage.zero_point : 0};
    if (t.parent_channels == 0)
        t.parent_channels = t.channels;
    for (int axis = 0; axis < rank; axis++) {
        t.size[3 - rank + axis] = size[axis];
        t.pixels *= size[axis];
    }
    return t;
}

/** Stores a number of steps from the zero point, where NaN is none. */
static inline void ref_store_steps(const ref_tensor *t, void *data, int64_t index, float steps) {
    ref_store(t->type, data, index, (isnan(steps) ? 0 : nearbyintf(steps)) + (double)t->zero);
}

static inline int64_t ref_pixel(const ref_tensor *t, int64_t z, int64_t y, int64_t x) {
    return (z * t->size[1] + y) * t->size[2] + x;
}

/** The inverse of ref_pixel, on one axis. */
static inline int64_t ref_coordinate(const ref_tensor *t, int64_t pixel, int axis) {
    for (int inner = 2; inner > axis; inner--)
        pixel /= t->size[inner];
    return pixel % t->size[axis];
}

static inline int64_t ref_index(const ref_tensor *t, int64_t image, int64_t channel,
                                int64_t pixel) {
    const int64_t c = t->first_channel + channel;
    if (t->layout == CVP_CHANNELS_FIRST)
        return (image * t->parent_channels + c) * t->pixels + pixel;
    if (t->layout == CVP_CHANNELS_LAST)
        return (image * t->pixels + pixel) * t->parent_channels + c;
    const int64_t blocks = (t->parent_channels + CVP_BLOCK - 1) / CVP_BLOCK;
    return ((image * blocks + c / CVP_BLOCK) * t->pixels + pixel) * CVP_BLOCK + c % CVP_BLOCK;
}

/** How many spare lanes follow the last channel. They go with the slice that holds it. */
static inline int64_t ref_spare_lanes(const ref_tensor *t) {
    if (t->layout != CVP_BLOCKED || t->first_channel + t->channels < t->parent_channels)
        return 0;
    return (CVP_BLOCK - t->parent_channels % CVP_BLOCK) % CVP_BLOCK;
}

static inline void ref_zero_spare_lanes(const ref_tensor *t, void *data, int64_t image,
                                        int64_t pixel) {
    for (int64_t lane = 0; lane < ref_spare_lanes(t); lane++)
        ref_store(t->type, data, ref_index(t, image, t->channels + lane, pixel), 0);
}

#endif
