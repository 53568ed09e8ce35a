/* From a public descriptor to a checked problem. */
#ifndef CVP_POOL_DESCRIPTOR_H
#define CVP_POOL_DESCRIPTOR_H

#include "layout/tensor.h"
#include "pool/problem.h"

#include <convpool/pool.h>

/** Fills both tensors and all of `problem` but its kernels and machine. */
cvp_status cvp_describe_pool(const cvp_pool_desc *desc, cvp_tensor *src, cvp_tensor *dst,
                             cvp_pool_problem *problem, cvp_error *error);

#endif
