/* What the usual blocks of networks become. Each is also checked against the reference. */
#include "harness/network.h"

#include <criterion/criterion.h>

#include <math.h>
#include <string.h>

static network n;

static cvp_value start(int64_t channels, int64_t size) {
    n = network_open((cvp_graph_options){}, 1);
    return add_input(&n, (cvp_shape){2, 2, channels, {size, size + 3}}, CVP_F32, CVP_BLOCKED);
}

static cvp_value conv(cvp_value x, int64_t channels, int64_t kernel) {
    return add_conv(&n, x, same_conv(&n, x, channels, kernel));
}

static cvp_value group_norm(cvp_value x) {
    const int64_t channels = n.shapes[x].channels;
    return UNARY(&n, x, GROUP_NORM,
                 .affine = {random_floats(&n, channels, 1, 0.2), random_floats(&n, channels, 0, 1),
                            .count = channels, .epsilon = 1e-5F, .groups = 4});
}

static void expect_passes(cvp_value y, cvp_type type, int count, const char *text) {
    add_output(&n, y, type, CVP_BLOCKED);
    const char *passes = check_network(&n);
    int lines = 0;
    for (const char *c = passes; *c; c++)
        lines += *c == '\n';
    cr_expect(lines == count && strstr(passes, text), "no %d passes with \"%s\" in:\n%s", count,
              text, passes);
}

Test(fusion, batch_norm_residual_and_activation_join_a_convolution) {
    const cvp_value x = start(24, 9), y = conv(x, 24, 3);
    const float *values = random_floats(&n, 24, 1, 0.2);
    const cvp_value z =
        UNARY(&n, y, BATCH_NORM, .affine = {values, values, values, values, 24, .epsilon = 1e-5F});
    expect_passes(ACTIVATE(&n, BINARY(&n, x, z, ADD), CVP_PRELU, .slopes = values), CVP_F32, 1,
                  "+ affine + add + activation\n");
}

Test(fusion, spelled_out_activations_join_a_convolution) {
    cvp_value x = conv(start(16, 7), 16, 1);
    expect_passes(BINARY(&n, x, ACTIVATE(&n, x, CVP_SIGMOID), MULTIPLY), CVP_F32, 1,
                  "16 + activation\n");
    x = conv(start(16, 7), 16, 1);
    expect_passes(BINARY(&n, ACTIVATE(&n, x, CVP_HARD_SIGMOID, .slope = 1.F / 6), x, MULTIPLY),
                  CVP_F32, 1, "16 + activation\n");
    x = conv(start(16, 7), 16, 1);
    const cvp_value gate =
        add_scalars(&n, ACTIVATE(&n, add_scalars(&n, x, 1 / sqrtf(2), 0), CVP_ERF), 1, 1);
    expect_passes(BINARY(&n, add_scalars(&n, x, 0.5F, 0), gate, MULTIPLY), CVP_F32, 1,
                  "16 + activation\n");
    x = conv(start(16, 7), 16, 1);
    const cvp_value six = BINARY(
        &n, x, ACTIVATE(&n, add_scalars(&n, x, 1, 3), CVP_CLAMP, .min = 0, .max = 6), MULTIPLY);
    expect_passes(add_scalars(&n, six, 1.F / 6, 0), CVP_F32, 1, "16 + activation\n");
}

Test(fusion, a_gate_that_is_nearly_an_activation_stays_as_it_is) {
    const cvp_value x = conv(start(16, 7), 16, 1);
    expect_passes(BINARY(&n, ACTIVATE(&n, x, CVP_HARD_SIGMOID, .slope = 0.2F), x, MULTIPLY),
                  CVP_F32, 1, "then map + activation + multiply");
}

Test(fusion, statistics_are_gathered_as_a_convolution_stores) {
    const cvp_value x = ACTIVATE(&n, group_norm(conv(start(16, 90), 32, 3)), CVP_SILU);
    expect_passes(conv(x, 16, 1), CVP_F32, 3, "then moments\nmap + affine + activation\n");
}

Test(fusion, normalisation_bears_a_large_mean) {
    const cvp_value x = add_scalars(&n, start(16, 120), 1, 300);
    expect_passes(group_norm(x), CVP_F32, 2, "then moments");
}

Test(fusion, squeeze_excite_reads_its_input_once_more) {
    const cvp_value x = ACTIVATE(&n, conv(start(32, 20), 32, 3), CVP_RELU);
    const cvp_value squeezed = ACTIVATE(&n, conv(add_global_mean(&n, x), 8, 1), CVP_RELU);
    const cvp_value gate = ACTIVATE(&n, conv(squeezed, 32, 1), CVP_SIGMOID);
    expect_passes(BINARY(&n, gate, x, MULTIPLY), CVP_F32, 4, "activation, then means\n");
}

Test(fusion, a_pad_becomes_a_border) {
    const cvp_value x = UNARY(&n, start(16, 9), PAD, .pad = {{1, 2}, {0, 3}, CVP_BORDER_REFLECT});
    expect_passes(conv(x, 16, 1), CVP_F32, 1, "+ border");
}

Test(fusion, upsampling_becomes_a_transposed_convolution) {
    const cvp_value x = UNARY(&n, start(32, 12), RESIZE,
                              .resize = {{0}, {4, 4}, CVP_ASYMMETRIC, CVP_NEAREST_BELOW});
    expect_passes(conv(x, 16, 5), CVP_F32, 1, "+ upsampling");
}

Test(fusion, concatenating_and_splitting_copy_nothing) {
    const cvp_value x = start(16, 9), first = conv(x, 32, 1);
    const cvp_value half = conv(UNARY(&n, first, SPLIT, .split = {16, 16}), 20, 3);
    expect_passes(conv(BINARY(&n, first, half, CONCAT), 16, 1), CVP_F32, 3, "");
}

Test(fusion, quantising_joins_an_integer_convolution_and_a_pooling) {
    const cvp_quantize_node q = {CVP_U8, 1.F / 32, 100};
    const cvp_value x = UNARY(&n, start(16, 9), QUANTIZE, .quantize = q);
    cvp_conv_desc desc = same_conv(&n, x, 32, 3);
    desc.src = (cvp_storage){.scale = q.scale, .zero_point = q.zero_point};
    const cvp_value y = UNARY(&n, ACTIVATE(&n, add_integer_conv(&n, x, desc, -1), CVP_RELU),
                              QUANTIZE, .quantize = q);
    cvp_pool_desc pool = cvp_pool_defaults(2, CVP_POOL_MAX);
    pool.window.kernel[1] = 2;
    const cvp_value z = UNARY(&n, UNARY(&n, y, DEQUANTIZE, .quantize = q), POOL, .pool = pool);
    expect_passes(UNARY(&n, z, QUANTIZE, .quantize = q), CVP_U8, 3, "+ activation\npool\n");
}

Test(fusion, a_residual_keeps_its_place_when_its_host_is_concatenated) {
    const cvp_value x = start(16, 5), host = conv(x, 16, 1), other = conv(x, 16, 1);
    const cvp_value sum = BINARY(&n, conv(x, 16, 3), UNARY(&n, host, SPLIT, .split = {0, 16}), ADD);
    add_output(&n, sum, CVP_F32, CVP_BLOCKED);
    expect_passes(conv(BINARY(&n, other, host, CONCAT), 8, 1), CVP_F32, 4, "+ add, then map");
}

Test(fusion, scales_are_not_joined_past_the_range_of_floats) {
    const cvp_value x = ACTIVATE(&n, add_scalars(&n, start(16, 5), 1e-20F, 0), CVP_RELU);
    const cvp_value y = add_scalars(&n, add_scalars(&n, x, 1e20F, 0), 1e20F, 0);
    expect_passes(y, CVP_F32, 1, "then map");
}

Test(fusion, an_adaptive_pooling_ignores_its_window) {
    const cvp_value y =
        UNARY(&n, start(16, 5), POOL, .pool = {2, .adaptive = true, .adaptive_size = {1, 2}});
    expect_passes(y, CVP_F32, 1, "pool");
}

Test(fusion, an_upsampling_whose_size_is_rounded_is_not_taken_over) {
    n = network_open((cvp_graph_options){}, 1);
    const cvp_value x = add_input(&n, (cvp_shape){1, 1, 1, {5592407}}, CVP_F32, CVP_CHANNELS_FIRST);
    const cvp_value y =
        UNARY(&n, x, RESIZE, .resize = {{0}, {3}, CVP_ASYMMETRIC, CVP_NEAREST_BELOW});
    add_output(&n, conv(y, 1, 7), CVP_F32, CVP_CHANNELS_FIRST);
    cvp_graph_plan *plan = plan_network(&n);
    cr_expect_str_eq(cvp_graph_pass(plan, 0), "resize");
    cvp_graph_plan_destroy(plan);
    network_close(&n);
}
