/* oneDNN as a contender, in each layout that the rule allows. */
#include "compare/race.h"
#include "support/support.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum format { ANY, LAST, BLOCK16, BLOCK8, FIRST, FORMATS } format;

static const char *const FORMAT_NAMES[FORMATS] = {"any", "last", "16c", "8c", "first"};
static const dnnl_format_tag_t TAGS[FORMATS][CVP_MAX_RANK] = {
    [ANY] = {dnnl_format_tag_any, dnnl_format_tag_any, dnnl_format_tag_any},
    [LAST] = {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc},
    [BLOCK16] = {dnnl_nCw16c, dnnl_nChw16c, dnnl_nCdhw16c},
    [BLOCK8] = {dnnl_nCw8c, dnnl_nChw8c, dnnl_nCdhw8c},
    [FIRST] = {dnnl_ncw, dnnl_nchw, dnnl_ncdhw},
};

/* Source and destination. Those from a plain source serve first layers. */
static const format PAIRS[][2] = {{LAST, LAST},   {BLOCK16, BLOCK16}, {BLOCK8, BLOCK8},
                                  {FIRST, FIRST}, {FIRST, BLOCK16},   {FIRST, BLOCK8},
                                  {FIRST, LAST},  {LAST, BLOCK16},    {ANY, ANY}};
enum { PAIR_COUNT = sizeof PAIRS / sizeof *PAIRS };

typedef struct types {
    dnnl_data_type_t tensors, weights;
    const char *name;
} types;

static const types FLOATS = {dnnl_f32, dnnl_f32, "f32"}, BFLOATS = {dnnl_bf16, dnnl_bf16, "bf16"},
                   BYTES = {dnnl_u8, dnnl_s8, "u8"};

typedef struct step {
    dnnl_primitive_t primitive;
    int arg_count;
    dnnl_exec_arg_t args[8];
} step;

/* The operator, between reorders where its layouts are not the required one. */
typedef struct pipeline {
    const layer *layer;
    bool bytes;
    int step_count;
    step steps[3];
    dnnl_memory_t result;
} pipeline;

static dnnl_engine_t engine;
static dnnl_stream_t stream;

static void check(dnnl_status_t status) {
    if (status != dnnl_success)
        fail("oneDNN: %s", dnnl_status2str(status));
}

static dnnl_memory_desc_t tensor_desc(const cvp_shape *shape, dnnl_data_type_t type, format f) {
    dnnl_dims_t dims;
    int count = shape_dims(shape, dims);
    dnnl_memory_desc_t desc = nullptr;
    check(dnnl_memory_desc_create_with_tag(&desc, count, dims, type, TAGS[f][shape->rank - 1]));
    return desc;
}

static dnnl_memory_desc_t list_desc(int64_t count, dnnl_data_type_t type) {
    dnnl_memory_desc_t desc = nullptr;
    check(dnnl_memory_desc_create_with_tag(&desc, 1, (dnnl_dims_t){count}, type, dnnl_a));
    return desc;
}

static dnnl_memory_desc_t bias_desc(const layer *l) {
    return list_desc(l->conv.out_channels, dnnl_f32);
}

static dnnl_primitive_attr_t attributes(const layer *l, types t) {
    dnnl_primitive_attr_t attr = nullptr;
    check(dnnl_primitive_attr_create(&attr));
    if (t.tensors != dnnl_u8)
        return attr;
    check(dnnl_primitive_attr_set_scales_mask(attr, DNNL_ARG_SRC, 0));
    check(dnnl_primitive_attr_set_scales_mask(attr, DNNL_ARG_WEIGHTS, l->conv.groups > 1 ? 3 : 1));
    check(dnnl_primitive_attr_set_scales_mask(attr, DNNL_ARG_DST, 0));
    check(dnnl_primitive_attr_set_zero_points_mask(attr, DNNL_ARG_DST, 0));
    return attr;
}

/* As the layer holds them, or left for oneDNN to choose. */
static dnnl_memory_desc_t weights_desc(const layer *l, dnnl_data_type_t type, bool plain) {
    const cvp_conv_desc *d = &l->conv;
    int64_t in = d->in_channels / d->groups;
    int64_t out = d->out_channels / d->groups;
    int64_t dims[DNNL_MAX_NDIMS + 1] = {d->groups, out, in};
    int64_t strides[DNNL_MAX_NDIMS + 1] = {};
    int64_t taps = 1;
    for (int axis = d->rank - 1; axis >= 0; axis--) {
        dims[3 + axis] = d->window.kernel[axis];
        strides[3 + axis] = taps;
        taps *= d->window.kernel[axis];
    }
    strides[0] = out * in * taps;
    strides[1] = d->transposed ? taps : in * taps;
    strides[2] = d->transposed ? out * taps : taps;
    int skip = d->groups == 1;
    int count = 3 + d->rank - skip;
    dnnl_memory_desc_t desc = nullptr;
    check(plain ? dnnl_memory_desc_create_with_strides(&desc, count, dims + skip, type,
                                                       strides + skip)
                : dnnl_memory_desc_create_with_tag(&desc, count, dims + skip, type,
                                                   dnnl_format_tag_any));
    return desc;
}

/* NULL if oneDNN has no implementation for the pair. */
static dnnl_primitive_desc_t describe(const layer *l, types t, const format pair[2]) {
    const cvp_window *w = &l->conv.window;
    dnnl_dims_t kernel;
    dnnl_dims_t stride;
    dnnl_dims_t gaps;
    dnnl_dims_t before;
    dnnl_dims_t after;
    for (int axis = 0; axis < l->conv.rank; axis++) {
        kernel[axis] = w->kernel[axis];
        stride[axis] = w->stride[axis];
        gaps[axis] = w->dilation[axis] - 1;
        before[axis] = w->pad_before[axis];
        after[axis] = w->pad_after[axis] - l->conv.output_pad[axis];
        /* ceil_mode is expressed as more padding at the end. */
        int64_t overhang = (l->dst_shape.size[axis] - 1) * stride[axis] - before[axis] +
                           (kernel[axis] - 1) * w->dilation[axis] + 1 - l->conv.size[axis];
        if (l->pool.ceil_mode && overhang > after[axis])
            after[axis] = overhang;
    }
    dnnl_memory_desc_t src = tensor_desc(&l->src_shape, t.tensors, pair[0]);
    dnnl_memory_desc_t dst = tensor_desc(&l->dst_shape, t.tensors, pair[1]);
    dnnl_primitive_desc_t desc = nullptr;
    dnnl_status_t status = dnnl_unimplemented;
    if (l->op == CONV)
        status = dnnl_convolution_forward_primitive_desc_create(
            &desc, engine, dnnl_forward_inference, dnnl_convolution_auto, src,
            weights_desc(l, t.weights, false), bias_desc(l), dst, stride, gaps, before, after,
            attributes(l, t));
    else if (l->op == CONV_TRANSPOSE)
        status = dnnl_deconvolution_forward_primitive_desc_create(
            &desc, engine, dnnl_forward_inference, dnnl_deconvolution_direct, src,
            weights_desc(l, t.weights, false), bias_desc(l), dst, stride, gaps, before, after,
            attributes(l, t));
    else if (pair[0] != ANY)
        status = dnnl_pooling_forward_primitive_desc_create(
            &desc, engine, dnnl_forward_inference,
            l->op == MAX_POOL ? dnnl_pooling_max : dnnl_pooling_avg_exclude_padding, src, dst,
            stride, kernel, gaps, before, after, nullptr);
    return status == dnnl_success ? desc : nullptr;
}

static const char *implementation(const_dnnl_primitive_desc_t desc) {
    const char *name = nullptr;
    check(dnnl_primitive_desc_query(desc, dnnl_query_impl_info_str, 0, (void *)&name));
    return name;
}

static const_dnnl_memory_desc_t wanted(const_dnnl_primitive_desc_t desc, dnnl_query_t what) {
    return dnnl_primitive_desc_query_md(desc, what, 0);
}

static dnnl_memory_t wrap(const_dnnl_memory_desc_t desc, void *data) {
    dnnl_memory_t memory = nullptr;
    check(dnnl_memory_create(&memory, desc, engine, data));
    return memory;
}

static dnnl_memory_t allocate(const_dnnl_memory_desc_t desc) {
    return wrap(desc, buffer_new(dnnl_memory_desc_get_size(desc)));
}

static step reorder(dnnl_memory_t from, dnnl_memory_t to) {
    const_dnnl_memory_desc_t from_desc = nullptr;
    const_dnnl_memory_desc_t to_desc = nullptr;
    check(dnnl_memory_get_memory_desc(from, &from_desc));
    check(dnnl_memory_get_memory_desc(to, &to_desc));
    dnnl_primitive_desc_t desc = nullptr;
    check(dnnl_reorder_primitive_desc_create(&desc, from_desc, engine, to_desc, engine, nullptr));
    step s = {.arg_count = 2, .args = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
    check(dnnl_primitive_create(&s.primitive, desc));
    return s;
}

/* With OpenMP the call is synchronous, so the peer is spared a dnnl_stream_wait. */
static void execute(const step *s) {
    check(dnnl_primitive_execute(s->primitive, stream, s->arg_count, s->args));
}

static void copy(dnnl_memory_t from, dnnl_memory_t to) {
    step s = reorder(from, to);
    execute(&s);
}

static dnnl_memory_t copy_of(dnnl_memory_t from, const_dnnl_memory_desc_t desc) {
    dnnl_memory_t to = allocate(desc);
    copy(from, to);
    return to;
}

static void run(void *state) {
    const pipeline *p = state;
    for (int i = 0; i < p->step_count; i++)
        execute(&p->steps[i]);
}

static void read_result(void *state, float *values) {
    const pipeline *p = state;
    copy(p->result, wrap(tensor_desc(&p->layer->dst_shape, dnnl_f32, FIRST), values));
    const cvp_storage dst = p->layer->conv.dst;
    for (int64_t i = 0, count = p->bytes ? shape_elements(&p->layer->dst_shape) : 0; i < count; i++)
        values[i] = (values[i] - (float)dst.zero_point) * dst.scale;
}

static void add_list(step *s, int argument, int64_t count, dnnl_data_type_t type,
                     const void *data) {
    s->args[s->arg_count++] =
        (dnnl_exec_arg_t){argument, wrap(list_desc(count, type), (void *)data)};
}

static void add_quantization(step *s, const cvp_conv_desc *d) {
    add_list(s, DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, 1, dnnl_f32, &d->src.scale);
    add_list(s, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, d->out_channels, dnnl_f32,
             d->weight_scales);
    add_list(s, DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, 1, dnnl_f32, &d->dst.scale);
    add_list(s, DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, 1, dnnl_s32, &d->dst.zero_point);
}

static void enter(race *r, const layer *l, types t, const_dnnl_primitive_desc_t desc,
                  const format pair[2]) {
    const_dnnl_memory_desc_t src_desc = wanted(desc, dnnl_query_src_md);
    const_dnnl_memory_desc_t dst_desc = wanted(desc, dnnl_query_dst_md);
    const bool bytes = t.tensors == dnnl_u8;
    dnnl_memory_t given =
        wrap(tensor_desc(&l->src_shape, bytes ? dnnl_u8 : dnnl_f32, FIRST),
             bytes ? buffer_converted(&l->src_shape, l->src, CVP_U8, l->conv.src) : l->src);
    dnnl_memory_t src = copy_of(given, src_desc);
    dnnl_memory_t dst = allocate(dst_desc);
    step main = {.arg_count = 2, .args = {{DNNL_ARG_SRC, src}, {DNNL_ARG_DST, dst}}};
    check(dnnl_primitive_create(&main.primitive, desc));
    if (layer_is_conv(l)) {
        dnnl_memory_t weights = bytes ? wrap(weights_desc(l, dnnl_s8, true), l->integer_weights)
                                      : wrap(weights_desc(l, dnnl_f32, true), l->weights);
        main.args[main.arg_count++] = (dnnl_exec_arg_t){
            DNNL_ARG_WEIGHTS, copy_of(weights, wanted(desc, dnnl_query_weights_md))};
        add_list(&main, DNNL_ARG_BIAS, l->conv.out_channels, dnnl_f32, l->bias);
        if (bytes)
            add_quantization(&main, &l->conv);
    }

    bool fixed = l->layouts == RULE_FIRST || l->layouts == RULE_LAST;
    format required = l->layouts == RULE_FIRST ? FIRST : LAST;
    dnnl_memory_desc_t outer_src = tensor_desc(&l->src_shape, t.tensors, required);
    dnnl_memory_desc_t outer_dst = tensor_desc(&l->dst_shape, t.tensors, required);
    pipeline *p = buffer_new(sizeof *p);
    *p = (pipeline){.layer = l, bytes, .result = dst};
    if (fixed && !dnnl_memory_desc_equal(outer_src, src_desc))
        p->steps[p->step_count++] = reorder(copy_of(given, outer_src), src);
    p->steps[p->step_count++] = main;
    if (fixed && !dnnl_memory_desc_equal(outer_dst, dst_desc)) {
        p->result = allocate(outer_dst);
        p->steps[p->step_count++] = reorder(dst, p->result);
    }

    contender c = {.side = layer_is_integer(l) && !bytes ? SIDE_CHECK : SIDE_PEER,
                   .state = p,
                   .run = run,
                   .read = read_result};
    (void)snprintf(c.name, sizeof c.name, "onednn %s %s [%s>%s]%s", t.name, implementation(desc),
                   FORMAT_NAMES[pair[0]], FORMAT_NAMES[pair[1]],
                   p->step_count > 1 ? " + reorder" : "");
    race_enter(r, &c);
}

static bool allowed(layout_rule rule, const format pair[2]) {
    return rule != RULE_BLOCKED || (pair[0] == pair[1] && pair[0] != FIRST);
}

static bool same(const_dnnl_primitive_desc_t a, const_dnnl_primitive_desc_t b) {
    return strcmp(implementation(a), implementation(b)) == 0 &&
           dnnl_memory_desc_equal(wanted(a, dnnl_query_src_md), wanted(b, dnnl_query_src_md)) &&
           dnnl_memory_desc_equal(wanted(a, dnnl_query_dst_md), wanted(b, dnnl_query_dst_md));
}

/* These accept every layout, and take a hundred times as long as a tuned kernel. */
static bool is_fallback(const layer *l, const_dnnl_primitive_desc_t desc) {
    const char *name = implementation(desc);
    bool depthwise = l->conv.groups >= CVP_BLOCK && l->conv.groups == l->conv.in_channels;
    return strstr(name, "ref:") || (depthwise && strstr(name, ":gemm:"));
}

/* Enters the tuned implementations, or without any and if `desperate`, the others. */
static bool enter_types(race *r, const layer *l, types t, bool desperate) {
    dnnl_primitive_desc_t descs[PAIR_COUNT] = {};
    bool any_tuned = false;
    bool any = false;
    for (int i = 0; i < PAIR_COUNT; i++) {
        descs[i] = allowed(l->layouts, PAIRS[i]) ? describe(l, t, PAIRS[i]) : nullptr;
        for (int earlier = 0; earlier < i && descs[i]; earlier++)
            if (descs[earlier] && same(descs[earlier], descs[i]))
                descs[i] = nullptr;
        any |= descs[i] != nullptr;
        any_tuned |= descs[i] && !is_fallback(l, descs[i]);
    }
    for (int i = 0; i < PAIR_COUNT; i++)
        if (descs[i] && ((desperate && !any_tuned) || !is_fallback(l, descs[i]))) {
            enter(r, l, t, descs[i], PAIRS[i]);
            /* Beside an integer layer, float32 gives only the expected result. */
            if (layer_is_integer(l) && t.tensors == dnnl_f32)
                break;
        }
    return any;
}

void enter_onednn(race *r, const layer *l) {
    /* With one channel, the cache would hand out one plain layout's primitive for the other. */
    check(dnnl_set_primitive_cache_capacity(0));
    check(dnnl_engine_create(&engine, dnnl_cpu, 0));
    check(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    if (!enter_types(r, l, FLOATS, true) ||
        (layer_is_integer(l) && !enter_types(r, l, BYTES, true)))
        fail("oneDNN does not compute this layer");
    if (layer_is_narrow(l) && !layer_is_integer(l))
        enter_types(r, l, BFLOATS, false);
}
