/* Which arithmetic a layer's types, precision and weights allow. docs/types.md gives the bounds. */
#ifndef CVP_CONV_PRECISION_H
#define CVP_CONV_PRECISION_H

#include "conv/algorithm.h"
#include "conv/descriptor.h"

enum { CVP_MOST_GEMMS = 3 };

/** Lists the fastest of each kind that the CPU has, and gives their number. */
int cvp_list_gemms(const cvp_layer *layer, const cvp_kernels *kernels,
                   const cvp_gemm *gemms[CVP_MOST_GEMMS]);

/** Fills in the problem's tolerance, or the bounds of its integers. */
void cvp_set_bounds(const cvp_layer *layer, cvp_problem *problem);

/** The largest sum of magnitudes for which a method's integer results are exact. */
double cvp_exact_up_to(const cvp_problem *problem, const cvp_algorithm *algorithm,
                       const cvp_recipe *recipe);

typedef enum cvp_suitability { CVP_NO_WEIGHTS, CVP_USUAL_WEIGHTS, CVP_ANY_WEIGHTS } cvp_suitability;

/**
 * Which weights a method suits. One that rounds operands or mixes windows does not suit hand-made
 * filters; in an integer layer, what counts is how large the sums can be.
 */
cvp_suitability cvp_suits(const cvp_layer *layer, const cvp_problem *problem,
                          const cvp_algorithm *algorithm, const cvp_recipe *recipe);

#endif
