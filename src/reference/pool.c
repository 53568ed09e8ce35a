#include <convpool/reference.h>

#include "base/error.h"
#include "reference/axis.h"
#include "reference/elements.h"

typedef struct problem {
    const cvp_pool_desc *desc;
    ref_tensor in, out;
    const void *src;
    void *dst;
} problem;

/** One output's window on one axis: its taps on the input, and how many an average counts. */
typedef struct span {
    ref_taps taps;
    int64_t counted;
} span;

static span adaptive_span(int64_t o, int64_t size, int64_t outputs) {
    const int64_t first = (int64_t)((cvp_int128)o * size / outputs);
    const int64_t end = (int64_t)(((cvp_int128)(o + 1) * size + outputs - 1) / outputs);
    return (span){{0, 1, first, end}, end - first};
}

static span span_of(const problem *p, int axis, int64_t o) {
    const int64_t size = p->in.size[axis];
    const int64_t outputs = p->out.size[axis];
    if (p->desc->adaptive)
        return adaptive_span(o, size, outputs);
    const ref_axis a = ref_window_axis(&p->desc->window, p->desc->rank, axis, size, outputs);
    const int64_t origin = o * a.stride - a.before;
    const ref_taps taps = ref_taps_inside(&a, origin, 0, size);
    const ref_taps counted =
        p->desc->count_include_pad ? ref_taps_inside(&a, origin, -a.before, size + a.after) : taps;
    return (span){taps, counted.end - counted.first};
}

static double combine(cvp_pool_kind kind, double total, double x) {
    if (kind == CVP_POOL_AVERAGE)
        return total + x;
    return x > total || isnan(x) ? x : total;
}

static double reduce(const problem *p, const span spans[3], int64_t image, int64_t channel) {
    const ref_taps *d = &spans[0].taps, *h = &spans[1].taps, *w = &spans[2].taps;
    double total = p->desc->kind == CVP_POOL_MAX ? -INFINITY : 0;
    for (int64_t z = d->first; z < d->end; z++) {
        for (int64_t y = h->first; y < h->end; y++) {
            for (int64_t x = w->first; x < w->end; x++) {
                const int64_t pixel = ref_pixel(&p->in, ref_tap_position(d, z),
                                                ref_tap_position(h, y), ref_tap_position(w, x));
                const int64_t index = ref_index(&p->in, image, channel, pixel);
                total =
                    combine(p->desc->kind, total, ref_load(p->in.type, p->src, index) - p->in.zero);
            }
        }
    }
    return total;
}

/** With an 8-bit side, each step rounds to float32. Equal scales cancel. */
static void store(const problem *p, int64_t index, double result) {
    const bool from_bytes = ref_is_8_bit(p->in.type);
    const float real = (float)result * p->in.scale;
    if (!ref_is_8_bit(p->out.type))
        ref_store(p->out.type, p->dst, index, from_bytes ? real : result);
    else if (from_bytes && p->in.scale == p->out.scale)
        ref_store_steps(&p->out, p->dst, index, (float)result);
    else
        ref_store_steps(&p->out, p->dst, index, real / p->out.scale);
}

static void pool_pixel(const problem *p, int64_t image, int64_t pixel) {
    span spans[3];
    double divisor = 1;
    for (int axis = 0; axis < 3; axis++) {
        spans[axis] = span_of(p, axis, ref_coordinate(&p->out, pixel, axis));
        divisor *= (double)spans[axis].counted;
    }
    if (p->desc->divisor_override)
        divisor = (double)p->desc->divisor_override;
    if (p->desc->kind == CVP_POOL_MAX || divisor == 0)
        divisor = 1;
    for (int64_t channel = 0; channel < p->out.channels; channel++)
        store(p, ref_index(&p->out, image, channel, pixel),
              reduce(p, spans, image, channel) / divisor);
    ref_zero_spare_lanes(&p->out, p->dst, image, pixel);
}

cvp_status cvp_pool_reference(const cvp_pool_desc *desc, const void *src, void *dst,
                              cvp_error *error) {
    cvp_shape shape;
    CVP_TRY(cvp_pool_infer_shape(desc, &shape, error));
    if (shape.batch == 0)
        return CVP_OK;
    CVP_REQUIRE(src, error);
    CVP_REQUIRE(dst, error);

    const problem p = {desc,
                       ref_describe(desc->rank, desc->channels, desc->size, desc->type, desc->src),
                       ref_describe(desc->rank, shape.channels, shape.size,
                                    desc->mixed_types ? desc->dst_type : desc->type, desc->dst),
                       src, dst};
    for (int64_t image = 0; image < shape.batch; image++)
        for (int64_t pixel = 0; pixel < p.out.pixels; pixel++)
            pool_pixel(&p, image, pixel);
    return CVP_OK;
}
