#include "expect.h"

#include <string.h>

enum { MOST_ELEMENTS = 1024 };

const float *iota(void) {
    static float values[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        values[i] = (float)i;
    return values;
}

/* Returns the number of elements. */
static size_t expect_shape(cvp_shape shape, cvp_ints expected) {
    const int64_t dims[] = {shape.batch, shape.channels, shape.size[0], shape.size[1],
                            shape.size[2]};
    cr_assert_eq(2 + (size_t)shape.rank, expected.count);
    size_t count = 1;
    for (size_t axis = 0; axis < expected.count; axis++) {
        cr_assert_eq(dims[axis], expected.values[axis], "axis %zu is %td", axis,
                     (ptrdiff_t)dims[axis]);
        count *= (size_t)dims[axis];
    }
    cr_assert_leq(count, MOST_ELEMENTS);
    return count;
}

static void expect_values(const float *dst, size_t count, known_value known, cvp_isa isa) {
    const char *name = cvp_isa_name(isa);
    for (size_t i = 0; i < known.count; i++)
        cr_expect_eq(dst[i], known.start[i], "%s: element %zu is %.9g, not %.9g", name, i, dst[i],
                     known.start[i]);
    if (known.last != 0)
        cr_expect_eq(dst[count - 1], known.last, "%s: the last is %.9g", name, dst[count - 1]);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += dst[i];
    if (known.sum != 0)
        cr_expect_eq(sum, known.sum, "%s: the sum is %.17g", name, sum);
}

void expect_conv(cvp_conv_desc desc, const float *src, const float *weights, const float *bias,
                 known_value known) {
    cvp_error error;
    cvp_shape shape;
    cr_assert_eq(cvp_conv_infer_shape(&desc, &shape, &error), CVP_OK, "%s", error.message);
    const size_t count = expect_shape(shape, known.shape);
    for (desc.isa = CVP_ISA_SIMDE; cvp_isa_name(desc.isa); desc.isa++) {
        if (!cvp_isa_available(desc.isa))
            continue;
        float dst[MOST_ELEMENTS];
        memset(dst, 0xff, sizeof dst);
        cr_assert_eq(cvp_conv_compute(&desc, src, weights, bias, nullptr, dst, nullptr, &error),
                     CVP_OK, "%s", error.message);
        expect_values(dst, count, known, desc.isa);
    }
}

void expect_pool(cvp_pool_desc desc, const float *src, known_value known) {
    cvp_error error;
    cvp_shape shape;
    cr_assert_eq(cvp_pool_infer_shape(&desc, &shape, &error), CVP_OK, "%s", error.message);
    const size_t count = expect_shape(shape, known.shape);
    for (desc.isa = CVP_ISA_SIMDE; cvp_isa_name(desc.isa); desc.isa++) {
        if (!cvp_isa_available(desc.isa))
            continue;
        float dst[MOST_ELEMENTS];
        memset(dst, 0xff, sizeof dst);
        cr_assert_eq(cvp_pool_compute(&desc, src, dst, nullptr, &error), CVP_OK, "%s",
                     error.message);
        expect_values(dst, count, known, desc.isa);
    }
}

void expect_failure(cvp_status status, const cvp_error *error, const void *desc, size_t bytes,
                    cvp_status expected, const char *words) {
    cr_assert_eq(status, expected, "status %d where \"%s\" was expected", status, words);
    cr_expect(strstr(error->message, words), "\"%s\" lacks \"%s\"", error->message, words);
    for (size_t i = 0; i < bytes; i++)
        cr_assert_eq(((const char *)desc)[i], 0, "\"%s\" wrote the descriptor", error->message);
}
