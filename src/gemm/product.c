#include "gemm/product.h"

static void carry_rows(const cvp_gemm_call *call, double *totals, bool first, bool last) {
    for (int64_t row = 0; row < call->rows; row++) {
        float *sums = (float *)call->sink.data + call->dst_rows[row];
        for (int lane = 0; lane < call->lanes; lane += CVP_BLOCK, totals += CVP_BLOCK)
            cvp_carry(totals, sums + lane / CVP_BLOCK * call->dst_block_stride,
                      cvp_min(call->lanes - lane, CVP_BLOCK), first, last);
    }
}

/** Takes the runs of the next pass, when `left` terms remain, and gives their terms. */
static int64_t take_pass(const cvp_product *p, int64_t left, cvp_gemm_call *call) {
    /* A panel with a tail has longer rows, and a pass of them must still stay in L1; if the sink
     * can take more than one. */
    const bool halves = call->lanes > p->panels.width && cvp_traits(p->sink.type).holds_sums &&
                        !p->sink.epilogue.requantization;
    const int64_t wanted = halves ? p->pass_terms / 2 : p->pass_terms;
    if (cvp_fit_one_pass(left, wanted)) {
        call->run_count = p->runs + p->run_count - call->runs;
        return left;
    }
    int64_t terms = 0;
    for (call->run_count = 0; terms < wanted; call->run_count++)
        terms += call->runs[call->run_count].length;
    return terms;
}

void cvp_multiply(const cvp_product *p) {
    const cvp_panels *panels = &p->panels;
    cvp_gemm_call call = {.src = p->src,
                          .src_rows = p->src_rows,
                          .dst_rows = p->dst_rows,
                          .rows = p->rows,
                          .scaled = panels->gemm->scaled,
                          .dst_block_stride = p->dst_block_stride,
                          .src_ahead = p->src_ahead,
                          .prefetches = p->prefetches,
                          .weights = p->weights};
    for (int64_t channel = 0; channel < panels->channels; channel += call.lanes) {
        call.lanes = cvp_next_panel(panels->gemm, panels->width, panels->channels - channel);
        call.width = p->spare_lanes ? (int)cvp_round_up(call.lanes, CVP_BLOCK) : call.lanes;
        const int64_t row_bytes = cvp_panel_bytes(panels->gemm, 1, call.lanes);
        const cvp_sink sink =
            cvp_sink_at(&p->sink, channel, channel / CVP_BLOCK * p->dst_block_stride);
        call.runs = p->runs;
        for (int64_t pass = 0, left = panels->depth; left > 0; pass++) {
            const int64_t terms = take_pass(p, left, &call);
            left -= terms;
            call.sink = cvp_sink_for_pass(&sink, pass == 0, left == 0);
            if (cvp_carries_before(pass, left == 0) && p->totals && call.sink.type == CVP_F32)
                carry_rows(&call, p->totals, pass == CVP_PASSES_PER_CARRY, left == 0);
            /* So few rows take weights as fast as they can come, with no time to spare. */
            call.upcoming = (const char *)call.weights + terms * row_bytes;
            call.upcoming_bytes = p->cached || p->rows <= 2 ? 0 : terms * row_bytes;
            panels->gemm->multiply(&call);
            call.weights = call.upcoming;
            call.runs += call.run_count;
        }
    }
}
