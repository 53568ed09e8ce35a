#include "schedule/grid.h"

cvp_split cvp_split_by(int64_t size, int64_t unit, int64_t most) {
    const int64_t units = cvp_ceil_div(size, unit);
    const int64_t parts = most >= size ? 1 : cvp_ceil_div(units, cvp_max(most / unit, 1));
    return (cvp_split){size, unit, units, parts};
}

static int64_t scratch_stride(const cvp_grid *grid) {
    return cvp_round_up(grid->scratch_bytes, CVP_CACHE_LINE);
}

int64_t cvp_grid_workspace_bytes(const cvp_grid *grid, int workers) {
    if (grid->scratch_bytes == 0 || grid->split[CVP_GRID_IMAGE].size == 0)
        return 0;
    return cvp_times(scratch_stride(grid), cvp_max(workers, 1)) + CVP_CACHE_LINE;
}

cvp_team cvp_grid_team(const cvp_grid *grid, const cvp_machine *machine, void *workspace,
                       const cvp_executor *executor) {
    cvp_team team = {executor, 1, grid->scratch_bytes ? cvp_aligned(workspace) : nullptr,
                     scratch_stride(grid)};
    if (executor) {
        const double useful = grid->cycles / (double)machine->worker_cycles;
        team.workers = useful < executor->workers ? cvp_max((int64_t)useful, 1) : executor->workers;
    }
    return team;
}

typedef struct boxes {
    const cvp_split *split;
    cvp_grid_task *task;
    const void *context;
} boxes;

static void run_box(const void *context, int64_t index, void *scratch) {
    const boxes *b = context;
    cvp_range box[CVP_GRID_AXES];
    for (int a = CVP_GRID_AXES - 1; a >= 0; a--) {
        const cvp_split *split = &b->split[a];
        box[a] = (cvp_range){0, split->size};
        if (split->parts == 1)
            continue;
        box[a] = cvp_split_part(split, index % split->parts);
        index /= split->parts;
    }
    b->task(b->context, box, scratch);
}

void cvp_run_boxes(const cvp_team *team, const cvp_split split[CVP_GRID_AXES], cvp_grid_task *task,
                   const void *context) {
    cvp_share_tasks(team, cvp_count_tasks(split), run_box, &(boxes){split, task, context});
}

void cvp_grid_run(const cvp_grid *grid, const cvp_machine *machine, cvp_grid_task *task,
                  const void *context, void *workspace, const cvp_executor *executor) {
    const cvp_team team = cvp_grid_team(grid, machine, workspace, executor);
    cvp_split split[CVP_GRID_AXES];
    cvp_balance(grid, team.workers, split);
    cvp_run_boxes(&team, split, task, context);
}
