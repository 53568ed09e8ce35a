/* The execution provider of one session. */
#ifndef PROVIDER_PROVIDER_H
#define PROVIDER_PROVIDER_H

#include "model.h"

/** What a trial translation found out about a tensor, beyond what the model says. */
typedef struct finding {
    const char *name;
    int rank;
    int64_t channels;
} finding;

typedef struct provider {
    OrtEp base;
    const char *name;
    const OrtLogger *logger;
    /** Version 1.24 gives a provider's parts the same names in every graph, and then refuses them.
     */
    bool takes_one_graph, has_compiled;
    cvp_graph_options options;
    int workers;
    /** For the graph that was offered last, which is the next to be compiled. */
    finding *findings;
    size_t finding_count;
    cvp_heap heap;
} provider;

/** Tells the runtime which nodes convpool takes, in parts that can each run as one. */
OrtStatus *claim_nodes(provider *p, const OrtGraph *graph, OrtEpGraphSupportInfo *claims);

/** Makes the kernel for one such part. */
OrtStatus *compile_kernel(const provider *p, const OrtGraph *part, const OrtNode *fused,
                          OrtNodeComputeInfo **made);

void release_kernel(OrtNodeComputeInfo *info);

#endif
