/* The first step: measure the inputs, and transform them into the stack. */
#include "conv/algorithms/winograd/engine.h"

/** Some of the chunk's tiles: their inputs, and their stack. */
typedef struct band {
    /** Where the inputs start among the chunk's; how many there are, and how many precede the next
     * band's. */
    int64_t first[CVP_AXES], size[CVP_AXES], own[CVP_AXES];
    cvp_stack stack;
} band;

static void cut_band(const cvp_engine *e, int a, cvp_range tiles, band *b) {
    const cvp_axis *axis = &e->job->axis[a];
    const cvp_tiling *tiling = &e->nest.tiling[a];
    const int64_t all = e->in.tiles.size[a], count = cvp_min(tiles.end, all) - tiles.begin;
    /* On a direct axis a tile is one input, or in a planar row one block of them. */
    const int64_t advance = tiling->points > 1         ? tiling->outputs * axis->stride
                            : e->nest.planar && a == 2 ? CVP_BLOCK
                                                       : 1;
    b->first[a] = tiles.begin * advance;
    b->size[a] = b->own[a] = e->chunk.in[a] - b->first[a];
    if (tiles.end < all) {
        b->own[a] = count * advance;
        b->size[a] = cvp_min(
            b->size[a], tiling->points > 1 ? cvp_span(axis, count * tiling->outputs) : b->own[a]);
    }
    cvp_select(&b->stack.tiles, a, tiles.begin, count, 1);
}

static float *first_peak(const cvp_engine *e, float *peaks, const band *b) {
    return peaks + (b->first[0] * e->chunk.in[1] + b->first[1]) * e->chunk.in[2] + b->first[2];
}

static void clear_peaks(const cvp_engine *e, float *peaks, const band *b) {
    const int64_t *in = e->chunk.in;
    cvp_fill_kernel *fill = e->job->problem->kernels->fill;
    const bool whole_rows = b->own[2] == in[2];
    for (int64_t d = 0; d < b->own[0]; d++)
        fill(first_peak(e, peaks, b) + d * in[1] * in[2], b->own[2] * (whole_rows ? b->own[1] : 1),
             whole_rows ? 1 : b->own[1], in[2], 0);
}

/** The band's inputs begin at `start` in `source`. */
static void note_peaks(const cvp_engine *e, cvp_view source, const int64_t start[CVP_AXES],
                       const band *b, const float *scales, float *peaks) {
    const cvp_kernels *kernels = e->job->problem->kernels;
    const ptrdiff_t pitch[CVP_AXES] = {e->chunk.in[1] * e->chunk.in[2], e->chunk.in[2], 1};
    peaks = first_peak(e, peaks, b);
    for (int a = 0; a < CVP_AXES; a++) {
        const cvp_range inside =
            cvp_inside(start[a], 1, cvp_min(b->own[a], b->size[a]), source.size[a]);
        cvp_select(&source, a, start[a] + inside.begin, cvp_length(inside), 1);
        peaks += inside.begin * pitch[a];
    }
    cvp_loop rows = {source.size[1], source.stride[1], pitch[1]},
             pixels = {source.size[2], source.stride[2], 1};
    if (pixels.count == rows.dst && pixels.count * pixels.src == rows.src) {
        pixels.count *= rows.count;
        rows.count = 1;
    }
    for (int64_t d = 0; d < source.size[0]; d++, peaks += pitch[0]) {
        const float *slice = cvp_floats(&source) + d * source.stride[0];
        for (int64_t h = 0; e->nest.planar && h < rows.count; h++)
            kernels->magnitude_floats(peaks + h * rows.dst, slice + h * rows.src, *scales,
                                      pixels.count);
        if (!e->nest.planar)
            kernels->magnitude_blocks(
                peaks, slice, scales, rows, pixels,
                (cvp_loop){cvp_blocks(source.channels), source.block_stride, 0});
    }
}

/** A padded copy of one plane. One of int16 goes by the name of floats from here to the product. */
static cvp_view stage_plane(const cvp_engine *e, const cvp_view *source,
                            const int64_t start[CVP_AXES], const int64_t size[CVP_AXES],
                            float *staged) {
    const cvp_view copy =
        cvp_image_scratch(staged, cvp_min(source->channels, CVP_BLOCK), size, e->nest.planar);
    if (!cvp_is_exact(e->job->problem)) {
        cvp_load(e->job->problem->kernels, source, start, &copy);
        return copy;
    }
    cvp_view words = cvp_pixel_scratch(staged, e->lanes, size);
    words.type = CVP_I16;
    cvp_operand_format format = cvp_job_format(e->job, 0);
    format.run_channels = (int)e->lanes;
    /* Whole blocks are quicker, and spare lanes meet no weights. */
    cvp_view blocks = *source;
    if (blocks.spare_lanes && blocks.first_lane == 0)
        blocks.channels = cvp_round_up(blocks.channels, CVP_BLOCK);
    cvp_load_operands(&format, &blocks, start, &words);
    return copy;
}

/** Whole float32 blocks are read in place; any other plane goes through a padded copy. */
static void read_band(const cvp_engine *e, const cvp_reading *r, cvp_range planes, const band *b,
                      float *staged) {
    const cvp_job *job = e->job;
    cvp_view source = job->src;
    cvp_select_image(&source, r->image);
    cvp_select_channels(&source, planes.begin * e->lanes, cvp_length(planes) * e->lanes);
    int64_t start[CVP_AXES];
    for (int a = 0; a < CVP_AXES; a++)
        start[a] = b->first[a] - job->axis[a].pad;
    if (staged) {
        source = stage_plane(e, &source, start, b->size, staged);
        start[0] = start[1] = start[2] = 0;
    }
    cvp_view blocks = source;
    if (e->nest.planar) {
        blocks.size[2] /= CVP_BLOCK;
        blocks.stride[2] = CVP_BLOCK;
    }
    /* The transforms give the source time to arrive, unless they take it in scattered pieces. */
    const float *scales = r->peaks ? e->scales + planes.begin * e->lanes : nullptr;
    if (r->peaks && e->nest.pieces > 1)
        note_peaks(e, source, start, b, scales, r->peaks);
    if (r->transforms) {
        cvp_stack stack = cvp_stack_from(&b->stack, r->image, planes.begin);
        stack.wanted = r->wanted;
        cvp_transform_inputs(job, &e->nest, &blocks, start, &stack);
    }
    if (r->peaks && e->nest.pieces == 1)
        note_peaks(e, source, start, b, scales, r->peaks);
}

/* In parts that stay in cache for their second reading: some planes, or some rows of a plane. */
void cvp_read_inputs(const cvp_engine *e, const cvp_reading *r, float *staged) {
    const cvp_job *job = e->job;
    band whole = {.stack = e->in};
    for (int a = 0; a < CVP_AXES; a++)
        cut_band(e, a, r->tiles[a], &whole);
    if (r->peaks)
        clear_peaks(e, r->peaks, &whole);
    const int64_t cached_floats = cvp_floats_in(job->problem->machine->winograd_band_bytes);
    const int64_t plane_floats = cvp_volume(whole.size) * cvp_min(e->lanes, CVP_BLOCK);
    CVP_ASSUME(plane_floats > 0);
    const int64_t bands =
        r->peaks || cvp_is_exact(job->problem) ? cvp_ceil_div(plane_floats, cached_floats) : 1;
    const cvp_range all = r->tiles[1];
    const int64_t rows =
        cvp_round_up(cvp_ceil_div(cvp_length(all), bands), e->nest.tiling[1].lattice.outputs);
    const int64_t in_place = !e->nest.planar && cvp_has_blocks_of(&job->src, CVP_F32)
                                 ? cvp_min(job->src.channels / CVP_BLOCK, r->planes.end)
                                 : 0;
    for (int64_t plane = r->planes.begin, count; plane < r->planes.end; plane += count) {
        count = cvp_max(cvp_min(in_place - plane, cached_floats / plane_floats), 1);
        for (int64_t row = all.begin; row < all.end; row += rows) {
            band b = whole;
            cvp_select(&b.stack.tiles, 1, -all.begin, e->in.tiles.size[1], 1);
            cut_band(e, 1, (cvp_range){row, cvp_min(row + rows, all.end)}, &b);
            read_band(e, r, (cvp_range){plane, plane + count}, &b,
                      plane < in_place ? nullptr : staged);
        }
    }
}
