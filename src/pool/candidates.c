/* The ways to split a window's axes into passes, and the lanes that suit each. */
#include "pool/planner.h"

static const unsigned ALL_AXES = (1U << CVP_AXES) - 1;

/** How an axis is reduced: in one pass with the next axis, at the end of a pass, or by a scan. */
typedef enum treatment { JOINED, APART, SCANNED } treatment;

/** Whether the last pass can write the destination itself. */
static bool writes_in_place(const cvp_pool_plan *plan, cvp_lanes lanes) {
    const cvp_view *dst = &plan->problem.dst;
    if (plan->pixel != 1 && lanes == CVP_LANES_CHANNELS)
        return !cvp_is_planar(dst) && !dst->first_lane && !plan->problem.src.first_lane;
    if (!cvp_is_linear(dst) || (plan->pixel > 1 && cvp_is_planar(dst)))
        return false;
    return lanes == CVP_LANES_CHANNELS || lanes == CVP_LANES_TAPS ||
           dst->stride[CVP_WIDTH] == plan->pixel;
}

static bool can_scan(const cvp_pool_axis *axis) {
    return !axis->adaptive && axis->window.dilation == 1 && axis->window.out > 2 &&
           axis->window.taps > 3 * axis->window.stride;
}

static bool suits_width(const cvp_pool_plan *plan, cvp_lanes lanes, bool scans) {
    const cvp_pool_axis *axis = &plan->problem.axis[CVP_WIDTH];
    const cvp_axis *w = &axis->window;
    const bool planar = plan->pixel == 1;
    if (scans && !can_scan(axis))
        return false;
    const bool along_row = plan->pixel && !scans && (planar || writes_in_place(plan, lanes));
    switch (lanes) {
    case CVP_LANES_COLUMNS: return along_row && !axis->adaptive && w->stride == 1;
    case CVP_LANES_PICKS: return along_row && cvp_chunk_outputs(plan);
    case CVP_LANES_TAPS: return planar && !scans && w->dilation == 1;
    case CVP_LANES_ROWS: return planar;
    case CVP_LANES_CHANNELS: return !planar || !scans;
    }
    unreachable();
}

static void add_pass(cvp_pool_plan *plan, unsigned axes, cvp_lanes lanes, bool scans) {
    cvp_pool_pass pass = {axes, lanes, scans, .triples = -1};
    const int last = lanes == CVP_LANES_COLUMNS ? CVP_HEIGHT : CVP_WIDTH;
    const cvp_pool_axis *axis = &plan->problem.axis[last];
    if (cvp_reduces(&pass, last) && !scans && !plan->piecewise &&
        !cvp_reads_bytes(plan, plan->passes) &&
        (lanes == CVP_LANES_CHANNELS || lanes == CVP_LANES_COLUMNS) && axis->window.taps == 3 &&
        axis->window.stride == 1 && axis->window.dilation == 1 && cvp_length(axis->interior) >= 4)
        pass.triples = last;
    plan->pass[plan->passes++] = pass;
}

/** Depth and height go first: they need no shuffles, and leave less for the width. */
static void list_passes(cvp_pool_plan *plan, const treatment how[CVP_AXES], cvp_lanes lanes) {
    const cvp_lanes plain = cvp_plain_lanes(plan);
    unsigned pending = 0;
    plan->passes = 0;
    for (int a = 0; a < CVP_WIDTH; a++) {
        pending |= cvp_is_pointwise(&plan->problem.axis[a].window) ? 0 : 1U << a;
        if (how[a] != JOINED) {
            add_pass(plan, pending, plain, how[a] == SCANNED);
            pending = 0;
        }
    }
    const cvp_pool_pass width = {1U << CVP_WIDTH, lanes, how[CVP_WIDTH] == SCANNED, -1};
    const bool needs_buffer = lanes == CVP_LANES_ROWS || cvp_reads_padding(plan, &width) ||
                              (lanes == CVP_LANES_PICKS && cvp_reads_bytes(plan, plan->passes));
    const bool has_buffer = plan->passes && !cvp_scans_depth(&plan->pass[plan->passes - 1]);
    if ((needs_buffer && (pending || !has_buffer)) || (width.scans && pending)) {
        add_pass(plan, pending, plain, false);
        pending = 0;
    }
    add_pass(plan, pending | width.axes, lanes, width.scans);
    if (width.scans || lanes == CVP_LANES_ROWS)
        add_pass(plan, 0, lanes == CVP_LANES_ROWS ? CVP_LANES_COLUMNS : lanes, false);
    /* Only the store kernels recode. */
    const bool keeps_bytes = plan->problem.keeps_bytes && cvp_reads_bytes(plan, plan->passes - 1) &&
                             lanes != CVP_LANES_TAPS;
    plan->staged = !writes_in_place(plan, plan->pass[plan->passes - 1].lanes) ||
                   (plan->problem.recodes && !keeps_bytes);
}

static bool is_offered(const cvp_pool_problem *problem, const treatment how[CVP_AXES]) {
    for (int a = 0; a < CVP_WIDTH; a++)
        if (how[a] == SCANNED ? !can_scan(&problem->axis[a])
                              : how[a] == APART && cvp_is_pointwise(&problem->axis[a].window))
            return false;
    /* A scan takes one axis alone. */
    return how[CVP_HEIGHT] != SCANNED || how[CVP_DEPTH] != JOINED ||
           cvp_is_pointwise(&problem->axis[CVP_DEPTH].window);
}

bool cvp_list_passes(cvp_pool_plan *plan, int candidate) {
    const cvp_lanes lanes = (cvp_lanes)(candidate % (CVP_LANES_ROWS + 1));
    const int choice = candidate / (CVP_LANES_ROWS + 1);
    const treatment how[CVP_AXES] = {choice % 3, choice / 3 % 3, choice / 9 ? SCANNED : APART};
    if (!is_offered(&plan->problem, how) || !suits_width(plan, lanes, how[CVP_WIDTH] == SCANNED))
        return false;
    list_passes(plan, how, lanes);
    /* No scan takes bytes, and cvp_store takes no rows of narrow pixels. */
    return !(plan->pass[0].scans && cvp_reads_bytes(plan, 0)) &&
           !(plan->staged && plan->pixel > 1 && lanes != CVP_LANES_CHANNELS);
}

void cvp_list_piecewise(cvp_pool_plan *plan) {
    plan->passes = 0;
    plan->piecewise = true;
    add_pass(plan, ALL_AXES,
             suits_width(plan, CVP_LANES_TAPS, false) ? CVP_LANES_TAPS : CVP_LANES_CHANNELS, false);
}
