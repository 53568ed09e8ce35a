#include "harness/failure.h"

#include <stdio.h>
#include <stdlib.h>

void report_failure(const char *message) {
    (void)fprintf(stderr, "%s\n", message);
    abort();
}
