/* Planning: rewrite the descriptor as a forward problem, and pick the cheapest algorithm. */
#include "conv/plan.h"

#include "conv/cost.h"
#include "conv/phase.h"
#include "core/dispatch.h"
#include "core/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const cvp_algorithm *const algorithms[] = {&cvp_direct,    &cvp_tapwise, &cvp_winograd,
                                                  &cvp_depthwise, &cvp_planar,  &cvp_stencil};
enum { ALGORITHM_COUNT = sizeof algorithms / sizeof *algorithms };

const char *cvp_conv_algorithm_name(int index) {
    return index >= 0 && index < ALGORITHM_COUNT ? algorithms[index]->name : NULL;
}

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
static bool can_join_channels(const cvp_conv *conv) {
    const cvp_problem *p = &conv->problem;
    const cvp_axis *width = &p->axis[2];
    return conv->desc.src.layout == CVP_CHANNELS_LAST &&
           conv->shapes.src.view.stride[2] == p->in_channels && p->in_channels > 1 &&
           p->in_channels <= CVP_BLOCK / 2 && p->out_channels > 4 && !conv->desc.transposed &&
           width->taps > 1 && width->dilation == 1;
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

static cvp_activation with_bounds(cvp_activation activation) {
    if (activation.kind != CVP_CLAMP) {
        activation.min = activation.kind == CVP_RELU ? 0 : -INFINITY;
        activation.max = INFINITY;
    }
    return activation;
}

/** Fills in all of the plan that does not depend on the algorithm. */
static cvp_status pose_problem(cvp_conv *conv, const cvp_conv_desc *desc, cvp_error *error) {
    CVP_TRY(cvp_check_conv(desc, &conv->shapes, error));
    conv->desc = *desc;
    conv->desc.algorithm = NULL;
    conv->activation = with_bounds(desc->activation);
    cvp_problem *p = &conv->problem;
    *p = (cvp_problem){.batch = desc->batch,
                       .groups = desc->groups,
                       .in_channels = desc->in_channels / desc->groups,
                       .out_channels = desc->out_channels / desc->groups,
                       .src = conv->shapes.src.view};
    CVP_TRY(cvp_select_kernels(desc->isa, &p->kernels, error));
    conv->desc.isa = p->kernels->isa;
    p->residual = desc->residual;
    p->only_clamps = desc->activation.kind <= CVP_CLAMP;

    fold_axes(conv->shapes.axis, &p->src, &conv->shapes.dst.view);
    p->dst = conv->shapes.dst.view;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &conv->shapes.axis[a];
        p->axis[a] = *axis;
        if (desc->transposed) {
            const int64_t taps = cvp_phase_taps(axis, 0), dilation = cvp_axis_lattice(axis).outputs;
            p->axis[a] = (cvp_axis){axis->in, cvp_ceil_div(axis->out, axis->stride),
                                    taps,     1,
                                    dilation, (taps - 1) * dilation - axis->pad / axis->stride,
                                    0};
            cvp_select(&p->dst, a, 0, p->axis[a].out, axis->stride);
            p->uneven[a] = cvp_phase_taps(axis, cvp_tap_sets(axis) - 1) < taps;
        } else if (axis->taps == 1 && axis->stride > 1) {
            subsample(&p->axis[a], &p->src, a);
        }
    }
    conv->joins_channels = can_join_channels(conv);
    if (conv->joins_channels)
        join_channels(p);
    return CVP_OK;
}

static cvp_status read_forced(cvp_conv *conv, const cvp_conv_desc *desc,
                              const cvp_algorithm **forced, cvp_error *error) {
    for (int i = 0; i < ALGORITHM_COUNT && desc->algorithm; i++)
        if (strcasecmp(desc->algorithm, algorithms[i]->name) == 0)
            *forced = algorithms[i];
    if (desc->algorithm && !*forced)
        return CVP_INVALID(error, "algorithm is \"%.40s\"; must be one of cvp_conv_algorithm_name",
                           desc->algorithm);
    for (int i = 0; i < desc->rank; i++) {
        if (desc->tile[i] < 0)
            return CVP_INVALID(error, "tile[%d] is %d; must be at least 0", i, desc->tile[i]);
        if (desc->tile[i] && *forced != &cvp_winograd)
            return CVP_INVALID(error, "tile[%d] must be 0 unless algorithm is \"winograd\"", i);
        conv->problem.forced_tile[CVP_AXES - desc->rank + i] = desc->tile[i];
    }
    return CVP_OK;
}

static cvp_status choose_algorithm(cvp_conv *conv, const cvp_algorithm *forced, cvp_error *error) {
    double least = INFINITY;
    for (int i = 0; i < ALGORITHM_COUNT; i++) {
        const cvp_algorithm *algorithm = algorithms[i];
        if (forced && algorithm != forced)
            continue;
        cvp_recipe recipe = {0};
        const double cycles = algorithm->choose(&conv->problem, &recipe) *
                              (algorithm->spans_groups ? 1 : (double)conv->problem.groups);
        if (cycles < least) {
            least = cycles;
            conv->algorithm = algorithm;
            conv->recipe = recipe;
        }
    }
    if (least == INFINITY)
        return CVP_DECLINE(error, "algorithm \"%s\" does not apply to this convolution%s",
                           forced ? forced->name : "any",
                           forced == &cvp_winograd ? " and tile" : "");
    conv->cycles_per_pixel = least / cvp_output_pixels(&conv->problem);
    const int length = snprintf(conv->name, sizeof conv->name, "%s ", conv->algorithm->name);
    conv->algorithm->describe(&conv->problem, &conv->recipe, conv->name + length,
                              sizeof conv->name - (size_t)length);
    return cvp_lay_out_packed(conv, error);
}

/** Schedules `draft`, and gives the caller a copy of it. */
static cvp_status publish(cvp_conv *draft, cvp_conv **conv, cvp_error *error) {
    draft->grid = (cvp_grid){.cycles = draft->cycles_per_pixel * (double)draft->problem.batch *
                                       (double)cvp_volume(draft->shapes.dst.view.size)};
    draft->algorithm->schedule(&draft->problem, &draft->recipe, &draft->grid);
    cvp_conv *copy = malloc(sizeof *copy);
    if (!copy)
        return CVP_NO_MEMORY(error, "the plan");
    *copy = *draft;
    *conv = copy;
    return CVP_OK;
}

cvp_status cvp_conv_create(const cvp_conv_desc *desc, cvp_conv **conv, cvp_error *error) {
    CVP_REQUIRE(conv, error);
    cvp_conv draft;
    const cvp_algorithm *forced = NULL;
    CVP_TRY(pose_problem(&draft, desc, error));
    CVP_TRY(read_forced(&draft, desc, &forced, error));
    CVP_TRY(choose_algorithm(&draft, forced, error));
    return publish(&draft, conv, error);
}

cvp_status cvp_conv_resize(const cvp_conv *conv, int64_t batch, const int64_t *size,
                           cvp_conv **resized, cvp_error *error) {
    CVP_REQUIRE(conv, error);
    CVP_REQUIRE(size, error);
    CVP_REQUIRE(resized, error);
    cvp_conv_desc desc = conv->desc;
    desc.batch = batch;
    memcpy(desc.size, size, (size_t)desc.rank * sizeof *size);
    cvp_conv draft = *conv;
    CVP_TRY(pose_problem(&draft, &desc, error));
    return publish(&draft, resized, error);
}

void cvp_conv_destroy(cvp_conv *conv) { free(conv); }

cvp_shape cvp_conv_output_shape(const cvp_conv *conv) { return conv->shapes.dst.shape; }
size_t cvp_conv_packed_bytes(const cvp_conv *conv) { return conv->packed.bytes; }
cvp_isa cvp_conv_isa(const cvp_conv *conv) { return conv->desc.isa; }
const char *cvp_conv_algorithm(const cvp_conv *conv) { return conv->name; }

size_t cvp_conv_workspace_bytes(const cvp_conv *conv, int workers) {
    return cvp_grid_workspace_bytes(&conv->grid, workers);
}
