/* Joining steps into passes over the data, and cutting those into boxes. */
#include "graph/plan.h"
#include "graph/steps/steps.h"

#include <stdio.h>
#include <string.h>

/** Each is checked against all others. */
enum { MOST_STEPS = 16 };

static bool overlap(const cvp_operand *a, const cvp_operand *b) {
    return a->buffer == b->buffer && !cvp_disjoint_slices(&a->tensor, &b->tensor);
}

/** Whether a box of the step touches no more of that operand than the same box. */
static bool stays_in_box(const cvp_step *step, const cvp_operand *operand) {
    if (operand == &step->extra ||
        !cvp_same_shape(&operand->tensor.shape, &cvp_domain(step)->shape))
        return false;
    return cvp_reduces(step) ? operand == &step->src
                             : step->kind == CVP_STEP_MAP || operand != &step->src;
}

/** Whether what one step writes keeps the other from taking turns with it, a box at a time. */
static bool hinders(const cvp_step *writer, const cvp_step *other) {
    for (int k = 0; k < CVP_STEP_OPERANDS; k++) {
        const cvp_operand *used = cvp_operand_of(other, k);
        if (used && overlap(&writer->dst, used) &&
            !(stays_in_box(writer, &writer->dst) && stays_in_box(other, used) &&
              used->tensor.storage.first_channel == writer->dst.tensor.storage.first_channel))
            return true;
    }
    return false;
}

static bool has_boxes(const cvp_step *step, cvp_split space[CVP_AXES]) {
    return step->kind == CVP_STEP_CONV &&
           cvp_output_splits(&step->conv->method[step->pack->method],
                             step->conv->layer.desc.transposed, space);
}

static bool can_join(const cvp_pass *pass, const cvp_step *step) {
    const cvp_step *first = pass->steps;
    if (!step->flat || pass->count == MOST_STEPS || first->kind == CVP_STEP_POOL ||
        (first->kind == CVP_STEP_CONV && !has_boxes(first, (cvp_split[CVP_AXES]){{0}})) ||
        cvp_domain(first)->shape.rank != cvp_domain(step)->shape.rank ||
        !cvp_same_shape(&cvp_domain(first)->shape, &cvp_domain(step)->shape))
        return false;
    for (int i = 0; i < pass->count; i++)
        if (hinders(&first[i], step) || hinders(step, &first[i]))
            return false;
    return true;
}

static void cut(const cvp_graph_plan *plan, cvp_pass *pass) {
    const cvp_machine *m = cvp_machine_for(plan->graph->kernels);
    const cvp_step *first = pass->steps;
    const cvp_tensor *domain = cvp_domain(first);
    cvp_split *split = pass->grid.split, *space = split + CVP_GRID_SPACE;
    if (!has_boxes(first, space)) {
        const int64_t block = first->kind == CVP_STEP_DEPTH_TO_SPACE
                                  ? plan->graph->vertices[first->vertex].node.depth_to_space.block
                                  : 1;
        int64_t room = m->pass_elements / CVP_BLOCK;
        for (int a = CVP_AXES - 1; a >= 0; a--) {
            space[a] = cvp_split_by(domain->view.size[a], block, room);
            room = cvp_max(room / cvp_split_longest(&space[a]), 1);
        }
    }
    int64_t pixels = 1;
    for (int a = 0; a < CVP_AXES; a++)
        pixels *= cvp_split_longest(&space[a]);
    split[CVP_GRID_IMAGE] = cvp_split_by(domain->shape.batch, 1, 1);
    split[CVP_GRID_GROUP] = cvp_split_by(1, 1, 1);
    split[CVP_GRID_CHANNEL] =
        cvp_split_by(domain->shape.channels, CVP_BLOCK, m->pass_elements / pixels);
    pass->grid.cycles = (double)domain->shape.batch * (double)cvp_blocks(domain->shape.channels) *
                        (double)cvp_volume(domain->view.size) * m->convert_line;
    for (cvp_step *step = pass->steps; step < pass->steps + pass->count; step++)
        if (cvp_reduces(step))
            step->extra.tensor.bytes = cvp_as_size(cvp_partial_sums_bytes(pass));
}

static void append(cvp_pass *pass, const char *joint, const char *text) {
    const size_t length = strlen(pass->name);
    (void)snprintf(pass->name + length, sizeof pass->name - length, "%s%s", length ? joint : "",
                   text);
}

static void name(cvp_pass *pass) {
    static const char *const kinds[] = {"",        "pool",   "map", "means",
                                        "moments", "resize", "pad", "depth to space"};
    for (const cvp_step *step = pass->steps; step < pass->steps + pass->count; step++) {
        append(pass, ", then ",
               step->conv ? step->conv->method[step->pack->method].name : kinds[step->kind]);
        if (step->upsampling[0])
            append(pass, " + ", "upsampling");
        if (step->conv && cvp_has_border(&step->conv->layer))
            append(pass, " + ", "border");
        for (const cvp_map_stage *stage = step->stage; stage < step->stage + step->stage_count;
             stage++) {
            if (stage->scales)
                append(pass, " + ", "affine");
            if (stage->other.home != CVP_NONE)
                append(pass, " + ", stage->multiplies ? "multiply" : "add");
            if (stage->activation.kind != CVP_IDENTITY)
                append(pass, " + ", "activation");
        }
    }
}

bool cvp_form_passes(cvp_graph_plan *plan) {
    plan->passes = cvp_heap_take(&plan->heap, plan->step_count, sizeof *plan->passes);
    if (!plan->passes)
        return false;
    for (cvp_step *step = plan->steps; step < plan->steps + plan->step_count;) {
        cvp_pass *pass = &plan->passes[plan->pass_count++];
        pass->steps = step;
        for (; step < plan->steps + plan->step_count && (!pass->count || can_join(pass, step));
             step++)
            pass->count++;
        cut(plan, pass);
        name(pass);
    }
    return true;
}
