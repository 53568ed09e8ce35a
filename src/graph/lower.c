/*
 * From vertices to steps. A vertex joins the step that writes its input if nothing else reads that,
 * and the step then runs in its place.
 */
#include "graph/plan.h"
#include "graph/steps/steps.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/** With fewer, a blocked tensor is mostly spare lanes. */
enum { FEWEST_BLOCKED_CHANNELS = 8 };

typedef struct lowering {
    const cvp_draft *draft;
    cvp_graph_plan *plan;
    /** The vertex at hand. */
    int index;
    const cvp_vertex *vertex;
    bool out_of_memory;
} lowering;

static const cvp_operand NO_OPERAND = {.home = CVP_NONE};

static cvp_operand plain(int home) { return (cvp_operand){.home = home, .scale = 1}; }

static cvp_operand coded(int home, const cvp_quantize_node *q) {
    return (cvp_operand){.home = home, .scale = q->scale, .zero_point = q->zero_point};
}

static cvp_layout usual_layout(int64_t channels) {
    return channels < FEWEST_BLOCKED_CHANNELS ? CVP_CHANNELS_FIRST : CVP_BLOCKED;
}

static int add_home(cvp_graph_plan *plan, cvp_shape shape, cvp_type type, cvp_layout layout) {
    plan->homes[plan->home_count] = (cvp_home){shape,
                                               type,
                                               layout,
                                               .host = CVP_NONE,
                                               .writer = CVP_NONE,
                                               .input = CVP_NONE,
                                               .output = CVP_NONE};
    return plan->home_count++;
}

static void lodge(cvp_graph_plan *plan, int home, int host, int64_t first_channel) {
    plan->homes[home].host = host;
    plan->homes[home].first_channel = first_channel;
    plan->homes[host].hosts = true;
}

static void write_to(lowering *l, cvp_step *step, cvp_operand dst) {
    if (step->dst.home != CVP_NONE)
        l->plan->homes[step->dst.home].writer = CVP_NONE;
    step->dst = dst;
    step->position = l->index;
    l->plan->homes[dst.home].writer = (int)(step - l->plan->steps);
}

static cvp_step *add_step(lowering *l, cvp_step_kind kind, cvp_operand src, cvp_operand dst) {
    cvp_step *step = &l->plan->steps[l->plan->step_count++];
    *step = (cvp_step){kind, l->index, .dst = NO_OPERAND, .src = src, .extra = NO_OPERAND};
    write_to(l, step, dst);
    return step;
}

/** The parts of a stage, in order. */
typedef enum stage_part { AFFINE, OTHER, ACTIVATION, NOTHING } stage_part;

/** The stage that can take a part next, which may be a new one; or NULL. */
static cvp_map_stage *open_stage(cvp_step *step, stage_part wanted) {
    cvp_map_stage *last = step->stage_count ? &step->stage[step->stage_count - 1] : nullptr;
    if (last && wanted == NOTHING)
        return last;
    if (last && last->activation.kind == CVP_IDENTITY &&
        (wanted == ACTIVATION || last->other.home == CVP_NONE))
        return last;
    if (step->stage_count == (step->kind == CVP_STEP_MAP ? CVP_MOST_STAGES : 1))
        return nullptr;
    step->stage[step->stage_count] = (cvp_map_stage){.other = NO_OPERAND};
    return &step->stage[step->stage_count++];
}

/** Appends x * scales + shifts. Each is for every channel, or with a `step` of 0 for all. */
static void compose(lowering *l, cvp_map_stage *stage, int64_t channels, const float *scales,
                    const float *shifts, int64_t step) {
    const bool first = !stage->scales;
    if (first) {
        stage->scales = cvp_heap_take(&l->plan->heap, 2 * (channels + CVP_BLOCK), sizeof(float));
        l->out_of_memory |= !stage->scales;
        if (!stage->scales)
            return;
        stage->shifts = stage->scales + channels + CVP_BLOCK;
    }
    for (int64_t c = 0; c < channels; c++) {
        stage->scales[c] = (first ? 1 : stage->scales[c]) * scales[c * step];
        stage->shifts[c] =
            first ? shifts[c * step] : stage->shifts[c] * scales[c * step] + shifts[c * step];
    }
}

/** A step that copies, and will take any stages. */
static cvp_step *add_map(lowering *l, cvp_operand src, cvp_operand dst) {
    cvp_step *step = add_step(l, CVP_STEP_MAP, src, dst);
    if (src.scale != 1)
        compose(l, open_stage(step, AFFINE), l->plan->homes[dst.home].shape.channels, &src.scale,
                &(float){}, 0);
    return step;
}

/** A value for a step that can dequantise as it reads. */
static cvp_operand read_through(const lowering *l, cvp_value value) {
    const cvp_node *node = &l->draft->vertices[value].node;
    return node->kind == CVP_NODE_DEQUANTIZE ? coded(node->inputs[0], &node->quantize)
                                             : plain(value);
}

/** A value for one that cannot. */
static cvp_operand read_real(lowering *l, cvp_value value) {
    if (l->draft->vertices[value].node.kind == CVP_NODE_DEQUANTIZE &&
        l->plan->homes[value].writer == CVP_NONE && !cvp_is_empty(&l->draft->shapes[value]))
        add_map(l, read_through(l, value), plain(value));
    return plain(value);
}

/** A float32 copy in that layout. */
static cvp_operand read_copy(lowering *l, cvp_value value, cvp_layout layout) {
    const cvp_operand copy = plain(add_home(l->plan, l->draft->shapes[value], CVP_F32, layout));
    add_map(l, read_through(l, value), copy);
    return copy;
}

static bool is_integer_conv(const lowering *l, const cvp_step *step) {
    return step->kind == CVP_STEP_CONV && cvp_is_quantized(l->plan->homes[step->src.home].type);
}

/** Whether a convolution can add `residual` as it writes to the vertex at hand. */
static bool suits_as_residual(const lowering *l, int residual) {
    const cvp_home *theirs = &l->plan->homes[residual], *ours = &l->plan->homes[l->index];
    const cvp_storage a = cvp_storage_of(l->plan, residual), b = cvp_storage_of(l->plan, l->index);
    return cvp_same_shape(&theirs->shape, &ours->shape) && theirs->type == ours->type &&
           a.layout == b.layout && !a.parent_channels && !b.parent_channels;
}

/** The step that writes `value`, if the vertex at hand may join it. */
static cvp_step *open_step(const lowering *l, cvp_value value) {
    const cvp_home *home = &l->plan->homes[value], *result = &l->plan->homes[l->index];
    if (l->draft->readers[value] != 1 || home->writer == CVP_NONE ||
        !cvp_same_shape(&home->shape, &result->shape))
        return nullptr;
    cvp_step *step = &l->plan->steps[home->writer];
    if (step->kind != CVP_STEP_CONV)
        return step->kind == CVP_STEP_MAP ? step : nullptr;
    if (step->stage_count && step->stage->other.home != CVP_NONE &&
        !suits_as_residual(l, step->stage->other.home))
        return nullptr;
    const bool writable = is_integer_conv(l, step) ? cvp_type_bytes(result->type) != 2
                                                   : !cvp_is_quantized(result->type);
    return writable ? step : nullptr;
}

/** Joins `step` if that is not NULL and has room for the part; or starts a map from `value`. */
static cvp_map_stage *join_or_start(lowering *l, cvp_step *step, cvp_value value,
                                    stage_part wanted) {
    cvp_map_stage *stage = step ? open_stage(step, wanted) : nullptr;
    if (!stage)
        return open_stage(add_map(l, read_through(l, value), plain(l->index)), wanted);
    write_to(l, step, plain(l->index));
    l->plan->homes[l->index].whole = step->kind == CVP_STEP_CONV && stage->other.home != CVP_NONE;
    return stage;
}

static void lower_affine(lowering *l, cvp_value input) {
    const cvp_vertex *v = l->vertex;
    cvp_step *step = open_step(l, input);
    const float *earlier =
        step && step->stage_count ? step->stage[step->stage_count - 1].scales : nullptr;
    bool changes = false, moderate = true;
    for (int64_t c = 0; c < v->channels; c++) {
        const float scale = fabsf(v->scales[c] * (earlier ? earlier[c] : 1));
        changes |= v->scales[c] != 1 || v->shifts[c] != 0;
        moderate &= (scale < 0x1p20F && scale > 0x1p-20F) || v->scales[c] == 0;
    }
    if (!changes) {
        join_or_start(l, step, input, NOTHING);
        return;
    }
    /* Scales that are joined, to each other or to weights, must stay in range. */
    if (step && (!moderate || is_integer_conv(l, step)))
        step = nullptr;
    compose(l, join_or_start(l, step, input, AFFINE), v->channels, v->scales, v->shifts, 1);
}

/** What a sum or a product does if it goes on from one of its inputs; the best last. */
typedef enum footing { BROADCASTS, STARTS_MAP, JOINS_MAP, JOINS_CONV } footing;

static footing footing_on(const lowering *l, cvp_value value, cvp_value other) {
    const cvp_step *step = open_step(l, value);
    if (step && step->kind == CVP_STEP_MAP)
        return JOINS_MAP;
    const bool full =
        !step || (step->stage_count && (step->stage->other.home != CVP_NONE ||
                                        step->stage->activation.kind != CVP_IDENTITY));
    if (!full && l->vertex->node.kind == CVP_NODE_ADD && !is_integer_conv(l, step) &&
        read_through(l, other).home == other && suits_as_residual(l, other))
        return JOINS_CONV;
    return cvp_same_shape(&l->draft->shapes[value], &l->draft->shapes[l->index]) ? STARTS_MAP
                                                                                 : BROADCASTS;
}

static void lower_binary(lowering *l, const cvp_value inputs[2]) {
    const footing on[] = {footing_on(l, inputs[0], inputs[1]), footing_on(l, inputs[1], inputs[0])};
    const int head = on[0] == on[1] ? inputs[1] > inputs[0] : on[1] > on[0];
    cvp_map_stage *stage = join_or_start(
        l, on[head] >= JOINS_MAP ? open_step(l, inputs[head]) : nullptr, inputs[head], OTHER);
    stage->other = read_through(l, inputs[!head]);
    stage->multiplies = l->vertex->node.kind == CVP_NODE_MULTIPLY;
    if (on[head] == JOINS_CONV) {
        l->plan->homes[l->index].whole = true;
        l->plan->homes[cvp_find_buffer(l->plan, stage->other.home, &(int64_t){})].whole = true;
    }
}

static void lower_quantize(lowering *l, cvp_value input) {
    const cvp_operand dst = coded(l->index, &l->vertex->node.quantize);
    const int writer = l->plan->homes[input].writer;
    cvp_step *step = open_step(l, input);
    if (l->draft->readers[input] == 1 && writer != CVP_NONE &&
        l->plan->steps[writer].kind == CVP_STEP_POOL)
        step = &l->plan->steps[writer];
    if (step)
        write_to(l, step, dst);
    else if (!l->plan->homes[l->index].hosts)
        add_map(l, read_through(l, input), dst);
}

/** Runs right after its source is written, and so perhaps in the same pass. */
static void add_reduction(lowering *l, cvp_step_kind kind, cvp_operand src, cvp_operand dst) {
    cvp_step *step = add_step(l, kind, src, dst);
    step->extra = plain(add_home(l->plan, (cvp_shape){1, 0, 1, {1}}, CVP_F32, CVP_CHANNELS_FIRST));
    const int writer = l->plan->homes[src.home].writer;
    if (writer != CVP_NONE)
        step->position = l->plan->steps[writer].position;
}

static void lower_group_norm(lowering *l, cvp_value input) {
    const cvp_shape *shape = &l->draft->shapes[input];
    const cvp_operand src = read_real(l, input),
                      factors = plain(add_home(
                          l->plan, (cvp_shape){1, shape->batch, 3, {shape->channels + CVP_BLOCK}},
                          CVP_F32, CVP_CHANNELS_FIRST));
    add_reduction(l, CVP_STEP_MOMENTS, src, factors);
    cvp_step *step = add_map(l, src, plain(l->index));
    step->extra = factors;
    compose(l, open_stage(step, AFFINE), shape->channels, l->vertex->scales, l->vertex->shifts, 1);
}

static void lower_pool(lowering *l, cvp_value input) {
    const cvp_pool_desc *pool = &l->vertex->node.pool;
    bool global_mean = pool->adaptive && pool->kind == CVP_POOL_AVERAGE && !pool->divisor_override;
    for (int i = 0; i < pool->rank; i++)
        global_mean &= pool->adaptive_size[i] == 1;
    const cvp_home *home = &l->plan->homes[input];
    if (global_mean && home->writer != CVP_NONE && home->type == CVP_F32 &&
        cvp_storage_of(l->plan, input).layout == CVP_BLOCKED)
        add_reduction(l, CVP_STEP_MEANS, plain(input), plain(l->index));
    else
        add_step(l, CVP_STEP_POOL, read_through(l, input), plain(l->index));
}

static void lower_conv(lowering *l, cvp_value input) {
    const cvp_node *node = &l->vertex->node;
    const cvp_conv_desc *desc = &node->conv.desc;
    const int64_t *factors = l->vertex->upsampling;
    if (factors[0])
        input = l->draft->vertices[input].node.inputs[0];
    cvp_step *step = add_step(l, CVP_STEP_CONV, read_real(l, input), plain(l->index));
    memcpy(step->upsampling, factors, sizeof step->upsampling);
    if (!is_integer_conv(l, step))
        return;
    step->src =
        coded(input, &(cvp_quantize_node){desc->type, desc->src.scale, desc->src.zero_point});
    step->dst = coded(l->index,
                      &(cvp_quantize_node){desc->dst_type, desc->dst.scale, desc->dst.zero_point});
    if (node->input_count > 1) {
        step->extra = plain(node->inputs[1]);
        step->src.zero_point = cvp_traits(desc->type).least;
    }
}

static void lower_resize(lowering *l, cvp_value input) {
    const int reader = l->draft->reader[l->index];
    int64_t factors[CVP_MAX_RANK] = {};
    if (l->draft->readers[l->index] == 1 && l->draft->vertices[reader].node.kind == CVP_NODE_CONV &&
        cvp_takes_upsampling(l->draft, reader, factors)) {
        memcpy(l->draft->vertices[reader].upsampling, factors, sizeof factors);
        return;
    }
    /* Its kernel reads float32 in whole blocks, or from planes to planes. */
    const cvp_storage from = cvp_storage_of(l->plan, input);
    const bool readable = from.layout == CVP_BLOCKED
                              ? from.first_channel % CVP_BLOCK == 0
                              : from.layout == CVP_CHANNELS_FIRST &&
                                    l->vertex->channels < FEWEST_BLOCKED_CHANNELS &&
                                    cvp_storage_of(l->plan, l->index).layout == CVP_CHANNELS_FIRST;
    const cvp_operand src = readable && l->plan->homes[input].type == CVP_F32
                                ? read_real(l, input)
                                : read_copy(l, input, CVP_BLOCKED);
    l->plan->homes[src.home].whole = true;
    l->plan->homes[l->index].whole = cvp_storage_of(l->plan, src.home).layout != CVP_BLOCKED;
    cvp_step *step = add_step(l, CVP_STEP_RESIZE, src, plain(l->index));
    l->out_of_memory |= !cvp_list_samples(l->plan, &l->vertex->node.resize, step);
}

static bool is_movable(const cvp_home *home) {
    return home->host == CVP_NONE && home->input == CVP_NONE && !home->whole;
}

static void lower_depth_to_space(lowering *l, cvp_value input) {
    cvp_home *home = &l->plan->homes[input];
    /* Only a plain layout has every so many channels at equal steps. */
    const bool shuffles = l->vertex->node.depth_to_space.shuffles;
    if (shuffles && is_movable(home) && !home->hosts && l->draft->readers[input] == 1)
        home->layout = CVP_CHANNELS_FIRST;
    const bool readable = !shuffles || cvp_storage_of(l->plan, input).layout != CVP_BLOCKED;
    const cvp_operand src =
        readable ? read_real(l, input) : read_copy(l, input, CVP_CHANNELS_FIRST);
    l->plan->homes[src.home].whole = true;
    add_step(l, CVP_STEP_DEPTH_TO_SPACE, src, plain(l->index));
}

/** Parts are written where they belong if they can be, and else copied there. */
static void lower_concat(lowering *l) {
    const cvp_node *node = &l->vertex->node,
                   *reader = &l->draft->vertices[l->draft->reader[l->index]].node;
    const cvp_operand all = l->draft->readers[l->index] == 1 && reader->kind == CVP_NODE_QUANTIZE
                                ? coded(l->draft->reader[l->index], &reader->quantize)
                                : plain(l->index);
    const cvp_type type = l->plan->homes[all.home].type;
    const cvp_layout layout = cvp_storage_of(l->plan, all.home).layout;
    int64_t first = 0;
    for (int i = 0; i < node->input_count; first += l->draft->shapes[node->inputs[i++]].channels) {
        const cvp_operand src = read_through(l, node->inputs[i]);
        const cvp_home *part = &l->plan->homes[src.home];
        const bool alike = part->type == type && src.scale == all.scale &&
                           src.zero_point == all.zero_point,
                   relaid = part->layout != layout,
                   aligned = layout != CVP_BLOCKED || first % CVP_BLOCK == 0;
        if (is_movable(part) && alike && aligned &&
            !(relaid && (part->hosts || l->draft->readers[src.home] > 1))) {
            lodge(l->plan, src.home, all.home, first);
            continue;
        }
        cvp_operand dst = all;
        dst.home = add_home(l->plan, part->shape, type, layout);
        lodge(l->plan, dst.home, all.home, first);
        add_map(l, src, dst);
    }
}

static void lower_vertex(lowering *l) {
    const cvp_node *node = &l->vertex->node;
    const cvp_value input = node->input_count ? node->inputs[0] : CVP_NONE;
    switch (node->kind) {
    case CVP_NODE_INPUT:
    case CVP_NODE_DEQUANTIZE: break;
    case CVP_NODE_OUTPUT:
        if (l->plan->homes[input].host != l->index)
            add_map(l, read_through(l, input), plain(l->index));
        break;
    case CVP_NODE_CONV: lower_conv(l, input); break;
    case CVP_NODE_POOL: lower_pool(l, input); break;
    case CVP_NODE_ADD:
    case CVP_NODE_MULTIPLY: lower_binary(l, node->inputs); break;
    case CVP_NODE_AFFINE:
    case CVP_NODE_BATCH_NORM: lower_affine(l, input); break;
    case CVP_NODE_ACTIVATION:
        join_or_start(l, open_step(l, input), input, ACTIVATION)->activation = node->activation;
        break;
    case CVP_NODE_GROUP_NORM: lower_group_norm(l, input); break;
    case CVP_NODE_RESIZE: lower_resize(l, input); break;
    case CVP_NODE_PAD: add_step(l, CVP_STEP_PAD, read_real(l, input), plain(l->index)); break;
    case CVP_NODE_CONCAT: lower_concat(l); break;
    case CVP_NODE_SPLIT:
        lodge(l->plan, l->index, read_real(l, input).home, node->split.first_channel);
        l->plan->homes[l->index].type = l->plan->homes[input].type;
        break;
    case CVP_NODE_DEPTH_TO_SPACE: lower_depth_to_space(l, input); break;
    case CVP_NODE_QUANTIZE: lower_quantize(l, input); break;
    }
}

/** Has a value written straight to its output, if that loses nothing. */
static void offer_output(const cvp_draft *d, int output) {
    const cvp_value value = d->vertices[output].node.inputs[0];
    const cvp_node *node = &d->vertices[value].node;
    cvp_home *home = &d->plan->homes[value];
    const cvp_type type = d->plan->homes[output].type;
    const bool converts = d->readers[value] == 1 && node->kind != CVP_NODE_CONCAT &&
                          !(node->kind == CVP_NODE_CONV && cvp_is_quantized(node->conv.desc.type));
    if (!is_movable(home) || node->kind == CVP_NODE_SPLIT || node->kind == CVP_NODE_DEQUANTIZE ||
        (home->type != type && !converts))
        return;
    home->type = type;
    lodge(d->plan, value, output, 0);
}

static void make_homes(const cvp_draft *d) {
    cvp_graph_plan *plan = d->plan;
    for (int i = 0; i < d->count; i++) {
        const cvp_vertex *v = &d->vertices[i];
        const bool input = v->node.kind == CVP_NODE_INPUT, output = v->node.kind == CVP_NODE_OUTPUT;
        add_home(plan, d->shapes[i], v->type,
                 input || output ? v->node.port.layout : usual_layout(v->channels));
        if (input)
            plan->homes[i].input = v->slot;
        if (output) {
            plan->homes[i].output = v->slot;
            offer_output(d, i);
        }
        if (input || output) {
            cvp_port *port = &plan->ports[v->slot + (output ? plan->graph->inputs : 0)];
            port->home = i;
            cvp_tensor_bytes(&d->shapes[i], v->type, (cvp_storage){.layout = v->node.port.layout},
                             &port->bytes, nullptr);
            (void)snprintf(port->name, sizeof port->name, "%sputs[%d]", input ? "in" : "out",
                           v->slot);
        }
    }
}

/** By position, and otherwise as they were made. */
static void sort_steps(cvp_graph_plan *plan) {
    for (int i = 1; i < plan->step_count; i++) {
        int to = i;
        while (to > 0 && plan->steps[to - 1].position > plan->steps[i].position)
            to--;
        if (to == i)
            continue;
        const cvp_step moved = plan->steps[i];
        memmove(&plan->steps[to + 1], &plan->steps[to], (size_t)(i - to) * sizeof moved);
        plan->steps[to] = moved;
    }
    for (int i = 0; i < plan->step_count; i++)
        plan->homes[plan->steps[i].dst.home].writer = i;
}

bool cvp_lower(cvp_draft *d) {
    cvp_graph_plan *plan = d->plan;
    /* A vertex adds at most a copy of each input, and a normalisation two homes and two steps. */
    int64_t extra = 0;
    for (int i = 0; i < d->count; i++)
        extra += d->readers[i] ? d->vertices[i].node.input_count +
                                     (d->vertices[i].node.kind == CVP_NODE_GROUP_NORM)
                               : 0;
    plan->homes = cvp_heap_take(&plan->heap, d->count + extra, sizeof *plan->homes);
    plan->steps = cvp_heap_take(&plan->heap, d->count + extra, sizeof *plan->steps);
    plan->ports =
        cvp_heap_take(&plan->heap, plan->graph->inputs + plan->graph->outputs, sizeof *plan->ports);
    if (!plan->homes || !plan->steps || !plan->ports)
        return false;
    make_homes(d);
    lowering l = {.draft = d, .plan = plan};
    for (l.index = 0; l.index < d->count; l.index++) {
        l.vertex = &d->vertices[l.index];
        if (d->readers[l.index] && !cvp_is_empty(&d->shapes[l.index]))
            lower_vertex(&l);
    }
    sort_steps(plan);
    return !l.out_of_memory;
}
