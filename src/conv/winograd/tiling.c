/* From a recipe to the nest of transformed axes; and the algorithm's entry in the list. */
#include "conv/winograd/winograd.h"

#include <stdio.h>

bool cvp_make_tiling(const cvp_axis axis[CVP_AXES], int a, int outputs, int taps,
                     cvp_tiling *tiling) {
    const cvp_lattice lattice = cvp_axis_lattice(&axis[a]);
    *tiling = (cvp_tiling){a, outputs, taps, outputs + taps - 1, .lattice = lattice};
    if (axis[a].taps > (int64_t)CVP_MAX_PIECES * taps || lattice.taps > axis[a].taps)
        return false;
    const int all = (int)axis[a].taps, step = (int)lattice.taps;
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
    nest.levels = 0;
    nest.pieces = 1;
    for (int a = 0; a < CVP_AXES; a++) {
        nest.inner[a] = axis[a];
        if (recipe->outputs[a] > 1) {
            cvp_make_tiling(axis, a, recipe->outputs[a], recipe->taps[a],
                            &nest.tiling[nest.levels]);
            nest.pieces *= nest.tiling[nest.levels++].pieces;
            nest.inner[a].taps = nest.inner[a].stride = 1;
        }
    }
    return nest;
}

static void describe(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                     size_t size) {
    for (int a = 0, length = 0; a < CVP_AXES; a++) {
        if (length == 0 && problem->axis[a].taps == 1)
            continue;
        length += recipe->outputs[a] > 1
                      ? snprintf(text + length, size - (size_t)length, "%sF(%d,%d)",
                                 length ? "x" : "", recipe->outputs[a], recipe->taps[a])
                      : snprintf(text + length, size - (size_t)length, "%s1", length ? "x" : "");
    }
}

const cvp_algorithm cvp_winograd = {"winograd",
                                    false,
                                    cvp_winograd_choose,
                                    cvp_winograd_schedule,
                                    cvp_winograd_packed_floats,
                                    cvp_winograd_pack,
                                    cvp_winograd_run,
                                    describe};
