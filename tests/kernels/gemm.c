/* The contracts of src/kernels/gemm.h, for every product that the CPU runs. */
#include "cpu/features.h"
#include "gemm/operands.h"

#include "rig.h"

#include <criterion/criterion.h>

enum { MOST_ROWS = 24, MOST_RUNS = 4, SLOT = 32, PITCH = MOST_RUNS * SLOT };

static const float balance[SLOT] = {1, 2, 1, 0.5F, 1, 1,    3, 1, 1, 1, 1, 2,
                                    1, 1, 1, 1,    1, 0.5F, 1, 1, 1, 1, 2, 1};

/** A product in float32. Run i of row r is at r * PITCH + i * SLOT. */
typedef struct operands {
    const float *src, *weights;
    int64_t rows, run_count, lengths[MOST_RUNS], row_width;
} operands;

/** Unsigned operands are the source plus this. */
static int zero_of(const cvp_gemm *gemm) { return gemm->operands == CVP_U8 ? 200 : 0; }

/** Each run goes to a slot of its own, so that no two adjoin. */
static const void *narrowed(const cvp_kernels *kernels, const cvp_gemm *gemm, rng *r,
                            const operands *o) {
    if (!cvp_is_narrow(gemm))
        return o->src;
    void *src = integers(r, CVP_F32, o->rows * PITCH / cvp_unit_terms(gemm));
    for (int64_t i = 0; i < o->run_count; i++)
        cvp_narrow(&(cvp_operand_format){kernels, gemm, CVP_RUN_CHANNELS, balance, zero_of(gemm)},
                   (cvp_narrowing){o->src + i * SLOT, cvp_advance(src, gemm->operands, i * SLOT),
                                   CVP_F32, .pixels = o->rows, .pixel_stride = PITCH,
                                   .block_stride = CVP_BLOCK, .pitch = PITCH},
                   o->lengths[i]);
    return src;
}

static const void *packed(const cvp_gemm *gemm, rng *r, const operands *o) {
    const int64_t row = o->row_width;
    int64_t depth = 0;
    for (int64_t i = 0; i < o->run_count; i++)
        depth += cvp_run_terms(gemm, o->lengths[i]);
    void *weights = integers(r, CVP_F32, depth * row / cvp_unit_terms(gemm));
    const cvp_panels panel = {gemm, (int)row, row, depth};
    for (int64_t i = 0, term = 0; i < o->run_count; term += cvp_run_terms(gemm, o->lengths[i++]))
        for (int64_t lane = 0; lane < row; lane += CVP_BLOCK)
            cvp_pack_run(&panel, lane / CVP_BLOCK, term,
                         &(cvp_run_weights){o->weights + i * SLOT * row + lane, row, o->lengths[i],
                                            gemm->scaled ? balance : nullptr},
                         weights);
    return weights;
}

static float sum_of(const operands *o, float zero, int64_t row, int64_t lane) {
    float sum = 0;
    for (int64_t i = 0; i < o->run_count; i++)
        for (int64_t term = i * SLOT; term < i * SLOT + o->lengths[i]; term++)
            sum += (o->src[row * PITCH + term] + zero) * o->weights[term * o->row_width + lane];
    return sum;
}

static void try_gemm(const cvp_kernels *kernels, const cvp_gemm *gemm, rng *r) {
    const int64_t blocks = between(r, 1, gemm->most_blocks);
    operands o = {.rows = between(r, 1, MOST_ROWS), .row_width = blocks * CVP_BLOCK};
    o.run_count = between(r, 1, MOST_RUNS);
    cvp_run runs[MOST_RUNS];
    for (int64_t i = 0; i < o.run_count; i++) {
        o.lengths[i] = between(r, 1, SLOT - 8);
        runs[i] = (cvp_run){i * SLOT, cvp_run_terms(gemm, o.lengths[i])};
    }
    o.src = integers(r, CVP_F32,
                     (o.rows - 1) * PITCH + (o.run_count - 1) * SLOT + o.lengths[o.run_count - 1]);
    o.weights = integers(r, CVP_F32, PITCH * o.row_width);
    const int lanes = (int)(o.row_width - (one_in(r, 2) ? 0 : between(r, 1, CVP_BLOCK - 1)));
    const int width = one_in(r, 2) ? lanes : (int)o.row_width;
    ptrdiff_t src_rows[MOST_ROWS] = {}, dst_rows[MOST_ROWS] = {};
    for (int64_t row = 0; row < o.rows; row++) {
        src_rows[row] = between(r, 0, o.rows - 1) * PITCH;
        dst_rows[row] = (o.rows - 1 - row) * 17;
    }
    const ptrdiff_t block_stride = o.rows * 17;
    const int64_t count =
        (blocks - 1) * block_stride + (o.rows - 1) * 17 + (width - 1) % CVP_BLOCK + 1;
    const cvp_type type = cvp_traits(gemm->operands).integer
                              ? cvp_sum_type(gemm)
                              : (cvp_type)between(r, CVP_F32, CVP_BF16);
    const cvp_gemm_call call = {.src = narrowed(kernels, gemm, r, &o),
                                .weights = packed(gemm, r, &o),
                                .src_rows = src_rows,
                                .dst_rows = dst_rows,
                                .runs = runs,
                                .rows = o.rows,
                                .run_count = o.run_count,
                                .lanes = lanes,
                                .width = width,
                                .scaled = gemm->scaled,
                                .dst_block_stride = block_stride,
                                .sink = random_sink(r, type, count, o.row_width),
                                .upcoming = integers(r, CVP_F32, 0),
                                .upcoming_bytes = between(r, 0, PITCH * o.row_width)};

    void *expected = copy_of(call.sink.data, type, count);
    for (int64_t row = 0; row < o.rows; row++)
        for (int64_t lane = 0; lane < width; lane++) {
            const ptrdiff_t at = dst_rows[row] + lane / CVP_BLOCK * block_stride + lane % CVP_BLOCK;
            const float sum = sum_of(&o, (float)zero_of(gemm), src_rows[row] / PITCH, lane);
            ref_store(type, expected, at, lane < lanes ? through(&call.sink, sum, lane, at) : 0);
        }
    gemm->multiply(&call);
    /* The exact results are integers. */
    for (int64_t i = 0; i < count && gemm->scaled; i++)
        ((float *)call.sink.data)[i] = roundf(((float *)call.sink.data)[i]);
    require_close(call.sink.data, expected, type, count, 0);
}

static void try_each_gemm(const cvp_kernels *kernels, rng *r) {
    for (const cvp_gemm *const *gemm = kernels->gemms; *gemm; gemm++)
        if (cvp_has_all(cvp_cpu_features(), (*gemm)->features))
            try_gemm(kernels, *gemm, r);
}

Test(gemm_kernels, every_product) { for_each_isa(try_each_gemm, 500); }
