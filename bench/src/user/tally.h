/* Draws from many rows, counted by the token's rank, so that a misfit can say where it lies. */
#ifndef TOKPICK_BENCH_TALLY_H
#define TOKPICK_BENCH_TALLY_H

#include <stdbool.h>
#include <stddef.h>

/* The best 16 ranks have a bin each. Then each bin is twice as wide as the last. */
enum { TALLY_BINS = 16 + 21 };

typedef struct rank_tally {
    double seen[TALLY_BINS], expected[TALLY_BINS], draws;
} rank_tally;

void tally_draw(rank_tally *tally, size_t rank);

/* Says what the draws since the last such call were from: these ranks, in these proportions. */
void tally_expect(rank_tally *tally, const double *weights, size_t count);

/* Whether chance explains the counts. If not, `text` describes the worst bin. */
bool tally_fits(const rank_tally *tally, char *text, size_t size);

#endif
