#include "conv/precision.h"

#include "cpu/dispatch.h"

static bool holds_bfloats(const cvp_conv_desc *desc) {
    return desc->type == CVP_BF16 && desc->weight_type == CVP_BF16;
}

int cvp_list_gemms(const cvp_layer *layer, const cvp_kernels *kernels,
                   const cvp_gemm *gemms[CVP_MOST_GEMMS]) {
    const cvp_conv_desc *desc = &layer->desc;
    const bool coarse = desc->dst_type == CVP_BF16;
    const bool allowed =
        desc->precision == CVP_REDUCED_PRECISION || (coarse && desc->type == CVP_BF16);
    int count = 0;
    gemms[count++] = cvp_select_gemm(kernels, CVP_F32, false);
    if (!allowed)
        return count;
    gemms[count++] = cvp_select_gemm(kernels, CVP_I16, true);
    /* Rounding both operands to bfloat16 leaves no room for rounding the result as well. */
    const cvp_gemm *bfloats = cvp_select_gemm(kernels, CVP_BF16, false);
    if (bfloats && (holds_bfloats(desc) || !coarse))
        gemms[count++] = bfloats;
    return count;
}

bool cvp_rounds_operands(const cvp_layer *layer, const cvp_gemm *gemm) {
    return gemm->scaled || (gemm->operands == CVP_BF16 && !holds_bfloats(&layer->desc));
}

/* The bounds are 3e-3, and 2.5e-3 of which the result's own rounding leaves 1.8e-3. The rest is a
 * margin for data that cancels more than the model's. */
double cvp_tolerance(const cvp_layer *layer) {
    return layer->desc.dst_type == CVP_BF16 ? 1.4e-3 : 2.2e-3;
}
