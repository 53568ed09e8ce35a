#include "conv/algorithms/dense.h"

#include <stdio.h>

bool cvp_prefers_planes(const cvp_problem *problem) {
    const cvp_axis *width = &problem->axis[2];
    if (cvp_is_planar(&problem->src))
        return problem->in_channels < CVP_BLOCK;
    return problem->in_channels < 4 && width->dilation == 1 && width->taps > problem->in_channels;
}

cvp_view cvp_image_scratch(void *data, cvp_type type, int64_t channels,
                           const int64_t size[CVP_AXES], bool planar) {
    cvp_view view = planar
                        ? cvp_planar_scratch(data, channels, size, cvp_round_up(size[2], CVP_BLOCK))
                        : cvp_blocked_scratch(data, channels, size);
    view.type = type;
    view.image_stride =
        planar ? channels * view.lane_stride : cvp_blocks(channels) * view.block_stride;
    return view;
}

cvp_view cvp_window_source(const cvp_job *job, bool planar, const cvp_view *staged) {
    cvp_view src = job->src;
    bool in_place =
        src.type == staged->type && (planar ? src.stride[2] == 1 : cvp_has_whole_blocks(&src));
    for (int a = 0; a < CVP_AXES; a++)
        in_place &= job->axis[a].pad <= 0 && staged->size[a] - job->axis[a].pad <= src.size[a];
    if (in_place) {
        for (int a = 0; a < CVP_AXES; a++)
            cvp_select(&src, a, -job->axis[a].pad, staged->size[a], 1);
        return src;
    }
    cvp_view image = *staged;
    for (int64_t i = 0; i < job->images; i++) {
        cvp_stage(job, &src, &image);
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

int64_t cvp_window_depth(const cvp_problem *problem, bool planar, int64_t channels, int64_t taps,
                         int64_t width) {
    /* Whole blocks and whole runs of taps are whole steps. */
    if (problem->gemm->step_terms == 1 || !planar)
        return taps * cvp_run_terms(problem->gemm, channels);
    return joined_taps(problem, planar) > 1
               ? channels * (taps / width) * cvp_run_terms(problem->gemm, width)
               : channels * taps * cvp_run_terms(problem->gemm, 1);
}

int64_t cvp_most_runs(const cvp_problem *problem, bool planar, const cvp_axis axis[CVP_AXES]) {
    return (planar ? problem->in_channels : cvp_blocks(problem->in_channels)) * axis[0].taps *
           axis[1].taps * cvp_ceil_div(axis[2].taps, joined_taps(problem, planar));
}

int64_t cvp_list_runs(const cvp_problem *problem, const cvp_view *source, bool planar,
                      const cvp_axis axis[CVP_AXES], cvp_run *runs) {
    const int64_t lanes = planar ? 1 : CVP_BLOCK, joined = joined_taps(problem, planar);
    cvp_run *run = runs;
    for (int64_t c = 0; c < source->channels; c += lanes) {
        const ptrdiff_t plane = cvp_channel_offset(source, c);
        const int64_t channels = cvp_min(lanes, source->channels - c);
        for (int64_t d = 0; d < axis[0].taps; d++)
            for (int64_t h = 0; h < axis[1].taps; h++)
                for (int64_t w = 0; w < axis[2].taps; w += joined)
                    *run++ = (cvp_run){
                        plane + d * axis[0].dilation * source->stride[0] +
                            h * axis[1].dilation * source->stride[1] +
                            w * axis[2].dilation * source->stride[2],
                        cvp_run_terms(problem->gemm, channels * cvp_min(joined, axis[2].taps - w))};
    }
    return run - runs;
}

void cvp_pack_terms(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                    int64_t block, int64_t first_term, int64_t depth, void *weights) {
    const cvp_panels panels = {problem->gemm, recipe->panel, problem->out_channels, depth};
    const bool planar = recipe->planar;
    const int64_t lanes = planar ? 1 : CVP_BLOCK, joined = joined_taps(problem, planar);
    const ptrdiff_t *stride = filter->tap_stride;
    int64_t term = first_term;
    for (int64_t c = 0; c < filter->in_channels; c += lanes)
        for (int64_t d = 0; d < filter->taps[0]; d++)
            for (int64_t h = 0; h < filter->taps[1]; h++)
                for (int64_t w = 0; w < filter->taps[2]; w += joined) {
                    const int64_t length = planar ? cvp_min(joined, filter->taps[2] - w)
                                                  : cvp_min(lanes, filter->in_channels - c);
                    cvp_pack_run(&panels, block, term,
                                 filter->data + c * filter->channel_stride + d * stride[0] +
                                     h * stride[1] + w * stride[2],
                                 planar ? stride[2] : filter->channel_stride, length, weights);
                    term += cvp_run_terms(problem->gemm, length);
                }
}

char *cvp_pack_product(const cvp_problem *problem, const cvp_recipe *recipe,
                       const cvp_filter *filter, int64_t block, void *weights) {
    const int64_t depth = cvp_window_depth(problem, recipe->planar, filter->in_channels,
                                           cvp_volume(filter->taps), filter->taps[2]);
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
