/* Pads that are not zeros: each job runs on a padded copy of its inputs, and sees no pads. */
#ifndef CVP_CONV_BORDER_H
#define CVP_CONV_BORDER_H

#include "conv/method.h"

/** Makes `problem` one without pads, on a source like those copies. */
void cvp_pose_border(cvp_problem *problem);

/** Adds room for them to the method's scratch. */
void cvp_schedule_border(cvp_method *method);

/** Makes the job's copy from `src`, which has its first image and its channels, and switches to it.
 */
void cvp_stage_border(const cvp_layer *layer, const cvp_method *method, cvp_view src, cvp_job *job,
                      void *scratch);

#endif
