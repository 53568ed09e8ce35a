/* Growing random graphs. */
#include "graph/graph.h"
#include "harness/network.h"

#include <math.h>

typedef struct growth {
    network n;
    /** The real values so far, and which values are exact, so that quantising cannot tip them. */
    cvp_value real[MOST_VALUES];
    int count;
    bool exact[MOST_VALUES];
} growth;

static cvp_layout any_layout(growth *g) {
    return (cvp_layout)between(&g->n.r, CVP_CHANNELS_FIRST, CVP_BLOCKED);
}
static cvp_type any_float(growth *g) {
    return (cvp_type)PICK(&g->n.r, CVP_F32, CVP_F32, CVP_F32, CVP_F16, CVP_BF16);
}
static int64_t any_channels(growth *g) {
    return PICK(&g->n.r, 1, 3, 8, 12, 16, 16, 16, 24, 32, 32, 40);
}

static int64_t count_elements(const cvp_shape *shape) {
    int64_t count = shape->batch * shape->channels;
    for (int i = 0; i < shape->rank; i++)
        count *= shape->size[i];
    return count;
}

static cvp_value exact_if(growth *g, cvp_value value, bool exact) {
    g->exact[value] = exact;
    return value;
}

static cvp_value fresh_input(growth *g, cvp_shape shape) {
    return exact_if(g, add_input(&g->n, shape, any_float(g), any_layout(g)), true);
}

static cvp_conv_desc random_window(growth *g, cvp_value x) {
    rng *r = &g->n.r;
    cvp_conv_desc desc =
        same_conv(&g->n, x, one_in(r, 2) ? g->n.shapes[x].channels : any_channels(g),
                  PICK(r, 1, 1, 2, 3, 3, 3));
    if (one_in(r, 4))
        desc.out_channels = desc.groups = desc.in_channels;
    else if (one_in(r, 5) && desc.in_channels % 4 == 0)
        desc.out_channels = (desc.groups = 4) * between(r, 1, 9);
    desc.weight_order = one_in(r, 5) ? CVP_WEIGHTS_IO : CVP_WEIGHTS_OI;
    if (one_in(r, 5)) {
        desc.transposed = count_elements(&g->n.shapes[x]) < 3000 && one_in(r, 2);
        desc.window.stride[desc.rank - 1] = 2;
        desc.output_pad[desc.rank - 1] = desc.transposed;
    }
    if (!desc.transposed && one_in(r, 8))
        desc.border = (cvp_border)between(r, CVP_BORDER_REFLECT, CVP_BORDER_WRAP);
    return desc;
}

static cvp_value grow_conv(growth *g, cvp_value x) {
    cvp_conv_desc desc = random_window(g, x);
    desc.type = any_float(g);
    return add_conv(&g->n, x, desc);
}

static cvp_value grow_pool(growth *g, cvp_value x) {
    rng *r = &g->n.r;
    cvp_pool_desc pool =
        cvp_pool_defaults(g->n.shapes[x].rank, one_in(r, 2) ? CVP_POOL_MAX : CVP_POOL_AVERAGE);
    pool.window.padding = CVP_PAD_SAME_UPPER;
    pool.window.kernel[0] = 3;
    pool.window.stride[0] = between(r, 1, 2);
    return exact_if(g, UNARY(&g->n, x, POOL, .pool = pool),
                    g->exact[x] && pool.kind == CVP_POOL_MAX);
}

/** An earlier value with the pixels of `x`; with `broadcasts`, one that it can be added to. */
static cvp_value find_partner(growth *g, cvp_value x, bool broadcasts) {
    cvp_shape wanted = g->n.shapes[x];
    for (int tries = 0; tries < 12; tries++) {
        const cvp_value y = g->real[between(&g->n.r, 0, g->count - 1)];
        wanted.channels = broadcasts ? wanted.channels : g->n.shapes[y].channels;
        if (cvp_same_shape(&wanted, &g->n.shapes[y]) && (y != x || tries > 8))
            return y;
    }
    if (g->n.inputs == MOST_PORTS)
        return x;
    for (int i = 0; broadcasts && i < wanted.rank + 2; i++)
        if (one_in(&g->n.r, 3))
            *(i == 0 ? &wanted.batch : i == 1 ? &wanted.channels : &wanted.size[i - 2]) = 1;
    return fresh_input(g, wanted);
}

static cvp_value grow_binary(growth *g, cvp_value x) {
    const bool adds = !one_in(&g->n.r, 3);
    const cvp_value y = !adds && one_in(&g->n.r, 2)
                            ? ACTIVATE(&g->n, add_global_mean(&g->n, x), CVP_SIGMOID)
                            : find_partner(g, x, true);
    const bool swaps = one_in(&g->n.r, 2);
    const cvp_value z = add_node(&g->n, (cvp_node){.kind = adds ? CVP_NODE_ADD : CVP_NODE_MULTIPLY},
                                 2, (cvp_value[]){swaps ? y : x, swaps ? x : y});
    return exact_if(g, z, adds && g->exact[x] && g->exact[y]);
}

static cvp_value grow_affine(growth *g, cvp_value x) {
    network *n = &g->n;
    const int64_t channels = n->shapes[x].channels, count = one_in(&n->r, 3) ? 1 : channels;
    const cvp_node node = {
        .kind =
            (cvp_node_kind)PICK(&n->r, CVP_NODE_AFFINE, CVP_NODE_BATCH_NORM, CVP_NODE_GROUP_NORM),
        .affine = {one_in(&n->r, 4) ? nullptr : random_floats(n, count, 0.3, 0.5),
                   one_in(&n->r, 4) ? nullptr : random_floats(n, count, 0, 0.5),
                   random_floats(n, count, 0, 0.5), random_floats(n, count, 1, 0.2), count, 0.1F,
                   PICK(&n->r, 1, channels, channels % 4 ? 1 : 4)}};
    return add_node(n, node, 1, &x);
}

static cvp_value grow_activation(growth *g, cvp_value x) {
    const cvp_activation_kind kind = (cvp_activation_kind)between(&g->n.r, CVP_IDENTITY, CVP_ERF);
    const cvp_value y = ACTIVATE(&g->n, x, kind, -0.5F, 2, 0.25F,
                                 random_floats(&g->n, g->n.shapes[x].channels, 0, 0.5));
    if (one_in(&g->n.r, 4))
        return BINARY(&g->n, x, y, MULTIPLY);
    return exact_if(g, y, g->exact[x] && kind <= CVP_CLAMP);
}

static cvp_value grow_resize(growth *g, cvp_value x) {
    rng *r = &g->n.r;
    const cvp_shape *shape = &g->n.shapes[x];
    const bool small = count_elements(shape) < 6000;
    cvp_resize_node resize = {
        .coordinates = (cvp_coordinates)between(r, CVP_HALF_PIXEL, CVP_ASYMMETRIC),
        .sampling = (cvp_sampling)PICK(r, 0, 1, 2, 3, CVP_LINEAR, CVP_LINEAR)};
    for (int i = 0; i < shape->rank; i++) {
        resize.factor[i] = small                ? (float)PICK(r, 2, 4, 4, 4, 3, 6) / 2
                           : shape->size[i] > 1 ? 0.7F
                                                : 1;
        resize.size[i] = one_in(r, 8) ? between(r, 1, shape->size[i] + 2) : 0;
    }
    return UNARY(&g->n, x, RESIZE, .resize = resize);
}

static cvp_value grow_pad(growth *g, cvp_value x) {
    rng *r = &g->n.r;
    cvp_pad_node pad = {.border = (cvp_border)between(r, CVP_BORDER_ZERO, CVP_BORDER_WRAP)};
    const bool convolves = one_in(r, 2);
    for (int i = 0; i < g->n.shapes[x].rank; i++) {
        pad.before[i] = between(r, convolves, 2);
        pad.after[i] = between(r, convolves, 2);
    }
    const cvp_value padded = exact_if(g, UNARY(&g->n, x, PAD, .pad = pad), g->exact[x]);
    cvp_conv_desc desc = same_conv(&g->n, x, any_channels(g), 3);
    for (int i = 0; i < desc.rank; i++)
        desc.window.pad_before[i] = desc.window.pad_after[i] = 0;
    return convolves ? add_conv(&g->n, padded, desc) : padded;
}

static cvp_value grow_concat(growth *g, cvp_value x) {
    cvp_value parts[3] = {find_partner(g, x, false), x, find_partner(g, x, false)};
    const int first = one_in(&g->n.r, 2), count = (int)between(&g->n.r, 2 - first, 3 - first);
    return exact_if(g, add_node(&g->n, (cvp_node){.kind = CVP_NODE_CONCAT}, count, parts + first),
                    g->exact[parts[0]] && g->exact[x] && g->exact[parts[2]]);
}

static cvp_value grow_split(growth *g, cvp_value x) {
    const int64_t all = g->n.shapes[x].channels,
                  first = all > 16 && one_in(&g->n.r, 2)
                              ? 16
                              : one_in(&g->n.r, 2) * between(&g->n.r, 0, all - 1);
    return exact_if(g,
                    UNARY(&g->n, x, SPLIT,
                          .split = {first, between(&g->n.r, (all - first + 1) / 2, all - first)}),
                    g->exact[x]);
}

static cvp_value grow_depth_to_space(growth *g, cvp_value x) {
    const cvp_shape *shape = &g->n.shapes[x];
    const int64_t block = shape->channels % (1 << shape->rank) ? 1 : 2;
    return exact_if(g,
                    UNARY(&g->n, x, DEPTH_TO_SPACE, .depth_to_space = {block, one_in(&g->n.r, 2)}),
                    g->exact[x]);
}

static cvp_value grow_quantized(growth *g, cvp_value x) {
    network *n = &g->n;
    if (!g->exact[x])
        return x;
    const cvp_quantize_node q = {one_in(&n->r, 4) ? CVP_I8 : CVP_U8,
                                 (float)PICK(&n->r, 1, 1, 2) / 32,
                                 (int32_t)PICK(&n->r, 100, 100, 3)};
    const cvp_value bytes = UNARY(n, x, QUANTIZE, .quantize = q);
    if (one_in(&n->r, 6) && n->outputs < MOST_PORTS - 1)
        add_output(n, bytes, q.type, any_layout(g));
    if (one_in(&n->r, 2))
        return exact_if(g, UNARY(n, bytes, DEQUANTIZE, .quantize = q), true);
    cvp_conv_desc desc = random_window(g, x);
    desc.src = (cvp_storage){.scale = q.scale, .zero_point = q.zero_point};
    const bool varies = one_in(&n->r, 4) && n->inputs < MOST_PORTS;
    return exact_if(
        g,
        add_integer_conv(
            n, bytes, desc,
            varies ? add_input(n, (cvp_shape){1, 1, 1, {1}}, q.type, CVP_CHANNELS_FIRST) : -1),
        true);
}

static void grow(growth *g, int64_t largest_size, bool quantized) {
    static cvp_value (*const kinds[])(growth *, cvp_value) = {
        grow_quantized, grow_concat, grow_binary, grow_pool,          grow_activation,
        grow_split,     grow_conv,   grow_conv,   grow_conv,          grow_conv,
        grow_binary,    grow_binary, grow_affine, grow_affine,        grow_activation,
        grow_resize,    grow_pad,    grow_concat, grow_depth_to_space};
    rng *r = &g->n.r;
    cvp_shape shape = {(int)PICK(r, 1, 2, 2, 3), PICK(r, 1, 1, 2), any_channels(g), {0}};
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = between(r, 1, (int64_t)pow((double)largest_size, 1. / shape.rank));
    g->real[g->count++] = fresh_input(g, shape);
    for (int64_t steps = between(r, 1, 12); steps > 0; steps--) {
        const cvp_value x = g->real[one_in(r, 4) ? between(r, 0, g->count - 1) : g->count - 1];
        const cvp_value y =
            kinds[quantized ? one_in(r, 2) * between(r, 1, 6) : between(r, 0, COUNT(kinds) - 1)](g,
                                                                                                 x);
        if (g->n.shapes[y].channels < 100)
            g->real[g->count++] = y;
        if (one_in(r, 6) && g->n.outputs < MOST_PORTS - 1)
            add_output(&g->n, y, any_float(g), any_layout(g));
    }
    add_output(&g->n, g->real[g->count - 1], any_float(g), any_layout(g));
}

void check_random_network(cvp_isa isa, int64_t seed, int64_t largest_size) {
    growth g = {.n = network_open((cvp_graph_options){.isa = isa}, seed)};
    grow(&g, largest_size, seed % 5 == 4);
    check_network(&g.n);
}
