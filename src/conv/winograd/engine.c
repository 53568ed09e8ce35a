/* Running the nest on one chunk of tiles. */
#include "conv/errands.h"
#include "conv/winograd/winograd.h"

/**
 * One side of one level: [position][plane][image][d][h][w][lanes], where an axis counts tiles if
 * this level or an outer one transforms it. Input planes are pieces times channel blocks.
 */
typedef struct stack {
    /** Of one position. */
    float *data;
    ptrdiff_t position_stride, plane_stride;
    int64_t size[CVP_AXES];
    /** The transform to or from one plane of one image of the level outside. */
    cvp_transform transform;
} stack;

typedef struct engine {
    const cvp_job *job;
    const cvp_kernels *kernels;
    cvp_nest nest;
    cvp_chunk chunk;
    /** Channels in an input plane, and planes in a piece. */
    int64_t lanes, planes, out_blocks;
    stack in[CVP_AXES], out[CVP_AXES];
    float *staged, *sums;
    cvp_guard guard;
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    int64_t runs_per_piece;
    cvp_product product;
    uintptr_t *errand_list;
    cvp_errands errands;
    /** Those of the next position. */
    const float *weights;
} engine;

static cvp_chunk make_chunk(const cvp_problem *problem, bool planar, const cvp_nest *nest,
                            const cvp_box *box) {
    cvp_chunk chunk = {box->images,
                       {box->out[0], box->out[1], box->out[2]},
                       {box->out[0], box->out[1], box->out[2]},
                       {0}};
    for (const cvp_tiling *t = nest->tiling; t < nest->tiling + nest->levels; t++) {
        chunk.tiles[t->axis] = cvp_tile_count(t, box->out[t->axis]);
        chunk.out[t->axis] =
            cvp_tile_start(t, chunk.tiles[t->axis] - 1) + (t->outputs - 1) * t->lattice.outputs + 1;
    }
    cvp_footprint(problem->axis, chunk.out, chunk.in);
    if (planar)
        chunk.in[2] = cvp_round_up(chunk.in[2], CVP_BLOCK);
    return chunk;
}

/** The stack that `tiling` makes of planes of `size`, in which tiles are `stride` apart. */
static stack make_stack(cvp_arena *arena, const cvp_tiling *tiling, const cvp_chunk *chunk,
                        const int64_t size[CVP_AXES], int64_t lanes, int64_t planes,
                        int64_t stride) {
    const int axis = tiling->axis;
    int64_t slabs = 1, run = lanes;
    stack s;
    for (int a = 0; a < CVP_AXES; a++) {
        s.size[a] = a == axis ? chunk->tiles[a] : size[a];
        slabs *= a < axis ? size[a] : 1;
        run *= a > axis ? size[a] : 1;
    }
    s.plane_stride = chunk->images * slabs * chunk->tiles[axis] * run;
    /* An odd number of lines keeps the positions out of each other's cache sets. */
    s.position_stride = (planes * s.plane_stride) | CVP_BLOCK;
    s.data = cvp_take(arena, tiling->points * s.position_stride, sizeof(float));
    s.transform = (cvp_transform){.slabs = slabs,
                                  .tiles = chunk->tiles[axis],
                                  .interleave = tiling->lattice.outputs,
                                  .run = run,
                                  .slab_stride = size[axis] * run,
                                  .tile_stride = stride * run,
                                  .step = stride * tiling->lattice.outputs * run,
                                  .position_stride = s.position_stride,
                                  .points = tiling->points,
                                  .outputs = tiling->outputs};
    return s;
}

static void lay_out(engine *e, cvp_arena *arena, const cvp_problem *problem, bool planar,
                    const cvp_box *box, int64_t channels) {
    const cvp_nest *nest = &e->nest;
    CVP_ASSUME(nest->levels > 0);
    e->chunk = make_chunk(problem, planar, nest, box);
    const cvp_chunk *chunk = &e->chunk;
    e->lanes = planar ? 1 : CVP_BLOCK;
    e->planes = cvp_staged_channels(problem, planar) / e->lanes;
    e->out_blocks = cvp_blocks(channels);
    const int64_t inputs = cvp_volume(chunk->in), outputs = cvp_volume(chunk->out);

    /* A repair stages the whole source again, over the input stacks, which it has done with. */
    cvp_arena repair = *arena;
    e->guard.staged = cvp_take(&repair, inputs * e->planes * e->lanes, sizeof(float));
    int64_t pieces = 1;
    for (int level = 0; level < nest->levels; level++) {
        const cvp_tiling *tiling = &nest->tiling[level];
        pieces *= tiling->pieces;
        e->in[level] = make_stack(arena, tiling, chunk, level ? e->in[level - 1].size : chunk->in,
                                  e->lanes, pieces * e->planes, problem->axis[tiling->axis].stride);
    }
    arena->used = cvp_max(arena->used, repair.used);
    for (int level = 0; level < nest->levels; level++)
        e->out[level] =
            make_stack(arena, &nest->tiling[level], chunk,
                       level ? e->out[level - 1].size : chunk->out, CVP_BLOCK, e->out_blocks, 1);

    /* One plane is staged at first; at last the same memory holds a block of sums, or all. */
    e->staged = e->sums = cvp_take(
        arena, cvp_max(inputs * e->lanes, outputs * e->out_blocks * CVP_BLOCK), sizeof(float));
    e->errand_list = cvp_take_errands(arena);
    e->guard.peaks = cvp_take(arena, chunk->images * inputs, sizeof(float));
    const int64_t rows = cvp_max(chunk->images * cvp_volume(chunk->tiles), outputs);
    e->guard.src_rows = e->src_rows = cvp_take(arena, rows, sizeof *e->src_rows);
    e->guard.dst_rows = e->dst_rows = cvp_take(arena, rows, sizeof *e->dst_rows);
    e->guard.runs = e->runs = cvp_take(
        arena, cvp_most_runs(problem->in_channels, planar, problem->axis), sizeof *e->runs);
}

int64_t cvp_winograd_scratch_bytes(const cvp_problem *problem, const cvp_recipe *recipe,
                                   const cvp_nest *nest, const cvp_box *box) {
    engine e;
    e.nest = *nest;
    cvp_arena arena = {0};
    lay_out(&e, &arena, problem, recipe->planar, box, problem->out_channels);
    return arena.used;
}

/** The planes of one position of a stack, as a view. */
static cvp_view stack_view(const stack *s, int64_t channels, int64_t lanes) {
    const ptrdiff_t row = s->size[2] * lanes, slice = s->size[1] * row;
    return (cvp_view){.channels = channels,
                      .stride = {slice, row, lanes},
                      .lane_stride = lanes == 1 ? s->plane_stride : 1,
                      .block_stride = s->plane_stride * (CVP_BLOCK / lanes),
                      .image_stride = s->size[0] * slice};
}

/** Lists the rows and runs that the products at all positions share. */
static void prepare_product(engine *e) {
    const cvp_nest *nest = &e->nest;
    const stack *in = &e->in[nest->levels - 1], *out = &e->out[nest->levels - 1];
    const cvp_view source = stack_view(in, e->job->problem->in_channels, e->lanes);
    const cvp_view target = stack_view(out, e->job->dst.channels, CVP_BLOCK);
    const cvp_box tiles = {e->chunk.images,
                           {e->chunk.tiles[0], e->chunk.tiles[1], e->chunk.tiles[2]}};
    const int64_t strides[CVP_AXES] = {nest->inner[0].stride, nest->inner[1].stride,
                                       nest->inner[2].stride};
    cvp_list_rows(&source, &tiles, strides, e->src_rows);
    cvp_list_rows(&target, &tiles, NULL, e->dst_rows);

    const int64_t count = e->runs_per_piece =
        cvp_list_runs(&source, e->lanes == 1, nest->inner, e->runs);
    for (int64_t i = count; i < count * nest->pieces; i++)
        e->runs[i] = (cvp_run){e->runs[i - count].offset + e->planes * in->plane_stride,
                               e->runs[i - count].length};
    e->product = (cvp_product){.src_rows = e->src_rows,
                               .dst_rows = e->dst_rows,
                               .rows = cvp_box_pixels(&tiles),
                               .runs = e->runs,
                               .slice = e->job->recipe->slice,
                               .channels = target.channels,
                               .dst_block_stride = target.block_stride,
                               .spare_lanes = true};
    int64_t steps = cvp_product_steps(e->job, e->product.rows, count);
    for (int level = 0; level < nest->levels; level++)
        steps *= cvp_products(&nest->tiling[level]);
    e->errands = cvp_list_errands(e->job, CVP_FETCH_SRC | CVP_FETCH_DST, steps, e->errand_list);
    e->product.errands = e->errands.quota ? &e->errands : NULL;
}

static void multiply(engine *e, const float *src, int64_t pieces, float *dst) {
    const cvp_problem *problem = e->job->problem;
    cvp_product *product = &e->product;
    product->src = src;
    product->sink.data = dst;
    product->run_count = pieces * e->runs_per_piece;
    product->depth = pieces * problem->in_channels * cvp_tap_count(e->nest.inner);
    product->weights = e->weights + e->job->first_channel * product->depth;
    cvp_multiply(e->job, product);
    e->weights += cvp_product_floats(problem, product->depth);
}

/**
 * Transforms `count` consecutive images of planes into the stack of `level`, from its image `first`
 * on. The level outside has `planes` planes in all; each piece adds as many.
 */
static void transform_inputs(const engine *e, int level, float *spatial, int64_t first,
                             int64_t count, int64_t planes) {
    const cvp_tiling *tiling = &e->nest.tiling[level];
    const stack *in = &e->in[level];
    cvp_transform t = in->transform;
    float *transformed = in->data + first * t.slabs * t.tiles * t.run;
    t.slabs *= count;
    for (int piece = 0; piece < tiling->pieces; piece++) {
        t.spatial =
            spatial + tiling->first_tap[piece] * e->job->axis[tiling->axis].dilation * t.run;
        t.transformed = transformed + piece * planes * in->plane_stride;
        t.finite_only = piece >= tiling->full_pieces;
        e->kernels->transform_inputs(&t);
    }
}

/** The reverse, for `count` consecutive images of blocks. */
static void transform_outputs(const engine *e, int level, float *spatial, int64_t first,
                              int64_t count) {
    cvp_transform t = e->out[level].transform;
    t.spatial = spatial;
    t.transformed = e->out[level].data + first * t.slabs * t.tiles * t.run;
    t.slabs *= count;
    e->kernels->transform_outputs(&t);
}

/** From the input stack of `level` to its output stack. The levels outside make `outer_pieces`. */
static void solve_positions(engine *e, int level, int64_t outer_pieces) {
    const cvp_tiling *tiling = &e->nest.tiling[level];
    for (int position = 0; position < tiling->points; position++) {
        float *in = e->in[level].data + position * e->in[level].position_stride;
        float *out = e->out[level].data + position * e->out[level].position_stride;
        const int64_t pieces = outer_pieces * cvp_pieces_at(tiling, position),
                      planes = pieces * e->planes;
        if (level + 1 >= cvp_min(e->nest.levels, CVP_AXES)) {
            multiply(e, in, pieces, out);
            continue;
        }
        transform_inputs(e, level + 1, in, 0, planes * e->chunk.images, planes);
        solve_positions(e, level + 1, pieces);
        transform_outputs(e, level + 1, out, 0, e->out_blocks * e->chunk.images);
    }
}

/** Stages one plane at a time, notes its peaks and transforms it while it is in cache. */
static void read_image(const engine *e, int64_t image) {
    const cvp_job *job = e->job;
    const int64_t inputs = cvp_volume(e->chunk.in);
    float *peaks = e->guard.peaks + image * inputs;
    e->kernels->fill(peaks, inputs, 1, 0, 0);
    for (int64_t plane = 0; plane < e->planes; plane++) {
        cvp_view src = job->src;
        cvp_select_image(&src, image);
        cvp_select_channels(&src, plane * e->lanes, e->lanes);
        const cvp_view tile = cvp_source_tile(e->staged, src.channels, e->chunk.in, e->lanes == 1);
        cvp_stage(job, &src, &tile);
        (e->lanes == 1 ? e->kernels->peak_floats : e->kernels->peak_blocks)(peaks, e->staged,
                                                                            inputs);
        transform_inputs(e, 0, e->staged, plane * job->images + image, 1, e->planes);
    }
}

static void write_image(const engine *e, int64_t image) {
    const cvp_job *job = e->job;
    cvp_guard guard = e->guard;
    guard.peaks += image * cvp_volume(e->chunk.in);
    const bool repairs = cvp_needs_repair(&guard);
    const cvp_view sums = cvp_blocked_tile(e->sums, job->dst.channels, e->chunk.out);
    for (int64_t block = 0; block < e->out_blocks; block++) {
        transform_outputs(e, 0, e->sums + (repairs ? block * sums.block_stride : 0),
                          block * job->images + image, 1);
        if (!repairs) {
            cvp_job part = *job;
            cvp_job_select(&part, block * CVP_BLOCK, CVP_BLOCK);
            cvp_job_store(&part, image, &sums);
        }
    }
    if (repairs) {
        cvp_repair(&guard, image, &sums);
        cvp_job_store(job, image, &sums);
    }
}

void cvp_winograd_run(const cvp_job *job, void *scratch) {
    engine e;
    e.job = job;
    e.kernels = job->problem->kernels;
    e.nest = cvp_make_nest(job->axis, job->recipe);
    e.weights = job->weights;
    e.guard = (cvp_guard){.job = job, .nest = &e.nest, .chunk = &e.chunk};
    const cvp_box box = cvp_job_box(job);
    lay_out(&e, &(cvp_arena){scratch, 0}, job->problem, job->recipe->planar, &box,
            job->dst.channels);
    prepare_product(&e);

    for (int64_t image = 0; image < job->images; image++)
        read_image(&e, image);
    solve_positions(&e, 0, 1);
    for (int64_t image = 0; image < job->images; image++)
        write_image(&e, image);
}
