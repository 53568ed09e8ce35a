#include "conv/algorithms/planes.h"

#include "conv/algorithms/cost.h"
#include "conv/algorithms/prefetch.h"

/** Fills in `scratch` where it stands: a copy of a view just written would stall on its stores. */
static inline void take_scratch(cvp_view *scratch, cvp_arena *arena, int64_t images,
                                int64_t channels, const int64_t size[CVP_AXES]) {
    const ptrdiff_t pitch = cvp_odd_lines(size[2]),
                    plane = cvp_odd_lines(size[0] * size[1] * pitch);
    *scratch = (cvp_view){.channels = channels,
                          .size = {size[0], size[1], size[2]},
                          .stride = {size[1] * pitch, pitch, 1},
                          .lane_stride = plane,
                          .block_stride = CVP_BLOCK * plane,
                          .image_stride = channels * plane};
    scratch->base = cvp_take(arena, images * scratch->image_stride, sizeof(float));
}

static int64_t count_residues(const cvp_axis *width) {
    return cvp_min(width->stride, cvp_span(width, 1));
}

/** The width counts whole vectors of outputs, so that no lane is left undefined. */
static void staged_size(const cvp_axis axis[CVP_AXES], const cvp_box *box, int64_t size[CVP_AXES]) {
    cvp_footprint(axis, box->out, size);
    size[2] = cvp_blocks(box->out[2]) * CVP_BLOCK +
              cvp_ceil_div(cvp_span(&axis[2], 1), axis[2].stride) - 1;
}

void cvp_take_planes(cvp_planes *planes, cvp_arena *arena, const cvp_problem *problem,
                     const cvp_axis axis[CVP_AXES], const cvp_box *box, int64_t staged_width,
                     int64_t channels, int64_t passes) {
    int64_t size[CVP_AXES];
    staged_size(axis, &(cvp_box){1, {box->out[0], box->out[1], staged_width}}, size);
    planes->residues = count_residues(&axis[2]);
    take_scratch(&planes->staged, arena, planes->residues, problem->in_channels, size);
    take_scratch(&planes->sums, arena, 1, channels, box->out);
    planes->totals = cvp_take_carries(arena, planes->sums.image_stride, passes);
    planes->prefetch_list = cvp_take_prefetches(arena, problem);
}

void cvp_stage_planes(const cvp_job *job, const cvp_planes *planes) {
    const cvp_axis *width = &job->axis[2];
    cvp_view scratch = planes->staged;
    for (int64_t residue = 0; residue < planes->residues;
         residue++, cvp_select_image(&scratch, 1)) {
        cvp_view src = job->src;
        const cvp_range inside =
            cvp_inside(residue - width->pad, width->stride, scratch.size[2], width->in);
        cvp_select(&src, 2, residue - width->pad + inside.begin * width->stride, cvp_length(inside),
                   width->stride);
        const int64_t start[CVP_AXES] = {-job->axis[0].pad, -job->axis[1].pad, -inside.begin};
        cvp_load(job->problem->kernels, &src, start, &scratch);
    }
}

/** An interleaved tensor is transposed in whole blocks, however few channels it has. */
static double plane_cycles(const cvp_problem *problem, const cvp_view *tensor, int64_t channels,
                           int64_t stride, const int64_t size[CVP_AXES]) {
    const cvp_machine *m = problem->machine;
    double planes = (double)channels;
    if (!cvp_is_planar(tensor))
        planes = (problem->groups > 1 ? m->grouped_plane_factor : m->interleaved_plane_factor) *
                 CVP_BLOCK * (double)cvp_blocks(channels);
    else if (stride > 1)
        planes *= stride == 2 ? m->paired_gather_factor : m->gather_factor;
    const double vectors = (double)size[0] * (double)size[1] * ((double)cvp_blocks(size[2]) + 1);
    return (double)channels * m->plane +
           planes * vectors * cvp_transfer_cycles(problem, tensor, true);
}

double cvp_plane_transfer_cycles(const cvp_problem *problem, const cvp_box *box, bool stages,
                                 cvp_writer writer) {
    int64_t size[CVP_AXES];
    staged_size(problem->axis, box, size);
    const cvp_axis *width = &problem->axis[2];
    const double staging = !stages ? 0
                                   : (double)count_residues(width) *
                                         plane_cycles(problem, &problem->src, problem->in_channels,
                                                      width->stride * problem->src.stride[2], size);
    const double storing = cvp_stores_directly(problem, &problem->dst, writer)
                               ? 0
                               : plane_cycles(problem, &problem->dst, problem->out_channels,
                                              problem->dst.stride[2], box->out);
    return staging + storing;
}
