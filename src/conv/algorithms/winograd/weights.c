/* Transforming the weights, by the same nesting that the engine follows. */
#include "conv/algorithms/filter.h"
#include "conv/algorithms/winograd/winograd.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct packer {
    const cvp_problem *problem;
    cvp_nest nest;
    const cvp_recipe *recipe;
    int64_t block;
    char *next;
} packer;

int64_t cvp_transformed_bytes(const cvp_problem *problem, const cvp_nest *nest) {
    int64_t terms =
        cvp_depth_of(problem, nest->recipe, problem->in_channels, cvp_tap_count(nest->inner));
    for (int a = 0; a < CVP_AXES; a++)
        terms *= cvp_products(&nest->tiling[a]);
    return cvp_product_bytes(problem, terms);
}

/** Every phase has its scales where the largest has them. */
static int64_t scales_offset(const cvp_problem *problem, const cvp_recipe *recipe) {
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    const int64_t all = problem->in_channels, each = cvp_repair_channels(problem->axis),
                  taps = cvp_tap_count(problem->axis);
    return cvp_transformed_bytes(problem, &nest) +
           cvp_product_bytes(problem, all / each * cvp_depth_of(problem, recipe, each, taps) +
                                          cvp_depth_of(problem, recipe, all % each, taps));
}

const float *cvp_channel_scales(const cvp_job *job) {
    return (const float *)(job->weights + scales_offset(job->problem, job->recipe));
}

int64_t cvp_winograd_packed_bytes(const cvp_problem *problem, const cvp_recipe *recipe) {
    if (cvp_is_exact(problem)) {
        const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
        return cvp_transformed_bytes(problem, &nest);
    }
    return scales_offset(problem, recipe) +
           cvp_blocks(problem->in_channels) * (int64_t)sizeof(float[CVP_BLOCK]);
}

/** The block of `taps` weights, `step` apart, that `row` makes of them. */
static inline void combine(float *restrict to, const float *restrict from, ptrdiff_t step,
                           const float *row, int taps) {
    float sum[CVP_BLOCK] = {};
    for (int t = 0; t < taps; t++, from += step)
        for (int lane = 0; lane < CVP_BLOCK; lane++)
            sum[lane] += row[t] * from[lane];
    memcpy(to, sum, sizeof sum);
}

/** The filter at one position of a tiling, written to `to`. Its pieces become further channels. */
static cvp_filter transform(const cvp_filter *filter, int axis, const cvp_tiling *tiling,
                            int position, bool exact, float *to) {
    float row[CVP_MAX_POINTS] = {};
    for (int t = 0; t < tiling->taps; t++)
        row[t] = (float)cvp_weight_row(tiling->points, position, tiling->taps, t, exact);
    const int pieces = cvp_pieces_at(tiling, position);
    cvp_filter result = *filter;
    result.data = to;
    result.in_channels *= pieces;
    result.taps[axis] = 1;
    result.channel_stride = CVP_BLOCK;
    for (int a = CVP_AXES - 1; a >= 0; a--) {
        result.tap_stride[a] = result.channel_stride;
        result.channel_stride *= result.taps[a];
    }

    const ptrdiff_t *stride = filter->tap_stride, along = stride[axis];
    for (int piece = 0; piece < pieces; piece++) {
        const int taps = tiling->taps - (piece >= tiling->full_pieces);
        for (int64_t c = 0; c < filter->in_channels; c++) {
            const float *from =
                filter->data + c * filter->channel_stride + tiling->first_tap[piece] * along;
            for (int64_t d = 0; d < result.taps[0]; d++)
                for (int64_t h = 0; h < result.taps[1]; h++)
                    for (int64_t w = 0; w < result.taps[2]; w++, to += CVP_BLOCK)
                        combine(to, from + d * stride[0] + h * stride[1] + w * stride[2],
                                along * tiling->lattice.taps, row, taps);
        }
    }
    return result;
}

static void pack_axis(packer *p, int axis, const cvp_filter *filter, float *scratch) {
    while (axis < CVP_AXES && p->nest.tiling[axis].points == 1)
        axis++;
    if (axis < CVP_AXES) {
        const cvp_tiling *tiling = &p->nest.tiling[axis];
        for (int position = 0; position < tiling->points; position++) {
            const cvp_filter inner =
                transform(filter, axis, tiling, position, cvp_is_exact(p->problem), scratch);
            pack_axis(p, axis + 1, &inner, scratch + inner.in_channels * inner.channel_stride);
        }
        return;
    }
    const int64_t channels = p->problem->in_channels, pieces = filter->in_channels / channels;
    const int64_t depth =
        cvp_depth_of(p->problem, p->recipe, channels, cvp_tap_count(p->nest.inner));
    cvp_filter piece = *filter;
    piece.in_channels = channels;
    for (int64_t i = 0; i < pieces; i++, piece.data += channels * filter->channel_stride)
        cvp_pack_terms(p->problem, p->recipe, &piece, p->block, i * depth, pieces * depth, p->next);
    p->next += cvp_product_bytes(p->problem, pieces * depth);
}

/** No scale is below 1, so none hides a value that could overflow, or turns one into zero. */
static void norms_to_scales(float *norms, int64_t channels) {
    double least = FLT_MAX, unused_share = 1;
    for (int64_t c = 0; c < channels; c++) {
        if (norms[c] > 0)
            least = fmin(least, norms[c]);
        else
            unused_share = 0x1p-24;
    }
    for (int64_t c = 0; c < channels; c++)
        norms[c] = (float)fmin(fmax(norms[c] / (least * unused_share), 1), FLT_MAX);
}

void cvp_winograd_pack(const cvp_problem *problem, const cvp_recipe *recipe,
                       const cvp_filter *filter, int64_t block, void *packed, float *scratch) {
    cvp_axis phase[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++) {
        phase[a] = problem->axis[a];
        phase[a].taps = filter->taps[a];
    }
    packer p = {problem, cvp_make_nest(phase, recipe), recipe, block, packed};
    pack_axis(&p, 0, filter, scratch);
    if (cvp_is_exact(problem))
        return;

    cvp_filter part = *filter;
    for (int64_t c = 0; c < filter->in_channels; c += part.in_channels) {
        part.data = filter->data + c * filter->channel_stride;
        part.balance = filter->balance ? filter->balance + c : nullptr;
        part.in_channels = cvp_min(filter->in_channels - c, cvp_repair_channels(phase));
        p.next = cvp_pack_product(problem, recipe, &part, block, p.next);
    }

    float *scales = (float *)((char *)packed + scales_offset(problem, recipe));
    cvp_add_norms(filter, scales);
    if (block == cvp_blocks(problem->out_channels) - 1)
        norms_to_scales(scales, filter->in_channels);
}
