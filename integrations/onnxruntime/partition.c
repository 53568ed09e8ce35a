/* Choosing the nodes that convpool takes, and joining them into parts. */
#include "provider.h"
#include "translate.h"

#include <stdio.h>
#include <string.h>

static const char *copy_text(cvp_heap *heap, const char *text) {
    return cvp_heap_copy(heap, text, (int64_t)strlen(text), 1, 1);
}

static OrtStatus *try_nodes(const provider *p, model *m) {
    translation t = {.heap = &m->heap,
                     .trial = true,
                     .inputs = cvp_heap_take(&m->heap, (int64_t)m->value_count, sizeof(void *))};
    if (!t.inputs || cvp_graph_create(&p->options, &t.graph, &t.reason) != CVP_OK)
        return t.inputs ? ort->CreateStatus(ORT_INVALID_ARGUMENT, t.reason.message)
                        : out_of_memory();
    for (node *n = m->nodes; n < m->nodes + m->node_count; n++) {
        if (n->cover || n->owner)
            continue;
        n->taken = translate(&t, n);
        n->reason = n->taken ? nullptr : copy_text(&m->heap, t.reason.message);
        for (int i = 0; i < t.covered_count && n->taken; i++) {
            t.covered[i]->cover = n;
            t.covered[i]->taken = true;
        }
    }
    cvp_graph_destroy(t.graph);
    return nullptr;
}

static void leave(node *n, const char *reason) {
    n->taken = false;
    n->reason = reason;
}

/** The runtime fuses the quantisation around its own nodes into integer kernels. */
static void leave_its_quantization(model *m) {
    for (node *n = m->nodes; n < m->nodes + m->node_count; n++)
        for (size_t i = 0; i < n->read_count; i++) {
            node *source = n->inputs[i] ? n->inputs[i]->producer : nullptr;
            if (source && source->taken && !source->cover && !n->taken &&
                made_by(n->inputs[i], "DequantizeLinear"))
                leave(source, "it belongs to a node that is left");
            if (source && !source->taken && n->taken && made_by(n->outputs[0], "QuantizeLinear"))
                leave(n, "it belongs to a node that is left");
        }
}

typedef struct member {
    /** How often, at most, a path to it goes from convpool to the runtime. */
    size_t level;
    /** Another of its part; the first of a part names itself. */
    size_t link;
    bool has_layer;
} member;

static size_t first_of(member *members, size_t i) {
    while (members[i].link != i)
        i = members[i].link = members[members[i].link].link;
    return i;
}

static void unite(member *members, size_t a, size_t b) {
    members[first_of(members, a)].link = first_of(members, b);
}

/** Neighbours of one level make a part, so no path leaves a part and comes back. */
static void form_parts(const model *m, member *members) {
    for (size_t i = 0; i < m->node_count; i++)
        members[i].link = i;
    for (size_t i = 0; i < m->node_count; i++) {
        const node *n = &m->nodes[i];
        for (int uniting = 0; uniting < 2; uniting++)
            for (size_t k = 0; k < n->read_count; k++) {
                const node *source = n->inputs[k] ? n->inputs[k]->producer : nullptr;
                const size_t s = source ? (size_t)(source - m->nodes) : i;
                const size_t level = members[s].level + (source && source->taken && !n->taken);
                if (level > members[i].level)
                    members[i].level = level;
                if (uniting && source && source->taken && n->taken && level == members[i].level)
                    unite(members, i, s);
            }
        if (n->cover)
            unite(members, i, (size_t)(n->cover - m->nodes));
    }
    for (size_t i = 0; i < m->node_count; i++) {
        const char *op_type = m->nodes[i].op_type;
        if (m->nodes[i].taken && (strstr(op_type, "Conv") || strstr(op_type, "Pool")))
            members[first_of(members, i)].has_layer = true;
    }
}

static OrtStatus *claim_parts(const provider *p, model *m, OrtEpGraphSupportInfo *claims) {
    member *members = cvp_heap_take(&m->heap, (int64_t)m->node_count, sizeof *members);
    const OrtNode **part = cvp_heap_take(&m->heap, (int64_t)m->node_count, sizeof(void *));
    if (!members || !part)
        return out_of_memory();
    form_parts(m, members);
    for (size_t i = 0; i < m->node_count; i++) {
        if (m->nodes[i].taken && !members[first_of(members, i)].has_layer)
            leave(&m->nodes[i], "it is not next to a convolution or pooling");
        const bool spent = p->takes_one_graph && p->has_compiled;
        if (m->nodes[i].taken && spent)
            leave(&m->nodes[i],
                  "in this version of the runtime each graph needs a provider of its own");
        size_t count = 0;
        for (size_t k = 0; members[i].has_layer && !spent && k < m->node_count; k++)
            if (first_of(members, k) == i)
                part[count++] = m->nodes[k].ort;
        const OrtNodeFusionOptions options = {ORT_API_VERSION, .drop_constant_initializers = true};
        if (count)
            TRY(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, part, count, &options));
    }
    return nullptr;
}

static OrtStatus *keep_findings(provider *p, const model *m) {
    cvp_heap_free(&p->heap);
    p->finding_count = 0;
    p->findings = cvp_heap_take(&p->heap, (int64_t)m->value_count, sizeof *p->findings);
    for (const value *v = m->values; v < m->values + m->value_count; v++) {
        if (v->rank <= SPATIAL || v->data)
            continue;
        const char *name = copy_text(&p->heap, v->name);
        if (!name || !p->findings)
            return out_of_memory();
        p->findings[p->finding_count++] = (finding){name, v->rank, v->dims[CHANNELS]};
    }
    return nullptr;
}

static OrtStatus *report(const provider *p, const model *m) {
    for (const node *n = m->nodes; n < m->nodes + m->node_count; n++) {
        if (n->owner)
            continue;
        char line[512];
        (void)snprintf(line, sizeof line, "convpool %s %.60s \"%.100s\"%s%s",
                       n->taken ? "takes" : "leaves", n->op_type,
                       n->output_count && n->outputs[0] ? n->outputs[0]->name : n->name,
                       n->taken ? "" : ": ", n->taken || !n->reason ? "" : n->reason);
        TRY(ort->Logger_LogMessage(p->logger, ORT_LOGGING_LEVEL_INFO, line, ORT_TSTR("partition.c"),
                                   __LINE__, __func__));
    }
    return nullptr;
}

static OrtStatus *claim_in(provider *p, const OrtGraph *graph, model *m,
                           OrtEpGraphSupportInfo *claims) {
    TRY(read_model(graph, m));
    TRY(try_nodes(p, m));
    leave_its_quantization(m);
    TRY(claim_parts(p, m, claims));
    TRY(keep_findings(p, m));
    return report(p, m);
}

OrtStatus *claim_nodes(provider *p, const OrtGraph *graph, OrtEpGraphSupportInfo *claims) {
    model m;
    OrtStatus *status = claim_in(p, graph, &m, claims);
    cvp_heap_free(&m.heap);
    return status;
}
