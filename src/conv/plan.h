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
    float multipliers[];
};

/** cvp_conv_create on any machine; NULL means the back end's own. */
cvp_status cvp_plan_conv(const cvp_conv_desc *desc, const cvp_machine *machine, cvp_conv *conv,
                         cvp_error *error);

/** Checks the header of `packed`, which has `bytes`, and finds its method. */
cvp_status cvp_open_packed(const cvp_conv *conv, const void *packed, size_t bytes,
                           cvp_packed_header *header, const cvp_method **method, cvp_error *error);

#endif
