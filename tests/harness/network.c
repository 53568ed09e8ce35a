#include "harness/network.h"

#include "graph/graph.h"
#include "harness/buffer.h"
#include "harness/executor.h"
#include "harness/failure.h"
#include "reference/elements.h"

#include <stdio.h>
#include <stdlib.h>

#define SUCCEEDS(n, function, ...)                                                                 \
    do {                                                                                           \
        cvp_error error;                                                                           \
        require(function(__VA_ARGS__, &error) == CVP_OK, "network %d: %s", (int)(n)->seed,         \
                error.message);                                                                    \
    } while (0)

network network_open(cvp_graph_options options, int64_t seed) {
    network n = {.r = {(uint64_t)seed}, .seed = seed};
    SUCCEEDS(&n, cvp_graph_create, &options, &n.graph);
    return n;
}

void network_close(network *n) {
    cvp_graph_destroy(n->graph);
    cvp_heap_free(&n->heap);
}

float *random_floats(network *n, int64_t count, double mean, double spread) {
    float *values = cvp_heap_take(&n->heap, count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(mean + spread * bell(&n->r));
    return values;
}

cvp_value add_node(network *n, cvp_node node, int input_count, const cvp_value *inputs) {
    require(n->values++ < MOST_VALUES, "too many nodes");
    node.inputs = inputs;
    node.input_count = input_count;
    cvp_value value;
    SUCCEEDS(n, cvp_graph_add, n->graph, &node, &value);
    SUCCEEDS(n, cvp_infer_shapes, n->graph, n->input_shapes, n->shapes);
    return value;
}

cvp_value add_input(network *n, cvp_shape shape, cvp_type type, cvp_layout layout) {
    n->input_shapes[n->inputs] = shape;
    n->input_ports[n->inputs] = (cvp_port_node){type, layout, shape.rank, shape.channels};
    return add_node(n, (cvp_node){.kind = CVP_NODE_INPUT, .port = n->input_ports[n->inputs++]}, 0,
                    nullptr);
}

void add_output(network *n, cvp_value x, cvp_type type, cvp_layout layout) {
    n->output_ports[n->outputs] = (cvp_port_node){.type = type, .layout = layout};
    UNARY(n, x, OUTPUT, .port = n->output_ports[n->outputs++]);
}

cvp_value add_scalars(network *n, cvp_value x, float scale, float shift) {
    return UNARY(n, x, AFFINE, .affine = {.scales = &scale, .shifts = &shift, .count = 1});
}

cvp_value add_global_mean(network *n, cvp_value x) {
    cvp_pool_desc pool = cvp_pool_defaults(n->shapes[x].rank, CVP_POOL_AVERAGE);
    pool.adaptive = true;
    return UNARY(n, x, POOL, .pool = pool);
}

cvp_conv_desc same_conv(const network *n, cvp_value x, int64_t out_channels, int64_t kernel) {
    cvp_conv_desc desc = cvp_conv_defaults(n->shapes[x].rank);
    desc.in_channels = n->shapes[x].channels;
    desc.out_channels = out_channels;
    for (int i = 0; i < desc.rank; i++) {
        desc.window.kernel[i] = kernel;
        desc.window.pad_before[i] = (kernel - 1) / 2;
        desc.window.pad_after[i] = kernel / 2;
    }
    return desc;
}

static int64_t count_terms(const cvp_conv_desc *desc) {
    int64_t terms = desc->in_channels / desc->groups;
    for (int i = 0; i < desc->rank; i++)
        terms *= desc->window.kernel[i];
    return terms;
}

static void *as_type(network *n, float *values, int64_t count, cvp_type type) {
    void *copy = cvp_heap_take(&n->heap, count, sizeof(float));
    for (int64_t i = 0; i < count; i++)
        ref_store(type, copy, i, values[i]);
    return copy;
}

cvp_value add_conv(network *n, cvp_value x, cvp_conv_desc desc) {
    const int64_t terms = count_terms(&desc), count = terms * desc.out_channels;
    const void *weights =
        as_type(n, random_floats(n, count, 0, 1 / sqrt((double)terms)), count, desc.type);
    const void *bias =
        as_type(n, random_floats(n, desc.out_channels, 0, 0.5), desc.out_channels, desc.type);
    return UNARY(n, x, CONV, .conv = {desc, weights, one_in(&n->r, 4) ? nullptr : bias});
}

cvp_value add_integer_conv(network *n, cvp_value x, cvp_conv_desc desc, cvp_value zero_point) {
    const int64_t terms = count_terms(&desc), count = terms * desc.out_channels;
    const float scale = exp2f(-5 - roundf(log2f((float)terms) / 2));
    desc.mixed_types = true;
    desc.weight_type = CVP_I8;
    desc.weight_scales = &scale;
    desc.weight_scale_count = 1;
    const void *weights = as_type(n, random_floats(n, count, 0, 30), count, CVP_I8);
    const void *bias =
        as_type(n, random_floats(n, desc.out_channels, 0, 300), desc.out_channels, CVP_I32);
    return add_node(n, (cvp_node){.kind = CVP_NODE_CONV, .conv = {desc, weights, bias}},
                    zero_point < 0 ? 1 : 2, (cvp_value[]){x, zero_point});
}

cvp_graph_plan *plan_network(network *n) {
    cvp_graph_plan *plan;
    SUCCEEDS(n, cvp_graph_plan_create, n->graph, n->input_shapes, &plan);
    return plan;
}

static buffer open_port(const network *n, const cvp_shape *shape, cvp_port_node port,
                        uint16_t pattern) {
    size_t bytes;
    SUCCEEDS(n, cvp_tensor_bytes, shape, port.type, (cvp_storage){.layout = port.layout}, &bytes);
    return buffer_open(bytes, n->seed % 2 ? AT_END : AT_START, cvp_type_bytes(port.type), pattern);
}

/** Multiples of 1 / 16, which every type holds; spare lanes stay NaN. */
static buffer make_input(const network *n, int index) {
    const cvp_shape *shape = &n->input_shapes[index];
    const cvp_port_node port = n->input_ports[index];
    const buffer b = open_port(n, shape, port, STRAY_INPUT);
    const ref_tensor t = ref_describe(shape->rank, shape->channels, shape->size, port.type,
                                      (cvp_storage){.layout = port.layout});
    rng r = {(uint64_t)(n->seed * MOST_PORTS + index)};
    for (int64_t i = 0; i < shape->batch * t.channels * t.pixels; i++)
        ref_store(t.type, b.data,
                  ref_index(&t, i / t.pixels / t.channels, i / t.pixels % t.channels, i % t.pixels),
                  is_8_bit(t.type) ? 60 + 20 * bell(&r) : round(16 * bell(&r)) / 16);
    buffer_make_read_only(&b);
    return b;
}

static void compare_output(const network *n, int index, const buffer *got, const buffer *expected,
                           double tolerance) {
    const cvp_type type = n->output_ports[index].type;
    const int64_t count = (int64_t)(got->bytes / cvp_type_bytes(type));
    double largest = 1;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(ref_load(type, expected->data, i)));
    const double rounding = type == CVP_F16 ? 0x1p-10 : type == CVP_BF16 ? 0x1p-7 : 0;
    for (int64_t i = 0; i < count; i++) {
        const double a = ref_load(type, got->data, i), b = ref_load(type, expected->data, i);
        require(fabs(a - b) <=
                    (cvp_traits(type).integer ? 0 : tolerance * largest + rounding * fabs(b)),
                "network %d: element %d of output %d is %.9g; expected %.9g", (int)n->seed, (int)i,
                index, a, b);
    }
}

void check_plan(network *n, const cvp_graph_plan *plan, double tolerance) {
    enum { EXPECTED, ALONE, SHARED, RUNS };
    buffer inputs[MOST_PORTS], outputs[RUNS][MOST_PORTS];
    const void *sources[MOST_PORTS];
    for (int i = 0; i < n->inputs; i++)
        sources[i] = (inputs[i] = make_input(n, i)).data;
    for (int run = 0; run < RUNS; run++) {
        void *targets[MOST_PORTS];
        for (int i = 0; i < n->outputs; i++) {
            const cvp_shape shape = cvp_graph_output_shape(plan, i);
            targets[i] =
                (outputs[run][i] = open_port(n, &shape, n->output_ports[i], UNWRITTEN)).data;
        }
        const int64_t workers = run == SHARED ? 3 : 1;
        const cvp_executor executor = thread_executor(&workers);
        const buffer workspace =
            buffer_open(cvp_graph_workspace_bytes(plan, (int)workers), AT_END, 1, STRAY_INPUT);
        if (run == EXPECTED)
            SUCCEEDS(n, cvp_graph_reference, n->graph, n->input_shapes, sources, targets);
        else
            SUCCEEDS(n, cvp_graph_run, plan, sources, targets, workspace.data, &executor);
        buffer_close(&workspace);
    }
    for (int i = 0; i < n->outputs; i++) {
        compare_output(n, i, &outputs[ALONE][i], &outputs[EXPECTED][i], tolerance);
        require(!outputs[ALONE][i].bytes || memcmp(outputs[ALONE][i].data, outputs[SHARED][i].data,
                                                   outputs[ALONE][i].bytes) == 0,
                "network %d: the bits of output %d depend on the workers", (int)n->seed, i);
        for (int run = 0; run < RUNS; run++)
            buffer_close(&outputs[run][i]);
    }
    for (int i = 0; i < n->inputs; i++)
        buffer_close(&inputs[i]);
}

const char *check_network(network *n) {
    static char passes[1 << 14];
    cvp_graph_plan *plan = plan_network(n);
    size_t length = 0;
    passes[0] = '\0';
    for (int i = 0; cvp_graph_pass(plan, i); i++)
        length += (size_t)snprintf(passes + length, sizeof passes - length, "%s\n",
                                   cvp_graph_pass(plan, i));
    if (getenv("CONVPOOL_TRACE"))
        (void)fprintf(stderr, "network %d:\n%s", (int)n->seed, passes);
    check_plan(n, plan, 5e-5);
    cvp_graph_plan_destroy(plan);
    network_close(n);
    return passes;
}
