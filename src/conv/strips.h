/* Cutting one axis into the strips and slides of the sliding tile. */
#ifndef CVP_CONV_STRIPS_H
#define CVP_CONV_STRIPS_H

#include "conv/algorithm.h"

typedef struct cvp_strip_tables {
    cvp_strip *strips;
    cvp_slide *slides;
} cvp_strip_tables;

/** Room for the strips of up to `outputs` outputs. */
cvp_strip_tables cvp_take_strips(cvp_arena *arena, const cvp_kernels *kernels, const cvp_axis *axis,
                                 int64_t outputs);

/** Lists the strips of `axis`, along which source, weights and sums have these strides. */
cvp_sliding cvp_list_strips(const cvp_kernels *kernels, const cvp_axis *axis, ptrdiff_t src_stride,
                            ptrdiff_t weight_stride, ptrdiff_t dst_stride, cvp_strip_tables tables);

/** The cycles of one filter row over all of the axis, where loading an input takes `load`. */
double cvp_strip_cycles(const cvp_problem *problem, const cvp_axis *axis, double load);

/** The outputs in a strip. */
void cvp_describe_strips(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                         size_t size);

#endif
