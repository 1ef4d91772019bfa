/* Generates text from a GGUF model: llama.cpp computes the logits, and tokpick does the rest. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"
#include "sampling_flags.h"
#include "speed.h"
#include "stock_chain.h"
#include "tokpick_llama.h"

enum { MAX_END_TOKENS = 64 };

typedef struct options {
    const char *model, *prompt;
    uint64_t count;
    int64_t threads;
    text_list stops, breakers;
    bool speed, help;
} options;

/* As in llama.cpp, "none" clears the list. An empty breaker matches nothing. */
static const char *read_breaker(const char *text, void *field) {
    if (strcmp(text, "none") != 0)
        return flag_texts(text, field);
    *(text_list *)field = (text_list){{""}, 1};
    return NULL;
}

static const flag program_flags[] = {
    {'m', "model", NULL, "FILE", flag_text, offsetof(options, model), "the GGUF model"},
    {0, "prompt", NULL, "TEXT", flag_text, offsetof(options, prompt), "the text to continue"},
    {'n', "num", NULL, "N", flag_unsigned, offsetof(options, count),
     "the most tokens to generate; 0 fills the context [128]"},
    {0, "stop", NULL, "TEXT", flag_texts, offsetof(options, stops),
     "stop before this text; repeatable"},
    {0, "dry-sequence-breaker", NULL, "TEXT", read_breaker, offsetof(options, breakers),
     "a DRY breaker; repeatable; 'none' clears [newline : \" *]"},
    {0, "threads", NULL, "N", flag_integer, offsetof(options, threads), "the model's threads [4]"},
    {0, "speed", NULL, NULL, flag_switch, offsetof(options, speed),
     "print no text, but tokens per second with llama.cpp's samplers and with tokpick"},
    {'h', "help", NULL, NULL, flag_switch, offsetof(options, help), "show this help"},
    {0},
};

static const char usage[] =
    "Usage: tokpick-generate -m FILE [--prompt TEXT] [OPTION]...\n\n"
    "These defaults are llama.cpp's, in place of those in brackets below:\n"
    "--order llama.cpp -t 0.8 -k 40 -p 0.95 --min-p 0.05 --repeat-last-n 64\n\n"
    "-t and -p are the temperature and top-p. For llama.cpp's -t and -p, write --threads and\n"
    "--prompt.";

static void exit_on(const char *error) {
    if (error)
        errx(EXIT_FAILURE, "%s", error);
}

static void check(tokpick_status status) { exit_on(status ? tokpick_last_error() : NULL); }

static tokpick_stopper *make_stopper(const model *llm, const tokpick_params *params,
                                     const options *opts) {
    tokpick_stop_params stop = TOKPICK_STOP_PARAMS_INIT;
    stop.end_tokens = params->end_tokens;
    stop.end_token_count = params->end_token_count;
    stop.strings = opts->stops.items;
    stop.string_count = opts->stops.count;
    stop.max_tokens = opts->count;
    stop.context_length = llm->context_length;
    stop.prompt_length = llm->prompt_length;
    tokpick_stopper *stopper;
    check(tokpick_stopper_create(&stop, &stopper));
    return stopper;
}

/* Streams the text to standard output. The stopper holds back what may begin a stop string. */
static void stream(model *llm, struct llama_sampler *sampler, tokpick_stopper *stopper) {
    static char piece[TOKPICK_MAX_STOP_BYTES];
    model_prime(llm, sampler);
    for (bool ok = model_restart(llm); ok;) {
        llama_token token = tokpick_llama_sample(sampler, llm->context, -1);
        exit_on(tokpick_llama_error(sampler));

        size_t bytes = llama_token_to_piece(llm->vocab, token, piece, sizeof piece, 0, true);
        const char *text;
        size_t length;
        tokpick_stop_reason reason;
        check(tokpick_stopper_push(stopper, token, piece, bytes, &text, &length, &reason));
        fwrite(text, 1, length, stdout);
        if (reason != TOKPICK_STOP_NONE) {
            putchar('\n');
            return;
        }
        fflush(stdout);
        ok = model_advance(llm, token);
    }
    exit_on("the model failed");
}

static void generate(model *llm, tokpick_params params, const options *opts) {
    /* End tokens and DRY's breakers come from the vocabulary, unless flags gave their ids. */
    int32_t end_tokens[MAX_END_TOKENS], *breakers = NULL;
    if (params.end_token_count == 0) {
        params.end_tokens = end_tokens;
        for (llama_token token = 0; token < llama_vocab_n_tokens(llm->vocab); token++)
            if (llama_vocab_is_eog(llm->vocab, token) && params.end_token_count < MAX_END_TOKENS)
                end_tokens[params.end_token_count++] = token;
    }
    if (params.dry_multiplier > 0 && params.dry_breakers_length == 0) {
        if (tokpick_llama_dry_breakers(llm->vocab, opts->breakers.items, opts->breakers.count,
                                       &breakers, &params.dry_breakers_length))
            exit_on("out of memory");
        params.dry_breakers = breakers;
    }

    struct llama_sampler *sampler;
    check(tokpick_llama_create(&params, llm->vocab, llm->context_length, &sampler));
    if (opts->speed) {
        struct llama_sampler *stock = stock_chain(&params, llm->vocab, llm->context_length,
                                                  opts->breakers.items, opts->breakers.count);
        exit_on(report_speed(llm, stock, sampler, opts->count));
        llama_sampler_free(stock);
    } else {
        tokpick_stopper *stopper = make_stopper(llm, &params, opts);
        stream(llm, sampler, stopper);
        tokpick_stopper_destroy(stopper);
    }
    llama_sampler_free(sampler);
    free(breakers);
}

int main(int argc, char **argv) {
    options opts = {.prompt = "Once upon a time", .count = 128, .threads = 4};
    const flag_group groups[] = {{"Options", program_flags, &opts, NULL},
                                 sampling_flags(tokpick_llama_default_params())};
    int first_operand = flags_parse("tokpick-generate", argc, argv, groups, 2);
    if (first_operand < 0)
        return EXIT_FAILURE;
    if (first_operand < argc)
        exit_on("give the model with --model, and the text in quotes with --prompt");
    if (opts.help) {
        puts(usage);
        flags_print_help(groups, 2);
        return EXIT_SUCCESS;
    }
    tokpick_params params = sampling_params();
    if (!opts.model)
        exit_on("name a GGUF file with --model; see --help");
    if (opts.breakers.count == 0)
        opts.breakers = (text_list){{"\n", ":", "\"", "*"}, 4};

    model llm;
    exit_on(model_open(&llm, opts.model, opts.prompt, opts.threads));
    generate(&llm, params, &opts);
    model_close(&llm);
    return EXIT_SUCCESS;
}
