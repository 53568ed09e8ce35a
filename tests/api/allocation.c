/* The library's use of the heap, seen through the linker's --wrap. */
#include "harness/layers.h"
#include "harness/network.h"

#include <criterion/criterion.h>

#include <stdlib.h>
#include <string.h>

static struct {
    int calls, live, failing_call;
    size_t bytes;
} heap;

static bool grant(size_t bytes) {
    if (++heap.calls == heap.failing_call)
        return false;
    heap.live++;
    heap.bytes += bytes;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names.
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t bytes) { return grant(bytes) ? __real_malloc(bytes) : nullptr; }

WRAP(void *, calloc, size_t count, size_t bytes) {
    return grant(count * bytes) ? __real_calloc(count, bytes) : nullptr;
}

WRAP(void *, aligned_alloc, size_t alignment, size_t bytes) {
    return grant(bytes) ? __real_aligned_alloc(alignment, bytes) : nullptr;
}

WRAP(void *, realloc, void *pointer, size_t bytes) {
    if (!grant(bytes))
        return nullptr;
    heap.live -= pointer != nullptr;
    return __real_realloc(pointer, bytes);
}

WRAP(void, free, void *pointer) {
    heap.live -= pointer != nullptr;
    __real_free(pointer);
}
// NOLINTEND(bugprone-reserved-identifier)

static void run_without_the_heap(job *j) {
    cr_assert_gt(heap.calls, 0);
    const int before = heap.calls;
    job_run(j);
    require(heap.calls == before, "the run allocated");
    job_verify(j);
}

Test(allocation, none_in_a_run) {
    sweep_layers("src=first dst=last type=f16 spike=nan workers=2", run_without_the_heap);
}

/** Makes each call that may allocate, until one fails. */
static cvp_status use_the_heap(const job *j, cvp_error *error) {
    const cvp_conv_args args = job_args(j);
    if (j->pool) {
        const cvp_pool_desc desc = pool_desc(&j->trial);
        return cvp_pool_compute(&desc, args.src, args.dst, nullptr, error);
    }
    const cvp_conv_desc desc = conv_desc(&j->trial);
    cvp_conv *resized = nullptr;
    const cvp_status status = cvp_conv_resize(j->conv, 2, desc.size, &resized, error);
    cvp_conv_destroy(resized);
    return status != CVP_OK
               ? status
               : cvp_conv_compute(&desc, args.src, j->fixture->weights.data, j->fixture->bias.data,
                                  nullptr, args.dst, nullptr, error);
}

static void fail_each_allocation(job *j) {
    const int live = heap.live;
    for (int nth = 1;; nth++) {
        heap.failing_call = heap.calls + nth;
        cvp_error error = {""};
        const cvp_status status = use_the_heap(j, &error);
        const bool failed = heap.calls >= heap.failing_call;
        heap.failing_call = 0;
        require(heap.live == live, "allocation %d failed, and something leaked", nth);
        require(status == (failed ? CVP_OUT_OF_MEMORY : CVP_OK), "status %d", status);
        if (!failed)
            break;
        require(strstr(error.message, "memory") && buffer_holds(&j->dst, UNWRITTEN),
                "\"%s\", or the destination was written", error.message);
    }
    job_verify(j);
}

Test(allocation, a_failure_is_an_error_and_leaks_nothing) {
    sweep_layers("isa=simde", fail_each_allocation);
}

Test(allocation, a_graph_bears_any_failure_and_runs_without_the_heap) {
    const int before = heap.live;
    network n = network_open((cvp_graph_options){}, 0);
    cvp_value x = add_input(&n, (cvp_shape){2, 1, 16, {8, 8}}, CVP_F32, CVP_CHANNELS_FIRST);
    x = add_scalars(&n, add_conv(&n, x, same_conv(&n, x, 16, 3)), 2, 1);
    x = UNARY(&n, x, GROUP_NORM, .affine = {.epsilon = 1, .groups = 2});
    x = UNARY(&n, BINARY(&n, x, ACTIVATE(&n, x, CVP_SIGMOID), MULTIPLY), RESIZE,
              .resize.size = {4, 4});
    add_output(&n, x, CVP_F32, CVP_CHANNELS_FIRST);
    cvp_graph_plan *plan = nullptr;
    for (int nth = 1; !plan; nth++) {
        heap.failing_call = heap.calls + nth;
        const cvp_status status = cvp_graph_plan_create(n.graph, n.input_shapes, &plan, nullptr);
        cr_assert_eq(status, heap.calls >= heap.failing_call ? CVP_OUT_OF_MEMORY : CVP_OK);
    }
    heap.failing_call = 0;
    static float src[16 * 8 * 8], dst[16 * 4 * 4];
    void *workspace = malloc(cvp_graph_workspace_bytes(plan, 1));
    const int calls = heap.calls;
    cr_expect_eq(
        cvp_graph_run(plan, (const void *[]){src}, (void *[]){dst}, workspace, nullptr, nullptr),
        CVP_OK);
    cr_expect_eq(heap.calls, calls);
    free(workspace);
    cvp_graph_plan_destroy(plan);
    network_close(&n);
    cr_expect_eq(heap.live, before);
}

Test(allocation, planning_is_bounded_at_the_limits, .timeout = 60) {
    static const char *const lines[] = {
        "conv size=1099511627776 in=16 out=16 kernel=3",
        "conv size=1 batch=1099511627776 in=16 out=16",
        "conv size=1 in=1099511627776",
        "conv size=1 in=1099511627776 out=1099511627776 groups=1099511627776",
        "conv size=1099511627776 kernel=1099511627776",
        "conv size=32768x32768x32768 kernel=16384 stride=7",
        "conv size=1x1 in=16 out=16 kernel=70000 padding=same",
        "transposed size=2x2x2 kernel=20000 stride=19999",
        "transposed size=1 kernel=1000003 dilation=1000003 stride=1099511627689",
        "max size=1099511627776 kernel=549755813888",
        "max size=65536x65536x65536 kernel=1099511627776 padding=same",
        "average size=1099511627776 adaptive=1099511627775",
        "average size=1x1x1 adaptive=65536",
    };
    EACH(line, lines) {
        job j = {.trial = parse("%s", *line)};
        cvp_error error;
        heap.bytes = 0;
        cr_assert_eq(job_plan(&j, &error), CVP_OK, "%s: %s", *line, error.message);
        cr_expect_lt(heap.bytes, 1 << 20, "%s", *line);
        job_close(&j);
    }
}
