/* The planners' picture of a machine. machine.def names, explains and sets each parameter. */
#ifndef CVP_CPU_MACHINE_H
#define CVP_CPU_MACHINE_H

#include "kernels/kernels.h"

typedef struct cvp_machine {
#define BUDGET(name, wide, narrow) int64_t name;
#define COST(name, wide, narrow) double name;
#include "cpu/machine.def"
#undef BUDGET
#undef COST
} cvp_machine;

/** It depends on the back end alone, so a descriptor gets one plan on every CPU of an ISA. */
const cvp_machine *cvp_machine_for(const cvp_kernels *kernels);

/** How many floats a budget of bytes holds. */
static inline int64_t cvp_floats_in(int64_t bytes) { return bytes / (int64_t)sizeof(float); }

/** How much of a working set of `bytes` comes from memory rather than from L3. */
static inline double cvp_memory_share(const cvp_machine *m, double bytes) {
    return bytes > (double)m->l3_bytes ? 1 - (double)m->l3_bytes / bytes : 0;
}

/** Arithmetic and the stream that feeds it overlap, though not perfectly. */
static inline double cvp_overlapped(const cvp_machine *m, double a, double b) {
    return a > b ? a + m->overlap_loss * b * b / a : b + m->overlap_loss * a * a / b;
}

#endif
