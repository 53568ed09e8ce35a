/* One part of a model, as a graph with its plans. */
#ifndef PROVIDER_KERNEL_H
#define PROVIDER_KERNEL_H

#include "model.h"

#include <pthread.h>

/** A plan and the shapes that it is for. */
typedef struct sized_plan {
    struct sized_plan *older;
    cvp_graph_plan *plan;
    size_t workspace_bytes;
    /** The runs that are on it. */
    int users;
    cvp_shape shapes[];
} sized_plan;

typedef struct kernel {
    OrtNodeComputeInfo base;
    cvp_graph *graph;
    int workers;
    /** For each input of the graph, which of the fused node's it is. The outputs are the same. */
    size_t *sources;
    size_t input_count, output_count;
    OrtMemoryInfo *cpu;
    /** The weights that the graph borrows; and the rest. */
    cvp_heap weights, heap;
    bool lacks_weights;
    /** Guards the graph and the plans, the last used first. */
    pthread_mutex_t lock;
    sized_plan *plans;
} kernel;

/** Finds or makes the plan for those shapes. Give it back after the run. */
cvp_status borrow_plan(kernel *k, const cvp_shape *shapes, sized_plan **plan, cvp_error *error);
void return_plan(kernel *k, sized_plan *plan);

/** Frees those past the first `kept` that no run is on. */
void trim_plans(kernel *k, int kept);

OrtStatus *run_kernel(kernel *k, OrtKernelContext *context);

#endif
