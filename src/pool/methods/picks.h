/* The index tables with which pool_pick reduces a row. */
#ifndef CVP_POOL_PICKS_H
#define CVP_POOL_PICKS_H

#include "base/arena.h"
#include "pool/plan.h"

typedef struct cvp_picks {
    cvp_pool_row row;
    cvp_pool_chunk *chunks;
    int32_t *index;
} cvp_picks;

/** Takes the room for the tables of one step. */
void cvp_lay_out_picks(const cvp_pool_plan *plan, cvp_arena *arena, cvp_picks *picks);

/** Fills them for a cut of the width. */
void cvp_list_picks(const cvp_pool_plan *plan, const cvp_cut *cut, cvp_picks *picks);

#endif
