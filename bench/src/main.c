/* tokpick-bench: chooses the cases, has Google Benchmark run them, and prints the results. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flags.h"
#include "print.h"
#include "timing.h"
#include "user/user.h"

typedef struct options {
    text_list logits;
    logits_labels labels;
    const char *users_library;
    tokpick_isa isa;
    const suite *suite;
    bool detail, full, help;

    bool prints; /* or Google Benchmark does */
    char **google_flags;
    size_t google_flag_count;
} options;

static const char *flag_suite(const char *text, void *field) {
    return (*(const suite **)field = suite_named(text)) ? NULL : "a suite that --help lists";
}

static const flag bench_flags[] = {
    {0, "logits", NULL, "FILE", flag_texts, offsetof(options, logits),
     "time your own rows, from .npy; repeatable"},
    {0, "labels", NULL, "WHAT", flag_labels, offsetof(options, labels), LABELS_HELP},
    {0, "engine", NULL, "LIBRARY", flag_text, offsetof(options, users_library),
     "check and time your own sampler; see tokpick_engine.h"},
    {0, "isa", NULL, "NAME", flag_isa, offsetof(options, isa),
     "only this instruction set, for the peers too"},
    {0, "suite", NULL, "NAME", flag_suite, offsetof(options, suite), "what to time; see below"},
    {0, "detail", NULL, NULL, flag_switch, offsetof(options, detail), "the same as --suite detail"},
    {0, "full", NULL, NULL, flag_switch, offsetof(options, full), "the same as --suite full"},
    {'h', "help", NULL, NULL, flag_switch, offsetof(options, help), "show this help"},
    {0},
};

static void print_help(const flag_group *group) {
    puts("Usage: tokpick-bench [OPTION]... [--benchmark_FLAG=VALUE]...\n"
         "Times tokpick beside one bare read of the row, and beside its peers.");
    flags_print_help(group, 1);
    puts("\nSuites:");
    for (const suite *each = suites; each->name; each++)
        printf("  %-9s %s\n", each->name, each->help);
    puts("\nGoogle Benchmark's flags work too. A case is named task/contender/rows/length, and\n"
         "a filter chooses from the full suite unless another is named:\n"
         "  --benchmark_filter=top-p/.*/128256   --benchmark_list_tests\n"
         "  --benchmark_out=run.json             --benchmark_format=json\n\n"
         "tools/bench.sh adds two options:\n"
         "  --html FILE   also write the report, with charts, as one HTML file\n"
         "  --peers       install llama.cpp, NumPy and other peers, and time them too");
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_google_flag(const options *opts, const char *prefix) {
    for (size_t i = 0; i < opts->google_flag_count; i++)
        if (starts_with(opts->google_flags[i], prefix))
            return true;
    return false;
}

/* Exits after the help, or on a mistake. */
static void read_options(int argc, char **argv, options *opts) {
    opts->google_flags = bench_allocate((size_t)argc * sizeof *argv);
    int own_count = 1;
    for (int i = 1; i < argc; i++)
        if (starts_with(argv[i], "--benchmark_") || starts_with(argv[i], "--v="))
            opts->google_flags[opts->google_flag_count++] = argv[i];
        else
            argv[own_count++] = argv[i];

    const flag_group group = {"Options", bench_flags, opts, NULL};
    int operand = flags_parse("tokpick-bench", own_count, argv, &group, 1);
    if (opts->help)
        print_help(&group);
    if (opts->help || operand < 0)
        exit(opts->help ? EXIT_SUCCESS : EXIT_FAILURE);
    if (operand < own_count)
        bench_fail("give a file with --logits; see --help");
    if ((opts->suite != NULL) + opts->detail + opts->full > 1)
        bench_fail("give only one of --suite, --detail and --full");
    opts->prints = !has_google_flag(opts, "--benchmark_format") &&
                   !has_google_flag(opts, "--benchmark_list_tests");
    bool is_full = opts->full || has_google_flag(opts, "--benchmark_filter");
    if (!opts->suite)
        opts->suite = suite_named(opts->detail ? "detail" : is_full ? "full" : "report");
}

static tokpick_isa resolve_isa(tokpick_isa asked) {
    tokpick_workspace *probe;
    bench_require(tokpick_workspace_create(1, asked, &probe));
    tokpick_isa isa = tokpick_workspace_isa(probe);
    tokpick_workspace_destroy(probe);
    return isa;
}

static void describe_run(tokpick_isa isa, FILE *out) {
    char line[256], cpu[256] = "unknown", family[16] = "", model[16] = "", generation[64] = "";
    FILE *info = fopen("/proc/cpuinfo", "r");
    while (info && fgets(line, sizeof line, info) &&
           sscanf(line, "model name : %255[^\n]", cpu) < 1) {
        sscanf(line, "cpu family : %15s", family);
        sscanf(line, "model : %15s", model);
    }
    if (info)
        fclose(info);
    /* A virtual machine's name for its CPU often leaves the generation out. */
    if (family[0]) {
        snprintf(generation, sizeof generation, "family %s, model %s", family, model);
        timing_describe("cpu_generation", generation);
    }
    fprintf(out, "tokpick %s on %s (%s%s%s), built by %s\n", tokpick_version(), cpu, generation,
            family[0] ? "; " : "", tokpick_isa_name(isa), BENCH_COMPILER);
    fflush(out);
    timing_describe("tokpick_format", "1");
    timing_describe("tokpick_version", tokpick_version());
    timing_describe("tokpick_isa", tokpick_isa_name(isa));
    timing_describe("cpu", cpu);
    timing_describe("compiler", BENCH_COMPILER);
}

static bool check_users_sampler(const case_choice *choice, FILE *out) {
    char *verdict;
    bool is_right = user_verify(choice, &verdict);
    timing_describe("engine_check", verdict);
    fputs(verdict, out);
    fflush(out);
    free(verdict);
    return is_right;
}

static void start_peers(const case_choice *choice) {
    for (peer *who = peers_list(); who; who = who->next) {
        if (choice->suite->peers < who->from)
            continue;
        if (who->start)
            who->start(who, choice->isa);
        if (who->version)
            timing_describe(who->name, who->version);
    }
}

int main(int argc, char **argv) {
    /* Static, since they last as long as the program. */
    static options opts;
    static case_choice choice;
    static case_list list;

    read_options(argc, argv, &opts);
    if (!timing_start(opts.suite, opts.google_flags, opts.google_flag_count))
        return EXIT_FAILURE;
    choice = (case_choice){.suite = opts.suite,
                           .isa = resolve_isa(opts.isa),
                           .only_that_isa = opts.isa != TOKPICK_ISA_AUTO};
    choice.set_count = rows_list(opts.logits.items, opts.logits.count, opts.labels, &choice.sets);
    choice.users = opts.users_library ? user_load(opts.users_library) : NULL;
    FILE *out = opts.prints ? stdout : stderr;
    describe_run(choice.isa, out);
    bool is_right = !choice.users || check_users_sampler(&choice, out);
    start_peers(&choice);

    list = cases_list(&choice);
    if (list.count == 0)
        bench_fail("the suite '%s' has no task for these rows", opts.suite->name);
    if (timing_run(&list, opts.prints) == 0)
        return EXIT_FAILURE;
    if (opts.prints)
        opts.suite->print(&list, &choice);
#if defined(TOKPICK_HEAD)
    if (opts.prints && opts.suite->print == print_report && opts.logits.count == 0 &&
        !has_google_flag(&opts, "--benchmark_filter"))
        print_head(choice.isa);
#endif
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
