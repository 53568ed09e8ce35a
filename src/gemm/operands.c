#include "gemm/operands.h"

void cvp_narrow(const cvp_operand_format *format, cvp_narrowing pixels, int64_t channels) {
    const cvp_gemm *gemm = format->gemm;
    pixels.dst_type = gemm->operands;
    pixels.dst_zero = format->zero;
    for (int64_t c = 0; c < channels; c += format->run_channels) {
        pixels.channels = (int)cvp_min(format->run_channels, channels - c);
        pixels.terms = (int)cvp_run_terms(gemm, pixels.channels);
        pixels.balance = gemm->scaled ? format->balance + c : nullptr;
        (gemm->scaled ? format->kernels->narrow_scaled : format->kernels->narrow)(&pixels);
        pixels.src = cvp_advance(pixels.src, pixels.src_type,
                                 format->run_channels / CVP_BLOCK * pixels.block_stride);
        pixels.dst = cvp_advance(pixels.dst, pixels.dst_type, pixels.terms);
    }
}

/** From a source with whole blocks. */
static void narrow_row(const cvp_operand_format *format, const cvp_view *row, void *dst,
                       ptrdiff_t pitch) {
    cvp_narrow(format,
               (cvp_narrowing){cvp_element(row, 0), dst, row->type, .pixels = row->size[2],
                               .pixel_stride = row->stride[2], .block_stride = row->block_stride,
                               .pitch = pitch, .src_zero = row->zero_point},
               row->channels);
}

/** From any other, through a little scratch on the stack. */
static void narrow_through_blocks(const cvp_operand_format *format, const cvp_view *row, void *dst,
                                  ptrdiff_t pitch) {
    enum { FLOATS = CVP_RUN_CHANNELS * CVP_BLOCK };
    alignas(CVP_CACHE_LINE) float floats[FLOATS];
    const cvp_gemm *gemm = format->gemm;
    for (int64_t c = 0; c < row->channels; c += format->run_channels) {
        cvp_view run = *row;
        cvp_select_channels(&run, c, format->run_channels);
        cvp_operand_format rest = *format;
        rest.balance = gemm->scaled ? format->balance + c : nullptr;
        const int64_t most = CVP_RUN_CHANNELS / CVP_BLOCK / cvp_blocks(run.channels) * CVP_BLOCK;
        for (int64_t x = 0; x < run.size[2]; x += most) {
            const cvp_view blocks = cvp_blocked_scratch(
                floats, run.channels, (int64_t[]){1, 1, cvp_min(most, run.size[2] - x)});
            cvp_load(format->kernels, &run, (int64_t[]){0, 0, x}, &blocks);
            narrow_row(&rest, &blocks,
                       cvp_advance(dst, gemm->operands,
                                   x * pitch + cvp_pixel_terms(gemm, format->run_channels, c)),
                       pitch);
        }
    }
}

void cvp_load_operands(const cvp_operand_format *format, const cvp_view *src,
                       const int64_t start[CVP_AXES], const cvp_view *staged) {
    cvp_view from = *src, to = *staged;
    if (!cvp_load_border(format->kernels, &from, start, &to))
        return;
    for (int a = 1; a >= 0 && from.stride[a] == from.size[2] * from.stride[2] &&
                    to.stride[a] == to.size[2] * to.stride[2];
         a--) {
        from.size[2] = to.size[2] *= to.size[a];
        from.size[a] = to.size[a] = 1;
    }
    for (int64_t d = 0; d < to.size[0]; d++)
        for (int64_t h = 0; h < to.size[1]; h++) {
            cvp_view row = from;
            cvp_select(&row, 0, d, 1, 1);
            cvp_select(&row, 1, h, 1, 1);
            (cvp_has_whole_blocks(&row) ? narrow_row : narrow_through_blocks)(
                format, &row, cvp_element(&to, d * to.stride[0] + h * to.stride[1]), to.stride[2]);
        }
}
