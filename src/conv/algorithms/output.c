#include "conv/algorithms/output.h"

#include <string.h>

bool cvp_stores_directly(const cvp_problem *problem, const cvp_view *dst, cvp_writer writer) {
    const bool adjacent =
        writer.planar ? cvp_is_planar(dst) && dst->stride[2] == 1 : cvp_has_whole_blocks(dst);
    const bool whole = (writer.planar ? dst->size[2] : dst->channels) % CVP_BLOCK == 0;
    if (problem->curve || !adjacent || writer.passes > CVP_PASSES_PER_CARRY)
        return false;
    if (problem->requantizes)
        return writer.requantizes && !writer.only_floats;
    if (!cvp_traits(dst->type).holds_sums)
        return (whole || writer.any_partial) && writer.passes == 1 && !writer.only_floats;
    /* Here a residual joins the first pass, but from scratch the last. So where that would matter,
     * the choice must not depend on the box. */
    const bool order_matters = writer.planar && writer.passes > 1 && problem->residual;
    return writer.partial || (whole && !order_matters);
}

cvp_output cvp_open_output(const cvp_job *job, cvp_writer writer, const cvp_view *sums,
                           double *totals) {
    cvp_output output = {job, cvp_stores_directly(job->problem, &job->dst, writer), sums,
                         writer.passes,
                         .sink = {sums->base, sums->type, .epilogue.bias = job->epilogue.bias}};
    output.totals = totals;
    if (output.direct) {
        output.target = &job->dst;
        output.sink = cvp_job_sink(job);
    } else if (writer.passes > CVP_PASSES_PER_CARRY) {
        /* Carries take the gaps between the sums along. */
        memset(sums->base, 0, (size_t)sums->image_stride * sizeof(float));
    }
    return output;
}

cvp_sink cvp_output_sink(const cvp_output *output, int64_t first, int64_t pass) {
    const cvp_view *target = output->target;
    const bool last = pass == output->passes - 1;
    if (cvp_carries_before(pass, last))
        cvp_carry(output->totals, target->base, target->image_stride, pass == CVP_PASSES_PER_CARRY,
                  last);
    const cvp_sink sink =
        cvp_sink_at(&output->sink, first, output->direct ? cvp_channel_offset(target, first) : 0);
    return cvp_sink_for_pass(&sink, pass == 0, last);
}

void cvp_job_store(const cvp_job *job, int64_t image, const cvp_view *sums) {
    cvp_view dst = job->dst;
    cvp_select_image(&dst, image);
    cvp_store(job->problem->kernels, sums, &dst, &job->epilogue);
}

void cvp_close_channels(const cvp_output *output, int64_t first, int64_t count) {
    if (output->direct)
        return;
    const cvp_job *job = output->job;
    cvp_view dst = job->dst, sums = *output->target;
    cvp_epilogue rest = job->epilogue;
    rest.bias = nullptr;
    cvp_skip_channels(&rest, first);
    cvp_select_channels(&dst, first, count);
    for (int64_t image = 0; image < job->images; image++) {
        cvp_store(job->problem->kernels, &sums, &dst, &rest);
        cvp_select_image(&sums, 1);
        cvp_select_image(&dst, 1);
    }
}
