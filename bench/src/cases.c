#include "cases.h"

#include <stdio.h>
#include <string.h>

#include "flags.h"
#include "print.h"

const suite suites[] = {
    {"report", "each recipe against vocabulary size, beside the fastest peer (the default)",
     ON_SWEEP | ON_HEADLINE, false, WHOLE_PEERS, print_report, 5, 0.003},
    {"real", "the recipes warm and after a model, logprobs and top-1000, on real rows", ON_REAL,
     false, NO_PEERS, print_reads, 15, 0.003},
    {"options", "masks, 16-bit rows, penalties, the other filters and decoding", ON_FEATURES, false,
     NO_PEERS, print_reads, 7, 0.002},
    {"hard", "rows and parameters that could make a selection slow", ON_HARD | ON_HUGE, false,
     NO_PEERS, print_reads, 7, 0.002},
    {"sequences", "long prompts, many biases, and making, copying and saving samplers", ON_STATE,
     false, NO_PEERS, print_microseconds, 5, 0.002},
    {"detail", "the main tasks on every shape and length, a line for each case",
     ON_GRID | ON_FEATURES, true, SORT_ONLY, print_list, 3, 0.003},
    {"full", "every task and peer, a line for each case", ~0u, false, ALL_PEERS, print_list, 5,
     0.008},
    {0},
};

const suite *suite_named(const char *name) {
    for (const suite *each = suites; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

/* A peer's top-p takes milliseconds on some real rows and a tenth of that on most. The minimum time
 * would hold a few rows, and the median repetition would miss the expensive ones. */
static size_t fixed_calls(const task *what, const peer *who, const row_set *rows) {
    enum { FAIR_SAMPLE = 48 };
    bool is_uneven = who && what->params.top_p < 1 && what->params.top_k == 0;
    return !what->fixed_calls && is_uneven && rows->count > FAIR_SAMPLE ? FAIR_SAMPLE
                                                                        : what->fixed_calls;
}

static void add_case(case_list *list, const task *what, const peer *who, tokpick_isa isa,
                     row_set *rows) {
    list->cases = resized(list->cases, list->count + 1, sizeof *list->cases);
    bench_case *c = &list->cases[list->count++];
    *c = (bench_case){.what = what, .who = who, .isa = isa, .rows = rows};
    c->fixed_calls = fixed_calls(what, who, rows);
    c->contender = who ? who->name : tokpick_isa_name(isa);
    snprintf(c->name, sizeof c->name, "%s/%s/%s/%zu", what->name, c->contender, rows->name,
             rows->length);
}

static bool is_chosen(const case_choice *choice, tokpick_isa isa) {
    bool is_wanted = isa != TOKPICK_ISA_SCALAR || choice->suite->peers != NO_PEERS;
    return isa == choice->isa ||
           (!choice->only_that_isa && is_wanted && tokpick_isa_supported(isa));
}

static void add_contenders(case_list *list, const case_choice *choice, const task *what,
                           row_set *rows) {
    for (int isa = (int)choice->isa; isa >= TOKPICK_ISA_SCALAR; isa--)
        if (is_chosen(choice, (tokpick_isa)isa))
            add_case(list, what, NULL, (tokpick_isa)isa, rows);
    /* Peers are slow, and the hard rows are there to test tokpick. */
    if (!(what->uses & rows->uses & ~(unsigned)(ON_HARD | ON_HUGE)))
        return;
    for (const peer *who = peers_list(); who; who = who->next)
        if (choice->suite->peers >= who->from && who->supports(what) &&
            !(who->needs_vectors && choice->isa == TOKPICK_ISA_SCALAR))
            add_case(list, what, who, choice->isa, rows);
}

case_list cases_list(const case_choice *choice) {
    case_list list = {0};
    for (row_set *rows = choice->sets; rows < choice->sets + choice->set_count; rows++)
        for (const task *what = tasks_list(); what; what = what->next)
            if (what->uses & rows->uses & choice->suite->uses &&
                (what->is_quick || !choice->suite->only_quick))
                add_contenders(&list, choice, what, rows);
    return list;
}

const bench_case *cases_find(const case_list *list, const task *what, const row_set *rows,
                             const char *contender) {
    FOR_TIMED(c, list) {
        if (c->what == what && c->rows == rows && strcmp(c->contender, contender) == 0)
            return c;
    }
    return NULL;
}
