/* Several plans of one graph, its memory, and what it refuses. */
#include "harness/network.h"

#include <criterion/criterion.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static network chain(cvp_graph_options options, int layers, int64_t height, int64_t width) {
    network n = network_open(options, 2);
    cvp_value x = add_input(&n, (cvp_shape){2, 1, 64, {height, width}}, CVP_F32, CVP_BLOCKED);
    for (int i = 0; i < layers; i++)
        x = add_conv(&n, x, same_conv(&n, x, 64, 3));
    add_output(&n, x, CVP_F32, CVP_BLOCKED);
    return n;
}

static cvp_graph_plan *plan_for(network *n, int64_t batch, int64_t height, int64_t width) {
    n->input_shapes[0] = (cvp_shape){2, batch, 64, {height, width}};
    return plan_network(n);
}

Test(plans, like_sizes_share_packed_weights_and_others_do_not) {
    network n = chain((cvp_graph_options){}, 1, 48, 48),
            alone = chain((cvp_graph_options){}, 1, 1, 1024);
    cvp_graph_plan *first = plan_network(&n), *best = plan_network(&alone);
    const size_t bytes = cvp_graph_packed_bytes(n.graph);
    cvp_graph_plan *alike = plan_for(&n, 2, 48, 48);
    cr_expect_eq(cvp_graph_packed_bytes(n.graph), bytes);
    cvp_graph_plan *line = plan_for(&n, 1, 1, 1024);
    cr_expect_str_eq(cvp_graph_pass(line, 0), cvp_graph_pass(best, 0));
    cr_expect_gt(cvp_graph_packed_bytes(n.graph), bytes);
    check_plan(&n, line, 2e-5);
    cvp_graph_plan_destroy(line);
    cr_expect_eq(cvp_graph_packed_bytes(n.graph), bytes);
    cvp_graph_plan_destroy(first);
    cvp_graph_plan_destroy(alike);
    cvp_graph_plan_destroy(best);
    network_close(&n);
    network_close(&alone);
}

Test(plans, the_cost_model_tells_when_a_fresh_plan_is_worth_it) {
    cvp_conv_desc desc = cvp_conv_defaults(2);
    desc.in_channels = desc.out_channels = 64;
    desc.window.kernel[0] = desc.window.kernel[1] = 3;
    desc.window.padding = CVP_PAD_SAME_UPPER;
    desc.size[0] = desc.size[1] = 48;
    cvp_conv *first, *resized, *fresh;
    cr_assert_eq(cvp_conv_create(&desc, &first, nullptr), CVP_OK);
    for (int line = 0; line < 2; line++) {
        desc.size[0] = line ? 1 : 96;
        desc.size[1] = line ? 1024 : 48;
        cr_assert_eq(cvp_conv_resize(first, 1, desc.size, &resized, nullptr), CVP_OK);
        cr_assert_eq(cvp_conv_create(&desc, &fresh, nullptr), CVP_OK);
        const double gain = cvp_conv_cycles(resized) / cvp_conv_cycles(fresh);
        cr_expect(line ? gain > 1.5 : gain >= 1 && gain < 1.1, "%g", gain);
        cvp_conv_destroy(resized);
        cvp_conv_destroy(fresh);
    }
    cvp_conv_destroy(first);
}

Test(plans, any_size_runs_after_the_weights_are_forgotten) {
    network n = chain((cvp_graph_options){}, 1, 24, 24);
    cvp_graph_plan_destroy(plan_for(&n, 0, 24, 24));
    cr_expect_eq(cvp_graph_forget_weights(n.graph, nullptr), CVP_INVALID_ARGUMENT);
    cvp_graph_plan_destroy(plan_for(&n, 1, 24, 24));
    const size_t bytes = cvp_graph_packed_bytes(n.graph);
    cr_assert_eq(cvp_graph_forget_weights(n.graph, nullptr), CVP_OK);
    cvp_graph_plan *plan = plan_for(&n, 1, 1, 50);
    cr_expect_eq(cvp_graph_packed_bytes(n.graph), bytes);
    network twin = chain((cvp_graph_options){}, 1, 1, 50);
    check_plan(&twin, plan, 2e-5);
    cvp_graph_plan_destroy(plan);
    network_close(&n);
    network_close(&twin);
}

Test(plans, packed_weights_keep_to_their_cap) {
    const size_t plain = (size_t)4 * 64 * 64 * 9 * sizeof(float);
    const size_t caps[] = {0, 3 * plain, 1};
    EACH(cap, caps) {
        network n = chain((cvp_graph_options){.most_packed_bytes = *cap}, 4, 16, 24);
        cvp_graph_plan *plan = plan_network(&n);
        const size_t bytes = cvp_graph_packed_bytes(n.graph);
        cr_expect(*cap == 0   ? bytes > 3 * plain
                  : *cap == 1 ? bytes < plain + 4096
                              : bytes <= *cap && bytes > plain + 4096,
                  "%zu", bytes);
        check_plan(&n, plan, 2e-5);
        cvp_graph_plan_destroy(plan);
        network_close(&n);
    }
}

Test(plans, a_long_chain_needs_no_more_workspace_than_a_short_one) {
    size_t bytes[2];
    for (int i = 0; i < 2; i++) {
        network n = chain((cvp_graph_options){}, i ? 20 : 3, 40, 40);
        cvp_graph_plan *plan = plan_network(&n);
        bytes[i] = cvp_graph_workspace_bytes(plan, 1);
        cvp_graph_plan_destroy(plan);
        network_close(&n);
    }
    cr_expect_eq(bytes[0], bytes[1]);
}

Test(plans, reduced_precision_and_an_empty_batch) {
    network n = chain((cvp_graph_options){.precision = CVP_REDUCED_PRECISION}, 2, 20, 20);
    for (int batch = 0; batch < 2; batch++) {
        cvp_graph_plan *plan = plan_for(&n, batch, 20, 20);
        check_plan(&n, plan, 1e-2);
        cvp_graph_plan_destroy(plan);
    }
    network_close(&n);
}

#define REFUSES(call, word)                                                                        \
    cr_expect((call) == CVP_INVALID_ARGUMENT && strstr(error.message, word), "%s: %s", word,       \
              error.message)

Test(plans, a_wrong_node_is_named_and_not_added) {
    network n = network_open((cvp_graph_options){}, 3);
    const cvp_value x = add_input(&n, (cvp_shape){2, 1, 6, {4, 4}}, CVP_F32, CVP_BLOCKED),
                    line = add_input(&n, (cvp_shape){1, 1, 6, {4}}, CVP_F32, CVP_BLOCKED),
                    wide = add_input(&n, (cvp_shape){2, 1, 7, {4, 4}}, CVP_F32, CVP_BLOCKED);
    const float one = 1, nan = NAN, negative = -1;
    cvp_conv_desc strideless = same_conv(&n, x, 4, 1);
    strideless.window.stride[1] = 0;
    const struct {
        const char *word;
        cvp_node node;
    } cases[] = {
        {"kind", {.kind = (cvp_node_kind)99}},
        {"input_count", {CVP_NODE_ADD, &x, .input_count = 1}},
        {"inputs is NULL", {CVP_NODE_PAD, nullptr, .input_count = 1}},
        {"inputs[0]", {CVP_NODE_PAD, (cvp_value[]){3}, .input_count = 1}},
        {"rank", {CVP_NODE_ADD, (cvp_value[]){x, line}, .input_count = 2}},
        {"channels", {CVP_NODE_MULTIPLY, (cvp_value[]){x, wide}, .input_count = 2}},
        {"port.channels", {CVP_NODE_INPUT, .port.rank = 2}},
        {"port.type", {CVP_NODE_OUTPUT, &x, 1, .port.type = CVP_U8}},
        {"conv.weights", {CVP_NODE_CONV, &x, 1, .conv.desc = same_conv(&n, x, 4, 1)}},
        {"in_channels",
         {CVP_NODE_CONV, &wide, 1, .conv = {same_conv(&n, x, 4, 1), .weights = &one}}},
        {"stride[1]", {CVP_NODE_CONV, &x, 1, .conv = {strideless, .weights = &one}}},
        {"pool.rank", {CVP_NODE_POOL, &x, 1, .pool = cvp_pool_defaults(3, CVP_POOL_MAX)}},
        {"affine.count", {CVP_NODE_AFFINE, &x, 1, .affine = {&one, .count = 2}}},
        {"affine.shifts[0]", {CVP_NODE_AFFINE, &x, 1, .affine = {.shifts = &nan, .count = 1}}},
        {"affine.variances",
         {CVP_NODE_BATCH_NORM, &x, 1,
          .affine = {.means = &one, .variances = &negative, .count = 1}}},
        {"affine.groups", {CVP_NODE_GROUP_NORM, &x, 1, .affine.groups = 4}},
        {"activation.slopes", {CVP_NODE_ACTIVATION, &x, 1, .activation.kind = CVP_PRELU}},
        {"resize.factor", {CVP_NODE_RESIZE, &x, 1, .resize.factor = {2, 0}}},
        {"pad.after[1]", {CVP_NODE_PAD, &x, 1, .pad.after = {0, -1}}},
        {"split.channels", {CVP_NODE_SPLIT, &x, 1, .split = {4, 3}}},
        {"depth_to_space.block", {CVP_NODE_DEPTH_TO_SPACE, &x, 1, .depth_to_space.block = 2}},
        {"quantize.scale", {CVP_NODE_QUANTIZE, &x, 1, .quantize.type = CVP_U8}},
        {"8-bit", {CVP_NODE_DEQUANTIZE, &x, 1, .quantize.scale = 1}},
    };
    cvp_error error;
    cvp_value value = -1;
    EACH(c, cases)
        REFUSES(cvp_graph_add(n.graph, &c->node, &value, &error), c->word);
    cr_expect_eq(value, -1);
    cr_expect_eq(ACTIVATE(&n, x, CVP_RELU), 3);
    network_close(&n);
}

Test(plans, wrong_shapes_and_buffers_are_named) {
    network n = network_open((cvp_graph_options){}, 4);
    const cvp_shape shape = {1, 1, 1, {4}};
    const cvp_value x = add_input(&n, shape, CVP_F32, CVP_CHANNELS_FIRST),
                    y = add_input(&n, shape, CVP_F32, CVP_CHANNELS_FIRST);
    cvp_error error;
    cvp_graph_plan *plan = nullptr;
    REFUSES(cvp_graph_plan_create(n.graph, n.input_shapes, &plan, &error), "no output");
    add_output(&n, BINARY(&n, x, y, ADD), CVP_F32, CVP_CHANNELS_FIRST);
    REFUSES(cvp_graph_plan_create(n.graph, (cvp_shape[]){shape, {1, 1, 1, {3}}}, &plan, &error),
            "node 2");
    REFUSES(cvp_graph_plan_create(n.graph, (cvp_shape[]){shape, {1, 1, 2, {4}}}, &plan, &error),
            "shapes[1]");
    REFUSES(cvp_graph_plan_create(n.graph, (cvp_shape[]){{1, 1, 1, {-1}}, shape}, &plan, &error),
            "size[0]");
    cr_assert_null(plan);
    plan = plan_network(&n);
    REFUSES(
        cvp_graph_add(n.graph, &(cvp_node){CVP_NODE_PAD, &x, .input_count = 1}, nullptr, &error),
        "planned");
    float data[12] = {};
    void *workspace = malloc(cvp_graph_workspace_bytes(plan, 1));
    const void *inputs[] = {data, data + 4};
    REFUSES(cvp_graph_run(plan, inputs, (void *[]){data + 6}, workspace, nullptr, &error),
            "overlap");
    REFUSES(cvp_graph_run(plan, inputs, (void *[]){nullptr}, workspace, nullptr, &error),
            "outputs");
    REFUSES(cvp_graph_run(plan, inputs, (void *[]){data + 8}, nullptr, nullptr, &error),
            "workspace");
    free(workspace);
    cvp_graph_plan_destroy(plan);
    network_close(&n);
}
