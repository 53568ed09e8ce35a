/* convpool as a contender, through its public API. */
#include "compare/race.h"
#include "compare/simulate.h"
#include "support/support.h"

#include <convpool/pthreadpool.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAYOUTS = CVP_BLOCKED + 1, PLANNING_REPEATS = 5, LARGEST_TILE = 8 };

/* What all our contenders share. Tensors are made on first use. */
typedef struct team {
    race *race;
    const layer *layer;
    const cvp_executor *executor;
    void *src[LAYOUTS], *dst[LAYOUTS];
    void *weights, *bias;
} team;

typedef struct plan {
    const team *team;
    cvp_layout src_layout, dst_layout;
    cvp_conv *conv;
    cvp_pool *pool;
    void *packed, *workspace;
} plan;

static void run_conv(void *state) {
    const plan *p = state;
    cvp_conv_args args = {.src = p->team->src[p->src_layout],
                          .dst = p->team->dst[p->dst_layout],
                          .packed = p->packed,
                          .workspace = p->workspace};
    MUST(cvp_conv_run, p->conv, &args, p->team->executor);
}

static void run_pool(void *state) {
    const plan *p = state;
    cvp_pool_args args = {.src = p->team->src[p->src_layout],
                          .dst = p->team->dst[p->dst_layout],
                          .workspace = p->workspace};
    MUST(cvp_pool_run, p->pool, &args, p->team->executor);
}

static void read_result(void *state, float *values) {
    const plan *p = state;
    const layer *l = p->team->layer;
    cvp_storage storage = l->conv.dst;
    storage.layout = p->dst_layout;
    MUST(cvp_tensor_convert, &l->dst_shape, p->team->dst[p->dst_layout], l->conv.type, storage,
         values, CVP_F32, (cvp_storage){}, nullptr);
}

static void destroy_plans(plan *p) {
    if (p->conv)
        cvp_conv_destroy(p->conv);
    if (p->pool)
        cvp_pool_destroy(p->pool);
}

static void release(void *state) {
    plan *p = state;
    destroy_plans(p);
    free(p->packed);
    free(p->workspace);
    free(p);
}

/* Returns the least time that planning takes. */
static double create(plan *p, const cvp_conv_desc *conv) {
    const layer *l = p->team->layer;
    cvp_pool_desc pool = l->pool;
    pool.src = conv->src;
    pool.dst = conv->dst;
    double least = INFINITY;
    for (int i = 0; i < PLANNING_REPEATS; i++) {
        destroy_plans(p);
        double start = seconds_now();
        if (layer_is_conv(l))
            MUST(cvp_conv_create, conv, &p->conv);
        else
            MUST(cvp_pool_create, &pool, &p->pool);
        least = fmin(least, seconds_now() - start);
    }
    return least;
}

/* Returns the time that packing takes. */
static double pack(plan *p) {
    p->packed = buffer_new(cvp_conv_packed_bytes(p->conv));
    double start = seconds_now();
    MUST(cvp_conv_pack, p->conv, p->team->weights, p->team->bias, p->packed);
    return seconds_now() - start;
}

static void prepare_tensors(team *t, cvp_storage storage, cvp_layout dst) {
    const cvp_layout src = storage.layout;
    const layer *l = t->layer;
    size_t dst_bytes = tensor_bytes(&l->dst_shape, l->conv.type, dst);
    if (!t->src[src])
        t->src[src] = buffer_converted(&l->src_shape, l->src, l->conv.type, storage);
    if (!t->dst[dst])
        t->dst[dst] = buffer_new(dst_bytes);
    /* NaN in any float type, so that nobody passes on an earlier contender's result. */
    memset(t->dst[dst], 0xFF, dst_bytes);
}

static void enter(team *t, side s, const cvp_conv_desc *desc) {
    static const char *const NAMES[LAYOUTS] = {"first", "last", "blocked"};
    const layer *l = t->layer;
    plan *p = buffer_new(sizeof *p);
    *p = (plan){.team = t, .src_layout = desc->src.layout, .dst_layout = desc->dst.layout};
    contender c = {.side = s, .state = p, .read = read_result, .release = release};
    c.plan_seconds = create(p, desc);
    if (p->conv) {
        c.run = run_conv;
        c.pack_seconds = pack(p);
        c.workspace_bytes = cvp_conv_workspace_bytes(p->conv, l->threads);
    } else {
        c.run = run_pool;
        c.workspace_bytes = cvp_pool_workspace_bytes(p->pool, l->threads);
    }
    p->workspace = buffer_new(c.workspace_bytes);
    const char *algorithm = p->conv ? cvp_conv_algorithm(p->conv) : cvp_pool_algorithm(p->pool);
    if (l->layouts == RULE_ANY)
        (void)snprintf(c.name, sizeof c.name, "%s [%s>%s]", algorithm, NAMES[p->src_layout],
                       NAMES[p->dst_layout]);
    else
        (void)snprintf(c.name, sizeof c.name, "%s", algorithm);
    prepare_tensors(t, desc->src, p->dst_layout);
    race_enter(t->race, &c);
}

static bool accepted(const cvp_conv_desc *desc) {
    cvp_conv *conv = nullptr;
    cvp_status status = cvp_conv_create(desc, &conv, nullptr);
    cvp_conv_destroy(conv);
    return status == CVP_OK;
}

/* Counts through all tiles from 1x1x1 on; false after the last. */
static bool next_tile(cvp_conv_desc *desc) {
    for (int axis = 0; axis < desc->rank; axis++) {
        if (++desc->tile[axis] <= LARGEST_TILE)
            return true;
        desc->tile[axis] = 1;
    }
    return false;
}

/* Whether a smaller tile covers some axis of the output in as many steps. */
static bool wasteful(const cvp_conv_desc *desc, const cvp_shape *output) {
    bool found = false;
    for (int axis = 0; axis < desc->rank && !desc->transposed; axis++) {
        int64_t last = (output->size[axis] - 1) / desc->window.dilation[axis];
        int tile = desc->tile[axis];
        found |= tile > 1 && last / tile == last / (tile - 1);
    }
    return found;
}

static void enter_forced(team *t, const cvp_conv_desc *automatic) {
    static const char *const OPERANDS[] = {"float32", "bfloat16", "int16", "int8"};
    for (size_t kind = 0; kind < COUNT(OPERANDS); kind++)
        for (int index = 0; cvp_conv_algorithm_name(index); index++) {
            cvp_conv_desc desc = *automatic;
            desc.algorithm = cvp_conv_algorithm_name(index);
            desc.operands = OPERANDS[kind];
            bool tiled = strcmp(desc.algorithm, "winograd") == 0;
            for (int axis = 0; axis < desc.rank; axis++)
                desc.tile[axis] = tiled;
            do {
                if (!wasteful(&desc, &t->layer->dst_shape) && accepted(&desc))
                    enter(t, SIDE_FORCED, &desc);
            } while (tiled && next_tile(&desc));
        }
}

static bool allowed(layout_rule rule, cvp_layout layout, int64_t channels) {
    switch (rule) {
    case RULE_FIRST: return layout == CVP_CHANNELS_FIRST;
    case RULE_LAST: return layout == CVP_CHANNELS_LAST;
    case RULE_BLOCKED: return layout == CVP_BLOCKED;
    /* One channel is the same in both plain layouts, and sixteen times the size when blocked. */
    default: return channels > 1 || layout == CVP_CHANNELS_FIRST;
    }
}

static void *in_type(const layer *l, const float *values, int64_t count) {
    cvp_shape shape = flat_shape(count);
    return buffer_converted(&shape, values, l->conv.type, (cvp_storage){});
}

static void enter_layouts(team *t, side s) {
    const layer *l = t->layer;
    if (layer_is_conv(l)) {
        t->weights =
            layer_is_integer(l) ? l->integer_weights : in_type(l, l->weights, l->weight_count);
        t->bias = layer_is_integer(l) ? l->integer_bias : in_type(l, l->bias, l->conv.out_channels);
    }
    for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++) {
        cvp_conv_desc desc = l->conv;
        desc.src.layout = (cvp_layout)(pair / LAYOUTS);
        desc.dst.layout = (cvp_layout)(pair % LAYOUTS);
        if (!allowed(l->layouts, desc.src.layout, l->src_shape.channels) ||
            !allowed(l->layouts, desc.dst.layout, l->dst_shape.channels))
            continue;
        /* A forced algorithm may take only some of the pairs. */
        if (l->layouts == RULE_ANY && layer_is_conv(l) && desc.algorithm && !accepted(&desc))
            continue;
        enter(t, s, &desc);
        if (l->rivals == RIVALS_FORCED && layer_is_conv(l))
            enter_forced(t, &desc);
    }
}

void enter_convpool(race *r, const layer *l) {
    static cvp_executor executor;
    static team ours, in_float32;
    static layer plain;
    ours = (team){.race = r, .layer = l};
    if (l->threads > 1) {
        executor = cvp_pthreadpool_executor(pthreadpool_create((size_t)l->threads));
        ours.executor = &executor;
    }
    enter_layouts(&ours, SIDE_OURS);
    if (l->rivals != RIVALS_PEERS || !layer_is_narrow(l))
        return;
    plain = layer_in_float32(l);
    in_float32 = (team){r, &plain, .executor = ours.executor};
    enter_layouts(&in_float32, SIDE_FLOAT32);
}

/* Runs on one worker and on the simulated ones take turns, so that both see the same machine. */
static void simulate(const contender *c, int workers) {
    plan many = *(const plan *)c->state;
    team crowd = *many.team;
    const cvp_executor executor = simulated_executor(workers);
    crowd.executor = &executor;
    many.team = &crowd;
    const size_t bytes = many.conv ? cvp_conv_workspace_bytes(many.conv, workers)
                                   : cvp_pool_workspace_bytes(many.pool, workers);
    many.workspace = malloc(bytes + 1);
    simulation_reset();
    double alone = INFINITY;
    const double end = seconds_now() + crowd.layer->seconds;
    for (int round = 0; round < 2 || seconds_now() < end; round++) {
        for (int i = 0; i < 2; i++) {
            const double start = seconds_now();
            c->run(c->state);
            alone = fmin(alone, seconds_now() - start);
        }
        for (int i = 0; i < 2; i++)
            simulation_record(c->run, &many);
    }
    free(many.workspace);
    const simulation s = simulation_result();
    printf("{\"workers\": %d, \"alone_us\": %.3f, \"work_us\": %.3f, \"makespan_us\": %.3f, "
           "\"parallel_for_us\": %.3f, \"tasks\": %d, \"parallel_fors\": %d, \"workspace_bytes\": "
           "%zu}",
           workers, alone * 1e6, s.work * 1e6, s.makespan * 1e6, s.parallel_for * 1e6, s.tasks,
           s.parallel_fors, bytes);
}

void simulate_convpool(const contender *fastest) {
    printf("[");
    const plan *p = fastest->state;
    for (char *next = p ? (char *)p->team->layer->simulate : ""; *next; next += *next == ',') {
        simulate(fastest, (int)strtol(next, &next, 10));
        (void)fputs(*next ? ", " : "", stdout);
    }
    printf("]");
}
