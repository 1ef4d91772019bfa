#include "cases.h"

#include <stdio.h>
#include <string.h>

const suite suites[] = {
    {"report", "each recipe against vocabulary size, beside the fastest peer (the default)",
     ON_SWEEP | ON_HEADLINE, false, WHOLE_PEERS, AS_REPORT, 5, 0.003},
    {"real", "the recipes warm and after a model, logprobs and top-1000, on real rows", ON_REAL,
     false, NO_PEERS, AS_READS, 15, 0.003},
    {"options", "masks, 16-bit rows, penalties, the other filters and decoding", ON_FEATURES, false,
     NO_PEERS, AS_READS, 7, 0.002},
    {"hard", "rows and parameters that could make a selection slow", ON_HARD | ON_HUGE, false,
     NO_PEERS, AS_READS, 7, 0.002},
    {"sequences", "long prompts, many biases, and making, copying and saving samplers", ON_STATE,
     false, NO_PEERS, AS_MICROSECONDS, 5, 0.002},
    {"detail", "the main tasks on every shape and length, a line for each case",
     ON_GRID | ON_FEATURES, true, SORT_ONLY, AS_LIST, 3, 0.003},
    {"full", "every task and peer, a line for each case", ~0u, false, ALL_PEERS, AS_LIST, 5, 0.008},
    {0},
};

const suite *suite_named(const char *name) {
    for (const suite *each = suites; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

static const engine *const own_engines[] = {&tokpick_step_engine, &tokpick_batch_engine,
                                            &tokpick_decode_engine, &tokpick_sequence_engine};

static const struct {
    const engine *who;
    suite_peers from;   /* the least choice that has it */
    bool needs_vectors; /* it cannot be held to scalar code */
} peers[] = {
    {&sort_engine, SORT_ONLY, false},
    {&plain_engine, WHOLE_PEERS, false},
    {&nth_element_engine, WHOLE_PEERS, false},
    {&partial_sort_engine, WHOLE_PEERS, false},
    {&heap_engine, WHOLE_PEERS, false},
#if defined(TOKPICK_SLEEF) && (defined(__x86_64__) || defined(__aarch64__))
    {&sleef_engine, WHOLE_PEERS, true},
#endif
#ifdef BENCH_PEERS
    /* Those that do not fill their candidate array do only a part of the job. */
    {&llama_engines[0], WHOLE_PEERS, false},
    {&llama_engines[1], ALL_PEERS, false},
    {&llama_engines[2], WHOLE_PEERS, true},
    {&llama_engines[3], ALL_PEERS, true},
    {&onednn_engine, WHOLE_PEERS, true},
    {&highway_engine, WHOLE_PEERS, true},
#endif
#ifdef BENCH_NUMPY
    {&numpy_engine, WHOLE_PEERS, true},
#endif
};

/* A peer's top-p takes milliseconds on some real rows and a tenth of that on most. The minimum time
 * would hold a few rows, and the median repetition would miss the dear ones. */
static size_t fixed_calls(const task *what, const engine *who, const row_set *rows) {
    enum { FAIR_SAMPLE = 48 };
    bool is_uneven = who->name && what->params.top_p < 1 && what->params.top_k == 0;
    return !what->fixed_calls && is_uneven && rows->count > FAIR_SAMPLE ? FAIR_SAMPLE
                                                                        : what->fixed_calls;
}

static void add_case(case_list *list, const task *what, const engine *who, tokpick_isa isa,
                     row_set *rows) {
    if (!who->supports(what))
        return;
    bench_case *c = &list->cases[list->count++];
    *c = (bench_case){.what = what, .who = who, .isa = isa, .rows = rows};
    c->fixed_calls = fixed_calls(what, who, rows);
    c->engine_name = who->name ? who->name : tokpick_isa_name(isa);
    snprintf(c->name, sizeof c->name, "%s/%s/%s/%zu", what->name, c->engine_name, rows->name,
             rows->length);
}

static int isa_count(void) {
    int count = 0;
    while (tokpick_isa_name((tokpick_isa)count))
        count++;
    return count;
}

static bool is_chosen(const case_choice *choice, tokpick_isa isa) {
    bool is_wanted = isa != TOKPICK_ISA_SCALAR || choice->suite->peers != NO_PEERS;
    return isa == choice->isa ||
           (!choice->only_that_isa && is_wanted && tokpick_isa_supported(isa));
}

static void add_engines(case_list *list, const case_choice *choice, const task *what,
                        row_set *rows) {
    for (int isa = isa_count() - 1; isa >= TOKPICK_ISA_SCALAR; isa--)
        for (size_t e = 0; e < COUNT(own_engines); e++)
            if (is_chosen(choice, (tokpick_isa)isa))
                add_case(list, what, own_engines[e], (tokpick_isa)isa, rows);
    /* Peers are slow, and the hard rows are there to test tokpick. */
    if (!(what->uses & rows->uses & ~(unsigned)(ON_HARD | ON_HUGE)))
        return;
    for (size_t p = 0; p < COUNT(peers); p++)
        if (choice->suite->peers >= peers[p].from &&
            !(peers[p].needs_vectors && choice->isa == TOKPICK_ISA_SCALAR))
            add_case(list, what, peers[p].who, choice->isa, rows);
    if (choice->guest)
        add_case(list, what, choice->guest, choice->isa, rows);
}

case_list cases_list(const case_choice *choice) {
    const task *tasks;
    size_t task_count = tasks_list(&tasks);
    size_t most = choice->set_count * task_count * ((size_t)isa_count() + COUNT(peers));
    case_list list = {bench_allocate(most * sizeof(bench_case)), 0};
    for (row_set *rows = choice->sets; rows < choice->sets + choice->set_count; rows++)
        for (const task *what = tasks; what < tasks + task_count; what++)
            if (what->uses & rows->uses & choice->suite->uses &&
                (what->is_quick || !choice->suite->only_quick))
                add_engines(&list, choice, what, rows);
    return list;
}

const bench_case *cases_find(const case_list *list, const task *what, const row_set *rows,
                             const char *engine_name) {
    FOR_TIMED(c, list) {
        if (c->what == what && c->rows == rows && strcmp(c->engine_name, engine_name) == 0)
            return c;
    }
    return NULL;
}
