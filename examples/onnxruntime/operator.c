/* The custom operator ai.convpool.Layer: one convolution or pooling, with its fused steps. */
#include "norm.h"
#include "planner.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const OrtApi *ort;

typedef struct kernel {
    layer layer;
    planner planner;
    /* The session's arena. Workspace from it is resident, and shared by all nodes. */
    OrtAllocator *allocator;
    int workers;
} kernel;

/* The buffers of one call. */
typedef struct buffers {
    const void *src, *residual;
    void *dst;
} buffers;

static OrtStatus *to_status(cvp_status status, const cvp_error *error) {
    if (status == CVP_OK)
        return NULL;
    return ort->CreateStatus(status == CVP_INVALID_ARGUMENT ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                             error->message);
}

static void parallel_for(void *context, cvp_task task, void *argument, size_t count) {
    ort->ReleaseStatus(ort->KernelContext_ParallelFor(context, task, count, 0, argument));
}

/* How the runtime sees a tensor: with its parent's channels, and a last axis of 16 if blocked. */
static cvp_ints stored_dims(cvp_ints dims, cvp_storage storage) {
    dims.values[1] = stored_channels(dims.values[1], storage);
    if (storage.layout == CVP_BLOCKED) {
        dims.values[1] = blocks_of(dims.values[1]);
        dims.values[dims.count++] = CVP_BLOCK;
    }
    return dims;
}

/* Gives NULL for an absent input, and `complaint` for one of another shape. */
static OrtStatus *input_data(const OrtKernelContext *context, size_t index,
                             const cvp_ints *expected, const char *complaint, const void **data) {
    const OrtValue *tensor = NULL;
    cvp_ints dims;
    *data = NULL;
    TRY(ort->KernelContext_GetInput(context, index, &tensor));
    if (!tensor)
        return NULL;
    TRY(tensor_dims(tensor, &dims));
    if (!same_dims(&dims, expected))
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, complaint);
    return ort->GetTensorData(tensor, data);
}

static OrtStatus *gather_buffers(const layer *l, const plan *p, OrtKernelContext *context,
                                 buffers *b) {
    const cvp_shape *shape = &p->output;
    cvp_ints y = {(size_t)shape->rank + 2, {shape->batch, shape->channels}};
    memcpy(y.values + 2, shape->size, sizeof shape->size);
    cvp_ints src_dims = stored_dims(p->x, l->src);
    cvp_ints dst_dims = stored_dims(y, l->dst);
    const void *parent = NULL;
    TRY(input_data(context, IN_X, &src_dims, "X is not stored as the attributes say", &b->src));
    TRY(input_data(context, IN_PARENT, &dst_dims, "the parts of a Concat differ in size", &parent));
    TRY(input_data(context, IN_RESIDUAL, &dst_dims, "the inputs of a fused Add differ in shape",
                   &b->residual));

    OrtValue *output = NULL;
    size_t bytes = 0;
    TRY(ort->KernelContext_GetOutput(context, 0, dst_dims.values, dst_dims.count, &output));
    TRY(ort->GetTensorMutableData(output, &b->dst));
    TRY(ort->GetTensorSizeInBytes(output, &bytes));
    /* The runtime honours the alias, except for a tensor that leaves the graph. */
    if (parent && parent != b->dst)
        memcpy(b->dst, parent, bytes);
    return NULL;
}

static OrtStatus *run(const kernel *k, const plan *p, OrtKernelContext *context) {
    buffers b = {0};
    TRY(gather_buffers(&k->layer, p, context, &b));
    size_t bytes = p->conv ? cvp_conv_workspace_bytes(p->conv, k->workers)
                           : cvp_pool_workspace_bytes(p->pool, k->workers);
    void *workspace = NULL;
    if (bytes)
        TRY(ort->AllocatorAlloc(k->allocator, bytes, &workspace));

    cvp_executor executor = {parallel_for, context, k->workers};
    cvp_conv_args conv = {.src = b.src,
                          .dst = b.dst,
                          .residual = b.residual,
                          .packed = p->packed,
                          .workspace = workspace};
    cvp_pool_args pool = {.src = b.src, .dst = b.dst, .workspace = workspace};
    cvp_error error;
    cvp_status status = p->conv ? cvp_conv_run(p->conv, &conv, &executor, &error)
                                : cvp_pool_run(p->pool, &pool, &executor, &error);
    if (workspace)
        k->allocator->Free(k->allocator, workspace);
    if (status == CVP_OK && k->layer.norm.scale)
        normalise(&k->layer.norm, &p->output, k->layer.dst, b.dst, &executor);
    return to_status(status, &error);
}

static OrtStatus *compute(void *state, OrtKernelContext *context) {
    kernel *k = state;
    const OrtValue *input = NULL;
    cvp_ints x;
    TRY(ort->KernelContext_GetInput(context, IN_X, &input));
    TRY(tensor_dims(input, &x));
    x.count -= k->layer.src.layout == CVP_BLOCKED;
    if (k->layer.channels)
        x.values[1] = k->layer.channels;

    plan *p = NULL;
    cvp_error error;
    TRY(to_status(planner_borrow(&k->planner, &x, &p, &error), &error));
    OrtStatus *status = run(k, p, context);
    planner_return(&k->planner, p);
    return status;
}

/* The runtime does not tell its thread count. Too many workers cost only workspace. */
static OrtStatus *read_workers(const OrtKernelInfo *info, int *workers) {
    OrtKeyValuePairs *entries = NULL;
    TRY(ort->KernelInfo_GetConfigEntries(info, &entries));
    const char *text = ort->GetKeyValue(entries, "convpool.workers");
    long count = text ? strtol(text, NULL, 10) : sysconf(_SC_NPROCESSORS_ONLN);
    ort->ReleaseKeyValuePairs(entries);
    if (count < 1 || count > 4096)
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, "convpool.workers must be from 1 to 4096");
    *workers = (int)count;
    return NULL;
}

static void destroy(void *state) {
    kernel *k = state;
    if (!k)
        return;
    planner_destroy(&k->planner);
    ort->ReleaseAllocator(k->allocator);
    free(k);
}

static OrtStatus *initialise(const OrtKernelInfo *info, kernel *k) {
    TRY(layer_read(info, &k->layer));
    TRY(read_workers(info, &k->workers));
    return ort->KernelInfoGetAllocator(info, OrtMemTypeDefault, &k->allocator);
}

static OrtStatus *create(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info,
                         void **state) {
    (void)op;
    kernel *k = malloc(sizeof *k);
    if (!k)
        return api->CreateStatus(ORT_FAIL, "out of memory");
    *k = (kernel){.planner = {.layer = &k->layer, .mutex = PTHREAD_MUTEX_INITIALIZER}};
    OrtStatus *status = initialise(info, k);
    if (status)
        destroy(k);
    *state = status ? NULL : k;
    return status;
}

/* The schema: float tensors, X required, one output that is the parent input if there is one. */

static const char *name(const OrtCustomOp *op) { return (void)op, "Layer"; }
static const char *provider(const OrtCustomOp *op) { return (void)op, "CPUExecutionProvider"; }
static size_t input_count(const OrtCustomOp *op) { return (void)op, INPUTS; }
static size_t output_count(const OrtCustomOp *op) { return (void)op, 1; }

static ONNXTensorElementDataType element_type(const OrtCustomOp *op, size_t index) {
    return (void)op, (void)index, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

static OrtMemType memory_type(const OrtCustomOp *op, size_t index) {
    return (void)op, (void)index, OrtMemTypeDefault;
}

static OrtCustomOpInputOutputCharacteristic necessity(const OrtCustomOp *op, size_t index) {
    return (void)op, index == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
}

static size_t aliases(int **inputs, int **outputs) {
    static int input = IN_PARENT;
    static int output = 0;
    *inputs = &input;
    *outputs = &output;
    return 1;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the runtime fixes the signature.
static void release_aliases(int *inputs, int *outputs) { (void)inputs, (void)outputs; }

static const OrtCustomOp OPERATOR = {
    .version = ORT_API_VERSION,
    .GetName = name,
    .GetExecutionProviderType = provider,
    .GetInputTypeCount = input_count,
    .GetInputType = element_type,
    .GetInputCharacteristic = necessity,
    .GetInputMemoryType = memory_type,
    .GetOutputTypeCount = output_count,
    .GetOutputType = element_type,
    .GetOutputCharacteristic = necessity,
    .GetAliasMap = aliases,
    .ReleaseAliasMap = release_aliases,
    .CreateKernelV2 = create,
    .KernelComputeV2 = compute,
    .KernelDestroy = destroy,
};

/* The domain has to outlive every session, so all of them share one. */
static OrtStatus *add_domain(OrtSessionOptions *options, const OrtApi *api) {
    static OrtCustomOpDomain *domain;
    if (!domain) {
        ort = api;
        TRY(ort->CreateCustomOpDomain("ai.convpool", &domain));
        TRY(ort->CustomOpDomain_Add(domain, &OPERATOR));
    }
    return ort->AddCustomOpDomain(options, domain);
}

CVP_API OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base);

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    const OrtApi *api = base->GetApi(ORT_API_VERSION);
    if (!api)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "convpool needs ONNX Runtime 1.24 or later");
    pthread_mutex_lock(&mutex);
    OrtStatus *status = add_domain(options, api);
    pthread_mutex_unlock(&mutex);
    return status;
}
