/* The tokpick command: tries sampling settings on saved logits. What it allocates lives until it
 * exits. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "logits.h"
#include "report.h"
#include "sampling_flags.h"

typedef struct options {
    uint64_t draws, show, length;
    logits_type raw; /* or 0 */
    logits_labels labels;
    id_list prompt, generated;
    tokpick_isa isa;
    bool json, help, version;
} options;

static options opts = {.draws = 1, .show = 5};

static const char *read_raw_type(const char *text, void *field) {
    static const char *const names[] = {"float16", "float32", "float64", NULL};
    int index = flag_index_of(text, strlen(text), names);
    *(logits_type *)field = index < 0 ? 0 : (logits_type)(LOGITS_F16 << index);
    return index < 0 ? flag_choices(names) : NULL;
}

static const flag program_flags[] = {
    {'n', "num", NULL, "N", flag_unsigned, offsetof(options, draws),
     "draw N tokens in turn; each joins the history [1]"},
    {0, "show", NULL, "K", flag_unsigned, offsetof(options, show), "list the K likeliest [5]"},
    {0, "prompt", "prompt-ids", "IDS", flag_ids, offsetof(options, prompt),
     "the prompt's token ids, such as 15,7,42"},
    {0, "answer", "answer-ids", "IDS", flag_ids, offsetof(options, generated),
     "the ids generated so far"},
    {0, "labels", NULL, "WHAT", flag_labels, offsetof(options, labels), LABELS_HELP},
    {0, "raw", NULL, "TYPE", read_raw_type, offsetof(options, raw),
     "FILE is bare float16, float32 or float64"},
    {0, "length", NULL, "N", flag_unsigned, offsetof(options, length),
     "the logits in each row of a raw FILE [all]"},
    {0, "isa", NULL, "NAME", flag_isa, offsetof(options, isa),
     "an instruction set that `tokpick info` lists [auto]"},
    {0, "json", NULL, NULL, flag_switch, offsetof(options, json), "one line of JSON for each row"},
    {'h', "help", NULL, NULL, flag_switch, offsetof(options, help), "show this help"},
    {0, "version", NULL, NULL, flag_switch, offsetof(options, version), "show the version"},
    {0},
};

static const char usage[] =
    "Usage: tokpick sample FILE [OPTION]...   draw a token from each row\n"
    "       tokpick filter FILE [OPTION]...   show what the filters keep\n"
    "       tokpick info                      show the version and the instruction sets\n\n"
    "FILE is .npy, text or raw floats; - is standard input.\n"
    "Example: echo 2 1 0 | tokpick filter - -t 0.5 -p 0.9";

/* Exits with the library's latest error, and spells a parameter's name as its flag. */
static void check_settings(tokpick_status status) {
    if (status == TOKPICK_OK)
        return;
    const char *cause = tokpick_last_error();
    size_t length = strcspn(cause, " ");
    const char *name = sampling_flag_of(cause, length);
    if (name)
        errx(EXIT_USAGE, "--%s%s", name, cause + length);
    errx(EXIT_USAGE, "%s", cause);
}

/* A file's rows, and what it takes to try one after another. */
typedef struct trial {
    const char *file_name;
    logits_table table;
    tokpick_workspace *ws;
    tokpick_sampler *sampler;
    double *wide; /* the present row */
    float *narrowed;
    row_report report;
} trial;

static void check_row(const trial *t, tokpick_status status) {
    for (size_t id = 0; status == TOKPICK_NAN_LOGIT && id < t->table.length; id++)
        if (isnan(t->wide[id]))
            errx(EXIT_FAILURE, "%s: row %zu: token %zu is NaN", t->file_name, t->report.row, id);
    if (status != TOKPICK_OK)
        errx(EXIT_FAILURE, "%s: row %zu: %s", t->file_name, t->report.row, tokpick_last_error());
}

static tokpick_row narrow_row(trial *t) {
    tokpick_row row = tokpick_row_f32(t->narrowed, t->table.length);
    check_row(t, tokpick_row_narrow(t->ws, &row, t->wide, NULL, t->sampler, t->narrowed));
    return row;
}

/* Fills the report, and leaves the sampler's history as it was. */
static void try_row(trial *t, size_t most_shown) {
    row_report *report = &t->report;
    for (size_t id = 0; id < t->table.length; id++)
        t->wide[id] = logits_value(&t->table, report->row, id);
    tokpick_row row = narrow_row(t);
    report->shift = row.shift;
    check_row(t, tokpick_sampler_filter(t->sampler, t->ws, &row, report->probs));
    check_row(t, tokpick_sampler_shortlist(t->sampler, t->ws, &row, most_shown, report->ids,
                                           report->logits, NULL, &report->shown));
    for (size_t i = 0; i < report->drawn; i++) {
        if (i > 0 && t->table.type == LOGITS_F64)
            row = narrow_row(t); /* the shift follows the best token, which a draw may change */
        check_row(t, tokpick_sampler_sample(t->sampler, t->ws, &row, &report->tokens[i]));
        check_row(t, tokpick_sampler_accept(t->sampler, report->tokens[i]));
    }
    check_row(t, tokpick_sampler_rewind(t->sampler, report->drawn));
}

static void try_rows(trial *t, const tokpick_params *params, size_t draws) {
    size_t length = t->table.length, rows = t->table.row_count;
    size_t history = opts.prompt.count + opts.generated.count + draws;
    check_settings(tokpick_workspace_create(length, opts.isa, &t->ws));
    check_settings(tokpick_sampler_create(params, length, history, &t->sampler));
    check_settings(tokpick_sampler_prompt(t->sampler, opts.prompt.ids, opts.prompt.count));
    for (size_t i = 0; i < opts.generated.count; i++)
        tokpick_sampler_accept(t->sampler, opts.generated.ids[i]);

    size_t most_shown = opts.show < length ? (size_t)opts.show : length;
    t->wide = resized(NULL, length, sizeof(double));
    t->narrowed = resized(NULL, length, sizeof(float));
    t->report = (row_report){.row_count = rows, .length = length, .drawn = draws};
    t->report.probs = resized(NULL, length, sizeof(float));
    t->report.ids = resized(NULL, most_shown, sizeof(int32_t));
    t->report.logits = resized(NULL, most_shown, sizeof(float));
    t->report.tokens = resized(NULL, draws, sizeof(int32_t));
    for (; t->report.row < rows; t->report.row++) {
        uint64_t seed = rows > 1 ? tokpick_stream_seed(params->seed, t->report.row) : params->seed;
        tokpick_sampler_reseed(t->sampler, seed, TOKPICK_FOLLOW_TEXT);
        try_row(t, most_shown);
        (opts.json ? report_as_json : report_as_text)(&t->report);
    }
}

static void try_file(const char *path, bool samples, const tokpick_params *params) {
    if (opts.draws < 1 || opts.draws > TOKPICK_MAX_HISTORY)
        errx(EXIT_USAGE, "--num must be from 1 to %d", TOKPICK_MAX_HISTORY);
    if (opts.length && (!opts.raw || opts.length > TOKPICK_MAX_VOCAB))
        errx(EXIT_USAGE, "--length needs --raw, and at most %d", TOKPICK_MAX_VOCAB);
    if (opts.draws > 1 && !samples)
        errx(EXIT_USAGE, "--num is for sample; filter draws nothing");
    if (opts.labels && opts.raw)
        errx(EXIT_USAGE, "--labels is for text, not for --raw");
    check_settings(tokpick_params_check(params, TOKPICK_MAX_VOCAB));

    static trial t;
    t.file_name = strcmp(path, "-") == 0 ? "standard input" : path;
    logits_error error;
    if (!logits_read(path, (logits_hints){opts.labels, opts.raw, opts.length}, &t.table, &error))
        errx(EXIT_FAILURE, "%s: %s", t.file_name, error.message);
    try_rows(&t, params, samples ? (size_t)opts.draws : 0);
}

static void print_info(void) {
    tokpick_workspace *ws;
    check_settings(tokpick_workspace_create(1, opts.isa, &ws));
    float logit = 0;
    tokpick_row row = tokpick_row_f32(&logit, 1);
    bool has_sleef = tokpick_softmax_precise(ws, &row, 1, &logit) == TOKPICK_OK;
    printf(opts.json ? "{\"version\": \"%s\", \"isa\": \"%s\", \"supported\": ["
                     : "tokpick %s\ninstruction set: %s\nsupported: ",
           tokpick_version(), tokpick_isa_name(tokpick_workspace_isa(ws)));
    for (tokpick_isa isa = TOKPICK_ISA_SCALAR; tokpick_isa_name(isa); isa++)
        if (tokpick_isa_supported(isa))
            printf(opts.json ? "%s\"%s\"" : "%s%s", isa == TOKPICK_ISA_SCALAR ? "" : ", ",
                   tokpick_isa_name(isa));
    if (opts.json)
        printf("], \"sleef\": %s}\n", has_sleef ? "true" : "false");
    else
        printf("\nprecise softmax (SLEEF): %s\n", has_sleef ? "yes" : "no");
    tokpick_workspace_destroy(ws);
}

static void run_command(char **words, int count) {
    tokpick_params params = sampling_params();
    const char *command = count > 0 ? words[0] : "";
    if (strcmp(command, "sample") == 0 || strcmp(command, "filter") == 0) {
        if (count != 2)
            errx(EXIT_USAGE, "%s takes one FILE, or - for standard input", command);
        try_file(words[1], strcmp(command, "sample") == 0, &params);
    } else if (strcmp(command, "info") == 0) {
        if (count != 1)
            errx(EXIT_USAGE, "info takes no FILE");
        print_info();
    } else {
        errx(EXIT_USAGE, "the command must be sample, filter or info; see --help");
    }
}

int main(int argc, char **argv) {
    const flag_group groups[] = {{"Options", program_flags, &opts, NULL}, sampling_flags()};
    int first = flags_parse("tokpick", argc, argv, groups, 2);
    if (first < 0)
        return EXIT_USAGE;
    if (opts.help) {
        puts(usage);
        flags_print_help(groups, 2);
    } else if (opts.version) {
        printf("tokpick %s\n", tokpick_version());
    } else {
        run_command(argv + first, argc - first);
    }
    if (fflush(stdout) || ferror(stdout))
        errx(EXIT_FAILURE, "cannot write the output");
    return EXIT_SUCCESS;
}
