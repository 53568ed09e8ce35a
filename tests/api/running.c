/* What a run promises beside its result. */
#include "harness/layers.h"

#include <convpool/pthreadpool.h>

#include <criterion/criterion.h>

#include <fenv.h>
#include <string.h>
#include <ucontext.h>

static void require_same_bits(job *j) {
    job_run(j);
    static const int64_t worker_counts[] = {1, 2, 3, 7, 23, 64};
    EACH(workers, worker_counts) {
        job again = *j;
        again.trial.workers = *workers;
        again.trial.placement = *workers % 3;
        begin_trial(&again.trial);
        job_open_buffers(&again);
        buffer_fill(&again.workspace, 0x3c3c);
        job_run(&again);
        require(memcmp(again.dst.data, j->dst.data, j->dst.bytes) == 0, "the bits differ");
        job_close_buffers(&again);
    }
    job_verify(j);
}

Test(threads, same_bits_for_any_worker_count) {
    sweep_layers("data=zero_mean layout=blocked activation=silu", require_same_bits);
    sweep_layers("data=zero_mean layout=first spike=1e20", require_same_bits);
    sweep_layers("data=zero_mean layout=last residual=separate activation=relu", require_same_bits);
    sweep_layers("data=zero_mean layout=first type=f16", require_same_bits);
    sweep_layers("data=spectrogram layout=blocked", require_same_bits);
    sweep_layers("data=heat_map layout=last", require_same_bits);
    sweep(parse("conv size=60x70 in=2 out=2 kernel=15 data=zero_mean residual=separate"),
          require_same_bits);
    sweep(parse("transposed size=900 in=66 kernel=64 stride=16 data=zero_mean"), require_same_bits);
}

static int parallel_fors;

/** Backwards, and one after another. */
static void run_in_turn(void *, cvp_task task, void *argument, size_t count) {
    parallel_fors++;
    while (count--)
        task(argument, count);
}

static void require_teamwork(job *j) {
    job_run(j);
    job team = *j;
    team.trial.workers = 48;
    job_open_buffers(&team);
    const cvp_conv_args args = job_args(&team);
    parallel_fors = 0;
    cr_assert_eq(job_call(&team, &args, &(cvp_executor){run_in_turn, nullptr, 48}, nullptr),
                 CVP_OK);
    require(parallel_fors >= (j->conv ? 3 : 1), "only %d parallel_for", parallel_fors);
    require(memcmp(team.dst.data, j->dst.data, j->dst.bytes) == 0, "the bits differ");
    job_close_buffers(&team);
    job_verify(j);
}

Test(threads, a_team_on_one_job_gives_the_same_bits) {
    static const char *const lines[] = {
        "conv size=14x15 in=200 out=88 kernel=3 pad=1",
        "conv size=6x7x6 in=70 out=72 kernel=3 pad=1 batch=2",
        "conv size=17x17 in=96 out=200 kernel=5 stride=2 pad=2",
        "conv size=13x15 in=128 out=128 kernel=3 dilation=2 pad=2",
        "conv size=70 in=256 out=250 kernel=7 pad=3",
        "transposed size=10x10 in=256 out=120 kernel=4 stride=2 pad=1",
    };
    int64_t seed = 0;
    EACH(line, lines)
        for (int i = 0; i < 4; i++, seed++) {
            trial t = with_random_options(parse("%s algorithm=winograd", *line), seed);
            t.data = i % 2 ? HEAT_MAP : ZERO_MEAN;
            t.spike = i == 2 ? SPIKE_NAN : NO_SPIKE;
            t.activation = CVP_IDENTITY;
            t.border = CVP_BORDER_ZERO;
            t.workers = 1;
            if (sampled(seed))
                sweep(t, require_teamwork);
        }
    for (int layout = CVP_CHANNELS_FIRST; layout <= CVP_BLOCKED; layout++)
        sweep(parse("%d size=500x500 in=3 adaptive=1 layout=%d data=zero_mean",
                    AVERAGE + layout % 2, layout),
              require_teamwork);
}

static void require_modest_workspace(job *j) {
    size_t fewer = 0;
    for (int workers = 1; workers <= 64; fewer = job_workspace_bytes(j, workers++))
        require(job_workspace_bytes(j, workers) >= fewer, "%d workers need less than fewer",
                workers);
    require(fewer < 256 << 20, "64 workers need %zu bytes", fewer);
}

Test(threads, workspace_grows_with_the_workers_but_not_far) {
    static const char *const lines[] = {
        "size=64x64 in=512 out=512 kernel=3", "size=64x64x64 in=64 out=32 kernel=3",
        "size=64x64 in=512 out=256 kernel=3 dilation=12", "size=4096 in=128 out=128 kernel=7"};
    EACH(line, lines) {
        job j = {.trial = parse("conv %s padding=same layout=blocked", *line)};
        cr_assert_eq(job_plan(&j, nullptr), CVP_OK);
        require_modest_workspace(&j);
        job_close(&j);
    }
}

static void run_on_pthreadpool(job *j) {
    pthreadpool_t pool = pthreadpool_create((size_t)j->trial.workers);
    const cvp_executor executor = cvp_pthreadpool_executor(pool);
    cr_assert_eq(executor.workers, j->trial.workers);
    const cvp_conv_args args = job_args(j);
    cr_assert_eq(job_call(j, &args, &executor, nullptr), CVP_OK);
    pthreadpool_destroy(pool);
    job_verify(j);
}

Test(executor, pthreadpool) {
    sweep(parse("conv size=40x40 in=32 out=32 kernel=3 workers=2"), run_on_pthreadpool);
    cr_expect_eq(cvp_pthreadpool_executor(nullptr).workers, 1);
}

static void count_calls(void *calls, cvp_task task, void *argument, size_t count) {
    *(size_t *)calls = count;
    while (count--)
        task(argument, count);
}

static void require_two_calls(job *j) {
    size_t calls = 0;
    const cvp_conv_args args = job_args(j);
    cr_assert_eq(job_call(j, &args, &(cvp_executor){count_calls, &calls, 2}, nullptr), CVP_OK);
    require(calls == 2, "the work was not shared");
    job_verify(j);
}

Test(executor, one_image_is_shared_out_and_calls_do_not_wait) {
    sweep(parse("conv size=40x40 in=32 out=32 kernel=3 workers=2"), require_two_calls);
    sweep(parse("max size=200x200 in=32 kernel=3 workers=2"), require_two_calls);
}

#ifndef SANITIZED /* Sanitizers enlarge the frames. */
static const job *job_on_small_stack;

static void run_that_job(void) { job_run(job_on_small_stack); }

static void run_on_small_stack(job *j) {
    const buffer stack = buffer_reserve(64 << 10, AT_START, 0);
    ucontext_t caller, callee;
    cr_assert_eq(getcontext(&callee), 0);
    callee.uc_stack = (stack_t){.ss_sp = stack.data, .ss_size = stack.bytes};
    callee.uc_link = &caller;
    makecontext(&callee, run_that_job, 0);
    job_on_small_stack = j;
    cr_assert_eq(swapcontext(&caller, &callee), 0);
    buffer_close(&stack);
    job_verify(j);
}

Test(running, fits_a_64_kib_stack) {
    sweep_layers("src=first dst=blocked type=f16 spike=nan", run_on_small_stack);
    sweep_layers("src=blocked dst=first activation=gelu", run_on_small_stack);
}
#endif

/* The rounding direction and the flush-to-zero switches, without the exception flags. */
#if defined(__x86_64__)
enum { FLUSH_TO_ZERO = 0x8040 };
static unsigned get_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3fU; }
static void set_mode(unsigned mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { FLUSH_TO_ZERO = 1 << 24 };
static unsigned get_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned)mode;
}
static void set_mode(unsigned mode) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode)); }
#else
enum { FLUSH_TO_ZERO = FE_TOWARDZERO };
static unsigned get_mode(void) { return (unsigned)fegetround(); }
static void set_mode(unsigned mode) { fesetround((int)mode); }
#endif

static void run_in_each_mode(job *j) {
    const unsigned usual = get_mode();
    job_run(j);
    require(get_mode() == usual, "the floating-point mode changed");
    fesetround(FE_UPWARD);
    const unsigned unusual = get_mode() | FLUSH_TO_ZERO;
    set_mode(unusual);
    job_run(j);
    require(get_mode() == unusual, "the floating-point mode was reset");
    fesetround(FE_TONEAREST);
    set_mode(usual);
}

Test(running, keeps_the_floating_point_mode) {
    const unsigned before = get_mode();
    sweep_layers("type=f16 activation=sigmoid", run_in_each_mode);
    cr_expect_eq(get_mode(), before);
}

static void compute_in_one_call(job *j) {
    const cvp_conv_args args = job_args(j);
    const cvp_conv_desc conv = conv_desc(&j->trial);
    const cvp_pool_desc pool = pool_desc(&j->trial);
    const cvp_executor threads = thread_executor(&j->trial.workers);
    cr_assert_eq(j->pool ? cvp_pool_compute(&pool, args.src, args.dst, &threads, nullptr)
                         : cvp_conv_compute(&conv, args.src, j->fixture->weights.data,
                                            j->fixture->bias.data, args.residual, args.dst,
                                            &threads, nullptr),
                 CVP_OK);
    job_verify(j);
}

Test(running, in_one_call) {
    for (int64_t seed = 0; seed < seeds(60); seed++)
        sweep(random_trial(seed % 4, seed), compute_in_one_call);
}
