/* Layers of every kind that some algorithm specialises in, each large enough for several tasks. */
#ifndef TESTS_LAYERS_H
#define TESTS_LAYERS_H

#include "harness/job.h"

/** Sweeps each convolution or pooling layer, after `options` are added to its line. */
void sweep_layers(const char *options, void (*visit)(job *));

/** Calls `use` with each of the layers. */
void for_each_layer(void (*use)(trial));

/** Checks every Winograd tile that is offered for `t`, and returns how many plans that makes. */
int check_every_tile(trial t);

#endif
