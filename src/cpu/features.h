/* What this CPU can do. */
#ifndef CVP_CPU_FEATURES_H
#define CVP_CPU_FEATURES_H

#include "kernels/features.h"

/** The features that the CPU has and the operating system has turned on. */
cvp_features cvp_cpu_features(void);

#endif
