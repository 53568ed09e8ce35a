/* A graph's plan: steps on buffers, which are joined into passes over the data. */
#ifndef CVP_GRAPH_PLAN_H
#define CVP_GRAPH_PLAN_H

#include "conv/run.h"
#include "graph/graph.h"

enum { CVP_NONE = -1 };

/** Where a value lies. The first of a plan's are its values'. */
typedef struct cvp_home {
    cvp_shape shape;
    cvp_type type;
    cvp_layout layout;
    /** The one that it is some channels of, from `first_channel` on, or all; or CVP_NONE. */
    int host;
    int64_t first_channel;
    /** The step that writes it, or CVP_NONE. */
    int writer;
    /** Whether others lie in it; and whether a step relies on its being no slice. */
    bool hosts, whole;
    /** One without a host is a buffer: an input, an output, or else `offset` into the arena. */
    int input, output;
    int64_t offset;
} cvp_home;

/** What a step reads or writes. */
typedef struct cvp_operand {
    /** Or CVP_NONE. */
    int home;
    /** 1 and 0, unless it is 8-bit. */
    float scale;
    int32_t zero_point;
    /** Once everything is placed: the buffer, and where it lies in that. */
    int buffer;
    cvp_tensor tensor;
} cvp_operand;

/** activation(x * scales + shifts, plus or times `other`). Any part may be absent. */
typedef struct cvp_map_stage {
    /** For each channel, with a spare block. */
    float *scales, *shifts;
    cvp_operand other;
    bool multiplies;
    cvp_activation activation;
} cvp_map_stage;

typedef enum cvp_step_kind {
    /** Its one stage is its epilogue, and `extra` a zero point. */
    CVP_STEP_CONV,
    CVP_STEP_POOL,
    /** Stages in turn. It first normalises, if `extra` has each image's scales, shifts and centres.
     */
    CVP_STEP_MAP,
    /** Each image's channel means; or those. `extra` takes partial sums. */
    CVP_STEP_MEANS,
    CVP_STEP_MOMENTS,
    CVP_STEP_RESIZE,
    CVP_STEP_PAD,
    CVP_STEP_DEPTH_TO_SPACE
} cvp_step_kind;

enum { CVP_MOST_STAGES = 6, CVP_STEP_OPERANDS = 3 + CVP_MOST_STAGES };

typedef struct cvp_step {
    cvp_step_kind kind;
    /** The vertex that it comes from, and the one in whose place it runs. */
    int vertex, position;
    cvp_operand dst, src, extra;
    int stage_count;
    cvp_map_stage stage[CVP_MOST_STAGES];
    /** Whether all operands number their pixels alike, so that rows can be joined. */
    bool flat;

    /** The factors of a nearest upsampling that a convolution takes over; or zeros. */
    int64_t upsampling[CVP_MAX_RANK];
    cvp_conv *conv;
    cvp_pack *pack;
    cvp_pool *pool;
    /** For each output on each axis of a resize. */
    const cvp_sample *samples[CVP_AXES];
} cvp_step;

/** Steps that take each box in turn while it is in cache. All but the first go pixel by pixel. */
typedef struct cvp_pass {
    cvp_step *steps;
    int count;
    /** Its space is the same for any number of workers. */
    cvp_grid grid;
    char name[160];
} cvp_pass;

typedef struct cvp_port {
    int home;
    size_t bytes;
    char name[24];
} cvp_port;

struct cvp_graph_plan {
    cvp_graph *graph;
    cvp_home *homes;
    cvp_step *steps;
    cvp_pass *passes;
    int home_count, step_count, pass_count;
    /** The graph's inputs, and then its outputs. */
    cvp_port *ports;
    int64_t arena_bytes;
    cvp_heap heap;
};

/** Operand 0 is the destination. */
static inline cvp_operand *cvp_operand_of(const cvp_step *step, int index) {
    const cvp_operand *operand = index == 0   ? &step->dst
                                 : index == 1 ? &step->src
                                 : index == 2 ? &step->extra
                                              : &step->stage[index - 3].other;
    return index < 3 + step->stage_count && operand->home != CVP_NONE ? (cvp_operand *)operand
                                                                      : nullptr;
}

static inline bool cvp_reduces(const cvp_step *step) {
    return step->kind == CVP_STEP_MEANS || step->kind == CVP_STEP_MOMENTS;
}

/** The tensor whose boxes a step takes. */
static inline const cvp_tensor *cvp_domain(const cvp_step *step) {
    return cvp_reduces(step) ? &step->src.tensor : &step->dst.tensor;
}

/** The buffer that a home lies in, and from which of its channels on. */
static inline int cvp_find_buffer(const cvp_graph_plan *plan, int home, int64_t *first_channel) {
    for (*first_channel = 0; plan->homes[home].host != CVP_NONE; home = plan->homes[home].host)
        *first_channel += plan->homes[home].first_channel;
    return home;
}

/** The storage of a home, without a scale. */
cvp_storage cvp_storage_of(const cvp_graph_plan *plan, int home);

/** A plan's own copy of the vertices, which it may rewrite. */
typedef struct cvp_draft {
    cvp_graph_plan *plan;
    cvp_vertex *vertices;
    cvp_shape *shapes;
    /** For each value: how often it is read, and by which vertex last. */
    int *readers, *reader;
    int count;
} cvp_draft;

/* Planning, in order. Those that give a bool fail only for lack of memory. */

/** Joins spelled-out activations, and pads into convolutions; and counts the readers. */
bool cvp_simplify(cvp_draft *draft);

/** Makes the steps, in running order, each with what it can fuse. */
bool cvp_lower(cvp_draft *draft);

/** Lets steps work in place, and then fills in their operands. */
cvp_status cvp_place(cvp_graph_plan *plan, cvp_error *error);

/** Plans and packs the convolutions. */
cvp_status cvp_plan_layers(const cvp_draft *draft, cvp_error *error);

bool cvp_form_passes(cvp_graph_plan *plan);

bool cvp_lay_out_arena(cvp_graph_plan *plan);

/** Whether a convolution had better take over the resize in front of it, and by which factors. */
bool cvp_takes_upsampling(const cvp_draft *draft, int conv, int64_t factors[CVP_MAX_RANK]);

#endif
