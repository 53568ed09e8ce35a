/* The third step: transform the products back, repair them if need be, and store them. */
#include "conv/algorithms/output.h"
#include "conv/algorithms/winograd/engine.h"

/** Transforms `channels` channels, from block `block` on, into sums; gives their view. */
static cvp_view make_sums(const cvp_guard *guard, const cvp_stack *stack, int64_t block,
                          int64_t channels, const cvp_engine_scratch *scratch) {
    const cvp_view sums = cvp_blocked_scratch(scratch->sums, channels, guard->job->dst.size);
    const cvp_stack rest = cvp_stack_from(stack, 0, block);
    cvp_transform_outputs(guard->job, guard->nest, &rest, &sums, &(cvp_sink){.data = sums.base},
                          scratch->work);
    return sums;
}

void cvp_write_outputs(const cvp_guard *guard, bool flawed, int64_t image, cvp_stack stack,
                       const cvp_engine_scratch *scratch) {
    const cvp_job *job = guard->job;
    if (flawed) {
        stack.wanted = guard->wanted;
        const cvp_view sums = make_sums(guard, &stack, 0, job->dst.channels, scratch);
        cvp_repair(guard, image, &sums);
        cvp_job_store(job, image, &sums);
        return;
    }
    cvp_job whole = *job;
    cvp_job_select(&whole, 0, job->dst.channels / CVP_BLOCK * CVP_BLOCK);
    const bool direct = whole.dst.channels &&
                        cvp_stores_directly(job->problem, &whole.dst, (cvp_writer){.passes = 1});
    if (direct) {
        cvp_select_image(&whole.dst, image);
        const cvp_sink sink = cvp_job_sink(&whole);
        cvp_transform_outputs(job, guard->nest, &stack, &whole.dst, &sink, scratch->work);
    }
    for (int64_t block = direct ? cvp_blocks(whole.dst.channels) : 0;
         block < cvp_blocks(job->dst.channels); block++) {
        cvp_job part = *job;
        cvp_job_select(&part, block * CVP_BLOCK, CVP_BLOCK);
        const cvp_view sums = make_sums(guard, &stack, block, part.dst.channels, scratch);
        cvp_job_store(&part, image, &sums);
    }
}
