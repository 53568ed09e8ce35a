#include "graph/steps/stretch.h"

#include "layout/quantization.h"

#include <string.h>

static void walk_row(cvp_stretch *s, int64_t end, cvp_stretch_task *task, void *context) {
    for (; s->at[2] < end; s->at[2] += s->pixels) {
        s->pixels = cvp_min(end - s->at[2], s->planar ? CVP_STRETCH_FLOATS : CVP_STRETCH_BLOCKS);
        if (s->planar && s->pixels > CVP_BLOCK)
            s->pixels -= s->pixels % CVP_BLOCK;
        task(s, context);
    }
}

static void walk_space(cvp_stretch *s, const cvp_range space[CVP_AXES], cvp_stretch_task *task,
                       void *context) {
    const cvp_split *all = s->frame->pass->grid.split + CVP_GRID_SPACE;
    const bool flat = s->step->flat;
    const int64_t rows = flat && cvp_length(space[2]) == all[2].size ? cvp_length(space[1]) : 1,
                  slices = rows == all[1].size && flat && cvp_length(space[2]) == all[2].size
                               ? cvp_length(space[0])
                               : 1;
    for (int64_t d = space[0].begin; d < space[0].end; d += slices)
        for (int64_t h = space[1].begin; h < space[1].end; h += rows) {
            s->at[0] = flat ? 0 : d;
            s->at[1] = flat ? 0 : h;
            s->at[2] = space[2].begin + (flat ? (d * all[1].size + h) * all[2].size : 0);
            walk_row(s, s->at[2] + slices * rows * cvp_length(space[2]), task, context);
        }
}

void cvp_walk_box(cvp_stretch s, const cvp_range box[CVP_GRID_AXES], cvp_stretch_task *task,
                  void *context) {
    const cvp_range channels = box[CVP_GRID_CHANNEL];
    for (s.image = box[CVP_GRID_IMAGE].begin; s.image < box[CVP_GRID_IMAGE].end; s.image++)
        for (s.channel = channels.begin; s.channel < channels.end; s.channel += s.lanes) {
            s.lanes =
                s.planar ? 1 : cvp_min(CVP_BLOCK - s.channel % CVP_BLOCK, channels.end - s.channel);
            walk_space(&s, box + CVP_GRID_SPACE, task, context);
        }
}

static float *find_in_place(const cvp_stretch *s, const cvp_operand *operand) {
    const cvp_view *view = &operand->tensor.view;
    const bool blocks = s->planar ? view->stride[2] == 1 && s->pixels % CVP_BLOCK == 0
                                  : operand->tensor.storage.layout == CVP_BLOCKED &&
                                        !cvp_is_planar(view) &&
                                        (view->first_lane + s->channel) % CVP_BLOCK == 0 &&
                                        (view->stride[2] || s->pixels == 1);
    if (!blocks || view->type != CVP_F32)
        return nullptr;
    return (float *)cvp_data_of(s->frame, operand) + view->offset +
           cvp_pixel_offset(view, s->image, s->at) + cvp_channel_offset(view, s->channel);
}

static cvp_view crop(const cvp_stretch *s, const cvp_operand *operand) {
    cvp_view view = cvp_view_of(s->frame, operand, 0);
    view.offset += cvp_pixel_offset(&view, s->image, s->at);
    cvp_select_channels(&view, s->channel, s->lanes);
    view.size[0] = view.size[1] = 1;
    view.size[2] = s->pixels;
    return view;
}

static cvp_view scratch_for(const cvp_stretch *s, float *scratch) {
    const int64_t size[CVP_AXES] = {1, 1, s->pixels};
    return s->planar ? cvp_planar_scratch(scratch, 1, size, CVP_STRETCH_FLOATS)
                     : cvp_blocked_scratch(scratch, s->lanes, size);
}

const float *cvp_read_stretch(const cvp_stretch *s, const cvp_operand *operand, float *scratch) {
    const float *in_place = find_in_place(s, operand);
    if (in_place)
        return in_place;
    if (s->planar)
        memset(scratch + (cvp_blocks(s->pixels) - 1) * CVP_BLOCK, 0, CVP_BLOCK * sizeof *scratch);
    const cvp_view from = crop(s, operand), to = scratch_for(s, scratch);
    cvp_load(s->frame->kernels, &from, (int64_t[CVP_AXES]){}, &to);
    return scratch;
}

float *cvp_stretch_target(const cvp_stretch *s, float *scratch) {
    const cvp_view *view = &s->step->dst.tensor.view;
    const bool owns_lanes = s->planar || s->lanes == CVP_BLOCK ||
                            (view->spare_lanes && s->channel + s->lanes == view->channels);
    float *in_place = owns_lanes ? find_in_place(s, &s->step->dst) : nullptr;
    return in_place ? in_place : scratch;
}

void cvp_store_stretch(const cvp_stretch *s, float *scratch) {
    static const cvp_tensor floats = {.view.type = CVP_F32};
    const cvp_view from = scratch_for(s, scratch), to = crop(s, &s->step->dst);
    cvp_recoding recoding;
    cvp_store(s->frame->kernels, &from, &to, cvp_recode(&floats, &s->step->dst.tensor, &recoding));
}
