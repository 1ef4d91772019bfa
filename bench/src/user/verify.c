#define _POSIX_C_SOURCE 200809L
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "reference.h"
#include "tally.h"
#include "user.h"

/* For one recipe on one set of rows. */
enum { MOST_LOGITS = 2000000, MOST_DRAWS = 64000 };
#define MOST_SECONDS 0.2

/* One recipe, through all the sets. */
typedef struct trial {
    const task *what;
    char fault[400];       /* empty while there is none */
    size_t declined_vocab; /* of a set that is to be timed; or 0 */
    size_t kept_sets, draws;

    void *sampler; /* for the present set; NULL if it takes no part */
    rank_tally tally;
} trial;

static trial trials[8];
static size_t trial_count;

/* The row in hand. The user's sampler gets a copy, in case it writes to it. */
typedef struct sample_row {
    const row_set *set;
    size_t index, rows_checked;
    ranked_row ranked;
    float *copy;
    double *weights;
    uint8_t *kept;
} sample_row;

__attribute__((format(printf, 3, 4))) static bool find_fault(trial *t, const sample_row *row,
                                                             const char *format, ...) {
    int length = snprintf(t->fault, sizeof t->fault, "on row %zu of %s (%zu tokens), ", row->index,
                          row->set->name, row->set->length);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->fault + length, sizeof t->fault - (size_t)length, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_unchanged(trial *t, const sample_row *row) {
    return memcmp((void *)row->copy, row->ranked.logits, row->set->length * sizeof(float)) == 0 ||
           find_fault(t, row, "it writes to the logits");
}

static bool check_kept_set(trial *t, sample_row *row, kept_ranks right) {
    size_t length = row->set->length, count = 0;
    memset(row->kept, 0, length);
    users.keep(t->sampler, row->copy, row->kept);
    t->kept_sets++;
    if (!is_unchanged(t, row))
        return false;
    for (size_t id = 0; id < length; id++)
        count += row->kept[id] != 0;
    for (size_t rank = 0; rank < length; rank++) {
        ranked_token token = row->ranked.by_rank[rank];
        bool is_kept = row->kept[token.id];
        if (is_kept && rank >= right.at_most)
            return find_fault(
                t, row,
                "it keeps %zu and the reference %zu: token %d (rank %zu, logit %g) is one that %s "
                "drops",
                count, right.exactly, token.id, rank + 1, token.logit, right.filter);
        if (!is_kept && (rank < right.surely || count < right.needed))
            return find_fault(
                t, row,
                "it keeps %zu and the reference %zu: token %d (rank %zu, logit %g) is missing",
                count, right.exactly, token.id, rank + 1, token.logit);
    }
    return true;
}

/* Draws among the ranks in doubt are not counted. The rest keep their proportions either way. */
static bool check_draws(trial *t, sample_row *row, kept_ranks right) {
    size_t draws = t->what->params.temperature == 0 ? 1 : MOST_DRAWS / row->rows_checked + 1;
    clock_t end = clock() + (clock_t)(MOST_SECONDS * CLOCKS_PER_SEC / (double)row->rows_checked);
    for (size_t i = 0; i < draws && (i == 0 || clock() < end); i++) {
        int32_t id = users.sample(t->sampler, row->copy);
        t->draws++;
        if (i == 0 && !is_unchanged(t, row))
            return false;
        if (id < 0 || (size_t)id >= row->set->length)
            return find_fault(t, row, "it draws %d, which is outside the row", id);
        size_t rank = row->ranked.rank_of[id];
        if (rank >= right.at_most)
            return find_fault(t, row,
                              "it draws token %d (rank %zu, logit %g), which %s drops, leaving %zu",
                              id, rank + 1, row->ranked.logits[id], right.filter, right.exactly);
        if (rank < right.surely)
            tally_draw(&t->tally, rank);
    }
    tally_expect(&t->tally, row->weights, right.surely);
    return true;
}

static void check_row(trial *t, sample_row *row) {
    tokpick_engine_recipe recipe = user_recipe(t->what, row->set->length);
    kept_ranks right = reference_keep(&row->ranked, &recipe, row->weights);
    memcpy(row->copy, row->ranked.logits, row->set->length * sizeof(float));
    if (!users.keep || check_kept_set(t, row, right))
        check_draws(t, row, right);
}

static void check_tally(trial *t, const row_set *set) {
    char misfit[256];
    if (!t->fault[0] && !tally_fits(&t->tally, misfit, sizeof misfit))
        snprintf(t->fault, sizeof t->fault, "on the rows of %s (%zu tokens), %s", set->name,
                 set->length, misfit);
}

static void check_set(row_set *set) {
    size_t length = set->length, most_rows = MOST_LOGITS / length + 1;
    sample_row row = {.set = set,
                      .rows_checked = set->count < most_rows ? set->count : most_rows,
                      .copy = bench_allocate(length * sizeof(float)),
                      .weights = bench_allocate(length * sizeof(double)),
                      .kept = bench_allocate(length)};
    for (trial *t = trials; t < trials + trial_count; t++) {
        tokpick_engine_recipe recipe = user_recipe(t->what, length);
        t->sampler = users.open(&recipe);
        t->tally = (rank_tally){0};
        if (!t->sampler && set->uses && !t->declined_vocab)
            t->declined_vocab = length;
    }
    for (size_t turn = 0; turn < row.rows_checked; turn++) {
        row.index = rows_turn(set, turn);
        row.ranked = reference_rank(rows_at(set, row.index), length);
        for (trial *t = trials; t < trials + trial_count; t++)
            if (t->sampler && !t->fault[0])
                check_row(t, &row);
        reference_free(&row.ranked);
    }
    for (trial *t = trials; t < trials + trial_count; t++) {
        check_tally(t, set);
        if (t->sampler)
            users.close(t->sampler);
    }
    free(row.copy);
    free(row.weights);
    free(row.kept);
}

static bool conclude(FILE *out) {
    size_t kept_sets = 0, draws = 0, wrong = 0;
    for (const trial *t = trials; t < trials + trial_count; t++) {
        kept_sets += t->kept_sets;
        draws += t->draws;
        wrong += t->fault[0] != 0;
    }
    if (draws + kept_sets == 0)
        bench_fail("tokpick_engine_open declines every recipe");
    fprintf(out, "Your sampler %s a float64 sort, in %zu kept sets and %zu draws%s\n",
            wrong ? "DIFFERS from" : "agrees with", kept_sets, draws,
            wrong ? ". A wrong recipe is not timed." : ".");
    for (const trial *t = trials; t < trials + trial_count; t++) {
        if (t->fault[0])
            fprintf(out, "  %s: %s.\n", t->what->name, t->fault);
        else if (t->declined_vocab)
            fprintf(out, "  %s: declined at %zu tokens, and not timed.\n", t->what->name,
                    t->declined_vocab);
    }
    return wrong == 0;
}

bool user_verify(const case_choice *choice, char **verdict) {
    /* Top-k is also tried alone, since the chain's min-p nearly always hides it. */
    for (const task *what = tasks_list(); what && trial_count < COUNT(trials); what = what->next)
        if (what->recipe == what || strcmp(what->name, "k40") == 0)
            trials[trial_count++].what = what;

    /* Short rows allow many draws, and a prime length leaves part of a vector. The others overflow
     * a bare exp, and have fewer than k finite logits. */
    static row_set awkward[3];
    awkward[0] = rows_invent(SHAPE_FLAT, 0, 251);
    awkward[1] = rows_invent(SHAPE_SHIFTED, 0, 251);
    awkward[2] = rows_invent(SHAPE_BANNED, 0, 8192);
    for (size_t s = 0; s < COUNT(awkward); s++)
        check_set(&awkward[s]);
    for (size_t s = 0; s < choice->set_count; s++)
        if (choice->sets[s].uses & choice->suite->uses)
            check_set(&choice->sets[s]);

    size_t length;
    FILE *out = open_memstream(verdict, &length);
    if (!out)
        bench_fail("out of memory");
    bool is_right = conclude(out);
    fclose(out);
    return is_right;
}

bool user_has_passed(const task *what) {
    for (const trial *t = trials; t < trials + trial_count; t++)
        if (t->what == what->recipe)
            return !t->fault[0] && !t->declined_vocab;
    return false;
}
