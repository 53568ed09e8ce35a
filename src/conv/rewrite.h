/* From a layer to the forward problem that an algorithm sees. docs/algorithms.md lists the rules.
 */
#ifndef CVP_CONV_REWRITE_H
#define CVP_CONV_REWRITE_H

#include "conv/algorithm.h"
#include "conv/descriptor.h"

/** The rewrites that a plan chooses by their cost. The others apply wherever they can. */
typedef struct cvp_rewrite {
    /** How many outer axes have their dilation taken apart, into dense problems on sub-grids. */
    int undilated_axes;
    /** Whether the width of a transposed convolution goes by overlap-add, and not by phases. */
    bool overlap_adds;
} cvp_rewrite;

typedef struct cvp_posed {
    cvp_rewrite rewrite;
    /** The layer's own axes and destination, with pointwise axes folded into the width. */
    cvp_axis axis[CVP_AXES];
    cvp_view dst;
    /** Whether the problem has the source's channels as part of its width. */
    bool joins_channels;
    /** Whether its source is a padded copy; no other rewrite then applies. */
    bool bordered;
    cvp_problem problem;
} cvp_posed;

enum { CVP_MOST_REWRITES = 3 };

/** Lists those that are worth trying, the plain one first, and gives their number. */
int cvp_list_rewrites(const cvp_layer *layer, cvp_rewrite rewrites[CVP_MOST_REWRITES]);

/** Fills in `posed`, except for the kernels, product, machine, bounds and tile of its problem.
 */
void cvp_pose(const cvp_layer *layer, cvp_rewrite rewrite, cvp_posed *posed);

/** How many sub-grids of axis `a` there are: 1 unless it is undilated. */
static inline int64_t cvp_sub_grids(const cvp_posed *posed, int a) {
    const cvp_axis *axis = &posed->axis[a];
    if (a >= posed->rewrite.undilated_axes)
        return 1;
    return cvp_max(cvp_min(cvp_axis_lattice(axis).outputs, axis->out), 1);
}

/** Narrows a dilated axis and the two views to sub-grid `index`, where it has no dilation. */
void cvp_select_sub_grid(cvp_axis *axis, int a, int64_t index, cvp_view *src, cvp_view *dst);

#endif
