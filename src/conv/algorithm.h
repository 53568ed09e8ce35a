/*
 * What a convolution algorithm sees and provides. It only ever computes forward convolutions: the
 * operator rewrites the others, and loops over groups unless told not to.
 */
#ifndef CVP_CONV_ALGORITHM_H
#define CVP_CONV_ALGORITHM_H

#include "base/arena.h"
#include "base/geometry.h"
#include "cpu/machine.h"
#include "layout/transfer.h"
#include "schedule/grid.h"

/** The convolution to plan for; if it has phases, the one with the most taps and outputs. */
typedef struct cvp_problem {
    const cvp_kernels *kernels;
    const cvp_gemm *gemm;
    const cvp_machine *machine;
    cvp_axis axis[CVP_AXES];
    int64_t batch, groups;
    /** Of one group. */
    int64_t in_channels, out_channels;
    /** Of the whole tensors, without data; in a transposed one, `dst` is the first phase. */
    cvp_view src, dst;
    /** What the epilogue has. */
    bool curve, residual, requantizes;
    /** The cycles that a byte of transformed weights counts for, in choosing among recipes. */
    double weight_price;
    /** The relative L2 error that a scaled product may add. */
    double tolerance;
    /** In an integer layer: the largest magnitude of an input and of a weight, less their zero
     * points; and of a sum, if the weights are no larger than evenly spread ones. */
    double largest_input, largest_weight, likely_sum;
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
    /** For narrow operands, as in cvp_operand_format. */
    int run_channels;
    /** Winograd: F(outputs, taps) on each axis; an axis with 1 output is direct. */
    int outputs[CVP_AXES], taps[CVP_AXES];
} cvp_recipe;

/** Sixteen output channels of weights: tap (d, h, w) of channel c is the block at `data` + ... */
typedef struct cvp_filter {
    const float *data;
    int64_t in_channels, taps[CVP_AXES];
    ptrdiff_t channel_stride, tap_stride[CVP_AXES];
    /** For a scaled product, as in the job; or NULL. */
    const float *balance;
} cvp_filter;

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
    const char *weights;
    /** A bound on the sum of magnitudes of one output's weights. */
    float weight_norm;
    /** For a scaled product: what each input channel is multiplied by, and its weights divided by,
     * so that channels of different scale share the bits. */
    const float *balance;
    /** From `dst`'s first channel on. */
    cvp_epilogue epilogue;
} cvp_job;

/** How several workers can take one job together, where cutting it into boxes would repeat work. */
typedef struct cvp_teamwork {
    /** The scratch of all of them; it does not shrink as they grow in number. */
    int64_t (*scratch_bytes)(const cvp_problem *problem, const cvp_recipe *recipe, int64_t workers);
    /** What one worker alone needs for a box of `split`, which may be finer than scheduled. */
    int64_t (*box_bytes)(const cvp_problem *problem, const cvp_recipe *recipe,
                         const cvp_split split[CVP_GRID_AXES]);
    /** The cycles until the last ends one whole job, which alone would take `cycles`. */
    double (*makespan)(const cvp_problem *problem, const cvp_recipe *recipe, double cycles,
                       int64_t workers);
    /** Gives the bits that `run` gives. The team's scratch is in one piece. */
    void (*run)(const cvp_job *job, const cvp_team *team);
} cvp_teamwork;

typedef struct cvp_algorithm {
    const char *name;
    /** Whether its weights and jobs cover all groups, with channels counted across them. */
    bool spans_groups;
    /** Whether it mixes the inputs of several windows, which hand-made filters cannot bear. */
    bool transforms;
    /** Whether it multiplies through the problem's product. The others take only float32. */
    bool uses_gemm;
    /** Whether it makes up for the zero point of bytes itself. For the others, the bias does. */
    bool compensates;
    /**
     * Picks its best recipe and estimates the cycles for one image and one phase of what its
     * weights cover. INFINITY means that it does not apply. A recipe must run at any batch and
     * size.
     */
    double (*choose)(const cvp_problem *problem, cvp_recipe *recipe);
    /** Sets the box of one task, in outputs, images and channels, and the scratch for it. */
    void (*schedule)(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid);
    /** The size of one phase's weights, for one group or all as `spans_groups` says. */
    int64_t (*packed_bytes)(const cvp_problem *problem, const cvp_recipe *recipe);
    /**
     * Writes output block `block` of them. They start as zeros, and the blocks come in order.
     * `scratch` holds CVP_AXES copies of the filter.
     */
    void (*pack)(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                 int64_t block, void *packed, float *scratch);
    void (*run)(const cvp_job *job, void *scratch);
    /** For one that transforms: by how much its integer sums exceed the results. */
    int64_t (*sum_factor)(const cvp_recipe *recipe);
    /** May be NULL. */
    const cvp_teamwork *teamwork;
    /** Writes the name of its tile or microtile, such as "6x64". */
    void (*describe)(const cvp_problem *problem, const cvp_recipe *recipe, char *text, size_t size);
} cvp_algorithm;

static inline int64_t cvp_tap_count(const cvp_axis axis[CVP_AXES]) {
    return axis[0].taps * axis[1].taps * axis[2].taps;
}

static inline double cvp_output_pixels(const cvp_problem *p) {
    return (double)p->axis[0].out * (double)p->axis[1].out * (double)p->axis[2].out;
}

/** Narrows a job to up to `count` of its channels, from `first` on. */
static inline void cvp_job_select(cvp_job *job, int64_t first, int64_t count) {
    cvp_select_channels(&job->dst, first, count);
    job->first_channel += first;
    cvp_skip_channels(&job->epilogue, first);
}

/** Narrows an axis of the job to `range` of its outputs; false if that leaves none. */
static inline bool cvp_crop_axis(cvp_job *job, int a, cvp_range range) {
    cvp_axis *axis = &job->axis[a];
    axis->out = cvp_min(range.end, axis->out) - range.begin;
    axis->pad -= range.begin * axis->stride;
    cvp_select(&job->dst, a, range.begin, axis->out, 1);
    return axis->out > 0;
}

/** Narrows a job's source to the inputs that its windows span. */
static inline void cvp_crop_source(cvp_job *job) {
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_axis *axis = &job->axis[a];
        const int64_t first = cvp_clamp(-axis->pad, 0, axis->in);
        axis->in = cvp_clamp(cvp_span(axis, axis->out) - axis->pad, first, axis->in) - first;
        axis->pad += first;
        cvp_select(&job->src, a, first, axis->in, 1);
    }
}

/** Fills `staged` from `src` with the inputs of the job's first windows, zero padded. */
static inline void cvp_stage(const cvp_job *job, const cvp_view *src, const cvp_view *staged) {
    const int64_t start[CVP_AXES] = {-job->axis[0].pad, -job->axis[1].pad, -job->axis[2].pad};
    cvp_load(job->problem->kernels, src, start, staged);
}

#endif
