/* Element-wise stages, one after another on a stretch that stays in L1. */
#include "graph/steps/stretch.h"

/** A stage's constants, for the channels of a stretch. */
typedef struct constants {
    float centre[CVP_BLOCK], scale[CVP_BLOCK], shift[CVP_BLOCK], slope[CVP_BLOCK];
    cvp_epilogue activation;
} constants;

typedef struct mapping {
    alignas(CVP_CACHE_LINE) float values[CVP_STRETCH_FLOATS], others[CVP_STRETCH_FLOATS];
    constants stage[CVP_MOST_STAGES];
    /** What those are for. */
    int64_t image, channel;
} mapping;

static const cvp_map_stage COPY = {.other.home = CVP_NONE};

static void spread(const cvp_stretch *s, const float *restrict values, float absent,
                   float *restrict block) {
    if (values && !s->planar) {
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            block[lane] = values[s->channel + lane];
        return;
    }
    const float value = values ? values[s->channel] : absent;
    for (int lane = 0; lane < CVP_BLOCK; lane++)
        block[lane] = value;
}

static void find_constants(const cvp_stretch *s, const cvp_map_stage *stage, constants *c) {
    spread(s, nullptr, 0, c->centre);
    spread(s, stage->scales, 1, c->scale);
    spread(s, stage->shifts, -0.F, c->shift);
    c->activation = cvp_activation_epilogue(&stage->activation, c->slope);
    if (c->activation.operand.step)
        spread(s, c->activation.operand.values, 0, c->slope);
    c->activation.operand.values = c->slope;
}

/** Puts the image's own centres, scales and shifts in front. */
static void normalize(const cvp_stretch *s, constants *c) {
    const cvp_view factors = cvp_view_of(s->frame, &s->step->extra, s->image);
    float scale[CVP_BLOCK], shift[CVP_BLOCK];
    spread(s, cvp_floats(&factors), 1, scale);
    spread(s, cvp_floats(&factors) + factors.lane_stride, 0, shift);
    spread(s, cvp_floats(&factors) + 2 * factors.lane_stride, 0, c->centre);
    for (int lane = 0; lane < CVP_BLOCK; lane++) {
        c->shift[lane] += shift[lane] * c->scale[lane];
        c->scale[lane] *= scale[lane];
    }
}

/** An operand with one pixel for all is read once. */
static void read_other(const cvp_stretch *s, const cvp_operand *other, float *scratch,
                       cvp_mapping *m) {
    cvp_stretch part = *s;
    m->other_step = other->tensor.view.stride[2] ? CVP_BLOCK : 0;
    if (!m->other_step)
        part.pixels = s->planar ? CVP_BLOCK : 1;
    m->other = cvp_read_stretch(&part, other, scratch);
    m->other_scale = other->scale;
}

static void map_stretch(const cvp_stretch *s, void *context) {
    mapping *state = context;
    const cvp_step *step = s->step;
    const cvp_map_stage *stages = step->stage_count ? step->stage : &COPY;
    const int count = step->stage_count ? step->stage_count : 1;
    if (state->channel != s->channel || state->image != s->image) {
        for (int i = 0; i < count; i++)
            find_constants(s, &stages[i], &state->stage[i]);
        if (step->extra.home != CVP_NONE)
            normalize(s, state->stage);
        state->channel = s->channel;
        state->image = s->image;
    }
    float *target = cvp_stretch_target(s, state->values);
    const float *src = cvp_read_stretch(s, &step->src, state->values);
    for (int i = 0; i < count; i++) {
        const constants *c = &state->stage[i];
        cvp_mapping m = {src,
                         c->centre,
                         c->scale,
                         c->shift,
                         .dst = i + 1 < count ? state->values : target,
                         .blocks = cvp_stretch_blocks(s),
                         .dst_step = CVP_BLOCK,
                         .multiplies = stages[i].multiplies,
                         .lanes = s->planar ? CVP_BLOCK : (int)s->lanes};
        if (stages[i].other.home != CVP_NONE)
            read_other(s, &stages[i].other, state->others, &m);
        s->frame->kernels->map(&m, &c->activation);
        src = m.dst;
    }
    if (target == state->values)
        cvp_store_stretch(s, target);
}

void cvp_map_box(const cvp_frame *f, const cvp_step *step, const cvp_range box[CVP_GRID_AXES]) {
    mapping state;
    state.image = state.channel = CVP_NONE;
    const bool planar =
        cvp_is_planar(&step->dst.tensor.view) && cvp_is_planar(&step->src.tensor.view);
    cvp_walk_box((cvp_stretch){f, step, .planar = planar}, box, map_stretch, &state);
}
