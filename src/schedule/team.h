/* Sharing numbered tasks among an executor's workers. */
#ifndef CVP_SCHEDULE_TEAM_H
#define CVP_SCHEDULE_TEAM_H

#include "base/sizes.h"

#include <convpool/executor.h>

typedef struct cvp_team {
    /** May be NULL if there is one worker. */
    const cvp_executor *executor;
    int64_t workers;
    /** Worker i has the scratch at `scratch + i * scratch_stride`. */
    char *scratch;
    int64_t scratch_stride;
} cvp_team;

typedef void cvp_team_task(const void *context, int64_t index, void *scratch);

/** Runs each of `tasks` once, in one parallel_for. */
void cvp_share_tasks(const cvp_team *team, int64_t tasks, cvp_team_task *task, const void *context);

/** Checks an executor, which may be NULL, and gives its worker count. */
cvp_status cvp_check_executor(const cvp_executor *executor, int *workers, cvp_error *error);

/** The first cache line of a workspace, which has a spare one for this. */
static inline char *cvp_aligned(void *workspace) {
    return (char *)((uintptr_t)workspace + -(uintptr_t)workspace % CVP_CACHE_LINE);
}

#endif
