/* Making, asking and freeing a graph's plan. */
#include "graph/plan.h"

#include <stdlib.h>

static cvp_status fill(cvp_draft *d, const cvp_shape *shapes, cvp_error *error) {
    if (!d->vertices || !d->shapes || !d->readers || !d->reader)
        return CVP_NO_MEMORY(error, "the plan");
    CVP_TRY(cvp_infer_shapes(d->plan->graph, shapes, d->shapes, error));
    if (!cvp_simplify(d) || !cvp_lower(d))
        return CVP_NO_MEMORY(error, "the plan");
    CVP_TRY(cvp_place(d->plan, error));
    CVP_TRY(cvp_plan_layers(d, error));
    if (!cvp_form_passes(d->plan) || !cvp_lay_out_arena(d->plan))
        return CVP_NO_MEMORY(error, "the plan");
    return cvp_check_addressable("workspace", d->plan->arena_bytes, error);
}

cvp_status cvp_graph_plan_create(cvp_graph *graph, const cvp_shape *shapes, cvp_graph_plan **plan,
                                 cvp_error *error) {
    CVP_REQUIRE(graph, error);
    CVP_REQUIRE(shapes, error);
    CVP_REQUIRE(plan, error);
    if (graph->outputs == 0)
        return CVP_INVALID(error, "graph has no output");
    cvp_graph_plan *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return CVP_NO_MEMORY(error, "the plan");
    fresh->graph = graph;
    cvp_heap heap = {};
    cvp_draft draft = {
        fresh,
        cvp_heap_copy(&heap, graph->vertices, graph->count, 0, sizeof *draft.vertices),
        cvp_heap_take(&heap, graph->count, sizeof *draft.shapes),
        cvp_heap_take(&heap, graph->count, sizeof *draft.readers),
        cvp_heap_take(&heap, graph->count, sizeof *draft.reader),
        graph->count};
    const cvp_status status = fill(&draft, shapes, error);
    cvp_heap_free(&heap);
    /* Even a plan that fails may have packed weights, with other nodes folded into them. */
    graph->planned |= status == CVP_OK || graph->packed_bytes;
    if (status == CVP_OK)
        *plan = fresh;
    else
        cvp_graph_plan_destroy(fresh);
    return status;
}

void cvp_graph_plan_destroy(cvp_graph_plan *plan) {
    if (!plan)
        return;
    for (int i = 0; i < plan->step_count; i++) {
        const cvp_step *step = &plan->steps[i];
        cvp_conv_destroy(step->conv);
        cvp_pool_destroy(step->pool);
        if (step->pack && --step->pack->users == 0)
            cvp_free_packs(plan->graph, step->vertex, true);
    }
    cvp_heap_free(&plan->heap);
    free(plan);
}

cvp_shape cvp_graph_output_shape(const cvp_graph_plan *plan, int index) {
    return plan->homes[plan->ports[plan->graph->inputs + index].home].shape;
}

size_t cvp_graph_workspace_bytes(const cvp_graph_plan *plan, int workers) {
    size_t scratch = 0;
    for (const cvp_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const size_t bytes = step->conv   ? cvp_conv_workspace_bytes(step->conv, workers)
                             : step->pool ? cvp_pool_workspace_bytes(step->pool, workers)
                                          : 0;
        scratch = bytes > scratch ? bytes : scratch;
    }
    return cvp_as_size(CVP_CACHE_LINE + plan->arena_bytes + (int64_t)scratch);
}

const char *cvp_graph_pass(const cvp_graph_plan *plan, int index) {
    return index >= 0 && index < plan->pass_count ? plan->passes[index].name : nullptr;
}
