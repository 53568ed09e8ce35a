/* The model of rounding errors, which decides the tiles on offer and the length of their sums. */
#include "conv/algorithms/winograd/winograd.h"

double cvp_error_gain(const cvp_tiling *tiling) {
    static const double gain[][2] = {{1.07, 1.07}, {1.29, 1.29}, {1.62, 1.68},
                                     {2.19, 2.32}, {3.11, 3.36}, {4.54, 4.98}};
    return gain[tiling->points - CVP_MIN_POINTS][tiling->outputs == 2 || tiling->taps == 2];
}

/** How far the worst output of F(m, r), at an end of the tile, exceeds its gain. */
static double worst_to_rms(const cvp_tiling *tiling) {
    static const double excess[CVP_MAX_POINTS] = {1, 1, 1.04, 1.17, 1.31, 1.45, 1.51, 1.63};
    return excess[tiling->outputs];
}

/** The longest pass whose relative L2 error stays safely below 5e-6, or 0 if none does. */
static int longest_pass(double gain, double depth) {
    const double per_term = 1.7e-8, bound = 3.9e-6, transforms = 12;
    const double terms_allowed = bound * bound / (gain * gain * per_term * per_term) - transforms;
    for (int pass = CVP_PASS_TERMS; pass >= 64; pass /= 2)
        if ((depth <= pass * 1.25 ? depth : pass + depth / pass) <= terms_allowed)
            return pass;
    return 0;
}

/** Rounding costs each term a fixed part of its run's norm, so short runs are more accurate. */
static int longest_run(const cvp_problem *problem, double gain) {
    const double per_term =
        (1. / CVP_SOURCE_NORM / CVP_SOURCE_NORM + 1. / CVP_WEIGHT_NORM / CVP_WEIGHT_NORM) / 12;
    const double allowed = problem->tolerance * problem->tolerance / (gain * gain * per_term);
    if (allowed >= (double)cvp_min(problem->in_channels, CVP_RUN_CHANNELS))
        return CVP_RUN_CHANNELS;
    return allowed < 2 * CVP_BLOCK ? 0 : (int)allowed / CVP_BLOCK * CVP_BLOCK;
}

int64_t cvp_winograd_sum_factor(const cvp_recipe *recipe) {
    int64_t factor = 1;
    for (int a = 0; a < CVP_AXES; a++)
        if (recipe->outputs[a] > 1)
            factor *= cvp_exact_factor(recipe->outputs[a] + recipe->taps[a] - 1);
    return factor;
}

/** Whether exact transforms keep their operands within int16, and likely sums within int32. */
static bool fits_integers(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]) {
    double input = problem->largest_input, weight = problem->largest_weight,
           sum = problem->likely_sum;
    for (int a = 0; a < CVP_AXES; a++) {
        const int points = tiling[a]->points, taps = tiling[a]->taps;
        if (points > CVP_MAX_EXACT_POINTS)
            return false;
        if (points == 1)
            continue;
        /* The largest sums of magnitudes in a row, with the points 1, or 1 and 2. */
        const bool two_pairs = cvp_pairs(points) > 1;
        input *= two_pairs ? 10 : 2;
        weight *= two_pairs ? (1 << taps) - 1 : taps;
        sum *= cvp_exact_factor(points) & -cvp_exact_factor(points);
    }
    return input <= INT16_MAX && weight <= INT16_MAX && sum < INT32_MAX / 1.001;
}

double cvp_position_depth(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]) {
    double depth = (double)problem->in_channels;
    for (int a = 0; a < CVP_AXES; a++)
        depth *= tiling[a]->points > 1 ? tiling[a]->pieces : (double)problem->axis[a].taps;
    return depth;
}

int cvp_accurate_pass(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]) {
    if (cvp_is_exact(problem))
        return fits_integers(problem, tiling) ? CVP_RUN_CHANNELS : 0;
    double gain = 1, excess = 1;
    for (int a = 0; a < CVP_AXES; a++) {
        if (tiling[a]->points == 1)
            continue;
        gain *= cvp_error_gain(tiling[a]);
        /* A tile that is much longer than its axis keeps little but its worst output. */
        if (tiling[a]->outputs > problem->axis[a].out + 1)
            gain *= worst_to_rms(tiling[a]);
        else
            excess *= worst_to_rms(tiling[a]);
    }
    if (problem->gemm->scaled)
        return longest_run(problem, gain);
    /* Past this ratio of worst to RMS, the bound on the largest error is tighter than the one on
     * L2. */
    const double harmless_excess = 2.3;
    return longest_pass(excess > harmless_excess ? gain * excess / harmless_excess : gain,
                        cvp_position_depth(problem, tiling));
}
