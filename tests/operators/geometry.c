/* Output sizes, which the reference takes from the library, against counting the windows. */
#include "harness/job.h"

#include <criterion/criterion.h>

/** 0 stands for an error. */
static int64_t count_windows(const trial *t) {
    const int64_t size = t->size[0], stride = t->stride[0], end = size + t->after[0];
    const int64_t extent = t->dilation[0] * (t->kernel[0] - 1) + 1;
    int64_t count = 0, start = -t->before[0];
    if (t->op == TRANSPOSED) {
        count = (size - 1) * stride + extent + t->output_pad[0] - t->before[0] - t->after[0];
        return t->padding ? size * stride : count > 0 ? count : 0;
    }
    for (; t->padding ? start < size : start + extent <= end; start += stride)
        count++;
    /* With ceil_mode, even the first window may overhang, by less than a stride. */
    if (t->ceil && !t->padding) {
        const bool input_is_left = start - stride + extent < end;
        const int64_t last_start = input_is_left ? start : start - stride;
        count += input_is_left - (last_start >= size);
    }
    return count;
}

Test(geometry, output_sizes) {
    rng *r = &(rng){1};
    for (int64_t i = 0; i < seeds(20000); i++) {
        trial t = parse("conv");
        t.op = between(r, CONV, MAXIMUM);
        t.size[0] = between(r, 1, 12);
        t.kernel[0] = between(r, 1, 5);
        t.stride[0] = between(r, 1, 5);
        t.dilation[0] = between(r, 1, 3);
        t.padding = PICK(r, 0, 0, 0, CVP_PAD_SAME_UPPER, CVP_PAD_SAME_LOWER);
        t.before[0] = t.padding ? 0 : between(r, 0, 6);
        t.after[0] = t.padding ? 0 : between(r, 0, 6);
        t.output_pad[0] = t.op == TRANSPOSED ? between(r, 0, 2) : 0;
        t.ceil = is_pooling(&t) && one_in(r, 2);
        cvp_shape shape;
        const int64_t size = infer_shape(&t, &shape, nullptr) == CVP_OK ? shape.size[0] : 0;
        require(size == count_windows(&t), "%s has %d outputs", line_of(&t).text, (int)size);
    }
}
