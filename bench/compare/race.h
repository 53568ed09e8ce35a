/* Checks and times several ways to compute one layer, in alternating rounds. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include "compare/layer.h"

/**
 * Contenders drop out when they fall far behind the best of their own side. SIDE_FLOAT32 is
 * convpool at full precision, where the layer may multiply in fewer bits. SIDE_CHECK is run only
 * for its result.
 */
typedef enum side { SIDE_OURS, SIDE_PEER, SIDE_FORCED, SIDE_FLOAT32, SIDE_CHECK, SIDE_COUNT } side;

typedef struct contender {
    side side;
    char name[160];
    void *state;
    /** The timed call. */
    void (*run)(void *state);
    /** Copies the last result out as channels-first float32. */
    void (*read)(void *state, float *values);
    /** Optional; called when it drops out. */
    void (*release)(void *state);
    /** Only our side reports these. */
    double plan_seconds, pack_seconds;
    size_t workspace_bytes;
} contender;

typedef struct race race;

race *race_new(const layer *l);

/** Runs `c` once and compares its result with that of the first contender. */
void race_enter(race *r, const contender *c);

/** Times the contenders, prints the outcome as a JSON list, frees the race, and gives our fastest.
 */
contender race_finish(race *r);

/* Each enters every way it has to compute the layer under its layout rule. */
void enter_onednn(race *r, const layer *l);
void enter_onnxruntime(race *r, const layer *l);
/** With RIVALS_FORCED, also each algorithm and Winograd tile that accepts the layer. */
void enter_convpool(race *r, const layer *l);

/** Models our fastest contender on each of the layer's worker counts, and prints a JSON list. */
void simulate_convpool(const contender *fastest);

#endif
