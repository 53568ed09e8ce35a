#include "base/error.h"

#include <convpool/tensor.h>

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

void cvp_explain(cvp_error *error, const char *format, ...) {
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

cvp_status cvp_check_size(const char *name, int64_t value, int64_t least, cvp_error *error) {
    if (value < least)
        return CVP_INVALID(error, "%s is %" PRId64 "; must be at least %" PRId64, name, value,
                           least);
    if (value > CVP_MAX_SIZE)
        return CVP_INVALID(error, "%s is %" PRId64 "; must be at most 2^40", name, value);
    return CVP_OK;
}

cvp_status cvp_check_sizes(const char *name, const int64_t *values, int count, int64_t least,
                           cvp_error *error) {
    for (int i = 0; i < count; i++) {
        if (cvp_check_size(name, values[i], least, nullptr) == CVP_OK)
            continue;
        char entry[64];
        (void)snprintf(entry, sizeof entry, "%s[%d]", name, i);
        return cvp_check_size(entry, values[i], least, error);
    }
    return CVP_OK;
}

cvp_status cvp_check_addressable(const char *name, int64_t bytes, cvp_error *error) {
    if ((uint64_t)bytes <= SIZE_MAX / 2)
        return CVP_OK;
    return CVP_INVALID(error, "%s would take %" PRId64 " bytes, which is past the address space",
                       name, bytes);
}

cvp_status cvp_check_finite(const char *name, const float *values, int64_t count,
                            cvp_error *error) {
    for (int64_t i = 0; values && i < count; i++)
        if (!isfinite(values[i]))
            return CVP_INVALID(error, "%s[%" PRId64 "] is not finite", name, i);
    return CVP_OK;
}

cvp_status cvp_check_enum(const char *name, int value, int last, cvp_error *error) {
    if (value < 0 || value > last)
        return CVP_INVALID(error, "%s is %d; must be from 0 to %d", name, value, last);
    return CVP_OK;
}
