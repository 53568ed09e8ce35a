#include "suite/roof.h"

int main(int argc, char **argv) {
    for (cvp_isa isa = CVP_ISA_AVX512; isa != CVP_ISA_AUTO; isa--) {
        if (!cvp_isa_available(isa))
            continue;
        add_roofs(isa);
        add_microkernels(isa);
        add_operators(isa);
    }
    return bench_main(argc, argv);
}
