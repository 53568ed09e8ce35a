/*
 * Telling hand-made filters from trained ones. A mask, stencil, blur or shift relies on exact
 * zeros, cancellation or signs, which a Winograd transform or rounded operands would not keep.
 */
#ifndef CVP_CONV_SURVEY_H
#define CVP_CONV_SURVEY_H

#include "conv/weights.h"

/** Whether the weights call for a direct sum. `scratch` holds two blocks of filters. */
bool cvp_needs_direct_sum(const cvp_weights *weights, const cvp_posed *posed, float *scratch);

#endif
