#include "conv/border.h"

#include "layout/border.h"
#include "layout/quantization.h"

/** Blocked, and float32 unless `src` is 8-bit. */
static cvp_view padded_copy(const cvp_view *src, int64_t channels, const int64_t size[CVP_AXES]) {
    cvp_view view = cvp_blocked_scratch(nullptr, channels, size);
    view.image_stride = cvp_times(cvp_blocks(channels), view.block_stride);
    view.type = cvp_is_quantized(src->type) ? src->type : CVP_F32;
    view.zero_point = src->zero_point;
    return view;
}

void cvp_pose_border(cvp_problem *problem) {
    int64_t size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_axis *axis = &problem->axis[a];
        size[a] = axis->in = cvp_span(axis, axis->out);
        axis->pad = axis->pad_after = 0;
    }
    problem->src = padded_copy(&problem->src, problem->src.channels, size);
}

/** The whole blocks of the job's source that those outputs read. */
static cvp_range channels_read(const cvp_method *method, int64_t first, int64_t count) {
    const cvp_problem *p = &method->posed.problem;
    if (!method->algorithm->spans_groups)
        return (cvp_range){0, p->in_channels};
    const int64_t begin = first / p->out_channels * p->in_channels,
                  end = cvp_ceil_div(first + count, p->out_channels) * p->in_channels;
    return (cvp_range){begin / CVP_BLOCK * CVP_BLOCK,
                       cvp_min(cvp_round_up(end, CVP_BLOCK), p->src.channels)};
}

void cvp_schedule_border(cvp_method *method) {
    const cvp_problem *p = &method->posed.problem;
    cvp_grid *grid = &method->grid;
    int64_t size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = cvp_span(&p->axis[a], cvp_split_longest(&grid->split[CVP_GRID_SPACE + a]));
    /* A task may start inside a group, and that inside a block. */
    const int64_t outputs = cvp_split_longest(&grid->split[CVP_GRID_CHANNEL]) + p->out_channels - 1,
                  channels = channels_read(method, 0, outputs).end +
                             (method->algorithm->spans_groups ? CVP_BLOCK : 0);
    cvp_arena arena = {};
    cvp_take(&arena, grid->scratch_bytes, 1);
    method->border_offset = arena.used;
    cvp_take(&arena,
             cvp_times(cvp_split_longest(&grid->split[CVP_GRID_IMAGE]),
                       padded_copy(&p->src, channels, size).image_stride),
             cvp_type_bytes(p->src.type));
    grid->scratch_bytes = arena.used;
}

void cvp_stage_border(const cvp_layer *layer, const cvp_method *method, cvp_view src, cvp_job *job,
                      void *scratch) {
    int64_t start[CVP_AXES], size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_axis *axis = &job->axis[a];
        start[a] = -axis->pad - layer->axis[a].pad;
        size[a] = axis->in = cvp_span(axis, axis->out);
        axis->pad = 0;
    }
    const cvp_range channels = channels_read(method, job->first_channel, job->dst.channels);
    cvp_view copy = padded_copy(&src, cvp_length(channels), size);
    copy.base = (char *)scratch + method->border_offset;
    job->src = copy;
    job->src.channels = src.channels;
    job->src.offset = -channels.begin / CVP_BLOCK * copy.block_stride;

    cvp_tensor coded = layer->src;
    coded.view.zero_point = src.zero_point;
    cvp_recoding recoding;
    const cvp_epilogue *epilogue = cvp_recode(&coded, &coded, &recoding);
    cvp_select_channels(&src, channels.begin, cvp_length(channels));
    for (int64_t image = 0; image < job->images; image++) {
        cvp_copy_bordered(job->problem->kernels, &src, layer->desc.border, start, &copy, epilogue);
        cvp_select_image(&src, 1);
        cvp_select_image(&copy, 1);
    }
}
