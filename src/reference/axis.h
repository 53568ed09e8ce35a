/* The oracle's own window arithmetic, for one spatial axis. */
#ifndef CVP_REFERENCE_AXIS_H
#define CVP_REFERENCE_AXIS_H

#include <convpool/window.h>

typedef struct ref_axis {
    int64_t kernel, stride, dilation, before, after;
} ref_axis;

/** The taps from `first` up to `end`. Tap k lies at `origin + k * dilation`. */
typedef struct ref_taps {
    int64_t origin, dilation, first, end;
} ref_taps;

/**
 * Axis `axis` of three. The window takes one step per element of `narrow` across `wide`: the
 * output and the input, or the other way round for a transposed convolution.
 */
static inline ref_axis ref_window_axis(const cvp_window *window, int rank, int axis, int64_t wide,
                                       int64_t narrow) {
    const int i = axis - (3 - rank);
    if (i < 0)
        return (ref_axis){1, 1, 1, 0, 0};
    ref_axis a = {window->kernel[i], window->stride[i], window->dilation[i], window->pad_before[i],
                  window->pad_after[i]};
    const int64_t excess = (narrow - 1) * a.stride + (a.kernel - 1) * a.dilation + 1 - wide;
    if (window->padding != CVP_PAD_EXPLICIT && excess > 0) {
        a.before = window->padding == CVP_PAD_SAME_UPPER ? excess / 2 : excess - excess / 2;
        a.after = excess - a.before;
    }
    return a;
}

/** How many of the taps from `origin` on lie below `limit`. */
static inline int64_t ref_taps_below(const ref_axis *a, int64_t origin, int64_t limit) {
    const int64_t count = limit <= origin ? 0 : (limit - origin - 1) / a->dilation + 1;
    return count < a->kernel ? count : a->kernel;
}

/** Those of the taps from `origin` on that lie in [low, high). */
static inline ref_taps ref_taps_inside(const ref_axis *a, int64_t origin, int64_t low,
                                       int64_t high) {
    return (ref_taps){origin, a->dilation, ref_taps_below(a, origin, low),
                      ref_taps_below(a, origin, high)};
}

static inline int64_t ref_tap_position(const ref_taps *taps, int64_t k) {
    return taps->origin + k * taps->dilation;
}

/** The input that stands at position `at` of a padded axis, or -1 for a zero. */
static inline int64_t ref_bordered(cvp_border border, int64_t at, int64_t size) {
    while (at < 0 || at >= size) {
        if (border == CVP_BORDER_ZERO)
            return -1;
        if (border == CVP_BORDER_EDGE || size == 1)
            return at < 0 ? 0 : size - 1;
        if (border == CVP_BORDER_WRAP)
            at += at < 0 ? size : -size;
        else
            at = at < 0 ? -at : 2 * (size - 1) - at;
    }
    return at;
}

#endif
