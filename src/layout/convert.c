/* cvp_tensor_convert: a threaded cvp_copy. */
#include "base/buffers.h"
#include "base/error.h"
#include "cpu/dispatch.h"
#include "cpu/machine.h"
#include "layout/quantization.h"
#include "layout/transfer.h"
#include "schedule/grid.h"

typedef struct conversion {
    const cvp_kernels *kernels;
    cvp_view src, dst;
    const cvp_epilogue *epilogue;
} conversion;

static cvp_view crop(cvp_view view, const cvp_range box[CVP_GRID_AXES]) {
    const cvp_range channels = box[CVP_GRID_CHANNEL], pixels = box[CVP_GRID_SPACE + 2];
    cvp_select_image(&view, box[CVP_GRID_IMAGE].begin);
    cvp_select_channels(&view, channels.begin, cvp_length(channels));
    cvp_select(&view, 2, pixels.begin, cvp_length(pixels), 1);
    return view;
}

static void convert_box(const void *context, const cvp_range box[CVP_GRID_AXES], void *) {
    const conversion *c = context;
    const cvp_view src = crop(c->src, box), dst = crop(c->dst, box);
    cvp_copy(c->kernels, &src, &dst, c->epilogue);
}

static cvp_view flattened(const cvp_tensor *tensor, const void *data) {
    cvp_view view = cvp_image_view(tensor, data, 0);
    cvp_fold_axis(&view, 1);
    cvp_fold_axis(&view, 0);
    return view;
}

cvp_status cvp_tensor_convert(const cvp_shape *shape, const void *src, cvp_type src_type,
                              cvp_storage src_storage, void *dst, cvp_type dst_type,
                              cvp_storage dst_storage, const cvp_executor *executor,
                              cvp_error *error) {
    CVP_REQUIRE(shape, error);
    CVP_TRY(cvp_check_shape(shape, "channels", error));
    cvp_tensor from, to;
    CVP_TRY(cvp_describe_tensor("src", shape, src_type, src_storage, &from, error));
    CVP_TRY(cvp_describe_tensor("dst", shape, dst_type, dst_storage, &to, error));
    CVP_TRY(cvp_check_quantization(&from, &to, true, error));
    if ((src_type == CVP_I32) != (dst_type == CVP_I32))
        return CVP_DECLINE(error, "src_type is %s and dst_type is %s; int32 has no scale",
                           cvp_traits(src_type).name, cvp_traits(dst_type).name);
    const cvp_buffer buffers[] = {
        {"dst", dst, to.bytes, .alignment = cvp_type_bytes(dst_type), .written = true},
        {"src", src, from.bytes, .alignment = cvp_type_bytes(src_type),
         .may_be_first = cvp_disjoint_slices(&from, &to)}};
    CVP_TRY(cvp_check_buffers(buffers, 2, error));
    int workers;
    CVP_TRY(cvp_check_executor(executor, &workers, error));
    cvp_recoding recoding;
    conversion c = {
        .src = flattened(&from, src), flattened(&to, dst), cvp_recode(&from, &to, &recoding)};
    CVP_TRY(cvp_select_kernels(CVP_ISA_AUTO, &c.kernels, error));

    /* Channels last is walked a pixel at a time; the others a block at a time, in long streams. */
    const bool by_pixel =
        src_storage.layout == CVP_CHANNELS_LAST || dst_storage.layout == CVP_CHANNELS_LAST;
    const int64_t channels = by_pixel ? shape->channels : CVP_BLOCK;
    const cvp_machine *machine = cvp_machine_for(c.kernels);
    const cvp_split whole = cvp_split_by(1, 1, 1);
    const cvp_grid grid = {
        .split = {cvp_split_by(shape->batch, 1, 1), whole,
                  cvp_split_by(shape->channels, CVP_BLOCK, channels), whole, whole,
                  cvp_split_by(c.dst.size[2], CVP_BLOCK,
                               cvp_max(machine->convert_elements / channels, 128))},
        .cycles = (double)to.bytes / CVP_CACHE_LINE * machine->convert_line,
        .repeats = {machine->job, .channels_apart = true}};
    cvp_grid_run(&grid, machine, convert_box, &c, nullptr, executor);
    return CVP_OK;
}
