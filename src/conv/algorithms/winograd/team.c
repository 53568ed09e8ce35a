/*
 * Several workers take one large chunk together, over shared stacks, with one parallel_for for each
 * step. No input is transformed twice, and each position's weights are streamed once.
 */
#include "conv/algorithms/winograd/engine.h"

#include "conv/algorithms/cost.h"

#include <math.h>
#include <string.h>

enum {
    /** The parts of the planes at most. Each has peaks of its own. */
    MOST_PLANE_PARTS = 32,
    /** The output channels that are written together, at most: whole panels, and a tail. */
    WRITTEN_CHANNELS = 80,
    /** The tasks that a step is cut into for each worker, at most. */
    MOST_ROUNDS = 6
};

typedef struct shared {
    cvp_engine engine;
    /** The most that a task reads or writes. */
    cvp_chunk part;
    int64_t plane_parts;
} shared;

typedef struct own {
    cvp_engine_scratch scratch;
    float *peaks;
    bool *wanted;
} own;

static int64_t written_channels(const cvp_recipe *recipe) {
    return (WRITTEN_CHANNELS - CVP_BLOCK) / recipe->panel * (int64_t)recipe->panel;
}

static own take_own(cvp_arena *arena, const cvp_problem *problem, const cvp_nest *nest,
                    const cvp_chunk *part) {
    own o;
    o.scratch = cvp_take_engine_scratch(arena, problem, nest, part,
                                        cvp_min(WRITTEN_CHANNELS, problem->out_channels));
    o.peaks = cvp_take(arena, cvp_volume(part->in), sizeof *o.peaks);
    o.wanted = cvp_take(arena, cvp_volume(part->tiles), sizeof *o.wanted);
    return o;
}

static void take_shared(shared *s, cvp_arena *arena, const cvp_problem *problem,
                        const cvp_box *box) {
    cvp_engine *e = &s->engine;
    e->chunk = cvp_make_chunk(problem, &e->nest, box);
    cvp_take_stacks(e, arena, problem, problem->out_channels, false);
    e->peaks = cvp_take(
        arena, cvp_min(e->planes, MOST_PLANE_PARTS) * box->images * cvp_volume(e->chunk.in),
        sizeof(float));
}

/** The sizes that do not depend on the workers. */
typedef struct sizes {
    cvp_box part;
    int64_t own_bytes, part_bytes, parts;
} sizes;

static int64_t shared_bytes(const cvp_problem *problem, const cvp_nest *nest, const cvp_box *box) {
    shared s;
    s.engine.nest = *nest;
    cvp_arena arena = {};
    take_shared(&s, &arena, problem, box);
    return arena.used;
}

static sizes measure(const cvp_problem *problem, const cvp_nest *nest) {
    sizes z = {cvp_fit_tiles(problem, nest, problem->machine->team_part_tiles),
               .parts = problem->batch};
    z.part.images = 1;
    const cvp_chunk part = cvp_make_chunk(problem, nest, &z.part);
    cvp_arena arena = {};
    take_own(&arena, problem, nest, &part);
    z.own_bytes = arena.used;
    z.part_bytes = shared_bytes(problem, nest, &z.part);
    for (int a = 0; a < CVP_AXES; a++)
        z.parts = cvp_times(z.parts, cvp_ceil_div(problem->axis[a].out, z.part.out[a]));
    return z;
}

/** The room for the stacks. Small ones stay in cache, but each round streams the weights again. */
static int64_t capacity(const cvp_problem *problem, const cvp_nest *nest, const sizes *z,
                        int64_t workers) {
    const cvp_machine *m = problem->machine;
    const int64_t wanted =
        cvp_max(workers * m->near_stack_bytes,
                cvp_min(cvp_transformed_bytes(problem, nest), workers * m->stack_bytes_per_worker));
    return cvp_clamp(cvp_min(cvp_max(wanted, m->least_stack_bytes), m->shared_stack_bytes),
                     z->part_bytes, cvp_times(z->parts, z->part_bytes));
}

static int64_t scratch_bytes(const cvp_problem *problem, const cvp_recipe *recipe,
                             int64_t workers) {
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    const sizes z = measure(problem, &nest);
    return capacity(problem, &nest, &z, workers) + workers * z.own_bytes;
}

static double makespan(const cvp_problem *problem, const cvp_recipe *recipe, double cycles,
                       int64_t workers) {
    const cvp_machine *m = problem->machine;
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    double tiles = (double)problem->batch;
    for (int a = 0; a < CVP_AXES; a++)
        tiles *= (double)cvp_tile_count(&nest.tiling[a], problem->axis[a].out);
    const double blocks =
        tiles * (double)(nest.positions * (nest.pieces * cvp_blocks(problem->in_channels) +
                                           cvp_blocks(problem->out_channels)));
    const double sharing = blocks * m->winograd_shared_block;
    const double rounds =
        ceil(blocks * CVP_CACHE_LINE /
             (double)cvp_max(workers * m->near_stack_bytes, m->least_stack_bytes));
    const double starting = m->winograd_job + 3 * m->winograd_team_task,
                 waiting = 3 * m->parallel_for;
    return m->winograd_team_factor * (cycles + sharing) / (double)workers +
           rounds * (starting + waiting) - m->parallel_for;
}

static own own_scratch(const shared *s, void *scratch) {
    return take_own(&(cvp_arena){scratch, 0}, s->engine.job->problem, &s->engine.nest, &s->part);
}

static float *peaks_of(const cvp_engine *e, int64_t plane_part, int64_t image) {
    return e->peaks + (plane_part * e->chunk.images + image) * cvp_volume(e->chunk.in);
}

/** The grid's groups are the parts of the planes. */
static void read_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    const shared *s = context;
    const cvp_engine *e = &s->engine;
    const int64_t image = box[CVP_GRID_IMAGE].begin, part = box[CVP_GRID_GROUP].begin;
    const cvp_range *tiles = box + CVP_GRID_SPACE;
    const cvp_reading reading = {image,
                                 cvp_share(e->planes, s->plane_parts, part),
                                 {tiles[0], tiles[1], tiles[2]},
                                 cvp_is_exact(e->job->problem) ? nullptr : peaks_of(e, part, image),
                                 .transforms = true};
    cvp_read_inputs(e, &reading, own_scratch(s, scratch).scratch.staged);
}

/** The grid's groups are the positions, and its width the rows. */
static void multiply_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    const shared *s = context;
    const own o = own_scratch(s, scratch);
    cvp_multiply_positions(&s->engine, &o.scratch, box[CVP_GRID_GROUP], box[CVP_GRID_CHANNEL],
                           box[CVP_GRID_SPACE + 2], nullptr);
}

/** Gives the guard the peaks of its own inputs, from input `first` of the chunk on. */
static void gather_peaks(const shared *s, int64_t image, const int64_t first[CVP_AXES],
                         const cvp_guard *guard) {
    const cvp_kernels *kernels = guard->job->problem->kernels;
    const int64_t *in = guard->chunk->in, *all = s->engine.chunk.in;
    const int64_t width = cvp_min(in[2], all[2] - first[2]),
                  rows = in[2] == all[2] && !first[2] ? in[1] : 1;
    kernels->fill(guard->peaks, cvp_volume(in), 1, 0, 0);
    for (int64_t part = 0; part < s->plane_parts; part++)
        for (int64_t d = 0; d < in[0]; d++)
            for (int64_t h = 0; h < in[1]; h += rows)
                kernels->magnitude_floats(guard->peaks + (d * in[1] + h) * in[2],
                                          peaks_of(&s->engine, part, image) +
                                              ((first[0] + d) * all[1] + first[1] + h) * all[2] +
                                              first[2],
                                          1, rows * width);
}

static void write_task(const void *context, const cvp_range box[CVP_GRID_AXES], void *scratch) {
    const shared *s = context;
    const cvp_engine *e = &s->engine;
    const int64_t image = box[CVP_GRID_IMAGE].begin;
    cvp_job job = *e->job;
    int64_t first[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_crop_axis(&job, a, box[CVP_GRID_SPACE + a]);
        first[a] = box[CVP_GRID_SPACE + a].begin * job.axis[a].stride;
    }
    const cvp_box outputs = cvp_job_box(&job);
    const cvp_chunk chunk = cvp_make_chunk(job.problem, &e->nest, &outputs);
    cvp_stack stack = cvp_stack_from(&e->out, image, 0);
    for (int a = 0; a < CVP_AXES; a++)
        cvp_select(&stack.tiles, a, box[CVP_GRID_SPACE + a].begin / e->nest.tiling[a].outputs,
                   chunk.tiles[a], 1);
    const own o = own_scratch(s, scratch);
    cvp_guard guard = cvp_make_guard(e, &job, &chunk, &o.scratch, o.peaks, o.wanted);
    if (!cvp_is_exact(job.problem))
        gather_peaks(s, image, first, &guard);
    const bool flawed = cvp_inspect(&guard);

    const cvp_range channels = box[CVP_GRID_CHANNEL];
    for (int64_t c = channels.begin, count; c < channels.end; c += count) {
        count = written_channels(job.recipe);
        count = channels.end - c < count + CVP_BLOCK ? channels.end - c : count;
        cvp_job part = job;
        cvp_job_select(&part, c, count);
        guard.job = &part;
        cvp_write_outputs(&guard, flawed, image, cvp_stack_from(&stack, 0, c / CVP_BLOCK),
                          &o.scratch);
    }
}

/** Cuts the axes in this order, as far as that ends a step of `cycles` sooner. */
static void refine(cvp_split split[CVP_GRID_AXES], const int *order, int count, double cycles,
                   const shared *s, int64_t workers) {
    const double task = s->engine.job->problem->machine->winograd_team_task;
    cvp_split now[CVP_GRID_AXES];
    memcpy(now, split, sizeof now);
    double least = INFINITY, longest = cycles;
    for (int a = 0; a < CVP_GRID_AXES; a++)
        longest *= (double)cvp_split_longest(&now[a]) / (double)now[a].size;
    for (int i = 0; i < count; i++) {
        cvp_split *axis = &now[order[i]];
        const int64_t others = cvp_count_tasks(now) / axis->parts, fewest = axis->parts;
        const double per_thing = longest / (double)cvp_split_longest(axis);
        for (int64_t rounds = 1; rounds <= MOST_ROUNDS; rounds++) {
            axis->parts = cvp_clamp(rounds * workers / others, fewest, axis->units);
            longest = per_thing * (double)cvp_split_longest(axis);
            /* Tasks are never quite equal, so the last one counts for a little more. */
            const double time =
                ((double)cvp_ceil_div(others * axis->parts, workers) + 0.15) * (longest + task);
            if (time < least) {
                least = time;
                memcpy(split, now, sizeof now);
            }
            if (axis->parts == axis->units)
                break;
        }
        if (axis->parts < axis->units)
            return;
    }
}

/** The cycles for transforming so many blocks at each position of the chunk's tiles. */
static double transform_cycles(const cvp_engine *e, int64_t blocks) {
    const cvp_problem *problem = e->job->problem;
    return (double)(e->chunk.images * cvp_volume(e->chunk.tiles) * e->nest.positions * blocks) *
           problem->machine->winograd_team_block_fmas * cvp_fma_cycles(problem);
}

static cvp_split split_panels(const cvp_job *job) {
    cvp_split split = cvp_split_by(job->dst.channels, job->recipe->panel, job->dst.channels);
    cvp_join_tail(&split, cvp_panel_tail(job->problem->gemm, job->recipe->panel));
    return split;
}

static void read_together(shared *s, const cvp_team *team) {
    const cvp_engine *e = &s->engine;
    cvp_split split[CVP_GRID_AXES] = {
        cvp_split_by(e->chunk.images, 1, 1),
        cvp_split_by(cvp_min(e->planes, MOST_PLANE_PARTS), 1, MOST_PLANE_PARTS),
        cvp_split_by(1, 1, 1)};
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_tiling *t = &e->nest.tiling[a];
        const int64_t most = t->points > 1              ? s->part.tiles[a]
                             : e->nest.planar && a == 2 ? s->part.in[a] / CVP_BLOCK
                                                        : s->part.in[a];
        split[CVP_GRID_SPACE + a] = cvp_split_by(e->in.tiles.size[a], t->lattice.outputs, most);
    }
    refine(
        split, (int[]){CVP_GRID_GROUP, CVP_GRID_SPACE, CVP_GRID_SPACE + 1, CVP_GRID_SPACE + 2}, 4,
        transform_cycles(e, e->nest.pieces * cvp_blocks(e->planes * cvp_min(e->lanes, CVP_BLOCK))),
        s, team->workers);
    s->plane_parts = split[CVP_GRID_GROUP].parts;
    split[CVP_GRID_GROUP] = cvp_split_by(s->plane_parts, 1, 1);
    cvp_run_boxes(team, split, read_task, s);
}

static void multiply_together(const shared *s, const cvp_team *team) {
    const cvp_engine *e = &s->engine;
    const cvp_problem *problem = e->job->problem;
    const cvp_split one = cvp_split_by(1, 1, 1);
    const int64_t unit = cvp_microtile_rows(problem->gemm, e->job->recipe->panel);
    /* A position's inputs stay in L2 while the panels pass. */
    const int64_t rows = cvp_max(cvp_floats_in(problem->machine->team_row_bytes) /
                                     (e->nest.pieces * e->planes * cvp_min(e->lanes, CVP_BLOCK)),
                                 problem->machine->distant_chunk_tiles);
    cvp_split split[CVP_GRID_AXES] = {
        one, cvp_split_by(e->nest.positions, 1, CVP_MAX_POINTS),  split_panels(e->job), one,
        one, cvp_split_by(cvp_list_tiles(e, nullptr), unit, rows)};
    const double cycles = (double)split[CVP_GRID_SPACE + 2].size *
                          (double)cvp_transformed_bytes(problem, &e->nest) / CVP_CACHE_LINE *
                          cvp_unit_terms(problem->gemm) * problem->gemm->block_cycles;
    refine(split, (int[]){CVP_GRID_GROUP, CVP_GRID_CHANNEL, CVP_GRID_SPACE + 2}, 3, cycles, s,
           team->workers);
    cvp_run_boxes(team, split, multiply_task, s);
}

static void write_together(const shared *s, const cvp_box *part, const cvp_team *team) {
    const cvp_engine *e = &s->engine;
    cvp_split split[CVP_GRID_AXES] = {cvp_split_by(e->chunk.images, 1, 1), cvp_split_by(1, 1, 1),
                                      split_panels(e->job)};
    for (int a = 0; a < CVP_AXES; a++)
        split[CVP_GRID_SPACE + a] =
            cvp_split_by(e->job->axis[a].out, cvp_tiling_unit(&e->nest.tiling[a]), part->out[a]);
    refine(split, (int[]){CVP_GRID_CHANNEL, CVP_GRID_SPACE, CVP_GRID_SPACE + 1, CVP_GRID_SPACE + 2},
           4, transform_cycles(e, cvp_blocks(e->job->dst.channels)), s, team->workers);
    cvp_run_boxes(team, split, write_task, s);
}

typedef struct rounds {
    const cvp_job *job;
    cvp_box part;
    cvp_team team;
} rounds;

static void run_round(const void *context, const cvp_range box[CVP_GRID_AXES], void *stacks) {
    const rounds *r = context;
    cvp_job job = *r->job;
    job.images = cvp_length(box[CVP_GRID_IMAGE]);
    cvp_select_image(&job.src, box[CVP_GRID_IMAGE].begin);
    cvp_select_image(&job.dst, box[CVP_GRID_IMAGE].begin);
    for (int a = 0; a < CVP_AXES; a++)
        cvp_crop_axis(&job, a, box[CVP_GRID_SPACE + a]);
    shared s;
    cvp_start_engine(&s.engine, &job);
    const cvp_box outputs = cvp_job_box(&job);
    take_shared(&s, &(cvp_arena){stacks, 0}, job.problem, &outputs);
    s.part = cvp_make_chunk(job.problem, &s.engine.nest, &r->part);
    read_together(&s, &r->team);
    multiply_together(&s, &r->team);
    write_together(&s, &r->part, &r->team);
}

/** In rounds, of as many tiles as the stacks have room for. */
static void run(const cvp_job *job, const cvp_team *team) {
    const cvp_problem *problem = job->problem;
    const cvp_nest nest = cvp_make_nest(problem->axis, job->recipe);
    const sizes z = measure(problem, &nest);
    const int64_t room = capacity(problem, &nest, &z, team->workers);
    cvp_box box = cvp_job_box(job);
    int64_t tiles = room / z.part_bytes * problem->machine->team_part_tiles;
    for (bool whole = room / z.part_bytes == z.parts;
         !whole || shared_bytes(problem, &nest, &box) > room; whole = true, tiles = tiles * 7 / 8)
        box = tiles > problem->machine->team_part_tiles ? cvp_fit_tiles(problem, &nest, tiles)
                                                        : z.part;

    const cvp_split one = cvp_split_by(1, 1, 1);
    cvp_split split[CVP_GRID_AXES] = {cvp_split_by(job->images, 1, box.images), one, one};
    for (int a = 0; a < CVP_AXES; a++)
        split[CVP_GRID_SPACE + a] =
            cvp_split_by(job->axis[a].out, cvp_tiling_unit(&nest.tiling[a]), box.out[a]);
    const rounds r = {
        job, z.part, {team->executor, team->workers, team->scratch + room, z.own_bytes}};
    cvp_run_boxes(&(cvp_team){.workers = 1, .scratch = team->scratch}, split, run_round, &r);
}

const cvp_teamwork cvp_winograd_teamwork = {scratch_bytes, cvp_winograd_box_bytes, makespan, run};
