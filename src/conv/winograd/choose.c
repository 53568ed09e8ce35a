/* Choosing a tile for each axis, and the chunk of tiles that one task takes. */
#include "conv/cost.h"
#include "conv/winograd/winograd.h"

enum { MOST_SCRATCH_BYTES = 15 << 20, MOST_OPTIONS = 16 };

/** One way to treat one axis. */
typedef struct option {
    cvp_tiling tiling;
    /** Over the whole axis. */
    double tiles, products;
    double gain;
} option;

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
    const int first = count;
    for (int taps = (int)cvp_min(axis->taps, CVP_MAX_POINTS - 1); taps >= 2; taps--) {
        option o;
        if (!cvp_make_tiling(axis, 2, taps, &o.tiling))
            continue;
        for (cvp_tiling *t = &o.tiling; t->points <= CVP_MAX_POINTS; t->points++, t->outputs++) {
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
static int64_t wanted_tiles(double weight_bytes, double positions) {
    const int64_t tiles = weight_bytes < 1e6 ? 32 : weight_bytes < 12e6 ? 56 : 112;
    return positions <= CVP_MAX_POINTS ? 2 * tiles : tiles;
}

static cvp_box choose_box(const cvp_problem *problem, const cvp_recipe *recipe,
                          const cvp_nest *nest) {
    int64_t unit[CVP_AXES];
    nest_units(nest, unit);
    /* Count in units, so that partial tiles at the edges count in full. */
    cvp_problem padded = *problem;
    for (int a = 0; a < CVP_AXES; a++)
        padded.axis[a].out = cvp_round_up(problem->axis[a].out, unit[a]);
    int64_t pixels = wanted_tiles((double)cvp_transformed_floats(problem, nest) * sizeof(float),
                                  (double)nest->positions);
    for (int a = 0; a < CVP_AXES; a++)
        pixels *= nest->tiling[a].outputs;
    for (;; pixels = pixels * 2 / 3) {
        const cvp_box box = cvp_fit_box(&padded, unit, pixels, INT64_MAX / 2);
        if (pixels == 0 ||
            cvp_winograd_scratch_bytes(problem, recipe, nest, &box) <= MOST_SCRATCH_BYTES)
            return box;
    }
}

/** The cycles for one image with these options, in sums of `depth` terms. */
static double estimate(const cvp_problem *problem, bool planar,
                       const option *const choice[CVP_AXES], double depth) {
    const double fma = cvp_fma_cycles(problem);
    const double in_planes = (double)cvp_staged_channels(problem, planar) / CVP_BLOCK;
    const double out_planes = (double)cvp_blocks(problem->out_channels);
    double inputs = in_planes, stacked_in = in_planes, terms = (double)problem->in_channels;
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
        per_block += t->points > 1 ? 1 + fma * t->points / 4 : 0;
    }
    const double stacked_out = out_planes * tiles * positions,
                 weight_bytes = terms * out_planes * CVP_CACHE_LINE;
    const double tile_bytes = fmax(stacked_in, stacked_out) / tiles * CVP_CACHE_LINE;
    const double wanted =
        fmin((double)wanted_tiles(weight_bytes, positions), 0.8 * MOST_SCRATCH_BYTES / tile_bytes);
    const double all_tiles = tiles * (double)cvp_max(problem->batch, 1);
    const double rows = all_tiles <= wanted ? all_tiles : fmax(0.85 * wanted, 1);

    /* A stack that outgrows L2, and then L3, costs more than the passes over it. */
    const double stack_bytes = rows * tile_bytes, l2_bytes = 1.7e6;
    per_block +=
        5.5 * fmin(stack_bytes / l2_bytes, 1) + 18 * cvp_memory_share(stack_bytes + weight_bytes);
    const double halo = 1.4, checking = 2 * fma, per_call = pieces > 1 ? 14 * passes * passes : 0;
    const double transfers =
        inputs * halo * (cvp_transfer_cycles(problem, &problem->src, planar) + checking) +
        cvp_output_pixels(problem) *
            (out_planes * cvp_transfer_cycles(problem, &problem->dst, false) + 3);
    const double product = cvp_product_cycles(problem, rows, terms, depth);
    return transfers + (stacked_in + 1.3 * stacked_out) * per_block +
           tiles * pieces * in_planes * per_call + tiles / rows * (6 * CVP_JOB_CYCLES + product);
}

static void make_recipe(const cvp_problem *problem, const option *const choice[CVP_AXES],
                        cvp_recipe *recipe) {
    double tiles = (double)problem->batch;
    for (int a = 0; a < CVP_AXES; a++) {
        recipe->outputs[a] = choice[a]->tiling.outputs;
        recipe->taps[a] = choice[a]->tiling.taps;
        tiles *= choice[a]->tiles;
    }
    recipe->panel = cvp_choose_panel(problem->kernels, tiles);
}

static bool fits(const cvp_problem *problem, const cvp_recipe *recipe) {
    const cvp_nest nest = cvp_make_nest(problem->axis, recipe);
    cvp_box least = {.images = 1};
    nest_units(&nest, least.out);
    /* The first test keeps the second from overflowing. */
    return cvp_can_stage(problem, least.out, cvp_blocks(problem->in_channels)) &&
           cvp_winograd_scratch_bytes(problem, recipe, &nest, &least) <= MOST_SCRATCH_BYTES;
}

double cvp_winograd_choose(const cvp_problem *problem, cvp_recipe *recipe) {
    cvp_recipe tried = {.planar = cvp_prefers_planes(problem) && problem->forced_tile[2] <= 1};
    option options[CVP_AXES][MOST_OPTIONS];
    int count[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        count[a] = list_options(problem, tried.planar, a, options[a]);
    const double per_product = (double)problem->in_channels *
                               (double)cvp_blocks(problem->out_channels) * cvp_fma_cycles(problem);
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
                const int slice = cvp_accurate_slice(problem, tiling);
                const double cycles =
                    slice ? estimate(problem, tried.planar, choice,
                                     fmin(cvp_position_depth(problem, tiling), slice))
                          : INFINITY;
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
    const cvp_box box = cvp_cut_grid(problem, false, choose_box(problem, recipe, &nest), unit,
                                     problem->out_channels, recipe->panel, grid);
    /* Sharing out channels repeats the input transforms; sharing out tiles repeats the weights. */
    grid->prefers_channels =
        problem->out_channels >= 128 &&
        (double)cvp_box_pixels(&box) >= cvp_output_pixels(problem) * (double)problem->batch;
    cvp_box whole_tiles = box;
    for (int a = 0; a < CVP_AXES; a++)
        whole_tiles.out[a] = cvp_round_up(box.out[a], unit[a]);
    grid->scratch_bytes = (size_t)cvp_winograd_scratch_bytes(problem, recipe, &nest, &whole_tiles);
}
