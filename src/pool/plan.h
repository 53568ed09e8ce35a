/* The passes that solve a pooling problem. docs/pooling.md explains the method. */
#ifndef CVP_POOL_PLAN_H
#define CVP_POOL_PLAN_H

#include "pool/problem.h"
#include "schedule/grid.h"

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
    /** The most taps in one job. */
    CVP_MOST_TAPS = 512
};

typedef struct cvp_pool_plan {
    cvp_pool_problem problem;
    /** 0 if buffers are blocked. Otherwise they are plain rows, with this many floats a pixel. */
    int64_t pixel;
    /** Whether cvp_load first turns a planar source into a blocked buffer. */
    bool loaded;
    /** Each pass but the last writes a buffer. */
    cvp_pool_pass pass[CVP_MOST_PASSES];
    int passes;
    /** Whether the last one does too, and cvp_store takes it from there. */
    bool staged;
    /** Whether the one pass takes each window in pieces, which are combined in double. */
    bool piecewise;
    /** Then each window has this many parts on that axis, which workers can take apart. */
    int64_t window_parts;
    int parted_axis;
    /** The channels and outputs that go through the passes together. */
    int64_t step_channels, step[CVP_AXES];
    /** After a scan along the depth, the other passes take this many planes at a time. */
    int64_t slab;
    cvp_grid grid;
} cvp_pool_plan;

static inline bool cvp_reduces(const cvp_pool_pass *pass, int axis) {
    return pass->axes >> axis & 1;
}

/** Whether the pass reads a buffer whose rows include the padding. */
static inline bool cvp_reads_padding(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    return pass->lanes == CVP_LANES_COLUMNS && cvp_reduces(pass, CVP_WIDTH) &&
           cvp_has_border(&plan->problem.axis[CVP_WIDTH]);
}

static inline bool cvp_scans_depth(const cvp_pool_pass *pass) {
    return pass->scans && cvp_reduces(pass, CVP_DEPTH);
}

/** Whether that pass reads 8-bit elements. */
static inline bool cvp_reads_bytes(const cvp_pool_plan *plan, int pass) {
    return pass == 0 && !plan->loaded && cvp_is_quantized(plan->problem.src.type);
}

static inline bool cvp_is_buffered(const cvp_pool_plan *plan) {
    return plan->loaded || plan->passes > 1 || plan->staged;
}

/** The lanes of a pass that leaves the width alone. */
static inline cvp_lanes cvp_plain_lanes(const cvp_pool_plan *plan) {
    return plan->pixel ? CVP_LANES_COLUMNS : CVP_LANES_CHANNELS;
}

/** The floats in a pixel if rows are dense and pixels narrower than a block; otherwise 0. */
static inline int64_t cvp_dense_pixel(const cvp_view *view) {
    if (cvp_is_planar(view))
        return 1;
    const bool dense = cvp_is_linear(view) && view->stride[CVP_WIDTH] == view->channels;
    return dense && view->channels < CVP_BLOCK ? view->channels : 0;
}

/** How many planes or blocks hold that many channels. */
static inline int64_t cvp_channel_units(int64_t pixel, int64_t channels) {
    return pixel == 1 ? channels : cvp_blocks(channels);
}

/** The outputs in a chunk of picks: their pixels fill one register at most, and their inputs two.
 * Or 0. */
int64_t cvp_chunk_outputs(const cvp_pool_plan *plan);

/** The loads that one result of the pass takes, if it goes tap by tap. */
double cvp_pass_loads(const cvp_pool_plan *plan, const cvp_pool_pass *pass);

#endif
