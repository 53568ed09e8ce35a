#include "conv/algorithms/strips.h"

#include "conv/algorithms/cost.h"

#include <stdio.h>

static int64_t most_strips(const cvp_kernels *kernels, cvp_lattice lattice, int64_t outputs) {
    return cvp_min(lattice.outputs, outputs) *
           cvp_ceil_div(cvp_ceil_div(outputs, lattice.outputs), kernels->strip_outputs);
}

static int64_t most_slides(const cvp_kernels *kernels, cvp_lattice lattice, int64_t taps) {
    return cvp_min(lattice.taps, taps) *
           cvp_ceil_div(cvp_ceil_div(taps, lattice.taps), kernels->strip_taps);
}

cvp_slide_passes cvp_cut_window(int64_t rows, int64_t taps) {
    cvp_slide_passes passes = {rows, taps, 1, cvp_count_passes(taps), 1};
    if (cvp_count_passes(rows * taps) > 1)
        passes.row_parts = cvp_ceil_div(rows, cvp_max(CVP_PASS_TERMS / taps, 1));
    passes.count = passes.row_parts * passes.tap_parts;
    return passes;
}

cvp_strip_tables cvp_take_strips(cvp_arena *arena, const cvp_kernels *kernels, const cvp_axis *axis,
                                 int64_t outputs) {
    const cvp_lattice lattice = cvp_axis_lattice(axis);
    const int64_t strips = most_strips(kernels, lattice, outputs);
    cvp_strip_tables tables;
    tables.strips = cvp_take(arena, strips, sizeof(cvp_strip));
    tables.slides = cvp_take(
        arena, strips * most_slides(kernels, lattice, cvp_min(axis->taps, CVP_SINGLE_PASS_TERMS)),
        sizeof(cvp_slide));
    return tables;
}

cvp_sliding cvp_list_strips(const cvp_kernels *kernels, const cvp_axis *axis, cvp_range taps,
                            ptrdiff_t src_stride, ptrdiff_t weight_stride, ptrdiff_t dst_stride,
                            cvp_strip_tables tables) {
    const cvp_lattice step = cvp_axis_lattice(axis);
    cvp_strip *strip = tables.strips;
    cvp_slide *slide = tables.slides;
    for (int64_t first = 0; first < axis->out; first += step.outputs * kernels->strip_outputs) {
        for (int64_t o = first; o < cvp_min(first + step.outputs, axis->out); o++, strip++) {
            strip->dst = o * dst_stride;
            strip->outputs =
                (int)cvp_min(cvp_ceil_div(axis->out - o, step.outputs), kernels->strip_outputs);
            strip->slides = slide;
            for (int64_t series = taps.begin; series < cvp_min(taps.begin + step.taps, taps.end);
                 series++) {
                for (int64_t t = series; t < taps.end; t += step.taps * kernels->strip_taps) {
                    const int length =
                        (int)cvp_min(cvp_ceil_div(taps.end - t, step.taps), kernels->strip_taps);
                    const int64_t input = o * axis->stride + t * axis->dilation - axis->pad;
                    const cvp_range inside =
                        cvp_inside(input, step.inputs, strip->outputs + length - 1, axis->in);
                    CVP_ASSUME(inside.begin >= 0 && inside.end >= 0);
                    if (cvp_length(inside))
                        *slide++ = (cvp_slide){input * src_stride, t * weight_stride,
                                               (1U << inside.end) - (1U << inside.begin), length};
                }
            }
            strip->slides_end = slide;
        }
    }
    return (cvp_sliding){.strips = tables.strips,
                         .strips_end = strip,
                         .src_step = step.inputs * src_stride,
                         .weight_step = step.taps * weight_stride,
                         .dst_step = step.outputs * dst_stride};
}

double cvp_strip_cycles(const cvp_problem *problem, const cvp_axis *axis, double load) {
    const cvp_lattice lattice = cvp_axis_lattice(axis);
    const double strips = (double)most_strips(problem->kernels, lattice, axis->out);
    const double slides = (double)most_slides(problem->kernels, lattice, axis->taps);
    const double outputs = (double)axis->out, taps = (double)axis->taps;
    const double multiplying = outputs * taps * cvp_inside_share(axis);
    const double loading = (outputs * slides + strips * taps) * load;
    const double starting = strips * slides * problem->machine->slide_start_fmas;
    return cvp_fma_cycles(problem) *
           (cvp_overlapped(problem->machine, multiplying, loading) + starting);
}

void cvp_describe_strips(const cvp_problem *problem, const cvp_recipe *, char *text, size_t size) {
    (void)snprintf(text, size, "%dx%d", problem->kernels->strip_outputs, CVP_BLOCK);
}
