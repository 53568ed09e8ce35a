/* From a recipe to the tilings of its axes. */
#include "conv/algorithms/winograd/winograd.h"

bool cvp_make_tiling(const cvp_axis *axis, int outputs, int taps, cvp_tiling *tiling) {
    const cvp_lattice lattice = cvp_axis_lattice(axis);
    *tiling = (cvp_tiling){outputs, taps, outputs + taps - 1, .lattice = lattice};
    if (axis->taps > (int64_t)CVP_MAX_PIECES * taps || lattice.taps > axis->taps)
        return false;
    const int all = (int)axis->taps, step = (int)lattice.taps;
    int short_pieces[CVP_MAX_PIECES], shorts = 0;
    for (int series = 0; series < step; series++) {
        const int length = (all - series + step - 1) / step, pieces = (length + taps - 1) / taps;
        const int full = length - pieces * (taps - 1);
        tiling->pieces += pieces;
        if (full < 0 || tiling->pieces > CVP_MAX_PIECES)
            return false;
        for (int piece = 0, tap = series; piece < pieces; piece++) {
            if (piece < full)
                tiling->first_tap[tiling->full_pieces++] = tap;
            else
                short_pieces[shorts++] = tap;
            tap += step * (piece < full ? taps : taps - 1);
        }
    }
    for (int i = 0; i < shorts; i++)
        tiling->first_tap[tiling->full_pieces + i] = short_pieces[i];
    return tiling->full_pieces > 0;
}

cvp_nest cvp_make_nest(const cvp_axis axis[CVP_AXES], const cvp_recipe *recipe) {
    cvp_nest nest;
    nest.pieces = nest.positions = 1;
    nest.planar = recipe->planar;
    nest.recipe = recipe;
    for (int a = 0; a < CVP_AXES; a++) {
        nest.tiling[a] = CVP_DIRECT_TILING;
        nest.inner[a] = axis[a];
        if (recipe->outputs[a] > 1) {
            cvp_make_tiling(&axis[a], recipe->outputs[a], recipe->taps[a], &nest.tiling[a]);
            nest.pieces *= nest.tiling[a].pieces;
            nest.positions *= nest.tiling[a].points;
            nest.inner[a].taps = nest.inner[a].stride = 1;
        }
    }
    return nest;
}
