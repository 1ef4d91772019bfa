/* tokpick-bench: chooses the cases, and has Google Benchmark run them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "flags.h"

typedef struct options {
    text_list logits;
    tokpick_isa isa;
    bool full, help;
} options;

static const flag bench_flags[] = {
    {0, "logits", NULL, "FILE", flag_texts, offsetof(options, logits),
     "time your own rows, from .npy; repeatable"},
    {0, "isa", NULL, "NAME", flag_isa, offsetof(options, isa),
     "only this instruction set, for oneDNN and Highway too"},
    {0, "full", NULL, NULL, flag_switch, offsetof(options, full),
     "every task and peer, timed for longer"},
    {'h', "help", NULL, NULL, flag_switch, offsetof(options, help), "show this help"},
    {0},
};

static const engine *const own_engines[] = {&tokpick_step_engine, &tokpick_batch_engine,
                                            &tokpick_decode_engine};

/* Only the first is in the default run. */
static const engine *const peer_engines[] = {
    &sort_engine,      &nth_element_engine, &partial_sort_engine, &heap_engine,
#if defined(TOKPICK_SLEEF) && (defined(__x86_64__) || defined(__aarch64__))
    &sleef_engine,
#endif
#ifdef BENCH_PEERS
    &llama_engines[0], &llama_engines[1],   &llama_engines[2],    &llama_engines[3],
    &onednn_engine,    &highway_engine,
#endif
};

typedef struct case_list {
    bench_case *cases;
    size_t count;
} case_list;

static void add_case(case_list *list, const task *what, const engine *who, tokpick_isa isa,
                     row_set *rows) {
    if (!who->supports(what))
        return;
    bench_case *c = &list->cases[list->count++];
    *c = (bench_case){.what = what, .who = who, .isa = isa, .rows = rows};
    c->engine_name = who->name ? who->name : tokpick_isa_name(isa);
    snprintf(c->name, sizeof c->name, "%s/%s/%s/%zu", what->name, c->engine_name, rows->name,
             rows->length);
}

static void add_engines(case_list *list, const task *what, row_set *rows, const options *opts,
                        tokpick_isa best) {
    for (tokpick_isa isa = TOKPICK_ISA_NEON; isa >= TOKPICK_ISA_SCALAR; isa--)
        for (size_t e = 0; e < COUNT(own_engines); e++)
            if (tokpick_isa_supported(isa) && (opts->isa == TOKPICK_ISA_AUTO || isa == best))
                add_case(list, what, own_engines[e], isa, rows);
    /* Peers are slow, and the hard rows are there to test tokpick. */
    if (!(what->uses & rows->uses & ~(unsigned)(ON_HARD | ON_HUGE)))
        return;
    for (size_t e = 0; e < (opts->full ? COUNT(peer_engines) : 1); e++)
        add_case(list, what, peer_engines[e], best, rows);
}

static case_list list_cases(const options *opts, tokpick_isa best) {
    const task *tasks;
    row_set *sets;
    size_t task_count = tasks_list(&tasks);
    size_t set_count = rows_list(opts->logits.items, opts->logits.count, &sets);
    size_t most = set_count * task_count * (TOKPICK_ISA_NEON + COUNT(peer_engines));
    case_list list = {bench_allocate(most * sizeof(bench_case)), 0};
    for (row_set *rows = sets; rows < sets + set_count; rows++)
        for (const task *what = tasks; what < tasks + task_count; what++)
            if (opts->full ? what->uses & rows->uses
                           : what->is_quick && what->uses & rows->uses & (ON_GRID | ON_FEATURES))
                add_engines(&list, what, rows, opts, best);
    return list;
}

static bool has_flag(int argc, char **argv, const char *prefix) {
    for (int i = 1; i < argc; i++)
        if (strncmp(argv[i], prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

/* Google Benchmark takes the last of two flags, so the defaults go before the user's. */
static char **with_defaults(int *argc, char **argv, bool full) {
    char *defaults[] = {"--benchmark_enable_random_interleaving=true",
                        full ? "--benchmark_repetitions=5" : "--benchmark_repetitions=3",
                        full ? "--benchmark_min_time=0.008" : "--benchmark_min_time=0.003"};
    char **all = bench_allocate(((size_t)*argc + 1) * sizeof *all + sizeof defaults);
    all[0] = argv[0];
    memcpy(all + 1, defaults, sizeof defaults);
    memcpy(all + 1 + COUNT(defaults), argv + 1, (size_t)*argc * sizeof *all);
    *argc += COUNT(defaults);
    return all;
}

static void describe_run(tokpick_isa best) {
    char line[256], cpu[256] = "unknown";
    FILE *info = fopen("/proc/cpuinfo", "r");
    while (info && fgets(line, sizeof line, info) &&
           sscanf(line, "model name : %255[^\n]", cpu) < 1)
        continue;
    if (info)
        fclose(info);
    fprintf(stderr, "tokpick %s on %s, %s\n", tokpick_version(), cpu, tokpick_isa_name(best));
    shim_describe("tokpick_format", "1");
    shim_describe("tokpick_version", tokpick_version());
    shim_describe("tokpick_isa", tokpick_isa_name(best));
    shim_describe("cpu", cpu);
    shim_describe("compiler", BENCH_COMPILER);
#ifdef BENCH_PEERS
    shim_describe("llama.cpp", "b9222; native: as in llama-cpp-python 0.3.23");
    shim_describe("onednn", onednn_start(best));
    shim_describe("highway", highway_start(best));
#endif
#ifdef TOKPICK_SLEEF
    shim_describe("sleef", BENCH_SLEEF_VERSION);
#endif
}

int main(int argc, char **argv) {
    options opts = {.full = has_flag(argc, argv, "--benchmark_filter")};
    const flag_group group = {"Options", bench_flags, &opts};
    if (has_flag(argc, argv, "--help") || has_flag(argc, argv, "-h")) {
        puts("Usage: tokpick-bench [OPTION]... [--benchmark_FLAG=VALUE]...\n"
             "Times tokpick beside one bare read of the row; about a minute with no options.");
        flags_print_help(&group, 1);
        puts("\nGoogle Benchmark's flags work too. A case is named task/engine/rows/length:\n"
             "  --benchmark_filter=top-p/.*/128256   --benchmark_list_tests\n"
             "  --benchmark_out=run.json             --benchmark_format=json");
        return EXIT_SUCCESS;
    }
    bool prints_table = !has_flag(argc, argv, "--benchmark_format") &&
                        !has_flag(argc, argv, "--benchmark_list_tests");
    bool is_tuned = opts.full || has_flag(argc, argv, "--benchmark_repetitions");
    static char **arguments; /* Google Benchmark keeps pointers into it */
    arguments = with_defaults(&argc, argv, opts.full || has_flag(argc, argv, "--full"));
    shim_start(&argc, arguments);
    int operand = flags_parse("tokpick-bench", argc, arguments, &group, 1);
    if (operand >= 0 && operand < argc)
        fputs("tokpick-bench: give a file with --logits; see --help\n", stderr);
    if (operand != argc)
        return EXIT_FAILURE;

    tokpick_workspace *probe;
    bench_require(tokpick_workspace_create(1, opts.isa, &probe));
    tokpick_isa best = tokpick_workspace_isa(probe);
    tokpick_workspace_destroy(probe);

    static case_list list;
    list = list_cases(&opts, best);
    describe_run(best);
    if (shim_run(list.cases, list.count, is_tuned ? 0 : opts.full ? 5 : 3, prints_table) == 0)
        return EXIT_FAILURE;
    if (prints_table)
        table_print(list.cases, list.count);
    return EXIT_SUCCESS;
}
