/* Planning a graph's convolutions and poolings, and sharing packed weights among its plans. */
#include "graph/plan.h"
#include "graph/steps/steps.h"
#include "graph/weights.h"

#include <math.h>
#include <stdlib.h>

/** A fresh plan must be this much faster to get packed weights of its own. */
static const double WORTH_PACKING = 1.08;

/** The node's convolution, with the graph's options. */
static cvp_conv_desc describe_node(const cvp_draft *d, int vertex, cvp_type type) {
    const cvp_node *node = &d->vertices[vertex].node;
    cvp_conv_desc desc = cvp_node_conv(&node->conv, &d->shapes[node->inputs[0]], type);
    desc.isa = d->plan->graph->kernels->isa;
    desc.precision = d->plan->graph->options.precision;
    return desc;
}

static double blocked_cycles(cvp_conv_desc desc) {
    desc.src.layout = desc.dst.layout = CVP_BLOCKED;
    cvp_conv draft;
    return cvp_plan_conv(&desc, (cvp_conv_options){}, &draft, nullptr) == CVP_OK
               ? cvp_conv_cycles(&draft)
               : INFINITY;
}

bool cvp_takes_upsampling(const cvp_draft *d, int conv, int64_t factors[CVP_MAX_RANK]) {
    const cvp_node *resize = &d->vertices[d->vertices[conv].node.inputs[0]].node;
    const cvp_conv_desc desc = describe_node(d, conv, CVP_F32);
    const cvp_window *window = &desc.window;
    bool possible = !desc.transposed && desc.weight_order == CVP_WEIGHTS_OI &&
                    desc.border == CVP_BORDER_ZERO && window->padding == CVP_PAD_EXPLICIT;
    double blocks = (double)(desc.batch * cvp_blocks(desc.in_channels));
    for (int i = 0; i < desc.rank; i++) {
        factors[i] = cvp_repeats_of(&resize->resize, i);
        possible &= factors[i] * d->shapes[resize->inputs[0]].size[i] == desc.size[i] &&
                    window->stride[i] == 1 && window->dilation[i] == 1 &&
                    cvp_max(window->pad_before[i], window->pad_after[i]) < window->kernel[i];
        blocks *= (double)desc.size[i];
    }
    const cvp_graph *graph = d->plan->graph;
    const cvp_pack *packed = graph->vertices[conv].packs;
    if (!possible || graph->forgot_weights)
        return possible && packed && packed->conv->layer.desc.transposed;
    return blocked_cycles(cvp_upsampling_conv(desc, factors, d->shapes[resize->inputs[0]].size)) <
           blocked_cycles(desc) + blocks * cvp_machine_for(graph->kernels)->convert_line;
}

static cvp_conv_desc describe_step(const cvp_draft *d, const cvp_step *step) {
    cvp_conv_desc desc = describe_node(d, step->vertex, step->src.tensor.view.type);
    if (step->upsampling[0])
        desc = cvp_upsampling_conv(desc, step->upsampling, step->src.tensor.shape.size);
    desc.weight_type = cvp_folds_weights(step) ? CVP_F32 : desc.weight_type;
    desc.dst_type = step->dst.tensor.view.type;
    desc.src = step->src.tensor.storage;
    desc.dst = step->dst.tensor.storage;
    if (step->stage_count) {
        desc.residual = step->stage->other.home != CVP_NONE;
        desc.activation = step->stage->activation;
    }
    return desc;
}

/** Gives the step packed weights that exist, if they suit it nearly as well as `fresh` would. */
static void find_pack(const cvp_graph *graph, cvp_step *step, const cvp_conv_desc *desc,
                      cvp_conv *fresh) {
    const bool must = graph->forgot_weights;
    double least = INFINITY, fresh_cycles[2];
    for (int i = 0; i < 2 && graph->vertices[step->vertex].packs; i++)
        fresh_cycles[i] = cvp_method_cycles(fresh, i < fresh->methods ? i : 0);
    for (cvp_pack *pack = graph->vertices[step->vertex].packs; pack; pack = pack->next) {
        const cvp_conv_desc *theirs = &pack->conv->layer.desc;
        cvp_conv draft;
        if (theirs->transposed != desc->transposed || theirs->weight_type != desc->weight_type ||
            cvp_replan_conv(pack->conv, desc, &draft, nullptr) != CVP_OK)
            continue;
        const double cycles = cvp_method_cycles(&draft, pack->method);
        if ((step->pack && cycles >= least) ||
            (!must && cycles > WORTH_PACKING * fresh_cycles[pack->method]))
            continue;
        least = cycles;
        step->pack = pack;
        *fresh = draft;
    }
}

static cvp_status draft_conv(const cvp_step *step, const cvp_conv_desc *desc, double weight_price,
                             cvp_conv *draft, cvp_error *error) {
    const cvp_conv_options options = {.varying_zero_point = step->extra.home != CVP_NONE,
                                      .weight_price = weight_price};
    return cvp_plan_conv(desc, options, draft, error);
}

static cvp_status plan_conv(const cvp_draft *d, cvp_step *step, double weight_price,
                            cvp_error *error) {
    const cvp_conv_desc desc = describe_step(d, step);
    cvp_conv draft;
    CVP_TRY(draft_conv(step, &desc, weight_price, &draft, error));
    find_pack(d->plan->graph, step, &desc, &draft);
    if (step->pack)
        step->pack->users++;
    return cvp_publish_conv(&draft, &step->conv, error);
}

static double count_packed_bytes(const cvp_draft *d, double weight_price) {
    double bytes = 0;
    for (const cvp_step *step = d->plan->steps; step < d->plan->steps + d->plan->step_count;
         step++) {
        if (step->kind != CVP_STEP_CONV)
            continue;
        const cvp_conv_desc desc = describe_step(d, step);
        cvp_conv draft;
        if (draft_conv(step, &desc, weight_price, &draft, nullptr) == CVP_OK)
            bytes += (double)draft.packed_bytes;
    }
    return bytes;
}

static double room_for_weights(const cvp_draft *d) {
    const cvp_graph *graph = d->plan->graph;
    if (graph->options.most_packed_bytes)
        return (double)graph->options.most_packed_bytes - (double)graph->packed_bytes;
    const cvp_machine *m = cvp_machine_for(graph->kernels);
    double weights = 0, tensor = 0;
    for (const cvp_step *step = d->plan->steps; step < d->plan->steps + d->plan->step_count;
         step++) {
        const cvp_conv_desc *desc = &d->vertices[step->vertex].node.conv.desc;
        if (step->kind == CVP_STEP_CONV)
            weights += (double)cvp_count_weights(desc) * (cvp_is_quantized(desc->type) ? 1 : 4) *
                       (desc->rank == 2 ? 2 : 1);
        tensor = fmax(tensor, (double)step->dst.tensor.bytes);
    }
    return fmax((double)m->packed_multiple * weights + (double)m->packed_tensors * tensor,
                (double)m->least_packed_bytes);
}

/** About the least price that meets the limit: the layers that gain least for a byte give way. */
static double find_weight_price(const cvp_draft *d) {
    const double room = room_for_weights(d);
    if (d->plan->graph->forgot_weights || count_packed_bytes(d, 0) <= room)
        return 0;
    double low = 0x1p-6, high = 0x1p26;
    for (int halving = 0; halving < 8; halving++) {
        const double middle = sqrt(low * high);
        *(count_packed_bytes(d, middle) > room ? &low : &high) = middle;
    }
    return high;
}

static cvp_status add_pack(const cvp_draft *d, cvp_step *step, cvp_error *error) {
    cvp_graph *graph = d->plan->graph;
    if (graph->forgot_weights)
        return CVP_INVALID(error, "graph has forgotten weights that it had not packed");
    cvp_free_packs(graph, step->vertex, false);
    const size_t bytes = step->conv->packed_bytes;
    cvp_pack *pack = malloc(sizeof *pack + CVP_CACHE_LINE + bytes);
    if (!pack)
        return CVP_NO_MEMORY(error, "packed weights");
    cvp_pack **packs = &graph->vertices[step->vertex].packs;
    *pack = (cvp_pack){.next = *packs, .users = 1, .data = cvp_aligned(pack + 1)};
    cvp_error cause;
    cvp_status status =
        cvp_pack_step(&d->vertices[step->vertex].node.conv, step, pack->data, &cause);
    if (status == CVP_OK)
        status = cvp_publish_conv(step->conv, &pack->conv, &cause);
    if (status != CVP_OK) {
        free(pack);
        cvp_explain(error, "in node %d: %.200s", step->vertex, cause.message);
        return status;
    }
    const cvp_method *method;
    cvp_open_packed(step->conv, pack->data, bytes, &(cvp_packed_header){}, &method, nullptr);
    pack->method = (int)(method - step->conv->method);
    step->pack = *packs = pack;
    graph->packed_bytes += bytes;
    return CVP_OK;
}

void cvp_free_packs(cvp_graph *graph, int index, bool keeps_one) {
    cvp_pack **first = &graph->vertices[index].packs;
    for (cvp_pack **link = first; *link;) {
        cvp_pack *pack = *link;
        if (pack->users || (keeps_one && link == first && !pack->next)) {
            link = &pack->next;
            continue;
        }
        *link = pack->next;
        graph->packed_bytes -= pack->conv->packed_bytes;
        cvp_conv_destroy(pack->conv);
        free(pack);
    }
}

static cvp_status plan_pool(const cvp_draft *d, cvp_step *step, cvp_error *error) {
    const cvp_tensor *src = &step->src.tensor, *dst = &step->dst.tensor;
    cvp_pool_desc desc =
        cvp_node_pool(&d->vertices[step->vertex].node.pool, &src->shape, src->view.type);
    desc.isa = d->plan->graph->kernels->isa;
    desc.dst_type = dst->view.type;
    desc.src = src->storage;
    desc.dst = dst->storage;
    return cvp_pool_create(&desc, &step->pool, error);
}

cvp_status cvp_plan_layers(const cvp_draft *d, cvp_error *error) {
    const cvp_step *end = d->plan->steps + d->plan->step_count;
    const double weight_price = find_weight_price(d);
    for (cvp_step *step = d->plan->steps; step < end; step++) {
        if (step->kind == CVP_STEP_CONV)
            CVP_TRY(plan_conv(d, step, weight_price, error));
        if (step->kind == CVP_STEP_POOL)
            CVP_TRY(plan_pool(d, step, error));
    }
    for (cvp_step *step = d->plan->steps; step < end; step++)
        if (step->conv && !step->pack)
            CVP_TRY(add_pack(d, step, error));
    cvp_graph *graph = d->plan->graph;
    graph->packed_all = true;
    for (int i = 0; i < d->count; i++)
        graph->packed_all &= !d->readers[i] || graph->vertices[i].node.kind != CVP_NODE_CONV ||
                             graph->vertices[i].packs;
    return CVP_OK;
}
