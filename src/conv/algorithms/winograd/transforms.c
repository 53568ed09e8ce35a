/*
 * Transforming whole tiles. Each axis is one pass of a kernel, and a few neighbouring tiles go
 * through all passes together, so that what lies between the passes never leaves the first-level
 * cache. Padding is skipped rather than stored.
 */
#include "conv/algorithms/winograd/winograd.h"

/** Where the tiles of one axis lie in space. */
typedef struct placement {
    /** The first pixel of tile 0, and how far a tile one output further lies. */
    int64_t start, stride;
    /** The pixels of a tile and their distance, and the positions that they make. */
    int64_t length, step, positions;
    /** Those pixels of the current tile that exist. */
    cvp_range inside;
} placement;

typedef struct walker {
    cvp_transform_kernel *kernel;
    const cvp_nest *nest;
    const cvp_view *space;
    const cvp_stack *stack;
    int64_t batch;
    bool exact;
    /** What undoes the factor of exact outputs, as in cvp_transform. */
    uint32_t inverse;
    int shift;
    placement axis[CVP_AXES];
    /** For outputs only. */
    const cvp_sink *sink;
    float *work;
    /** The passes share the prefetching of the next tiles in the stack. */
    const char *upcoming;
    ptrdiff_t pace;
} walker;

/** The tiles that go through the passes together. */
static int64_t batch_tiles(const cvp_machine *m, const cvp_nest *nest) {
    return cvp_max(cvp_floats_in(m->winograd_batch_bytes) / CVP_BLOCK / nest->positions, 1);
}

int64_t cvp_transform_work_floats(const cvp_machine *machine, const cvp_nest *nest) {
    return batch_tiles(machine, nest) * cvp_tile_slots(nest) * CVP_BLOCK;
}

/** A pass over some tiles of a row, and where it starts in its source and its destination. */
typedef struct pass {
    cvp_transform transform;
    cvp_loop *tiles;
    ptrdiff_t src, dst;
} pass;

/** The pass along axis `a`. The `outermost` has space on one side; all else is like the stack. */
static void plan_pass(const walker *w, const cvp_range inside[CVP_AXES], int a, bool outermost,
                      pass *p) {
    const ptrdiff_t *positions = w->stack->position_stride;
    ptrdiff_t spatial[CVP_AXES];
    for (int b = 0; b < CVP_AXES; b++)
        spatial[b] = outermost ? w->axis[b].step * w->space->stride[b] : positions[b];
    const ptrdiff_t *src = w->sink ? positions : spatial, *dst = w->sink ? spatial : positions;
    cvp_transform *t = &p->transform;
    t->sink = (cvp_sink){};
    t->exact = w->exact;
    t->inverse = w->inverse;
    t->shift = outermost ? w->shift : 0;
    t->src_step = src[a];
    t->dst_step = dst[a];
    t->points = w->nest->tiling[a].points;
    t->length = (int)w->axis[a].length;
    t->begin = (int)inside[a].begin;
    t->end = (int)inside[a].end;

    p->src = p->dst = 0;
    p->tiles = &t->loop[CVP_AXES - 1];
    for (int b = CVP_AXES - 1; b >= 0; b--) {
        if (b == a)
            continue;
        const cvp_range range = b < a ? (cvp_range){0, w->axis[b].positions} : inside[b];
        p->src += range.begin * src[b];
        p->dst += range.begin * dst[b];
        if (cvp_length(range) > 1)
            *p->tiles-- = (cvp_loop){cvp_length(range), src[b], dst[b]};
    }
    const ptrdiff_t in_stack = w->stack->tiles.stride[2] * w->nest->tiling[2].lattice.outputs;
    const ptrdiff_t in_space = outermost ? w->nest->tiling[2].outputs * spatial[2] : in_stack;
    *p->tiles = w->sink ? (cvp_loop){1, in_stack, in_space} : (cvp_loop){1, in_space, in_stack};
    for (cvp_loop *unused = t->loop; unused < p->tiles; unused++)
        *unused = (cvp_loop){1, 0, 0};
}

/** One pass for each transformed axis, the outermost first. Gives their number. */
static int plan_passes(const walker *w, pass passes[CVP_AXES]) {
    bool empty = false;
    for (int a = 0; a < CVP_AXES; a++)
        empty |= cvp_length(w->axis[a].inside) == 0;
    cvp_range inside[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        inside[a] = empty ? (cvp_range){0, w->axis[a].length} : w->axis[a].inside;
    int count = 0;
    for (int a = 0; a < CVP_AXES; a++) {
        if (w->nest->tiling[a].points == 1)
            continue;
        /* A tile of nothing but padding is one whose first pass finds no inputs. */
        if (empty && count == 0)
            inside[a].end = 0;
        plan_pass(w, inside, a, count == 0, &passes[count]);
        count++;
    }
    return count;
}

static int64_t count_steps(const cvp_transform *t) {
    return t->loop[0].count * t->loop[1].count * t->loop[2].count;
}

static void run_pass(walker *w, pass *p, const float *src, float *dst, int64_t tiles) {
    cvp_transform *t = &p->transform;
    p->tiles->count = tiles;
    t->src = src + p->src;
    if (dst)
        t->sink.data = dst + p->dst;
    t->upcoming = w->upcoming;
    t->pace = w->pace;
    w->upcoming += count_steps(t) * w->pace;
    w->kernel(t);
}

/** Transforms `tiles` tiles of a row, which are all cut alike, in every block. */
static void transform_row(walker *w, ptrdiff_t in_space, ptrdiff_t in_stack, int64_t tiles) {
    pass passes[CVP_AXES];
    const int count = plan_passes(w, passes);
    CVP_ASSUME(count > 0);
    const cvp_loop along = *passes[0].tiles;
    const ptrdiff_t stack_step = w->sink ? along.src : along.dst,
                    space_step = w->sink ? along.dst : along.src;
    if (w->sink)
        for (int i = 0; i + 1 < count; i++) {
            passes[i].tiles->src = w->stack->tiles.stride[2];
            passes[i + 1].tiles->dst = w->stack->tiles.stride[2];
        }
    const int64_t batch = count > 1 ? w->batch : tiles;
    int64_t steps = 0;
    for (const pass *p = passes; p < passes + count; p++)
        steps += count_steps(&p->transform);
    w->pace = (int)(stack_step * (ptrdiff_t)sizeof(float)) / (int)steps;
    for (int64_t block = 0; block < cvp_blocks(w->space->channels); block++)
        for (int64_t tile = 0; tile < tiles; tile += batch) {
            const int64_t n = cvp_min(batch, tiles - tile);
            const ptrdiff_t at = in_space + block * w->space->block_stride + tile * space_step;
            float *stacked = cvp_floats(&w->stack->tiles) + in_stack +
                             block * w->stack->tiles.block_stride + tile * stack_step;
            w->upcoming = (const char *)(stacked + n * stack_step);
            if (!w->sink) {
                for (int i = 0; i < count; i++)
                    run_pass(w, &passes[i], i ? stacked : cvp_floats(w->space) + at, stacked, n);
                continue;
            }
            passes[0].transform.sink = cvp_sink_at(w->sink, block * CVP_BLOCK, at);
            for (int i = count - 1; i >= 0; i--)
                run_pass(w, &passes[i], i == count - 1 ? stacked : w->work, i ? w->work : nullptr,
                         n);
        }
}

/** Visits the tiles of axis `a` and of those after it. Dilation interleaves several series. */
static void walk(walker *w, int a, ptrdiff_t in_space, ptrdiff_t in_stack, int64_t outer_tile) {
    placement *p = &w->axis[a];
    const cvp_tiling *tiling = &w->nest->tiling[a];
    const int64_t tiles = w->stack->tiles.size[a], size = w->space->size[a];
    const int64_t interleave = tiling->lattice.outputs, advance = tiling->outputs * p->step;
    for (int64_t series = 0; series < cvp_min(interleave, tiles); series++) {
        int64_t first = p->start + series * p->stride;
        for (int64_t tile = series, n = 1; tile < tiles;
             tile += n * interleave, first += n * advance) {
            p->inside = cvp_inside(first, p->step, p->length, size);
            const ptrdiff_t spatial = in_space + first * w->space->stride[a],
                            stacked = in_stack + tile * w->stack->tiles.stride[a];
            if (a + 1 < CVP_AXES) {
                walk(w, a + 1, spatial, stacked, outer_tile * tiles + tile);
                continue;
            }
            n = cvp_length(p->inside) < p->length
                    ? 1
                    : cvp_min(cvp_ceil_div(tiles - tile, interleave),
                              cvp_ceil_div(size - first - (p->length - 1) * p->step, advance));
            const bool *wanted =
                w->stack->wanted ? w->stack->wanted + outer_tile * tiles + tile : nullptr;
            for (int64_t i = 1; wanted && i < n; i++)
                if (wanted[i * interleave] != *wanted)
                    n = i;
            if (!wanted || *wanted)
                transform_row(w, spatial, stacked, n);
        }
    }
}

void cvp_transform_inputs(const cvp_job *job, const cvp_nest *nest, const cvp_view *source,
                          const int64_t start[CVP_AXES], const cvp_stack *stack) {
    walker w = {job->problem->kernels->transform_inputs,
                nest,
                source,
                stack,
                .batch = batch_tiles(job->problem->machine, nest),
                cvp_is_exact(job->problem)};
    for (int64_t pieces = 0; pieces < nest->pieces; pieces++) {
        ptrdiff_t in_stack = 0;
        for (int a = 0, rest = (int)pieces; a < CVP_AXES; a++) {
            const cvp_tiling *t = &nest->tiling[a];
            const int piece = rest % t->pieces, length = t->points - (piece >= t->full_pieces);
            const int64_t stride = t->points > 1 ? job->axis[a].stride : 1;
            rest /= t->pieces;
            in_stack += piece * stack->piece_stride[a];
            w.axis[a] = (placement){start[a] + t->first_tap[piece] * job->axis[a].dilation, stride,
                                    length, stride * t->lattice.outputs, .positions = length};
        }
        walk(&w, 0, 0, in_stack, 0);
    }
}

void cvp_transform_outputs(const cvp_job *job, const cvp_nest *nest, const cvp_stack *stack,
                           const cvp_view *target, const cvp_sink *sink, float *work) {
    walker w = {job->problem->kernels->transform_outputs,
                nest,
                target,
                stack,
                batch_tiles(job->problem->machine, nest),
                cvp_is_exact(job->problem),
                .inverse = 1,
                .sink = sink};
    w.work = work;
    const uint32_t inverse_of_three = 0xaaaaaaab;
    int64_t factor = w.exact ? cvp_winograd_sum_factor(nest->recipe) : 1;
    for (; factor % 3 == 0; factor /= 3)
        w.inverse *= inverse_of_three;
    for (; factor > 1; factor /= 2)
        w.shift++;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_tiling *t = &nest->tiling[a];
        w.axis[a] = (placement){0, 1, t->outputs, t->lattice.outputs, .positions = t->points};
    }
    walk(&w, 0, 0, 0, 0);
}
