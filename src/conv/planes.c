#include "conv/planes.h"

#include "conv/cost.h"
#include "conv/errands.h"

static cvp_view take_tile(cvp_arena *arena, int64_t images, int64_t channels,
                          const int64_t size[CVP_AXES]) {
    cvp_view tile = cvp_planar_tile(NULL, channels, size, cvp_odd_lines(size[2]));
    tile.lane_stride = cvp_odd_lines(tile.lane_stride);
    tile.block_stride = CVP_BLOCK * tile.lane_stride;
    tile.image_stride = channels * tile.lane_stride;
    tile.base = cvp_take(arena, images * tile.image_stride, sizeof(float));
    return tile;
}

static int64_t count_combs(const cvp_axis *width) {
    return cvp_min(width->stride, cvp_span(width, 1));
}

/** The width counts whole vectors of outputs, so that no lane is left undefined. */
static void staged_size(const cvp_axis axis[CVP_AXES], const cvp_box *box, int64_t size[CVP_AXES]) {
    cvp_footprint(axis, box->out, size);
    size[2] = cvp_blocks(box->out[2]) * CVP_BLOCK +
              cvp_ceil_div(cvp_span(&axis[2], 1), axis[2].stride) - 1;
}

cvp_planes cvp_take_planes(cvp_arena *arena, const cvp_problem *problem,
                           const cvp_axis axis[CVP_AXES], const cvp_box *box, int64_t channels) {
    int64_t size[CVP_AXES];
    staged_size(axis, box, size);
    cvp_planes planes;
    planes.combs = count_combs(&axis[2]);
    planes.staged = take_tile(arena, planes.combs, problem->in_channels, size);
    planes.sums = take_tile(arena, 1, channels, box->out);
    planes.errand_list = cvp_take_errands(arena);
    return planes;
}

void cvp_stage_planes(const cvp_job *job, const cvp_planes *planes) {
    const cvp_axis *width = &job->axis[2];
    cvp_view tile = planes->staged;
    for (int64_t comb = 0; comb < planes->combs; comb++, cvp_select_image(&tile, 1)) {
        cvp_view src = job->src;
        const cvp_range inside =
            cvp_inside(comb - width->pad, width->stride, tile.size[2], width->in);
        cvp_select(&src, 2, comb - width->pad + inside.begin * width->stride, cvp_length(inside),
                   width->stride);
        const int64_t start[CVP_AXES] = {-job->axis[0].pad, -job->axis[1].pad, -inside.begin};
        cvp_load(job->problem->kernels, &src, start, &tile);
    }
}

/** An interleaved tensor is transposed in whole blocks, however few channels it has. */
static double plane_cycles(const cvp_problem *problem, const cvp_view *tensor, int64_t channels,
                           int64_t stride, const int64_t size[CVP_AXES]) {
    const double planes =
        cvp_is_planar(tensor) ? (double)channels : 1.5 * CVP_BLOCK * (double)cvp_blocks(channels);
    const double gathering = cvp_is_planar(tensor) && stride > 1 ? (stride == 2 ? 1.5 : 6) : 1;
    const double per_plane = 60,
                 vectors = (double)size[0] * (double)size[1] * ((double)cvp_blocks(size[2]) + 1);
    return (double)channels * per_plane +
           planes * vectors * gathering * cvp_transfer_cycles(problem, tensor, true);
}

double cvp_plane_transfer_cycles(const cvp_problem *problem, const cvp_box *box, bool sinks) {
    int64_t size[CVP_AXES];
    staged_size(problem->axis, box, size);
    const cvp_axis *width = &problem->axis[2];
    return (double)count_combs(width) * plane_cycles(problem, &problem->src, problem->in_channels,
                                                     width->stride * problem->src.stride[2], size) +
           (sinks ? 0
                  : plane_cycles(problem, &problem->dst, problem->out_channels,
                                 problem->dst.stride[2], box->out));
}
