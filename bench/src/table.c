#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "print.h"

void print_figure(double value, int width) {
    printf(" %*.*f", width, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, value);
}

void print_spread(const case_list *list) {
    double *spreads = bench_allocate(list->count * sizeof *spreads);
    size_t count = 0;
    FOR_TIMED(c, list) { spreads[count++] = c->spread; }
    double median = quantile(spreads, count, 0.5);
    free(spreads);
    if (median > 0)
        printf("Repetitions deviate by %.0f%% in the median case; a figure is their median.\n",
               100 * median);
}

static void print_case(const case_list *list, const bench_case *c, bool is_new_task) {
    const timing *result = &c->result;
    printf("  %-24s %-23s %9.2f %8.1f %8.2f", is_new_task ? c->what->name : "", c->contender,
           result->mean_us, result->gigabytes_per_second, result->reads);
    const bench_case *scalar = cases_find(list, c->what, c->rows, "scalar");
    if (scalar)
        printf(" %9.2fx", scalar->result.mean_us / result->mean_us);
    putchar('\n');
}

void print_list(const case_list *list, const case_choice *choice) {
    (void)choice;
    const bench_case *previous = NULL;
    FOR_TIMED(c, list) {
        bool is_new_set = !previous || previous->rows != c->rows;
        if (is_new_set) {
            printf("\n%s: %zu rows of %zu logits\n", c->rows->name, c->rows->count,
                   c->rows->length);
            printf("  %-24s %-22s %11s %8s %8s %10s\n", "task", "contender", "µs/row", "GB/s",
                   "reads", "vs scalar");
            if (c->what->caches != ROW_COLD)
                printf("  %-24s %-22s %10.2f %8.1f %8.2f\n", "one read", "", c->result.read_us,
                       4e-3 * (double)c->rows->length / c->result.read_us, 1.0);
        }
        print_case(list, c, is_new_set || previous->what != c->what);
        previous = c;
    }
    puts("\nreads: the mean time as a multiple of one bare vector read of the same row.");
}

static int column_width(const row_set *rows) {
    return strlen(rows->name) > 8 ? (int)strlen(rows->name) : 8;
}

typedef struct matrix {
    const case_list *list;
    const bench_case **columns; /* the first case on each set of rows */
    size_t column_count;
    bool in_reads;
} matrix;

static void print_heading(const matrix *m) {
    printf("\n%-28s %-8s", m->in_reads ? "Mean, in reads of the row" : "Mean, in microseconds", "");
    for (size_t i = 0; i < m->column_count; i++)
        printf(" %*s", column_width(m->columns[i]->rows), m->columns[i]->rows->name);
    printf("\n%-37s", "tokens");
    for (size_t i = 0; i < m->column_count; i++)
        printf(" %*zu", column_width(m->columns[i]->rows), m->columns[i]->rows->length);
    printf("\n%-37s", "rows");
    for (size_t i = 0; i < m->column_count; i++)
        printf(" %*zu", column_width(m->columns[i]->rows), m->columns[i]->rows->count);
    printf("\n%-38s", "one read, µs");
    for (size_t i = 0; i < m->column_count; i++)
        print_figure(m->columns[i]->result.read_us, column_width(m->columns[i]->rows));
    puts("\n");
}

static void print_cells(const matrix *m, const bench_case *first, bool of_memory) {
    for (size_t i = 0; i < m->column_count; i++) {
        const row_set *rows = m->columns[i]->rows;
        const bench_case *c = cases_find(m->list, first->what, rows, first->contender);
        if (!c)
            printf(" %*s", column_width(rows), "-");
        else if (of_memory)
            print_figure(c->result.megabytes, column_width(rows));
        else
            print_figure(m->in_reads ? c->result.reads : c->result.mean_us, column_width(rows));
    }
    putchar('\n');
}

/* Prints the line that `first` begins, unless an earlier column has begun it. */
static void print_line(const matrix *m, const bench_case *first) {
    for (size_t i = 0; m->columns[i]->rows != first->rows; i++)
        if (cases_find(m->list, first->what, m->columns[i]->rows, first->contender))
            return;
    printf("%-28s %-8s", first->what->name, first->contender);
    print_cells(m, first, false);
    if (first->result.megabytes > 0) {
        printf("%-37s", "  MB for 1,000");
        print_cells(m, first, true);
    }
}

static void print_matrix(const case_list *list, const case_choice *choice, bool in_reads) {
    matrix m = {list, bench_allocate(choice->set_count * sizeof(void *)), 0, in_reads};
    FOR_TIMED(c, list) {
        if (m.column_count == 0 || m.columns[m.column_count - 1]->rows != c->rows)
            m.columns[m.column_count++] = c;
    }
    print_heading(&m);
    for (const task *what = tasks_list(); what; what = what->next) {
        FOR_TIMED(c, list) {
            if (c->what == what)
                print_line(&m, c);
        }
    }
    putchar('\n');
    print_spread(list);
    free(m.columns);
}

void print_reads(const case_list *list, const case_choice *choice) {
    print_matrix(list, choice, true);
}

void print_microseconds(const case_list *list, const case_choice *choice) {
    print_matrix(list, choice, false);
}
