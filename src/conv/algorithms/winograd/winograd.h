/*
 * Winograd convolution with a tile chosen per axis. A task transforms a chunk of tiles, multiplies
 * them with the weights of each position, over channels and over the taps of any axes that stay
 * direct, and transforms the products back.
 */
#ifndef CVP_CONV_WINOGRAD_H
#define CVP_CONV_WINOGRAD_H

#include "conv/algorithms/dense.h"

enum { CVP_MAX_PIECES = 8 };

/**
 * F(outputs, taps) on one axis. A long or strided filter is cut into pieces, whose products add up
 * like further channels. The first `full_pieces` have `taps` taps. The rest have one fewer, so
 * they need no product at infinity. A direct axis has one output, one point and one piece.
 */
typedef struct cvp_tiling {
    int outputs, taps, points;
    int pieces, full_pieces, first_tap[CVP_MAX_PIECES];
    cvp_lattice lattice;
} cvp_tiling;

static const cvp_tiling CVP_DIRECT_TILING = {1, 1, 1, 1, 1, {0}, {1, 1, 1}};

/** The tilings of all axes. Positions and pieces count through the width fastest. */
typedef struct cvp_nest {
    cvp_tiling tiling[CVP_AXES];
    /** The problem's axes, with a single tap and no stride on the transformed ones. */
    cvp_axis inner[CVP_AXES];
    /** Of all axes together. */
    int64_t pieces, positions;
    bool planar;
    const cvp_recipe *recipe;
} cvp_nest;

/** False if the axis's taps cannot be cut into such pieces. */
bool cvp_make_tiling(const cvp_axis *axis, int outputs, int taps, cvp_tiling *tiling);

cvp_nest cvp_make_nest(const cvp_axis axis[CVP_AXES], const cvp_recipe *recipe);

static inline int cvp_pieces_at(const cvp_tiling *tiling, int position) {
    return position == tiling->points - 1 ? tiling->full_pieces : tiling->pieces;
}

/** The products for one tile. */
static inline int cvp_products(const cvp_tiling *tiling) {
    return (tiling->points - 1) * tiling->pieces + tiling->full_pieces;
}

/** With dilation, neighbouring outputs belong to different tiles, which together fill a unit. */
static inline int64_t cvp_tiling_unit(const cvp_tiling *tiling) {
    return tiling->outputs * tiling->lattice.outputs;
}

static inline int64_t cvp_tile_count(const cvp_tiling *tiling, int64_t outputs) {
    const int64_t unit = cvp_tiling_unit(tiling);
    return outputs / unit * tiling->lattice.outputs +
           cvp_min(outputs % unit, tiling->lattice.outputs);
}

/** The first output of tile `tile`. */
static inline int64_t cvp_tile_start(const cvp_tiling *tiling, int64_t tile) {
    return tile / tiling->lattice.outputs * cvp_tiling_unit(tiling) +
           tile % tiling->lattice.outputs;
}

/** A box of outputs, grown to whole tiles. On a direct axis a tile is one output. */
typedef struct cvp_chunk {
    int64_t images, tiles[CVP_AXES], out[CVP_AXES], in[CVP_AXES];
} cvp_chunk;

/** Whether the transforms are exact. There is then nothing to guard or to repair. */
static inline bool cvp_is_exact(const cvp_problem *problem) {
    return cvp_sum_type(problem->gemm) == CVP_I32;
}

/** The channels in one plane of the input stack. Exact inputs are int16, and fill the same bytes.
 */
static inline int64_t cvp_plane_channels(const cvp_problem *problem, bool planar) {
    return planar ? 1 : cvp_is_exact(problem) ? 2 * CVP_BLOCK : CVP_BLOCK;
}

/** Whether each position's transformed floats are made narrow before they are multiplied. */
static inline bool cvp_narrows_stack(const cvp_problem *problem) { return problem->gemm->scaled; }

/* accuracy.c */

/** By how much exact transforms enlarge the outputs. */
int64_t cvp_winograd_sum_factor(const cvp_recipe *recipe);

/** How much a tiling enlarges rounding errors: the RMS over its outputs. */
double cvp_error_gain(const cvp_tiling *tiling);

/** The terms of one sum at one position, at most. */
double cvp_position_depth(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]);

/**
 * The terms after which sums must restart to meet the error bounds, or in a scaled product the
 * channels after which they need a new scale; 0 if nothing helps. Exact transforms need only
 * fit their integers.
 */
int cvp_accurate_pass(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]);

/* choose.c */
double cvp_winograd_choose(const cvp_problem *problem, cvp_recipe *recipe);

/** The box of at most `tiles` tiles, in whole units, with the longest rows. */
cvp_box cvp_fit_tiles(const cvp_problem *problem, const cvp_nest *nest, int64_t tiles);
int64_t cvp_winograd_box_bytes(const cvp_problem *problem, const cvp_recipe *recipe,
                               const cvp_split split[CVP_GRID_AXES]);
void cvp_winograd_schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid);

/* weights.c: those of each position, then the direct ones for repairs, then the channels' scales.
 */
int64_t cvp_transformed_bytes(const cvp_problem *problem, const cvp_nest *nest);
int64_t cvp_winograd_packed_bytes(const cvp_problem *problem, const cvp_recipe *recipe);
void cvp_winograd_pack(const cvp_problem *problem, const cvp_recipe *recipe,
                       const cvp_filter *filter, int64_t block, void *packed, float *scratch);

/** The input channels in one product of the direct weights: a pass of them, in whole blocks. */
static inline int64_t cvp_repair_channels(const cvp_axis axis[CVP_AXES]) {
    return cvp_max(CVP_SINGLE_PASS_TERMS / CVP_BLOCK / cvp_tap_count(axis), 1) * CVP_BLOCK;
}

/** For each input channel, in proportion to its weights: what its magnitudes count for, from 1 up.
 */
const float *cvp_channel_scales(const cvp_job *job);

/* engine.c */
int64_t cvp_winograd_scratch_bytes(const cvp_problem *problem, const cvp_nest *nest,
                                   const cvp_box *box);
void cvp_winograd_run(const cvp_job *job, void *scratch);

/* team.c */
extern const cvp_teamwork cvp_winograd_teamwork;

/* transforms.c */

/**
 * Transformed tiles, as a view whose pixels are tiles and whose blocks are planes. On a direct axis
 * each input or output is a tile of its own.
 */
typedef struct cvp_stack {
    cvp_view tiles;
    ptrdiff_t position_stride[CVP_AXES];
    /** From one piece's planes to the next one's. */
    ptrdiff_t piece_stride[CVP_AXES];
    /** For each tile, whether it is to be transformed; or NULL for all. */
    const bool *wanted;
} cvp_stack;

/** A tile's positions and a spare one. An odd number keeps tiles out of each other's cache sets. */
static inline int64_t cvp_tile_slots(const cvp_nest *nest) { return (nest->positions + 1) | 1; }

/** The floats that cvp_transform_outputs needs as `work`. */
int64_t cvp_transform_work_floats(const cvp_machine *machine, const cvp_nest *nest);

/** Transforms each block of `source`, which is zero beyond its size. Tiles begin at `start`. */
void cvp_transform_inputs(const cvp_job *job, const cvp_nest *nest, const cvp_view *source,
                          const int64_t start[CVP_AXES], const cvp_stack *stack);

/** Transforms back into each block of `target`, through `sink`, which points at its start. */
void cvp_transform_outputs(const cvp_job *job, const cvp_nest *nest, const cvp_stack *stack,
                           const cvp_view *target, const cvp_sink *sink, float *work);

/* locality.c */

/** Decides which outputs of one image of a job can be trusted, and computes the others directly. */
typedef struct cvp_guard {
    const cvp_job *job;
    const cvp_nest *nest;
    const cvp_chunk *chunk;
    /** The largest scaled magnitude in each input pixel; cvp_inspect makes it that of each window.
     */
    float *peaks;
    const float *scales;
    /** For each tile: whether it has enough good outputs to be worth transforming. */
    bool *wanted;
    ptrdiff_t *src_rows, *dst_rows;
    cvp_run *runs;
    void *staged;
    /** Whether no output can be trusted: a resize left a map far smaller than the tile. */
    bool distrusts;
} cvp_guard;

/** A guess from a few inputs, which affects the order of the work but no result. */
bool cvp_expects_contrast(const cvp_guard *guard, int64_t image);

/** False, with all tiles wanted, if no output can be spoiled by a value outside its window. */
bool cvp_inspect(const cvp_guard *guard);

/** Then replaces each output in `sums` that may be. The choice depends on its own tile alone. */
void cvp_repair(const cvp_guard *guard, int64_t image, const cvp_view *sums);

#endif
