#include "harness/compare.h"

#include "harness/failure.h"

static const double LARGEST_ERROR = 2e-5, L2_ERROR = 5e-6;
/** With rounded operands only L2 errors are promised, which say little about a few outputs. */
static const double ROUNDED_ERROR = 1.5e-2, BFLOAT_L2_ERROR = 2.5e-3, REDUCED_L2_ERROR = 3e-3;
enum { MANY_OUTPUTS = 500 };

static bool reached(const fixture *f, int64_t i) { return f->reach && isnan(f->reach[i]); }

/** What errors are relative to: the largest output that no spike reaches. */
static double output_scale(const fixture *f) {
    /* Trials on integers may have few outputs, and those may cancel or pass an activation. */
    double largest = f->trial.data != INTEGERS ? 0 : is_pooling(&f->trial) ? 0.05 : 4;
    for (int64_t i = 0; i < f->out.count; i++)
        if (isfinite(f->expected[i]) && !reached(f, i) && fabsf(f->expected[i]) > largest)
            largest = fabsf(f->expected[i]);
    return largest;
}

static bool is_exact(const trial *t, bool exact_sums) {
    return t->op == MAXIMUM || (exact_sums && t->op != AVERAGE && t->data == INTEGERS &&
                                t->filter != BOX && !t->scales && t->activation <= CVP_LEAKY_RELU);
}

/** The L2 error allowed, or Inf. */
static double l2_bound(const fixture *f, bool rounded) {
    const trial *t = &f->trial;
    if (!rounded)
        return t->data != INTEGERS && dst_type_of(t) == CVP_F32 ? L2_ERROR : INFINITY;
    if (f->out.count < MANY_OUTPUTS || t->data == INTEGERS)
        return INFINITY;
    return t->precision ? REDUCED_L2_ERROR : BFLOAT_L2_ERROR;
}

/** The reference computes curves and sums of floats in double, which may move a tie. */
static void compare_integers(const fixture *f, const float *got) {
    const trial *t = &f->trial;
    const bool exact =
        is_pooling(t) ? is_8_bit(t->type) || t->op == MAXIMUM : t->activation <= CVP_LEAKY_RELU;
    const double slack = exact ? 0 : is_8_bit(dst_type_of(t)) ? 1 : LARGEST_ERROR * output_scale(f);
    int64_t different = 0;
    for (int64_t i = 0; i < f->out.count; i++) {
        different += got[i] != f->expected[i];
        require(got[i] == f->expected[i] || fabsf(got[i] - f->expected[i]) <= slack,
                "element %d is %.9g; expected %.9g", (int)i, got[i], f->expected[i]);
    }
    require(slack != 1 || different <= 2 + f->out.count / 100, "%d are off by one", (int)different);
}

void compare(const fixture *f, const float *got, arithmetic how) {
    const trial *t = &f->trial;
    if (is_8_bit(t->type) || is_8_bit(dst_type_of(t))) {
        compare_integers(f, got);
        return;
    }
    const bool rounded = how == ROUNDED_OPERANDS;
    const double largest = rounded ? ROUNDED_ERROR : LARGEST_ERROR;
    const double bound = is_exact(t, how == DIRECT_SUMS) ? 0 : largest * output_scale(f);
    const double spike = fabsf(spike_of(t));
    double error_squares = 0, squares = 0;
    for (int64_t i = 0; i < f->out.count; i++) {
        const double expected = f->expected[i];
        double slack = isfinite(expected) ? bound : 0;
        if (reached(f, i) && isinf(spike)) {
            if (rounded && isnan(got[i]))
                continue;
        } else if (reached(f, i) && t->op != MAXIMUM) {
            if (spike > 1e30) /* A partial sum may overflow where the whole does not. */
                continue;
            slack = 10 * largest * fmax(spike, fabs(expected));
        } else if (isfinite(expected)) {
            error_squares += (got[i] - expected) * (got[i] - expected);
            squares += expected * expected;
        }
        if (got[i] == expected || (isnan(got[i]) && isnan(expected)))
            continue;
        const int64_t plane = i / f->out.at.pixels;
        require(got[i] >= representable(dst_type_of(t), expected - slack) &&
                    got[i] <= representable(dst_type_of(t), expected + slack),
                "image %d, channel %d, pixel %d is %.9g; expected %.9g within %.2g",
                (int)(plane / f->out.at.channels), (int)(plane % f->out.at.channels),
                (int)(i % f->out.at.pixels), got[i], expected, slack);
    }
    require(!(sqrt(error_squares) > l2_bound(f, rounded) * sqrt(squares)), "relative L2 error %.3g",
            sqrt(error_squares / squares));
}
