/* Winograd's entry in the list of algorithms. */
#include "conv/algorithms/algorithms.h"
#include "conv/algorithms/winograd/winograd.h"

#include <stdio.h>

static void describe(const cvp_problem *problem, const cvp_recipe *recipe, char *text,
                     size_t size) {
    for (int a = 0, length = 0; a < CVP_AXES; a++) {
        if (length == 0 && problem->axis[a].taps == 1)
            continue;
        length += recipe->outputs[a] > 1
                      ? snprintf(text + length, size - (size_t)length, "%sF(%d,%d)",
                                 length ? "x" : "", recipe->outputs[a], recipe->taps[a])
                      : snprintf(text + length, size - (size_t)length, "%s1", length ? "x" : "");
    }
}

const cvp_algorithm cvp_winograd = {.name = "winograd",
                                    .transforms = true,
                                    .uses_gemm = true,
                                    .choose = cvp_winograd_choose,
                                    .schedule = cvp_winograd_schedule,
                                    .packed_bytes = cvp_winograd_packed_bytes,
                                    .pack = cvp_winograd_pack,
                                    .run = cvp_winograd_run,
                                    .sum_factor = cvp_winograd_sum_factor,
                                    .teamwork = &cvp_winograd_teamwork,
                                    .describe = describe};
