/* The steps between convolutions. Each computes a box of its pass. */
#ifndef CVP_GRAPH_STEPS_H
#define CVP_GRAPH_STEPS_H

#include "graph/plan.h"

/** A run of a plan, at one of its passes. */
typedef struct cvp_frame {
    const cvp_graph_plan *plan;
    const cvp_kernels *kernels;
    const void *const *inputs;
    void *const *outputs;
    char *arena;
    const cvp_pass *pass;
} cvp_frame;

/** The start of the operand's buffer. */
static inline void *cvp_data_of(const cvp_frame *f, const cvp_operand *operand) {
    const cvp_home *buffer = &f->plan->homes[operand->buffer];
    return buffer->input != CVP_NONE    ? (void *)f->inputs[buffer->input]
           : buffer->output != CVP_NONE ? f->outputs[buffer->output]
                                        : f->arena + buffer->offset;
}

static inline cvp_view cvp_view_of(const cvp_frame *f, const cvp_operand *operand, int64_t image) {
    return cvp_image_view(&operand->tensor, cvp_data_of(f, operand), image);
}

typedef void cvp_box_step(const cvp_frame *f, const cvp_step *step,
                          const cvp_range box[CVP_GRID_AXES]);
cvp_box_step cvp_map_box, cvp_sum_box, cvp_resize_box, cvp_pad_box, cvp_depth_to_space_box;

/** The room that cvp_sum_box needs for all boxes of a pass. */
int64_t cvp_partial_sums_bytes(const cvp_pass *pass);

/** Joins them, in order, into the step's result. */
void cvp_finish_sums(const cvp_frame *f, const cvp_step *step);

/** Fills in the samples of a resize; false for lack of memory. */
bool cvp_list_samples(cvp_graph_plan *plan, const cvp_resize_node *resize, cvp_step *step);

/** How often a resize repeats each input of axis `i`, at any size; 0 if it does anything else. */
int64_t cvp_repeats_of(const cvp_resize_node *resize, int i);

#endif
