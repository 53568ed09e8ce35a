/* Building the messages that name a wrong argument. */
#ifndef CVP_BASE_ERROR_H
#define CVP_BASE_ERROR_H

#include "base/compiler.h"

#include <convpool/status.h>

#include <stdint.h>

/** Returns from the calling function unless `call` gives CVP_OK. */
#define CVP_TRY(call)                                                                              \
    do {                                                                                           \
        const cvp_status tried = (call);                                                           \
        if (tried != CVP_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

CVP_COLD_PRINTF void cvp_explain(cvp_error *error, const char *format, ...);

/* Each fills in `error` from a printf format, and evaluates to its status. */
#define CVP_INVALID(error, ...) (cvp_explain(error, __VA_ARGS__), CVP_INVALID_ARGUMENT)
#define CVP_DECLINE(error, ...) (cvp_explain(error, __VA_ARGS__), CVP_UNSUPPORTED)
#define CVP_NO_MEMORY(error, what)                                                                 \
    (cvp_explain(error, "out of memory for %s", what), CVP_OUT_OF_MEMORY)

/** Returns from the calling function if `pointer` is NULL. */
#define CVP_REQUIRE(pointer, error)                                                                \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return CVP_INVALID(error, "%s is NULL", #pointer);                                     \
    } while (0)

/** Checks that `value` is in [least, CVP_MAX_SIZE]. */
cvp_status cvp_check_size(const char *name, int64_t value, int64_t least, cvp_error *error);

/** Likewise for each of `count` values, which the message calls name[i]. */
cvp_status cvp_check_sizes(const char *name, const int64_t *values, int count, int64_t least,
                           cvp_error *error);

/** Checks that `bytes` of `name` fit the address space, which on 32-bit targets they may not. */
cvp_status cvp_check_addressable(const char *name, int64_t bytes, cvp_error *error);

/** Checks that each of `count` values, which may be NULL, is finite. */
cvp_status cvp_check_finite(const char *name, const float *values, int64_t count, cvp_error *error);

/** Checks that an enumeration's `value` is in [0, last]. */
cvp_status cvp_check_enum(const char *name, int value, int last, cvp_error *error);

#endif
