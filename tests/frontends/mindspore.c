#include "expect.h"

static cvp_ms_conv3d conv3d(void) {
    cvp_ms_conv3d op = cvp_ms_conv3d_defaults();
    op.x = CVP_INTS(1, 3, 3, 3, 3);
    op.weight = CVP_INTS(4, 3, 2, 2, 2);
    op.out_channel = 4;
    op.kernel_size = CVP_INTS(2);
    return op;
}

static cvp_ms_avg_pool3d avg_pool3d(void) {
    cvp_ms_avg_pool3d op = cvp_ms_avg_pool3d_defaults();
    op.x = CVP_INTS(1, 3, 2, 3, 4);
    op.kernel_size = CVP_INTS(2);
    return op;
}

static void expect_conv3d(cvp_ms_conv3d op, known_value known) {
    cvp_conv_desc desc;
    DESCRIBE(cvp_ms_describe_conv3d, op, desc);
    expect_conv(desc, iota(), iota(), nullptr, known);
}

static void expect_avg_pool3d(cvp_ms_avg_pool3d op, known_value known) {
    cvp_pool_desc desc;
    DESCRIBE(cvp_ms_describe_avg_pool3d, op, desc);
    expect_pool(desc, iota(), known);
}

Test(conv3d, valid) {
    expect_conv3d(conv3d(), (known_value){.shape = CVP_INTS(1, 4, 2, 2, 2),
                                          STARTS(12960, 13236, 13788, 14064, 15444),
                                          .last = 96900});
}

Test(conv3d, pad_1_in_any_letter_case) {
    cvp_ms_conv3d op = conv3d();
    op.pad_mode = "Pad";
    op.pad = CVP_INTS(1);
    expect_conv3d(op, (known_value){.shape = CVP_INTS(1, 4, 4, 4, 4),
                                    STARTS(1647, 3258, 3345, 1650),
                                    .last = 13152});
}

Test(conv3d, same_pads_at_the_end) {
    cvp_ms_conv3d op = conv3d();
    op.pad_mode = "SAME";
    expect_conv3d(
        op, (known_value){.shape = CVP_INTS(1, 4, 3, 3, 3), STARTS(12960, 13236), .last = 13152});
}

Test(conv3d, pad_is_head_tail_top_bottom_left_right) {
    cvp_ms_conv3d op = conv3d();
    op.pad_mode = "pad";
    op.pad = CVP_INTS(1, 2, 3, 4, 5, 6);
    cvp_conv_desc desc;
    DESCRIBE(cvp_ms_describe_conv3d, op, desc);
    cr_expect_arr_eq(desc.window.pad_before, ((int64_t[]){1, 3, 5}), sizeof(int64_t[3]));
    cr_expect_arr_eq(desc.window.pad_after, ((int64_t[]){2, 4, 6}), sizeof(int64_t[3]));
}

Test(avg_pool3d, strides_default_to_1) {
    cvp_ms_avg_pool3d op = avg_pool3d();
    op.x = CVP_INTS(1, 2, 2, 2, 3);
    expect_avg_pool3d(op, (known_value){.shape = CVP_INTS(1, 2, 1, 1, 2), STARTS(5, 6, 17, 18)});
}

Test(avg_pool3d, stride_3) {
    cvp_ms_avg_pool3d op = avg_pool3d();
    op.strides = CVP_INTS(3);
    expect_avg_pool3d(op,
                      (known_value){.shape = CVP_INTS(1, 3, 1, 1, 1), STARTS(8.5F, 32.5F, 56.5F)});
}

Test(avg_pool3d, same_counts_padding_unless_told_not_to) {
    cvp_ms_avg_pool3d op = avg_pool3d();
    op.kernel_size = CVP_INTS(2, 2, 3);
    op.pad_mode = "same";
    op.count_include_pad = false;
    expect_avg_pool3d(op, (known_value){.shape = CVP_INTS(1, 3, 2, 3, 4),
                                        STARTS(8.5F, 9, 10, 10.5F, 12.5F, 13, 14, 14.5F)});
    op = avg_pool3d();
    op.pad_mode = "same";
    expect_avg_pool3d(
        op, (known_value){.shape = CVP_INTS(1, 3, 2, 3, 4), STARTS(8.5F), .last = 71.0F / 8});
}

Test(avg_pool3d, divisor_override) {
    cvp_ms_avg_pool3d op = avg_pool3d();
    op.strides = CVP_INTS(3);
    op.divisor_override = 2;
    expect_avg_pool3d(op, (known_value){.shape = CVP_INTS(1, 3, 1, 1, 1), STARTS(34, 130, 226)});
}

Test(avg_pool3d, kernel_255_and_stride_63) {
    cvp_ms_avg_pool3d op = avg_pool3d();
    op.x = CVP_INTS(1, 1, 1, 1, 400);
    op.kernel_size = CVP_INTS(1, 1, 255);
    op.strides = CVP_INTS(63);
    expect_avg_pool3d(op, (known_value){.shape = CVP_INTS(1, 1, 1, 1, 3), STARTS(127, 190, 253)});
}

#define CONV_REFUSES(...)                                                                          \
    EXPECT_FAILURE(cvp_ms_conv3d, cvp_conv_desc, cvp_ms_describe_conv3d, conv3d(),                 \
                   CVP_INVALID_ARGUMENT, __VA_ARGS__)
#define POOL_REFUSES(...)                                                                          \
    EXPECT_FAILURE(cvp_ms_avg_pool3d, cvp_pool_desc, cvp_ms_describe_avg_pool3d, avg_pool3d(),     \
                   CVP_INVALID_ARGUMENT, __VA_ARGS__)
#define BOTH_REFUSE(...)                                                                           \
    CONV_REFUSES(__VA_ARGS__);                                                                     \
    POOL_REFUSES(__VA_ARGS__)

Test(mindspore, shared_errors_name_the_argument) {
    BOTH_REFUSE("type is 9", op.type = (cvp_type)9);
    BOTH_REFUSE("x has rank 4", op.x.count = 4);
    BOTH_REFUSE("x.shape[0] is -1", op.x.values[0] = -1);
    BOTH_REFUSE("kernel_size is 0", op.kernel_size = CVP_INTS(0));
    BOTH_REFUSE("kernel_size[1] is -2", op.kernel_size = CVP_INTS(2, -2, 2));
    BOTH_REFUSE("kernel_size has length 2", op.kernel_size = CVP_INTS(2, 2));
    BOTH_REFUSE("kernel_size and pad: ", op.x.values[2] = 1);
    BOTH_REFUSE("pad is -1", op.pad_mode = "pad", op.pad = CVP_INTS(-1));
    BOTH_REFUSE("pad has length 3", op.pad_mode = "pad", op.pad = CVP_INTS(1, 1, 1));
    BOTH_REFUSE("pad holds 1", op.pad = CVP_INTS(1));
    BOTH_REFUSE("pad holds 2", op.pad_mode = "same", op.pad = CVP_INTS(0, 0, 0, 0, 0, 2));
    BOTH_REFUSE("pad_mode is \"full\"", op.pad_mode = "full");
    BOTH_REFUSE("pad_mode is NULL", op.pad_mode = nullptr);
    BOTH_REFUSE("data_format is \"NDHWC\"", op.data_format = "NDHWC");
}

Test(conv3d, errors_name_the_argument) {
    CONV_REFUSES("out_channel is 0", op.out_channel = 0);
    CONV_REFUSES("stride is 0", op.stride = CVP_INTS(0));
    CONV_REFUSES("stride has length 0", op.stride.count = 0);
    CONV_REFUSES("dilation[2] is 0", op.dilation = CVP_INTS(1, 1, 0));
    CONV_REFUSES("dilation has length 4", op.dilation = CVP_INTS(1, 1, 1, 1));
    CONV_REFUSES("group is 0", op.group = 0);
    CONV_REFUSES("group is 2; must divide x.shape[1]", op.group = 2);
    CONV_REFUSES("group is 3; must divide out_channel", op.group = 3);
    CONV_REFUSES("weight has rank 4", op.weight.count = 4);
    CONV_REFUSES("weight.shape[0] is 4; must be 5", op.out_channel = 5);
    CONV_REFUSES("weight.shape[1] is 1; must be 3", op.weight.values[1] = 1);
    CONV_REFUSES("weight.shape[4] is 2; must be 1", op.kernel_size = CVP_INTS(2, 2, 1));
}

Test(avg_pool3d, errors_name_the_argument) {
    POOL_REFUSES("strides is 0", op.strides = CVP_INTS(0));
    POOL_REFUSES("strides has length 2", op.strides = CVP_INTS(1, 1));
    POOL_REFUSES("divisor_override is -1", op.divisor_override = -1);
}
