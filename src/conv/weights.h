/* Reading the caller's weights, whatever their order and type. */
#ifndef CVP_CONV_WEIGHTS_H
#define CVP_CONV_WEIGHTS_H

#include "conv/rewrite.h"

typedef struct cvp_weights {
    const cvp_layer *layer;
    const cvp_kernels *kernels;
    const void *data;
} cvp_weights;

/** Refuses non-finite weights, and bounds the sum of magnitudes of one output's weights. */
cvp_status cvp_measure_weights(const cvp_weights *weights, double *norm, cvp_error *error);

/**
 * Fills `block` with the filters of `count` output channels from `first` on, which count across the
 * groups, as [input][tap][16], less any zero points. With `posed`, channels and order are those of
 * its problem.
 */
void cvp_gather_filters(const cvp_weights *weights, const cvp_posed *posed, int64_t first,
                        int64_t count, float *block);

/** The inputs by taps of that. */
static inline int64_t cvp_gathered_terms(const cvp_layer *layer, const cvp_posed *posed) {
    return layer->weight_count / layer->desc.out_channels /
           (posed && posed->rewrite.overlap_adds ? layer->axis[2].taps : 1);
}

/** The largest sum of magnitudes of one output's weights. `scratch` holds a block of filters. */
double cvp_largest_integer_norm(const cvp_weights *weights, float *scratch);

#endif
