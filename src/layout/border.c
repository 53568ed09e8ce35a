#include "layout/border.h"

/** Positions of a padded axis that read the source at equal steps, or else are zero. */
typedef struct stretch {
    int64_t first, step, length;
    bool zero;
} stretch;

static stretch stretch_from(int64_t at, int64_t size, cvp_border border) {
    if (at >= 0 && at < size)
        return (stretch){at, 1, size - at, false};
    if (border == CVP_BORDER_ZERO || border == CVP_BORDER_EDGE || size == 1)
        return (stretch){at < 0 ? 0 : size - 1, 0, at < 0 ? -at : CVP_HUGE,
                         border == CVP_BORDER_ZERO};
    const int64_t period = border == CVP_BORDER_WRAP ? size : 2 * (size - 1),
                  phase = (at % period + period) % period;
    if (border == CVP_BORDER_WRAP || phase < size - 1)
        return (stretch){phase, 1, size - phase, false};
    return (stretch){period - phase, -1, period - phase, false};
}

typedef struct copy {
    const cvp_kernels *kernels;
    cvp_border border;
    const int64_t *start;
    const cvp_epilogue *epilogue;
} copy;

static void copy_from_axis(const copy *c, int a, const cvp_view *src, const cvp_view *dst) {
    if (a == CVP_AXES) {
        cvp_move(c->kernels, src, dst, c->epilogue);
        return;
    }
    for (int64_t done = 0; done < dst->size[a];) {
        const stretch s = stretch_from(c->start[a] + done, src->size[a], c->border);
        const int64_t length = cvp_min(s.length, dst->size[a] - done);
        cvp_view from = *src, to = *dst;
        cvp_select(&from, a, s.first, length, s.step);
        cvp_select(&to, a, done, length, 1);
        if (s.zero)
            cvp_store_zeros(c->kernels, &to, c->epilogue);
        else
            copy_from_axis(c, a + 1, &from, &to);
        done += length;
    }
}

void cvp_copy_bordered(const cvp_kernels *kernels, const cvp_view *src, cvp_border border,
                       const int64_t start[CVP_AXES], const cvp_view *dst,
                       const cvp_epilogue *epilogue) {
    copy_from_axis(&(copy){kernels, border, start, epilogue}, 0, src, dst);
}
