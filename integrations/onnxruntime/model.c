#include "model.h"

#include <string.h>

OrtStatus *out_of_memory(void) { return ort->CreateStatus(ORT_FAIL, "convpool is out of memory"); }

static bool succeeds(OrtStatus *status) {
    ort->ReleaseStatus(status);
    return !status;
}

static OrtStatus *read_shape(const OrtTensorTypeAndShapeInfo *tensor, value *v) {
    ONNXTensorElementDataType type;
    size_t rank;
    TRY(ort->GetTensorElementType(tensor, &type));
    TRY(ort->GetDimensionsCount(tensor, &rank));
    v->type = (int)type;
    if (!ort->TensorTypeAndShape_HasShape(tensor) || rank > CVP_MAX_INTS)
        return nullptr;
    v->rank = (int)rank;
    return ort->GetDimensions(tensor, v->dims, rank);
}

static OrtStatus *read_constant(value *v) {
    bool constant;
    const OrtValue *data = nullptr;
    TRY(ort->ValueInfo_IsConstantInitializer(v->info, &constant));
    if (!constant || v->type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING ||
        !succeeds(ort->ValueInfo_GetInitializerValue(v->info, &data)) || !data)
        return nullptr;
    OrtTensorTypeAndShapeInfo *tensor;
    TRY(ort->GetTensorTypeAndShape(data, &tensor));
    OrtStatus *status = read_shape(tensor, v);
    ort->ReleaseTensorTypeAndShapeInfo(tensor);
    v->count = 1;
    for (int i = 0; i < v->rank; i++)
        v->count *= v->dims[i];
    if (status || v->rank == UNKNOWN)
        return status;
    TRY(ort->GetTensorData(data, &v->data));
    v->data = v->count ? v->data : "";
    return nullptr;
}

static OrtStatus *find_value(model *m, const OrtValueInfo *info, value **found) {
    for (size_t i = m->value_count; i-- > 0;)
        if (m->values[i].info == info) {
            *found = &m->values[i];
            return nullptr;
        }
    value *v = *found = &m->values[m->value_count++];
    *v = (value){.info = info, .rank = UNKNOWN, .translated = UNKNOWN};
    bool output;
    const OrtTypeInfo *type = nullptr;
    const OrtTensorTypeAndShapeInfo *tensor = nullptr;
    TRY(ort->GetValueInfoName(info, &v->name));
    TRY(ort->ValueInfo_IsGraphOutput(info, &output));
    v->readers = output;
    if (succeeds(ort->GetValueInfoTypeInfo(info, &type)) && type)
        TRY(ort->CastTypeInfoToTensorInfo(type, &tensor));
    if (tensor)
        TRY(read_shape(tensor, v));
    return read_constant(v);
}

static OrtStatus *read_header(node *n) {
    TRY(ort->Node_GetName(n->ort, &n->name));
    TRY(ort->Node_GetOperatorType(n->ort, &n->op_type));
    TRY(ort->Node_GetDomain(n->ort, &n->domain));
    TRY(ort->Node_GetEpName(n->ort, &n->owner));
    n->owner = n->owner && *n->owner ? n->owner : nullptr;
    TRY(ort->Node_GetSinceVersion(n->ort, &n->version));
    TRY(ort->Node_GetNumInputs(n->ort, &n->input_count));
    TRY(ort->Node_GetNumImplicitInputs(n->ort, &n->read_count));
    n->read_count += n->input_count;
    return ort->Node_GetNumOutputs(n->ort, &n->output_count);
}

static OrtStatus *read_edges(model *m, node *n) {
    const int64_t count = (int64_t)(n->read_count + n->output_count);
    const OrtValueInfo **infos = cvp_heap_take(&m->heap, count, sizeof(void *));
    n->inputs = cvp_heap_take(&m->heap, count, sizeof(void *));
    if (!infos || !n->inputs)
        return out_of_memory();
    n->outputs = n->inputs + n->read_count;
    TRY(ort->Node_GetInputs(n->ort, infos, n->input_count));
    TRY(ort->Node_GetImplicitInputs(n->ort, infos + n->input_count,
                                    n->read_count - n->input_count));
    TRY(ort->Node_GetOutputs(n->ort, infos + n->read_count, n->output_count));
    for (size_t i = 0; i < (size_t)count; i++) {
        if (!infos[i])
            continue;
        TRY(find_value(m, infos[i], &n->inputs[i]));
        *(i < n->read_count ? &n->inputs[i]->last_reader : &n->inputs[i]->producer) = n;
        n->inputs[i]->readers += i < n->read_count;
    }
    return nullptr;
}

OrtStatus *read_model(const OrtGraph *graph, model *m) {
    *m = (model){};
    TRY(ort->Graph_GetNumNodes(graph, &m->node_count));
    const OrtNode **nodes = cvp_heap_take(&m->heap, (int64_t)m->node_count, sizeof(void *));
    m->nodes = cvp_heap_take(&m->heap, (int64_t)m->node_count, sizeof *m->nodes);
    if (!nodes || !m->nodes)
        return out_of_memory();
    TRY(ort->Graph_GetNodes(graph, nodes, m->node_count));
    size_t edges = 0;
    for (size_t i = 0; i < m->node_count; i++) {
        m->nodes[i].ort = nodes[i];
        TRY(read_header(&m->nodes[i]));
        edges += m->nodes[i].read_count + m->nodes[i].output_count;
    }
    m->values = cvp_heap_take(&m->heap, (int64_t)edges, sizeof *m->values);
    if (!m->values)
        return out_of_memory();
    for (size_t i = 0; i < m->node_count; i++)
        TRY(read_edges(m, &m->nodes[i]));
    return nullptr;
}

node *made_by(const value *v, const char *op_type) {
    node *n = v ? v->producer : nullptr;
    return n && !*n->domain && strcmp(n->op_type, op_type) == 0 ? n : nullptr;
}

/** Its size in bytes, which is 0 if it is absent. Nothing is read if that is more than `room`. */
static size_t read_attribute(const node *n, const char *name, OrtOpAttrType type, void *data,
                             size_t room) {
    const OrtOpAttr *attribute = nullptr;
    size_t bytes = 0;
    if (succeeds(ort->Node_GetAttributeByName(n->ort, name, &attribute)) && attribute)
        succeeds(ort->ReadOpAttr(attribute, type, data, room, &bytes));
    return bytes;
}

int64_t int_attribute(const node *n, const char *name, int64_t absent) {
    read_attribute(n, name, ORT_OP_ATTR_INT, &absent, sizeof absent);
    return absent;
}

float float_attribute(const node *n, const char *name, float absent) {
    read_attribute(n, name, ORT_OP_ATTR_FLOAT, &absent, sizeof absent);
    return absent;
}

size_t read_ints(const node *n, const char *name, int64_t *values, size_t room) {
    return read_attribute(n, name, ORT_OP_ATTR_INTS, values, room * sizeof *values) /
           sizeof *values;
}

cvp_ints ints_attribute(const node *n, const char *name) {
    cvp_ints list = {};
    list.count = read_ints(n, name, list.values, CVP_MAX_INTS);
    return list;
}

int choice_attribute(const node *n, const char *name, const char *const *choices) {
    char text[32] = "";
    if (read_attribute(n, name, ORT_OP_ATTR_STRING, text, sizeof text - 1) == 0)
        return 0;
    for (int i = 0; choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    return UNKNOWN;
}
