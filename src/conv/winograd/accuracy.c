/* The model of rounding errors, which decides the tiles on offer and the length of their sums. */
#include "conv/winograd/winograd.h"

double cvp_error_gain(const cvp_tiling *tiling) {
    static const double gain[][2] = {{1.07, 1.07}, {1.29, 1.29}, {1.62, 1.68},
                                     {2.19, 2.32}, {3.11, 3.36}, {4.54, 4.98}};
    return gain[tiling->points - CVP_MIN_POINTS][tiling->outputs == 2 || tiling->taps == 2];
}

/** How far the worst output of F(m, r), at an end of the tile, exceeds its gain. */
static double error_crest(const cvp_tiling *tiling) {
    static const double crest[CVP_MAX_POINTS] = {1, 1, 1.04, 1.17, 1.31, 1.45, 1.51, 1.63};
    return crest[tiling->outputs];
}

/** The longest slice whose relative L2 error stays safely below 5e-6, or 0 if none does. */
static int longest_slice(double gain, double depth) {
    const double per_term = 1.7e-8, bound = 3.9e-6, transforms = 12;
    const double terms_allowed = bound * bound / (gain * gain * per_term * per_term) - transforms;
    for (int slice = 256; slice >= 64; slice /= 2)
        if ((depth <= slice * 1.25 ? depth : slice + depth / slice) <= terms_allowed)
            return slice;
    return 0;
}

double cvp_position_depth(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]) {
    double depth = (double)problem->in_channels;
    for (int a = 0; a < CVP_AXES; a++)
        depth *= tiling[a]->points > 1 ? tiling[a]->pieces : (double)problem->axis[a].taps;
    return depth;
}

int cvp_accurate_slice(const cvp_problem *problem, const cvp_tiling *const tiling[CVP_AXES]) {
    double gain = 1, crest = 1;
    for (int a = 0; a < CVP_AXES; a++) {
        if (tiling[a]->points == 1)
            continue;
        gain *= cvp_error_gain(tiling[a]);
        /* A tile that is much longer than its axis keeps little but its worst output. */
        if (tiling[a]->outputs > problem->axis[a].out + 1)
            gain *= error_crest(tiling[a]);
        else
            crest *= error_crest(tiling[a]);
    }
    /* Past this crest, the bound on the largest error is tighter than the one on L2. */
    const double harmless_crest = 2.3;
    return longest_slice(crest > harmless_crest ? gain * crest / harmless_crest : gain,
                         cvp_position_depth(problem, tiling));
}
