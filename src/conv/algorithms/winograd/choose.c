/* Choosing a tile for each axis, and the chunk of tiles that one task takes. */
#include "conv/algorithms/cost.h"
#include "conv/algorithms/winograd/winograd.h"

enum { MOST_OPTIONS = 16 };

/** One way to treat one axis. */
typedef struct option {
    cvp_tiling tiling;
    /** Over the whole axis. */
    double tiles, products;
    double gain;
} option;

/* Unlike fmin and fmax, these need no call. */
static double smaller(double a, double b) { return a < b ? a : b; }
static double larger(double a, double b) { return a > b ? a : b; }

static bool dominates(const option *a, const option *b) {
    return a->products <= b->products && a->gain <= b->gain &&
           cvp_products(&a->tiling) <= cvp_products(&b->tiling);
}

/** Lists the options for an axis, but none that another beats in work, weights and error alike. */
static int list_options(const cvp_problem *problem, bool planar, int a,
                        option options[MOST_OPTIONS]) {
    const cvp_axis *axis = &problem->axis[a];
    const int forced = problem->forced_tile[a];
    int count = 0;
    if (forced <= 1)
        options[count++] = (option){CVP_DIRECT_TILING, (double)axis->out,
                                    (double)axis->out * (double)axis->taps, 1};
    if (forced == 1 || problem->uneven[a] || (planar && a == 2) || axis->dilation > 1 << 12)
        return count;
    const int first = count,
              most_points = cvp_is_exact(problem) ? CVP_MAX_EXACT_POINTS : CVP_MAX_POINTS;
    for (int taps = (int)cvp_min(axis->taps, CVP_MAX_POINTS - 1); taps >= 2; taps--) {
        option o;
        if (!cvp_make_tiling(axis, 2, taps, &o.tiling))
            continue;
        for (cvp_tiling *t = &o.tiling; t->points <= most_points; t->points++, t->outputs++) {
            o.tiles = (double)cvp_tile_count(t, axis->out);
            o.products = o.tiles * cvp_products(t);
            o.gain = cvp_error_gain(t);
            bool useful = (!forced || t->outputs == forced) && count < MOST_OPTIONS;
            for (int i = first; i < count && useful; i++)
                useful = !dominates(&options[i], &o);
            if (useful)
                options[count++] = o;
        }
    }
    return count;
}

static void nest_units(const cvp_nest *nest, int64_t unit[CVP_AXES]) {
    for (int a = 0; a < CVP_AXES; a++)
        unit[a] = cvp_tiling_unit(&nest->tiling[a]);
}

/** The rows for a product. The further away its weights are, the more rows must share them. */
static int64_t wanted_tiles(const cvp_machine *m, double weight_bytes, double positions) {
    const int64_t tiles = weight_bytes < (double)m->far_weight_bytes       ? m->near_chunk_tiles
                          : weight_bytes < (double)m->distant_weight_bytes ? m->far_chunk_tiles
                                                                           : m->distant_chunk_tiles;
    return positions <= CVP_MAX_POINTS ? 2 * tiles : tiles;
}

cvp_box cvp_fit_tiles(const cvp_problem *problem, const cvp_nest *nest, int64_t tiles) {
    int64_t unit[CVP_AXES], pixels = tiles;
    nest_units(nest, unit);
    /* Count in units, so that partial tiles at the edges count in full. */
    cvp_problem padded = *problem;
    for (int a = 0; a < CVP_AXES; a++) {
        padded.axis[a].out = cvp_round_up(problem->axis[a].out, unit[a]);
        pixels *= nest->tiling[a].outputs;
    }
    return cvp_fit_box(&padded, unit, pixels, INT64_MAX / 2);
}

static cvp_box choose_box(const cvp_problem *problem, const cvp_nest *nest) {
    const cvp_machine *m = problem->machine;
    for (int64_t tiles =
             wanted_tiles(m, (double)cvp_transformed_bytes(problem, nest), (double)nest->positions);
         ; tiles = tiles * 2 / 3) {
        const cvp_box box = cvp_fit_tiles(problem, nest, tiles);
        if (tiles == 0 || cvp_winograd_scratch_bytes(problem, nest, &box) <= m->scratch_bytes)
            return box;
    }
}

/** About the chunk that choose_box makes of `wanted` tiles, and how often that reads each input. */
typedef struct chunk_shape {
    double tiles, halo[CVP_AXES];
} chunk_shape;

static chunk_shape shape_chunk(const cvp_problem *problem, const option *const choice[CVP_AXES],
                               double wanted) {
    chunk_shape chunk = {.tiles = 1};
    for (int a = CVP_AXES - 1; a >= 0; a--) {
        const cvp_axis *axis = &problem->axis[a];
        const cvp_tiling *t = &choice[a]->tiling;
        const int64_t all = (int64_t)choice[a]->tiles, unit = t->lattice.outputs;
        const int64_t most = cvp_max((int64_t)(wanted / chunk.tiles / (double)unit), 1) * unit;
        const double parts = most >= all ? 1 : (double)cvp_ceil_div(all, most);
        const double overlap = (double)cvp_max(cvp_span(axis, 1) - axis->stride, 0);
        chunk.tiles *= (double)all / parts;
        chunk.halo[a] = 1 + parts * overlap / (double)(axis->out * axis->stride);
    }
    if (wanted >= 2 * chunk.tiles)
        chunk.tiles *= (double)cvp_clamp(problem->batch, 1, (int64_t)(wanted / chunk.tiles));
    return chunk;
}

/** The cycles for one image with these options, in sums of `depth` terms. */
static double estimate(const cvp_problem *problem, const cvp_recipe *recipe,
                       const option *const choice[CVP_AXES], double depth) {
    const cvp_machine *m = problem->machine;
    const bool planar = recipe->planar;
    const double fma = cvp_fma_cycles(problem);
    const double in_planes = (double)cvp_staged_channels(problem, planar) / CVP_BLOCK;
    const double out_planes = (double)cvp_blocks(problem->out_channels);
    double inputs = in_planes,
           stacked_in = planar ? in_planes
                               : (double)cvp_ceil_div(problem->in_channels,
                                                      cvp_plane_channels(problem, false)),
           terms = (double)cvp_depth_of(problem, recipe, problem->in_channels, 1);
    const double pixel_terms = terms;
    double tiles = 1, positions = 1, pieces = 1, passes = 0, per_block = 0;
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_tiling *t = &choice[a]->tiling;
        const double spanned = (double)(problem->axis[a].out * problem->axis[a].stride);
        inputs *= spanned;
        stacked_in *= t->points > 1 ? choice[a]->products : spanned;
        terms *= t->points > 1 ? cvp_products(t) : (double)problem->axis[a].taps;
        tiles *= choice[a]->tiles;
        positions *= t->points;
        pieces *= t->pieces;
        passes += t->points > 1;
        per_block +=
            t->points > 1 ? m->winograd_pass + m->winograd_point_fmas * fma * t->points : 0;
    }
    const double stacked_out = out_planes * tiles * positions,
                 weight_bytes = terms * (double)cvp_product_bytes(problem, 1);
    const double most_tiles =
        0.8 * (double)m->scratch_bytes * tiles / (larger(stacked_in, stacked_out) * CVP_CACHE_LINE);
    const chunk_shape chunk = shape_chunk(
        problem, choice, smaller((double)wanted_tiles(m, weight_bytes, positions), most_tiles));
    for (int a = 0; a < CVP_AXES; a++) {
        inputs *= chunk.halo[a];
        stacked_in *= choice[a]->tiling.points > 1 ? 1 : chunk.halo[a];
    }

    /* A stack that outgrows L2, and then L3, costs more than the passes over it. */
    const double rows = chunk.tiles, chunks = tiles / rows;
    const double stack_bytes = larger(stacked_in, stacked_out) * CVP_CACHE_LINE / chunks;
    per_block += m->winograd_l2_miss *
                     smaller(stack_bytes / (m->l2_stack_multiple * (double)m->l2_bytes), 1) +
                 m->winograd_l3_miss * cvp_memory_share(m, stack_bytes + weight_bytes);

    const double guarded = !cvp_is_exact(problem);
    const double reading =
        inputs *
        (guarded ? m->winograd_read_factor * (cvp_transfer_cycles(problem, &problem->src, planar) +
                                              m->winograd_guard_fmas * fma)
                 : m->winograd_exact_read_factor *
                       cvp_staging_cycles(problem, recipe, &problem->src) / in_planes);
    if (choice[2]->tiling.points > 1)
        per_block *= problem->axis[2].dilation > m->near_dilation ? m->winograd_dilated_width_factor
                                                                  : m->winograd_width_factor;
    per_block *= planar ? m->winograd_planar_factor : 1;
    const double peaking = guarded * inputs / in_planes / CVP_BLOCK *
                           (double)problem->axis[2].taps * m->winograd_peak_tap;
    const double transforming = (stacked_in + m->winograd_output_factor * stacked_out) * per_block;
    const double piecing =
        pieces > 1 ? tiles * pieces * in_planes * m->winograd_piece * passes * passes : 0;
    const double multiplying =
        chunks * cvp_product_cycles(m, problem->gemm, problem->out_channels, rows, terms, depth);
    const double narrowing =
        cvp_narrows_stack(problem)
            ? tiles * terms / pixel_terms *
                  cvp_staging_cycles(problem, recipe, &(cvp_view){.lane_stride = 1})
            : 0;
    const double writing = cvp_output_pixels(problem) *
                           (out_planes * cvp_transfer_cycles(problem, &problem->dst, false) +
                            guarded * m->winograd_check);
    return chunks * m->winograd_job + (reading + writing) * cvp_short_row_factor(problem) +
           peaking + transforming + piecing + narrowing + multiplying +
           weight_bytes * problem->weight_price;
}

static void make_recipe(const cvp_problem *problem, const option *const choice[CVP_AXES],
                        cvp_recipe *recipe) {
    double tiles = (double)problem->batch;
    for (int a = 0; a < CVP_AXES; a++) {
        recipe->outputs[a] = choice[a]->tiling.outputs;
        recipe->taps[a] = choice[a]->tiling.taps;
        tiles *= choice[a]->tiles;
    }
    recipe->panel = cvp_choose_panel(problem->gemm, tiles);
}

static bool fits(const cvp_problem *problem, const cvp_recipe *recipe) {
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    cvp_box least = {.images = 1};
    nest_units(&nest, least.out);
    /* The first test keeps the second from overflowing. */
    return cvp_can_stage(problem, least.out, cvp_blocks(problem->in_channels)) &&
           cvp_winograd_scratch_bytes(problem, &nest, &least) <= problem->machine->scratch_bytes;
}

double cvp_winograd_choose(const cvp_problem *problem, cvp_recipe *recipe) {
    /* Transformed values are too fine for bfloat16 and too large for bytes. Integers in float32
     * would not stay exact. */
    const cvp_type operands = problem->gemm->operands;
    if (operands != CVP_I16 && (operands != CVP_F32 || problem->largest_input > 0))
        return INFINITY;
    cvp_recipe tried = {.planar = cvp_prefers_planes(problem) && problem->forced_tile[2] <= 1};
    option options[CVP_AXES][MOST_OPTIONS];
    int count[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        count[a] = list_options(problem, tried.planar, a, options[a]);
    const double per_product = (double)problem->in_channels * (double)problem->out_channels /
                               CVP_BLOCK * problem->gemm->block_cycles;
    double least = INFINITY;
    for (int d = count[0] - 1; d >= 0; d--)
        for (int h = count[1] - 1; h >= 0; h--)
            for (int w = count[2] - 1; w >= 0; w--) {
                const option *const choice[CVP_AXES] = {&options[0][d], &options[1][h],
                                                        &options[2][w]};
                const cvp_tiling *const tiling[CVP_AXES] = {&choice[0]->tiling, &choice[1]->tiling,
                                                            &choice[2]->tiling};
                if (choice[0]->products * choice[1]->products * choice[2]->products * per_product >=
                        least ||
                    tiling[0]->points * tiling[1]->points * tiling[2]->points == 1)
                    continue;
                const int pass = cvp_accurate_pass(problem, tiling);
                if (!pass)
                    continue;
                tried.run_channels =
                    cvp_is_narrow(problem->gemm) ? cvp_choose_run(problem, pass) : 0;
                const double depth = fmin(cvp_position_depth(problem, tiling), pass);
                const double cycles =
                    estimate(problem, &tried, choice, cvp_unbroken_terms(problem, &tried, depth));
                if (cycles >= least)
                    continue;
                make_recipe(problem, choice, &tried);
                if (fits(problem, &tried)) {
                    least = cycles;
                    *recipe = tried;
                }
            }
    return least;
}

void cvp_winograd_schedule(const cvp_problem *problem, const cvp_recipe *recipe, cvp_grid *grid) {
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    int64_t unit[CVP_AXES];
    nest_units(&nest, unit);
    cvp_cut_panels(problem, recipe, choose_box(problem, &nest), unit, problem->out_channels, grid);
    double expansion = 1;
    for (int a = 0; a < CVP_AXES; a++)
        if (nest.tiling[a].points > 1)
            expansion *= cvp_products(&nest.tiling[a]) /
                         (double)(nest.tiling[a].outputs * problem->axis[a].stride);
    const cvp_machine *m = problem->machine;
    grid->repeats.task = m->winograd_job;
    grid->repeats.weights =
        cvp_weight_cycles(problem, (double)cvp_transformed_bytes(problem, &nest));
    grid->repeats.inputs *= 1 + expansion * m->winograd_input_factor;
    grid->scratch_bytes = cvp_winograd_box_bytes(problem, recipe, grid->split);
}

int64_t cvp_winograd_box_bytes(const cvp_problem *problem, const cvp_recipe *recipe,
                               const cvp_split split[CVP_GRID_AXES]) {
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    cvp_box box = {.images = cvp_max(cvp_split_longest(&split[CVP_GRID_IMAGE]), 1)};
    for (int a = 0; a < CVP_AXES; a++)
        box.out[a] = cvp_round_up(cvp_split_longest(&split[CVP_GRID_SPACE + a]),
                                  split[CVP_GRID_SPACE + a].unit);
    return cvp_winograd_scratch_bytes(problem, &nest, &box);
}
