/* What the command prints for a row: a small table, or a line of JSON. */
#ifndef TOKPICK_TOOLS_REPORT_H
#define TOKPICK_TOOLS_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct row_report {
    size_t row, row_count, length;
    float *probs; /* of every token, at the first draw */

    size_t shown; /* the likeliest candidates */
    int32_t *ids;
    float *logits;
    double shift; /* to add to those logits */

    size_t drawn; /* 0 for `filter` */
    int32_t *tokens;
} row_report;

void report_as_text(const row_report *report);
void report_as_json(const row_report *report);

#endif
