/* The plans and packed weights of one node, for input sizes that change and for many callers. */
#ifndef EXAMPLE_PLANNER_H
#define EXAMPLE_PLANNER_H

#include "layer.h"

#include <pthread.h>

/** For one shape of X. Either `conv` and `packed` are set, or `pool` is. */
typedef struct plan {
    struct plan *next;
    cvp_ints x;
    cvp_shape output;
    cvp_conv *conv;
    const void *packed;
    cvp_pool *pool;
} plan;

/** Starts as {layer, PTHREAD_MUTEX_INITIALIZER}. */
typedef struct planner {
    const layer *layer;
    pthread_mutex_t mutex;
    /** The plans that nobody is running, most recent first. */
    plan *idle;
    /** Kept until the planner is destroyed. */
    struct packing *packings;
} planner;

/** Lends a plan for `x`, a channels-first shape. Allocates nothing if it has met `x` lately. */
cvp_status planner_borrow(planner *p, const cvp_ints *x, plan **borrowed, cvp_error *error);

void planner_return(planner *p, plan *borrowed);

void planner_destroy(planner *p);

bool same_dims(const cvp_ints *a, const cvp_ints *b);

#endif
