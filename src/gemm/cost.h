/* What a product costs, and the panel that suits it. */
#ifndef CVP_GEMM_COST_H
#define CVP_GEMM_COST_H

#include "cpu/machine.h"
#include "gemm/panels.h"

/** The panel width for products of this many rows. */
int cvp_choose_panel(const cvp_gemm *gemm, double rows);

/** The cycles for `rows` rows and `terms` terms, in products of `depth`, with weight traffic. */
double cvp_product_cycles(const cvp_machine *machine, const cvp_gemm *gemm, int64_t channels,
                          double rows, double terms, double depth);

#endif
