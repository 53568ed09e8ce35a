#include "cpu/machine.h"

#define COST BUDGET

static const cvp_machine wide_machine = {
#define BUDGET(name, wide, narrow) .name = (wide),
#include "cpu/machine.def"
#undef BUDGET
};

static const cvp_machine narrow_machine = {
#define BUDGET(name, wide, narrow) .name = (narrow),
#include "cpu/machine.def"
#undef BUDGET
};

const cvp_machine *cvp_machine_for(const cvp_kernels *kernels) {
    return kernels->lanes == CVP_BLOCK ? &wide_machine : &narrow_machine;
}
