#include "compare/threads.h"

#include "support/support.h"

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Among those that the process had before any pinning. */
static int allowed_cpu(int index) {
    static cpu_set_t allowed;
    if (CPU_COUNT(&allowed) == 0)
        sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            return cpu;
    fail("there are more threads than CPUs");
}

void pin_threads(int threads) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        fail("cannot list the threads");
    /* Threads are listed in the order of their creation, so a pool's workers are neighbours. */
    int workers = 0;
    for (const struct dirent *task = readdir(tasks); task; task = readdir(tasks)) {
        pid_t id = (pid_t)strtol(task->d_name, nullptr, 10);
        if (id == 0)
            continue;
        int cpu = allowed_cpu(id == getpid() ? 0 : 1 + workers++ % (threads - 1));
        cpu_set_t set = {};
        CPU_SET(cpu, &set);
        sched_setaffinity(id, sizeof set, &set);
    }
    closedir(tasks);
}

void wait_for_sleeping_threads(void) {
    const struct timespec nap = {.tv_nsec = 5000000};
    for (int attempt = 0; attempt < 400; attempt++) {
        /* The kernel adds a running thread's time only on its ticks, so look across two naps. */
        clock_t before = clock();
        nanosleep(&nap, nullptr);
        nanosleep(&nap, nullptr);
        if (clock() - before < CLOCKS_PER_SEC / 2000)
            return;
    }
    fail("a thread pool never goes to sleep");
}
