/* A pooling problem, and the passes that solve it. docs/pooling.md explains the method. */
#ifndef CVP_POOL_PLAN_H
#define CVP_POOL_PLAN_H

#include "core/grid.h"
#include "kernels/kernels.h"
#include "layout/view.h"
#include "pool/axis.h"

enum { CVP_DEPTH, CVP_HEIGHT, CVP_WIDTH };

typedef struct cvp_pool_problem {
    const cvp_kernels *kernels;
    cvp_pool_kind kind;
    int64_t batch;
    /** Of image 0, with NULL bases. */
    cvp_view src, dst;
    /** How many elements from the start of each source image kernels may load at will. */
    int64_t src_readable;
    cvp_pool_axis axis[CVP_AXES];
    /** An average's divisor, but for the factors of the weighted axes. */
    double divisor;
} cvp_pool_problem;

/** What the lanes of a vector hold during a pass. */
typedef enum cvp_lanes {
    /** The channels of one pixel. */
    CVP_LANES_CHANNELS,
    /** Neighbours in a row. A window on the width has stride 1, and its padding in place. */
    CVP_LANES_COLUMNS,
    /** Neighbours in a row, which pick their taps along the width out of two registers. */
    CVP_LANES_PICKS,
    /** The taps of one window along the width. */
    CVP_LANES_TAPS,
    /** One column of 16 rows, which are transposed before the pass and after it. */
    CVP_LANES_ROWS
} cvp_lanes;

typedef struct cvp_pool_pass {
    /** Bit a is set if the pass reduces axis a. With none it only copies and divides. */
    unsigned axes;
    cvp_lanes lanes;
    /** Whether it runs pool_scan, on its one axis. */
    bool scans;
    /** The axis on which pool_triples takes the windows of three taps, or -1. */
    int triples;
} cvp_pool_pass;

enum {
    CVP_MOST_PASSES = CVP_AXES + 1,
    /** The most taps in one job, and so the most additions in a row in one lane. */
    CVP_MOST_TAPS = 512
};

typedef struct cvp_pool_plan {
    cvp_pool_problem problem;
    /** 0 if tiles are blocked. Otherwise they are plain rows, with this many floats a pixel. */
    int64_t pixel;
    /** Whether cvp_load first turns a planar source into a blocked tile. */
    bool loaded;
    /** Each pass but the last writes a tile. */
    cvp_pool_pass pass[CVP_MOST_PASSES];
    int passes;
    /** Whether the last one does too, and cvp_store takes it from there. */
    bool staged;
    /** Whether the one pass takes each window in pieces, which are combined in double. */
    bool piecewise;
    /** The channels and outputs that go through the passes together. */
    int64_t step_channels, step[CVP_AXES];
    /** After a scan along the depth, the other passes take this many planes at a time. */
    int64_t slab;
    cvp_grid grid;
} cvp_pool_plan;

static inline bool cvp_reduces(const cvp_pool_pass *pass, int axis) {
    return pass->axes >> axis & 1;
}

/** Whether the pass reads a tile whose rows include the padding. */
static inline bool cvp_reads_padding(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    return pass->lanes == CVP_LANES_COLUMNS && cvp_reduces(pass, CVP_WIDTH) &&
           cvp_has_border(&plan->problem.axis[CVP_WIDTH]);
}

static inline bool cvp_scans_depth(const cvp_pool_pass *pass) {
    return pass->scans && cvp_reduces(pass, CVP_DEPTH);
}

/** Picks the cheapest passes that keep the error and the scratch within bounds. Cannot fail. */
void cvp_plan_pool(const cvp_pool_problem *problem, cvp_pool_plan *plan);

/** The context of a plan's tasks. */
typedef struct cvp_pool_call {
    const cvp_pool_plan *plan;
    const void *src;
    void *dst;
} cvp_pool_call;

/* The task of each method, and the scratch that it needs. */
cvp_grid_task cvp_pool_tiled, cvp_pool_piecewise;
int64_t cvp_pool_tiled_scratch(const cvp_pool_plan *plan);
int64_t cvp_pool_piecewise_scratch(const cvp_pool_plan *plan);

#endif
