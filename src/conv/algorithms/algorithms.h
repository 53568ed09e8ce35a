/* The algorithms, for the planner alone: none of them uses another. */
#ifndef CVP_CONV_ALGORITHMS_H
#define CVP_CONV_ALGORITHMS_H

#include "conv/algorithm.h"

extern const cvp_algorithm cvp_direct, cvp_tapwise, cvp_winograd, cvp_depthwise, cvp_planar,
    cvp_stencil, cvp_lanewise;

#endif
