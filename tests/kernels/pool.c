/* The contracts of src/kernels/pool.h. */
#include "rig.h"

#include <criterion/criterion.h>

enum { LANES, TRIPLES, ACROSS };
enum { MOST_TAPS = 9, MOST_CHUNKS = 3, MOST_PICKS = 4 };

/** One item of the loop nest. */
typedef struct item {
    ptrdiff_t src, dst, lane_factors;
    double factor;
} item;

static item item_of(const cvp_pool_job *job, int64_t index) {
    item it = {.factor = 1};
    EACH(loop, job->loop) {
        const int64_t i = index % loop->count;
        index /= loop->count;
        it.src += i * loop->src_step;
        it.dst += i * loop->dst_step;
        it.lane_factors += i * loop->lane_factor_step;
        it.factor *= loop->factors ? loop->factors[i] : 1;
    }
    return it;
}

/** Fills in kind, lanes and loops, for items that write `dst_span` elements. Returns how many. */
static int64_t random_nest(rng *r, cvp_pool_job *job, ptrdiff_t dst_span) {
    job->kind = (cvp_reduction)between(r, CVP_SUM, CVP_MAXIMUM);
    job->src_type = (cvp_type)between(r, CVP_F32, CVP_F16);
    job->lanes = one_in(r, 2) ? CVP_BLOCK : (int)between(r, 1, CVP_BLOCK);
    int64_t items = 1;
    for (int level = CVP_POOL_LOOPS - 1; level >= 0; level--) {
        const int64_t count = between(r, 1, level == CVP_POOL_LOOPS - 1 ? 19 : 2);
        job->loop[level] = (cvp_pool_loop){count, between(r, 1, 20), items * dst_span, nullptr, 0};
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

static const float *random_factors(rng *r, int64_t count) {
    float *factors = integers(r, CVP_F32, count + CVP_BLOCK);
    for (int64_t i = 0; i < count + CVP_BLOCK; i++)
        factors[i] = 1 + fabsf(factors[i]);
    return factors;
}

/** Gives the job `count` taps, and returns the last. */
static ptrdiff_t give_taps(rng *r, cvp_pool_job *job, ptrdiff_t taps[MOST_TAPS], int64_t count) {
    taps[0] = 0;
    for (int64_t t = 1; t < count; t++)
        taps[t] = taps[t - 1] + between(r, 1, 20);
    job->taps = taps;
    job->tap_count = count;
    return count ? taps[count - 1] : 0;
}

static double join(const cvp_pool_job *job, double total, double x) {
    return job->kind == CVP_SUM || isnan(x) || isnan(total) ? total + x : fmax(total, x);
}

/** Reduces the job's taps from each of `count` starts, which are `step` apart. */
static double reduce(const cvp_pool_job *job, ptrdiff_t at, int64_t count, ptrdiff_t step) {
    double total = job->kind == CVP_MAXIMUM ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++)
        for (int64_t t = 0; t < job->tap_count; t++)
            total =
                join(job, total, ref_load(job->src_type, job->src, at + i * step + job->taps[t]));
    return total;
}

static void require_results(const cvp_pool_job *job, const void *expected, int64_t count) {
    require_close(job->dst, expected, job->dst_type, count, job->dst_type == CVP_F16 ? 1e-3 : 3e-7);
}

static void try_windows(const cvp_kernels *kernels, rng *r) {
    const int64_t form = between(r, LANES, ACROSS);
    cvp_pool_job job = {.dst_type = (cvp_type)between(r, CVP_F32, CVP_F16)};
    const int64_t items = random_nest(r, &job, form == ACROSS ? between(r, 1, 2) : CVP_BLOCK + 1);
    job.lanes = form == ACROSS ? 1 : job.lanes;
    job.spare = form != ACROSS && one_in(r, 2);
    const int64_t starts = form == ACROSS ? between(r, 2, 70) : form == TRIPLES ? 3 : 1;
    const ptrdiff_t step = form == ACROSS ? 1 : job.loop[CVP_POOL_LOOPS - 1].src_step;
    ptrdiff_t taps[MOST_TAPS];
    const ptrdiff_t reach =
        give_taps(r, &job, taps, between(r, 0, MOST_TAPS)) + (starts - 1) * step + job.lanes;
    if (job.kind == CVP_SUM) {
        job.divisor = (float)between(r, 0, 9);
        job.has_factors = job.divisor != 0 && one_in(r, 2);
    }
    if (job.has_factors) {
        cvp_pool_loop *loop = &job.loop[between(r, 0, CVP_POOL_LOOPS - 1)];
        loop->factors = random_factors(r, loop->count);
        if (form != ACROSS && one_in(r, 2)) {
            job.loop[between(r, 0, CVP_POOL_LOOPS - 1)].lane_factor_step = 3;
            job.lane_factors = random_factors(r, 3 * items + CVP_BLOCK);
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
        double value = lane < job.lanes ? reduce(&job, it.src + lane, starts, step) : 0;
        if (job.divisor != 0)
            value /= job.divisor * it.factor *
                     (job.lane_factors ? job.lane_factors[it.lane_factors + lane] : 1);
        ref_store(job.dst_type, expected, it.dst + lane, value);
    }
    if (form == ACROSS)
        kernels->pool_across(&job, starts);
    else
        (form == LANES ? kernels->pool_lanes : kernels->pool_triples)(&job);
    require_results(&job, expected, count);
}

Test(pool_kernels, windows) { for_each_isa(try_windows, 900); }

static void try_pick(const cvp_kernels *kernels, rng *r) {
    alignas(CVP_CACHE_LINE) int32_t index[MOST_PICKS * CVP_BLOCK] = {};
    cvp_pool_chunk chunks[MOST_CHUNKS];
    const int64_t lanes = kernels->lanes, chunk_count = between(r, 1, MOST_CHUNKS);
    const int32_t inputs = (int32_t)between(r, 1, 2 * lanes);
    cvp_pool_row row = {chunks, chunks + chunk_count - 1, .each = between(r, 1, lanes)};
    row.outputs = (chunk_count - 1) * row.each + between(r, 1, row.each);
    row.picks = between(r, 1, MOST_PICKS);
    cvp_pool_job job = {.dst_type = (cvp_type)between(r, CVP_F32, CVP_F16)};
    const int64_t items = random_nest(r, &job, row.outputs);
    job.divisor = job.kind == CVP_SUM ? (float)between(r, 1, 9) : 0;
    for (int64_t i = 0; i < row.picks * lanes; i++)
        index[i] = (int32_t)between(r, job.kind == CVP_SUM ? -1 : 0, inputs - 1);
    for (int32_t c = 0; c < MOST_CHUNKS; c++)
        chunks[c] = (cvp_pool_chunk){c * 5, inputs, index, random_factors(r, lanes)};
    ptrdiff_t taps[MOST_TAPS];
    const ptrdiff_t last_tap = give_taps(r, &job, taps, PICK(r, 1, 2, 3, 4, 5, 9));
    const int64_t count = items * row.outputs;
    give_source(r, &job, item_of(&job, items - 1).src + last_tap + row.last->in + inputs);
    job.dst = integers(r, job.dst_type, count);

    void *expected = copy_of(job.dst, job.dst_type, count);
    for (int64_t i = 0; i < count; i++) {
        const item it = item_of(&job, i / row.outputs);
        const int64_t o = i % row.outputs, lane = o % row.each;
        const cvp_pool_chunk *chunk = &chunks[o / row.each];
        double value = reduce(&job, 0, 0, 0);
        for (int64_t pick = 0; pick < row.picks; pick++) {
            const int32_t input = index[pick * lanes + lane];
            value = join(&job, value, reduce(&job, it.src + chunk->in + input, input >= 0, 0));
        }
        if (job.divisor != 0)
            value /= job.divisor * chunk->factors[lane];
        ref_store(job.dst_type, expected, it.dst + o, value);
    }
    kernels->pool_pick(&job, &row);
    require_results(&job, expected, count);
}

Test(pool_kernels, pick) { for_each_isa(try_pick, 600); }

static void try_scan(const cvp_kernels *kernels, rng *r) {
    cvp_pool_line line = {.src_step = between(r, 1, 20), .dst_step = CVP_BLOCK};
    line.inputs = between(r, 1, 40);
    line.outputs = between(r, 1, 20);
    line.taps = between(r, 2, 20);
    line.stride = between(r, 1, line.taps - 1);
    line.first = between(r, -25, 5);
    line.group = cvp_scan_group(line.taps, line.stride);
    line.phase = between(r, 0, line.group - 1);
    cvp_pool_job job = {.dst_type = CVP_F32, .taps = (ptrdiff_t[]){0}, .tap_count = 1};
    const int64_t items = random_nest(r, &job, line.outputs * CVP_BLOCK);
    const int64_t count = items * line.outputs * CVP_BLOCK;
    give_source(r, &job,
                item_of(&job, items - 1).src + (line.inputs - 1) * line.src_step + job.lanes);
    job.dst = integers(r, CVP_F32, count);

    kernels->pool_scan(&job, &line);
    /* Lanes past the last are unspecified. */
    float *expected = copy_of(job.dst, CVP_F32, count);
    for (int64_t i = 0; i < items * line.outputs; i++) {
        const item it = item_of(&job, i / line.outputs);
        const int64_t o = i % line.outputs, start = line.first + o * line.stride;
        const int64_t first = cvp_max(start, 0), end = cvp_min(start + line.taps, line.inputs);
        for (int lane = 0; lane < job.lanes; lane++)
            expected[it.dst + o * CVP_BLOCK + lane] = (float)reduce(
                &job, it.src + first * line.src_step + lane, end - first, line.src_step);
    }
    require_close(job.dst, expected, CVP_F32, count, 0);
}

Test(pool_kernels, scan) { for_each_isa(try_scan, 200); }
