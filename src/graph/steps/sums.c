/*
 * Means and variances. Each box of a pass leaves its own sums, which are joined in order, so the
 * bits do not depend on the workers.
 */
#include "graph/steps/stretch.h"

#include <math.h>
#include <string.h>

/** Of one channel. */
typedef struct sums {
    double values, squares;
} sums;

static int64_t count_boxes(const cvp_pass *pass) {
    const cvp_split *space = pass->grid.split + CVP_GRID_SPACE;
    return space[0].parts * space[1].parts * space[2].parts;
}

int64_t cvp_partial_sums_bytes(const cvp_pass *pass) {
    const cvp_split *split = pass->grid.split;
    return cvp_times(cvp_times(split[CVP_GRID_IMAGE].size, split[CVP_GRID_CHANNEL].size),
                     count_boxes(pass) * (int64_t)sizeof(sums));
}

/** Those of all channels, for one box of an image. */
static sums *find_sums(const cvp_frame *f, const cvp_step *step, int64_t image, int64_t box) {
    return (sums *)cvp_data_of(f, &step->extra) +
           (image * count_boxes(f->pass) + box) * step->src.tensor.shape.channels;
}

typedef struct summing {
    alignas(CVP_CACHE_LINE) float scratch[CVP_STRETCH_FLOATS];
    double values[CVP_BLOCK], squares[CVP_BLOCK];
    int64_t box, pixels, done;
} summing;

static void sum_stretch(const cvp_stretch *s, void *context) {
    summing *state = context;
    if (state->done == 0)
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            state->values[lane] = state->squares[lane] = 0;
    s->frame->kernels->moments(cvp_read_stretch(s, &s->step->src, state->scratch), s->pixels,
                               state->values,
                               s->step->kind == CVP_STEP_MOMENTS ? state->squares : nullptr);
    state->done += s->pixels;
    if (state->done < state->pixels)
        return;
    state->done = 0;
    sums *to = find_sums(s->frame, s->step, s->image, state->box) + s->channel;
    for (int64_t lane = 0; lane < s->lanes; lane++)
        to[lane] = (sums){state->values[lane], state->squares[lane]};
}

void cvp_sum_box(const cvp_frame *f, const cvp_step *step, const cvp_range box[CVP_GRID_AXES]) {
    summing state;
    state.box = state.done = 0;
    state.pixels = 1;
    for (int a = CVP_GRID_SPACE; a < CVP_GRID_AXES; a++) {
        const cvp_split *split = &f->pass->grid.split[a];
        state.box = state.box * split->parts + cvp_part_at(split, box[a].begin);
        state.pixels *= cvp_length(box[a]);
    }
    cvp_walk_box((cvp_stretch){f, step, .planar = false}, box, sum_stretch, &state);
}

static void store_means(const cvp_frame *f, const cvp_step *step, int64_t image,
                        const sums *totals) {
    const double share = 1 / (double)cvp_volume(step->src.tensor.view.size);
    enum { AT_ONCE = 16 * CVP_BLOCK };
    float means[AT_ONCE] = {};
    for (int64_t first = 0; first < step->src.tensor.shape.channels; first += AT_ONCE) {
        cvp_view dst = cvp_view_of(f, &step->dst, image);
        cvp_select_channels(&dst, first, AT_ONCE);
        for (int64_t c = 0; c < dst.channels; c++)
            means[c] = (float)(totals[first + c].values * share);
        const cvp_view scratch = cvp_blocked_scratch(means, dst.channels, dst.size);
        cvp_store(f->kernels, &scratch, &dst, nullptr);
    }
}

static void store_factors(const cvp_frame *f, const cvp_step *step, int64_t image,
                          const sums *totals) {
    const cvp_affine_node *norm = &f->plan->graph->vertices[step->vertex].node.affine;
    const cvp_view dst = cvp_view_of(f, &step->dst, image);
    float *scales = memset(cvp_floats(&dst), 0, (size_t)dst.image_stride * sizeof(float));
    const int64_t channels = step->src.tensor.shape.channels, width = channels / norm->groups;
    const double share = 1 / (double)(width * cvp_volume(step->src.tensor.view.size));
    for (int64_t first = 0; first < channels; first += width) {
        double mean = 0, square = 0;
        for (int64_t c = first; c < first + width; c++) {
            mean += totals[c].values * share;
            square += totals[c].squares * share;
        }
        const double variance = square - mean * mean;
        const float scale = (float)(1 / sqrt((variance < 0 ? 0 : variance) + norm->epsilon));
        for (int64_t c = first; c < first + width; c++) {
            scales[c] = scale;
            scales[dst.lane_stride + c] = (float)(((float)mean - mean) * scale);
            scales[2 * dst.lane_stride + c] = (float)mean;
        }
    }
}

void cvp_finish_sums(const cvp_frame *f, const cvp_step *step) {
    const cvp_shape *shape = &step->src.tensor.shape;
    for (int64_t image = 0; image < shape->batch; image++) {
        sums *totals = find_sums(f, step, image, 0);
        for (int64_t box = 1; box < count_boxes(f->pass); box++) {
            const sums *part = find_sums(f, step, image, box);
            for (int64_t c = 0; c < shape->channels; c++)
                totals[c] =
                    (sums){totals[c].values + part[c].values, totals[c].squares + part[c].squares};
        }
        (step->kind == CVP_STEP_MEANS ? store_means : store_factors)(f, step, image, totals);
    }
}
