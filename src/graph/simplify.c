/* Rewrites of the vertices that hold at any size. */
#include "graph/plan.h"

#include <math.h>

static void count_readers(cvp_draft *d) {
    for (int i = 0; i < d->count; i++)
        d->readers[i] = d->vertices[i].node.kind == CVP_NODE_OUTPUT;
    for (int i = d->count - 1; i >= 0; i--) {
        const cvp_node *node = &d->vertices[i].node;
        for (int k = 0; d->readers[i] && k < node->input_count; k++)
            if (d->readers[node->inputs[k]]++ == 0)
                d->reader[node->inputs[k]] = i;
    }
}

/** scale * value + shift, with the same constants in all channels. */
typedef struct line {
    cvp_value value;
    double scale, shift;
} line;

static bool is_uniform(const cvp_vertex *v) {
    bool uniform = v->node.kind == CVP_NODE_AFFINE;
    for (int64_t c = 1; uniform && c < v->channels; c++)
        uniform = v->scales[c] == v->scales[0] && v->shifts[c] == v->shifts[0];
    return uniform;
}

/** `value` in terms of what lies behind such maps, as far as nothing else reads them. */
static line trace(const cvp_draft *d, cvp_value value) {
    line l = {value, 1, 0};
    while (d->readers[l.value] == 1 && is_uniform(&d->vertices[l.value])) {
        const cvp_vertex *v = &d->vertices[l.value];
        l = (line){v->node.inputs[0], l.scale * v->scales[0], l.scale * v->shifts[0] + l.shift};
    }
    return l;
}

/** As close as float32 constants get. */
static bool is_near(double a, double b) { return fabs(a - b) <= 3e-7 * fabs(b); }

/**
 * The activation that is x times outer(gate(inner(x))), but for the factor that this also gives; or
 * CVP_IDENTITY.
 */
static cvp_activation_kind match_gate(cvp_activation gate, line inner, line outer, double *factor) {
    if (gate.kind == CVP_HARD_SIGMOID) {
        inner = (line){0, inner.scale * gate.slope, inner.shift * gate.slope + 0.5};
        gate = (cvp_activation){.kind = CVP_CLAMP, .min = 0, .max = 1};
    }
    *factor = outer.scale;
    if (gate.kind == CVP_SIGMOID && inner.scale == 1 && inner.shift == 0 && outer.shift == 0)
        return CVP_SILU;
    *factor = 2 * outer.scale;
    if (gate.kind == CVP_ERF && is_near(inner.scale, sqrt(0.5)) && inner.shift == 0 &&
        outer.shift == outer.scale)
        return CVP_GELU;
    *factor = gate.max * outer.scale;
    if (gate.kind == CVP_CLAMP && gate.min == 0 && isfinite(gate.max) && outer.shift == 0 &&
        is_near(6 * inner.scale, gate.max) && is_near(2 * inner.shift, gate.max))
        return CVP_HARD_SWISH;
    return CVP_IDENTITY;
}

static bool rewire(cvp_draft *d, cvp_vertex *v, cvp_value input) {
    cvp_value *inputs = cvp_heap_take(&d->plan->heap, 1, sizeof *inputs);
    if (inputs)
        *inputs = input;
    v->node.inputs = inputs;
    v->node.input_count = 1;
    return inputs;
}

/** Makes the gate of a product the whole activation, and the product its factor. */
static bool join_gate(cvp_draft *d, cvp_vertex *product, int side) {
    const cvp_value self = (cvp_value)(product - d->vertices);
    const line x = trace(d, product->node.inputs[side]),
               outer = trace(d, product->node.inputs[!side]);
    cvp_vertex *gate = &d->vertices[outer.value];
    if (gate->node.kind != CVP_NODE_ACTIVATION || d->readers[outer.value] != 1 || x.shift != 0)
        return true;
    const line inner = trace(d, gate->node.inputs[0]);
    double factor;
    const cvp_activation_kind kind = match_gate(gate->node.activation, inner, outer, &factor);
    if (inner.value != x.value || kind == CVP_IDENTITY)
        return true;
    float *scales = cvp_heap_take(&d->plan->heap, 2 * product->channels, sizeof *scales);
    if (!scales)
        return false;
    factor *= x.scale;
    /* The next map may undo the factor. */
    cvp_vertex *next = &d->vertices[d->reader[self]];
    const bool undone =
        d->readers[self] == 1 && is_uniform(next) && is_near(factor * next->scales[0], 1);
    for (int64_t c = 0; c < product->channels; c++)
        scales[c] = undone || is_near(factor, 1) ? 1 : (float)factor;
    if (undone)
        next->scales = scales;
    product->node.kind = CVP_NODE_AFFINE;
    product->scales = scales;
    product->shifts = scales + product->channels;
    gate->node.activation.kind = kind;
    d->readers[x.value]--;
    return rewire(d, gate, x.value) && rewire(d, product, outer.value);
}

static bool join_pad(cvp_draft *d, cvp_vertex *conv) {
    const cvp_node *pad = &d->vertices[conv->node.inputs[0]].node;
    cvp_conv_desc *desc = &conv->node.conv.desc;
    cvp_window *window = &desc->window;
    if (pad->kind != CVP_NODE_PAD || desc->transposed || window->padding != CVP_PAD_EXPLICIT ||
        cvp_is_empty(&d->shapes[pad->inputs[0]]))
        return true;
    const bool zeros = pad->pad.border == CVP_BORDER_ZERO && desc->border == CVP_BORDER_ZERO;
    for (int i = 0; i < conv->rank; i++)
        if (!zeros && (window->pad_before[i] || window->pad_after[i]))
            return true;
    for (int i = 0; i < conv->rank; i++) {
        window->pad_before[i] += pad->pad.before[i];
        window->pad_after[i] += pad->pad.after[i];
    }
    desc->border = pad->pad.border;
    return rewire(d, conv, pad->inputs[0]);
}

bool cvp_simplify(cvp_draft *d) {
    count_readers(d);
    for (cvp_vertex *v = d->vertices; v < d->vertices + d->count; v++) {
        if (!d->readers[v - d->vertices])
            continue;
        for (int side = 0; side < 2 && v->node.kind == CVP_NODE_MULTIPLY; side++)
            if (!join_gate(d, v, side))
                return false;
        if (v->node.kind == CVP_NODE_CONV && !join_pad(d, v))
            return false;
    }
    count_readers(d);
    return true;
}
