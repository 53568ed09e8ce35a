/*
 * The load and store stages that every algorithm shares. They move a cache-sized box between a
 * tensor of any layout and type and a float32 tile, which is blocked or planar.
 */
#ifndef CVP_LAYOUT_TRANSFER_H
#define CVP_LAYOUT_TRANSFER_H

#include "kernels/kernels.h"
#include "layout/view.h"

/**
 * Fills `tile` from the box of `src` that starts at `start`, with zeros wherever that lies
 * outside `src`. Both have the same channels. A blocked tile's spare lanes become 0.
 */
void cvp_load(const cvp_kernels *kernels, const cvp_view *src, const int64_t start[CVP_AXES],
              const cvp_view *tile);

/**
 * Fills `dst` from the start of `tile`, which is at least as large. `epilogue` may be NULL; its
 * bias starts at `dst`'s channel 0 and its residual corresponds to `dst->base`.
 */
void cvp_store(const cvp_kernels *kernels, const cvp_view *tile, const cvp_view *dst,
               const cvp_epilogue *epilogue);

/** Like cvp_store from a `src` of any layout and type, through a small tile on the stack. */
void cvp_copy(const cvp_kernels *kernels, const cvp_view *src, const cvp_view *dst,
              const cvp_epilogue *epilogue);

#endif
