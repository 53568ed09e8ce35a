/* One way to compute a layer: a rewrite, an algorithm and its recipe, and what follows from them.
 */
#ifndef CVP_CONV_METHOD_H
#define CVP_CONV_METHOD_H

#include "conv/rewrite.h"

/**
 * What follows the header of packed weights: the biases of each set of channels (a group, or all
 * groups if the algorithm spans them), each set's balance if the product is scaled, then each set's
 * weights for each set of taps (one, unless transposed).
 */
typedef struct cvp_packed_layout {
    /** A hash of all that the order depends on, within one build. */
    uint64_t tag;
    int64_t channel_sets, tap_sets[CVP_AXES];
    /** An integer layer's biases are those of all channels, with no gaps. They come once as given,
     * and for a product on bytes once for each set of taps, less what the source's zero point adds.
     */
    int64_t bias_sets;
    /** Of one set. */
    int64_t bias_channels, bias_floats, balance_floats, weight_channels, weight_bytes;
    int64_t bytes;
} cvp_packed_layout;

typedef struct cvp_method {
    cvp_posed posed;
    const cvp_algorithm *algorithm;
    cvp_recipe recipe;
    /** For one pixel of the layer's destination, at the size that it was chosen for. */
    double cycles_per_pixel;
    /** How many whole problems make up the layer: groups, by phases or sub-grids. */
    double jobs;
    cvp_packed_layout packed;
    cvp_grid grid;
    /** With overlap-add: the algorithm's own grid, whose boxes and scratch it must keep to. */
    cvp_grid inner_grid;
    /** With a border: where the padded inputs start in a worker's scratch. */
    int64_t border_offset;
    char name[80];
} cvp_method;

size_t cvp_method_workspace_bytes(const cvp_method *method, int workers);

/** Cuts the grid into boxes, and sizes each worker's scratch for them; or if the workers do better
 * together, into whole jobs. */
bool cvp_works_as_team(const cvp_method *method, cvp_team *team, cvp_split split[CVP_GRID_AXES]);

/** Where the balance of a channel set starts, after the header. */
static inline int64_t cvp_balance_offset(const cvp_packed_layout *packed, int64_t channel_set) {
    return (packed->bias_sets * packed->channel_sets * packed->bias_floats +
            channel_set * packed->balance_floats) *
           (int64_t)sizeof(float);
}

/** Where the weights of a channel set and a tap set start, after the header. */
static inline int64_t cvp_weights_offset(const cvp_packed_layout *packed, int64_t channel_set,
                                         int64_t tap_set) {
    return cvp_balance_offset(packed, packed->channel_sets) +
           (channel_set * cvp_volume(packed->tap_sets) + tap_set) * packed->weight_bytes;
}

#endif
