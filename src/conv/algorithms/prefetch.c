#include "conv/algorithms/prefetch.h"

/** Appends the rows of `images` images of a view, as far as there is room. */
static uintptr_t *list_view(cvp_view view, int64_t images, uintptr_t *next, const uintptr_t *end) {
    const ptrdiff_t bytes = (ptrdiff_t)cvp_type_bytes(view.type);
    const bool planar = cvp_is_planar(&view), last = cvp_is_channels_last(&view);
    const int64_t lanes = planar ? 1 : last ? view.channels : CVP_BLOCK;
    if (view.stride[2] > 2 * lanes)
        return next;
    int64_t row = view.size[2] * view.stride[2];
    if (view.stride[1] <= row + CVP_BLOCK) {
        row += (view.size[1] - 1) * view.stride[1];
        view.size[1] = 1;
    }
    for (int64_t image = 0; image < images; image++, cvp_select_image(&view, 1))
        for (int64_t c = 0; c < view.channels; c += lanes)
            for (int64_t d = 0; d < view.size[0]; d++)
                for (int64_t h = 0; h < view.size[1]; h++) {
                    const ptrdiff_t at = view.offset + cvp_channel_offset(&view, c) +
                                         d * view.stride[0] + h * view.stride[1];
                    const uintptr_t first = (uintptr_t)view.base + (uintptr_t)(at * bytes);
                    const uintptr_t line = first & -(uintptr_t)CVP_CACHE_LINE;
                    const int64_t count =
                        cvp_ceil_div((int64_t)(first - line) + row * bytes, CVP_PREFETCH_BYTES);
                    if (count > end - next)
                        return next;
                    for (int64_t i = 0; i < count; i++)
                        *next++ = line + (uintptr_t)i * CVP_PREFETCH_BYTES;
                }
    return next;
}

/** The inputs of the next box, guessed to be of the job's size; false if there are none. */
static bool next_source(const cvp_job *job, cvp_view *src) {
    *src = job->src;
    bool carry = true;
    for (int a = CVP_AXES - 1; a >= 0; a--) {
        const cvp_axis *axis = &job->axis[a], *whole = &job->problem->axis[a];
        int64_t start = -axis->pad;
        if (carry) {
            start += axis->out * axis->stride;
            carry = start >= whole->out * whole->stride - whole->pad;
            start = carry ? -whole->pad : start;
        }
        const cvp_range inside = cvp_inside(start, 1, cvp_span(axis, axis->out), axis->in);
        if (cvp_length(inside) == 0)
            return false;
        cvp_select(src, a, start + inside.begin, cvp_length(inside), 1);
    }
    if (carry)
        cvp_select_image(src, job->images);
    return !carry || job->problem->batch > job->images;
}

cvp_prefetches cvp_list_prefetches(const cvp_job *job, int kinds, int64_t steps, uintptr_t *list) {
    const cvp_problem *problem = job->problem;
    const int64_t cached_elements = cvp_floats_in(problem->machine->cached_tensor_bytes);
    uintptr_t *end = list;
    cvp_view src;

    if (kinds & CVP_FETCH_SRC && problem->batch * problem->src.image_stride > cached_elements &&
        next_source(job, &src))
        end = list_view(src, job->images, end, list + cvp_most_prefetches(problem));
    if (kinds & CVP_FETCH_DST && problem->batch * problem->dst.image_stride > cached_elements)
        end = list_view(job->dst, job->images, end, list + cvp_most_prefetches(problem));
    return (cvp_prefetches){list, end, end == list ? 0 : cvp_ceil_div(end - list, steps)};
}
