/* Running a graph's plan, a pass at a time. */
#include "base/buffers.h"
#include "graph/steps/steps.h"

/** Port `index` of the inputs and then the outputs; past those, the workspace. */
static cvp_buffer describe_buffer(const cvp_frame *f, int index, size_t workspace_bytes) {
    const int inputs = f->plan->graph->inputs, outputs = f->plan->graph->outputs;
    if (index == inputs + outputs)
        return (cvp_buffer){"workspace", f->arena, workspace_bytes, .alignment = 1,
                            .written = true};
    const cvp_port *port = &f->plan->ports[index];
    return (cvp_buffer){port->name, index < inputs ? f->inputs[index] : f->outputs[index - inputs],
                        port->bytes, .alignment = cvp_type_bytes(f->plan->homes[port->home].type),
                        .written = index >= inputs};
}

static cvp_status check_buffers(const cvp_frame *f, size_t workspace_bytes, cvp_error *error) {
    const cvp_graph *graph = f->plan->graph;
    for (int i = graph->inputs; i <= graph->inputs + graph->outputs; i++) {
        cvp_buffer pair[2] = {describe_buffer(f, i, workspace_bytes)};
        for (int k = 0; k < i; k++) {
            pair[1] = describe_buffer(f, k, workspace_bytes);
            CVP_TRY(cvp_check_buffers(pair, 2, error));
        }
    }
    return CVP_OK;
}

static void run_box(const void *context, const cvp_range box[CVP_GRID_AXES], void *) {
    const cvp_frame *f = context;
    for (const cvp_step *step = f->pass->steps; step < f->pass->steps + f->pass->count; step++)
        switch (step->kind) {
        case CVP_STEP_CONV:
        case CVP_STEP_POOL: break;
        case CVP_STEP_MAP: cvp_map_box(f, step, box); break;
        case CVP_STEP_MEANS:
        case CVP_STEP_MOMENTS: cvp_sum_box(f, step, box); break;
        case CVP_STEP_RESIZE: cvp_resize_box(f, step, box); break;
        case CVP_STEP_PAD: cvp_pad_box(f, step, box); break;
        case CVP_STEP_DEPTH_TO_SPACE: cvp_depth_to_space_box(f, step, box); break;
        }
}

static cvp_status run_conv(const cvp_frame *f, cvp_follower *follower, void *scratch,
                           const cvp_executor *executor, cvp_error *error) {
    const cvp_step *step = f->pass->steps;
    const cvp_conv_args args = {
        .src = cvp_data_of(f, &step->src),
        .dst = cvp_data_of(f, &step->dst),
        .residual = step->conv->layer.desc.residual ? cvp_data_of(f, &step->stage->other) : nullptr,
        .packed = step->pack->data,
        .workspace = scratch};
    cvp_conv_extras extras = {.follower = f->pass->count > 1 ? follower : nullptr};
    if (step->extra.home != CVP_NONE) {
        const cvp_view zero = cvp_view_of(f, &step->extra, 0);
        const void *element = cvp_element(&zero, 0);
        extras.zero_point =
            zero.type == CVP_I8 ? *(const int8_t *)element : *(const uint8_t *)element;
    }
    return cvp_run_conv(step->conv, &args, extras, executor, error);
}

static cvp_status run_pass(const cvp_frame *f, const cvp_executor *executor, cvp_error *error) {
    const cvp_pass *pass = f->pass;
    const cvp_step *first = pass->steps, *end = first + pass->count;
    void *scratch = f->arena + f->plan->arena_bytes;
    if (first->pool) {
        const cvp_pool_args args = {cvp_data_of(f, &first->src), cvp_data_of(f, &first->dst),
                                    .workspace = scratch};
        return cvp_pool_run(first->pool, &args, executor, error);
    }
    cvp_follower rest = {run_box, f, .done = first->conv && pass->count == 1};
    for (const cvp_step *step = first; step < end; step++)
        rest.fixed_boxes |= cvp_reduces(step);
    if (first->conv)
        CVP_TRY(run_conv(f, &rest, scratch, executor, error));
    if (!rest.done) {
        const cvp_team team =
            cvp_grid_team(&pass->grid, cvp_machine_for(f->kernels), nullptr, executor);
        cvp_run_boxes(&team, pass->grid.split, run_box, f);
    }
    for (const cvp_step *step = first; step < end; step++)
        if (cvp_reduces(step))
            cvp_finish_sums(f, step);
    return CVP_OK;
}

cvp_status cvp_graph_run(const cvp_graph_plan *plan, const void *const *inputs,
                         void *const *outputs, void *workspace, const cvp_executor *executor,
                         cvp_error *error) {
    CVP_REQUIRE(plan, error);
    CVP_REQUIRE(inputs, error);
    CVP_REQUIRE(outputs, error);
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    cvp_frame f = {plan, plan->graph->kernels, inputs, outputs, .arena = workspace};
    CVP_TRY(check_buffers(&f, cvp_graph_workspace_bytes(plan, workers), error));
    f.arena = cvp_aligned(workspace);
    for (f.pass = plan->passes; f.pass < plan->passes + plan->pass_count; f.pass++)
        CVP_TRY(run_pass(&f, executor, error));
    return CVP_OK;
}
