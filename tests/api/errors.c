/* Bad input gets an error that names it, and nothing is written. */
#include "harness/job.h"

#include <criterion/criterion.h>

#include <string.h>

static cvp_error error;

static void expect_refusal(cvp_status status, const char *cause, const char *context) {
    cr_expect(status == CVP_INVALID_ARGUMENT && strstr(error.message, cause),
              "%s: status %d and \"%s\" do not name %s", context, status, error.message, cause);
    error.message[0] = '\0';
}

#define REFUSES(call, cause) expect_refusal(call, cause, #call)

enum { CONVOLUTIONS = 1 << CONV | 1 << TRANSPOSED, POOLS = 1 << AVERAGE | 1 << MAXIMUM, ALL = 15 };

static const struct {
    int operators;
    const char *change, *cause;
} bad_descriptors[] = {
    {ALL, "rank=0", "rank"},
    {ALL, "rank=4", "rank"},
    {ALL, "batch=-1", "batch"},
    {ALL, "batch=1099511627777", "batch"},
    {ALL, "in=0", "channels"},
    {ALL, "in=1099511627777", "channels"},
    {ALL, "size=8x0", "size[1]"},
    {ALL, "size=1099511627777x8", "size[0]"},
    {ALL, "size=16777216x16777216", "2^48"},
    {ALL, "kernel=3x0", "kernel[1]"},
    {ALL & ~(1 << TRANSPOSED), "kernel=9x3", "kernel[0]"},
    {ALL, "stride=1x0", "stride[1]"},
    {ALL, "stride=-9223372036854775808", "stride[0]"},
    {ALL, "dilation=0x1", "dilation[0]"},
    {ALL, "dilation=1099511627776 padding=same", "dilation[0]"},
    {ALL, "before=0x-1", "pad_before[1]"},
    {ALL, "after=9223372036854775807", "pad_after[0]"},
    {ALL, "padding=3", "padding"},
    {ALL, "padding=same before=1", "pad_before[0]"},
    {ALL, "type=6", "type"},
    {ALL, "dst_type=7", "dst_type"},
    {CONVOLUTIONS, "weight_type=7", "weight_type"},
    {CONVOLUTIONS, "precision=2", "precision"},
    {ALL, "src=3", "src.layout"},
    {ALL, "dst=-1", "dst.layout"},
    {ALL, "src_parent=3", "src.parent_channels"},
    {ALL, "src_first=1", "src.first_channel"},
    {ALL, "dst_parent=8 dst_first=5", "dst.first_channel"},
    {ALL, "dst_parent=8 dst_first=-1", "dst.first_channel"},
    {ALL, "isa=5", "isa"},
    {CONVOLUTIONS, "out=0", "out_channels"},
    {CONVOLUTIONS, "groups=0", "groups"},
    {CONVOLUTIONS, "groups=3 out=6", "groups"},
    {CONVOLUTIONS, "groups=2 out=5", "groups"},
    {CONVOLUTIONS, "in=16777216 out=16777216", "2^48"},
    {CONVOLUTIONS, "order=2", "weight_order"},
    {CONVOLUTIONS, "activation=12", "activation"},
    {CONVOLUTIONS, "border=4", "border"},
    {CONVOLUTIONS, "border=wrap pad=100000", "border"},
    {CONVOLUTIONS, "algorithm=winograd tile=-1", "tile[0]"},
    {1 << CONV, "output_pad=1", "output_pad[0]"},
    {1 << TRANSPOSED, "output_pad=0x-1", "output_pad[1]"},
    {1 << TRANSPOSED, "pad=5", "pad_before[0]"},
    {POOLS, "adaptive=2x0", "adaptive_size[1]"},
    {1 << AVERAGE, "divisor=-1", "divisor_override"},
    {1 << MAXIMUM, "4", "kind"},
};

Test(errors, bad_descriptors) {
    EACH(bad, bad_descriptors) {
        for (int op = CONV; op <= MAXIMUM; op++) {
            if (!(bad->operators >> op & 1))
                continue;
            job j = {.trial = parse("%d size=8x8 in=4 out=4 kernel=3 %s", op, bad->change)};
            expect_refusal(job_plan(&j, &error), bad->cause, line_of(&j.trial).text);
            cr_expect_eq(job_plan(&j, nullptr), CVP_INVALID_ARGUMENT);
            cr_expect(!j.conv && !j.pool);
        }
    }
}

Test(errors, bad_activations_and_algorithms) {
    const trial t = parse("conv size=8x8 in=16 out=16 kernel=3");
    cvp_conv_desc desc = conv_desc(&t);
    cvp_conv *conv = nullptr;
    const cvp_activation activations[] = {
        {CVP_CLAMP, .min = 1, .max = 0}, {CVP_CLAMP, .min = NAN}, {CVP_LEAKY_RELU, .slope = NAN}};
    EACH(activation, activations) {
        desc.activation = *activation;
        REFUSES(cvp_conv_create(&desc, &conv, &error), "activation");
    }
    desc = conv_desc(&t);
    desc.algorithm = "guesswork";
    REFUSES(cvp_conv_create(&desc, &conv, &error), "algorithm");
    desc.algorithm = "winograd";
    desc.tile[1] = 100;
    cr_expect_neq(cvp_conv_create(&desc, &conv, &error), CVP_OK);
    cr_expect_null(conv);
    cr_expect_null(cvp_conv_algorithm_name(-1));
}

static void pass_null_pointers(job *j) {
    const cvp_conv_desc desc = conv_desc(&j->trial);
    const cvp_conv_args args = job_args(j);
    const void *weights = j->fixture->weights.data;
    cvp_conv *conv = nullptr;
    cvp_shape shape;
    REFUSES(cvp_conv_infer_shape(nullptr, &shape, &error), "desc");
    REFUSES(cvp_conv_infer_shape(&desc, nullptr, &error), "shape");
    REFUSES(cvp_conv_create(nullptr, &conv, &error), "desc");
    REFUSES(cvp_conv_create(&desc, nullptr, &error), "conv");
    REFUSES(cvp_conv_resize(nullptr, 1, desc.size, &conv, &error), "conv");
    REFUSES(cvp_conv_resize(j->conv, 1, nullptr, &conv, &error), "size");
    REFUSES(cvp_conv_resize(j->conv, 1, desc.size, nullptr, &error), "resized");
    REFUSES(cvp_conv_pack(nullptr, weights, nullptr, j->packed.data, &error), "conv");
    REFUSES(cvp_conv_pack(j->conv, nullptr, nullptr, j->packed.data, &error), "weights");
    REFUSES(cvp_conv_pack(j->conv, weights, nullptr, nullptr, &error), "packed");
    REFUSES(cvp_conv_run(nullptr, &args, nullptr, &error), "conv");
    REFUSES(cvp_conv_run(j->conv, nullptr, nullptr, &error), "args");
    REFUSES(
        cvp_conv_compute(nullptr, args.src, weights, nullptr, nullptr, args.dst, nullptr, &error),
        "desc");
    REFUSES(cvp_conv_compute(&desc, nullptr, weights, nullptr, nullptr, args.dst, nullptr, &error),
            "src");
    REFUSES(cvp_conv_compute(&desc, args.src, nullptr, nullptr, nullptr, args.dst, nullptr, &error),
            "weights");
    REFUSES(cvp_conv_reference(&desc, args.src, weights, nullptr, nullptr, nullptr, &error), "dst");
    REFUSES(cvp_conv_reference(&desc, args.src, weights, nullptr, args.dst, args.dst, &error),
            "residual");
    cr_expect(!conv && buffer_holds(&j->dst, UNWRITTEN));
}

Test(errors, null_pointers_for_convolution) {
    sweep(parse("conv size=8x8 in=4 out=4 kernel=3"), pass_null_pointers);
    cvp_conv_destroy(nullptr);
}

Test(errors, null_pointers_for_pooling) {
    const trial t = parse("max size=1");
    const cvp_pool_desc desc = pool_desc(&t);
    cvp_pool *pool = nullptr;
    cvp_shape shape;
    float value = 0;
    REFUSES(cvp_pool_infer_shape(nullptr, &shape, &error), "desc");
    REFUSES(cvp_pool_infer_shape(&desc, nullptr, &error), "shape");
    REFUSES(cvp_pool_create(nullptr, &pool, &error), "desc");
    REFUSES(cvp_pool_create(&desc, nullptr, &error), "pool");
    REFUSES(cvp_pool_run(nullptr, &(cvp_pool_args){}, nullptr, &error), "pool");
    REFUSES(cvp_pool_compute(nullptr, &value, &value, nullptr, &error), "desc");
    REFUSES(cvp_pool_compute(&desc, nullptr, &value, nullptr, &error), "src");
    REFUSES(cvp_pool_reference(&desc, &value, nullptr, &error), "dst");
    cr_assert_eq(cvp_pool_create(&desc, &pool, &error), CVP_OK);
    REFUSES(cvp_pool_run(pool, nullptr, nullptr, &error), "args");
    cvp_pool_destroy(pool);
    cvp_pool_destroy(nullptr);
}

/** Runs `j` with one member of its arguments changed. */
#define REFUSES_WITH(member, value, cause)                                                         \
    do {                                                                                           \
        cvp_conv_args changed = args;                                                              \
        changed.member = (value);                                                                  \
        expect_refusal(job_call(j, &changed, nullptr, &error), cause, #member " = " #value);       \
    } while (0)

static void pass_bad_buffers(job *j) {
    const cvp_conv_args args = job_args(j);
    char *dst = args.dst, *last_output = dst + args.dst_bytes - sizeof(float);
    REFUSES_WITH(src, nullptr, "src");
    REFUSES_WITH(dst, nullptr, "dst");
    REFUSES_WITH(src, (const char *)args.src + 1, "src");
    REFUSES_WITH(src, dst, "overlaps");
    REFUSES_WITH(src, last_output, "overlaps");
    REFUSES_WITH(src_bytes, args.src_bytes - 1, "src_bytes");
    REFUSES_WITH(dst_bytes, args.dst_bytes - 1, "dst_bytes");
    if (args.workspace) {
        REFUSES_WITH(workspace, nullptr, "workspace");
        REFUSES_WITH(workspace, last_output, "overlaps");
        REFUSES_WITH(src, args.workspace, "overlaps");
        REFUSES_WITH(workspace_bytes, args.workspace_bytes - 1, "workspace_bytes");
        const cvp_executor more_workers = thread_executor(&(int64_t){2});
        REFUSES(job_call(j, &args, &more_workers, &error), "workspace_bytes");
    }
    if (j->conv) {
        REFUSES_WITH(packed, nullptr, "packed");
        cvp_conv_args unpacked = args;
        unpacked.packed = args.src;
        cr_expect_eq(job_call(j, &unpacked, nullptr, nullptr), CVP_STALE_WEIGHTS);
        REFUSES_WITH(packed_bytes, args.packed_bytes - 1, "packed_bytes");
        REFUSES_WITH(residual, args.residual ? nullptr : dst, "residual");
        REFUSES_WITH(residual, last_output, "residual");
    }
    const cvp_executor no_workers = thread_executor(&(int64_t){});
    REFUSES(job_call(j, &args, &no_workers, &error), "workers");
    REFUSES(job_call(j, &args, &(cvp_executor){.workers = 1}, &error), "parallel_for");
    cr_expect(buffer_holds(&j->dst, UNWRITTEN));
}

Test(errors, bad_buffers_and_executors) {
    sweep(parse("conv size=12x12 in=16 out=16 kernel=3 pad=1"), pass_bad_buffers);
    sweep(parse("conv size=12x12 in=16 out=16 layout=last residual=separate"), pass_bad_buffers);
    sweep(parse("average size=12x12 in=16 kernel=5 padding=same"), pass_bad_buffers);
}

Test(errors, overlapping_slices_of_one_parent) {
    const trial t = parse("max size=4 in=8 src_parent=16 dst_parent=16 dst_first=7");
    const cvp_pool_desc desc = pool_desc(&t);
    float parent[64] = {};
    REFUSES(cvp_pool_compute(&desc, parent, parent, nullptr, &error), "overlaps");
}

static const job *plan_in_question;

/** Foreign weights are refused, or else they are laid out alike and give the right result. */
static void lend_packed_weights(job *lender) {
    const job *j = plan_in_question;
    cvp_conv_args args = job_args(j);
    args.packed = lender->packed.data;
    args.packed_bytes = 0;
    const cvp_status status = job_call(j, &args, nullptr, &error);
    if (status == CVP_OK && lender->fixture == j->fixture) {
        job_verify(j);
        return;
    }
    expect_refusal(status, "packed", line_of(&lender->trial).text);
    cr_expect(buffer_holds(&j->dst, UNWRITTEN));
}

static void borrow_packed_weights(job *j) {
    static const char *const changes[] = {"in=16 out=32", "kernel=1x9", "groups=2", "transposed"};
    plan_in_question = j;
    cr_assert_gt(for_each_job(j->fixture, &j->fixture->trial, lend_packed_weights), 1);
    EACH(change, changes)
        sweep(parse("%s %s", line_of(&j->fixture->trial).text, *change), lend_packed_weights);
}

Test(errors, packed_weights_of_another_plan) {
    sweep(parse("conv size=9x9 in=32 out=16 kernel=3"), borrow_packed_weights);
}
