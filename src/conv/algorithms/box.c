#include "conv/algorithms/box.h"

#include "conv/algorithms/cost.h"

cvp_box cvp_fit_box(const cvp_problem *problem, const int64_t unit[CVP_AXES], int64_t pixels,
                    int64_t inputs) {
    cvp_box box = {.images = 1};
    int64_t span[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        box.out[a] = cvp_min(unit[a], problem->axis[a].out);
    /* A long window is read once for each box, so that should have room to slide. */
    const int64_t least_inputs = cvp_footprint(problem->axis, box.out, span);
    inputs = cvp_max(inputs, least_inputs + least_inputs / 4);

    for (int a = CVP_AXES - 1; a >= 0; a--) {
        const cvp_axis *axis = &problem->axis[a];
        const int64_t least = box.out[a];
        box.out[a] = span[a] = 1;
        const int64_t by_inputs =
            (inputs / cvp_volume(span) - cvp_span(axis, 1)) / axis->stride + 1;
        const int64_t most = cvp_min(pixels / cvp_volume(box.out), by_inputs);
        if (most < axis->out) {
            box.out[a] = cvp_max(most / unit[a] * unit[a], least);
            return box;
        }
        box.out[a] = axis->out;
        span[a] = cvp_span(axis, axis->out);
    }
    box.images = cvp_clamp(cvp_min(pixels / cvp_volume(box.out), inputs / cvp_volume(span)), 1,
                           cvp_max(problem->batch, 1));
    return box;
}

double cvp_weight_cycles(const cvp_problem *problem, double bytes) {
    const cvp_machine *m = problem->machine;
    const bool near = bytes <= (double)m->cached_weight_bytes;
    return (double)problem->groups * bytes / CVP_CACHE_LINE *
           (near ? m->repeated_weight_line : m->repeated_far_weight_line);
}

static cvp_repeats count_repeats(const cvp_problem *problem, bool spans_groups) {
    const cvp_machine *m = problem->machine;
    const double weights = (double)problem->in_channels * (double)problem->out_channels *
                           (double)cvp_tap_count(problem->axis);
    cvp_repeats repeats = {m->job, cvp_weight_cycles(problem, weights * sizeof(float)),
                           .channels_apart = spans_groups};
    repeats.inputs = (double)problem->batch * (double)(problem->groups * problem->in_channels) /
                     CVP_BLOCK * cvp_transfer_cycles(problem, &problem->src, false);
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_axis *axis = &problem->axis[a];
        repeats.inputs *= (double)axis->in;
        repeats.halo[a] = ((double)cvp_max(cvp_span(axis, 1) - axis->stride, 0) +
                           (a == 2 ? m->row_start_inputs : 0)) /
                          (double)axis->stride;
    }
    return repeats;
}

cvp_box cvp_cut_grid(const cvp_problem *problem, bool spans_groups, cvp_box box,
                     const int64_t unit[CVP_AXES], int64_t channels, int64_t channel_unit,
                     cvp_grid *grid) {
    const int64_t joined = spans_groups ? problem->groups : 1;
    grid->repeats = count_repeats(problem, spans_groups);
    grid->split[CVP_GRID_IMAGE] = cvp_split_by(problem->batch, 1, box.images);
    grid->split[CVP_GRID_GROUP] = cvp_split_by(problem->groups / joined, 1, 1);
    grid->split[CVP_GRID_CHANNEL] =
        cvp_split_by(problem->out_channels * joined, channel_unit, channels);
    for (int a = 0; a < CVP_AXES; a++) {
        cvp_split *split = &grid->split[CVP_GRID_SPACE + a];
        *split = cvp_split_by(problem->axis[a].out, unit[a], box.out[a]);
        box.out[a] = cvp_split_longest(split);
    }
    return box;
}
