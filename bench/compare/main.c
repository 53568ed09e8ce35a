/* time_layer: measures one layer for scripts/compare. What is still in use at exit is not freed. */
#include "compare/race.h"
#include "support/support.h"

#include <stdio.h>

/* ONNX Runtime runs in float32, has only channels first, and always uses the best ISA present. */
static bool onnxruntime_competes(const layer *l) {
    cvp_isa isa = l->conv.isa;
    bool capped = false;
    for (cvp_isa better = isa + 1; isa != CVP_ISA_AUTO && better <= CVP_ISA_AVX512; better++)
        capped |= cvp_isa_available(better);
    return !capped && !layer_is_integer(l) && (l->layouts == RULE_FIRST || l->layouts == RULE_ANY);
}

int main(int argc, char **argv) {
    static layer l;
    l = layer_from_arguments(argc - 1, argv + 1);
    race *r = race_new(&l);
    if (l.rivals == RIVALS_PEERS) {
        enter_onednn(r, &l);
        if (onnxruntime_competes(&l))
            enter_onnxruntime(r, &l);
    }
    enter_convpool(r, &l);
    printf("{\"src_elements\": %lld, \"dst_elements\": %lld, \"contenders\":\n",
           (long long)shape_elements(&l.src_shape), (long long)shape_elements(&l.dst_shape));
    const contender fastest = race_finish(r);
    (void)fputs(", \"simulations\": ", stdout);
    simulate_convpool(&fastest);
    puts("}");
    return 0;
}
