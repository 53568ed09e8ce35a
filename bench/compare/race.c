#include "compare/race.h"

#include "compare/threads.h"
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ENTRIES = 1024, MIN_ROUNDS = 3 };

/* One sample spans at least this long, so that reading the clock costs about 0.1%. */
static const double SAMPLE_SECONDS = 30e-6;
/* A turn is long enough to refill the caches and, with threads, to wake them. */
static const double TURN_SECONDS = 4e-3, THREADED_TURN_SECONDS = 12e-3;
/* How far behind its side's best a contender may be after one turn, and after two. */
static const double FIRST_CUT = 2, SECOND_CUT = 1.2;

typedef struct entry {
    contender c;
    bool dropped;
    /* The least time of one call so far. */
    double seconds;
    /* Relative to the first contender's norm, and to its largest value. */
    double l2_error, max_error;
} entry;

struct race {
    const layer *layer;
    float *expected, *actual;
    int count;
    entry entries[MAX_ENTRIES];
};

race *race_new(const layer *l) {
    race *r = buffer_new(sizeof *r);
    r->layer = l;
    if (l->rivals != RIVALS_NONE) {
        size_t bytes = tensor_bytes(&l->dst_shape, CVP_F32, CVP_CHANNELS_FIRST);
        r->expected = buffer_new(bytes);
        r->actual = buffer_new(bytes);
    }
    return r;
}

/* Keeps the least time, so the first samples, on cold caches, do not count against anyone. */
static void take_turn(const race *r, entry *e, int min_samples) {
    bool threaded = r->layer->threads > 1;
    double now = seconds_now();
    double end = now + (threaded ? THREADED_TURN_SECONDS : TURN_SECONDS);
    for (int sample = 0; sample < min_samples || now < end; sample++) {
        int calls = 1 + (int)(SAMPLE_SECONDS / e->seconds);
        double start = seconds_now();
        for (int i = 0; i < calls; i++)
            e->c.run(e->c.state);
        now = seconds_now();
        e->seconds = fmin(e->seconds, fmax(now - start, 1e-9) / calls);
    }
    if (threaded)
        wait_for_sleeping_threads();
}

static void drop_stragglers(race *r, double cut) {
    double best[SIDE_COUNT];
    for (int s = 0; s < SIDE_COUNT; s++)
        best[s] = INFINITY;
    for (entry *e = r->entries; e < r->entries + r->count; e++)
        best[e->c.side] = fmin(best[e->c.side], e->seconds);
    for (entry *e = r->entries; e < r->entries + r->count; e++) {
        if (e->dropped || e->seconds <= cut * best[e->c.side])
            continue;
        e->dropped = true;
        if (e->c.release)
            e->c.release(e->c.state);
    }
}

static void measure_error(const race *r, entry *e) {
    double squares = 0;
    double error_squares = 0;
    double largest = 0;
    double largest_error = 0;
    int64_t count = shape_elements(&r->layer->dst_shape);
    for (int64_t i = 0; i < count; i++) {
        double value = fabsf(r->expected[i]);
        double error = fabsf(r->actual[i] - r->expected[i]);
        squares += value * value;
        error_squares += error * error;
        largest = value > largest ? value : largest;
        largest_error = error > largest_error ? error : largest_error;
    }
    /* JSON has no NaN, and fmin replaces it. */
    e->l2_error = fmin(sqrt(error_squares / squares), 1e9);
    e->max_error = fmin(largest_error / largest, 1e9);
}

void race_enter(race *r, const contender *c) {
    if (r->count == MAX_ENTRIES)
        fail("more than %d contenders", MAX_ENTRIES);
    entry *e = &r->entries[r->count++];
    *e = (entry){.c = *c, .seconds = INFINITY};
    if (r->layer->threads > 1) {
        /* Some pools start their threads on first use. */
        c->run(c->state);
        pin_threads(r->layer->threads);
    }
    take_turn(r, e, 1);
    if (r->expected) {
        c->read(c->state, r->count == 1 ? r->expected : r->actual);
        if (r->count > 1)
            measure_error(r, e);
    }
    e->dropped = c->side == SIDE_CHECK;
    /* A single call may have paid for page faults or code generation. */
    if (e->seconds < 0.02 && !e->dropped)
        take_turn(r, e, 1);
    drop_stragglers(r, FIRST_CUT);
}

static void print_entry(const entry *e) {
    static const char *const SIDES[] = {"ours", "peer", "forced", "float32", "check"};
    printf("{\"side\": \"%s\", \"name\": \"%s\", \"us\": %.4f, \"l2_error\": %.3g, "
           "\"max_error\": %.3g, \"plan_us\": %.3f, \"pack_us\": %.3f, \"workspace_bytes\": %zu}",
           SIDES[e->c.side], e->c.name, e->seconds * 1e6, e->l2_error, e->max_error,
           e->c.plan_seconds * 1e6, e->c.pack_seconds * 1e6, e->c.workspace_bytes);
}

contender race_finish(race *r) {
    double end = seconds_now() + r->layer->seconds;
    for (int round = 0; round < MIN_ROUNDS || seconds_now() < end; round++) {
        for (entry *e = r->entries; e < r->entries + r->count; e++)
            if (!e->dropped)
                take_turn(r, e, e->seconds < 5e-3 ? 4 : 2);
        drop_stragglers(r, SECOND_CUT);
    }
    entry fastest = {.seconds = INFINITY};
    for (int i = 0; i < r->count; i++) {
        if (r->entries[i].c.side == SIDE_OURS && r->entries[i].seconds < fastest.seconds)
            fastest = r->entries[i];
        (void)fputs(i == 0 ? "[" : ",\n ", stdout);
        print_entry(&r->entries[i]);
    }
    puts("]");
    free(r->expected);
    free(r->actual);
    free(r);
    return fastest.c;
}
