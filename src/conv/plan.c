/* Planning: pick the cheapest rewrite and algorithm, and schedule them. */
#include "conv/plan.h"

#include "conv/algorithms/algorithms.h"
#include "conv/border.h"
#include "conv/overlap.h"
#include "conv/precision.h"
#include "conv/quantized.h"
#include "cpu/dispatch.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const cvp_algorithm *const algorithms[] = {&cvp_direct,    &cvp_tapwise, &cvp_winograd,
                                                  &cvp_depthwise, &cvp_planar,  &cvp_stencil,
                                                  &cvp_lanewise};
enum { ALGORITHM_COUNT = sizeof algorithms / sizeof *algorithms };

const char *cvp_conv_algorithm_name(int index) {
    return index >= 0 && index < ALGORITHM_COUNT ? algorithms[index]->name : nullptr;
}

/** What the caller asks for; NULL where the cost model chooses. */
typedef struct wishes {
    const cvp_algorithm *algorithm;
    const char *operands;
} wishes;

static const char *operands_name(const cvp_gemm *gemm) {
    return cvp_traits(gemm->operands == CVP_U8 ? CVP_I8 : gemm->operands).name;
}

static cvp_status read_operands(const char *name, const char **operands, cvp_error *error) {
    static const cvp_type types[] = {CVP_F32, CVP_BF16, CVP_I16, CVP_I8};
    for (size_t i = 0; i < sizeof types / sizeof *types && name; i++)
        if (strcasecmp(name, cvp_traits(types[i]).name) == 0)
            *operands = cvp_traits(types[i]).name;
    if (name && !*operands)
        return CVP_INVALID(error, "operands is \"%.40s\"; must be float32, bfloat16, int16 or int8",
                           name);
    return CVP_OK;
}

static cvp_status read_forced(const cvp_conv_desc *desc, cvp_problem *problem,
                              const cvp_algorithm **forced, cvp_error *error) {
    for (int i = 0; i < ALGORITHM_COUNT && desc->algorithm; i++)
        if (strcasecmp(desc->algorithm, algorithms[i]->name) == 0)
            *forced = algorithms[i];
    if (desc->algorithm && !*forced)
        return CVP_INVALID(error, "algorithm is \"%.40s\"; must be one of cvp_conv_algorithm_name",
                           desc->algorithm);
    for (int i = 0; i < desc->rank; i++) {
        if (desc->tile[i] < 0)
            return CVP_INVALID(error, "tile[%d] is %d; must be at least 0", i, desc->tile[i]);
        if (desc->tile[i] && *forced != &cvp_winograd)
            return CVP_INVALID(error, "tile[%d] must be 0 unless algorithm is \"winograd\"", i);
        problem->forced_tile[CVP_AXES - desc->rank + i] = desc->tile[i];
    }
    return CVP_OK;
}

/** How many problems make up one image of the layer, apart from its groups. */
static double count_problems(const cvp_layer *layer, const cvp_posed *posed) {
    double count = 1;
    for (int a = 0; a < CVP_AXES - posed->rewrite.overlap_adds; a++)
        if (layer->desc.transposed || a < posed->rewrite.undilated_axes)
            count *= (double)posed->axis[a].out / (double)posed->problem.axis[a].out;
    return count;
}

/** Makes `method` the algorithm on `posed`, if that is cheaper. */
static void keep_cheaper(cvp_method *method, const cvp_posed *posed, const cvp_algorithm *algorithm,
                         const cvp_recipe *recipe, double cycles_per_pixel) {
    if (cycles_per_pixel >= method->cycles_per_pixel)
        return;
    method->posed = *posed;
    method->algorithm = algorithm;
    method->recipe = *recipe;
    method->cycles_per_pixel = cycles_per_pixel;
}

/** The cycles for one image, with the algorithm's best recipe. */
static double estimate(const cvp_layer *layer, const cvp_posed *posed,
                       const cvp_algorithm *algorithm, cvp_recipe *recipe) {
    const cvp_problem *problem = &posed->problem;
    const double adding = posed->rewrite.overlap_adds ? cvp_overlap_add_cycles(posed) : 0;
    const double scattering = posed->rewrite.undilated_axes ? problem->machine->sub_grid_factor : 1;
    const double groups = algorithm->spans_groups ? 1 : (double)problem->groups;
    return count_problems(layer, posed) *
           (scattering * groups * algorithm->choose(problem, recipe) + adding);
}

static void try_algorithms(cvp_conv *conv, const cvp_posed *posed, wishes wished) {
    const cvp_problem *problem = &posed->problem;
    const cvp_algorithm *forced = wished.algorithm;
    const bool wished_operands =
        !wished.operands || strcmp(wished.operands, operands_name(problem->gemm)) == 0;
    const double pixels = (double)cvp_volume(posed->dst.size);
    for (int i = 0; i < ALGORITHM_COUNT; i++) {
        const cvp_algorithm *algorithm = algorithms[i];
        if ((forced && algorithm != forced && !forced->transforms &&
             !cvp_is_integer_layer(&conv->layer)) ||
            (cvp_is_narrow(problem->gemm) && !algorithm->uses_gemm))
            continue;
        cvp_recipe recipe = {};
        const double cycles = estimate(&conv->layer, posed, algorithm, &recipe);
        const cvp_suitability suits = cycles < INFINITY
                                          ? cvp_suits(&conv->layer, problem, algorithm, &recipe)
                                          : CVP_NO_WEIGHTS;
        if (suits != CVP_NO_WEIGHTS && wished_operands && (!forced || algorithm == forced))
            keep_cheaper(&conv->method[0], posed, algorithm, &recipe, cycles / pixels);
        if (suits == CVP_ANY_WEIGHTS)
            keep_cheaper(&conv->method[1], posed, algorithm, &recipe, cycles / pixels);
    }
}

static void schedule(const cvp_layer *layer, cvp_method *method) {
    const cvp_posed *posed = &method->posed;
    const cvp_problem *problem = &posed->problem;
    const double pixels = (double)layer->desc.batch * (double)cvp_volume(posed->dst.size);
    method->grid = (cvp_grid){.cycles = method->cycles_per_pixel * pixels};
    method->algorithm->schedule(problem, &method->recipe, &method->grid);
    if (posed->rewrite.overlap_adds)
        cvp_schedule_overlap_add(method);
    if (posed->bordered)
        cvp_schedule_border(method);
    const int64_t sub_grids = cvp_sub_grids(posed, 0) * cvp_sub_grids(posed, 1);
    cvp_split *groups = &method->grid.split[CVP_GRID_GROUP];
    *groups = cvp_split_by(groups->size * sub_grids, 1, 1);
    const double problems = count_problems(layer, posed);
    method->jobs = problems * (double)problem->groups;
    method->grid.repeats.task *= layer->desc.transposed ? problems : 1;
    method->grid.repeats.weights *= problems;
    method->grid.repeats.inputs *= problems;

    char *name = method->name;
    size_t length = (size_t)snprintf(name, sizeof method->name, "%s ", method->algorithm->name);
    method->algorithm->describe(problem, &method->recipe, name + length,
                                sizeof method->name - length);
    length = strlen(name);
    const bool narrow = cvp_is_narrow(problem->gemm);
    if (narrow || posed->rewrite.overlap_adds || posed->rewrite.undilated_axes)
        (void)snprintf(name + length, sizeof method->name - length, "%s%s%s", narrow ? " in " : "",
                       narrow ? operands_name(problem->gemm) : "",
                       posed->rewrite.overlap_adds     ? " with overlap-add"
                       : posed->rewrite.undilated_axes ? " on sub-grids"
                                                       : "");
}

cvp_status cvp_plan_conv(const cvp_conv_desc *desc, cvp_conv_options options, cvp_conv *conv,
                         cvp_error *error) {
    CVP_TRY(cvp_check_conv(desc, &conv->layer, error));
    conv->layer.varying_zero_point = options.varying_zero_point;
    cvp_posed posed = {};
    cvp_problem *problem = &posed.problem;
    CVP_TRY(cvp_select_kernels(desc->isa, &problem->kernels, error));
    problem->machine = options.machine ? options.machine : cvp_machine_for(problem->kernels);
    problem->weight_price = options.weight_price / (double)cvp_max(desc->batch, 1);
    cvp_set_bounds(&conv->layer, problem);
    wishes wished = {};
    CVP_TRY(read_forced(desc, problem, &wished.algorithm, error));
    CVP_TRY(read_operands(desc->operands, &wished.operands, error));

    conv->method[0].cycles_per_pixel = conv->method[1].cycles_per_pixel = INFINITY;
    cvp_rewrite rewrites[CVP_MOST_REWRITES];
    const cvp_gemm *gemms[CVP_MOST_GEMMS];
    const int rewrite_count = cvp_list_rewrites(&conv->layer, rewrites);
    for (int g = 0, count = cvp_list_gemms(&conv->layer, problem->kernels, gemms); g < count; g++)
        for (int i = 0; i < rewrite_count; i++) {
            problem->gemm = gemms[g];
            /* Overlap-add sums floats. */
            if (rewrites[i].overlap_adds && cvp_sum_type(gemms[g]) != CVP_F32)
                continue;
            cvp_pose(&conv->layer, rewrites[i], &posed);
            try_algorithms(conv, &posed, wished);
        }
    const cvp_method *best = conv->method;
    if (best->cycles_per_pixel == INFINITY)
        return CVP_DECLINE(error, "algorithm \"%s\"%s%s does not apply to this convolution%s",
                           wished.algorithm ? wished.algorithm->name : "any",
                           wished.operands ? " with operands " : "",
                           wished.operands ? wished.operands : "",
                           wished.algorithm == &cvp_winograd ? " and tile" : "");
    conv->methods = 1 + (cvp_suits(&conv->layer, &best->posed.problem, best->algorithm,
                                   &best->recipe) != CVP_ANY_WEIGHTS);
    conv->packed_bytes = 0;
    for (cvp_method *method = conv->method; method < conv->method + conv->methods; method++) {
        CVP_TRY(cvp_lay_out_packed(&conv->layer, method, error));
        conv->packed_bytes = (size_t)cvp_max((int64_t)conv->packed_bytes, method->packed.bytes);
        method->posed.problem.weight_price = 0;
        if (options.weight_price > 0 && desc->batch)
            method->cycles_per_pixel = cvp_method_cycles(conv, (int)(method - conv->method)) /
                                       (double)(desc->batch * cvp_volume(method->posed.dst.size));
        schedule(&conv->layer, method);
        CVP_TRY(cvp_check_addressable("workspace", method->grid.scratch_bytes, error));
    }
    return CVP_OK;
}

cvp_status cvp_replan_conv(const cvp_conv *like, const cvp_conv_desc *desc, cvp_conv *draft,
                           cvp_error *error) {
    *draft = *like;
    CVP_TRY(cvp_check_conv(desc, &draft->layer, error));
    for (cvp_method *method = draft->method; method < draft->method + draft->methods; method++) {
        cvp_pose(&draft->layer, method->posed.rewrite, &method->posed);
        schedule(&draft->layer, method);
        CVP_TRY(cvp_check_addressable("workspace", method->grid.scratch_bytes, error));
    }
    return CVP_OK;
}

cvp_status cvp_publish_conv(const cvp_conv *draft, cvp_conv **conv, cvp_error *error) {
    const cvp_conv_desc *desc = &draft->layer.desc;
    const size_t slopes = desc->activation.kind == CVP_PRELU ? (size_t)desc->out_channels : 0,
                 room = slopes ? slopes + CVP_BLOCK : 0;
    cvp_conv *copy = malloc(sizeof *copy + room * sizeof(float) + cvp_scale_bytes(&draft->layer));
    if (!copy)
        return CVP_NO_MEMORY(error, "the plan");
    *copy = *draft;
    if (slopes)
        copy->layer.desc.activation.slopes =
            memcpy(memset(copy->arrays, 0, room * sizeof(float)), desc->activation.slopes,
                   slopes * sizeof(float));
    copy->multipliers = copy->arrays + room;
    if (cvp_is_integer_layer(&copy->layer))
        cvp_keep_scales(&copy->layer, copy->arrays + room);
    *conv = copy;
    return CVP_OK;
}

cvp_status cvp_conv_create(const cvp_conv_desc *desc, cvp_conv **conv, cvp_error *error) {
    CVP_REQUIRE(conv, error);
    cvp_conv draft;
    CVP_TRY(cvp_plan_conv(desc, (cvp_conv_options){}, &draft, error));
    return cvp_publish_conv(&draft, conv, error);
}

cvp_status cvp_conv_resize(const cvp_conv *conv, int64_t batch, const int64_t *size,
                           cvp_conv **resized, cvp_error *error) {
    CVP_REQUIRE(conv, error);
    CVP_REQUIRE(size, error);
    CVP_REQUIRE(resized, error);
    cvp_conv_desc desc = conv->layer.desc;
    desc.batch = batch;
    memcpy(desc.size, size, (size_t)desc.rank * sizeof *size);
    cvp_conv draft;
    CVP_TRY(cvp_replan_conv(conv, &desc, &draft, error));
    return cvp_publish_conv(&draft, resized, error);
}

double cvp_method_cycles(const cvp_conv *conv, int index) {
    const cvp_method *method = &conv->method[index];
    if (conv->layer.desc.batch == 0)
        return 0;
    cvp_posed posed = method->posed;
    memcpy(posed.problem.forced_tile, method->recipe.outputs, sizeof method->recipe.outputs);
    return (double)conv->layer.desc.batch *
           estimate(&conv->layer, &posed, method->algorithm, &(cvp_recipe){});
}

double cvp_conv_cycles(const cvp_conv *conv) { return cvp_method_cycles(conv, 0); }

void cvp_conv_destroy(cvp_conv *conv) { free(conv); }

cvp_shape cvp_conv_output_shape(const cvp_conv *conv) { return conv->layer.dst.shape; }
size_t cvp_conv_packed_bytes(const cvp_conv *conv) { return conv->packed_bytes; }
cvp_isa cvp_conv_isa(const cvp_conv *conv) { return conv->method->posed.problem.kernels->isa; }
const char *cvp_conv_algorithm(const cvp_conv *conv) { return conv->method->name; }

size_t cvp_conv_workspace_bytes(const cvp_conv *conv, int workers) {
    const size_t first = cvp_method_workspace_bytes(conv->method, workers),
                 last =
                     conv->methods > 1 ? cvp_method_workspace_bytes(conv->method + 1, workers) : 0;
    return first > last ? first : last;
}

cvp_status cvp_open_packed(const cvp_conv *conv, const void *packed, size_t bytes,
                           cvp_packed_header *header, const cvp_method **method, cvp_error *error) {
    CVP_REQUIRE(packed, error);
    /* The header first: other weights have another size, but that is not the cause. */
    if (bytes >= sizeof *header) {
        CVP_TRY(cvp_read_header(packed, header, error));
        *method = &conv->method[header->tag == conv->method->packed.tag ? 0 : conv->methods - 1];
        if (header->tag != (*method)->packed.tag || header->bytes != conv->packed_bytes)
            return CVP_INVALID(error,
                               "packed does not hold weights that were packed for this plan");
        if (bytes >= conv->packed_bytes)
            return CVP_OK;
    }
    return CVP_INVALID(error, "packed_bytes is %zu; must be at least %zu", bytes,
                       conv->packed_bytes);
}

cvp_status cvp_conv_check_packed(const cvp_conv *conv, const void *packed, size_t bytes,
                                 cvp_error *error) {
    CVP_REQUIRE(conv, error);
    cvp_packed_header header;
    const cvp_method *method;
    CVP_TRY(cvp_open_packed(conv, packed, bytes, &header, &method, error));
    return cvp_check_body(packed, &header, error);
}

const char *cvp_conv_packed_algorithm(const cvp_conv *conv, const void *packed) {
    cvp_packed_header header;
    const cvp_method *method;
    return cvp_open_packed(conv, packed, SIZE_MAX, &header, &method, nullptr) == CVP_OK
               ? method->name
               : nullptr;
}
