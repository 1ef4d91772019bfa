#include "tally.h"

#include <math.h>
#include <stdio.h>

enum { SINGLE_RANKS = 16 };

/* A right sampler passes this in one bin with a chance below 2 exp(-20), and a whole check has
 * about two thousand bins: one false alarm in 100,000 runs. */
#define MOST_SURPRISE 20

static size_t bin_of(size_t rank) {
    return rank < SINGLE_RANKS ? rank : SINGLE_RANKS + (size_t)ilogb((double)rank / SINGLE_RANKS);
}

static size_t first_rank_of(size_t bin) {
    return bin < SINGLE_RANKS ? bin : (size_t)SINGLE_RANKS << (bin - SINGLE_RANKS);
}

void tally_draw(rank_tally *tally, size_t rank) { tally->seen[bin_of(rank)]++; }

void tally_expect(rank_tally *tally, const double *weights, size_t count) {
    double total = 0, draws = 0;
    for (size_t bin = 0; bin < TALLY_BINS; bin++)
        draws += tally->seen[bin];
    for (size_t rank = 0; rank < count; rank++)
        total += weights[rank];
    for (size_t rank = 0; rank < count; rank++)
        tally->expected[bin_of(rank)] += (draws - tally->draws) * weights[rank] / total;
    tally->draws = draws;
}

/* Poisson's deviance, in which a sum's rounding cannot make `expected` 0 or negative. */
static double deviance(double seen, double expected) {
    expected = fmax(expected, 1e-9);
    return (seen > 0 ? seen * log(seen / expected) : 0) - (seen - expected);
}

/* The surprise is the exponent of Chernoff's bound. Unlike a chi-square test, it holds for the
 * tail's tiny counts, and for draws whose chances differ from row to row. */
bool tally_fits(const rank_tally *tally, char *text, size_t size) {
    size_t worst = 0;
    double most = 0;
    for (size_t bin = 0; bin < TALLY_BINS; bin++) {
        double seen = tally->seen[bin], expected = tally->expected[bin];
        double surprise =
            deviance(seen, expected) + deviance(tally->draws - seen, tally->draws - expected);
        if (surprise > most) {
            most = surprise;
            worst = bin;
        }
    }
    if (most <= MOST_SURPRISE)
        return true;
    char ranks[64];
    if (worst < SINGLE_RANKS)
        snprintf(ranks, sizeof ranks, "rank %zu", worst + 1);
    else
        snprintf(ranks, sizeof ranks, "ranks %zu to %zu", first_rank_of(worst) + 1,
                 first_rank_of(worst + 1));
    snprintf(text, size, "it draws %s too %s: %.0f times in %.0f, where %.1f are expected", ranks,
             tally->seen[worst] > tally->expected[worst] ? "often" : "seldom", tally->seen[worst],
             tally->draws, tally->expected[worst]);
    return false;
}
