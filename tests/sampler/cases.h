/* Small inputs with their right results, from cases.jsonl. */
#ifndef TOKPICK_TESTS_CASES_H
#define TOKPICK_TESTS_CASES_H

#include "tokpick.h"

typedef struct worked_case {
    const char *name;
    size_t length;
    const float *logits;
    const double *probs;
    tokpick_status status;
    double temperature, top_p, min_p;
    int64_t top_k;
} worked_case;

extern const worked_case cases[]; /* ended by a NULL name */

#endif
