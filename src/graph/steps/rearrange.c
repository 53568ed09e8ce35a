/* Steps that only move values, as copies between views. */
#include "graph/steps/steps.h"
#include "layout/border.h"

/** A pass that starts with one of these has a single image in each box. */
static cvp_view crop_dst(const cvp_frame *f, const cvp_step *step,
                         const cvp_range box[CVP_GRID_AXES]) {
    cvp_view dst = cvp_view_of(f, &step->dst, box[CVP_GRID_IMAGE].begin);
    cvp_select_channels(&dst, box[CVP_GRID_CHANNEL].begin, cvp_length(box[CVP_GRID_CHANNEL]));
    for (int a = 0; a < CVP_AXES; a++)
        cvp_select(&dst, a, box[CVP_GRID_SPACE + a].begin, cvp_length(box[CVP_GRID_SPACE + a]), 1);
    return dst;
}

void cvp_pad_box(const cvp_frame *f, const cvp_step *step, const cvp_range box[CVP_GRID_AXES]) {
    const cvp_vertex *v = &f->plan->graph->vertices[step->vertex];
    const cvp_view dst = crop_dst(f, step, box);
    cvp_view src = cvp_view_of(f, &step->src, box[CVP_GRID_IMAGE].begin);
    cvp_select_channels(&src, box[CVP_GRID_CHANNEL].begin, dst.channels);
    int64_t start[CVP_AXES] = {};
    for (int i = 0, a = CVP_AXES - v->rank; i < v->rank; i++, a++)
        start[a] = box[CVP_GRID_SPACE + a].begin - v->node.pad.before[i];
    cvp_copy_bordered(f->kernels, &src, v->node.pad.border, start, &dst, nullptr);
}

void cvp_depth_to_space_box(const cvp_frame *f, const cvp_step *step,
                            const cvp_range box[CVP_GRID_AXES]) {
    const cvp_vertex *v = &f->plan->graph->vertices[step->vertex];
    const int64_t block = v->node.depth_to_space.block, first = box[CVP_GRID_CHANNEL].begin,
                  phases = step->src.tensor.shape.channels / v->channels;
    for (int64_t phase = 0; phase < phases; phase++) {
        cvp_view src = cvp_view_of(f, &step->src, box[CVP_GRID_IMAGE].begin),
                 dst = crop_dst(f, step, box);
        if (v->node.depth_to_space.shuffles) {
            cvp_select_channels(&src, first * phases + phase, dst.channels);
            src.lane_stride *= phases;
            src.block_stride *= phases;
        } else {
            cvp_select_channels(&src, phase * v->channels + first, dst.channels);
        }
        for (int64_t a = CVP_AXES - 1, rest = phase; a >= CVP_AXES - v->rank; a--, rest /= block) {
            cvp_select(&src, (int)a, box[CVP_GRID_SPACE + a].begin / block, dst.size[a] / block, 1);
            cvp_select(&dst, (int)a, rest % block, src.size[a], block);
        }
        cvp_copy(f->kernels, &src, &dst, nullptr);
    }
}
