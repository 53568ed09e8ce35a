#include "harness/random.h"

#include "harness/buffer.h"

#include <stdlib.h>

/** Knuth's 64-bit linear congruence, with its weak low bits mixed away. */
static uint64_t next(rng *r) {
    r->state = r->state * 6364136223846793005U + 1442695040888963407U;
    const uint64_t mixed = (r->state ^ r->state >> 32) * 6364136223846793005U;
    return mixed ^ mixed >> 32;
}

int64_t between(rng *r, int64_t low, int64_t high) {
    return low + (int64_t)(next(r) % (uint64_t)(high - low + 1));
}

double bell(rng *r) {
    const uint64_t bits = next(r), third = (1U << 21) - 1;
    return (double)((bits & third) + (bits >> 21 & third) + (bits >> 42 & third)) * 0x1p-20 - 3;
}

trial_storage random_storage(rng *r, int64_t channels) {
    trial_storage storage = {.layout = between(r, CVP_CHANNELS_FIRST, CVP_BLOCKED)};
    if (one_in(r, 3)) {
        storage.first = one_in(r, 2) ? CVP_BLOCK * between(r, 0, 2) : between(r, 1, 20);
        storage.parent = storage.first + channels + (one_in(r, 3) ? 0 : between(r, 1, 20));
    }
    return storage;
}

/** Puts source and destination side by side in one parent, if their spatial sizes agree. */
static void share_parent(rng *r, trial *t) {
    cvp_shape shape;
    if (infer_shape(t, &shape, nullptr) != CVP_OK)
        return;
    for (int axis = 0; axis < t->rank; axis++)
        if (shape.size[axis] != t->size[axis])
            return;
    const bool source_leads = one_in(r, 2);
    const int64_t gap = PICK(r, 0, 0, 3, 16);
    t->shared = true;
    t->dst.layout = t->src.layout;
    t->src.parent = t->dst.parent = t->in + gap + shape.channels;
    t->src.first = source_leads ? 0 : shape.channels + gap;
    t->dst.first = source_leads ? t->in + gap : 0;
}

trial with_random_options(trial t, int64_t seed) {
    rng *r = &(rng){~(uint64_t)seed};
    t.seed = seed;
    t.type = PICK(r, CVP_F32, CVP_F32, CVP_F32, CVP_F32, CVP_F16, CVP_BF16);
    t.src = random_storage(r, t.in);
    t.dst = random_storage(r, is_pooling(&t) ? t.in : t.out);
    if (one_in(r, 2))
        t.dst.layout = t.src.layout;
    if (one_in(r, 6)) {
        share_parent(r, &t);
    } else if (one_in(r, 4)) {
        t.dst_type = between(r, 1, 3);
        t.weight_type = between(r, 0, 3);
    }
    t.placement = PICK(r, AT_END, AT_END, AT_START, SKEWED);
    t.workers = PICK(r, 1, 1, 1, 2, 3);
    if (!is_pooling(&t)) {
        t.order = between(r, CVP_WEIGHTS_OI, CVP_WEIGHTS_IO);
        t.precision = one_in(r, 8);
        t.bias = !one_in(r, 4);
        t.residual = PICK(r, NO_RESIDUAL, NO_RESIDUAL, SEPARATE, IN_PLACE);
        t.activation = one_in(r, 2) ? CVP_IDENTITY : between(r, CVP_RELU, CVP_ERF);
        if (t.op == CONV && one_in(r, 6))
            t.border = between(r, CVP_BORDER_REFLECT, CVP_BORDER_WRAP);
        if (t.border && trial_work(&t) > 1e8)
            t.border = CVP_BORDER_ZERO;
    }
    return t;
}

trial quantized(trial t, int64_t seed) {
    rng *r = &(rng){(uint64_t)seed << 8};
    t.seed = seed;
    t.type = PICK(r, CVP_U8, CVP_U8, CVP_I8);
    t.weight_type = 1 + PICK(r, CVP_I8, CVP_I8, CVP_U8);
    t.zeros = PICK(r, SYMMETRIC, SYMMETRIC, SYMMETRIC, SHARED_ZERO, EACH_ZERO);
    const int64_t other =
        is_pooling(&t) ? between(r, CVP_F32, CVP_I8) : PICK(r, CVP_U8, CVP_I8, CVP_I32, CVP_F32);
    t.dst_type = t.shared || one_in(r, 2) ? 0 : 1 + other;
    if (dst_type_of(&t) == CVP_I32)
        t.residual = t.activation = 0;
    if (is_pooling(&t) && !t.shared && is_8_bit(dst_type_of(&t)) && one_in(r, 10)) {
        t.dst_type = 1 + dst_type_of(&t);
        t.type = between(r, CVP_F32, CVP_BF16);
    }
    return t;
}

static int64_t random_channels(rng *r) {
    return one_in(r, 2) ? PICK(r, 1, 1, 2, 3, 4, 8, 16, 17, 32, 48, 64, 80) : between(r, 1, 70);
}

static void choose_groups(rng *r, trial *t) {
    switch (between(r, 0, 5)) {
    case 0: /* depthwise, perhaps with a multiplier */
        t->groups = t->in = random_channels(r);
        t->out = t->in * PICK(r, 1, 1, 1, 2, 3, 4);
        break;
    case 1: /* the usual widths */
        t->groups = between(r, 2, 9);
        t->in = t->out = t->groups * PICK(r, 2, 4, 8, 16, 24);
        break;
    case 2:
        t->groups = between(r, 2, 5);
        t->in = t->groups * between(r, 1, 18);
        t->out = t->groups * between(r, 1, 18);
        break;
    default: t->in = random_channels(r); t->out = random_channels(r);
    }
}

/** Half are windows as networks have them; the rest are odd on each axis in its own way. */
static void choose_window(rng *r, trial *t) {
    const bool usual = one_in(r, 2);
    const int64_t kernel = PICK(r, 1, 2, 3, 3, 3, 5, 7), stride = PICK(r, 1, 1, 2);
    const int64_t largest = (const int64_t[]){0, 150, 36, 14}[t->rank];
    t->padding = one_in(r, 4) ? between(r, CVP_PAD_SAME_UPPER, CVP_PAD_SAME_LOWER) : 0;
    for (int axis = 0; axis < t->rank; axis++) {
        t->size[axis] = between(r, 1, one_in(r, 3) ? 6 : largest);
        t->kernel[axis] = usual ? kernel : PICK(r, 1, 1, 2, 3, 3, 4, 5, 6, 7, 9, 11, 17);
        t->stride[axis] = usual ? stride : PICK(r, 1, 1, 1, 2, 2, 3, 4, 7);
        t->dilation[axis] = usual ? 1 : PICK(r, 1, 1, 1, 2, 3, 5);
        if (t->padding == CVP_PAD_EXPLICIT) {
            t->before[axis] = usual ? (kernel - 1) / 2 : between(r, 0, t->kernel[axis] + 2);
            t->after[axis] = usual ? (kernel - 1) / 2 : between(r, 0, t->kernel[axis] + 2);
        }
        if (t->op == TRANSPOSED && one_in(r, 2))
            t->output_pad[axis] = between(r, 0, t->stride[axis]);
    }
}

static void choose_pooling(rng *r, trial *t) {
    t->in = random_channels(r);
    t->ceil = one_in(r, 3);
    if (t->op == AVERAGE) {
        t->count_pad = one_in(r, 2);
        t->divisor = one_in(r, 6) ? between(r, 1, 9) : 0;
    }
    if (one_in(r, 6))
        for (int axis = 0; axis < t->rank; axis++)
            t->adaptive[axis] = one_in(r, 2) ? 1 : between(r, 1, t->size[axis] + 3);
}

trial random_trial(int64_t op, int64_t seed) {
    rng *r = &(rng){(uint64_t)(seed * 4 + op)};
    for (;;) {
        trial t = parse("conv");
        t.op = op;
        t.rank = PICK(r, 1, 2, 2, 3);
        t.batch = PICK(r, 1, 1, 1, 2, 3);
        choose_window(r, &t);
        if (is_pooling(&t))
            choose_pooling(r, &t);
        else
            choose_groups(r, &t);
        if (trial_work(&t) < 3e6)
            return with_random_options(t, seed);
    }
}

int64_t seeds(int64_t count) {
    const char *percent = getenv("CONVPOOL_TEST_PERCENT");
    return percent ? (count * strtoll(percent, nullptr, 10) + 99) / 100 : count;
}

bool affordable(const trial *t) { return trial_work(t) <= (double)seeds(1000000000); }
