#include "pool/descriptor.h"

#include "base/error.h"
#include "layout/quantization.h"

#include <inttypes.h>

static cvp_status resolve_axes(const cvp_pool_desc *desc, const cvp_shape *shape,
                               cvp_pool_axis axes[CVP_AXES], cvp_shape *output, cvp_error *error) {
    cvp_axis windows[CVP_AXES];
    if (desc->adaptive)
        CVP_TRY(cvp_check_sizes("adaptive_size", desc->adaptive_size, desc->rank, 1, error));
    else
        CVP_TRY(cvp_resolve_window(shape, &desc->window, desc->ceil_mode ? CVP_CEIL : CVP_FLOOR,
                                   nullptr, windows, error));
    for (int a = 0; a < CVP_AXES; a++) {
        const int i = a - (CVP_AXES - desc->rank);
        if (i < 0)
            axes[a] = cvp_adaptive_axis(1, 1);
        else if (desc->adaptive)
            axes[a] = cvp_adaptive_axis(desc->size[i], desc->adaptive_size[i]);
        else
            axes[a] = cvp_sliding_axis(windows[a], desc->count_include_pad);
        windows[a] = axes[a].window;
    }
    *output = cvp_output_shape(shape, shape->channels, windows);
    return CVP_OK;
}

/** Moves every factor that all outputs share out of the axes and into the problem's divisor. */
static void settle_divisor(cvp_pool_problem *problem, int64_t override) {
    const bool counts = problem->kind == CVP_SUM && !override;
    problem->divisor = problem->kind == CVP_SUM && override ? (double) override : 1;
    for (cvp_pool_axis *axis = problem->axis; axis < problem->axis + CVP_AXES; axis++) {
        axis->has_factors &= counts;
        if (counts && !axis->has_factors)
            problem->divisor *=
                (double)cvp_counted(axis, 0, cvp_length(cvp_taps_inside(&axis->window, 0)));
    }
}

/** Whether each channel has one output, whose window holds all of its inputs. */
static bool is_global(const cvp_pool_problem *problem) {
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *w = &problem->axis[a].window;
        if (w->out > 1 || cvp_length(cvp_taps_inside(w, 0)) < w->in)
            return false;
    }
    return true;
}

/** Longer rows and more channels fill the vectors better. */
static void merge_axes(cvp_pool_problem *problem) {
    cvp_view *src = &problem->src, *dst = &problem->dst;
    if (is_global(problem)) {
        cvp_fold_axis(src, CVP_HEIGHT);
        cvp_fold_axis(src, CVP_DEPTH);
        for (int a = 0; a < CVP_AXES; a++)
            problem->axis[a] = cvp_adaptive_axis(src->size[a], 1);
    }
    if (problem->batch > 1 && cvp_is_planar(src) && cvp_is_linear(dst) &&
        src->image_stride == src->channels * src->lane_stride &&
        dst->image_stride == dst->channels * dst->lane_stride) {
        src->channels = dst->channels = src->channels * problem->batch;
        problem->batch = 1;
    }
}

static cvp_reduction reduction_of(cvp_pool_kind kind) {
    switch (kind) {
    case CVP_POOL_AVERAGE: return CVP_SUM;
    case CVP_POOL_MAX: return CVP_MAXIMUM;
    }
    unreachable();
}

cvp_status cvp_describe_pool(const cvp_pool_desc *desc, cvp_tensor *src, cvp_tensor *dst,
                             cvp_pool_problem *problem, cvp_error *error) {
    CVP_REQUIRE(desc, error);
    const cvp_shape shape = {
        desc->rank, desc->batch, desc->channels, {desc->size[0], desc->size[1], desc->size[2]}};
    CVP_TRY(cvp_check_shape(&shape, "channels", error));
    CVP_TRY(cvp_check_enum("kind", (int)desc->kind, CVP_POOL_MAX, error));
    if (desc->divisor_override < 0)
        return CVP_INVALID(error, "divisor_override is %" PRId64 "; must be at least 0",
                           desc->divisor_override);
    cvp_shape output;
    CVP_TRY(resolve_axes(desc, &shape, problem->axis, &output, error));
    CVP_TRY(cvp_describe_tensor("src", &shape, desc->type, desc->src, src, error));
    const cvp_type dst_type = desc->mixed_types ? desc->dst_type : desc->type;
    CVP_TRY(cvp_check_type("dst_type", dst_type, error));
    CVP_TRY(cvp_describe_tensor("dst", &output, dst_type, desc->dst, dst, error));
    if (desc->type == CVP_I32 || dst_type == CVP_I32)
        return CVP_DECLINE(error, "%s is int32, which is not pooled",
                           desc->type == CVP_I32 ? "type" : "dst_type");
    CVP_TRY(cvp_check_quantization(src, dst, true, error));

    problem->kind = reduction_of(desc->kind);
    problem->recodes = cvp_is_quantized(desc->type) || cvp_is_quantized(dst_type);
    problem->keeps_bytes = problem->kind == CVP_MAXIMUM && cvp_share_coding(src, dst);
    problem->batch = desc->batch;
    problem->src = src->view;
    problem->dst = dst->view;
    settle_divisor(problem, desc->divisor_override);
    merge_axes(problem);
    /* Another thread may be writing the rest of a slice's parent. */
    const bool sliced = desc->src.parent_channels > desc->channels;
    problem->src_readable = sliced ? 0 : src->view.image_stride;
    if (cvp_is_planar(&src->view))
        problem->src_readable = problem->src.channels * src->view.lane_stride;
    return CVP_OK;
}
