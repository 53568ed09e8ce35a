/* The estimated cycles of a plan's passes. */
#include "pool/planner.h"

#include <math.h>

/** The vectors, of 16 lanes or for CVP_LANES_TAPS of one result, in a box of one image. */
static double vectors_in(const cvp_pool_plan *plan, cvp_lanes lanes, const int64_t size[CVP_AXES]) {
    const int64_t units = cvp_channel_units(plan->pixel, plan->problem.src.channels);
    const double rows = (double)units * (double)size[CVP_DEPTH] * (double)size[CVP_HEIGHT];
    if (lanes == CVP_LANES_COLUMNS)
        return rows * (double)cvp_blocks(size[CVP_WIDTH] * plan->pixel);
    if (lanes == CVP_LANES_PICKS)
        return rows * (double)cvp_ceil_div(size[CVP_WIDTH], cvp_chunk_outputs(plan));
    return (lanes == CVP_LANES_ROWS ? ceil(rows / CVP_BLOCK) : rows) * (double)size[CVP_WIDTH];
}

static double shuffle_factor(const cvp_pool_problem *problem) {
    return problem->kernels->quick_picks ? 1 : problem->machine->pool_slow_shuffle_factor;
}

/** Loading a register at one tap, and combining it. */
static double tap_cycles(const cvp_pool_plan *plan, const cvp_pool_pass *pass, int64_t width) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_machine *m = problem->machine;
    const bool aligned = !plan->pixel || pass->lanes == CVP_LANES_ROWS ||
                         (pass->lanes == CVP_LANES_COLUMNS && !cvp_reduces(pass, CVP_WIDTH) &&
                          (pass > plan->pass || width % CVP_BLOCK == 0));
    /* The planes of channels last are too large to stay in L1 from one tap on the depth to the
     * next. */
    const bool distant = pass == plan->pass && !plan->pixel &&
                         cvp_is_channels_last(&problem->src) && pass->triples >= 0 &&
                         cvp_reduces(pass, CVP_DEPTH);
    const double splitting = m->pool_split_tap * problem->kernels->lanes / CVP_BLOCK;
    const double loading = distant ? 2 * splitting : aligned ? 0 : splitting;
    const double combining =
        problem->kind == CVP_MAXIMUM ? problem->kernels->max_operations * m->pool_max_operation : 0;
    return fmax(m->pool_tap, fmax(loading, combining));
}

/** Completing a register of results. */
static double result_cycles(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_machine *m = problem->machine;
    if (pass->lanes == CVP_LANES_PICKS)
        return m->pool_pick_result + (double)cvp_most_taps(&problem->axis[CVP_WIDTH]) *
                                         m->pool_pick * shuffle_factor(problem);
    const bool odd =
        pass->lanes == CVP_LANES_TAPS || (plan->pixel && pass->lanes == CVP_LANES_CHANNELS);
    return m->pool_result + (odd ? m->pool_odd_result : 0);
}

static double pass_cycles(const cvp_pool_plan *plan, const cvp_pool_pass *pass,
                          const int64_t in[CVP_AXES], const int64_t out[CVP_AXES]) {
    const cvp_machine *m = plan->problem.machine;
    const double inputs = vectors_in(plan, pass->lanes, in),
                 outputs = vectors_in(plan, pass->lanes, out);
    double loads = cvp_pass_loads(plan, pass);
    if (pass->triples >= 0)
        loads = loads * m->pool_triple_factor + 1;
    const double taps = pass->scans ? 2 * inputs + outputs : outputs * loads;
    const double reducing = taps * tap_cycles(plan, pass, in[CVP_WIDTH]);
    const double storing = (pass->scans ? 2 : 1) * outputs * result_cycles(plan, pass);
    const double transposing = pass->lanes != CVP_LANES_ROWS
                                   ? 0
                                   : (inputs + outputs) * m->pool_transpose *
                                         (double)cvp_round_up(in[CVP_WIDTH], CVP_BLOCK) /
                                         (double)in[CVP_WIDTH];
    const bool in_registers = pass->lanes == CVP_LANES_TAPS || pass->lanes == CVP_LANES_PICKS;
    if (cvp_reads_bytes(plan, (int)(pass - plan->pass)) && plan->passes == 1 && !plan->staged &&
        !plan->piecewise)
        return taps * m->pool_byte_tap + storing;
    const double registers = in_registers ? 1 : (double)CVP_BLOCK / plan->problem.kernels->lanes;
    return registers * (reducing + storing + transposing);
}

/** How many kernel calls a pass takes at least: one for each combination of segments. */
static double calls_of(const cvp_pool_plan *plan, const cvp_pool_pass *pass) {
    const bool whole_rows = pass->lanes == CVP_LANES_COLUMNS || pass->lanes == CVP_LANES_PICKS;
    double calls = 1;
    for (int a = 0; a < CVP_AXES - whole_rows && !pass->scans; a++)
        if (cvp_reduces(pass, a))
            calls *= (double)cvp_most_segments(&plan->problem.axis[a], plan->problem.dst.size[a]);
    return calls;
}

double cvp_pool_cycles(const cvp_pool_plan *plan) {
    const cvp_pool_problem *problem = &plan->problem;
    const cvp_machine *m = problem->machine;
    const cvp_lanes plain = cvp_plain_lanes(plan);
    const double lines = vectors_in(plan, plain, problem->src.size);
    const double line = m->pool_line * (cvp_is_quantized(problem->src.type) ? 0.25 : 1);
    const double transposing = m->pool_transpose * shuffle_factor(problem);
    int64_t in[CVP_AXES],
        out[CVP_AXES] = {problem->src.size[0], problem->src.size[1], problem->src.size[2]};
    double total = plan->loaded ? lines * (transposing + m->pool_line) : 0;
    for (const cvp_pool_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        for (int a = 0; a < CVP_AXES; a++) {
            in[a] = out[a];
            out[a] = cvp_reduces(pass, a) ? problem->dst.size[a] : in[a];
        }
        double cycles = pass_cycles(plan, pass, in, out);
        /* The first pass waits for memory anyway. */
        if (pass == plan->pass && !plan->loaded)
            cycles = fmax(cycles, line * fmin(lines, vectors_in(plan, plain, out) *
                                                         cvp_pass_loads(plan, pass)));
        else if (pass > plan->pass && pass[-1].lanes != CVP_LANES_ROWS)
            cycles += vectors_in(plan, plain, in) * m->pool_reload;
        total += cycles + (2 + calls_of(plan, pass)) * m->pool_call;
    }
    const double results = vectors_in(plan, plain, out);
    const double writing = results * m->pool_line;
    const double staging = plan->staged ? results * transposing * (plan->pixel == 1 ? 2 : 1) : 0;
    if (!plan->piecewise)
        return total + writing + staging;
    const double windows =
        (double)cvp_ceil_div(problem->src.channels, plan->step_channels) * (double)cvp_volume(out);
    return m->pool_piecewise_factor * (total + writing) + windows * m->pool_window;
}
