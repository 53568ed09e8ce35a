/* Taking a box a stretch at a time, as the float32 blocks that the kernels work on. */
#ifndef CVP_GRAPH_STRETCH_H
#define CVP_GRAPH_STRETCH_H

#include "graph/steps/steps.h"

enum { CVP_STRETCH_BLOCKS = 128, CVP_STRETCH_FLOATS = CVP_STRETCH_BLOCKS * CVP_BLOCK };

/** Neighbouring pixels of up to a block of channels, or if `planar` of one. */
typedef struct cvp_stretch {
    const cvp_frame *frame;
    const cvp_step *step;
    bool planar;
    int64_t image, channel, lanes;
    /** In a flat step, the width counts through all pixels. */
    int64_t at[CVP_AXES], pixels;
} cvp_stretch;

typedef void cvp_stretch_task(const cvp_stretch *stretch, void *context);

/** Covers the box in order. `stretch` has its first three members. */
void cvp_walk_box(cvp_stretch stretch, const cvp_range box[CVP_GRID_AXES], cvp_stretch_task *task,
                  void *context);

static inline int64_t cvp_stretch_blocks(const cvp_stretch *s) {
    return s->planar ? cvp_blocks(s->pixels) : s->pixels;
}

/** The stretch of an operand: in place if it lies as blocks, and else loaded into `scratch`. */
const float *cvp_read_stretch(const cvp_stretch *s, const cvp_operand *operand, float *scratch);

/** Where to put the step's results: in place, or else in `scratch` for cvp_store_stretch. */
float *cvp_stretch_target(const cvp_stretch *s, float *scratch);

void cvp_store_stretch(const cvp_stretch *s, float *scratch);

#endif
