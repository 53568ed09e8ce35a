#include "harness/job.h"

#include "harness/compare.h"

#include <stdlib.h>
#include <string.h>

cvp_status job_plan(job *j, cvp_error *error) {
    begin_trial(&j->trial);
    if (is_pooling(&j->trial)) {
        const cvp_pool_desc desc = pool_desc(&j->trial);
        return cvp_pool_create(&desc, &j->pool, error);
    }
    const cvp_conv_desc desc = conv_desc(&j->trial);
    return cvp_conv_create(&desc, &j->conv, error);
}

void job_pack(job *j) {
    if (!j->conv)
        return;
    j->packed =
        buffer_open(cvp_conv_packed_bytes(j->conv), j->trial.placement, sizeof(float), STRAY_INPUT);
    cvp_error error;
    const cvp_status status = cvp_conv_pack(j->conv, j->fixture->weights.data,
                                            j->fixture->bias.data, j->packed.data, &error);
    require(status == CVP_OK, "%s", error.message);
    buffer_make_read_only(&j->packed);
}

void job_open_buffers(job *j) {
    const buffer *blank = &j->fixture->blank;
    j->workspace = buffer_open(job_workspace_bytes(j, (int)j->trial.workers), j->trial.placement,
                               element_bytes(j->trial.type), STRAY_INPUT);
    j->dst =
        buffer_reserve(blank->bytes, j->trial.placement, element_bytes(dst_type_of(&j->trial)));
    memcpy(j->dst.data, blank->data, blank->bytes);
}

void job_close_buffers(const job *j) {
    buffer_close(&j->workspace);
    buffer_close(&j->dst);
}

void job_close(const job *j) {
    job_close_buffers(j);
    buffer_close(&j->packed);
    cvp_conv_destroy(j->conv);
    cvp_pool_destroy(j->pool);
}

const char *job_algorithm(const job *j) {
    if (j->pool)
        return cvp_pool_algorithm(j->pool);
    return j->packed.data ? cvp_conv_packed_algorithm(j->conv, j->packed.data)
                          : cvp_conv_algorithm(j->conv);
}

size_t job_workspace_bytes(const job *j, int workers) {
    return j->conv ? cvp_conv_workspace_bytes(j->conv, workers)
                   : cvp_pool_workspace_bytes(j->pool, workers);
}

cvp_conv_args job_args(const job *j) {
    const fixture *f = j->fixture;
    return (cvp_conv_args){.src = j->trial.shared ? j->dst.data : f->src.data,
                           .dst = j->dst.data,
                           .residual =
                               j->trial.residual == IN_PLACE ? j->dst.data : f->residual.data,
                           .packed = j->packed.data,
                           .workspace = j->workspace.bytes ? j->workspace.data : nullptr,
                           .src_bytes = f->src.bytes,
                           .dst_bytes = j->dst.bytes,
                           .packed_bytes = j->packed.bytes,
                           .workspace_bytes = j->workspace.bytes};
}

cvp_status job_call(const job *j, const cvp_conv_args *args, const cvp_executor *executor,
                    cvp_error *error) {
    if (j->conv)
        return cvp_conv_run(j->conv, args, executor, error);
    const cvp_pool_args pool_args = {args->src,       args->dst,       args->workspace,
                                     args->src_bytes, args->dst_bytes, args->workspace_bytes};
    return cvp_pool_run(j->pool, &pool_args, executor, error);
}

void job_run(const job *j) {
    const cvp_conv_args args = job_args(j);
    const cvp_executor threads = thread_executor(&j->trial.workers);
    cvp_error error;
    require(job_call(j, &args, threads.workers > 1 ? &threads : nullptr, &error) == CVP_OK, "%s",
            error.message);
}

bool runs_winograd(const job *j) { return strncmp(job_algorithm(j), "winograd", 8) == 0; }

bool rounds_operands(const job *j) {
    const trial *t = &j->trial;
    const bool bfloats = t->type == CVP_BF16 && weight_type_of(t) == CVP_BF16;
    return (strstr(job_algorithm(j), " in int16") && !is_8_bit(t->type)) ||
           (strstr(job_algorithm(j), " in bfloat16") && !bfloats);
}

void job_verify(const job *j) {
    const fixture *f = j->fixture;
    float *got = floats(f->out.count);
    gather(&f->out, j->dst.data, f->blank.data, got);
    compare(f, got,
            rounds_operands(j) ? ROUNDED_OPERANDS
            : runs_winograd(j) ? TRANSFORMED
                               : DIRECT_SUMS);
    free(got);
}

void run_and_verify(job *j) {
    job_run(j);
    job_verify(j);
}

static int times_run[CVP_ISA_AVX512 + 1][MOST_ALGORITHMS];

static bool allows_16_bits(const trial *t) {
    return t->precision || (t->type == CVP_BF16 && dst_type_of(t) == CVP_BF16);
}

static bool visit_if_it_applies(const fixture *f, const trial *t, void (*visit)(job *)) {
    job j = {.fixture = f, .trial = *t};
    cvp_error error;
    const cvp_status status = job_plan(&j, &error);
    if (status == CVP_UNSUPPORTED && (t->algorithm || t->operands))
        return false;
    require(status == CVP_OK, "%s", error.message);
    require((j.conv ? cvp_conv_isa(j.conv) : cvp_pool_isa(j.pool)) == t->isa, "another ISA");
    const char *name = algorithm_name(t->algorithm);
    require(!name || strncmp(job_algorithm(&j), name, strlen(name)) == 0, "another algorithm");
    job_pack(&j);
    job_open_buffers(&j);
    times_run[t->isa][t->algorithm] += name && strncmp(job_algorithm(&j), name, strlen(name)) == 0;
    require(!rounds_operands(&j) || allows_16_bits(t), "%s without permission", job_algorithm(&j));
    visit(&j);
    job_close(&j);
    return true;
}

int for_each_job(const fixture *f, const trial *t, void (*visit)(job *)) {
    int count = 0;
    trial each = *t;
    for (each.isa = CVP_ISA_SIMDE; each.isa <= CVP_ISA_AVX512; each.isa++) {
        if (!cvp_isa_available((cvp_isa)each.isa) || (t->isa && t->isa != each.isa))
            continue;
        each.algorithm = t->algorithm;
        do {
            /* The planner's own choice is one of those that are forced. */
            const bool sweeps =
                !t->operands && each.algorithm && (allows_16_bits(t) || is_8_bit(t->type));
            each.operands = sweeps ? FLOATS : t->operands;
            do {
                count += visit_if_it_applies(f, &each, visit);
            } while (sweeps && ++each.operands < OPERAND_KINDS);
        } while (!t->algorithm && !is_pooling(t) && algorithm_name(++each.algorithm));
    }
    return count;
}

void sweep(trial t, void (*visit)(job *)) {
    const fixture f = fixture_open(&t);
    require(for_each_job(&f, &t, visit) > 0, "no ISA and algorithm took the trial");
    fixture_close(&f);
}

void require_every_algorithm_ran(int least) {
    require(least > 0, "%d runs prove nothing", least);
    for (cvp_isa isa = CVP_ISA_SIMDE; isa <= CVP_ISA_AVX512; isa++)
        for (int64_t a = 1; cvp_isa_available(isa) && algorithm_name(a); a++)
            require(times_run[isa][a] >= least || strcmp(algorithm_name(a), "lanewise") == 0,
                    "%s ran only %d times on %s", algorithm_name(a), times_run[isa][a],
                    cvp_isa_name(isa));
}
