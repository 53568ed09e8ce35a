/*
 * What a convolution algorithm sees and provides. It only ever computes forward convolutions: the
 * operator rewrites a transposed one into phases, and loops over groups unless told not to.
 */
#ifndef CVP_CONV_ALGORITHM_H
#define CVP_CONV_ALGORITHM_H

#include "core/arena.h"
#include "core/geometry.h"
#include "core/grid.h"
#include "layout/transfer.h"

/** The convolution to plan for; if it has phases, the one with the most taps and outputs. */
typedef struct cvp_problem {
    const cvp_kernels *kernels;
    cvp_axis axis[CVP_AXES];
    int64_t batch, groups;
    /** Of one group. */
    int64_t in_channels, out_channels;
    /** Of the whole tensors, without data; in a transposed one, `dst` is the first phase. */
    cvp_view src, dst;
    /** Whether the activation is one that a cvp_sink can apply. */
    bool only_clamps;
    bool residual;
    /** Per axis: whether some phases have fewer taps. */
    bool uneven[CVP_AXES];
    /** Per axis: the Winograd tile asked for, or 0. */
    int forced_tile[CVP_AXES];
} cvp_problem;

/** Every choice that the packed weights depend on. It stays valid at any batch and size. */
typedef struct cvp_recipe {
    /** Whether the source is staged as planes of one channel rather than as blocks. */
    int planar;
    /** The output channels in a panel of weights. */
    int panel;
    /** Winograd: F(outputs, taps) on each axis; an axis with 1 output is direct. */
    int outputs[CVP_AXES], taps[CVP_AXES];

} cvp_recipe;

/** Sixteen output channels of weights: tap (d, h, w) of channel c is the block at `data` + ... */
typedef struct cvp_filter {
    const float *data;
    int64_t in_channels, taps[CVP_AXES];
    ptrdiff_t channel_stride, tap_stride[CVP_AXES];
} cvp_filter;

/** Copies `floats` lanes of each tap, in the order channel, depth, height, width. */
void cvp_copy_taps(const cvp_filter *filter, int64_t floats, float *to);

/** A box of outputs to compute. */
typedef struct cvp_job {
    const cvp_problem *problem;
    const cvp_recipe *recipe;
    /** Output 0 is the box's first, so `pad` is negative in a box that starts inside the source. */
    cvp_axis axis[CVP_AXES];
    int64_t images;
    /** The first image: all of the source that the weights apply to, and the box's destination. */
    cvp_view src, dst;
    /** Where `dst`'s channels start among those of `weights`; a multiple of the grid's unit. */
    int64_t first_channel;
    const float *weights;
    /** A bound on the sum of magnitudes of one output's weights. */
    float weight_norm;
    cvp_epilogue epilogue;
} cvp_job;

typedef struct cvp_algorithm {
    const char *name;
    /** Whether its weights and jobs cover all groups, with channels counted across them. */
    bool spans_groups;
    /**
     * Picks its best recipe and estimates the cycles for one image and one phase of what its
     * weights cover. INFINITY means that it does not apply. A recipe must run at any batch and
     * size.
     */
    double (*choose)(const cvp_problem *problem, cvp_recipe *recipe);
    /** Sets the box of one task, in outputs, images and channels, and the scratch for it. */
    void (*schedule)(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid);
    /** The floats in one phase's weights, for one group or all as `spans_groups` says. */
    int64_t (*packed_floats)(const cvp_problem *problem, const cvp_recipe *recipe);
    /** Writes output block `block` of them. `scratch` holds CVP_AXES copies of the filter. */
    void (*pack)(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, float *packed, float *scratch);
    void (*run)(const cvp_job *job, void *scratch);
    /** Writes the tile's name, such as "6x64". */
    void (*describe)(const cvp_problem *problem, const cvp_recipe *recipe, char *text, size_t size);
} cvp_algorithm;

extern const cvp_algorithm cvp_direct, cvp_tapwise, cvp_winograd, cvp_depthwise, cvp_planar,
    cvp_stencil;

static inline int64_t cvp_tap_count(const cvp_axis axis[CVP_AXES]) {
    return axis[0].taps * axis[1].taps * axis[2].taps;
}

/** Whether an output meets the error bound if its sum is never restarted. */
static inline bool cvp_fits_one_sum(const cvp_problem *problem) {
    return problem->in_channels * cvp_tap_count(problem->axis) <= 1 << 15;
}

/** Whether a cvp_sink can do the epilogue, for sums that are `simple`: whole blocks in one pass. */
static inline bool cvp_can_sink(const cvp_problem *problem, bool simple) {
    return problem->only_clamps && (problem->dst.type == CVP_F32 || (simple && !problem->residual));
}

/** Whether blocks of channels can go from registers to this destination. */
static inline bool cvp_sinks_blocks(const cvp_problem *problem, const cvp_view *dst, bool simple) {
    return cvp_can_sink(problem, simple) && cvp_has_whole_blocks(dst);
}

/** The sink for the channels from `first` on, whose data is `at` elements further. */
static inline cvp_sink cvp_sink_at(const cvp_sink *sink, int64_t first, ptrdiff_t at) {
    cvp_sink moved = *sink;
    moved.data = (char *)sink->data + at * (sink->half ? 2 : 4);
    moved.addend = sink->addend ? sink->addend + at : NULL;
    moved.bias = sink->bias ? sink->bias + first : NULL;
    return moved;
}

/** The job's destination and epilogue, for microkernels that store by themselves. */
static inline cvp_sink cvp_job_sink(const cvp_job *job) {
    const cvp_epilogue *e = &job->epilogue;
    const cvp_sink whole = {
        job->dst.base,           e->residual,       e->bias,
        e->activation.min,       e->activation.max, e->activation.kind != CVP_IDENTITY,
        job->dst.type == CVP_F16};
    return cvp_sink_at(&whole, 0, job->dst.offset);
}

/** Narrows a job to up to `count` of its channels, from `first` on. */
static inline void cvp_job_select(cvp_job *job, int64_t first, int64_t count) {
    cvp_select_channels(&job->dst, first, count);
    job->first_channel += first;
    job->epilogue.bias += first;
}

/** Fills `tile` from `src` with the inputs of the job's first windows, zero padded. */
static inline void cvp_stage(const cvp_job *job, const cvp_view *src, const cvp_view *tile) {
    const int64_t start[CVP_AXES] = {-job->axis[0].pad, -job->axis[1].pad, -job->axis[2].pad};
    cvp_load(job->problem->kernels, src, start, tile);
}

/** Sends one image of finished sums through the epilogue to the job's destination. */
static inline void cvp_job_store(const cvp_job *job, int64_t image, const cvp_view *sums) {
    cvp_view dst = job->dst;
    cvp_select_image(&dst, image);
    cvp_store(job->problem->kernels, sums, &dst, &job->epilogue);
}

/** The same for all of the job's images. */
static inline void cvp_job_store_all(const cvp_job *job, cvp_view sums) {
    for (int64_t image = 0; image < job->images; image++, cvp_select_image(&sums, 1))
        cvp_job_store(job, image, &sums);
}

#endif
