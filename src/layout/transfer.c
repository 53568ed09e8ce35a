#include "layout/transfer.h"

#include <string.h>

static const cvp_epilogue NO_EPILOGUE = {};

/** Below this, picking single channels out of an interleaved tensor beats transposing blocks. */
enum { FEW_CHANNELS = 4 };

/**
 * Loads, or with an epilogue stores, every element of `tensor`. Planar scratch goes a channel at a
 * time, blocked scratch a block at a time, or in two steps where the blocks do not line up.
 */
static void transfer(const cvp_kernels *kernels, const cvp_view *tensor, const cvp_view *scratch,
                     const cvp_epilogue *epilogue) {
    const bool planar = cvp_is_planar(scratch);
    const ptrdiff_t bytes = (ptrdiff_t)cvp_type_bytes(tensor->type);
    cvp_patch patch = {.type = tensor->type,
                       .zero_point = tensor->zero_point,
                       .rows = tensor->size[1],
                       .pixels = tensor->size[2],
                       .row_stride = tensor->stride[1],
                       .pixel_stride = tensor->stride[2],
                       .lane_stride = tensor->lane_stride,
                       .scratch_row_stride = scratch->stride[1]};
    int64_t slices = tensor->size[0];
    if (patch.rows == 1 || (tensor->stride[0] == patch.rows * patch.row_stride &&
                            scratch->stride[0] == patch.rows * patch.scratch_row_stride)) {
        if (patch.rows == 1) {
            patch.row_stride = tensor->stride[0];
            patch.scratch_row_stride = scratch->stride[0];
        }
        patch.rows *= slices;
        slices = 1;
    }
    for (int64_t c = 0; c < tensor->channels; c += patch.lanes) {
        const int64_t scratch_lane = c % CVP_BLOCK;
        const int64_t tensor_lane = (c + tensor->first_lane) % CVP_BLOCK;
        const int64_t room = planar ? 1 : CVP_BLOCK - cvp_max(scratch_lane, tensor_lane);
        patch.lanes = patch.width = (int)cvp_min(room, tensor->channels - c);
        if (c + patch.lanes == tensor->channels && (!epilogue || tensor->spare_lanes))
            patch.width = (int)(CVP_BLOCK - (epilogue ? tensor_lane : scratch_lane));

        for (int64_t d = 0; d < slices; d++) {
            const ptrdiff_t at =
                bytes * (tensor->offset + cvp_channel_offset(tensor, c) + d * tensor->stride[0]);
            patch.data = (char *)tensor->base + at;
            patch.scratch =
                cvp_floats(scratch) + cvp_channel_offset(scratch, c) + d * scratch->stride[0];
            if (!epilogue) {
                (planar ? kernels->load_plane : kernels->load_block)(&patch);
                continue;
            }
            cvp_epilogue here = *epilogue;
            here.residual = epilogue->residual ? (const char *)epilogue->residual + at : nullptr;
            cvp_skip_channels(&here, c);
            (planar ? kernels->store_plane : kernels->store_block)(&patch, &here);
        }
    }
}

/** Zeroes what lies outside the `inside` ranges, in as few strokes as the scratch's shape allows.
 */
static void fill_border(const cvp_kernels *kernels, const cvp_view *scratch,
                        const cvp_range inside[CVP_AXES]) {
    /* Narrow elements come in whole pixels, and are filled as floats. */
    float zero;
    memset(&zero, scratch->zero_point, sizeof zero);
    const int64_t packing = (int64_t)(sizeof(float) / cvp_type_bytes(scratch->type));
    const int64_t lanes = packing > 1 ? scratch->channels : scratch->stride[2];
    const ptrdiff_t step = scratch->stride[2] / packing, pitch = scratch->stride[1] / packing;
    const int64_t rows = cvp_length(inside[1]), width = scratch->size[2] * step;
    const int64_t left = inside[2].begin * step, right = inside[2].end * step;
    for (int64_t c = 0; c < scratch->channels; c += lanes) {
        for (int64_t d = 0; d < scratch->size[0]; d++) {
            float *slice =
                cvp_element(scratch, cvp_channel_offset(scratch, c) + d * scratch->stride[0]);
            if (d < inside[0].begin || d >= inside[0].end) {
                kernels->fill(slice, width, scratch->size[1], pitch, zero);
                continue;
            }
            float *first = slice + inside[1].begin * pitch;
            if (rows < scratch->size[1]) {
                kernels->fill(slice, width, inside[1].begin, pitch, zero);
                kernels->fill(first + rows * pitch, width, scratch->size[1] - inside[1].end, pitch,
                              zero);
            }
            if (left > 0)
                kernels->fill(first, left, rows, pitch, zero);
            if (right < width)
                kernels->fill(first + right, width - right, rows, pitch, zero);
        }
    }
}

bool cvp_load_border(const cvp_kernels *kernels, cvp_view *src, const int64_t start[CVP_AXES],
                     cvp_view *scratch) {
    cvp_range inside[CVP_AXES];
    bool border = false, empty = false;
    for (int a = 0; a < CVP_AXES; a++) {
        inside[a] = cvp_inside(start[a], 1, scratch->size[a], src->size[a]);
        border |= cvp_length(inside[a]) < scratch->size[a];
        empty |= cvp_length(inside[a]) == 0;
    }
    if (border)
        fill_border(kernels, scratch, inside);
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_select(src, a, start[a] + inside[a].begin, cvp_length(inside[a]), 1);
        cvp_select(scratch, a, inside[a].begin, cvp_length(inside[a]), 1);
    }
    return !empty;
}

void cvp_load(const cvp_kernels *kernels, const cvp_view *src, const int64_t start[CVP_AXES],
              const cvp_view *scratch) {
    cvp_view from = *src, to = *scratch;
    if (!cvp_load_border(kernels, &from, start, &to))
        return;
    if (cvp_is_planar(scratch) && !cvp_is_planar(src) && src->channels > FEW_CHANNELS)
        cvp_copy(kernels, &from, &to, nullptr);
    else
        transfer(kernels, &from, &to, nullptr);
}

void cvp_store(const cvp_kernels *kernels, const cvp_view *scratch, const cvp_view *dst,
               const cvp_epilogue *epilogue) {
    if (cvp_is_planar(scratch) && !cvp_is_planar(dst))
        cvp_copy(kernels, scratch, dst, epilogue);
    else
        transfer(kernels, dst, scratch, epilogue ? epilogue : &NO_EPILOGUE);
}

void cvp_copy(const cvp_kernels *kernels, const cvp_view *src, const cvp_view *dst,
              const cvp_epilogue *epilogue) {
    enum { SCRATCH_PIXELS = 128 };
    alignas(CVP_CACHE_LINE) float floats[SCRATCH_PIXELS * CVP_BLOCK];
    const bool planar = cvp_is_planar(src) && cvp_is_planar(dst);
    const int64_t lanes = planar ? 1 : CVP_BLOCK, capacity = SCRATCH_PIXELS * (CVP_BLOCK / lanes);
    const int64_t width = cvp_min(dst->size[2], capacity);
    const int64_t pitch = planar ? cvp_round_up(width, CVP_BLOCK) : width;
    const int64_t most[CVP_AXES] = {1, capacity / pitch, width};

    int64_t at[CVP_AXES];
    for (at[0] = 0; at[0] < dst->size[0]; at[0]++)
        for (at[1] = 0; at[1] < dst->size[1]; at[1] += most[1])
            for (at[2] = 0; at[2] < dst->size[2]; at[2] += most[2])
                for (int64_t c = 0; c < dst->channels; c += lanes) {
                    cvp_view from = *src, to = *dst;
                    cvp_select_channels(&to, c, lanes);
                    cvp_select_channels(&from, c, to.channels);
                    for (int a = 0; a < CVP_AXES; a++) {
                        cvp_select(&to, a, at[a], cvp_min(most[a], dst->size[a] - at[a]), 1);
                        cvp_select(&from, a, at[a], to.size[a], 1);
                    }
                    const cvp_view scratch =
                        planar ? cvp_planar_scratch(floats, 1, to.size, pitch)
                               : cvp_blocked_scratch(floats, to.channels, to.size);
                    cvp_epilogue here = epilogue ? *epilogue : NO_EPILOGUE;
                    cvp_skip_channels(&here, c);
                    transfer(kernels, &from, &scratch, nullptr);
                    transfer(kernels, &to, &scratch, &here);
                }
}

void cvp_move(const cvp_kernels *kernels, const cvp_view *src, const cvp_view *dst,
              const cvp_epilogue *epilogue) {
    if (!epilogue && cvp_has_blocks_of(dst, CVP_F32) && dst->first_lane == 0 &&
        dst->stride[2] == CVP_BLOCK && (dst->spare_lanes || dst->channels % CVP_BLOCK == 0))
        transfer(kernels, src, dst, nullptr);
    else
        cvp_copy(kernels, src, dst, epilogue);
}

void cvp_store_zeros(const cvp_kernels *kernels, const cvp_view *dst,
                     const cvp_epilogue *epilogue) {
    static const float zeros[CVP_BLOCK];
    const cvp_view src = {.base = (void *)zeros, .channels = dst->channels, .lane_stride = 1};
    cvp_copy(kernels, &src, dst, epilogue);
}
