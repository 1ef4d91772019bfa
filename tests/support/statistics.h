/* Goodness of fit, for seeded tests. */
#ifndef TOKPICK_TESTS_STATISTICS_H
#define TOKPICK_TESTS_STATISTICS_H

#include <math.h>

#include "harness.h"

/* Pearson's chi-square as a normal deviate (Wilson and Hilferty). Neighbouring outcomes are pooled
 * until 20 are expected. An outcome with no chance must not occur. */
static inline double misfit(const size_t *counts, const double *probs, size_t outcomes,
                            size_t draws) {
    double chi_square = 0, bins = 0, expected = 0, seen = 0, left = (double)draws;
    for (size_t i = 0; i < outcomes; i++) {
        assert_true(probs[i] > 0 || counts[i] == 0);
        expected += probs[i] * (double)draws;
        left -= probs[i] * (double)draws;
        seen += (double)counts[i];
        if ((expected >= 20 && left >= 20) || i + 1 == outcomes) {
            chi_square += (seen - expected) * (seen - expected) / expected;
            bins++;
            expected = seen = 0;
        }
    }
    double spread = 2 / (9 * (bins - 1));
    return bins < 2 ? 0 : (cbrt(chi_square / (bins - 1)) - 1 + spread) / sqrt(spread);
}

/* A sound draw fails this once in 300,000 seeds. */
#define assert_fits(counts, probs, outcomes, draws)                                                \
    assert_near(fmax(0, misfit(counts, probs, outcomes, draws)), 0, 4.5)

#endif
