#include "layout/quantization.h"

#include <math.h>

cvp_status cvp_check_scale(const char *name, float scale, cvp_error *error) {
    if (scale > 0 && isfinite(scale))
        return CVP_OK;
    return CVP_INVALID(error, "%s is %g; must be finite and above 0", name, (double)scale);
}

cvp_status cvp_check_zero_point(const char *name, int32_t zero_point, cvp_type type,
                                cvp_error *error) {
    const cvp_type_traits traits = cvp_traits(type);
    if (zero_point >= traits.least && zero_point <= traits.most)
        return CVP_OK;
    return CVP_INVALID(error, "%s is %d; must be from %d to %d for %s", name, (int)zero_point,
                       traits.least, traits.most, traits.name);
}

cvp_status cvp_check_quantization(const cvp_tensor *src, const cvp_tensor *dst, bool scaled,
                                  cvp_error *error) {
    for (int i = 0; i < 2; i++) {
        const cvp_tensor *t = i ? dst : src;
        if (!cvp_is_quantized(t->view.type))
            continue;
        if (scaled)
            CVP_TRY(cvp_check_scale(i ? "dst.scale" : "src.scale", t->storage.scale, error));
        CVP_TRY(cvp_check_zero_point(i ? "dst.zero_point" : "src.zero_point", t->storage.zero_point,
                                     t->view.type, error));
    }
    return CVP_OK;
}

cvp_requantization cvp_saturate_to(const cvp_tensor *dst) {
    const cvp_type_traits traits = cvp_traits(dst->view.type);
    const int zero = dst->view.zero_point;
    return (cvp_requantization){
        .zero = zero, .least = (float)(traits.least - zero), .most = (float)(traits.most - zero)};
}

const cvp_epilogue *cvp_recode(const cvp_tensor *src, const cvp_tensor *dst,
                               cvp_recoding *recoding) {
    if (!cvp_traits(src->view.type).integer && !cvp_traits(dst->view.type).integer)
        return nullptr;
    const bool from_bytes = cvp_is_quantized(src->view.type),
               to_bytes = cvp_is_quantized(dst->view.type);
    const bool same_scale = from_bytes && to_bytes && src->storage.scale == dst->storage.scale;
    for (int lane = 0; lane < CVP_BLOCK; lane++)
        recoding->scales[lane] = from_bytes && !same_scale ? src->storage.scale : 1;
    recoding->requantization = cvp_saturate_to(dst);
    recoding->requantization.scales.values = recoding->scales;
    recoding->requantization.divisor = to_bytes && !same_scale ? dst->storage.scale : 0;
    recoding->epilogue = (cvp_epilogue){.requantization = &recoding->requantization};
    return &recoding->epilogue;
}
