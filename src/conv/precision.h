/* Which products a layer's types and precision allow. docs/precision.md gives the bounds. */
#ifndef CVP_CONV_PRECISION_H
#define CVP_CONV_PRECISION_H

#include "conv/descriptor.h"
#include "kernels/kernels.h"

enum { CVP_MOST_GEMMS = 3 };

/** Lists the fastest of each kind that the CPU has, and gives their number. */
int cvp_list_gemms(const cvp_layer *layer, const cvp_kernels *kernels,
                   const cvp_gemm *gemms[CVP_MOST_GEMMS]);

/** Whether the product's operands hold less than the layer's source and weights do. */
bool cvp_rounds_operands(const cvp_layer *layer, const cvp_gemm *gemm);

/** The relative L2 error that the model of a scaled product may predict. */
double cvp_tolerance(const cvp_layer *layer);

#endif
