/* One of the runtime's graphs, read into plain structs. They last only as long as it does. */
#ifndef PROVIDER_MODEL_H
#define PROVIDER_MODEL_H

#include "base/heap.h"

#include <convpool/convpool.h>

#include <onnxruntime_c_api.h>

extern const OrtApi *ort;

/** Returns from the calling function if the runtime gives a status. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        OrtStatus *failure = (call);                                                               \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)

OrtStatus *out_of_memory(void);

/** A size, rank or graph value that is not known. */
enum { UNKNOWN = -1 };

typedef struct value {
    const OrtValueInfo *info;
    const char *name;
    /** Its TensorProto.DataType; 0 if it is no tensor. */
    int type;
    int rank;
    int64_t dims[CVP_MAX_INTS];
    /** Of a constant. */
    const void *data;
    int64_t count;
    struct node *producer, *last_reader;
    /** An output of the graph counts as one. */
    int readers;
    /** What it has been translated to. */
    cvp_value translated;
} value;

typedef struct node {
    const OrtNode *ort;
    const char *name, *op_type, *domain;
    /** The provider that it has been given to, or NULL. */
    const char *owner;
    int version;
    /** Absent ones are NULL. What its bodies read follows the `input_count` inputs. */
    value **inputs, **outputs;
    size_t input_count, read_count, output_count;
    /** Whether convpool takes it, or why not; and the node whose translation includes it. */
    bool taken;
    const char *reason;
    struct node *cover;
} node;

typedef struct model {
    /** In running order. */
    node *nodes;
    value *values;
    size_t node_count, value_count;
    cvp_heap heap;
} model;

/** Free `heap` afterwards, whatever the result. */
OrtStatus *read_model(const OrtGraph *graph, model *m);

static inline value *input_of(const node *n, size_t index) {
    return index < n->input_count ? n->inputs[index] : nullptr;
}

/** The node that gives `v`, if it is that operator of ONNX's own. */
node *made_by(const value *v, const char *op_type);

/* Each gives `absent`, or an empty list, if the node lacks the attribute. */
int64_t int_attribute(const node *n, const char *name, int64_t absent);
float float_attribute(const node *n, const char *name, float absent);
/** One that is too long has more than CVP_MAX_INTS values. */
cvp_ints ints_attribute(const node *n, const char *name);
/** Gives their number, and reads them if there is `room`. */
size_t read_ints(const node *n, const char *name, int64_t *values, size_t room);
/** The index of its text among `choices`, which end with NULL and start with the default; or
 * UNKNOWN. */
int choice_attribute(const node *n, const char *name, const char *const *choices);

#endif
