/* A convolution's weights, with what the graph has folded into them. */
#ifndef CVP_GRAPH_WEIGHTS_H
#define CVP_GRAPH_WEIGHTS_H

#include "graph/plan.h"

/**
 * The transposed convolution that is `desc` after a nearest upsampling, on a source of `size`. Each
 * of its taps is the sum of those that met the same input.
 */
cvp_conv_desc cvp_upsampling_conv(cvp_conv_desc desc, const int64_t factors[CVP_MAX_RANK],
                                  const int64_t *size);

int64_t cvp_count_weights(const cvp_conv_desc *desc);

/** Whether the step's weights are other than the node's. They are then float32. */
static inline bool cvp_folds_weights(const cvp_step *step) {
    return step->upsampling[0] || (step->stage_count && step->stage->scales);
}

/** Packs them for the step's plan. */
cvp_status cvp_pack_step(const cvp_conv_node *node, const cvp_step *step, void *packed,
                         cvp_error *error);

#endif
