/* A convolution plan, shared by planning, packing and running. */
#ifndef CVP_CONV_PLAN_H
#define CVP_CONV_PLAN_H

#include "conv/algorithm.h"
#include "layout/tensor.h"

/** A checked descriptor. */
typedef struct cvp_conv_shapes {
    cvp_tensor src, dst;
    cvp_axis axis[CVP_AXES];
    int64_t weight_count;
} cvp_conv_shapes;

cvp_status cvp_check_conv(const cvp_conv_desc *desc, cvp_conv_shapes *shapes, cvp_error *error);

/**
 * Packed weights are this header, padding up to a cache line, then floats: the biases of each set
 * of channels (a group, or all groups if the algorithm spans them), then each set's weights for
 * each set of taps (one, unless transposed).
 */
typedef struct cvp_packed_header {
    /** A hash of all that the floats' order depends on. */
    uint64_t tag;
    /** From the header to the floats. */
    uint32_t offset;
    float weight_norm;
} cvp_packed_header;

typedef struct cvp_packed_layout {
    uint64_t tag;
    int64_t channel_sets, tap_sets[CVP_AXES];
    /** Of one set. */
    int64_t channels, bias_floats, weight_floats;
    size_t bytes;
} cvp_packed_layout;

struct cvp_conv {
    cvp_conv_desc desc;
    cvp_conv_shapes shapes;
    cvp_problem problem;
    /** Whether the problem has the source's channels as part of its width. */
    bool joins_channels;
    const cvp_algorithm *algorithm;
    cvp_recipe recipe;
    double cycles_per_pixel;
    cvp_grid grid;
    cvp_packed_layout packed;
    /** As cvp_epilogue wants it. */
    cvp_activation activation;
    char name[64];
};

/** Lays out the packed weights of a plan whose algorithm and recipe are chosen. */
cvp_status cvp_lay_out_packed(cvp_conv *conv, cvp_error *error);

/** Where the weights of a channel set and a tap set start among the packed floats. */
static inline int64_t cvp_weights_offset(const cvp_packed_layout *packed, int64_t channel_set,
                                         const int64_t tap_set[CVP_AXES]) {
    int64_t index = channel_set;
    for (int a = 0; a < CVP_AXES; a++)
        index = index * packed->tap_sets[a] + tap_set[a];
    return packed->channel_sets * packed->bias_floats + index * packed->weight_floats;
}

#endif
