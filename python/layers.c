/* What convpool/layers.py calls: graphs of one layer, and runs on OpenMP's threads. */
#include <convpool/convpool.h>

CVP_API cvp_status cvp_python_add_layer(cvp_graph *graph, const cvp_conv_desc *conv,
                                        const void *weights, const void *bias,
                                        const cvp_pool_desc *pool, cvp_error *error);
CVP_API cvp_status cvp_python_run(const cvp_graph_plan *plan, const void *src, void *dst,
                                  void *workspace, int threads, cvp_error *error);
CVP_API cvp_status cvp_python_create_graph(cvp_precision precision, cvp_graph **graph,
                                           cvp_error *error);

cvp_status cvp_python_create_graph(cvp_precision precision, cvp_graph **graph, cvp_error *error) {
    return cvp_graph_create(
        &(cvp_graph_options){.precision = precision, .most_packed_bytes = SIZE_MAX}, graph, error);
}

/** One of `conv` and `pool` is NULL. The other's source tells what both ends are like. */
cvp_status cvp_python_add_layer(cvp_graph *graph, const cvp_conv_desc *conv, const void *weights,
                                const void *bias, const cvp_pool_desc *pool, cvp_error *error) {
    const cvp_value input = 0, result = 1;
    const cvp_port_node port =
        conv ? (cvp_port_node){conv->type, conv->src.layout, conv->rank, conv->in_channels}
             : (cvp_port_node){pool->type, pool->src.layout, pool->rank, pool->channels};
    const cvp_node nodes[] = {
        {CVP_NODE_INPUT, .port = port},
        conv ? (cvp_node){CVP_NODE_CONV, &input, 1, .conv = {*conv, weights, bias}}
             : (cvp_node){CVP_NODE_POOL, &input, 1, .pool = *pool},
        {CVP_NODE_OUTPUT, &result, 1, .port = port}};
    cvp_status status = CVP_OK;
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes && status == CVP_OK; i++)
        status = cvp_graph_add(graph, &nodes[i], nullptr, error);
    return status;
}

static void parallel_for(void *threads, cvp_task task, void *argument, size_t count) {
#pragma omp parallel for num_threads(*(int *)threads) schedule(static, 1)
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

cvp_status cvp_python_run(const cvp_graph_plan *plan, const void *src, void *dst, void *workspace,
                          int threads, cvp_error *error) {
    return cvp_graph_run(plan, &src, &dst, workspace,
                         &(cvp_executor){parallel_for, &threads, threads}, error);
}
