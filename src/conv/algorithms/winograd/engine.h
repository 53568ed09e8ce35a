/* The three steps on a chunk of tiles, each over any part of it: read, multiply, write. */
#ifndef CVP_CONV_WINOGRAD_ENGINE_H
#define CVP_CONV_WINOGRAD_ENGINE_H

#include "conv/algorithms/winograd/winograd.h"

typedef struct cvp_engine {
    const cvp_job *job;
    cvp_nest nest;
    /** Of a sum at one position. */
    int64_t pass_terms;
    /** As in cvp_guard. */
    bool distrusts;
    /** Channels in an input plane, and planes in a piece. */
    int64_t lanes, planes;
    const float *scales;

    cvp_chunk chunk;
    cvp_stack in, out;
    /** For each image, the largest scaled magnitude in each input pixel. */
    float *peaks;
    /** The tiles to multiply, in both stacks. */
    ptrdiff_t *src_rows, *dst_rows;
} cvp_engine;

/** What one worker needs besides. */
typedef struct cvp_engine_scratch {
    float *staged, *sums, *work;
    cvp_run *runs, *piece_runs;
    /** For a scaled product: room for some tiles' operands at one position, and their list. */
    void *operands;
    int64_t operand_rows;
    ptrdiff_t operand_pitch, *operand_starts;
    cvp_run *narrow_runs;
    /** For repairs. */
    ptrdiff_t *src_rows, *dst_rows;
} cvp_engine_scratch;

/* chunk.c */

/** Fills in all that does not depend on the chunk. */
void cvp_start_engine(cvp_engine *e, const cvp_job *job);

cvp_chunk cvp_make_chunk(const cvp_problem *problem, const cvp_nest *nest, const cvp_box *box);

/** Lays out the stacks of `e->chunk`. With `in_order`, positions are multiplied one after another.
 */
void cvp_take_stacks(cvp_engine *e, cvp_arena *arena, const cvp_problem *problem, int64_t channels,
                     bool in_order);

/** For reading and writing `chunk`, or a part of that size, with `channels` output channels. */
cvp_engine_scratch cvp_take_engine_scratch(cvp_arena *arena, const cvp_problem *problem,
                                           const cvp_nest *nest, const cvp_chunk *chunk,
                                           int64_t channels);

/** For one image of `job`, whose tiles are `chunk`. */
static inline cvp_guard cvp_make_guard(const cvp_engine *e, const cvp_job *job,
                                       const cvp_chunk *chunk, const cvp_engine_scratch *s,
                                       float *peaks, bool *wanted) {
    return (cvp_guard){job,         &e->nest,    chunk,   peaks,     e->scales,   wanted,
                       s->src_rows, s->dst_rows, s->runs, s->staged, e->distrusts};
}

/** The stack from one plane of one image on. */
static inline cvp_stack cvp_stack_from(const cvp_stack *stack, int64_t image, int64_t plane) {
    cvp_stack rest = *stack;
    rest.tiles.offset += image * stack->tiles.image_stride + plane * stack->tiles.block_stride;
    return rest;
}

/* read.c */

/** Some planes of one image, and on each axis some of the input stack's tiles, in whole units. */
typedef struct cvp_reading {
    int64_t image;
    cvp_range planes, tiles[CVP_AXES];
    /** The image's peaks, of which it sets its own share; or NULL. */
    float *peaks;
    bool transforms;
    /** As in cvp_stack, where all tiles are read; or NULL. */
    const bool *wanted;
} cvp_reading;

void cvp_read_inputs(const cvp_engine *e, const cvp_reading *reading, float *staged);

/* multiply.c */

/** Lists the rows of the `wanted` tiles, or of all if that is NULL, and gives their number. */
int64_t cvp_list_tiles(const cvp_engine *e, const bool *wanted);

/** `prefetch_list` may be NULL. */
void cvp_multiply_positions(const cvp_engine *e, const cvp_engine_scratch *scratch,
                            cvp_range positions, cvp_range channels, cvp_range rows,
                            uintptr_t *prefetch_list);

/* write.c */

/** Writes one image of the guard's job, whose first tile and channel start `stack`. */
void cvp_write_outputs(const cvp_guard *guard, bool flawed, int64_t image, cvp_stack stack,
                       const cvp_engine_scratch *scratch);

#endif
