/*
 * How a job's sums reach its destination: straight from a kernel's registers where that can do the
 * whole epilogue, and otherwise through scratch and the store kernels. The bits are the same.
 */
#ifndef CVP_CONV_OUTPUT_H
#define CVP_CONV_OUTPUT_H

#include "base/sums.h"
#include "conv/algorithm.h"

/** How an algorithm's kernel writes. */
typedef struct cvp_writer {
    /** Whether its lanes are pixels rather than channels. */
    bool planar;
    /** Whether it can end inside a block: in float32, and in any type. */
    bool partial, any_partial;
    /** Whether it takes float32 only, as when it reads back its own sums. */
    bool only_floats;
    /** Whether it can requantize. */
    bool requantizes;
    /** The calls that add to each sum. */
    int64_t passes;
} cvp_writer;

bool cvp_stores_directly(const cvp_problem *problem, const cvp_view *dst, cvp_writer writer);

typedef struct cvp_output {
    const cvp_job *job;
    bool direct;
    /** The job's destination if `direct`, and otherwise the scratch. */
    const cvp_view *target;
    int64_t passes;
    double *totals;
    /** For the target's channel 0. */
    cvp_sink sink;
} cvp_output;

/** Room for the carries of `floats` sums, if there are any. */
static inline double *cvp_take_carries(cvp_arena *arena, int64_t floats, int64_t passes) {
    return cvp_take(arena, passes > CVP_PASSES_PER_CARRY ? floats : 0, sizeof(double));
}

/** `sums` has the job's box and some channels; `totals` is for one `image_stride` of it. */
cvp_output cvp_open_output(const cvp_job *job, cvp_writer writer, const cvp_view *sums,
                           double *totals);

/** The sink for pass `pass` over the job's channels from `first` on, which starts a block. */
cvp_sink cvp_output_sink(const cvp_output *output, int64_t first, int64_t pass);

/** Delivers up to `count` of those channels after their last pass. */
void cvp_close_channels(const cvp_output *output, int64_t first, int64_t count);

/** Sends one image of sums that have no bias yet through the epilogue to the job's destination. */
void cvp_job_store(const cvp_job *job, int64_t image, const cvp_view *sums);

static inline cvp_sink cvp_job_sink(const cvp_job *job) {
    return cvp_sink_at(&(cvp_sink){job->dst.base, job->dst.type, job->epilogue}, 0,
                       job->dst.offset);
}

#endif
