/* The public pooling API. */
#include "base/buffers.h"
#include "base/error.h"
#include "cpu/dispatch.h"
#include "layout/quantization.h"
#include "pool/descriptor.h"
#include "pool/methods/methods.h"
#include "pool/planner.h"

#include <stdlib.h>

struct cvp_pool {
    cvp_tensor src, dst;
    cvp_pool_plan plan;
};

cvp_pool_desc cvp_pool_defaults(int rank, cvp_pool_kind kind) {
    return (cvp_pool_desc){.rank = rank,
                           .kind = kind,
                           .batch = 1,
                           .window = cvp_unit_window(),
                           .adaptive_size = {1, 1, 1}};
}

cvp_status cvp_pool_infer_shape(const cvp_pool_desc *desc, cvp_shape *shape, cvp_error *error) {
    CVP_REQUIRE(shape, error);
    cvp_tensor src, dst;
    cvp_pool_problem problem;
    CVP_TRY(cvp_describe_pool(desc, &src, &dst, &problem, error));
    *shape = dst.shape;
    return CVP_OK;
}

static cvp_status plan(const cvp_pool_desc *desc, cvp_pool *pool, cvp_error *error) {
    cvp_pool_problem problem;
    CVP_TRY(cvp_describe_pool(desc, &pool->src, &pool->dst, &problem, error));
    CVP_TRY(cvp_select_kernels(desc->isa, &problem.kernels, error));
    problem.machine = cvp_machine_for(problem.kernels);
    cvp_plan_pool(&problem, &pool->plan);
    return CVP_OK;
}

cvp_status cvp_pool_create(const cvp_pool_desc *desc, cvp_pool **pool, cvp_error *error) {
    CVP_REQUIRE(pool, error);
    cvp_pool planned;
    CVP_TRY(plan(desc, &planned, error));
    cvp_pool *copy = malloc(sizeof *copy);
    if (!copy)
        return CVP_NO_MEMORY(error, "the plan");
    *copy = planned;
    *pool = copy;
    return CVP_OK;
}

void cvp_pool_destroy(cvp_pool *pool) { free(pool); }

cvp_shape cvp_pool_output_shape(const cvp_pool *pool) { return pool->dst.shape; }

size_t cvp_pool_workspace_bytes(const cvp_pool *pool, int workers) {
    return cvp_as_size(cvp_grid_workspace_bytes(&pool->plan.grid, workers) +
                       cvp_partials_bytes(&pool->plan));
}

cvp_isa cvp_pool_isa(const cvp_pool *pool) { return pool->plan.problem.kernels->isa; }

const char *cvp_pool_algorithm(const cvp_pool *pool) {
    const cvp_pool_plan *p = &pool->plan;
    for (int i = 0; i < p->passes; i++)
        if (p->pass[i].scans)
            return "scan";
    if (p->piecewise)
        return "piecewise";
    return p->passes > 1 ? "separable" : "direct";
}

cvp_status cvp_pool_run(const cvp_pool *pool, const cvp_pool_args *args,
                        const cvp_executor *executor, cvp_error *error) {
    CVP_REQUIRE(pool, error);
    CVP_REQUIRE(args, error);
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    const cvp_buffer buffers[] = {
        {"dst", args->dst, pool->dst.bytes, args->dst_bytes, cvp_type_bytes(pool->dst.view.type),
         .written = true},
        {"src", args->src, pool->src.bytes, args->src_bytes, cvp_type_bytes(pool->src.view.type),
         .may_be_first = cvp_disjoint_slices(&pool->src, &pool->dst)},
        {"workspace", args->workspace, cvp_pool_workspace_bytes(pool, workers),
         args->workspace_bytes, 1, .written = true}};
    CVP_TRY(cvp_check_buffers(buffers, sizeof buffers / sizeof *buffers, error));

    const cvp_pool_plan *p = &pool->plan;
    const int64_t shared = cvp_partials_bytes(p);
    double *partials = (double *)cvp_aligned(args->workspace);
    void *scratch = shared ? (char *)partials + shared : args->workspace;
    cvp_recoding recoding;
    const cvp_pool_call call = {p, args->src, args->dst, partials,
                                p->problem.recodes ? cvp_recode(&pool->src, &pool->dst, &recoding)
                                                   : nullptr};
    cvp_grid_run(&p->grid, p->problem.machine, p->piecewise ? cvp_pool_piecewise : cvp_pool_passes,
                 &call, scratch, executor);
    if (shared) {
        cvp_range all[CVP_GRID_AXES];
        for (int a = 0; a < CVP_GRID_AXES; a++)
            all[a] = (cvp_range){0, p->grid.split[a].size};
        cvp_join_partials(&call, all, scratch);
    }
    return CVP_OK;
}

cvp_status cvp_pool_compute(const cvp_pool_desc *desc, const void *src, void *dst,
                            const cvp_executor *executor, cvp_error *error) {
    cvp_pool pool;
    int workers;
    CVP_TRY(plan(desc, &pool, error));
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    const size_t bytes = cvp_pool_workspace_bytes(&pool, workers);
    const cvp_pool_args args = {src, dst, .workspace = bytes ? malloc(bytes) : nullptr};
    if (bytes && !args.workspace)
        return CVP_NO_MEMORY(error, "the workspace");
    const cvp_status status = cvp_pool_run(&pool, &args, executor, error);
    free(args.workspace);
    return status;
}
