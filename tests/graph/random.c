/* Random graphs against their unfused form. */
#include "harness/network.h"

#include <criterion/criterion.h>

static void check_seeds(int64_t first, int64_t count, int64_t largest_size) {
    for (int64_t seed = first; seed < first + seeds(count); seed++)
        for (cvp_isa isa = CVP_ISA_SIMDE; isa <= CVP_ISA_AVX512; isa++)
            if (cvp_isa_available(isa) && (isa != CVP_ISA_SIMDE || seed % 4 == 0))
                check_random_network(isa, seed, largest_size);
}

Test(random_graphs, small) { check_seeds(0, 3000, 70); }

Test(random_graphs, of_many_boxes) { check_seeds(100000, 40, 12000); }
