/* A kernel's plans for the shapes that it saw last. */
#include "kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT_PLANS = 16 };

static bool is_for(const kernel *k, const sized_plan *plan, const cvp_shape *shapes) {
    for (size_t i = 0; i < k->input_count; i++) {
        const cvp_shape *a = &plan->shapes[i], *b = &shapes[i];
        if (a->rank != b->rank || a->batch != b->batch || a->channels != b->channels ||
            memcmp(a->size, b->size, sizeof a->size) != 0)
            return false;
    }
    return true;
}

static cvp_status make_plan(kernel *k, const cvp_shape *shapes, sized_plan **made,
                            cvp_error *error) {
    sized_plan *plan = calloc(1, sizeof *plan + k->input_count * sizeof *shapes);
    if (!plan) {
        (void)snprintf(error->message, sizeof error->message, "out of memory for a plan");
        return CVP_OUT_OF_MEMORY;
    }
    memcpy(plan->shapes, shapes, k->input_count * sizeof *shapes);
    const cvp_status status = cvp_graph_plan_create(k->graph, shapes, &plan->plan, error);
    if (status != CVP_OK) {
        free(plan);
        return status;
    }
    plan->workspace_bytes = cvp_graph_workspace_bytes(plan->plan, k->workers);
    *made = plan;
    return CVP_OK;
}

cvp_status borrow_plan(kernel *k, const cvp_shape *shapes, sized_plan **plan, cvp_error *error) {
    pthread_mutex_lock(&k->lock);
    sized_plan **link = &k->plans;
    while (*link && !is_for(k, *link, shapes))
        link = &(*link)->older;
    *plan = *link;
    if (*plan)
        *link = (*plan)->older;
    const cvp_status status = *plan ? CVP_OK : make_plan(k, shapes, plan, error);
    if (*plan) {
        (*plan)->users++;
        (*plan)->older = k->plans;
        k->plans = *plan;
        trim_plans(k, KEPT_PLANS);
    }
    pthread_mutex_unlock(&k->lock);
    return status;
}

void return_plan(kernel *k, sized_plan *plan) {
    pthread_mutex_lock(&k->lock);
    plan->users--;
    pthread_mutex_unlock(&k->lock);
}

void trim_plans(kernel *k, int kept) {
    for (sized_plan **link = &k->plans; *link;) {
        sized_plan *plan = *link;
        if (kept-- > 0 || plan->users) {
            link = &plan->older;
            continue;
        }
        *link = plan->older;
        cvp_graph_plan_destroy(plan->plan);
        free(plan);
    }
}
