/* The lines of a box, and the filter rows of each that are not padding. */
#include "conv/algorithms/depthwise/depthwise.h"

static cvp_filter_row *list_rows(const cvp_block_job *blocks, cvp_range wanted, cvp_range depths,
                                 cvp_range heights, cvp_filter_row *row) {
    const cvp_axis *axis = blocks->job->axis;
    const cvp_view *source = &blocks->source;
    const int64_t planes = cvp_count_planes(blocks->job->problem);
    for (int64_t c = 0; c < planes; c++)
        for (int64_t d = depths.begin; d < depths.end; d++) {
            const int64_t first = (c * axis[0].taps + d) * axis[1].taps;
            for (int64_t h = cvp_max(heights.begin, wanted.begin - first);
                 h < cvp_min(heights.end, wanted.end - first); h++)
                *row++ = (cvp_filter_row){c * source->block_stride +
                                              d * axis[0].dilation * source->stride[0] +
                                              h * axis[1].dilation * source->stride[1],
                                          (first + h) * axis[2].taps * CVP_BLOCK};
        }
    return row;
}

const cvp_line *cvp_list_lines(const cvp_block_job *blocks, cvp_range rows) {
    const cvp_axis *axis = blocks->job->axis;
    const ptrdiff_t *from = blocks->source.stride, *to = blocks->output.target->stride;
    cvp_line *line = blocks->scratch->lines;
    cvp_filter_row *list = blocks->scratch->rows, *end = list;
    for (int64_t d = 0; d < axis[0].out; d++) {
        const cvp_range depths = cvp_taps_inside(&axis[0], d);
        cvp_range listed = {-1, -1};
        for (int64_t h = 0; h < axis[1].out; h++, line++) {
            /* Neighbours share a list if they can. */
            const cvp_range heights = cvp_taps_inside(&axis[1], h);
            if (heights.begin != listed.begin || heights.end != listed.end) {
                listed = heights;
                list = end;
                end = list_rows(blocks, rows, depths, heights, list);
            }
            *line = (cvp_line){0, d * to[0] + h * to[1], list, end};
            if (list < end)
                line->src = (d * axis[0].stride - axis[0].pad) * from[0] +
                            (h * axis[1].stride - axis[1].pad) * from[1];
        }
    }
    return line;
}
