/* How a method uses several workers: each on boxes of its own, or all together on each job. */
#include "conv/method.h"

static const cvp_teamwork *teamwork_of(const cvp_method *method, int64_t workers) {
    const bool possible = workers > 1 && !method->posed.rewrite.overlap_adds &&
                          !method->posed.bordered && method->posed.problem.batch > 0;
    return possible ? method->algorithm->teamwork : nullptr;
}

/** Past this, a team shares its scratch. */
static int64_t most_scratch(const cvp_machine *m, int64_t workers) {
    return cvp_max(m->team_scratch_bytes, workers * m->least_scratch_bytes);
}

size_t cvp_method_workspace_bytes(const cvp_method *method, int workers) {
    const cvp_problem *problem = &method->posed.problem;
    const cvp_teamwork *teamwork = teamwork_of(method, workers);
    const int64_t apart = cvp_grid_workspace_bytes(&method->grid, workers);
    if (!teamwork)
        return cvp_as_size(apart);
    const int64_t together =
        teamwork->scratch_bytes(problem, &method->recipe, workers) + CVP_CACHE_LINE;
    return cvp_as_size(cvp_max(cvp_min(apart, most_scratch(problem->machine, workers)), together));
}

bool cvp_works_as_team(const cvp_method *method, cvp_team *team, cvp_split split[CVP_GRID_AXES]) {
    const cvp_problem *problem = &method->posed.problem;
    const cvp_grid *grid = &method->grid;
    const int64_t workers = team->workers,
                  room = (most_scratch(problem->machine, workers) - CVP_CACHE_LINE) / workers;
    const cvp_teamwork *teamwork = teamwork_of(method, workers);
    const double apart = cvp_balance(grid, workers, split);
    if (!teamwork)
        return false;
    if (team->scratch_stride > room)
        team->scratch_stride = teamwork->box_bytes(problem, &method->recipe, split);
    if (team->scratch_stride <= room &&
        apart <= method->jobs * teamwork->makespan(problem, &method->recipe,
                                                   grid->cycles / method->jobs, workers))
        return false;
    for (int a = 0; a < CVP_GRID_AXES; a++)
        split[a].parts = a == CVP_GRID_GROUP ? split[a].size : 1;
    return true;
}
