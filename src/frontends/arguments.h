/* Checks that the front ends share. `name` is always the framework's name for the argument. */
#ifndef CVP_FRONTENDS_ARGUMENTS_H
#define CVP_FRONTENDS_ARGUMENTS_H

#include "base/error.h"
#include "base/types.h"

#include <convpool/conv.h>
#include <convpool/ints.h>
#include <convpool/pool.h>

/** Whether `text`, possibly NULL, is `expected`. */
bool cvp_text_is(const char *text, const char *expected);

/** The error for a `text`, possibly NULL, that is none of `choices`. */
cvp_status cvp_refuse_text(const char *name, const char *text, const char *choices,
                           cvp_error *error);

/** Checks a shape of `axes` sizes. Only the first may be 0, and only if it is a batch. */
cvp_status cvp_check_dims(const char *name, const cvp_ints *dims, int axes, bool batched,
                          cvp_error *error);

/** Copies a list of exactly `count` numbers, each at least `least`. */
cvp_status cvp_read_list(const char *name, const cvp_ints *list, int count, int64_t least,
                         int64_t *values, cvp_error *error);

/** Likewise, but one number stands for all `count`. */
cvp_status cvp_read_one_or_list(const char *name, const cvp_ints *list, int count, int64_t least,
                                int64_t *values, cvp_error *error);

/** Checks that every number of a list that has been read is 0, which `reason` demands. */
cvp_status cvp_check_zeros(const char *name, const cvp_ints *list, const char *reason,
                           cvp_error *error);

/** Checks that `dims->values[axis]` is `expected`, which `source` gives. */
cvp_status cvp_check_axis(const char *name, const cvp_ints *dims, int axis, int64_t expected,
                          const char *source, cvp_error *error);

/** Checks that the argument "group" is at least 1 and divides `channels`, which `name` gives. */
cvp_status cvp_check_group(int64_t group, const char *name, int64_t channels, cvp_error *error);

/**
 * Stores a translated descriptor in `desc` once it passes the operator's own checks, such as that
 * the window fits the input. Their message is put after `names`, the arguments that they concern.
 */
cvp_status cvp_accept_conv(const cvp_conv_desc *translated, const char *names, cvp_conv_desc *desc,
                           cvp_error *error);
cvp_status cvp_accept_pool(const cvp_pool_desc *translated, const char *names, cvp_pool_desc *desc,
                           cvp_error *error);

/** The output shape of a descriptor, or its error after the `names` of the arguments behind it. */
cvp_status cvp_translated_shape(const cvp_conv_desc *translated, const char *names,
                                cvp_shape *shape, cvp_error *error);

#endif
