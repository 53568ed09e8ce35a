/* Copying a box that reaches beyond a tensor. */
#ifndef CVP_LAYOUT_BORDER_H
#define CVP_LAYOUT_BORDER_H

#include "layout/transfer.h"

#include <convpool/window.h>

/** Like cvp_copy, from the box of `src` that starts at `start`, anywhere. */
void cvp_copy_bordered(const cvp_kernels *kernels, const cvp_view *src, cvp_border border,
                       const int64_t start[CVP_AXES], const cvp_view *dst,
                       const cvp_epilogue *epilogue);

#endif
