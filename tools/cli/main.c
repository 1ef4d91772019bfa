/* The tokpick command: tries sampling settings on saved logits. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "logits.h"
#include "report.h"
#include "sampling_flags.h"

enum { EXIT_USAGE = 2 };

typedef struct options {
    uint64_t draws, show, length;
    logits_type raw; /* or 0 */
    logits_labels labels;
    id_list prompt, answer;
    tokpick_isa isa;
    bool json, help, version;
} options;

static const char *read_raw_type(const char *text, void *field) {
    static const char *const names[] = {"float16", "float32", "float64"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(text, names[i]) == 0) {
            *(logits_type *)field = (logits_type)(LOGITS_F16 << i);
            return NULL;
        }
    }
    return "float16, float32 or float64";
}

static const flag program_flags[] = {
    {'n', "num", NULL, "N", flag_unsigned, offsetof(options, draws),
     "draw N tokens in turn; each joins the answer [1]"},
    {0, "show", NULL, "K", flag_unsigned, offsetof(options, show), "list the K likeliest [5]"},
    {0, "prompt", "prompt-ids", "IDS", flag_ids, offsetof(options, prompt),
     "the prompt's token ids, such as 15,7,42"},
    {0, "answer", "answer-ids", "IDS", flag_ids, offsetof(options, answer),
     "the ids generated so far"},
    {0, "labels", NULL, "WHAT", logits_labels_flag, offsetof(options, labels), LOGITS_LABELS_HELP},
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

__attribute__((format(printf, 2, 3))) static int complain(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("tokpick: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

/* The library's latest error, with a parameter's name spelt as its flag. */
static int complain_of_settings(void) {
    const char *cause = tokpick_last_error();
    size_t length = strcspn(cause, " ");
    const char *name = sampling_flag_of(cause, length);
    return name ? complain(EXIT_USAGE, "--%s%s", name, cause + length)
                : complain(EXIT_USAGE, "%s", cause);
}

typedef struct trial {
    const options *opts;
    const char *file_name;
    logits_table table;
    tokpick_params params;
    tokpick_workspace *ws;
    tokpick_sampler *sampler;
    size_t draws, show;
    double *wide;
    float *row, *probs, *shown_logits;
    int32_t *shown_ids, *tokens;
} trial;

/* The shift follows the best token, which each draw may change. */
static tokpick_status narrow_row(trial *s, tokpick_row *row) {
    *row = tokpick_row_f32(s->row, s->table.length);
    return tokpick_row_narrow(s->ws, row, s->wide, NULL, s->sampler, s->row);
}

static tokpick_status try_row(trial *s, row_report *report) {
    for (size_t id = 0; id < s->table.length; id++)
        s->wide[id] = logits_value(&s->table, report->row, id);
    uint64_t seed = s->params.seed;
    tokpick_sampler_reseed(s->sampler,
                           s->table.row_count > 1 ? tokpick_stream_seed(seed, report->row) : seed,
                           TOKPICK_FOLLOW_TEXT);

    tokpick_row row = {0};
    size_t generated = (size_t)tokpick_sampler_position(s->sampler) - s->opts->answer.count;
    tokpick_status status = tokpick_sampler_rewind(s->sampler, generated);
    status = status ? status : narrow_row(s, &row);
    report->shift = row.shift;
    status = status ? status : tokpick_sampler_filter(s->sampler, s->ws, &row, s->probs);
    status = status ? status
                    : tokpick_sampler_shortlist(s->sampler, s->ws, &row, s->show, s->shown_ids,
                                                s->shown_logits, NULL, &report->shown);
    for (size_t i = 0; !status && i < s->draws; i++) {
        status = i > 0 && s->table.type == LOGITS_F64 ? narrow_row(s, &row) : TOKPICK_OK;
        status = status ? status : tokpick_sampler_sample(s->sampler, s->ws, &row, &s->tokens[i]);
        status = status ? status : tokpick_sampler_accept(s->sampler, s->tokens[i]);
    }
    return status;
}

static int complain_of_row(const trial *s, size_t row, tokpick_status status) {
    for (size_t id = 0; status == TOKPICK_NAN_LOGIT && id < s->table.length; id++)
        if (isnan(s->wide[id]))
            return complain(EXIT_FAILURE, "%s: row %zu: token %zu is NaN", s->file_name, row, id);
    return complain(EXIT_FAILURE, "%s: row %zu: %s", s->file_name, row, tokpick_last_error());
}

static int report_rows(trial *s) {
    for (size_t r = 0; r < s->table.row_count; r++) {
        row_report report = {.row = r,
                             .row_count = s->table.row_count,
                             .length = s->table.length,
                             .probs = s->probs,
                             .ids = s->shown_ids,
                             .logits = s->shown_logits,
                             .drawn = s->draws,
                             .tokens = s->tokens};
        tokpick_status status = try_row(s, &report);
        if (status)
            return complain_of_row(s, r, status);
        (s->opts->json ? report_as_json : report_as_text)(&report);
    }
    return EXIT_SUCCESS;
}

static int run_trial(trial *s) {
    const id_list *prompt = &s->opts->prompt, *answer = &s->opts->answer;
    size_t length = s->table.length, history = prompt->count + answer->count + s->draws;
    if (tokpick_workspace_create(length, s->opts->isa, &s->ws) ||
        tokpick_sampler_create(&s->params, length, history, &s->sampler) ||
        tokpick_sampler_prompt(s->sampler, prompt->ids, prompt->count))
        return complain_of_settings();
    for (size_t i = 0; i < answer->count; i++)
        tokpick_sampler_accept(s->sampler, answer->ids[i]);

    s->show = s->opts->show < length ? (size_t)s->opts->show : length;
    s->wide = malloc(length * sizeof(double));
    s->row = malloc(length * sizeof(float));
    s->probs = malloc(length * sizeof(float));
    s->shown_logits = malloc((s->show + 1) * sizeof(float));
    s->shown_ids = malloc((s->show + 1) * sizeof(int32_t));
    s->tokens = malloc((s->draws + 1) * sizeof(int32_t));
    if (!s->wide || !s->row || !s->probs || !s->shown_logits || !s->shown_ids || !s->tokens)
        return complain(EXIT_FAILURE, "out of memory");
    return report_rows(s);
}

static int try_file(const char *path, bool samples, const options *opts, tokpick_params params) {
    if (opts->draws < 1 || opts->draws > TOKPICK_MAX_HISTORY)
        return complain(EXIT_USAGE, "--num must be from 1 to %d", TOKPICK_MAX_HISTORY);
    if (opts->length && (!opts->raw || opts->length > TOKPICK_MAX_VOCAB))
        return complain(EXIT_USAGE, "--length needs --raw, and at most %d", TOKPICK_MAX_VOCAB);
    if (opts->draws > 1 && !samples)
        return complain(EXIT_USAGE, "--num is for sample; filter draws nothing");
    if (opts->labels && opts->raw)
        return complain(EXIT_USAGE, "--labels is for text, not for --raw");
    if (tokpick_params_check(&params, TOKPICK_MAX_VOCAB))
        return complain_of_settings();
    trial s = {.opts = opts,
               .file_name = strcmp(path, "-") == 0 ? "standard input" : path,
               .params = params,
               .draws = samples ? (size_t)opts->draws : 0};
    logits_error error;
    if (!(opts->raw ? logits_read_raw(path, opts->raw, (size_t)opts->length, &s.table, &error)
                    : logits_read(path, opts->labels, &s.table, &error)))
        return complain(EXIT_FAILURE, "%s: %s", s.file_name, error.message);
    int status = run_trial(&s);
    logits_free(&s.table);
    tokpick_workspace_destroy(s.ws);
    tokpick_sampler_destroy(s.sampler);
    free(s.wide);
    free(s.row);
    free(s.probs);
    free(s.shown_logits);
    free(s.shown_ids);
    free(s.tokens);
    return status;
}

static int print_info(const options *opts) {
    tokpick_workspace *ws;
    if (tokpick_workspace_create(1, opts->isa, &ws))
        return complain_of_settings();
    float logit = 0;
    tokpick_row row = tokpick_row_f32(&logit, 1);
    bool has_sleef = tokpick_softmax_precise(ws, &row, 1, &logit) == TOKPICK_OK;
    printf(opts->json ? "{\"version\": \"%s\", \"isa\": \"%s\", \"supported\": ["
                      : "tokpick %s\ninstruction set: %s\nsupported: ",
           tokpick_version(), tokpick_isa_name(tokpick_workspace_isa(ws)));
    for (tokpick_isa isa = TOKPICK_ISA_SCALAR; tokpick_isa_name(isa); isa++)
        if (tokpick_isa_supported(isa))
            printf(opts->json ? "%s\"%s\"" : "%s%s", isa == TOKPICK_ISA_SCALAR ? "" : ", ",
                   tokpick_isa_name(isa));
    if (opts->json)
        printf("], \"sleef\": %s}\n", has_sleef ? "true" : "false");
    else
        printf("\nprecise softmax (SLEEF): %s\n", has_sleef ? "yes" : "no");
    tokpick_workspace_destroy(ws);
    return EXIT_SUCCESS;
}

static int run_command(char **words, int count, const options *opts, tokpick_params params) {
    bool samples = count > 0 && strcmp(words[0], "sample") == 0;
    if (samples || (count > 0 && strcmp(words[0], "filter") == 0))
        return count == 2
                   ? try_file(words[1], samples, opts, params)
                   : complain(EXIT_USAGE, "%s takes one FILE, or - for standard input", words[0]);
    if (count > 0 && strcmp(words[0], "info") == 0)
        return count == 1 ? print_info(opts) : complain(EXIT_USAGE, "info takes no FILE");
    return complain(EXIT_USAGE, "the command must be sample, filter or info; see --help");
}

int main(int argc, char **argv) {
    options opts = {.draws = 1, .show = 5};
    sampling_settings settings = sampling_settings_default();
    const flag_group groups[] = {{"Options", program_flags, &opts},
                                 {"Sampling", sampling_flags(), &settings}};
    int first = flags_parse("tokpick", argc, argv, groups, 2), status = EXIT_SUCCESS;
    if (first < 0) {
        status = EXIT_USAGE;
    } else if (opts.help) {
        puts(usage);
        flags_print_help(groups, 2);
    } else if (opts.version) {
        printf("tokpick %s\n", tokpick_version());
    } else if (sampling_settings_flaw(&settings)) {
        status = complain(EXIT_USAGE, "%s", sampling_settings_flaw(&settings));
    } else {
        status =
            run_command(argv + first, argc - first, &opts, sampling_settings_params(&settings));
    }
    if (fflush(stdout) || ferror(stdout))
        status = complain(EXIT_FAILURE, "cannot write the output");
    sampling_settings_free(&settings);
    free(opts.prompt.ids);
    free(opts.answer.ids);
    return status;
}
