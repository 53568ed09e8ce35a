/*
 * Overlap-add, for the width of a transposed convolution with few output channels. The algorithm
 * multiplies each input by a whole row of the filter, and those rows are added up, a stride apart.
 */
#ifndef CVP_CONV_OVERLAP_H
#define CVP_CONV_OVERLAP_H

#include "conv/method.h"

/** What it adds to the algorithm's cycles for the posed problem. */
double cvp_overlap_add_cycles(const cvp_posed *posed);

/** Turns the algorithm's grid into one whose width counts strides of the destination. */
void cvp_schedule_overlap_add(cvp_method *method);

/** Computes those `strides` of the job's destination, whose width is still whole. */
void cvp_overlap_add(const cvp_method *method, const cvp_job *job, cvp_range strides,
                     void *scratch);

#endif
