#include "gemm/cost.h"

#include <math.h>

int cvp_choose_panel(const cvp_gemm *gemm, double rows) {
    const int widest = gemm->most_blocks * CVP_BLOCK;
    if (rows <= (double)cvp_microtile_rows(gemm, widest))
        return widest;
    /* With so few rows, what counts is that few microtiles pass over the weights. */
    const int best = gemm->best_blocks * CVP_BLOCK,
              next = (int)cvp_max(best - CVP_BLOCK, CVP_BLOCK);
    const double microtiles = ceil(rows / (double)cvp_microtile_rows(gemm, next));
    return microtiles <= 2 && microtiles < ceil(rows / (double)cvp_microtile_rows(gemm, best))
               ? next
               : best;
}

/** Streaming `bytes` of weights once: from L2, from L3, or more and more from memory. */
static double stream_cycles(const cvp_machine *m, double bytes) {
    const double line = bytes < m->l2_weight_share * (double)m->l2_bytes
                            ? m->l2_line
                            : m->l3_line + m->memory_line * cvp_memory_share(m, bytes);
    return bytes / CVP_CACHE_LINE * line;
}

double cvp_product_cycles(const cvp_machine *m, const cvp_gemm *gemm, int64_t channels, double rows,
                          double terms, double depth) {
    const int64_t registers = cvp_ceil_div(channels, gemm->lanes);
    const int best = rows <= 2 ? gemm->most_blocks : gemm->best_blocks;
    const int64_t width = cvp_min(registers, best * CVP_BLOCK / gemm->lanes);
    /* A step waits for the previous one's sums, and for its broadcasts. */
    const double multiplying =
        (double)(width * gemm->lanes) / CVP_BLOCK * gemm->block_cycles * cvp_unit_terms(gemm);
    const double broadcast = multiplying < 1 ? m->narrow_broadcast : m->wide_broadcast;
    const double by_rows = rows * (multiplying + broadcast);
    const double step = by_rows > m->step_latency ? by_rows : m->step_latency;
    const double panel_terms = terms * (double)registers / (double)width;
    const double steps = panel_terms / cvp_unit_terms(gemm), calls = panel_terms / depth;
    const double microtiles = ceil(rows / gemm->rows[width - 1]);
    const double microtile = cvp_is_narrow(gemm) ? m->narrow_microtile : m->microtile;
    const double arithmetic = steps * step + calls * (microtiles * microtile + m->gemm_call);
    return cvp_overlapped(m, arithmetic,
                          stream_cycles(m, terms * (double)cvp_panel_bytes(gemm, 1, channels)));
}
