/* The readable table: for each set of rows, a line for each task and engine. */
#include <stdio.h>
#include <string.h>

#include "bench.h"

/* The repetition with the median mean. */
static timing typical_run(const bench_case *c) {
    for (size_t i = 0; i < c->run_count; i++) {
        size_t faster = 0;
        for (size_t j = 0; j < c->run_count; j++)
            faster += c->runs[j].mean_us < c->runs[i].mean_us ||
                      (c->runs[j].mean_us == c->runs[i].mean_us && j < i);
        if (faster == c->run_count / 2)
            return c->runs[i];
    }
    return c->runs[0];
}

static void print_line(const bench_case *c, const bench_case *cases, size_t count, bool new_task) {
    timing run = typical_run(c);
    printf("  %-24s %-22s %10.2f %8.1f %8.2f", new_task ? c->what->name : "", c->engine_name,
           run.mean_us, run.gigabytes_per_second, run.mean_us / run.read_us);
    for (const bench_case *other = cases; other < cases + count; other++)
        if (other->what == c->what && other->rows == c->rows && other->run_count > 0 &&
            strcmp(other->engine_name, "scalar") == 0)
            printf(" %9.2fx", typical_run(other).mean_us / run.mean_us);
    putchar('\n');
}

void table_print(const bench_case *cases, size_t count) {
    const bench_case *previous = NULL;
    for (const bench_case *c = cases; c < cases + count; c++) {
        if (c->run_count == 0)
            continue;
        bool new_rows = !previous || previous->rows != c->rows;
        if (new_rows) {
            printf("\n%s: %zu rows of %zu logits\n", c->rows->name, c->rows->count,
                   c->rows->length);
            printf("  %-24s %-22s %11s %8s %8s %10s\n", "task", "engine", "µs/row", "GB/s", "reads",
                   "vs scalar");
            double read_us = typical_run(c).read_us;
            if (!c->what->cold)
                printf("  %-24s %-22s %10.2f %8.1f %8.2f\n", "one read", "", read_us,
                       4e-3 * (double)c->rows->length / read_us, 1.0);
        }
        print_line(c, cases, count, new_rows || previous->what != c->what);
        previous = c;
    }
    puts("\nreads: the mean time as a multiple of one bare vector read of the same row.");
}
