#include "conv/overlap.h"

#include <string.h>

typedef struct workspace {
    void *algorithm;
    /** Each input's row of the filter; and one line of their sum. */
    float *rows, *line;
} workspace;

/** The inputs that reach one stride of outputs, at most. */
static int64_t reach_of(const cvp_axis *width) {
    return cvp_ceil_div(width->taps - 1, width->stride) + 1;
}

static workspace lay_out(cvp_arena *arena, const cvp_method *method) {
    const cvp_axis *width = &method->posed.axis[2];
    const cvp_split *space = method->grid.split + CVP_GRID_SPACE;
    const int64_t inputs = cvp_split_longest(&space[2]) + reach_of(width);
    const int64_t lines = cvp_split_longest(&space[0]) * cvp_split_longest(&space[1]);
    workspace w;
    w.algorithm = cvp_take(arena, method->inner_grid.scratch_bytes, 1);
    w.rows = cvp_take(arena, lines * inputs * method->posed.problem.out_channels, sizeof(float));
    w.line = cvp_take(arena,
                      ((inputs + 1) * width->stride + 2 * width->taps) * method->posed.dst.channels,
                      sizeof(float));
    return w;
}

double cvp_overlap_add_cycles(const cvp_posed *posed) {
    const cvp_problem *p = &posed->problem;
    const cvp_machine *m = p->machine;
    const double adding = m->overlap_row + (double)cvp_blocks(p->out_channels) * m->overlap_block;
    const double storing =
        (double)(posed->axis[2].stride * cvp_min(posed->dst.channels, 2)) * m->overlap_output;
    return cvp_output_pixels(p) * (adding + storing) +
           (double)(p->axis[0].out * p->axis[1].out) * m->overlap_line;
}

void cvp_schedule_overlap_add(cvp_method *method) {
    const cvp_problem *problem = &method->posed.problem;
    const cvp_axis *width = &method->posed.axis[2];
    cvp_grid *grid = &method->grid;
    method->inner_grid = *grid;
    const cvp_split *inner = method->inner_grid.split + CVP_GRID_SPACE;
    /* Neighbouring boxes both compute the inputs that they share. */
    int64_t room = cvp_max(cvp_floats_in(problem->machine->overlap_bytes) / problem->out_channels,
                           16 * reach_of(width));
    for (int a = 2; a >= 0; a--) {
        cvp_split *split = &grid->split[CVP_GRID_SPACE + a];
        *split = a == 2 ? cvp_split_by(cvp_ceil_div(width->out, width->stride), 1, room)
                        : cvp_split_by(inner[a].size, inner[a].unit,
                                       cvp_min(room, cvp_split_longest(&inner[a])));
        room /= cvp_split_longest(split);
    }
    grid->split[CVP_GRID_IMAGE] = cvp_split_by(problem->batch, 1, 1);
    grid->split[CVP_GRID_CHANNEL] = cvp_split_by(method->posed.dst.channels, CVP_BLOCK, CVP_BLOCK);
    cvp_arena arena = {};
    lay_out(&arena, method);
    grid->scratch_bytes = arena.used;
}

/** The size of the boxes that the algorithm is ready for. */
static int64_t step_of(const cvp_split *split) {
    return split->parts == 1 ? cvp_round_up(split->size, split->unit) : cvp_split_longest(split);
}

static void multiply_rows(const cvp_method *method, const cvp_job *whole, int64_t first_input,
                          const cvp_view *rows, void *scratch) {
    const cvp_split *split = method->inner_grid.split;
    const int64_t pixels = step_of(&split[CVP_GRID_SPACE + 2]);
    for (int64_t x = 0; x < rows->size[2]; x += pixels)
        for (int64_t part = 0; part < split[CVP_GRID_CHANNEL].parts; part++) {
            const cvp_range channels = cvp_split_part(&split[CVP_GRID_CHANNEL], part);
            cvp_job job = *whole;
            job.dst = *rows;
            job.epilogue = (cvp_epilogue){};
            job.axis[2] = cvp_pointwise_axis(cvp_min(pixels, rows->size[2] - x));
            cvp_select(&job.src, 2, first_input + x, job.axis[2].out, 1);
            cvp_select(&job.dst, 2, x, job.axis[2].out, 1);
            cvp_job_select(&job, channels.begin, cvp_length(channels));
            method->algorithm->run(&job, scratch);
        }
}

static void add_rows(float *restrict line, const float *restrict rows, int64_t count,
                     int64_t length, ptrdiff_t step) {
    for (; count > 0; count--, line += step, rows += length)
        for (int64_t i = 0; i < length; i++)
            line[i] += rows[i];
}

void cvp_overlap_add(const cvp_method *method, const cvp_job *job, cvp_range strides,
                     void *scratch) {
    const workspace w = lay_out(&(cvp_arena){scratch, 0}, method);
    const cvp_axis *width = &method->posed.axis[2];
    const int64_t channels = job->dst.channels, stride = width->stride;
    const int64_t begin = strides.begin * stride, end = cvp_min(strides.end * stride, width->out);
    /* Input i starts at output i * stride - pad, and the line at the box or before. */
    const cvp_range inputs = cvp_inside(width->taps - 1 - width->pad - begin, stride, width->in,
                                        end - begin + width->taps - 1);
    const int64_t count = cvp_length(inputs), lead = width->taps - 1;
    const int64_t size[CVP_AXES] = {job->axis[0].out, job->axis[1].out, count};
    const cvp_view rows = cvp_pixel_scratch(w.rows, job->problem->out_channels, size);
    multiply_rows(method, job, inputs.begin, &rows, w.algorithm);

    const int64_t outputs[CVP_AXES] = {1, 1, end - begin};
    cvp_view line = cvp_pixel_scratch(w.line + lead * channels, channels, outputs);
    if (channels == 1)
        line = cvp_planar_scratch(line.base, 1, outputs, cvp_round_up(outputs[2], CVP_BLOCK));
    for (int64_t d = 0; d < size[0]; d++)
        for (int64_t h = 0; h < size[1]; h++) {
            memset(w.line, 0, (size_t)((outputs[2] + 2 * lead) * channels) * sizeof *w.line);
            if (count)
                add_rows(w.line + (lead + inputs.begin * stride - width->pad - begin) * channels,
                         w.rows + d * rows.stride[0] + h * rows.stride[1], count, rows.channels,
                         stride * channels);
            cvp_view dst = job->dst;
            cvp_select(&dst, 0, d, 1, 1);
            cvp_select(&dst, 1, h, 1, 1);
            cvp_select(&dst, 2, begin, outputs[2], 1);
            cvp_copy(job->problem->kernels, &line, &dst, &job->epilogue);
        }
}
