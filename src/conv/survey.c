#include "conv/survey.h"

#include <math.h>
#include <string.h>

/** The marks of a hand-made filter. Each holds of one output channel's weights as a whole. */
enum {
    INTEGERS = 1 << 0,
    NOT_NEGATIVE = 1 << 1,
    NOT_POSITIVE = 1 << 2,
    ONE_INPUT = 1 << 3,
    ONE_TAP = 1 << 4,
    /** The kernel of each input is its own mirror image, up to the sign, or sums to zero. */
    BALANCED = 1 << 5,
    ALL_MARKS = (1 << 6) - 1
};

/** Among fewer inputs, a trained filter can well use only one. */
enum { MANY_INPUTS = 4 };

static bool is_balanced(const float *kernel, int64_t taps) {
    double sum = 0, size = 0, from_even = 0, from_odd = 0;
    for (int64_t t = 0; t < taps; t++) {
        const double w = kernel[t * CVP_BLOCK], mirrored = kernel[(taps - 1 - t) * CVP_BLOCK];
        sum += w;
        size += fabs(w);
        from_even += fabs(w - mirrored);
        from_odd += fabs(w + mirrored);
    }
    const double rounding = 0x1p-20 * size;
    return fabs(sum) <= rounding || from_even <= rounding || from_odd <= rounding;
}

typedef enum verdict { EMPTY, TRAINED, HAND_MADE } verdict;

/** Of one lane of a block. A trained filter loses all marks within its first few inputs. */
static verdict judge_filter(const float *filter, int64_t inputs, int64_t taps) {
    int marks = inputs < MANY_INPUTS ? ALL_MARKS & ~ONE_INPUT : ALL_MARKS;
    /* Any pointwise filter has these. */
    marks &= taps > 1 ? ALL_MARKS : ~(ONE_TAP | BALANCED);
    int64_t used_input = -1, used_tap = -1;
    for (int64_t c = 0; c < inputs && marks; c++, filter += taps * CVP_BLOCK) {
        for (int64_t t = 0; t < taps; t++) {
            const float w = filter[t * CVP_BLOCK];
            if (w == 0)
                continue;
            marks &= ~((w < 0 ? NOT_NEGATIVE : NOT_POSITIVE) | (w != truncf(w) ? INTEGERS : 0) |
                       (used_input >= 0 && used_input != c ? ONE_INPUT : 0) |
                       (used_tap >= 0 && used_tap != t ? ONE_TAP : 0));
            used_input = c;
            used_tap = t;
        }
        if (marks & BALANCED && !is_balanced(filter, taps))
            marks &= ~BALANCED;
    }
    return used_input < 0 ? EMPTY : marks ? HAND_MADE : TRAINED;
}

/** Whether the peaks of [input][tap][16] weights have a tap that is zero in all channels. */
static bool has_mask(const float *peaks, int64_t inputs, int64_t taps) {
    for (int64_t t = 0; t < taps; t++) {
        bool used = false;
        for (int64_t i = 0; i < inputs * CVP_BLOCK && !used; i++)
            used = peaks[(i / CVP_BLOCK * taps + t) * CVP_BLOCK + i % CVP_BLOCK] > 0;
        if (!used)
            return true;
    }
    return false;
}

/** Winograd's guard scales each channel, which it cannot where they are joined into one. */
static bool has_uneven_inputs(const float *peaks, int64_t inputs, int64_t taps) {
    const float tolerated = 4;
    float least = INFINITY, most = 0;
    for (int64_t c = 0; c < inputs; c++) {
        float peak = 0;
        for (int64_t i = 0; i < taps * CVP_BLOCK; i++)
            peak = fmaxf(peak, *peaks++);
        least = fminf(least, peak);
        most = fmaxf(most, peak);
    }
    return most > tolerated * least;
}

bool cvp_needs_direct_sum(const cvp_weights *weights, const cvp_posed *posed, float *scratch) {
    const cvp_conv_desc *desc = &weights->layer->desc;
    const int64_t inputs = desc->in_channels / desc->groups,
                  outputs = desc->out_channels / desc->groups;
    const int64_t taps = cvp_tap_count(weights->layer->axis), floats = inputs * taps * CVP_BLOCK;
    float *block = scratch, *peaks = scratch + floats;
    for (int64_t group = 0; group < desc->groups; group++) {
        int64_t verdicts[HAND_MADE + 1] = {};
        memset(peaks, 0, (size_t)floats * sizeof *peaks);
        for (int64_t first = 0; first < outputs; first += CVP_BLOCK) {
            const int64_t count = cvp_min(outputs - first, CVP_BLOCK);
            cvp_gather_filters(weights, nullptr, group * outputs + first, count, block);
            weights->kernels->magnitude_floats(peaks, block, 1, floats);
            for (int64_t lane = 0; lane < count; lane++)
                verdicts[judge_filter(block + lane, inputs, taps)]++;
        }
        /* Pruning leaves a few trained filters with a mark by chance, and some groups empty. */
        if (verdicts[EMPTY] == outputs)
            continue;
        if (3 * verdicts[HAND_MADE] >= verdicts[TRAINED] || has_mask(peaks, inputs, taps) ||
            (posed->joins_channels && has_uneven_inputs(peaks, inputs, taps)))
            return true;
    }
    return false;
}
