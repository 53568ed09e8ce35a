/* Running one chunk of tiles: transform, multiply at each position, transform back. */
#include "conv/errands.h"
#include "conv/winograd/winograd.h"

typedef struct engine {
    const cvp_job *job;
    const cvp_kernels *kernels;
    cvp_nest nest;
    cvp_chunk chunk;
    /** Channels in an input plane, and planes in a piece. */
    int64_t lanes, planes;
    cvp_stack in, out;
    float *staged, *sums, *work;
    cvp_guard guard;
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs, *piece_runs;
    uintptr_t *errand_list;
} engine;

static cvp_chunk make_chunk(const cvp_problem *problem, bool planar, const cvp_nest *nest,
                            const cvp_box *box) {
    cvp_chunk chunk = {.images = box->images};
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_tiling *t = &nest->tiling[a];
        chunk.tiles[a] = cvp_tile_count(t, box->out[a]);
        chunk.out[a] =
            cvp_tile_start(t, chunk.tiles[a] - 1) + (t->outputs - 1) * t->lattice.outputs + 1;
    }
    cvp_footprint(problem->axis, chunk.out, chunk.in);
    if (planar)
        chunk.in[2] = cvp_round_up(chunk.in[2], CVP_BLOCK);
    return chunk;
}

/**
 * A stack without data, as [plane][image][d][h][w][position][16], or if planar as
 * [plane][image][d][h][position][w]. The transforms then run through memory in order.
 */
static cvp_stack make_stack(const engine *e, const int64_t size[CVP_AXES], int64_t planes,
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

static void lay_out(engine *e, cvp_arena *arena, const cvp_problem *problem, bool planar,
                    const cvp_box *box, int64_t channels) {
    const cvp_nest *nest = &e->nest;
    e->chunk = make_chunk(problem, planar, nest, box);
    const cvp_chunk *chunk = &e->chunk;
    e->lanes = planar ? 1 : CVP_BLOCK;
    e->planes = cvp_staged_channels(problem, planar) / e->lanes;
    const int64_t inputs = cvp_volume(chunk->in), outputs = cvp_volume(chunk->out);

    int64_t size[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        size[a] = nest->tiling[a].points > 1 ? chunk->tiles[a] : chunk->in[a];
    e->in = make_stack(e, size, e->planes, planar);
    e->out = make_stack(e, chunk->tiles, 0, false);
    const int64_t in_floats = nest->pieces * e->planes * e->in.tiles.block_stride,
                  out_floats = cvp_blocks(channels) * e->out.tiles.block_stride;
    /* Each position's products replace the inputs of the one before, which halves the memory. */
    e->in.tiles.base =
        cvp_take(arena, planar ? in_floats : cvp_max(in_floats, out_floats), sizeof(float));
    e->in.tiles.offset = e->in.position_stride[2];
    e->out.tiles.base = planar ? cvp_take(arena, out_floats, sizeof(float)) : e->in.tiles.base;

    e->work = cvp_take(arena, cvp_transform_work_floats(nest), sizeof(float));
    e->guard.peaks = cvp_take(arena, chunk->images * inputs, sizeof(float));
    e->errand_list = cvp_take_errands(arena);
    const int64_t rows = cvp_max(chunk->images * cvp_volume(chunk->tiles), outputs);
    e->guard.src_rows = e->src_rows = cvp_take(arena, rows, sizeof *e->src_rows);
    e->guard.dst_rows = e->dst_rows = cvp_take(arena, rows, sizeof *e->dst_rows);
    const int64_t runs = cvp_most_runs(problem->in_channels, planar, problem->axis);
    e->piece_runs = cvp_take(arena, runs, sizeof *e->runs);
    e->guard.runs = e->runs = cvp_take(arena, runs, sizeof *e->runs);

    e->guard.staged = e->staged =
        cvp_take(arena, inputs * cvp_min(e->planes * e->lanes, CVP_BLOCK), sizeof(float));
    /* Only a repair uses more than one block. */
    e->sums = cvp_take(arena, outputs * cvp_blocks(channels) * CVP_BLOCK, sizeof(float));
}

int64_t cvp_winograd_scratch_bytes(const cvp_problem *problem, const cvp_recipe *recipe,
                                   const cvp_nest *nest, const cvp_box *box) {
    engine e;
    e.nest = *nest;
    cvp_arena arena = {0};
    lay_out(&e, &arena, problem, recipe->planar, box, problem->out_channels);
    return arena.used;
}

/** The stack from one plane of one image on. */
static cvp_stack stack_from(const cvp_stack *stack, int64_t image, int64_t plane) {
    cvp_stack rest = *stack;
    rest.tiles.offset += image * stack->tiles.image_stride + plane * stack->tiles.block_stride;
    return rest;
}

/** Some whole rows of the chunk's tiles: their inputs, the peaks of those, and their stack. */
typedef struct band {
    int64_t start[CVP_AXES], size[CVP_AXES];
    float *peaks;
    cvp_stack stack;
} band;

static void note_peaks(const engine *e, cvp_view source, const band *b) {
    const ptrdiff_t pitch[CVP_AXES] = {e->chunk.in[1] * e->chunk.in[2], e->chunk.in[2], 1};
    float *peaks = b->peaks;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_range inside = cvp_inside(b->start[a], 1, b->size[a], source.size[a]);
        cvp_select(&source, a, b->start[a] + inside.begin, cvp_length(inside), 1);
        peaks += inside.begin * pitch[a];
    }
    cvp_loop rows = {source.size[1], source.stride[1], pitch[1]},
             pixels = {source.size[2], source.stride[2], 1};
    if (pixels.count == rows.dst && pixels.count * pixels.src == rows.src) {
        pixels.count *= rows.count;
        rows.count = 1;
    }
    for (int64_t d = 0; d < source.size[0]; d++, peaks += pitch[0]) {
        const float *slice = cvp_floats(&source) + d * source.stride[0];
        if (e->lanes == 1)
            e->kernels->peak_floats(peaks, slice, pixels.count);
        else
            e->kernels->peak_blocks(
                peaks, slice, rows, pixels,
                (cvp_loop){cvp_blocks(source.channels), source.block_stride, 0});
    }
}

/** Whole float32 blocks are read in place; any other plane goes through a padded copy. */
static void read_band(const engine *e, cvp_view source, bool in_place, band b) {
    if (!in_place) {
        const cvp_view tile = cvp_source_tile(e->staged, source.channels, b.size, e->lanes == 1);
        cvp_load(e->kernels, &source, b.start, &tile);
        source = tile;
        b.start[0] = b.start[1] = b.start[2] = 0;
    }
    cvp_view blocks = source;
    if (e->lanes == 1) {
        blocks.size[2] /= CVP_BLOCK;
        blocks.stride[2] = CVP_BLOCK;
    }
    /* The transforms give the source time to arrive, unless they take it in scattered pieces. */
    if (e->nest.pieces > 1)
        note_peaks(e, source, &b);
    cvp_transform_inputs(e->job, &e->nest, &blocks, b.start, &b.stack);
    if (e->nest.pieces == 1)
        note_peaks(e, source, &b);
}

/** Up to `count` rows of tiles from row `first` on, which begins a unit. */
static band make_band(const engine *e, int64_t image, int64_t plane, int64_t first, int64_t count) {
    const cvp_axis *axis = e->job->axis;
    const cvp_tiling *tiling = &e->nest.tiling[1];
    const int64_t *in = e->chunk.in;
    const int64_t advance = tiling->points > 1 ? tiling->outputs * axis[1].stride : 1;
    const int64_t rows = tiling->points > 1 ? cvp_span(&axis[1], count * tiling->outputs) : count;
    band b = {{-axis[0].pad, first * advance - axis[1].pad, -axis[2].pad},
              {in[0], cvp_min(rows, in[1] - first * advance), in[2]},
              e->guard.peaks + image * cvp_volume(in) + first * advance * in[2],
              stack_from(&e->in, image, plane)};
    cvp_select(&b.stack.tiles, 1, first, cvp_min(count, b.stack.tiles.size[1] - first), 1);
    return b;
}

/** In parts that stay in cache for their second reading: some planes, or some of a plane. */
static void read_image(const engine *e, int64_t image) {
    const cvp_job *job = e->job;
    const int64_t inputs = cvp_volume(e->chunk.in), cached_floats = 24 << 10;
    const int64_t plane_floats = inputs * e->lanes, all_rows = e->in.tiles.size[1];
    const int64_t rows =
        cvp_round_up(cvp_ceil_div(all_rows, cvp_ceil_div(plane_floats, cached_floats)),
                     e->nest.tiling[1].lattice.outputs);
    const int64_t in_place =
        e->lanes > 1 && cvp_is_native(&job->src) ? job->src.channels / CVP_BLOCK : 0;
    e->kernels->fill(e->guard.peaks + image * inputs, inputs, 1, 0, 0);
    for (int64_t plane = 0, count; plane < e->planes; plane += count) {
        count = cvp_max(cvp_min(in_place - plane, cached_floats / plane_floats), 1);
        cvp_view src = job->src;
        cvp_select_image(&src, image);
        cvp_select_channels(&src, plane * e->lanes, count * e->lanes);
        for (int64_t row = 0; row < all_rows; row += rows)
            read_band(e, src, plane < in_place, make_band(e, image, plane, row, rows));
    }
}

/** Lists the runs of the first `pieces` pieces of each axis, from those of a single piece. */
static cvp_run *list_pieces(const engine *e, const int pieces[CVP_AXES], int64_t runs_per_piece) {
    const ptrdiff_t *stride = e->in.piece_stride;
    cvp_run *run = e->runs;
    for (int w = 0; w < pieces[2]; w++)
        for (int h = 0; h < pieces[1]; h++)
            for (int d = 0; d < pieces[0]; d++)
                for (const cvp_run *one = e->piece_runs; one < e->piece_runs + runs_per_piece;
                     one++)
                    *run++ = (cvp_run){one->offset + d * stride[0] + h * stride[1] + w * stride[2],
                                       one->length};
    return run;
}

static void multiply_positions(const engine *e, int slice) {
    const cvp_job *job = e->job;
    const cvp_nest *nest = &e->nest;
    const cvp_tiling *tiling = nest->tiling;
    cvp_view source = e->in.tiles;
    source.channels = job->problem->in_channels;
    if (e->lanes == 1) {
        source.stride[2] = 1;
        source.lane_stride = source.block_stride;
        source.block_stride *= CVP_BLOCK;
    }
    const cvp_box tiles = {e->chunk.images,
                           {e->chunk.tiles[0], e->chunk.tiles[1], e->chunk.tiles[2]}};
    const int64_t strides[CVP_AXES] = {nest->inner[0].stride, nest->inner[1].stride,
                                       nest->inner[2].stride};
    cvp_list_rows(&source, &tiles, strides, e->src_rows);
    cvp_list_rows(&e->out.tiles, &tiles, NULL, e->dst_rows);
    const int64_t runs_per_piece =
        cvp_list_runs(&source, e->lanes == 1, nest->inner, e->piece_runs);
    const int64_t piece_depth = source.channels * cvp_tap_count(nest->inner);

    int64_t steps = cvp_product_steps(job, cvp_box_pixels(&tiles), runs_per_piece);
    for (int a = 0; a < CVP_AXES; a++)
        steps *= cvp_products(&tiling[a]);
    /* Larger weights would push the next source out of the cache again before it is used. */
    const bool light = cvp_transformed_floats(job->problem, nest) <= CVP_CACHED_WEIGHTS;
    cvp_errands errands =
        cvp_list_errands(job, (light ? CVP_FETCH_SRC : 0) | CVP_FETCH_DST, steps, e->errand_list);
    cvp_product product = {.src = cvp_floats(&source),
                           .src_rows = e->src_rows,
                           .dst_rows = e->dst_rows,
                           .rows = cvp_box_pixels(&tiles),
                           .runs = e->runs,
                           .slice = slice,
                           .channels = job->dst.channels,
                           .dst_block_stride = e->out.tiles.block_stride,
                           .spare_lanes = true,
                           .cached = light,
                           .sink = {.data = cvp_floats(&e->out.tiles)},
                           .errands = errands.quota ? &errands : NULL};
    const float *weights = job->weights;
    for (int d = 0; d < tiling[0].points; d++)
        for (int h = 0; h < tiling[1].points; h++)
            for (int w = 0; w < tiling[2].points; w++) {
                if (w == 0 || (w == tiling[2].points - 1 && tiling[2].pieces > 1)) {
                    const int pieces[CVP_AXES] = {cvp_pieces_at(&tiling[0], d),
                                                  cvp_pieces_at(&tiling[1], h),
                                                  cvp_pieces_at(&tiling[2], w)};
                    product.run_count = list_pieces(e, pieces, runs_per_piece) - e->runs;
                    product.depth = piece_depth * pieces[0] * pieces[1] * pieces[2];
                }
                product.weights = weights + job->first_channel * product.depth;
                cvp_multiply(job, &product);
                weights += cvp_product_floats(job->problem, product.depth);
                product.src += e->in.position_stride[2];
                product.sink = cvp_sink_at(&product.sink, 0, CVP_BLOCK);
            }
}

/** Transforms `channels` channels, from block `block` on, into sums; gives their view. */
static cvp_view make_sums(const engine *e, int64_t image, int64_t block, int64_t channels) {
    const cvp_view sums = cvp_blocked_tile(e->sums, channels, e->job->dst.size);
    const cvp_stack stack = stack_from(&e->out, image, block);
    cvp_transform_outputs(e->job, &e->nest, &stack, &sums, &(cvp_sink){.data = e->sums}, e->work);
    return sums;
}

static void write_image(const engine *e, int64_t image) {
    const cvp_job *job = e->job;
    cvp_guard guard = e->guard;
    guard.peaks += image * cvp_volume(e->chunk.in);
    if (cvp_needs_repair(&guard)) {
        const cvp_view sums = make_sums(e, image, 0, job->dst.channels);
        cvp_repair(&guard, image, &sums);
        cvp_job_store(job, image, &sums);
        return;
    }
    const int64_t sunk =
        cvp_sinks_blocks(job->problem, &job->dst, true) ? job->dst.channels / CVP_BLOCK : 0;
    if (sunk) {
        cvp_job part = *job;
        cvp_job_select(&part, 0, sunk * CVP_BLOCK);
        cvp_select_image(&part.dst, image);
        const cvp_stack stack = stack_from(&e->out, image, 0);
        const cvp_sink sink = cvp_job_sink(&part);
        cvp_transform_outputs(job, &e->nest, &stack, &part.dst, &sink, e->work);
    }
    for (int64_t block = sunk; block < cvp_blocks(job->dst.channels); block++) {
        cvp_job part = *job;
        cvp_job_select(&part, block * CVP_BLOCK, CVP_BLOCK);
        const cvp_view sums = make_sums(e, image, block, part.dst.channels);
        cvp_job_store(&part, image, &sums);
    }
}

void cvp_winograd_run(const cvp_job *job, void *scratch) {
    engine e;
    e.job = job;
    e.kernels = job->problem->kernels;
    e.nest = cvp_make_nest(job->axis, job->recipe);
    const cvp_tiling *tiling = e.nest.tiling;
    const int slice = cvp_accurate_slice(
        job->problem, (const cvp_tiling *[]){&tiling[0], &tiling[1], &tiling[2]});
    e.guard = (cvp_guard){.job = job, .nest = &e.nest, .chunk = &e.chunk, .distrusts = !slice};
    const cvp_box box = cvp_job_box(job);
    lay_out(&e, &(cvp_arena){scratch, 0}, job->problem, job->recipe->planar, &box,
            job->dst.channels);
    for (int64_t image = 0; image < job->images; image++)
        read_image(&e, image);
    multiply_positions(&e, slice ? slice : CVP_DEFAULT_SLICE);
    for (int64_t image = 0; image < job->images; image++)
        write_image(&e, image);
}
