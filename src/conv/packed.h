/* The format of packed weights: a header, then a method's layout. */
#ifndef CVP_CONV_PACKED_H
#define CVP_CONV_PACKED_H

#include "conv/method.h"

/** A hash of the library's sources, which the build supplies. */
extern const uint64_t cvp_build_fingerprint;

/** One cache line, with no padding. */
typedef struct cvp_packed_header {
    uint64_t fingerprint, tag;
    /** Of the whole, and of all after the header. */
    uint64_t bytes, body_checksum;
    /** A bound on the sum of magnitudes of one output's weights. */
    double weight_norm;
    uint64_t zeros[2];
    /** Of the members above. */
    uint64_t checksum;
} cvp_packed_header;
static_assert(sizeof(cvp_packed_header) == CVP_CACHE_LINE, "the weights follow it, aligned");

/** Fills in `method->packed`. */
cvp_status cvp_lay_out_packed(const cvp_layer *layer, cvp_method *method, cvp_error *error);

/** Writes the header of `bytes` of packed weights, whose body is complete. */
void cvp_seal_packed(void *packed, size_t bytes, const cvp_method *method, double weight_norm);

/** Reads a header, and refuses one that is from another build or damaged. */
cvp_status cvp_read_header(const void *packed, cvp_packed_header *header, cvp_error *error);

cvp_status cvp_check_body(const void *packed, const cvp_packed_header *header, cvp_error *error);

#endif
