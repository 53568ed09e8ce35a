/* The contracts of src/kernels/pool.h. */
#include "rig.h"

#include <criterion/criterion.h>

enum { LANES, PAIRS, ACROSS };

/** One item of the loop nest. */
typedef struct item {
    ptrdiff_t src, dst, lane_weights;
    double weight;
} item;

static item item_of(const cvp_pool_job *job, int64_t index) {
    item it = {.weight = 1};
    EACH(loop, job->loop) {
        const int64_t i = index % loop->count;
        index /= loop->count;
        it.src += i * loop->src_step;
        it.dst += i * loop->dst_step;
        it.lane_weights += i * loop->lane_weight_step;
        it.weight *= loop->weights ? loop->weights[i] : 1;
    }
    return it;
}

/** Fills in kind, lanes and loops, for items that write `dst_span` elements. Returns how many. */
static int64_t random_nest(rng *r, cvp_pool_job *job, ptrdiff_t dst_span) {
    job->kind = (cvp_pool_kind)between(r, CVP_POOL_AVERAGE, CVP_POOL_MAX);
    job->src_type = (cvp_type)between(r, CVP_F32, CVP_F16);
    job->lanes = one_in(r, 2) ? CVP_BLOCK : (int)between(r, 1, CVP_BLOCK);
    int64_t items = 1;
    for (int level = CVP_POOL_LOOPS - 1; level >= 0; level--) {
        const int64_t count = between(r, 1, level == CVP_POOL_LOOPS - 1 ? 19 : 2);
        job->loop[level] = (cvp_pool_loop){count, between(r, 1, 20), items * dst_span, NULL, 0};
        items *= count;
    }
    return items;
}

static void give_source(rng *r, cvp_pool_job *job, int64_t count) {
    char *src = integers(r, job->src_type, count);
    ref_store(job->src_type, src, between(r, 0, count - 1), NAN);
    job->src = src;
    job->src_end = src + (size_t)count * element_bytes(job->src_type);
}

static const float *random_weights(rng *r, int64_t count) {
    float *weights = integers(r, CVP_F32, count + CVP_BLOCK);
    for (int64_t i = 0; i < count + CVP_BLOCK; i++)
        weights[i] = 1 + fabsf(weights[i]);
    return weights;
}

static double reduce(const cvp_pool_job *job, ptrdiff_t at, const int64_t taps[3],
                     const ptrdiff_t step[3]) {
    double total = job->kind == CVP_POOL_MAX ? -INFINITY : 0;
    for (int64_t tap = 0; tap < taps[0] * taps[1] * taps[2]; tap++) {
        const double x = ref_load(job->src_type, job->src,
                                  at + tap / taps[2] / taps[1] * step[0] +
                                      tap / taps[2] % taps[1] * step[1] + tap % taps[2] * step[2]);
        total =
            job->kind == CVP_POOL_AVERAGE || isnan(x) || isnan(total) ? total + x : fmax(total, x);
    }
    return total;
}

static void try_windows(const cvp_kernels *kernels, rng *r) {
    const int64_t form = between(r, LANES, ACROSS), lane_step = form == PAIRS ? 2 : 1;
    cvp_pool_job job = {.dst_type = (cvp_type)between(r, CVP_F32, CVP_F16)};
    const int64_t items = random_nest(r, &job, form == ACROSS ? between(r, 1, 2) : CVP_BLOCK + 1);
    job.lanes = form == ACROSS ? 1 : job.lanes;
    job.spare = form == LANES && one_in(r, 2);
    ptrdiff_t reach = (job.lanes - 1) * lane_step + 1;
    for (int a = 0; a < CVP_AXES; a++) {
        const bool contiguous = a == 2 && form != LANES;
        job.taps[a] = contiguous ? between(r, 2, form == ACROSS ? 70 : 5) : between(r, 1, 3);
        job.tap_step[a] = contiguous ? 1 : between(r, 1, 20);
        reach += (job.taps[a] - 1) * job.tap_step[a];
    }
    if (one_in(r, 20))
        job.taps[0] = 0;
    if (job.kind == CVP_POOL_AVERAGE) {
        job.divisor = (float)between(r, 0, 9);
        job.weighted = job.divisor != 0 && one_in(r, 2);
    }
    if (job.weighted) {
        cvp_pool_loop *loop = &job.loop[between(r, 0, CVP_POOL_LOOPS - 1)];
        loop->weights = random_weights(r, loop->count);
        if (form != ACROSS && one_in(r, 2)) {
            job.loop[between(r, 0, CVP_POOL_LOOPS - 1)].lane_weight_step = 3;
            job.lane_weights = random_weights(r, 3 * items + CVP_BLOCK);
        }
    }
    const item last = item_of(&job, items - 1);
    const int64_t width = job.spare ? CVP_BLOCK : job.lanes, count = last.dst + width;
    give_source(r, &job, last.src + reach);
    job.dst = integers(r, job.dst_type, count);

    void *expected = copy_of(job.dst, job.dst_type, count);
    for (int64_t i = 0; i < items * width; i++) {
        const item it = item_of(&job, i / width);
        const int64_t lane = i % width;
        double value =
            lane < job.lanes ? reduce(&job, it.src + lane * lane_step, job.taps, job.tap_step) : 0;
        if (job.divisor != 0)
            value /= job.divisor * it.weight *
                     (job.lane_weights ? job.lane_weights[it.lane_weights + lane] : 1);
        ref_store(job.dst_type, expected, it.dst + lane, value);
    }
    cvp_pool_kernel *const forms[] = {kernels->pool_lanes, kernels->pool_pairs,
                                      kernels->pool_across};
    forms[form](&job);
    require_close(job.dst, expected, job.dst_type, count, job.dst_type == CVP_F16 ? 1e-3 : 3e-7);
}

Test(pool_kernels, windows) { for_each_isa(try_windows, 900); }

static void try_scan(const cvp_kernels *kernels, rng *r) {
    cvp_pool_line line = {.src_step = between(r, 1, 20), .dst_step = CVP_BLOCK};
    line.inputs = between(r, 1, 40);
    line.outputs = between(r, 1, 20);
    line.taps = between(r, 2, 20);
    line.stride = between(r, 1, line.taps - 1);
    line.first = between(r, -25, 5);
    line.phase = between(r, 0, cvp_scan_group(line.taps, line.stride) - 1);
    cvp_pool_job job = {.dst_type = CVP_F32};
    const int64_t items = random_nest(r, &job, line.outputs * CVP_BLOCK);
    const int64_t count = items * line.outputs * CVP_BLOCK;
    give_source(r, &job,
                item_of(&job, items - 1).src + (line.inputs - 1) * line.src_step + job.lanes);
    job.dst = integers(r, CVP_F32, count);

    float *expected = copy_of(job.dst, CVP_F32, count);
    for (int64_t i = 0; i < items * line.outputs; i++) {
        const item it = item_of(&job, i / line.outputs);
        const int64_t o = i % line.outputs, start = line.first + o * line.stride;
        const int64_t first = cvp_max(start, 0), end = cvp_min(start + line.taps, line.inputs);
        for (int lane = 0; lane < job.lanes; lane++)
            expected[it.dst + o * CVP_BLOCK + lane] =
                (float)reduce(&job, it.src + first * line.src_step + lane,
                              (int64_t[]){1, 1, end - first}, (ptrdiff_t[]){0, 0, line.src_step});
    }
    kernels->pool_scan(&job, &line);
    require_close(job.dst, expected, CVP_F32, count, 0);
}

Test(pool_kernels, scan) { for_each_isa(try_scan, 200); }
