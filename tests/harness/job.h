/* Running a trial on every ISA and with every algorithm. */
#ifndef TESTS_JOB_H
#define TESTS_JOB_H

#include "harness/executor.h"
#include "harness/failure.h"
#include "harness/fixture.h"
#include "harness/random.h"

/** One plan for a fixture, with the buffers of a run. */
typedef struct job {
    const fixture *fixture;
    /** The fixture's, with an ISA and an algorithm filled in. */
    trial trial;
    cvp_conv *conv;
    cvp_pool *pool;
    buffer packed, workspace, dst;
} job;

/** Plans `j->trial`. The plans are for job_close to free. */
cvp_status job_plan(job *j, cvp_error *error);

/** Packs the fixture's weights. */
void job_pack(job *j);

/** Gives the job a destination and a workspace of its own, both full of NaN. */
void job_open_buffers(job *j);
void job_close_buffers(const job *j);

void job_close(const job *j);

/** What runs, once the weights are packed. */
const char *job_algorithm(const job *j);
bool runs_winograd(const job *j);
bool rounds_operands(const job *j);
size_t job_workspace_bytes(const job *j, int workers);
cvp_conv_args job_args(const job *j);

/** Runs a convolution or a pooling plan; pooling ignores the members that it does not have. */
cvp_status job_call(const job *j, const cvp_conv_args *args, const cvp_executor *executor,
                    cvp_error *error);

/** Runs on the trial's workers, and fails on an error. */
void job_run(const job *j);

/** Fails unless the destination holds the right result and no more. Blanks it for another run. */
void job_verify(const job *j);

void run_and_verify(job *j);

/**
 * Calls `visit` with a job that is ready to run, for each ISA present and for the planner's choice
 * and each algorithm and kind of operands that apply, unless the trial names them. Returns how many
 * there were.
 */
int for_each_job(const fixture *f, const trial *t, void (*visit)(job *));

/** Likewise, on a fixture of its own. Fails if nothing applies. */
void sweep(trial t, void (*visit)(job *));

static inline void check(trial t) { sweep(t, run_and_verify); }

/** Fails unless each algorithm has been forced and has run `least` times on each ISA in this
 * process. That leaves out lanewise, which few CPUs and layers have. */
void require_every_algorithm_ran(int least);

#endif
