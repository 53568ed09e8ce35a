/*
 * What the library knows of each element type. Code that depends on the type reads a trait, or
 * switches with no default, so that the compiler finds every place that a new type must reach.
 */
#ifndef CVP_BASE_TYPES_H
#define CVP_BASE_TYPES_H

#include "base/error.h"

#include <convpool/tensor.h>

typedef struct cvp_type_traits {
    const char *name;
    int bytes;
    /** Whether it holds a partial sum with no rounding, so that later passes can add to it. */
    bool holds_sums;
    /** Its number in ONNX's TensorProto.DataType. */
    int onnx;
    bool integer;
    /** The range of an 8-bit type. */
    int least, most;
} cvp_type_traits;

enum { CVP_TYPES = CVP_I32 + 1 };

/** Operands of a product, which no tensor holds. */
#define CVP_I16 ((cvp_type)CVP_TYPES)

CVP_INLINE cvp_type_traits cvp_traits(cvp_type type) {
    static const cvp_type_traits traits[] = {
        [CVP_F32] = {"float32", .bytes = 4, .holds_sums = true, .onnx = 1},
        [CVP_F16] = {"float16", .bytes = 2, .onnx = 10},
        [CVP_BF16] = {"bfloat16", .bytes = 2, .onnx = 16},
        [CVP_U8] = {"uint8", .bytes = 1, .onnx = 2, .integer = true, 0, UINT8_MAX},
        [CVP_I8] = {"int8", .bytes = 1, .onnx = 3, .integer = true, INT8_MIN, INT8_MAX},
        [CVP_I32] = {"int32", .bytes = 4, .holds_sums = true, .onnx = 6, .integer = true},
        [CVP_I16] = {"int16", .bytes = 2, .integer = true}};
    return traits[type];
}

CVP_INLINE size_t cvp_type_bytes(cvp_type type) { return (size_t)cvp_traits(type).bytes; }

CVP_INLINE bool cvp_is_quantized(cvp_type type) { return type == CVP_U8 || type == CVP_I8; }

/** Element `at` of an array. */
CVP_INLINE void *cvp_advance(const void *array, cvp_type type, ptrdiff_t at) {
    return (char *)array + at * cvp_traits(type).bytes;
}

/** Runs the statement with `constant` naming a float `type`, to specialise inlined code. */
#define CVP_WITH_TYPE(constant, type, ...)                                                         \
    switch (type) {                                                                                \
        CVP_TYPE_CASE(CVP_F32, constant, __VA_ARGS__)                                              \
        CVP_TYPE_CASE(CVP_F16, constant, __VA_ARGS__)                                              \
        CVP_TYPE_CASE(CVP_BF16, constant, __VA_ARGS__)                                             \
    case CVP_U8:                                                                                   \
    case CVP_I8:                                                                                   \
    case CVP_I32: unreachable();                                                                   \
    }
#define CVP_TYPE_CASE(value, constant, ...)                                                        \
    case value: {                                                                                  \
        const cvp_type constant = value;                                                           \
        __VA_ARGS__;                                                                               \
    } break;

static inline cvp_status cvp_check_type(const char *name, cvp_type type, cvp_error *error) {
    return cvp_check_enum(name, (int)type, CVP_TYPES - 1, error);
}

/** For the front ends of operators that take only floats. */
static inline cvp_status cvp_check_float_type(const char *name, cvp_type type, cvp_error *error) {
    return cvp_check_enum(name, (int)type, CVP_BF16, error);
}

#endif
