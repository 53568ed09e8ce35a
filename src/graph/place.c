/* Where each tensor lies: in place of another, in a buffer, and in the arena. */
#include "graph/plan.h"

#include <stdlib.h>

cvp_storage cvp_storage_of(const cvp_graph_plan *plan, int home) {
    cvp_storage storage = {};
    const cvp_home *buffer = &plan->homes[cvp_find_buffer(plan, home, &storage.first_channel)];
    storage.layout = buffer->layout;
    if (buffer->shape.channels > plan->homes[home].shape.channels)
        storage.parent_channels = buffer->shape.channels;
    return storage;
}

/** Has `home` written where `step`, which reads it last, will write its own result. */
static bool work_in_place(cvp_graph_plan *plan, const cvp_step *step, int home) {
    cvp_home *source = &plan->homes[home];
    const cvp_home *result = &plan->homes[step->dst.home];
    const cvp_storage storage = cvp_storage_of(plan, step->dst.home);
    if (source->writer == CVP_NONE || source->host != CVP_NONE || source->hosts ||
        source->output != CVP_NONE || source->type != result->type ||
        source->layout != storage.layout || !cvp_same_shape(&source->shape, &result->shape) ||
        (storage.parent_channels && (source->whole || storage.first_channel % CVP_BLOCK)))
        return false;
    source->host = cvp_find_buffer(plan, step->dst.home, &source->first_channel);
    return true;
}

static cvp_status resolve(const cvp_graph_plan *plan, cvp_operand *operand, cvp_error *error) {
    const cvp_home *home = &plan->homes[operand->home];
    cvp_storage storage = cvp_storage_of(plan, operand->home);
    storage.scale = operand->scale;
    storage.zero_point = operand->zero_point;
    operand->buffer = cvp_find_buffer(plan, operand->home, &storage.first_channel);
    return cvp_describe_tensor("a value", &home->shape, home->type, storage, &operand->tensor,
                               error);
}

/** Makes an operand's view repeat up to `all`; false if it then numbers its pixels otherwise. */
static bool broadcast(cvp_operand *operand, const cvp_tensor *all) {
    cvp_view *view = &operand->tensor.view;
    if (operand->tensor.shape.batch < all->shape.batch)
        view->image_stride = 0;
    if (view->channels < all->view.channels) {
        view->channels = all->view.channels;
        view->lane_stride = view->block_stride = view->first_lane = 0;
        view->spare_lanes = false;
    }
    const int64_t pixels = cvp_volume(view->size);
    for (int a = 0; a < CVP_AXES; a++)
        if (view->size[a] < all->view.size[a] || pixels == 1)
            view->stride[a] = pixels < cvp_volume(all->view.size) ? 0 : view->stride[a];
    return pixels == 1 || pixels == cvp_volume(all->view.size);
}

cvp_status cvp_place(cvp_graph_plan *plan, cvp_error *error) {
    bool *read_later = cvp_heap_take(&plan->heap, plan->home_count, sizeof *read_later);
    if (!read_later)
        return CVP_NO_MEMORY(error, "the plan");
    for (int i = plan->step_count - 1; i >= 0; i--) {
        const cvp_step *step = &plan->steps[i];
        bool placed = false;
        for (int k = 1; k < CVP_STEP_OPERANDS; k++) {
            const cvp_operand *read = cvp_operand_of(step, k);
            if (!read)
                continue;
            const bool pixelwise = step->kind == CVP_STEP_MAP ? read != &step->extra
                                                              : read == &step->stage->other &&
                                                                    read->home != step->src.home;
            if (pixelwise && !placed && !read_later[read->home])
                placed = work_in_place(plan, step, read->home);
            read_later[read->home] = true;
        }
    }
    for (cvp_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        step->flat = step->kind == CVP_STEP_MAP || cvp_reduces(step);
        for (int k = 0; k < CVP_STEP_OPERANDS; k++) {
            cvp_operand *operand = cvp_operand_of(step, k);
            if (operand)
                CVP_TRY(resolve(plan, operand, error));
            if (operand && k > 0 && operand != &step->extra && step->kind == CVP_STEP_MAP)
                step->flat &= broadcast(operand, &step->dst.tensor);
        }
    }
    return CVP_OK;
}

/** A buffer in the arena, and the passes that use it. */
typedef struct tenant {
    cvp_home *home;
    int64_t bytes;
    int first, last;
} tenant;

static int larger_first(const void *a, const void *b) {
    const tenant *x = a, *y = b;
    if (x->bytes != y->bytes)
        return x->bytes < y->bytes ? 1 : -1;
    return (x->home > y->home) - (x->home < y->home);
}

static void list_tenants(const cvp_graph_plan *plan, tenant *tenants) {
    for (int i = 0; i < plan->pass_count; i++)
        for (int k = 0; k < plan->passes[i].count * CVP_STEP_OPERANDS; k++) {
            const cvp_operand *operand = cvp_operand_of(
                &plan->passes[i].steps[k / CVP_STEP_OPERANDS], k % CVP_STEP_OPERANDS);
            cvp_home *home = operand ? &plan->homes[operand->buffer] : nullptr;
            if (!home || home->input != CVP_NONE || home->output != CVP_NONE)
                continue;
            tenant *t = &tenants[operand->buffer];
            *t = (tenant){home, cvp_round_up((int64_t)operand->tensor.bytes, CVP_CACHE_LINE),
                          t->home ? t->first : i, i};
        }
}

/** The largest first, each as low as it fits. Those that are placed stay in order of offset. */
bool cvp_lay_out_arena(cvp_graph_plan *plan) {
    tenant *tenants = cvp_heap_take(&plan->heap, plan->home_count, sizeof *tenants);
    if (!tenants)
        return false;
    list_tenants(plan, tenants);
    qsort(tenants, (size_t)plan->home_count, sizeof *tenants, larger_first);
    for (int i = 0; i < plan->home_count && tenants[i].bytes; i++) {
        const tenant next = tenants[i];
        int64_t offset = 0;
        for (const tenant *t = tenants; t < tenants + i && t->home->offset < offset + next.bytes;
             t++)
            if (t->first <= next.last && next.first <= t->last)
                offset = cvp_max(offset, t->home->offset + t->bytes);
        next.home->offset = offset;
        plan->arena_bytes = cvp_min(cvp_max(plan->arena_bytes, offset + next.bytes), CVP_HUGE);
        int to = i;
        for (; to > 0 && tenants[to - 1].home->offset > offset; to--)
            tenants[to] = tenants[to - 1];
        tenants[to] = next;
    }
    return true;
}
