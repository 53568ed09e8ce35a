/* Running a kernel, on the session's memory and threads. */
#include "kernel.h"
#include "translate.h"

#include <string.h>

static void parallel_for(void *context, cvp_task task, void *argument, size_t count) {
    ort->ReleaseStatus(ort->KernelContext_ParallelFor(context, task, count, 0, argument));
}

typedef struct call {
    kernel *kernel;
    OrtKernelContext *context;
    OrtAllocator *allocator;
    cvp_shape *shapes;
    const void **inputs;
    void **outputs;
} call;

static OrtStatus *read_input(const call *c, size_t index) {
    const OrtValue *tensor;
    ONNXTensorElementDataType type;
    const int64_t *dims;
    size_t rank;
    TRY(ort->KernelContext_GetInput(c->context, c->kernel->sources[index], &tensor));
    TRY(ort->GetTensorElementTypeAndShapeDataReference(tensor, &type, &dims, &rank));
    cvp_shape *shape = &c->shapes[index];
    if (rank > SPATIAL && rank <= SPATIAL + CVP_MAX_RANK) {
        *shape = (cvp_shape){(int)rank - SPATIAL, dims[BATCH], dims[CHANNELS], {0}};
        memcpy(shape->size, dims + SPATIAL, (size_t)shape->rank * sizeof *dims);
    } else if (rank < SPATIAL) {
        *shape = (cvp_shape){1, 1, 1, {rank ? dims[0] : 1}};
    }
    return ort->GetTensorData(tensor, &c->inputs[index]);
}

static OrtStatus *make_output(const call *c, const sized_plan *plan, size_t index) {
    const cvp_shape shape = cvp_graph_output_shape(plan->plan, (int)index);
    const int64_t dims[] = {shape.batch, shape.channels, shape.size[0], shape.size[1],
                            shape.size[2]};
    OrtValue *tensor;
    TRY(ort->KernelContext_GetOutput(c->context, index, dims, (size_t)shape.rank + SPATIAL,
                                     &tensor));
    return ort->GetTensorMutableData(tensor, &c->outputs[index]);
}

static OrtStatus *run_plan(const call *c, const sized_plan *plan) {
    for (size_t i = 0; i < c->kernel->output_count; i++)
        TRY(make_output(c, plan, i));
    void *workspace;
    TRY(ort->AllocatorAlloc(c->allocator, plan->workspace_bytes, &workspace));
    const cvp_executor executor = {parallel_for, c->context, c->kernel->workers};
    cvp_error error;
    const cvp_status status =
        cvp_graph_run(plan->plan, c->inputs, c->outputs, workspace, &executor, &error);
    c->allocator->Free(c->allocator, workspace);
    return status == CVP_OK ? nullptr : ort->CreateStatus(ORT_FAIL, error.message);
}

static OrtStatus *run_call(call *c) {
    if (!c->shapes || !c->inputs || !c->outputs)
        return out_of_memory();
    for (size_t i = 0; i < c->kernel->input_count; i++)
        TRY(read_input(c, i));
    TRY(ort->KernelContext_GetAllocator(c->context, c->kernel->cpu, &c->allocator));
    sized_plan *plan;
    cvp_error error;
    if (borrow_plan(c->kernel, c->shapes, &plan, &error) != CVP_OK)
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, error.message);
    OrtStatus *status = run_plan(c, plan);
    return_plan(c->kernel, plan);
    return status;
}

OrtStatus *run_kernel(kernel *k, OrtKernelContext *context) {
    if (k->output_count == 0)
        return nullptr;
    cvp_heap heap = {};
    call c = {k, context, .shapes = cvp_heap_take(&heap, (int64_t)k->input_count, sizeof *c.shapes),
              .inputs = cvp_heap_take(&heap, (int64_t)k->input_count, sizeof *c.inputs),
              .outputs = cvp_heap_take(&heap, (int64_t)k->output_count, sizeof *c.outputs)};
    OrtStatus *status = run_call(&c);
    ort->ReleaseAllocator(c.allocator);
    cvp_heap_free(&heap);
    return status;
}
