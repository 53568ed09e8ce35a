#include "conv/product.h"

#include "conv/cost.h"

#include <stdio.h>
#include <string.h>

int cvp_choose_panel(const cvp_kernels *kernels, double rows) {
    /* With so few rows, what counts is that few tiles pass over the weights. */
    const int widest = kernels->mac_blocks * CVP_BLOCK,
              next = (int)cvp_max(widest - CVP_BLOCK, CVP_BLOCK);
    const double tiles = ceil(rows / (double)cvp_tile_rows(kernels, next));
    return tiles <= 2 && tiles < ceil(rows / kernels->mac_rows) ? next : widest;
}

void cvp_multiply(const cvp_job *job, const cvp_product *p) {
    const int64_t panel = job->recipe->panel;
    const cvp_run *runs_end = p->runs + p->run_count;
    cvp_mac mac = {.src = p->src,
                   .src_rows = p->src_rows,
                   .dst_rows = p->dst_rows,
                   .rows = p->rows,
                   .dst_block_stride = p->dst_block_stride,
                   .src_ahead = p->src_ahead,
                   .errands = p->errands,
                   .weights = p->weights};
    for (int64_t channel = 0; channel < p->channels; channel += panel) {
        mac.lanes = (int)cvp_min(panel, p->channels - channel);
        const int64_t row_floats = cvp_blocks(mac.lanes) * CVP_BLOCK;
        mac.width = p->spare_lanes ? (int)row_floats : mac.lanes;
        mac.sink = cvp_sink_at(&p->sink, channel, channel / CVP_BLOCK * p->dst_block_stride);

        mac.runs = p->runs;
        for (int64_t left = p->depth; left > 0; mac.runs += mac.run_count) {
            int64_t terms = 0;
            if (left <= p->slice + p->slice / 4) {
                terms = left;
                mac.run_count = runs_end - mac.runs;
            } else {
                for (mac.run_count = 0; terms < p->slice; mac.run_count++)
                    terms += mac.runs[mac.run_count].length;
            }
            left -= terms;
            mac.upcoming = mac.weights + terms * row_floats;
            mac.upcoming_floats = p->cached ? 0 : terms * row_floats;
            mac.sink.clamps = p->sink.clamps && left == 0;
            job->problem->kernels->mac(&mac);
            mac.weights = mac.upcoming;
            mac.sink.addend = mac.sink.data;
            mac.sink.bias = NULL;
        }
    }
}

bool cvp_prefers_planes(const cvp_problem *problem) {
    const cvp_axis *width = &problem->axis[2];
    if (cvp_is_planar(&problem->src))
        return problem->in_channels < CVP_BLOCK;
    return problem->in_channels < 4 && width->dilation == 1 && width->taps > problem->in_channels;
}

cvp_view cvp_source_tile(float *data, int64_t channels, const int64_t size[CVP_AXES], bool planar) {
    cvp_view tile = planar ? cvp_planar_tile(data, channels, size, cvp_round_up(size[2], CVP_BLOCK))
                           : cvp_blocked_tile(data, channels, size);
    tile.image_stride =
        planar ? channels * tile.lane_stride : cvp_blocks(channels) * tile.block_stride;
    return tile;
}

cvp_view cvp_window_source(const cvp_job *job, bool planar, const cvp_view *tile) {
    cvp_view src = job->src;
    bool in_place = planar ? src.type == CVP_F32 && src.stride[2] == 1 : cvp_is_native(&src);
    for (int a = 0; a < CVP_AXES; a++)
        in_place &= job->axis[a].pad <= 0 && tile->size[a] - job->axis[a].pad <= src.size[a];
    if (in_place) {
        for (int a = 0; a < CVP_AXES; a++)
            cvp_select(&src, a, -job->axis[a].pad, tile->size[a], 1);
        return src;
    }
    cvp_view staged = *tile;
    for (int64_t image = 0; image < job->images; image++) {
        cvp_stage(job, &src, &staged);
        cvp_select_image(&src, 1);
        cvp_select_image(&staged, 1);
    }
    return *tile;
}

void cvp_list_rows(const cvp_view *view, const cvp_box *box, const int64_t *step, ptrdiff_t *rows) {
    ptrdiff_t stride[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        stride[a] = view->stride[a] * (step && box->out[a] > 1 ? step[a] : 1);
    const int64_t width = box->out[2];
    for (int64_t image = 0; image < box->images; image++)
        for (int64_t d = 0; d < box->out[0]; d++)
            for (int64_t h = 0; h < box->out[1]; h++) {
                const ptrdiff_t start = image * view->image_stride + d * stride[0] + h * stride[1];
                for (int64_t w = 0; w < width; w++)
                    *rows++ = start + w * stride[2];
            }
}

/** The taps that make one run. */
static int64_t joined_taps(bool planar, int64_t dilation, int64_t taps) {
    return planar && dilation == 1 ? taps : 1;
}

int64_t cvp_list_runs(const cvp_view *source, bool planar, const cvp_axis axis[CVP_AXES],
                      cvp_run *runs) {
    const int64_t lanes = planar ? 1 : CVP_BLOCK;
    const int64_t joined = joined_taps(planar, axis[2].dilation, axis[2].taps);
    cvp_run *run = runs;
    for (int64_t c = 0; c < source->channels; c += lanes) {
        const ptrdiff_t plane = cvp_channel_offset(source, c);
        const ptrdiff_t length = joined * cvp_min(lanes, source->channels - c);
        for (int64_t d = 0; d < axis[0].taps; d++)
            for (int64_t h = 0; h < axis[1].taps; h++)
                for (int64_t w = 0; w < axis[2].taps; w += joined)
                    *run++ = (cvp_run){plane + d * axis[0].dilation * source->stride[0] +
                                           h * axis[1].dilation * source->stride[1] +
                                           w * axis[2].dilation * source->stride[2],
                                       length};
    }
    return run - runs;
}

void cvp_pack_terms(const cvp_problem *problem, const cvp_recipe *recipe, const cvp_filter *filter,
                    int64_t block, int64_t first_term, int64_t depth, float *weights) {
    const int64_t panel = recipe->panel / CVP_BLOCK, first_block = block / panel * panel;
    const int64_t row = cvp_min(panel, cvp_blocks(problem->out_channels) - first_block) * CVP_BLOCK;
    float *to =
        weights + (first_block * depth + block - first_block) * CVP_BLOCK + first_term * row;
    const int64_t lanes = recipe->planar ? 1 : CVP_BLOCK;
    const ptrdiff_t *stride = filter->tap_stride;
    const bool paired = row <= (int64_t)problem->kernels->mac_paired_blocks * CVP_BLOCK;
    const int64_t joined = joined_taps(recipe->planar, problem->axis[2].dilation, filter->taps[2]);
    for (int64_t plane = 0; plane < filter->in_channels; plane += lanes) {
        const int64_t end = cvp_min(plane + lanes, filter->in_channels);
        for (int64_t d = 0; d < filter->taps[0]; d++)
            for (int64_t h = 0; h < filter->taps[1]; h++)
                for (int64_t w = 0; w < filter->taps[2]; w++) {
                    const float *tap = filter->data + d * stride[0] + h * stride[1] + w * stride[2];
                    for (int64_t c = plane; c < end; c++, to += row) {
                        memcpy(to, tap + c * filter->channel_stride, CVP_BLOCK * sizeof *to);
                        if (paired && (joined > 1 ? w : c - plane) % 2)
                            cvp_pair_weights(to - row, to);
                    }
                }
    }
}

double cvp_product_cycles(const cvp_problem *problem, double rows, double terms, double depth) {
    const cvp_kernels *kernels = problem->kernels;
    const double blocks = (double)cvp_blocks(problem->out_channels);
    const double width = blocks < kernels->mac_blocks ? blocks : kernels->mac_blocks;
    /* A step waits for the previous one's sums, and for its broadcasts. */
    const double latency = 4.5, fma = cvp_fma_cycles(problem);
    const double by_rows = rows * (width * fma + (width * fma < 1 ? 0.2 : 0.01));
    const double step = by_rows > latency ? by_rows : latency;
    const double per_tile = 40, per_call = 60,
                 tiles = ceil(rows / (double)cvp_tile_rows(kernels, problem->out_channels));
    const double steps = terms * blocks / width;
    const double arithmetic = steps * step + steps / depth * (tiles * per_tile + per_call);
    return cvp_overlapped(arithmetic, cvp_stream_cycles(terms * blocks * CVP_CACHE_LINE));
}

void cvp_describe_product(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                          size_t size) {
    const int width = (int)cvp_min(recipe->panel, cvp_blocks(problem->out_channels) * CVP_BLOCK);
    (void)snprintf(text, size, "%dx%d%s", (int)cvp_tile_rows(problem->kernels, width), width,
                   recipe->planar ? " from planes" : "");
}
