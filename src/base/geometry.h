/* Window geometry: from a public window to padded, checked axes. */
#ifndef CVP_BASE_GEOMETRY_H
#define CVP_BASE_GEOMETRY_H

#include "base/sizes.h"

#include <convpool/window.h>

/** Tap t of output o reads input o * stride + t * dilation - pad, or padding outside [0, in). */
typedef struct cvp_axis {
    int64_t in, out, taps, stride, dilation, pad, pad_after;
} cvp_axis;

/** How the output size follows from the window. */
typedef enum cvp_sizing { CVP_FLOOR, CVP_CEIL, CVP_TRANSPOSED } cvp_sizing;

/** Each of `size` outputs reads the input at its own position. */
static inline cvp_axis cvp_pointwise_axis(int64_t size) {
    return (cvp_axis){size, size, 1, 1, 1, 0, 0};
}

static inline bool cvp_is_pointwise(const cvp_axis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

/** The inputs that `outputs` neighbouring windows span. */
static inline int64_t cvp_span(const cvp_axis *axis, int64_t outputs) {
    return cvp_times(outputs - 1, axis->stride) + (axis->taps - 1) * axis->dilation + 1;
}

/** The taps of output `o` that read the input. */
static inline cvp_range cvp_taps_inside(const cvp_axis *axis, int64_t o) {
    return cvp_inside(o * axis->stride - axis->pad, axis->dilation, axis->taps, axis->in);
}

/** The outputs whose tap `t` reads the input. */
static inline cvp_range cvp_outputs_inside(const cvp_axis *axis, int64_t t) {
    return cvp_inside(t * axis->dilation - axis->pad, axis->stride, axis->out, axis->in);
}

/**
 * With stride or dilation, a window slides one input at a time only over a lattice: outputs
 * `outputs` apart and taps `taps` apart both move the input by `inputs`.
 */
typedef struct cvp_lattice {
    int64_t outputs, taps, inputs;
} cvp_lattice;

static inline cvp_lattice cvp_axis_lattice(const cvp_axis *axis) {
    if (axis->taps == 1)
        return (cvp_lattice){1, 1, axis->stride};
    const int64_t common = cvp_gcd(axis->stride, axis->dilation);
    const int64_t outputs = cvp_ceil_div(axis->dilation, common);
    return (cvp_lattice){outputs, cvp_ceil_div(axis->stride, common),
                         cvp_times(axis->stride, outputs)};
}

/** The part of `total` padding that goes before the input. */
static inline int64_t cvp_share_before(cvp_padding padding, int64_t total) {
    return padding == CVP_PAD_SAME_UPPER ? total / 2 : total - total / 2;
}

/** Kernel, stride and dilation 1, no padding. */
cvp_window cvp_unit_window(void);

/**
 * Checks a window over a checked shape, and fills all three axes; leading ones have size 1.
 * `output_pad` is read for CVP_TRANSPOSED only, where `in` and `out` swap roles in cvp_axis's rule.
 */
cvp_status cvp_resolve_window(const cvp_shape *shape, const cvp_window *window, cvp_sizing sizing,
                              const int64_t *output_pad, cvp_axis axes[CVP_AXES], cvp_error *error);

/** `src` with these channels and the axes' output sizes. */
cvp_shape cvp_output_shape(const cvp_shape *src, int64_t channels, const cvp_axis axes[CVP_AXES]);

#endif
