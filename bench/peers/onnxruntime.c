/* ONNX Runtime as a contender: a model of one node, with constant weights and bound buffers. */
#include "compare/race.h"
#include "support/support.h"

#include <onnxruntime_c_api.h>

#include <stdio.h>
#include <string.h>

enum { MAX_DIMS = CVP_MAX_RANK + 2, OPSET = 22 };

typedef struct bound_session {
    OrtSession *session;
    OrtIoBinding *binding;
    float *dst;
    size_t dst_bytes;
} bound_session;

static const OrtApi *ort;
static const OrtModelEditorApi *editor;

static void check(OrtStatus *status) {
    if (status)
        fail("ONNX Runtime: %s", ort->GetErrorMessage(status));
}

static OrtOpAttr *integers(const char *name, const int64_t *values, int count) {
    OrtOpAttr *attribute = nullptr;
    check(ort->CreateOpAttr(name, values, count, ORT_OP_ATTR_INTS, &attribute));
    return attribute;
}

static OrtOpAttr *integer(const char *name, int64_t value) {
    OrtOpAttr *attribute = nullptr;
    check(ort->CreateOpAttr(name, &value, 1, ORT_OP_ATTR_INT, &attribute));
    return attribute;
}

/* Exporters write such a window as a global operator, which is faster. */
static bool is_global_pool(const layer *l) {
    bool global = !layer_is_conv(l);
    for (int axis = 0; axis < l->conv.rank; axis++)
        global &= l->conv.window.kernel[axis] == l->conv.size[axis] &&
                  l->conv.window.pad_before[axis] == 0;
    return global;
}

static OrtNode *make_node(const layer *l) {
    static const char *const TYPES[] = {"Conv", "ConvTranspose", "AveragePool", "MaxPool"};
    const cvp_window *w = &l->conv.window;
    int rank = l->conv.rank;
    int64_t pads[2 * CVP_MAX_RANK];
    memcpy(pads, w->pad_before, (size_t)rank * sizeof *pads);
    memcpy(pads + rank, w->pad_after, (size_t)rank * sizeof *pads);

    const char *type = l->op == MAX_POOL ? "GlobalMaxPool" : "GlobalAveragePool";
    OrtOpAttr *attributes[6];
    size_t count = 0;
    if (!is_global_pool(l)) {
        type = TYPES[l->op];
        attributes[count++] = integers("kernel_shape", w->kernel, rank);
        attributes[count++] = integers("strides", w->stride, rank);
        attributes[count++] = integers("dilations", w->dilation, rank);
        attributes[count++] = integers("pads", pads, 2 * rank);
        attributes[count++] = layer_is_conv(l) ? integer("group", l->conv.groups)
                                               : integer("ceil_mode", l->pool.ceil_mode);
    }
    if (l->op == CONV_TRANSPOSE)
        attributes[count++] = integers("output_padding", l->conv.output_pad, rank);
    OrtNode *node = nullptr;
    check(editor->CreateNode(type, "", "layer", (const char *[]){"x", "w", "b"},
                             layer_is_conv(l) ? 3 : 1, (const char *[]){"y"}, 1, attributes, count,
                             &node));
    return node;
}

static OrtValueInfo *value_info(const char *name, const cvp_shape *shape) {
    int64_t dims[MAX_DIMS];
    int count = shape_dims(shape, dims);
    OrtTensorTypeAndShapeInfo *tensor = nullptr;
    OrtTypeInfo *type = nullptr;
    OrtValueInfo *info = nullptr;
    check(ort->CreateTensorTypeAndShapeInfo(&tensor));
    check(ort->SetTensorElementType(tensor, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT));
    check(ort->SetDimensions(tensor, dims, (size_t)count));
    check(editor->CreateTensorTypeInfo(tensor, &type));
    check(editor->CreateValueInfo(name, type, &info));
    return info;
}

static void add_constant(OrtGraph *graph, const char *name, const int64_t *dims, int dim_count,
                         const float *values, int64_t count) {
    OrtAllocator *allocator = nullptr;
    OrtValue *tensor = nullptr;
    void *data = nullptr;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->CreateTensorAsOrtValue(allocator, dims, (size_t)dim_count,
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &tensor));
    check(ort->GetTensorMutableData(tensor, &data));
    memcpy(data, values, (size_t)count * sizeof *values);
    check(editor->AddInitializerToGraph(graph, name, tensor, false));
}

static OrtModel *make_model(const layer *l) {
    const cvp_conv_desc *d = &l->conv;
    OrtGraph *graph = nullptr;
    check(editor->CreateGraph(&graph));
    check(editor->SetGraphInputs(graph, (OrtValueInfo *[]){value_info("x", &l->src_shape)}, 1));
    check(editor->SetGraphOutputs(graph, (OrtValueInfo *[]){value_info("y", &l->dst_shape)}, 1));
    check(editor->AddNodeToGraph(graph, make_node(l)));
    if (layer_is_conv(l)) {
        int64_t dims[MAX_DIMS] = {d->transposed ? d->in_channels : d->out_channels,
                                  (d->transposed ? d->out_channels : d->in_channels) / d->groups};
        memcpy(dims + 2, d->window.kernel, sizeof d->window.kernel);
        add_constant(graph, "w", dims, d->rank + 2, l->weights, l->weight_count);
        add_constant(graph, "b", &d->out_channels, 1, l->bias, d->out_channels);
    }
    OrtModel *model = nullptr;
    check(editor->CreateModel((const char *[]){""}, (const int[]){OPSET}, 1, &model));
    check(editor->AddGraphToModel(model, graph));
    return model;
}

static OrtValue *wrap(const cvp_shape *shape, float *data) {
    int64_t dims[MAX_DIMS];
    int count = shape_dims(shape, dims);
    OrtMemoryInfo *memory = nullptr;
    OrtValue *value = nullptr;
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(
        memory, data, tensor_bytes(shape, CVP_F32, CVP_CHANNELS_FIRST), dims, (size_t)count,
        ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
    return value;
}

static void run(void *state) {
    const bound_session *s = state;
    check(ort->RunWithBinding(s->session, nullptr, s->binding));
}

static void read_result(void *state, float *values) {
    const bound_session *s = state;
    memcpy(values, s->dst, s->dst_bytes);
}

static void enter(race *r, const layer *l, const OrtEnv *env, GraphOptimizationLevel level,
                  const char *name) {
    OrtSessionOptions *options = nullptr;
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, l->threads));
    check(ort->SetSessionGraphOptimizationLevel(options, level));
    bound_session *s = buffer_new(sizeof *s);
    s->dst_bytes = tensor_bytes(&l->dst_shape, CVP_F32, CVP_CHANNELS_FIRST);
    s->dst = buffer_new(s->dst_bytes);
    check(editor->CreateSessionFromModel(env, make_model(l), options, &s->session));
    check(ort->CreateIoBinding(s->session, &s->binding));
    check(ort->BindInput(s->binding, "x", wrap(&l->src_shape, l->src)));
    check(ort->BindOutput(s->binding, "y", wrap(&l->dst_shape, s->dst)));
    contender c = {.side = SIDE_PEER, .state = s, .run = run, .read = read_result};
    (void)snprintf(c.name, sizeof c.name, "onnxruntime %s", name);
    race_enter(r, &c);
}

void enter_onnxruntime(race *r, const layer *l) {
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    editor = ort->GetModelEditorApi();
    OrtEnv *env = nullptr;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "compare", &env));
    enter(r, l, env, ORT_ENABLE_ALL, "default");
    /* The default puts a 2D node between reorders to a blocked layout, which may not pay. */
    if (l->conv.rank == 2 && l->op != CONV_TRANSPOSE)
        enter(r, l, env, ORT_ENABLE_EXTENDED, "unblocked");
}
