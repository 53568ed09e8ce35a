#include "harness/failure.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char reproducer[sizeof(trial_line) + sizeof REPLAY + 8];
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction earlier_handlers[NSIG];

static void name_the_trial(int number) {
    (void)!write(STDERR_FILENO, reproducer, strlen(reproducer));
    sigaction(number, &earlier_handlers[number], NULL);
    /* A fault recurs by itself on return, with the address that a sanitizer wants. */
    if (number == SIGABRT)
        (void)raise(number);
}

static void catch_crashes(void) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const struct sigaction action = {.sa_handler = name_the_trial, .sa_flags = SA_ONSTACK};
    EACH(number, fatal_signals)
        sigaction(*number, &action, &earlier_handlers[*number]);
}

/* Sanitizers end with an abort, so that they too name the trial. */
// NOLINTBEGIN(bugprone-reserved-identifier)
const char *__ubsan_default_options(void);
const char *__ubsan_default_options(void) { return "abort_on_error=1:print_stacktrace=1"; }
// NOLINTEND(bugprone-reserved-identifier)

void begin_trial(const trial *t) {
    if (!reproducer[0])
        catch_crashes();
    (void)snprintf(reproducer, sizeof reproducer, "\n%s %s\n", REPLAY, line_of(t).text);
    if (getenv("CONVPOOL_TRACE"))
        (void)fputs(reproducer + 1, stderr);
}

void fail(const char *format, ...) {
    char reason[512], message[sizeof reason + sizeof reproducer];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    (void)snprintf(message, sizeof message, "%s%s", reason, reproducer);
    reproducer[0] = '\0';
    report_failure(message);
}
