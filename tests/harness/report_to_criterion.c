#include "harness/failure.h"

#include <criterion/criterion.h>

void report_failure(const char *message) {
    cr_assert_fail("%s", message);
    abort();
}
