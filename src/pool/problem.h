/* A pooling layer, checked and simplified. */
#ifndef CVP_POOL_PROBLEM_H
#define CVP_POOL_PROBLEM_H

#include "cpu/machine.h"
#include "layout/view.h"
#include "pool/axis.h"

enum { CVP_DEPTH, CVP_HEIGHT, CVP_WIDTH };

typedef struct cvp_pool_problem {
    const cvp_kernels *kernels;
    const cvp_machine *machine;
    cvp_reduction kind;
    int64_t batch;
    /** Of image 0, with NULL bases. */
    cvp_view src, dst;
    /** How many elements from the start of each source image kernels may load at will. */
    int64_t src_readable;
    /** Whether either side is 8-bit; and whether a maximum can stay in its bytes. */
    bool recodes, keeps_bytes;
    cvp_pool_axis axis[CVP_AXES];
    /** An average's divisor, but for the factors of the axes that have them. */
    double divisor;
} cvp_pool_problem;

#endif
