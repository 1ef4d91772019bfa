#include "report.h"

#include <math.h>
#include <stdio.h>

enum { BAR_WIDTH = 40 };

static size_t count_kept(const row_report *report) {
    size_t kept = 0;
    for (size_t id = 0; id < report->length; id++)
        kept += report->probs[id] > 0;
    return kept;
}

static void print_tokens(const row_report *report, const char *separator) {
    for (size_t i = 0; i < report->drawn; i++)
        printf("%s%d", i ? separator : "", report->tokens[i]);
}

void report_as_text(const row_report *report) {
    if (report->row_count > 1)
        printf("%srow %zu: ", report->row > 0 && report->shown > 0 ? "\n" : "", report->row);
    if (report->drawn > 0) {
        printf(report->drawn > 1 ? "tokens " : "token ");
        print_tokens(report, " ");
        printf(" (%zu of %zu kept)\n", count_kept(report), report->length);
    } else {
        printf("%zu of %zu tokens kept\n", count_kept(report), report->length);
    }
    if (report->shown > 0)
        printf("%10s %12s %12s\n", "token", "logit", "probability");
    for (size_t i = 0; i < report->shown; i++) {
        int32_t id = report->ids[i];
        bool was_drawn = report->drawn > 0 && report->tokens[0] == id;
        printf("%c%9d %12.6g %12.6g  ", was_drawn ? '>' : ' ', id,
               report->logits[i] + report->shift, report->probs[id]);
        for (long cell = lroundf(report->probs[id] * BAR_WIDTH); cell > 0; cell--)
            putchar('#');
        putchar('\n');
    }
}

void report_as_json(const row_report *report) {
    if (report->drawn == 0) {
        printf("{\"probs\": [");
        for (size_t id = 0; id < report->length; id++)
            printf("%s%.7g", id ? ", " : "", report->probs[id]);
        puts("]}");
        return;
    }
    printf("{\"token\": %d, \"prob\": %.7g, \"tokens\": [", report->tokens[0],
           report->probs[report->tokens[0]]);
    print_tokens(report, ", ");
    printf("], \"kept\": %zu, \"candidates\": [", count_kept(report));
    for (size_t i = 0; i < report->shown; i++)
        printf("%s{\"token\": %d, \"prob\": %.7g}", i ? ", " : "", report->ids[i],
               report->probs[report->ids[i]]);
    puts("]}");
}
