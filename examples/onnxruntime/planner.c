#include "planner.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { IDLE_PLANS = 16, CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

/* Packed weights suit sizes up to this many times larger or smaller than their first. */
static const double SIMILAR_SIZE = 4;

typedef struct packing {
    struct packing *next;
    /* The plan that the weights were packed for. */
    cvp_conv_desc desc;
    cvp_conv *conv;
    _Alignas(CACHE_LINE) unsigned char weights[];
} packing;

static cvp_status out_of_memory(cvp_error *error) {
    (void)snprintf(error->message, sizeof error->message, "out of memory");
    return CVP_OUT_OF_MEMORY;
}

bool same_dims(const cvp_ints *a, const cvp_ints *b) {
    return a->count == b->count && memcmp(a->values, b->values, a->count * sizeof *a->values) == 0;
}

static double pixels_of(const cvp_conv_desc *desc) {
    double pixels = fmax(1, (double)desc->batch);
    for (int axis = 0; axis < desc->rank; axis++)
        pixels *= (double)desc->size[axis];
    return pixels;
}

/* Resizing keeps the pads, but ConvTranspose's output_shape derives them from the size. */
static bool same_pads(const cvp_conv_desc *a, const cvp_conv_desc *b) {
    bool same = true;
    for (int axis = 0; axis < a->rank; axis++)
        same &= a->window.pad_before[axis] == b->window.pad_before[axis] &&
                a->window.pad_after[axis] == b->window.pad_after[axis] &&
                a->output_pad[axis] == b->output_pad[axis];
    return same;
}

/* Makes `made` run on weights that are already packed, unless another tile would be much better. */
static bool reuse_packing(const planner *p, const cvp_conv_desc *desc, plan *made) {
    for (const packing *old = p->packings; old; old = old->next) {
        if (!same_pads(&old->desc, desc))
            continue;
        double growth = pixels_of(desc) / pixels_of(&old->desc);
        bool suits = (growth <= SIMILAR_SIZE && growth >= 1 / SIMILAR_SIZE) ||
                     strcmp(cvp_conv_algorithm(old->conv), cvp_conv_algorithm(made->conv)) == 0;
        cvp_conv *resized = NULL;
        if (suits &&
            cvp_conv_resize(old->conv, desc->batch, desc->size, &resized, NULL) == CVP_OK) {
            cvp_conv_destroy(made->conv);
            made->conv = resized;
            made->packed = old->weights;
            return true;
        }
    }
    return false;
}

/* A network streams its weights from memory on every run, which huge pages speed up. */
static void *allocate(size_t bytes) {
    size_t unit = bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
    size_t rounded = (bytes + unit - 1) / unit * unit;
    void *memory = aligned_alloc(unit, rounded);
    if (memory && unit == HUGE_PAGE)
        (void)madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

static cvp_status add_packing(planner *p, const cvp_conv_desc *desc, plan *made, cvp_error *error) {
    packing *added = allocate(sizeof(packing) + cvp_conv_packed_bytes(made->conv));
    if (!added)
        return out_of_memory(error);
    *added = (packing){.next = p->packings, .desc = *desc};
    cvp_status status =
        cvp_conv_pack(made->conv, p->layer->weights, p->layer->bias, added->weights, error);
    if (status == CVP_OK)
        status = cvp_conv_create(desc, &added->conv, error);
    if (status != CVP_OK) {
        free(added);
        return status;
    }
    p->packings = added;
    made->packed = added->weights;
    return CVP_OK;
}

static cvp_status plan_conv(planner *p, const cvp_onnx_node *node, plan *made, cvp_error *error) {
    cvp_conv_desc desc;
    cvp_status status = cvp_onnx_describe_conv(node, &desc, error);
    if (status != CVP_OK)
        return status;
    desc.src = p->layer->src;
    desc.dst = p->layer->dst;
    desc.residual = p->layer->residual;
    desc.activation = p->layer->activation;
    status = cvp_conv_create(&desc, &made->conv, error);
    if (status != CVP_OK)
        return status;
    made->output = cvp_conv_output_shape(made->conv);
    return reuse_packing(p, &desc, made) ? CVP_OK : add_packing(p, &desc, made, error);
}

static cvp_status plan_pool(const layer *l, const cvp_onnx_node *node, plan *made,
                            cvp_error *error) {
    cvp_pool_desc desc;
    cvp_status status = cvp_onnx_describe_pool(node, &desc, error);
    if (status != CVP_OK)
        return status;
    desc.src = l->src;
    desc.dst = l->dst;
    status = cvp_pool_create(&desc, &made->pool, error);
    if (status == CVP_OK)
        made->output = cvp_pool_output_shape(made->pool);
    return status;
}

static void destroy_plans(plan *list) {
    while (list) {
        plan *next = list->next;
        cvp_conv_destroy(list->conv);
        cvp_pool_destroy(list->pool);
        free(list);
        list = next;
    }
}

static cvp_status make_plan(planner *p, const cvp_ints *x, plan **result, cvp_error *error) {
    plan *made = malloc(sizeof *made);
    if (!made)
        return out_of_memory(error);
    *made = (plan){.x = *x};
    cvp_onnx_node node = p->layer->onnx;
    node.x = *x;
    cvp_status status = p->layer->weights ? plan_conv(p, &node, made, error)
                                          : plan_pool(p->layer, &node, made, error);
    if (status == CVP_OK)
        *result = made;
    else
        destroy_plans(made);
    return status;
}

/* Callers could share a plan. Lending it to one at a time makes eviction safe with no counting. */
cvp_status planner_borrow(planner *p, const cvp_ints *x, plan **borrowed, cvp_error *error) {
    cvp_status status = CVP_OK;
    pthread_mutex_lock(&p->mutex);
    plan **link = &p->idle;
    while (*link && !same_dims(&(*link)->x, x))
        link = &(*link)->next;
    if (*link) {
        *borrowed = *link;
        *link = (*link)->next;
    } else {
        status = make_plan(p, x, borrowed, error);
    }
    pthread_mutex_unlock(&p->mutex);
    return status;
}

void planner_return(planner *p, plan *borrowed) {
    pthread_mutex_lock(&p->mutex);
    borrowed->next = p->idle;
    p->idle = borrowed;
    plan **link = &p->idle;
    for (int kept = 0; kept < IDLE_PLANS && *link; kept++)
        link = &(*link)->next;
    destroy_plans(*link);
    *link = NULL;
    pthread_mutex_unlock(&p->mutex);
}

void planner_destroy(planner *p) {
    destroy_plans(p->idle);
    while (p->packings) {
        packing *next = p->packings->next;
        cvp_conv_destroy(p->packings->conv);
        free(p->packings);
        p->packings = next;
    }
    pthread_mutex_destroy(&p->mutex);
}
