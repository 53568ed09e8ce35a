#include "conv/algorithms/dense.h"

#include "conv/algorithms/cost.h"

#include <stdio.h>

bool cvp_prefers_planes(const cvp_problem *problem) {
    const cvp_axis *width = &problem->axis[2];
    if (cvp_is_narrow(problem->gemm))
        return false;
    if (cvp_is_planar(&problem->src))
        return problem->in_channels < CVP_BLOCK;
    return problem->in_channels < 4 && width->dilation == 1 && width->taps > problem->in_channels;
}

double cvp_staging_cycles(const cvp_problem *problem, const cvp_recipe *recipe,
                          const cvp_view *src) {
    const cvp_machine *m = problem->machine;
    const double blocks = (double)cvp_staged_channels(problem, recipe->planar) / CVP_BLOCK,
                 loading = blocks * cvp_transfer_cycles(problem, src, recipe->planar);
    if (!cvp_is_narrow(problem->gemm))
        return loading;
    if (cvp_has_whole_blocks(src) &&
        cvp_is_short_pixel(src->type, problem->gemm->operands,
                           cvp_run_terms(problem->gemm, problem->in_channels)))
        return m->short_pixel;
    const double block = m->narrowing_fmas + (problem->gemm->scaled ? m->scaling_fmas : 0);
    return (cvp_has_whole_blocks(src) ? 0 : loading) + blocks * block * cvp_fma_cycles(problem) +
           (double)cvp_ceil_div(problem->in_channels, recipe->run_channels) * m->narrowing_run;
}

cvp_view cvp_image_scratch(void *data, int64_t channels, const int64_t size[CVP_AXES],
                           bool planar) {
    cvp_view view = planar
                        ? cvp_planar_scratch(data, channels, size, cvp_round_up(size[2], CVP_BLOCK))
                        : cvp_blocked_scratch(data, channels, size);
    view.image_stride =
        planar ? channels * view.lane_stride : cvp_blocks(channels) * view.block_stride;
    return view;
}

cvp_view cvp_operand_scratch(const cvp_problem *problem, const cvp_recipe *recipe, void *data,
                             int64_t channels, const int64_t size[CVP_AXES]) {
    const cvp_gemm *gemm = problem->gemm;
    if (!cvp_is_narrow(gemm))
        return cvp_image_scratch(data, channels, size, recipe->planar);
    cvp_view view = cvp_pixel_scratch(
        data, cvp_operand_pitch(gemm, cvp_depth_of(problem, recipe, channels, 1)), size);
    view.channels = channels;
    view.type = gemm->operands;
    view.zero_point = cvp_operand_zero(gemm, &problem->src);
    return view;
}

void cvp_stage_operands(const cvp_job *job, const cvp_view *src, int64_t first_input,
                        const cvp_view *staged) {
    if (!cvp_is_narrow(job->problem->gemm)) {
        cvp_stage(job, src, staged);
        return;
    }
    const cvp_operand_format format = cvp_job_format(job, first_input);
    cvp_load_operands(&format, src,
                      (int64_t[]){-job->axis[0].pad, -job->axis[1].pad, -job->axis[2].pad}, staged);
}

cvp_view cvp_window_source(const cvp_job *job, const cvp_view *staged) {
    cvp_view src = job->src;
    bool in_place = job->recipe->planar ? src.type == staged->type && src.stride[2] == 1
                                        : cvp_is_operand(job->problem, &src);
    for (int a = 0; a < CVP_AXES; a++)
        in_place &= job->axis[a].pad <= 0 && staged->size[a] - job->axis[a].pad <= src.size[a];
    if (in_place) {
        for (int a = 0; a < CVP_AXES; a++)
            cvp_select(&src, a, -job->axis[a].pad, staged->size[a], 1);
        return src;
    }
    cvp_view image = *staged;
    for (int64_t i = 0; i < job->images; i++) {
        cvp_stage_operands(job, &src, 0, &image);
        cvp_select_image(&src, 1);
        cvp_select_image(&image, 1);
    }
    return *staged;
}

void cvp_list_rows(const cvp_view *view, const cvp_box *box, const int64_t *step, ptrdiff_t *rows) {
    ptrdiff_t stride[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        stride[a] = view->stride[a] * (step && box->out[a] > 1 ? step[a] : 1);
    const int64_t width = box->out[2];
    for (int64_t image = 0; image < box->images; image++)
        for (int64_t d = 0; d < box->out[0]; d++)
            for (int64_t h = 0; h < box->out[1]; h++) {
                const ptrdiff_t start = image * view->image_stride + d * stride[0] + h * stride[1];
                for (int64_t w = 0; w < width; w++)
                    *rows++ = start + w * stride[2];
            }
}

/** The taps of a row that make one run, at most: few enough for passes to end near their length. */
static int64_t joined_taps(const cvp_problem *problem, bool planar) {
    return planar && problem->axis[2].dilation == 1 ? CVP_PASS_TERMS / 8 : 1;
}

int64_t cvp_most_runs(const cvp_problem *problem, bool planar, const cvp_axis axis[CVP_AXES]) {
    return (planar ? problem->in_channels : cvp_blocks(problem->in_channels)) * axis[0].taps *
           axis[1].taps * cvp_ceil_div(axis[2].taps, joined_taps(problem, planar));
}

/** Unscaled runs that adjoin become one, as a row of taps does. */
static int64_t list_narrow_runs(const cvp_gemm *gemm, int run_channels, const cvp_view *source,
                                const cvp_axis axis[CVP_AXES], cvp_run *runs) {
    const int64_t lanes = source->block_stride == CVP_BLOCK ? run_channels : CVP_BLOCK;
    int64_t count = 0;
    for (int64_t d = 0; d < axis[0].taps; d++)
        for (int64_t h = 0; h < axis[1].taps; h++)
            for (int64_t w = 0; w < axis[2].taps; w++) {
                cvp_run run = {cvp_tap_offset(source, axis, d, h, w), 0};
                for (int64_t c = 0; c < source->channels; c += lanes) {
                    run.length = cvp_run_terms(gemm, cvp_min(lanes, source->channels - c));
                    cvp_run *last = count && !gemm->scaled ? &runs[count - 1] : nullptr;
                    if (last && last->offset + last->length == run.offset &&
                        last->length + run.length <= CVP_RUN_CHANNELS)
                        last->length += run.length;
                    else
                        runs[count++] = run;
                    run.offset +=
                        source->block_stride == CVP_BLOCK ? run.length : source->block_stride;
                }
            }
    return count;
}

int64_t cvp_list_runs(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_view *source,
                      const cvp_axis axis[CVP_AXES], cvp_run *runs) {
    if (cvp_is_narrow(problem->gemm))
        return list_narrow_runs(problem->gemm, recipe->run_channels, source, axis, runs);
    const int64_t lanes = recipe->planar ? 1 : CVP_BLOCK,
                  joined = joined_taps(problem, recipe->planar);
    cvp_run *run = runs;
    for (int64_t c = 0; c < source->channels; c += lanes) {
        const ptrdiff_t plane = cvp_channel_offset(source, c);
        const int64_t channels = cvp_min(lanes, source->channels - c);
        for (int64_t d = 0; d < axis[0].taps; d++)
            for (int64_t h = 0; h < axis[1].taps; h++)
                for (int64_t w = 0; w < axis[2].taps; w += joined)
                    *run++ = (cvp_run){plane + cvp_tap_offset(source, axis, d, h, w),
                                       channels * cvp_min(joined, axis[2].taps - w)};
    }
    return run - runs;
}

void cvp_pack_terms(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                    int64_t block, int64_t first_term, int64_t depth, void *weights) {
    const cvp_panels panels = {problem->gemm, recipe->panel, problem->out_channels, depth};
    const bool planar = recipe->planar, narrow = cvp_is_narrow(problem->gemm);
    const int64_t all = filter->in_channels, joined = joined_taps(problem, planar);
    const int64_t plane_lanes = narrow   ? all
                                : planar ? 1
                                         : CVP_BLOCK,
                  run_lanes = narrow ? recipe->run_channels : plane_lanes;
    const ptrdiff_t *stride = filter->tap_stride;
    int64_t term = first_term;
    for (int64_t plane = 0; plane < all; plane += plane_lanes)
        for (int64_t d = 0; d < filter->taps[0]; d++)
            for (int64_t h = 0; h < filter->taps[1]; h++)
                for (int64_t w = 0; w < filter->taps[2]; w += joined)
                    for (int64_t c = plane; c < plane + plane_lanes; c += run_lanes) {
                        const cvp_run_weights run = {
                            filter->data + c * filter->channel_stride + d * stride[0] +
                                h * stride[1] + w * stride[2],
                            planar ? stride[2] : filter->channel_stride,
                            planar ? cvp_min(joined, filter->taps[2] - w)
                                   : cvp_min(run_lanes, all - c),
                            filter->balance ? filter->balance + c : nullptr};
                        cvp_pack_run(&panels, block, term, &run, weights);
                        term += cvp_run_terms(problem->gemm, run.length);
                    }
}

char *cvp_pack_product(const cvp_problem *problem, const cvp_recipe *recipe,
                       const cvp_filter *filter, int64_t block, void *weights) {
    const int64_t depth =
        cvp_depth_of(problem, recipe, filter->in_channels, cvp_volume(filter->taps));
    cvp_pack_terms(problem, recipe, filter, block, 0, depth, weights);
    return (char *)weights + cvp_product_bytes(problem, depth);
}

void cvp_describe_product(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                          size_t size) {
    const cvp_gemm *gemm = problem->gemm;
    const int width =
        (int)cvp_round_up(cvp_next_panel(gemm, recipe->panel, problem->out_channels), gemm->lanes);
    (void)snprintf(text, size, "%dx%d%s", (int)cvp_microtile_rows(problem->gemm, width), width,
                   recipe->planar ? " from planes" : "");
}
