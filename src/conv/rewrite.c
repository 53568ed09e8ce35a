#include "conv/rewrite.h"

#include "base/sums.h"
#include "conv/border.h"
#include "conv/phase.h"

/** Joins pointwise inner axes into one long width. */
static void fold_axes(cvp_axis axis[CVP_AXES], cvp_view *src, cvp_view *dst) {
    for (int a = 1; a >= 0 && cvp_is_pointwise(&axis[a]) && cvp_is_pointwise(&axis[2]); a--) {
        cvp_fold_axis(src, a);
        cvp_fold_axis(dst, a);
        axis[2].in = axis[2].out = src->size[2];
        axis[a].in = axis[a].out = 1;
    }
}

/** A single tap with a stride reads a sub-grid of the source, with no stride. */
static void subsample(cvp_axis *axis, cvp_view *src, int a) {
    const cvp_range inside = cvp_outputs_inside(axis, 0);
    cvp_select(src, a, inside.begin * axis->stride - axis->pad, cvp_length(inside), axis->stride);
    *axis = (cvp_axis){cvp_length(inside), axis->out, 1, 1, 1, inside.begin, 0};
}

/** Whether a row of taps over a few channels is one run of memory, as in an RGB image. */
static bool can_join_channels(const cvp_layer *layer, const cvp_problem *p) {
    const cvp_axis *width = &p->axis[2];
    return layer->desc.src.layout == CVP_CHANNELS_LAST && layer->desc.border == CVP_BORDER_ZERO &&
           !cvp_is_narrow(p->gemm) && layer->src.view.stride[2] == p->in_channels &&
           p->in_channels > 1 && p->in_channels <= CVP_BLOCK / 2 && p->out_channels > 4 &&
           !layer->desc.transposed && width->taps > 1 && width->dilation == 1;
}

/** Makes that a single channel with a longer row, a longer filter and a longer stride. */
static void join_channels(cvp_problem *p) {
    const int64_t channels = p->in_channels;
    cvp_axis *w = &p->axis[2];
    *w = (cvp_axis){w->in * channels,  w->out, w->taps * channels, w->stride * channels, 1,
                    w->pad * channels, 0};
    p->in_channels = p->src.channels = 1;
    p->src.size[2] = w->in;
    p->src.stride[2] = 1;
    p->src.lane_stride = p->src.image_stride;
    p->src.block_stride = CVP_BLOCK * p->src.lane_stride;
}

void cvp_select_sub_grid(cvp_axis *axis, int a, int64_t index, cvp_view *src, cvp_view *dst) {
    const cvp_lattice lattice = cvp_axis_lattice(axis);
    const int64_t start = index * axis->stride - axis->pad,
                  out = cvp_ceil_div(axis->out - index, lattice.outputs);
    const cvp_range inside = cvp_inside(start, axis->dilation, CVP_HUGE, axis->in);
    cvp_select(src, a, start + inside.begin * axis->dilation, cvp_length(inside), axis->dilation);
    cvp_select(dst, a, index, out, lattice.outputs);
    *axis = (cvp_axis){cvp_length(inside), out, axis->taps, lattice.taps, 1, inside.begin, 0};
}

/** The first phase of axis `a`, which has the most taps and outputs. */
static void pose_phases(cvp_problem *p, const cvp_axis *axis, int a) {
    const int64_t taps = cvp_phase_taps(axis, 0), dilation = cvp_axis_lattice(axis).outputs;
    p->axis[a] = (cvp_axis){.in = axis->in,
                            .out = cvp_ceil_div(axis->out, axis->stride),
                            .taps = taps,
                            .stride = 1,
                            .dilation = dilation,
                            .pad = (taps - 1) * dilation - axis->pad / axis->stride};
    cvp_select(&p->dst, a, 0, p->axis[a].out, axis->stride);
    p->uneven[a] = cvp_phase_taps(axis, cvp_tap_sets(axis) - 1) < taps;
}

/** Each input of the width makes a whole row of the filter, as the channels of a float32 pixel. */
static void pose_overlap_add(cvp_problem *p, const cvp_axis *width) {
    p->axis[2] = cvp_pointwise_axis(width->in);
    p->out_channels *= width->taps;
    const int64_t size[CVP_AXES] = {p->axis[0].out, p->axis[1].out, width->in};
    p->dst = cvp_pixel_scratch(nullptr, p->out_channels, size);
    p->curve = p->residual = p->requantizes = false;
}

void cvp_pose(const cvp_layer *layer, cvp_rewrite rewrite, cvp_posed *posed) {
    const cvp_conv_desc *desc = &layer->desc;
    cvp_problem *p = &posed->problem;
    posed->rewrite = rewrite;
    p->batch = desc->batch;
    p->groups = desc->groups;
    p->in_channels = desc->in_channels / desc->groups;
    p->out_channels = desc->out_channels / desc->groups;
    p->residual = desc->residual;
    p->curve = cvp_has_curve(&desc->activation);
    p->requantizes = cvp_is_quantized(desc->type);
    p->src = layer->src.view;
    posed->dst = layer->dst.view;
    for (int a = 0; a < CVP_AXES; a++)
        posed->axis[a] = layer->axis[a];
    posed->bordered = cvp_has_border(layer);
    if (!posed->bordered)
        fold_axes(posed->axis, &p->src, &posed->dst);

    p->dst = posed->dst;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &posed->axis[a];
        p->axis[a] = *axis;
        p->uneven[a] = false;
        if (rewrite.overlap_adds && a == 2) {
            pose_overlap_add(p, axis);
        } else if (desc->transposed) {
            pose_phases(p, axis, a);
        } else if (axis->taps == 1 && axis->stride > 1 && !posed->bordered) {
            subsample(&p->axis[a], &p->src, a);
        } else if (a < rewrite.undilated_axes && axis->dilation > 1) {
            /* The first sub-grid has the most outputs, but another may have the most inputs. */
            cvp_view src = p->src;
            cvp_select_sub_grid(&p->axis[a], a, 0, &src, &p->dst);
            p->axis[a].in = cvp_ceil_div(axis->in, axis->dilation);
        }
    }
    if (posed->bordered)
        cvp_pose_border(p);
    posed->joins_channels = can_join_channels(layer, p);
    if (posed->joins_channels)
        join_channels(p);
}

int cvp_list_rewrites(const cvp_layer *layer, cvp_rewrite rewrites[CVP_MOST_REWRITES]) {
    const cvp_conv_desc *desc = &layer->desc;
    int count = 0;
    rewrites[count++] = (cvp_rewrite){};
    /* A dilation of 2 adds too little to a box's halo to be worth a second search. */
    for (int a = 0; a < 2 && !desc->transposed && desc->border == CVP_BORDER_ZERO; a++)
        if (layer->axis[a].dilation > 2)
            rewrites[count++] = (cvp_rewrite){.undilated_axes = a + 1};

    /* With few output channels, a phase would leave most lanes idle. */
    const cvp_axis *width = &layer->axis[2];
    const int64_t most_row_floats = 1 << 16;
    if (desc->transposed && desc->groups == 1 && desc->out_channels < CVP_BLOCK &&
        width->stride > 1 && width->dilation == 1 && width->taps >= width->stride &&
        width->taps <= CVP_PASSES_PER_CARRY * width->stride &&
        width->taps * desc->out_channels <= most_row_floats)
        rewrites[count++] = (cvp_rewrite){.overlap_adds = true};
    return count;
}
