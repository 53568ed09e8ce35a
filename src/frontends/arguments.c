#include "frontends/arguments.h"

#include <inttypes.h>
#include <string.h>

bool cvp_text_is(const char *text, const char *expected) {
    return text && strcmp(text, expected) == 0;
}

cvp_status cvp_refuse_text(const char *name, const char *text, const char *choices,
                           cvp_error *error) {
    if (!text)
        return CVP_INVALID(error, "%s is NULL; must be %s", name, choices);
    return CVP_INVALID(error, "%s is \"%.40s\"; must be %s", name, text, choices);
}

cvp_status cvp_check_dims(const char *name, const cvp_ints *dims, int axes, bool batched,
                          cvp_error *error) {
    if (dims->count != (size_t)axes)
        return CVP_INVALID(error, "%s has rank %zu; must have rank %d", name, dims->count, axes);
    for (int axis = 0; axis < axes; axis++) {
        const int least = batched && axis == 0 ? 0 : 1;
        if (cvp_check_size(name, dims->values[axis], least, nullptr) != CVP_OK)
            return CVP_INVALID(error, "%s.shape[%d] is %" PRId64 "; must be from %d to 2^40", name,
                               axis, dims->values[axis], least);
    }
    return CVP_OK;
}

cvp_status cvp_read_list(const char *name, const cvp_ints *list, int count, int64_t least,
                         int64_t *values, cvp_error *error) {
    if (list->count != (size_t)count)
        return CVP_INVALID(error, "%s has length %zu; must have length %d", name, list->count,
                           count);
    CVP_TRY(cvp_check_sizes(name, list->values, count, least, error));
    memcpy(values, list->values, list->count * sizeof *values);
    return CVP_OK;
}

cvp_status cvp_read_one_or_list(const char *name, const cvp_ints *list, int count, int64_t least,
                                int64_t *values, cvp_error *error) {
    if (list->count == (size_t)count)
        return cvp_read_list(name, list, count, least, values, error);
    if (list->count != 1)
        return CVP_INVALID(error, "%s has length %zu; must have length 1 or %d", name, list->count,
                           count);
    CVP_TRY(cvp_check_size(name, list->values[0], least, error));
    for (int i = 0; i < count; i++)
        values[i] = list->values[0];
    return CVP_OK;
}

cvp_status cvp_check_zeros(const char *name, const cvp_ints *list, const char *reason,
                           cvp_error *error) {
    for (size_t i = 0; i < list->count; i++)
        if (list->values[i] != 0)
            return CVP_INVALID(error, "%s holds %" PRId64 "; must be 0 unless %s", name,
                               list->values[i], reason);
    return CVP_OK;
}

cvp_status cvp_check_axis(const char *name, const cvp_ints *dims, int axis, int64_t expected,
                          const char *source, cvp_error *error) {
    if (dims->values[axis] != expected)
        return CVP_INVALID(error, "%s.shape[%d] is %" PRId64 "; must be %" PRId64 " to match %s",
                           name, axis, dims->values[axis], expected, source);
    return CVP_OK;
}

cvp_status cvp_check_group(int64_t group, const char *name, int64_t channels, cvp_error *error) {
    CVP_TRY(cvp_check_size("group", group, 1, error));
    if (channels % group != 0)
        return CVP_INVALID(error, "group is %" PRId64 "; must divide %s, which is %" PRId64, group,
                           name, channels);
    return CVP_OK;
}

cvp_status cvp_translated_shape(const cvp_conv_desc *translated, const char *names,
                                cvp_shape *shape, cvp_error *error) {
    cvp_error cause;
    if (cvp_conv_infer_shape(translated, shape, &cause) != CVP_OK)
        return CVP_INVALID(error, "%s: %s", names, cause.message);
    return CVP_OK;
}

cvp_status cvp_accept_conv(const cvp_conv_desc *translated, const char *names, cvp_conv_desc *desc,
                           cvp_error *error) {
    CVP_REQUIRE(desc, error);
    cvp_shape shape;
    CVP_TRY(cvp_translated_shape(translated, names, &shape, error));
    *desc = *translated;
    return CVP_OK;
}

cvp_status cvp_accept_pool(const cvp_pool_desc *translated, const char *names, cvp_pool_desc *desc,
                           cvp_error *error) {
    CVP_REQUIRE(desc, error);
    cvp_shape shape;
    cvp_error cause;
    if (cvp_pool_infer_shape(translated, &shape, &cause) != CVP_OK)
        return CVP_INVALID(error, "%s: %s", names, cause.message);
    *desc = *translated;
    return CVP_OK;
}
