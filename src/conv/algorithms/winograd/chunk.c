/* The shape of a chunk of tiles, and its memory. */
#include "conv/algorithms/winograd/engine.h"

void cvp_start_engine(cvp_engine *e, const cvp_job *job) {
    e->job = job;
    e->nest = cvp_make_nest(job->axis, job->recipe);
    const cvp_tiling *tiling = e->nest.tiling;
    const cvp_gemm *gemm = job->problem->gemm;
    const int accurate =
        cvp_accurate_pass(job->problem, (const cvp_tiling *[]){&tiling[0], &tiling[1], &tiling[2]});
    e->distrusts = !accurate || accurate < job->recipe->run_channels;
    e->pass_terms = cvp_is_narrow(gemm) || !accurate ? cvp_pass_terms(gemm) : accurate;
    e->scales = cvp_is_exact(job->problem) ? nullptr : cvp_channel_scales(job);
}

cvp_chunk cvp_make_chunk(const cvp_problem *problem, const cvp_nest *nest, const cvp_box *box) {
    cvp_chunk chunk = {.images = box->images};
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_tiling *t = &nest->tiling[a];
        chunk.tiles[a] = cvp_tile_count(t, box->out[a]);
        chunk.out[a] =
            cvp_tile_start(t, chunk.tiles[a] - 1) + (t->outputs - 1) * t->lattice.outputs + 1;
    }
    cvp_footprint(problem->axis, chunk.out, chunk.in);
    if (nest->planar)
        chunk.in[2] = cvp_round_up(chunk.in[2], CVP_BLOCK);
    return chunk;
}

/**
 * A stack without data, as [plane][image][d][h][w][position][16], or if planar as
 * [plane][image][d][h][position][w]. The transforms then run through memory in order.
 */
static cvp_stack make_stack(const cvp_engine *e, const int64_t size[CVP_AXES], int64_t planes,
                            bool planar) {
    const ptrdiff_t position = planar ? size[2] : CVP_BLOCK,
                    tile = cvp_tile_slots(&e->nest) * position;
    const ptrdiff_t row = planar ? tile : size[2] * tile, image = size[0] * size[1] * row;
    cvp_stack s = {.tiles = {.size = {size[0], size[1], planar ? size[2] / CVP_BLOCK : size[2]},
                             .stride = {size[1] * row, row, planar ? CVP_BLOCK : tile},
                             .lane_stride = 1,
                             .block_stride = e->chunk.images * image,
                             .image_stride = image}};
    ptrdiff_t stride = position;
    for (int a = CVP_AXES - 1; a >= 0; stride *= e->nest.tiling[a--].points)
        s.position_stride[a] = stride;
    stride = planes * s.tiles.block_stride;
    for (int a = 0; a < CVP_AXES; stride *= e->nest.tiling[a++].pieces)
        s.piece_stride[a] = stride;
    return s;
}

void cvp_take_stacks(cvp_engine *e, cvp_arena *arena, const cvp_problem *problem, int64_t channels,
                     bool in_order) {
    const cvp_nest *nest = &e->nest;
    const cvp_chunk *chunk = &e->chunk;
    e->lanes = cvp_plane_channels(problem, nest->planar);
    e->planes = cvp_ceil_div(problem->in_channels, e->lanes);
    int64_t size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = nest->tiling[a].points > 1 ? chunk->tiles[a] : chunk->in[a];
    e->in = make_stack(e, size, e->planes, nest->planar);
    e->out = make_stack(e, chunk->tiles, 0, false);
    const int64_t in_floats = nest->pieces * e->planes * e->in.tiles.block_stride,
                  out_floats = cvp_blocks(channels) * e->out.tiles.block_stride;
    /* Each position's products replace the inputs of the one before, which halves the memory. */
    const bool shares = in_order && !nest->planar;
    e->in.tiles.base =
        cvp_take(arena, shares ? cvp_max(in_floats, out_floats) : in_floats, sizeof(float));
    e->in.tiles.offset = e->in.position_stride[2];
    e->out.tiles.base = shares ? e->in.tiles.base : cvp_take(arena, out_floats, sizeof(float));
    const int64_t tiles = chunk->images * cvp_volume(chunk->tiles);
    e->src_rows = cvp_take(arena, tiles, sizeof *e->src_rows);
    e->dst_rows = cvp_take(arena, tiles, sizeof *e->dst_rows);
}

cvp_engine_scratch cvp_take_engine_scratch(cvp_arena *arena, const cvp_problem *problem,
                                           const cvp_nest *nest, const cvp_chunk *chunk,
                                           int64_t channels) {
    const int64_t outputs = cvp_volume(chunk->out),
                  runs = cvp_most_runs(problem, nest->planar, problem->axis);
    /* A phase with fewer taps repairs more channels at a time. */
    const bool uneven = problem->uneven[0] || problem->uneven[1] || problem->uneven[2];
    const int64_t staged =
        cvp_min(cvp_staged_channels(problem, nest->planar),
                uneven ? CVP_SINGLE_PASS_TERMS : cvp_repair_channels(problem->axis));
    cvp_engine_scratch s = {};
    s.work = cvp_take(arena, cvp_transform_work_floats(problem->machine, nest), sizeof(float));
    if (cvp_narrows_stack(problem)) {
        s.operand_pitch = cvp_operand_pitch(
            problem->gemm, cvp_depth_of(problem, nest->recipe, problem->in_channels,
                                        nest->pieces * cvp_tap_count(nest->inner)));
        s.operand_rows = cvp_clamp(problem->machine->narrowed_terms / s.operand_pitch, 1,
                                   2 * problem->machine->distant_chunk_tiles);
        s.operands = cvp_take(arena, s.operand_rows * s.operand_pitch,
                              cvp_type_bytes(problem->gemm->operands));
        s.operand_starts = cvp_take(arena, s.operand_rows, sizeof *s.operand_starts);
        s.narrow_runs = cvp_take(arena, runs, sizeof *s.runs);
    }
    s.piece_runs = cvp_take(arena, runs, sizeof *s.runs);
    s.runs = cvp_take(arena, runs, sizeof *s.runs);
    s.staged = cvp_take(arena, cvp_volume(chunk->in) * staged, sizeof(float));
    /* Only a repair uses more than one block. */
    s.sums = cvp_take(arena, outputs * cvp_blocks(channels) * CVP_BLOCK, sizeof(float));
    s.src_rows = cvp_take(arena, outputs, sizeof *s.src_rows);
    s.dst_rows = cvp_take(arena, outputs, sizeof *s.dst_rows);
    return s;
}
