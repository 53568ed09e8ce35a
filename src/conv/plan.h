/* A convolution plan, for packing and running. */
#ifndef CVP_CONV_PLAN_H
#define CVP_CONV_PLAN_H

#include "conv/packed.h"

struct cvp_conv {
    cvp_layer layer;
    /** The cheapest method and, unless that suits any weights, the cheapest that does. */
    cvp_method method[2];
    int methods;
    size_t packed_bytes;
    /** For an integer layer, as cvp_keep_scales leaves them. */
    const float *multipliers;
    /** Those, and the copies that the descriptor points at. */
    float arrays[];
};

typedef struct cvp_conv_options {
    /** NULL means the back end's own. */
    const cvp_machine *machine;
    /** As in cvp_layer. The descriptor's zero point must then be its type's least value. */
    bool varying_zero_point;
    /** As in cvp_problem, for the whole batch. */
    double weight_price;
} cvp_conv_options;

/** Fills in a draft, which still points into `desc`. */
cvp_status cvp_plan_conv(const cvp_conv_desc *desc, cvp_conv_options options, cvp_conv *conv,
                         cvp_error *error);

/** Likewise with the recipes of `like`, whose channels, window and types are the same. */
cvp_status cvp_replan_conv(const cvp_conv *like, const cvp_conv_desc *desc, cvp_conv *draft,
                           cvp_error *error);

/** The plan for a draft, on the heap. */
cvp_status cvp_publish_conv(const cvp_conv *draft, cvp_conv **conv, cvp_error *error);

/** cvp_conv_cycles, for one of its methods. */
double cvp_method_cycles(const cvp_conv *conv, int index);

/** Checks the header of `packed`, which has `bytes`, and finds its method. */
cvp_status cvp_open_packed(const cvp_conv *conv, const void *packed, size_t bytes,
                           cvp_packed_header *header, const cvp_method **method, cvp_error *error);

#endif
