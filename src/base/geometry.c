#include "base/geometry.h"

#include "base/error.h"

#include <inttypes.h>

cvp_window cvp_unit_window(void) {
    return (cvp_window){.kernel = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
}

static cvp_status check_window(const cvp_window *window, int rank, cvp_error *error) {
    CVP_TRY(cvp_check_sizes("kernel", window->kernel, rank, 1, error));
    CVP_TRY(cvp_check_sizes("stride", window->stride, rank, 1, error));
    CVP_TRY(cvp_check_sizes("dilation", window->dilation, rank, 1, error));
    CVP_TRY(cvp_check_sizes("pad_before", window->pad_before, rank, 0, error));
    CVP_TRY(cvp_check_sizes("pad_after", window->pad_after, rank, 0, error));
    CVP_TRY(cvp_check_enum("padding", (int)window->padding, CVP_PAD_SAME_LOWER, error));
    for (int i = 0; i < rank; i++) {
        if (cvp_times(window->kernel[i] - 1, window->dilation[i]) >= CVP_MAX_SIZE)
            return CVP_INVALID(error, "kernel[%d] with dilation[%d] spans more than 2^40", i, i);
        if (window->padding != CVP_PAD_EXPLICIT && (window->pad_before[i] || window->pad_after[i]))
            return CVP_INVALID(error, "pad_%s[%d] must be 0 with \"same\" padding",
                               window->pad_before[i] ? "before" : "after", i);
    }
    return CVP_OK;
}

static void split_padding(cvp_axis *axis, cvp_padding padding, int64_t needed) {
    const int64_t total = cvp_max(needed, 0);
    axis->pad = cvp_share_before(padding, total);
    axis->pad_after = total - axis->pad;
}

static cvp_status size_forward(cvp_axis *axis, int index, cvp_padding padding, cvp_sizing sizing,
                               cvp_error *error) {
    if (padding != CVP_PAD_EXPLICIT) {
        axis->out = cvp_ceil_div(axis->in, axis->stride);
        split_padding(axis, padding, cvp_span(axis, axis->out) - axis->in);
        return CVP_OK;
    }
    const int64_t padded = axis->in + axis->pad + axis->pad_after;
    const int64_t slack = padded - cvp_span(axis, 1);
    /* Rounding up keeps a window that overhangs by less than a stride. */
    if (slack <= (sizing == CVP_CEIL ? -axis->stride : -1))
        return CVP_INVALID(error,
                           "kernel[%d] spans %" PRId64 ", but size[%d] with padding is %" PRId64,
                           index, cvp_span(axis, 1), index, padded);
    axis->out = 1 + (sizing == CVP_CEIL ? cvp_ceil_div(slack, axis->stride) : slack / axis->stride);
    if (sizing == CVP_CEIL && (axis->out - 1) * axis->stride >= axis->in + axis->pad)
        axis->out--;
    return CVP_OK;
}

static cvp_status size_transposed(cvp_axis *axis, int index, cvp_padding padding,
                                  int64_t output_pad, cvp_error *error) {
    const int64_t full = cvp_span(axis, axis->in) + output_pad;
    if (padding != CVP_PAD_EXPLICIT) {
        axis->out = cvp_times(axis->in, axis->stride);
        split_padding(axis, padding, full - axis->out);
        return CVP_OK;
    }
    axis->out = full - axis->pad - axis->pad_after;
    if (axis->out < 1)
        return CVP_INVALID(error, "pad_before[%d] and pad_after[%d] remove all %" PRId64 " outputs",
                           index, index, full);
    return CVP_OK;
}

cvp_status cvp_resolve_window(const cvp_shape *shape, const cvp_window *window, cvp_sizing sizing,
                              const int64_t *output_pad, cvp_axis axes[CVP_AXES],
                              cvp_error *error) {
    CVP_TRY(check_window(window, shape->rank, error));
    const int leading = CVP_AXES - shape->rank;
    for (int a = 0; a < leading; a++)
        axes[a] = cvp_pointwise_axis(1);
    for (int i = 0; i < shape->rank; i++) {
        cvp_axis *axis = &axes[leading + i];
        *axis = (cvp_axis){.in = shape->size[i],
                           .taps = window->kernel[i],
                           .stride = window->stride[i],
                           .dilation = window->kernel[i] > 1 ? window->dilation[i] : 1,
                           .pad = window->pad_before[i],
                           .pad_after = window->pad_after[i]};
        CVP_TRY(sizing == CVP_TRANSPOSED
                    ? size_transposed(axis, i, window->padding, output_pad[i], error)
                    : size_forward(axis, i, window->padding, sizing, error));
    }
    return CVP_OK;
}

cvp_shape cvp_output_shape(const cvp_shape *src, int64_t channels, const cvp_axis axes[CVP_AXES]) {
    cvp_shape shape = {.rank = src->rank, .batch = src->batch, .channels = channels};
    for (int i = 0; i < src->rank; i++)
        shape.size[i] = axes[CVP_AXES - src->rank + i].out;
    return shape;
}
