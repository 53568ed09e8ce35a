/* From a public shape and storage to a checked view. */
#ifndef CVP_LAYOUT_TENSOR_H
#define CVP_LAYOUT_TENSOR_H

#include "layout/view.h"

typedef struct cvp_tensor {
    cvp_shape shape;
    cvp_storage storage;
    /** Of image 0, with a NULL base. */
    cvp_view view;
    /** Of the whole buffer. */
    size_t bytes;
} cvp_tensor;

/** Checks rank, batch, sizes and channels; messages call the last `channels_name`. */
cvp_status cvp_check_shape(const cvp_shape *shape, const char *channels_name, cvp_error *error);

/** Checks the type and the storage of a checked shape; messages call the tensor `name`. */
cvp_status cvp_describe_tensor(const char *name, const cvp_shape *shape, cvp_type type,
                               cvp_storage storage, cvp_tensor *tensor, cvp_error *error);

/** Whether the two are slices of one parent with no channel in common. */
bool cvp_disjoint_slices(const cvp_tensor *a, const cvp_tensor *b);

/** One image of the tensor that is stored at `data`. */
static inline cvp_view cvp_image_view(const cvp_tensor *tensor, const void *data, int64_t image) {
    cvp_view view = tensor->view;
    view.base = (void *)data;
    cvp_select_image(&view, image);
    return view;
}

/** Folds `axis` of a whole tensor's view into the width. Any axis between must have size 1. */
static inline void cvp_fold_axis(cvp_view *view, int axis) {
    view->size[CVP_AXES - 1] *= view->size[axis];
    view->size[axis] = 1;
}

#endif
