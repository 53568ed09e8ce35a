/* One worker takes a chunk through all three steps, while it is in cache. */
#include "conv/algorithms/winograd/engine.h"

#include "conv/algorithms/prefetch.h"

#include <string.h>

typedef struct worker {
    cvp_engine engine;
    cvp_engine_scratch scratch;
    /** For each tile, as in cvp_guard; and for each image, whether it needs repairs. */
    bool *wanted, *flawed;
    uintptr_t *prefetch_list;
} worker;

static void lay_out(worker *w, cvp_arena *arena, const cvp_problem *problem, const cvp_box *box,
                    int64_t channels) {
    cvp_engine *e = &w->engine;
    e->chunk = cvp_make_chunk(problem, &e->nest, box);
    cvp_take_stacks(e, arena, problem, channels, true);
    e->peaks = cvp_take(arena, box->images * cvp_volume(e->chunk.in), sizeof(float));
    w->wanted = cvp_take(arena, box->images * cvp_volume(e->chunk.tiles), sizeof(bool));
    w->flawed = cvp_take(arena, box->images, sizeof(bool));
    w->prefetch_list = cvp_take_prefetches(arena, problem);
    w->scratch = cvp_take_engine_scratch(arena, problem, &e->nest, &e->chunk, channels);
}

int64_t cvp_winograd_scratch_bytes(const cvp_problem *problem, const cvp_nest *nest,
                                   const cvp_box *box) {
    worker w;
    w.engine.nest = *nest;
    cvp_arena arena = {};
    lay_out(&w, &arena, problem, box, problem->out_channels);
    return arena.used;
}

static cvp_guard guard_of(const worker *w, int64_t image) {
    const cvp_engine *e = &w->engine;
    return cvp_make_guard(e, e->job, &e->chunk, &w->scratch,
                          e->peaks + image * cvp_volume(e->chunk.in),
                          w->wanted + image * cvp_volume(e->chunk.tiles));
}

/** Inputs are measured as they are transformed; or before, if many tiles may be unwanted. */
static void read_image(const worker *w, int64_t image) {
    const cvp_engine *e = &w->engine;
    const cvp_guard guard = guard_of(w, image);
    const int64_t *size = e->in.tiles.size;
    const bool exact = cvp_is_exact(e->job->problem);
    cvp_reading reading = {image,
                           {0, e->planes},
                           {{0, size[0]}, {0, size[1]}, {0, size[2]}},
                           exact ? nullptr : guard.peaks,
                           .transforms = exact || !cvp_expects_contrast(&guard, image)};
    cvp_read_inputs(e, &reading, w->scratch.staged);
    w->flawed[image] = cvp_inspect(&guard);
    if (reading.transforms || !memchr(guard.wanted, true, (size_t)cvp_volume(e->chunk.tiles)))
        return;
    reading.peaks = nullptr;
    reading.transforms = true;
    /* Where the inputs' tiles are the outputs' too, the unwanted ones can be left out. */
    if (!e->nest.planar && memcmp(size, e->chunk.tiles, sizeof e->chunk.tiles) == 0)
        reading.wanted = guard.wanted;
    cvp_read_inputs(e, &reading, w->scratch.staged);
}

void cvp_winograd_run(const cvp_job *job, void *scratch) {
    worker w;
    cvp_engine *e = &w.engine;
    cvp_start_engine(e, job);
    const cvp_box box = cvp_job_box(job);
    lay_out(&w, &(cvp_arena){scratch, 0}, job->problem, &box, job->dst.channels);
    for (int64_t image = 0; image < job->images; image++)
        read_image(&w, image);
    const cvp_range rows = {0, cvp_list_tiles(e, w.wanted)};
    if (rows.end > 0)
        cvp_multiply_positions(e, &w.scratch, (cvp_range){0, e->nest.positions},
                               (cvp_range){0, job->dst.channels}, rows, w.prefetch_list);
    for (int64_t image = 0; image < job->images; image++) {
        const cvp_guard guard = guard_of(&w, image);
        cvp_write_outputs(&guard, w.flawed[image], image, cvp_stack_from(&e->out, image, 0),
                          &w.scratch);
    }
}
