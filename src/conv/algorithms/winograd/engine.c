/* Running one chunk of tiles: transform, multiply at each position, transform back. */
#include "conv/algorithms/output.h"
#include "conv/algorithms/prefetch.h"
#include "conv/algorithms/winograd/winograd.h"

#include <string.h>

typedef struct engine {
    const cvp_job *job;
    const cvp_kernels *kernels;
    cvp_nest nest;
    cvp_chunk chunk;
    /** Channels in an input plane, and planes in a piece. */
    int64_t lanes, planes;
    cvp_stack in, out;
    float *staged, *sums, *work;
    /** For image 0; and for each image, whether it needs repairs. */
    cvp_guard guard;
    bool *flawed;
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs, *piece_runs;
    uintptr_t *prefetch_list;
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

static void lay_out(engine *e, cvp_arena *arena, const cvp_problem *problem, const cvp_box *box,
                    int64_t channels) {
    const cvp_nest *nest = &e->nest;
    const bool planar = nest->planar;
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

    e->work = cvp_take(arena, cvp_transform_work_floats(problem->machine, nest), sizeof(float));
    e->guard.peaks = cvp_take(arena, chunk->images * inputs, sizeof(float));
    e->guard.wanted = cvp_take(arena, chunk->images * cvp_volume(chunk->tiles), sizeof(bool));
    e->flawed = cvp_take(arena, chunk->images, sizeof(bool));
    e->prefetch_list = cvp_take_prefetches(arena, problem);
    const int64_t rows = cvp_max(chunk->images * cvp_volume(chunk->tiles), outputs);
    e->guard.src_rows = e->src_rows = cvp_take(arena, rows, sizeof *e->src_rows);
    e->guard.dst_rows = e->dst_rows = cvp_take(arena, rows, sizeof *e->dst_rows);
    const int64_t runs = cvp_most_runs(problem, planar, problem->axis);
    e->piece_runs = cvp_take(arena, runs, sizeof *e->runs);
    e->guard.runs = e->runs = cvp_take(arena, runs, sizeof *e->runs);

    /* A phase with fewer taps repairs more channels at a time. */
    const int64_t staged = problem->uneven[0] || problem->uneven[1] || problem->uneven[2]
                               ? CVP_SINGLE_PASS_TERMS
                               : cvp_repair_channels(problem->axis);
    e->guard.staged = e->staged =
        cvp_take(arena, inputs * cvp_min(e->planes * e->lanes, staged), sizeof(float));
    /* Only a repair uses more than one block. */
    e->sums = cvp_take(arena, outputs * cvp_blocks(channels) * CVP_BLOCK, sizeof(float));
}

int64_t cvp_winograd_scratch_bytes(const cvp_problem *problem, const cvp_nest *nest,
                                   const cvp_box *box) {
    engine e;
    e.nest = *nest;
    cvp_arena arena = {0};
    lay_out(&e, &arena, problem, box, problem->out_channels);
    return arena.used;
}

/** The stack from one plane of one image on. */
static cvp_stack stack_from(const cvp_stack *stack, int64_t image, int64_t plane) {
    cvp_stack rest = *stack;
    rest.tiles.offset += image * stack->tiles.image_stride + plane * stack->tiles.block_stride;
    return rest;
}

static cvp_guard guard_of(const engine *e, int64_t image) {
    cvp_guard guard = e->guard;
    guard.peaks += image * cvp_volume(e->chunk.in);
    guard.wanted += image * cvp_volume(e->chunk.tiles);
    return guard;
}

/** What is done with the source: either, or both while it is in cache. */
enum { MEASURE = 1, TRANSFORM = 2 };

/** Some whole rows of the chunk's tiles in some planes: their inputs, peaks and stack. */
typedef struct band {
    int64_t start[CVP_AXES], size[CVP_AXES];
    float *peaks;
    const float *scales;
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
            e->kernels->magnitude_floats(peaks, slice, *b->scales, pixels.count);
        else
            e->kernels->magnitude_blocks(
                peaks, slice, b->scales, rows, pixels,
                (cvp_loop){cvp_blocks(source.channels), source.block_stride, 0});
    }
}

/** Whole float32 blocks are read in place; any other plane goes through a padded copy. */
static void read_band(const engine *e, cvp_view source, bool in_place, band b, int steps) {
    if (!in_place) {
        const cvp_view staged =
            cvp_image_scratch(e->staged, CVP_F32, source.channels, b.size, e->lanes == 1);
        cvp_load(e->kernels, &source, b.start, &staged);
        source = staged;
        b.start[0] = b.start[1] = b.start[2] = 0;
    }
    cvp_view blocks = source;
    if (e->lanes == 1) {
        blocks.size[2] /= CVP_BLOCK;
        blocks.stride[2] = CVP_BLOCK;
    }
    /* The transforms give the source time to arrive, unless they take it in scattered pieces. */
    if (steps & MEASURE && e->nest.pieces > 1)
        note_peaks(e, source, &b);
    if (steps & TRANSFORM)
        cvp_transform_inputs(e->job, &e->nest, &blocks, b.start, &b.stack);
    if (steps & MEASURE && e->nest.pieces == 1)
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
              e->guard.scales + plane * e->lanes,
              stack_from(&e->in, image, plane)};
    cvp_select(&b.stack.tiles, 1, first, cvp_min(count, b.stack.tiles.size[1] - first), 1);
    return b;
}

/** In parts that stay in cache for their second reading: some planes, or some of a plane. */
static void read_planes(const engine *e, int64_t image, cvp_range planes, int steps) {
    const cvp_job *job = e->job;
    const int64_t cached_floats = cvp_floats_in(job->problem->machine->winograd_band_bytes);
    const int64_t plane_floats = cvp_volume(e->chunk.in) * e->lanes, all_rows = e->in.tiles.size[1];
    /* Where the inputs' tiles are the outputs' too, the unwanted ones can be left out. */
    const bool skips = steps == TRANSFORM && e->flawed[image] &&
                       memcmp(e->in.tiles.size, e->chunk.tiles, sizeof e->chunk.tiles) == 0 &&
                       cvp_tap_count(e->nest.inner) == 1 && e->lanes > 1;
    const int64_t bands = skips ? 1 : cvp_ceil_div(plane_floats, cached_floats);
    const int64_t rows =
        cvp_round_up(cvp_ceil_div(all_rows, bands), e->nest.tiling[1].lattice.outputs);
    const int64_t in_place = e->lanes > 1 && cvp_has_blocks_of(&job->src, CVP_F32)
                                 ? cvp_min(job->src.channels / CVP_BLOCK, planes.end)
                                 : 0;
    for (int64_t plane = planes.begin, count; plane < planes.end; plane += count) {
        count = cvp_max(cvp_min(in_place - plane, cached_floats / plane_floats), 1);
        cvp_view src = job->src;
        cvp_select_image(&src, image);
        cvp_select_channels(&src, plane * e->lanes, count * e->lanes);
        for (int64_t row = 0; row < all_rows; row += rows) {
            band b = make_band(e, image, plane, row, rows);
            b.stack.wanted = skips ? guard_of(e, image).wanted : NULL;
            read_band(e, src, plane < in_place, b, steps);
        }
    }
}

static bool wants_any(const engine *e, int64_t image) {
    return memchr(guard_of(e, image).wanted, true, (size_t)cvp_volume(e->chunk.tiles));
}

/** Inputs are measured as they are transformed; or before, if many tiles may be unwanted. */
static void read_image(const engine *e, int64_t image) {
    const cvp_guard guard = guard_of(e, image);
    const cvp_range planes = {0, e->planes};
    const bool wary = cvp_expects_contrast(&guard, image);
    e->kernels->fill(guard.peaks, cvp_volume(e->chunk.in), 1, 0, 0);
    read_planes(e, image, planes, wary ? MEASURE : MEASURE | TRANSFORM);
    e->flawed[image] = cvp_inspect(&guard);
    if (wary && wants_any(e, image))
        read_planes(e, image, planes, TRANSFORM);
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

/** Drops the rows of unwanted tiles, and gives the number left. */
static int64_t keep_wanted_rows(const engine *e, int64_t tiles) {
    const bool *wanted = e->guard.wanted, *unwanted = memchr(wanted, false, (size_t)tiles);
    int64_t rows = unwanted ? unwanted - wanted : tiles;
    for (int64_t tile = rows; tile < tiles; tile++) {
        e->src_rows[rows] = e->src_rows[tile];
        e->dst_rows[rows] = e->dst_rows[tile];
        rows += wanted[tile];
    }
    return rows;
}

static void multiply_positions(const engine *e, int pass_terms) {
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
    const int64_t rows = keep_wanted_rows(e, cvp_box_pixels(&tiles));
    if (rows == 0)
        return;
    const cvp_problem *problem = job->problem;
    const int64_t runs_per_piece =
        cvp_list_runs(problem, &source, nest->planar, nest->inner, e->piece_runs);
    const int64_t piece_depth = cvp_depth_of(problem, nest->planar, source.channels, nest->inner);

    int64_t steps = cvp_product_steps(job, rows, runs_per_piece), depth = 0;
    for (int a = 0; a < CVP_AXES; a++)
        steps *= cvp_products(&tiling[a]);
    /* Larger weights would push the next source out of the cache again before it is used. */
    const bool light =
        cvp_transformed_bytes(problem, nest) <= problem->machine->cached_weight_bytes;
    cvp_prefetches prefetches = cvp_list_prefetches(
        job, (light ? CVP_FETCH_SRC : 0) | CVP_FETCH_DST, steps, e->prefetch_list);
    cvp_product product = {.src = cvp_element(&source, 0),
                           .src_rows = e->src_rows,
                           .dst_rows = e->dst_rows,
                           .rows = rows,
                           .runs = e->runs,
                           .pass_terms = pass_terms,
                           .dst_block_stride = e->out.tiles.block_stride,
                           .spare_lanes = true,
                           .cached = light,
                           .sink = {.data = cvp_floats(&e->out.tiles)},
                           .prefetches = prefetches.quota ? &prefetches : NULL};
    const char *weights = job->weights;
    for (int d = 0; d < tiling[0].points; d++)
        for (int h = 0; h < tiling[1].points; h++)
            for (int w = 0; w < tiling[2].points; w++) {
                if (w == 0 || (w == tiling[2].points - 1 && tiling[2].pieces > 1)) {
                    const int pieces[CVP_AXES] = {cvp_pieces_at(&tiling[0], d),
                                                  cvp_pieces_at(&tiling[1], h),
                                                  cvp_pieces_at(&tiling[2], w)};
                    product.run_count = list_pieces(e, pieces, runs_per_piece) - e->runs;
                    depth = piece_depth * pieces[0] * pieces[1] * pieces[2];
                }
                cvp_set_weights(&product, job, weights, depth);
                cvp_multiply(&product);
                weights += cvp_product_bytes(problem, depth);
                product.src = cvp_advance(product.src, source.type, e->in.position_stride[2]);
                product.sink = cvp_sink_at(&product.sink, 0, CVP_BLOCK);
            }
}

/** Transforms `channels` channels, from block `block` on, into sums; gives their view. */
static cvp_view make_sums(const engine *e, int64_t image, int64_t block, int64_t channels) {
    const cvp_view sums = cvp_blocked_scratch(e->sums, channels, e->job->dst.size);
    cvp_stack stack = stack_from(&e->out, image, block);
    stack.wanted = e->flawed[image] ? guard_of(e, image).wanted : NULL;
    cvp_transform_outputs(e->job, &e->nest, &stack, &sums, &(cvp_sink){.data = e->sums}, e->work);
    return sums;
}

static void write_image(const engine *e, int64_t image) {
    const cvp_job *job = e->job;
    if (e->flawed[image]) {
        const cvp_guard guard = guard_of(e, image);
        const cvp_view sums = make_sums(e, image, 0, job->dst.channels);
        cvp_repair(&guard, image, &sums);
        cvp_job_store(job, image, &sums);
        return;
    }
    cvp_job whole = *job;
    cvp_job_select(&whole, 0, job->dst.channels / CVP_BLOCK * CVP_BLOCK);
    const bool direct = whole.dst.channels &&
                        cvp_stores_directly(job->problem, &whole.dst, (cvp_writer){.passes = 1});
    if (direct) {
        cvp_select_image(&whole.dst, image);
        const cvp_stack stack = stack_from(&e->out, image, 0);
        const cvp_sink sink = cvp_job_sink(&whole);
        cvp_transform_outputs(job, &e->nest, &stack, &whole.dst, &sink, e->work);
    }
    for (int64_t block = direct ? cvp_blocks(whole.dst.channels) : 0;
         block < cvp_blocks(job->dst.channels); block++) {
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
    const int pass_terms =
        cvp_accurate_pass(job->problem, (const cvp_tiling *[]){&tiling[0], &tiling[1], &tiling[2]});
    e.guard = (cvp_guard){.job = job,
                          .nest = &e.nest,
                          .chunk = &e.chunk,
                          .scales = cvp_channel_scales(job),
                          .distrusts = !pass_terms};
    const cvp_box box = cvp_job_box(job);
    lay_out(&e, &(cvp_arena){scratch, 0}, job->problem, &box, job->dst.channels);
    for (int64_t image = 0; image < job->images; image++)
        read_image(&e, image);
    multiply_positions(&e, pass_terms);
    for (int64_t image = 0; image < job->images; image++)
        write_image(&e, image);
}
