#include "harness/failure.h"
#include "harness/system.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

unsigned char *map_pages(size_t bytes) {
    const size_t page = page_size();
    unsigned char *map = mmap(nullptr, bytes + 2 * page, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return map != MAP_FAILED && mprotect(map + page, bytes, PROT_READ | PROT_WRITE) == 0
               ? map + page
               : nullptr;
}

void unmap_pages(unsigned char *pages, size_t bytes) {
    munmap(pages - page_size(), bytes + 2 * page_size());
}

bool protect_pages(unsigned char *pages, size_t bytes) {
    return mprotect(pages, bytes, PROT_READ) == 0;
}

typedef struct call {
    cvp_task task;
    void *argument;
    size_t index;
    pthread_t thread;
} call;

static void *make_call(void *pointer) {
    const call *c = pointer;
    c->task(c->argument, c->index);
    return nullptr;
}

void call_on_threads(cvp_task task, void *argument, size_t count) {
    call calls[MOST_WORKERS];
    for (size_t i = 0; i < count; i++) {
        calls[i] = (call){.task = task, .argument = argument, .index = i};
        if (i + 1 == count)
            make_call(&calls[i]);
        else
            require(pthread_create(&calls[i].thread, nullptr, make_call, &calls[i]) == 0,
                    "no thread");
    }
    for (size_t i = 0; i + 1 < count; i++)
        pthread_join(calls[i].thread, nullptr);
}

static const char *last_words;
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction earlier_handlers[NSIG];

static void name_the_trial(int number) {
    (void)!write(STDERR_FILENO, last_words, strlen(last_words));
    sigaction(number, &earlier_handlers[number], nullptr);
    /* A fault recurs by itself on return, with the address that a sanitizer wants. */
    if (number == SIGABRT)
        (void)raise(number);
}

void print_on_crash(const char *text) {
    last_words = text;
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, nullptr);
    const struct sigaction action = {.sa_handler = name_the_trial, .sa_flags = SA_ONSTACK};
    EACH(number, fatal_signals)
        sigaction(*number, &action, &earlier_handlers[*number]);
}
