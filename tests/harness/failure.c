#include "harness/failure.h"

#include "harness/system.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char reproducer[sizeof(trial_line) + sizeof REPLAY + 8];

/* Sanitizers end with an abort, so that they too name the trial. */
// NOLINTBEGIN(bugprone-reserved-identifier)
const char *__ubsan_default_options(void);
const char *__ubsan_default_options(void) { return "abort_on_error=1:print_stacktrace=1"; }
// NOLINTEND(bugprone-reserved-identifier)

void begin_trial(const trial *t) {
    if (!reproducer[0])
        print_on_crash(reproducer);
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
