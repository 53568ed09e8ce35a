/* Instance normalisation, which lets a U-Net stay blocked from end to end. */
#ifndef EXAMPLE_NORM_H
#define EXAMPLE_NORM_H

#include "layer.h"

/** Works in place. `storage` is blocked, and a slice starts at a whole block. */
void normalise(const norm *n, const cvp_shape *shape, cvp_storage storage, float *data,
               const cvp_executor *executor);

#endif
