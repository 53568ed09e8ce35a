#include "conv/precision.h"

#include "conv/quantized.h"
#include "cpu/dispatch.h"

#include <math.h>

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
    if (cvp_is_integer_layer(layer)) {
        gemms[count++] = cvp_select_gemm(kernels, CVP_I16, false);
        const cvp_gemm *bytes = cvp_select_gemm(kernels, CVP_U8, false);
        gemms[count] = bytes ? bytes : cvp_select_gemm(kernels, CVP_I8, false);
        return count +
               (gemms[count] && cvp_has_symmetric_weights(layer) && !layer->varying_zero_point);
    }
    if (!allowed)
        return count;
    gemms[count++] = cvp_select_gemm(kernels, CVP_I16, true);
    /* Rounding both operands to bfloat16 leaves no room for rounding the result as well, nor for
     * the chance that a few outputs have more than the mean error. */
    const bool many = cvp_times(cvp_volume(layer->dst.view.size), desc->out_channels) >= 1024;
    const cvp_gemm *bfloats = cvp_select_gemm(kernels, CVP_BF16, false);
    if (bfloats && (holds_bfloats(desc) || (!coarse && (many || desc->operands))))
        gemms[count++] = bfloats;
    return count;
}

static double largest_sum(const cvp_layer *layer, const cvp_problem *problem) {
    return problem->largest_input * problem->largest_weight * (double)layer->weight_count /
           (double)layer->desc.out_channels;
}

void cvp_set_bounds(const cvp_layer *layer, cvp_problem *problem) {
    /* The bounds are 3e-3, and 2.5e-3 of which the result's own rounding leaves 1.8e-3. The rest is
     * a margin for data that cancels more than the model's. */
    problem->tolerance = layer->desc.dst_type == CVP_BF16 ? 1.4e-3 : 2.2e-3;
    if (!cvp_is_integer_layer(layer))
        return;
    problem->largest_input = cvp_largest_input(layer);
    problem->largest_weight = cvp_largest_weight(layer);
    /* Evenly spread weights reach half, give or take. */
    problem->likely_sum = 0.55 * largest_sum(layer, problem);
}

double cvp_exact_up_to(const cvp_problem *problem, const cvp_algorithm *algorithm,
                       const cvp_recipe *recipe) {
    if (!cvp_is_narrow(problem->gemm))
        return algorithm->transforms ? 0 : 0x1p24;
    if (!algorithm->transforms)
        return INFINITY;
    /* An odd factor has an inverse, and so takes no room. */
    const int64_t factor = algorithm->sum_factor(recipe);
    return (double)INT32_MAX / (double)(factor & -factor) - 1;
}

cvp_suitability cvp_suits(const cvp_layer *layer, const cvp_problem *problem,
                          const cvp_algorithm *algorithm, const cvp_recipe *recipe) {
    if (cvp_is_integer_layer(layer)) {
        const double limit = cvp_exact_up_to(problem, algorithm, recipe);
        /* Where nothing but float32 suits a layer's shape, it is worth a try for trained weights.
         */
        const double usual = problem->likely_sum / (algorithm->uses_gemm ? 1 : 3);
        return limit >= largest_sum(layer, problem) ? CVP_ANY_WEIGHTS
               : limit >= usual                     ? CVP_USUAL_WEIGHTS
                                                    : CVP_NO_WEIGHTS;
    }
    const cvp_gemm *gemm = problem->gemm;
    const bool rounds =
        gemm->scaled || (gemm->operands == CVP_BF16 && !holds_bfloats(&layer->desc));
    return rounds || algorithm->transforms ? CVP_USUAL_WEIGHTS : CVP_ANY_WEIGHTS;
}
