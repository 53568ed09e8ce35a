#include "layout/tensor.h"

#include "base/error.h"

#include <inttypes.h>

cvp_status cvp_check_shape(const cvp_shape *shape, const char *channels_name, cvp_error *error) {
    if (shape->rank < 1 || shape->rank > CVP_MAX_RANK)
        return CVP_INVALID(error, "rank is %d; must be 1, 2 or 3", shape->rank);
    CVP_TRY(cvp_check_size("batch", shape->batch, 0, error));
    CVP_TRY(cvp_check_size(channels_name, shape->channels, 1, error));
    return cvp_check_sizes("size", shape->size, shape->rank, 1, error);
}

static cvp_status check_storage(const char *name, cvp_storage storage, int64_t channels,
                                cvp_error *error) {
    if ((unsigned)storage.layout > CVP_BLOCKED)
        return CVP_INVALID(error, "%s.layout is %d; must be a cvp_layout", name, storage.layout);
    const int64_t parent = storage.parent_channels ? storage.parent_channels : channels;
    if (parent < channels || parent > CVP_MAX_SIZE)
        return CVP_INVALID(
            error, "%s.parent_channels is %" PRId64 "; must be 0, or from %" PRId64 " to 2^40",
            name, parent, channels);
    if (storage.first_channel < 0 || storage.first_channel > parent - channels)
        return CVP_INVALID(error, "%s.first_channel is %" PRId64 "; must be from 0 to %" PRId64,
                           name, storage.first_channel, parent - channels);
    return CVP_OK;
}

cvp_status cvp_describe_tensor(const char *name, const cvp_shape *shape, cvp_type type,
                               cvp_storage storage, cvp_tensor *tensor, cvp_error *error) {
    CVP_TRY(cvp_check_type("type", type, error));
    CVP_TRY(check_storage(name, storage, shape->channels, error));
    cvp_view view = {.channels = cvp_max(storage.parent_channels, shape->channels),
                     .size = {1, 1, 1},
                     .type = type,
                     .zero_point = cvp_is_quantized(type) ? storage.zero_point : 0,
                     .spare_lanes = storage.layout == CVP_BLOCKED};
    for (int i = 0; i < shape->rank; i++) {
        if (shape->size[i] > CVP_MAX_SIZE)
            return CVP_INVALID(error, "%s would have a size[%d] above 2^40", name, i);
        view.size[CVP_AXES - shape->rank + i] = shape->size[i];
    }
    const int64_t pixels = cvp_volume(view.size);
    const int64_t stored =
        view.spare_lanes ? cvp_round_up(view.channels, CVP_BLOCK) : view.channels;
    const int64_t elements = cvp_times(cvp_times(stored, pixels), cvp_max(shape->batch, 1));
    if (elements > CVP_MAX_ELEMENTS)
        return CVP_INVALID(error, "%s would have more than 2^48 elements (batch, channels, size)",
                           name);
    CVP_TRY(cvp_check_addressable(name, elements * (int64_t)cvp_type_bytes(type), error));
    view.image_stride = stored * pixels;

    /* One channel lies the same either way, and the planar kernels are the ones that suit it. */
    const bool planar = storage.layout == CVP_CHANNELS_FIRST || stored == 1;
    view.lane_stride = planar ? pixels : 1;
    view.block_stride = CVP_BLOCK * (planar || view.spare_lanes ? pixels : 1);
    view.stride[2] = planar ? 1 : view.spare_lanes ? CVP_BLOCK : stored;
    view.stride[1] = view.stride[2] * view.size[2];
    view.stride[0] = view.stride[1] * view.size[1];
    cvp_select_channels(&view, storage.first_channel, shape->channels);
    *tensor = (cvp_tensor){*shape, storage, view,
                           (size_t)(shape->batch * view.image_stride) * cvp_type_bytes(type)};
    return CVP_OK;
}

bool cvp_disjoint_slices(const cvp_tensor *a, const cvp_tensor *b) {
    const int64_t a_first = a->storage.first_channel, b_first = b->storage.first_channel;
    return (a_first + a->shape.channels <= b_first || b_first + b->shape.channels <= a_first) &&
           a->storage.layout == b->storage.layout && a->view.type == b->view.type &&
           a->storage.parent_channels == b->storage.parent_channels && a->bytes == b->bytes;
}

cvp_status cvp_tensor_bytes(const cvp_shape *shape, cvp_type type, cvp_storage storage,
                            size_t *bytes, cvp_error *error) {
    CVP_REQUIRE(shape, error);
    CVP_REQUIRE(bytes, error);
    CVP_TRY(cvp_check_shape(shape, "channels", error));
    cvp_tensor tensor;
    CVP_TRY(cvp_describe_tensor("storage", shape, type, storage, &tensor, error));
    *bytes = tensor.bytes;
    return CVP_OK;
}
