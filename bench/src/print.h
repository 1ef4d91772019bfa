/* The results as text, in the layouts of cases.h. */
#ifndef TOKPICK_BENCH_PRINT_H
#define TOKPICK_BENCH_PRINT_H

#include "cases.h"

/* glance.c: each recipe against vocabulary size, with the instruction sets side by side. */
void print_report(const case_list *list, const case_choice *choice);

/* table.c: for each set of rows, a line for each task and engine. */
void print_list(const case_list *list);

/* table.c: a line for each task and engine, and a column for each set of rows. */
void print_matrix(const case_list *list, const case_choice *choice);

/* table.c: a space, then the value to three figures or more in `width` columns. */
void print_figure(double value, int width);

/* table.c: a sentence on how far the repetitions differ, if there were several. */
void print_spread(const case_list *list);

#endif
