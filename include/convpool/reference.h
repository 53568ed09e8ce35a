/* The oracle: slow, plain loops that sum in double and round once, or sum in integers. */
#ifndef CONVPOOL_REFERENCE_H
#define CONVPOOL_REFERENCE_H

#include <convpool/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What cvp_conv_compute should give. Ignores `isa`, `algorithm`, `tile` and `operands`. */
CVP_API cvp_status cvp_conv_reference(const cvp_conv_desc *desc, const void *src,
                                      const void *weights, const void *bias, const void *residual,
                                      void *dst, cvp_error *error);

/** What cvp_pool_compute should give. Ignores `isa`. */
CVP_API cvp_status cvp_pool_reference(const cvp_pool_desc *desc, const void *src, void *dst,
                                      cvp_error *error);

/** What cvp_graph_run should give: each node by itself, with float32 results in between. */
CVP_API cvp_status cvp_graph_reference(const cvp_graph *graph, const cvp_shape *shapes,
                                       const void *const *inputs, void *const *outputs,
                                       cvp_error *error);

#ifdef __cplusplus
}
#endif

#endif
