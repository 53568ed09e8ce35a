/* Making a kernel: translating its part, and packing the weights. */
#include "kernel.h"
#include "provider.h"
#include "translate.h"

#include <stdlib.h>
#include <string.h>

static OrtStatus *fail(const char *message) { return ort->CreateStatus(ORT_EP_FAIL, message); }

static OrtStatus *list_names(const OrtNode *fused, bool outputs, cvp_heap *heap,
                             const char ***names, size_t *count) {
    TRY((outputs ? ort->Node_GetNumOutputs : ort->Node_GetNumInputs)(fused, count));
    const OrtValueInfo **infos = cvp_heap_take(heap, (int64_t)*count, sizeof(void *));
    *names = cvp_heap_take(heap, (int64_t)*count, sizeof(void *));
    if (!infos || !*names)
        return out_of_memory();
    TRY((outputs ? ort->Node_GetOutputs : ort->Node_GetInputs)(fused, infos, *count));
    for (size_t i = 0; i < *count; i++)
        TRY(ort->GetValueInfoName(infos[i], &(*names)[i]));
    return nullptr;
}

static OrtStatus *connect_ports(kernel *k, translation *t, model *m, const OrtNode *fused) {
    const char **names;
    size_t count;
    TRY(list_names(fused, false, &m->heap, &names, &count));
    k->input_count = t->input_count;
    k->sources = cvp_heap_take(&k->heap, (int64_t)k->input_count, sizeof *k->sources);
    if (!k->sources)
        return out_of_memory();
    for (size_t i = 0; i < k->input_count; i++) {
        while (k->sources[i] < count && strcmp(names[k->sources[i]], t->inputs[i]->name) != 0)
            k->sources[i]++;
        if (k->sources[i] == count)
            return fail("convpool could not translate a node that it had taken");
    }
    TRY(list_names(fused, true, &m->heap, &names, &k->output_count));
    for (size_t i = 0; i < k->output_count; i++)
        for (const value *v = m->values; v < m->values + m->value_count; v++)
            if (strcmp(v->name, names[i]) == 0 && !translate_output(t, v))
                return fail(t->reason.message);
    return nullptr;
}

/** Says what the trial knew, and gives whether all inputs have fixed sizes. */
static bool apply_findings(const provider *p, model *m) {
    bool fixed = true;
    for (value *v = m->values; v < m->values + m->value_count; v++) {
        if (v->producer || v->data)
            continue;
        for (const finding *f = p->findings; f < p->findings + p->finding_count; f++)
            if (strcmp(f->name, v->name) == 0)
                learn(v, f->rank, f->channels);
        for (int i = 0; i < v->rank; i++)
            fixed &= v->dims[i] > 0;
    }
    return fixed;
}

/** Its own shape, with usual sizes for those that are free: an image's, or a feature map's. */
static cvp_shape likely_shape(const value *v) {
    static const int64_t usual[CVP_MAX_RANK][2] = {{16384, 256}, {448, 32}, {64, 16}};
    if (v->rank <= SPATIAL)
        return (cvp_shape){1, 1, 1, {1}};
    cvp_shape shape = {v->rank - SPATIAL, cvp_max(v->dims[BATCH], 1), v->dims[CHANNELS], {0}};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = v->dims[SPATIAL + i] > 0 ? v->dims[SPATIAL + i]
                                                 : usual[shape.rank - 1][shape.channels > 4];
    return shape;
}

/** Sizes that do not fit are for a run to find: it may have others, or never come here. But then
 * the kernel is of no use unless it has copied the weights. */
static OrtStatus *pack(kernel *k, const translation *t, model *m) {
    cvp_shape *shapes = cvp_heap_take(&m->heap, (int64_t)k->input_count, sizeof *shapes);
    if (!shapes)
        return out_of_memory();
    for (size_t i = 0; i < k->input_count; i++)
        shapes[i] = likely_shape(t->inputs[i]);
    sized_plan *plan;
    cvp_error error;
    const cvp_status status = borrow_plan(k, shapes, &plan, &error);
    if (status == CVP_OUT_OF_MEMORY)
        return out_of_memory();
    if (status == CVP_OK)
        return_plan(k, plan);
    if (t->copies_weights) {
        trim_plans(k, 0);
    } else if (cvp_graph_forget_weights(k->graph, nullptr) != CVP_OK) {
        k->lacks_weights = true;
    } else {
        cvp_heap_free(&k->weights);
    }
    return nullptr;
}

static OrtStatus *build(kernel *k, const provider *p, const OrtGraph *part, const OrtNode *fused,
                        bool copies_weights, model *m) {
    TRY(read_model(part, m));
    TRY(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &k->cpu));
    translation t = {.heap = &k->weights,
                     .copies_weights = !apply_findings(p, m) || copies_weights,
                     .inputs = cvp_heap_take(&m->heap, (int64_t)m->value_count, sizeof(void *))};
    if (!t.inputs || cvp_graph_create(&p->options, &k->graph, nullptr) != CVP_OK)
        return out_of_memory();
    t.graph = k->graph;
    /* Those that fail are the ones that another's translation includes. */
    for (node *n = m->nodes; n < m->nodes + m->node_count; n++)
        n->taken = translate(&t, n);
    TRY(connect_ports(k, &t, m, fused));
    return k->output_count ? pack(k, &t, m) : nullptr;
}

static OrtStatus *ORT_API_CALL create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *,
                                            void **state) {
    *state = info;
    return nullptr;
}

static OrtStatus *ORT_API_CALL compute(OrtNodeComputeInfo *, void *state,
                                       OrtKernelContext *context) {
    return run_kernel(state, context);
}

static void ORT_API_CALL release_state(OrtNodeComputeInfo *, void *) {}

static OrtStatus *make_kernel(const provider *p, const OrtGraph *part, const OrtNode *fused,
                              bool copies_weights, OrtNodeComputeInfo **made) {
    kernel *k = malloc(sizeof *k);
    if (!k)
        return out_of_memory();
    *k = (kernel){{ORT_API_VERSION, create_state, compute, release_state}, .workers = p->workers};
    pthread_mutex_init(&k->lock, nullptr);
    model m;
    OrtStatus *status = build(k, p, part, fused, copies_weights, &m);
    cvp_heap_free(&m.heap);
    if (status)
        release_kernel(&k->base);
    else
        *made = &k->base;
    return status;
}

OrtStatus *compile_kernel(const provider *p, const OrtGraph *part, const OrtNode *fused,
                          OrtNodeComputeInfo **made) {
    TRY(make_kernel(p, part, fused, false, made));
    if (!((kernel *)*made)->lacks_weights)
        return nullptr;
    release_kernel(*made);
    *made = nullptr;
    return make_kernel(p, part, fused, true, made);
}

void release_kernel(OrtNodeComputeInfo *info) {
    kernel *k = (kernel *)info;
    if (!k)
        return;
    trim_plans(k, 0);
    cvp_graph_destroy(k->graph);
    ort->ReleaseMemoryInfo(k->cpu);
    cvp_heap_free(&k->weights);
    cvp_heap_free(&k->heap);
    pthread_mutex_destroy(&k->lock);
    free(k);
}
