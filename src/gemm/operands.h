/*
 * The source of a product on narrow operands. A pixel's channels lie together there, cut into runs
 * that each have their own scale if the product is scaled, so that no pixel affects another.
 */
#ifndef CVP_GEMM_OPERANDS_H
#define CVP_GEMM_OPERANDS_H

#include "gemm/panels.h"
#include "layout/transfer.h"

typedef struct cvp_operand_format {
    const cvp_kernels *kernels;
    const cvp_gemm *gemm;
    /** Whole blocks, and at most CVP_RUN_CHANNELS. */
    int run_channels;
    /** As in cvp_narrowing, from the first channel on. */
    const float *balance;
    /** As cvp_operand_zero gives it. */
    int zero;
} cvp_operand_format;

/** The terms of that many channels; and for whole runs of them, where the next one starts. */
static inline int64_t cvp_pixel_terms(const cvp_gemm *gemm, int run_channels, int64_t channels) {
    const int64_t rest = channels % run_channels;
    return channels / run_channels * cvp_run_terms(gemm, run_channels) +
           (rest ? cvp_run_terms(gemm, rest) : 0);
}

/** The distance for rows of `terms`, at which a microtile's rows do not share their cache sets. */
static inline ptrdiff_t cvp_operand_pitch(const cvp_gemm *gemm, int64_t terms) {
    const int64_t line = CVP_CACHE_LINE / cvp_traits(gemm->operands).bytes;
    return terms % (8 * line) ? terms : terms + line;
}

/** What the zero point of `src` becomes among the operands: 0, unless they are bytes. */
static inline int cvp_operand_zero(const cvp_gemm *gemm, const cvp_view *src) {
    if (!cvp_is_quantized(gemm->operands))
        return 0;
    return src->zero_point - cvp_traits(src->type).least + cvp_traits(gemm->operands).least;
}

/** Narrows all `channels` of `pixels`, which say where they lie and go. */
void cvp_narrow(const cvp_operand_format *format, cvp_narrowing pixels, int64_t channels);

/** Like cvp_load, into a `staged` whose pixels are such runs. */
void cvp_load_operands(const cvp_operand_format *format, const cvp_view *src,
                       const int64_t start[CVP_AXES], const cvp_view *staged);

#endif
