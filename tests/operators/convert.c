/* cvp_tensor_convert and cvp_tensor_bytes. */
#include "harness/job.h"

#include <criterion/criterion.h>

#include <stdlib.h>
#include <string.h>

/** What ONNX's DequantizeLinear and QuantizeLinear make of an element. */
static float converted(const trial *t, cvp_type dst_type, float value) {
    const cvp_storage from = source_storage(t), to = destination_storage(t);
    float real = representable(t->type, value);
    if (is_8_bit(t->type))
        real = (real - (float)from.zero_point) * from.scale;
    if (is_8_bit(dst_type))
        real = (isnan(real) ? 0 : nearbyintf(real / to.scale)) + (float)to.zero_point;
    return representable(dst_type, real);
}

/** Converts on each ISA: `t` gives the shape, both storages and the source's type. */
static void check_conversion(const trial *given, const float *values, cvp_type dst_type) {
    trial whole = *given, *t = &whole;
    t->dst_type = 1 + dst_type;
    t->zeros = SHARED_ZERO;
    const cvp_shape shape = source_shape(t);
    const view in = view_of(&shape, t->type, t->src), out = view_of(&shape, dst_type, t->dst);
    size_t bytes = 0;
    cr_assert_eq(cvp_tensor_bytes(&shape, dst_type, storage_of(t->dst), &bytes, nullptr), CVP_OK);
    cr_assert_eq(bytes, out.bytes);
    const buffer src = buffer_open(in.bytes, t->placement, element_bytes(t->type), STRAY_INPUT);
    const buffer dst = buffer_open(out.bytes, t->placement, element_bytes(dst_type), UNWRITTEN);
    const buffer blank = buffer_open(out.bytes, AT_START, 0, UNWRITTEN);
    scatter(&in, values, src.data);
    const cvp_executor threads = thread_executor(&t->workers);
    float *got = floats(out.count);
    for (cvp_isa isa = CVP_ISA_SIMDE; isa <= CVP_ISA_AVX512; isa++) {
        if (!cvp_isa_available(isa))
            continue;
        cr_assert_eq(setenv("CONVPOOL_ISA", cvp_isa_name(isa), 1), 0);
        cr_assert_eq(cvp_tensor_convert(&shape, src.data, in.at.type, source_storage(t), dst.data,
                                        dst_type, destination_storage(t), &threads, nullptr),
                     CVP_OK);
        gather(&out, dst.data, blank.data, got);
        for (int64_t i = 0; i < out.count; i++) {
            const float expected = converted(t, dst_type, values[i]);
            require(isnan(expected) ? isnan(got[i])
                                    : got[i] == expected && !signbit(got[i]) == !signbit(expected),
                    "%s to type %d on %s: %a became %a", line_of(t).text, dst_type,
                    cvp_isa_name(isa), values[i], got[i]);
        }
    }
    free(got);
    buffer_close(&src);
    buffer_close(&dst);
    buffer_close(&blank);
}

Test(convert, random_tensors) {
    for (int64_t seed = 0; seed < seeds(600); seed++) {
        rng *r = &(rng){(uint64_t)seed};
        trial t = random_trial(MAXIMUM, seed);
        if (seed % 100 == 0)
            t = with_random_options(parse("max size=70x90 in=%d", (int)between(r, 1, 70)), seed);
        t.type = between(r, CVP_F32, CVP_I32);
        const cvp_shape shape = source_shape(&t);
        const int64_t count = view_of(&shape, t.type, t.src).count;
        float *values = floats(count);
        for (int64_t i = 0; i < count; i++)
            values[i] = one_in(r, 50) ? (float[]){NAN, INFINITY, -1e30F}[i % 3]
                                      : (float)bell(r) * (t.type >= CVP_U8 ? 90.F : 2.F);
        check_conversion(&t, values,
                         t.type == CVP_I32 ? CVP_I32 : (cvp_type)between(r, CVP_F32, CVP_I8));
        free(values);
    }
}

Test(convert, every_float16_and_every_tie) {
    const int64_t count = 4 << 16;
    float *values = floats(count);
    for (int64_t bits = 0; bits <= UINT16_MAX; bits++) {
        const float value = (float)ref_from_half((uint16_t)bits);
        const float tie = value + copysignf(fmaxf(0x1p-25f, exp2f(logbf(value) - 11)), value);
        const float four[] = {value, nextafterf(tie, 0), tie, nextafterf(tie, 2 * tie)};
        memcpy(values + 4 * bits, four, sizeof four);
    }
    for (int type = CVP_F32; type <= CVP_F16; type++) {
        const trial t = parse("max size=16384 in=16 dst=blocked type=%d", type);
        check_conversion(&t, values, (cvp_type)(CVP_F16 - type));
    }
    free(values);
}

Test(convert, every_bfloat16_and_every_tie) {
    const int64_t count = 4 << 16;
    float *values = floats(count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t bits = i / 4 << 16 | (const uint32_t[]){0, 0x7fff, 0x8000, 0x8001}[i % 4];
        memcpy(values + i, &bits, sizeof bits);
    }
    const trial wide = parse("max size=16384 in=16 dst=blocked"),
                narrow = parse("max size=16384 in=16 dst=blocked type=bf16");
    check_conversion(&wide, values, CVP_BF16);
    check_conversion(&narrow, values, CVP_F32);
    free(values);
}

Test(convert, refuses_bad_quantization) {
    const cvp_shape shape = {1, 1, 1, {1}};
    const cvp_storage plain = {}, off = {.scale = 1, .zero_point = 256};
    int32_t from = 0, to = 7;
    cvp_error error;
    cr_expect_eq(
        cvp_tensor_convert(&shape, &from, CVP_F32, plain, &to, CVP_U8, plain, nullptr, &error),
        CVP_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "dst.scale"), "%s", error.message);
    cr_expect_eq(
        cvp_tensor_convert(&shape, &from, CVP_U8, off, &to, CVP_F32, plain, nullptr, &error),
        CVP_INVALID_ARGUMENT);
    cr_expect(strstr(error.message, "src.zero_point"), "%s", error.message);
    cr_expect_eq(
        cvp_tensor_convert(&shape, &from, CVP_I32, plain, &to, CVP_F32, plain, nullptr, nullptr),
        CVP_UNSUPPORTED);
    cr_expect_eq(to, 7);
}

Test(convert, refuses_bad_input) {
    const cvp_shape shape = {1, 1, 2, {2}};
    const cvp_storage first = {.layout = CVP_CHANNELS_FIRST}, last = {.layout = CVP_CHANNELS_LAST};
    float data[8] = {1, 2, 3, 4};
    const struct {
        const cvp_shape *shape;
        float *src, *dst;
        const char *cause;
    } cases[] = {{nullptr, data, data + 4, "shape"},
                 {&shape, nullptr, data + 4, "src"},
                 {&shape, data, nullptr, "dst"},
                 {&shape, data, data + 3, "overlaps"},
                 {&(cvp_shape){1, 1, 0, {2}}, data, data + 4, "channels"}};
    EACH(c, cases) {
        cvp_error error;
        cr_assert_eq(cvp_tensor_convert(c->shape, c->src, CVP_F32, first, c->dst, CVP_F32, last,
                                        nullptr, &error),
                     CVP_INVALID_ARGUMENT);
        cr_expect(strstr(error.message, c->cause), "%s", error.message);
    }
    cr_expect_arr_eq(data, ((float[8]){1, 2, 3, 4}), sizeof data);
}
