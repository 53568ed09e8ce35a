/*
 * The load and store stages that every algorithm shares. They move a cache-sized box between a
 * tensor of any layout and type and float32 scratch, which is blocked or planar.
 */
#ifndef CVP_LAYOUT_TRANSFER_H
#define CVP_LAYOUT_TRANSFER_H

#include "kernels/kernels.h"
#include "layout/view.h"

/**
 * Fills `scratch` from the box of `src` that starts at `start`, with zeros wherever that lies
 * outside `src`. Both have the same channels. Blocked scratch's spare lanes become 0.
 */
void cvp_load(const cvp_kernels *kernels, const cvp_view *src, const int64_t start[CVP_AXES],
              const cvp_view *scratch);

/** Does the zeros of that alone, and crops both views to the rest; false if there is none. */
bool cvp_load_border(const cvp_kernels *kernels, cvp_view *src, const int64_t start[CVP_AXES],
                     cvp_view *scratch);

/**
 * Fills `dst` from the start of `scratch`, which is at least as large. `epilogue` may be NULL; its
 * operands start at `dst`'s channel 0 and its residual corresponds to `dst->base`.
 */
void cvp_store(const cvp_kernels *kernels, const cvp_view *scratch, const cvp_view *dst,
               const cvp_epilogue *epilogue);

/** Like cvp_store from a `src` of any layout and type, through a little scratch on the stack. */
void cvp_copy(const cvp_kernels *kernels, const cvp_view *src, const cvp_view *dst,
              const cvp_epilogue *epilogue);

/** The same in one pass, where `dst` can stand in for the scratch. */
void cvp_move(const cvp_kernels *kernels, const cvp_view *src, const cvp_view *dst,
              const cvp_epilogue *epilogue);

/** Fills `dst` with the epilogue of zero. */
void cvp_store_zeros(const cvp_kernels *kernels, const cvp_view *dst, const cvp_epilogue *epilogue);

#endif
