#include "expect.h"

static const float FILTER[] = {6, 5, 4, 3, 2, 1};

static cvp_tf_conv2d image(const char *padding) {
    cvp_tf_conv2d op = cvp_tf_conv2d_defaults();
    op.input = CVP_INTS(1, 12, 15, 1);
    op.filter = CVP_INTS(2, 3, 1, 1);
    op.strides = CVP_INTS(1, 1, 1, 1);
    op.padding = padding;
    return op;
}

static cvp_conv_desc describe(cvp_tf_conv2d op) {
    cvp_conv_desc desc;
    DESCRIBE(cvp_tf_describe_conv2d, op, desc);
    return desc;
}

Test(tensorflow, valid) {
    expect_conv(
        describe(image("VALID")), iota(), FILTER, nullptr,
        (known_value){
            .shape = CVP_INTS(1, 1, 11, 13), STARTS(107, 128, 149), .last = 3509, .sum = 258544});
}

Test(tensorflow, same) {
    expect_conv(
        describe(image("SAME")), iota(), FILTER, nullptr,
        (known_value){
            .shape = CVP_INTS(1, 1, 12, 15), STARTS(50, 107, 128), .last = 1963, .sum = 322350});
}

Test(tensorflow, same_with_each_spelling_of_stride_2) {
    const cvp_ints spellings[] = {CVP_INTS(1, 2, 2, 1), CVP_INTS(2, 2), CVP_INTS(2)};
    for (int i = 0; i < 3; i++) {
        cvp_tf_conv2d op = image("SAME");
        op.strides = spellings[i];
        expect_conv(
            describe(op), iota(), FILTER, nullptr,
            (known_value){
                .shape = CVP_INTS(1, 1, 6, 8), STARTS(50, 128, 170), .last = 2690, .sum = 79728});
    }
}

Test(tensorflow, explicit_paddings_follow_data_format) {
    const known_value same = {
        .shape = CVP_INTS(1, 1, 12, 15), STARTS(50, 107, 128), .last = 1963, .sum = 322350};
    cvp_tf_conv2d op = image("EXPLICIT");
    op.explicit_paddings = CVP_INTS(0, 0, 0, 1, 1, 1, 0, 0);
    expect_conv(describe(op), iota(), FILTER, nullptr, same);

    op.data_format = "NCHW";
    op.input = CVP_INTS(1, 1, 12, 15);
    op.explicit_paddings = CVP_INTS(0, 0, 0, 0, 0, 1, 1, 1);
    expect_conv(describe(op), iota(), FILTER, nullptr, same);
}

Test(tensorflow, no_data_format_means_nhwc) {
    cvp_tf_conv2d op = image("VALID");
    op.data_format = nullptr;
    const cvp_conv_desc desc = describe(op);
    cr_expect_eq(desc.src.layout, CVP_CHANNELS_LAST);
    cr_expect_eq(desc.size[1], 15);
}

Test(tensorflow, groups_and_order_follow_from_the_filter) {
    cvp_tf_conv2d op = image("VALID");
    op.input = CVP_INTS(1, 1, 2, 4);
    op.filter = CVP_INTS(1, 1, 2, 2);
    /* Output 0 is 0 * x0 + 2 * x1, and output 1 is 1 * x2 + 3 * x3. */
    expect_conv(describe(op), iota(), iota(), nullptr,
                (known_value){.shape = CVP_INTS(1, 2, 1, 2), STARTS(2, 11, 10, 27)});
}

#define FAILS(...)                                                                                 \
    EXPECT_FAILURE(cvp_tf_conv2d, cvp_conv_desc, cvp_tf_describe_conv2d, image("VALID"),           \
                   __VA_ARGS__)
#define REFUSES(...) FAILS(CVP_INVALID_ARGUMENT, __VA_ARGS__)

Test(tensorflow, errors_name_the_argument) {
    REFUSES("type is 7", op.type = (cvp_type)7);
    REFUSES("data_format is \"NDHWC\"", op.data_format = "NDHWC");
    REFUSES("input has rank 3", op.input = CVP_INTS(12, 15, 1));
    REFUSES("input.shape[1] is 0", op.input.values[1] = 0);
    REFUSES("filter has rank 2", op.filter = CVP_INTS(2, 3));
    REFUSES("filter.shape[2] is 0", op.filter.values[2] = 0);
    REFUSES("filter.shape[2] is 2", op.filter.values[2] = 2);
    REFUSES("filter.shape[3] is 1", op.input.values[3] = 2);
    REFUSES("input, filter and padding", op.filter.values[0] = 13);
    REFUSES("strides has length 0", op.strides.count = 0);
    REFUSES("strides has length 3", op.strides = CVP_INTS(1, 1, 1));
    REFUSES("strides has length 99", op.strides.count = 99);
    REFUSES("strides[2] is 0", op.strides.values[2] = 0);
    REFUSES("strides must be 1 on the batch", op.strides = CVP_INTS(2, 1, 1, 1));
    REFUSES("strides must be 1 on the batch", op.strides = CVP_INTS(1, 1, 1, 2));
    REFUSES("dilations is 0", op.dilations = CVP_INTS(0));
    REFUSES("dilations must be 1 on the batch", op.dilations = CVP_INTS(1, 1, 1, 2));
    REFUSES("padding is NULL", op.padding = nullptr);
    REFUSES("padding is \"same\"", op.padding = "same");
    REFUSES("explicit_paddings must be empty", op.explicit_paddings.count = 8);
    REFUSES("explicit_paddings has length 0", op.padding = "EXPLICIT");
    REFUSES("explicit_paddings[2] is -1", op.padding = "EXPLICIT",
            op.explicit_paddings = CVP_INTS(0, 0, -1, 0, 0, 0, 0, 0));
    REFUSES("explicit_paddings must be 0 on the batch", op.padding = "EXPLICIT",
            op.explicit_paddings = CVP_INTS(0, 0, 0, 0, 0, 0, 0, 1));
}

Test(tensorflow, several_batch_axes_are_unsupported) {
    FAILS(CVP_UNSUPPORTED, "input has rank 5", op.input = CVP_INTS(2, 1, 12, 15, 1));
}

Test(tensorflow, null_pointers_are_refused) {
    const cvp_tf_conv2d op = image("VALID");
    cvp_conv_desc desc;
    cr_expect_eq(cvp_tf_describe_conv2d(nullptr, &desc, nullptr), CVP_INVALID_ARGUMENT);
    cr_expect_eq(cvp_tf_describe_conv2d(&op, nullptr, nullptr), CVP_INVALID_ARGUMENT);
}
