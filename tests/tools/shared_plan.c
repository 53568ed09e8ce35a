/* One plan, run by many threads at once. Criterion cannot start under ThreadSanitizer. */
#include "harness/layers.h"

static void run_copy(void *jobs, size_t index) { job_run((job *)jobs + index); }

static void run_from_many_threads(job *j) {
    job copies[4];
    for (size_t i = 0; i < COUNT(copies); i++) {
        copies[i] = *j;
        job_open_buffers(&copies[i]);
    }
    const cvp_executor threads = thread_executor(&(int64_t){COUNT(copies)});
    threads.parallel_for(threads.context, run_copy, copies, COUNT(copies));
    EACH(copy, copies) {
        job_verify(copy);
        job_close_buffers(copy);
    }
}

int main(void) {
    sweep_layers("workers=2 src=last dst=blocked dst_parent=120 dst_first=5",
                 run_from_many_threads);
    sweep_layers("workers=3 layout=first type=f16", run_from_many_threads);
    /* Neighbouring outputs that belong to different tasks. */
    sweep(parse("max size=40000 in=64 kernel=1024 stride=20000 workers=2"), run_from_many_threads);
    return 0;
}
