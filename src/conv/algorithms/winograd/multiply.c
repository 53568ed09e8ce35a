/* The second step: one product at each position. */
#include "conv/algorithms/prefetch.h"
#include "conv/algorithms/winograd/engine.h"

/** The operands that the input stack holds in place of one float. */
static ptrdiff_t packing(const cvp_engine *e) { return cvp_blocks(e->lanes); }

/** The input stack at its first position, as the source of a product. */
static cvp_view product_source(const cvp_engine *e) {
    cvp_view source = e->in.tiles;
    if (cvp_is_exact(e->job->problem)) {
        source.type = CVP_I16;
        source.offset *= packing(e);
        source.block_stride *= packing(e);
        source.image_stride *= packing(e);
        for (int a = 0; a < CVP_AXES; a++)
            source.stride[a] *= packing(e);
    }
    source.channels = e->job->problem->in_channels;
    if (e->nest.planar) {
        source.stride[2] = 1;
        source.lane_stride = source.block_stride;
        source.block_stride *= CVP_BLOCK;
    }
    return source;
}

int64_t cvp_list_tiles(const cvp_engine *e, const bool *wanted) {
    const cvp_view source = product_source(e);
    const cvp_axis *inner = e->nest.inner;
    const cvp_box tiles = {e->chunk.images,
                           {e->chunk.tiles[0], e->chunk.tiles[1], e->chunk.tiles[2]}};
    cvp_list_rows(&source, &tiles, (int64_t[]){inner[0].stride, inner[1].stride, inner[2].stride},
                  e->src_rows);
    cvp_list_rows(&e->out.tiles, &tiles, nullptr, e->dst_rows);
    const int64_t count = cvp_box_pixels(&tiles);
    int64_t rows = wanted ? 0 : count;
    for (int64_t tile = rows; tile < count; rows += wanted[tile++]) {
        e->src_rows[rows] = e->src_rows[tile];
        e->dst_rows[rows] = e->dst_rows[tile];
    }
    return rows;
}

/** Lists the runs of the first `pieces` pieces of each axis, from those of a single piece. */
static int64_t list_pieces(const cvp_engine *e, const cvp_engine_scratch *s,
                           const int pieces[CVP_AXES], int64_t runs_per_piece) {
    const ptrdiff_t *stride = e->in.piece_stride;
    cvp_run *run = s->runs;
    for (int w = 0; w < pieces[2]; w++)
        for (int h = 0; h < pieces[1]; h++)
            for (int d = 0; d < pieces[0]; d++)
                for (const cvp_run *one = s->piece_runs; one < s->piece_runs + runs_per_piece;
                     one++)
                    *run++ = (cvp_run){
                        one->offset + packing(e) * (d * stride[0] + h * stride[1] + w * stride[2]),
                        one->length};
    return run - s->runs;
}

/** Lists one piece's runs. For a narrow product they go by the taps of the direct axes, and a
 * scaled one takes all channels of a tap at once. */
static int64_t list_piece(const cvp_engine *e, const cvp_view *source, cvp_run *runs) {
    const cvp_problem *problem = e->job->problem;
    const cvp_axis *inner = e->nest.inner;
    if (!cvp_is_narrow(problem->gemm))
        return cvp_list_runs(problem, e->job->recipe, source, inner, runs);
    const int64_t all = cvp_round_up(source->channels, problem->gemm->step_terms),
                  each = cvp_narrows_stack(problem) ? all : e->lanes;
    cvp_run *run = runs;
    for (int64_t d = 0; d < inner[0].taps; d++)
        for (int64_t h = 0; h < inner[1].taps; h++)
            for (int64_t w = 0; w < inner[2].taps; w++)
                for (int64_t c = 0, at = cvp_tap_offset(source, inner, d, h, w); c < all;
                     c += each, at += source->block_stride)
                    *run++ = (cvp_run){at, cvp_min(each, all - c)};
    return run - runs;
}

/** Computes `floats`, a product with such runs, from a narrow copy of its source. */
static void narrow_and_multiply(const cvp_engine *e, const cvp_engine_scratch *s,
                                const cvp_product *floats) {
    const cvp_problem *problem = e->job->problem;
    const cvp_operand_format format = cvp_job_format(e->job, 0);
    const int64_t terms = cvp_depth_of(problem, e->job->recipe, problem->in_channels, 1);
    /* A row's runs are like a row of taps on neighbouring pixels. */
    cvp_view pixels = cvp_pixel_scratch(nullptr, terms, CVP_ONE_PIXEL);
    pixels.channels = problem->in_channels;
    const cvp_axis taps[CVP_AXES] = {
        {.taps = 1}, {.taps = 1}, {.taps = floats->run_count, .dilation = 1}};
    cvp_product product = *floats;
    product.src = s->operands;
    product.src_rows = s->operand_starts;
    product.src_ahead = 0;
    product.runs = s->narrow_runs;
    product.run_count = cvp_list_runs(problem, e->job->recipe, &pixels, taps, s->narrow_runs);
    for (int64_t part = 0, parts = cvp_ceil_div(floats->rows, s->operand_rows); part < parts;
         part++) {
        const cvp_range rows = cvp_share(floats->rows, parts, part);
        for (int64_t i = 0; i < floats->run_count; i++)
            cvp_narrow(&format,
                       (cvp_narrowing){
                           (const float *)floats->src + floats->runs[i].offset,
                           cvp_advance(s->operands, problem->gemm->operands, i * terms), CVP_F32,
                           .starts = floats->src_rows + rows.begin, .pixels = cvp_length(rows),
                           .block_stride = e->in.tiles.block_stride, .pitch = s->operand_pitch},
                       problem->in_channels);
        product.dst_rows = floats->dst_rows + rows.begin;
        product.rows = cvp_length(rows);
        cvp_multiply(&product);
    }
}

/** The pieces in all positions before `at`. Only the last position of an axis has fewer. */
static int64_t pieces_before(const cvp_tiling tiling[CVP_AXES], const int at[CVP_AXES]) {
    int64_t before = 0, inner = 1;
    for (int a = CVP_AXES - 1; a >= 0; inner *= cvp_products(&tiling[a--]))
        before = before * cvp_pieces_at(&tiling[a], at[a]) + inner * at[a] * tiling[a].pieces;
    return before;
}

void cvp_multiply_positions(const cvp_engine *e, const cvp_engine_scratch *scratch,
                            cvp_range positions, cvp_range channels, cvp_range rows,
                            uintptr_t *prefetch_list) {
    cvp_job job = *e->job;
    cvp_job_select(&job, channels.begin, cvp_length(channels));
    const cvp_problem *problem = job.problem;
    const cvp_nest *nest = &e->nest;
    const cvp_tiling *tiling = nest->tiling;
    const cvp_view source = product_source(e);
    const int64_t runs_per_piece = list_piece(e, &source, scratch->piece_runs);
    const int64_t piece_depth =
        cvp_depth_of(problem, job.recipe, source.channels, cvp_tap_count(nest->inner));
    for (int64_t row = 0; row < cvp_min(scratch->operand_rows, cvp_length(rows)); row++)
        scratch->operand_starts[row] = row * scratch->operand_pitch;

    /* Larger weights would push the next source out of the cache again before it is used. */
    const int64_t bytes = cvp_transformed_bytes(problem, nest);
    const bool light = bytes <= problem->machine->fetching_weight_bytes;
    cvp_prefetches prefetches = {};
    if (prefetch_list) {
        int64_t steps = cvp_product_steps(&job, cvp_length(rows), runs_per_piece);
        for (int a = 0; a < CVP_AXES; a++)
            steps *= cvp_products(&tiling[a]);
        prefetches = cvp_list_prefetches(&job, (light ? CVP_FETCH_SRC : 0) | CVP_FETCH_DST, steps,
                                         prefetch_list);
    }
    const ptrdiff_t position_step = packing(e) * e->in.position_stride[2];
    cvp_product product = {.src_rows = e->src_rows + rows.begin,
                           .dst_rows = e->dst_rows + rows.begin,
                           .rows = cvp_length(rows),
                           .runs = scratch->runs,
                           .pass_terms = e->pass_terms,
                           .dst_block_stride = e->out.tiles.block_stride,
                           .spare_lanes = true,
                           /* Without a list, the stack is shared, and so far away. */
                           .src_ahead =
                               prefetch_list || cvp_length(positions) == 1 ? 0 : position_step,
                           .sink.type = cvp_sum_type(problem->gemm),
                           .cached = bytes <= problem->machine->cached_weight_bytes,
                           .prefetches = prefetches.quota ? &prefetches : nullptr};
    float *products = cvp_floats(&e->out.tiles) + cvp_channel_offset(&e->out.tiles, channels.begin);
    int at[CVP_AXES];
    for (int a = CVP_AXES - 1, rest = (int)positions.begin; a >= 0; rest /= tiling[a--].points)
        at[a] = rest % tiling[a].points;
    const char *weights =
        job.weights + cvp_product_bytes(problem, piece_depth * pieces_before(tiling, at));
    int64_t depth = 0;
    for (int64_t position = positions.begin; position < positions.end; position++) {
        if (depth == 0 || nest->pieces > 1) {
            const int pieces[CVP_AXES] = {cvp_pieces_at(&tiling[0], at[0]),
                                          cvp_pieces_at(&tiling[1], at[1]),
                                          cvp_pieces_at(&tiling[2], at[2])};
            if (depth == 0 || at[2] == 0 || at[2] == tiling[2].points - 1)
                product.run_count = list_pieces(e, scratch, pieces, runs_per_piece);
            depth = piece_depth * pieces[0] * pieces[1] * pieces[2];
        }
        product.src = cvp_element(&source, position * position_step);
        product.sink.data = products + position * CVP_BLOCK;
        cvp_set_weights(&product, &job, weights, depth);
        if (cvp_narrows_stack(problem))
            narrow_and_multiply(e, scratch, &product);
        else
            cvp_multiply(&product);
        weights += cvp_product_bytes(problem, depth);
        for (int a = CVP_AXES - 1; a >= 0 && ++at[a] == tiling[a].points; a--)
            at[a] = 0;
    }
}
