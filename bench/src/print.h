/* The results as text. */
#ifndef TOKPICK_BENCH_PRINT_H
#define TOKPICK_BENCH_PRINT_H

#include "cases.h"

/* glance.c: each recipe against vocabulary size, with the instruction sets side by side. */
layout print_report;

/* head.c: times sampling from the hidden state, and prints a column for each recipe. */
void print_head(tokpick_isa isa);

/* table.c: for each set of rows, a line for each task and contender. */
layout print_list;

/* table.c: a line for each task and contender, and a column for each set of rows. */
layout print_reads, print_microseconds;

/* table.c: a space, then the value to three figures or more in `width` columns. */
void print_figure(double value, int width);

/* table.c: a sentence on how far the repetitions differ, if there were several. */
void print_spread(const case_list *list);

#endif
