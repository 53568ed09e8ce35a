/* Cutting one axis into the strips and slides of the sliding kernel. */
#ifndef CVP_CONV_STRIPS_H
#define CVP_CONV_STRIPS_H

#include "base/sums.h"
#include "conv/algorithm.h"

typedef struct cvp_strip_tables {
    cvp_strip *strips;
    cvp_slide *slides;
} cvp_strip_tables;

/** A window of `rows` filter rows across the strips and `taps` along them, cut into passes. */
typedef struct cvp_slide_passes {
    int64_t rows, taps, row_parts, tap_parts, count;
} cvp_slide_passes;

cvp_slide_passes cvp_cut_window(int64_t rows, int64_t taps);

static inline cvp_range cvp_pass_rows(const cvp_slide_passes *passes, int64_t pass) {
    return cvp_share(passes->rows, passes->row_parts, pass % passes->row_parts);
}

static inline cvp_range cvp_pass_taps(const cvp_slide_passes *passes, int64_t pass) {
    return cvp_share(passes->taps, passes->tap_parts, pass / passes->row_parts);
}

/** Room for the strips of up to `outputs` outputs. */
cvp_strip_tables cvp_take_strips(cvp_arena *arena, const cvp_kernels *kernels, const cvp_axis *axis,
                                 int64_t outputs);

/** Lists the strips for some taps of an axis, along which source, weights and sums have these
 * strides. */
cvp_sliding cvp_list_strips(const cvp_kernels *kernels, const cvp_axis *axis, cvp_range taps,
                            ptrdiff_t src_stride, ptrdiff_t weight_stride, ptrdiff_t dst_stride,
                            cvp_strip_tables tables);

/** The cycles of one filter row over all of the axis, where loading an input takes `load`. */
double cvp_strip_cycles(const cvp_problem *problem, const cvp_axis *axis, double load);

/** The outputs in a strip. */
void cvp_describe_strips(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                         size_t size);

#endif
