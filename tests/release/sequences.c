/* One sampler's long life: prompts, steps, drafts, rewinds, clones and changes of parameters. Most
 * of its tokens come from a few likely ids, so that penalties, DRY and bans keep acting. */
#include "scenarios.h"

typedef struct sequence {
    rng *random;
    tokpick_workspace *ws;
    tokpick_sampler *sampler;
    size_t vocab;
    int32_t likely[MAX_LIST];
    request asked;
} sequence;

static void add_prompt(sequence *s) {
    int32_t ids[300];
    size_t count = (size_t)ONE_OF(s->random, 0, 1, 5, 40, 300),
           period = 2 + rng_below(s->random, 9);
    for (size_t i = 0; i < count; i++) {
        ids[i] = s->likely[i % period];
        if (rng_one_in(s->random, 6))
            ids[i] = (int32_t)rng_below(s->random, s->vocab + 2) - 1;
    }
    say_call("prompt", tokpick_sampler_prompt(s->sampler, ids, count));
}

/* A bad word of vLLM's order can no longer begin in the prompt, so it acts differently only while
 * the answer is shorter than the word's first two tokens. */
static const invented_rows *next_rows(sequence *s, size_t count) {
    const tokpick_params *params = &s->asked.params;
    size_t length = s->vocab - (rng_one_in(s->random, 40) ? rng_below(s->random, s->vocab) : 0);
    static invented_rows rows;
    rows = *invent_rows(s->random, s->vocab, count, s->likely);
    for (size_t r = 0; r < count; r++)
        rows.rows[r].length = length;
    printf("\ngiven position=%llu", (unsigned long long)tokpick_sampler_position(s->sampler));
    say_step_corrections(params, &rows);
    if (params->order == TOKPICK_ORDER_VLLM && params->bad_words_length > 0 &&
        tokpick_sampler_position(s->sampler) < 2)
        say_correction_applies("vllm-bad-words");
    return &rows;
}

/* A clone drafts on the same rows, at times hotter, so drafts both pass and fail. */
static void write_draft(sequence *s, const tokpick_row *rows, size_t count, int32_t *tokens,
                        float *probs) {
    tokpick_sampler *drafter;
    tokpick_params params = s->asked.params;
    params.temperature += ONE_OF(s->random, 0, 0, 0.3, 2);
    say_call("clone", tokpick_sampler_clone(s->sampler, &drafter));
    say_call("set_params", tokpick_sampler_set_params(drafter, &params));
    memset(probs, 0, count * s->vocab * sizeof *probs);
    for (size_t i = 0; i < count; i++) {
        say_call("filter", tokpick_sampler_filter(drafter, s->ws, &rows[i], probs + i * s->vocab));
        say_call("sample", tokpick_sampler_sample(drafter, s->ws, &rows[i], &tokens[i]));
        say_integer(tokens[i]);
        tokpick_sampler_accept(drafter, tokens[i]);
    }
    tokpick_sampler_destroy(drafter);
}

static const char *correction_of(const tokpick_draft *draft, const tokpick_params *params,
                                 size_t row_length) {
    for (size_t i = 0; i < draft->count; i++) {
        if (draft->acceptance == TOKPICK_ACCEPT_RATIO && (size_t)draft->tokens[i] >= row_length)
            return "draft-outside-row";
        for (size_t end = 0; end < params->end_token_count; end++)
            if (draft->tokens[i] == params->end_tokens[end])
                return "draft-ends";
    }
    return NULL;
}

static void verify_draft(sequence *s) {
    static float probs[MAX_ROWS * MAX_VOCAB];
    int32_t drafted[MAX_ROWS], tokens[MAX_ROWS];
    tokpick_draft draft = TOKPICK_DRAFT_INIT;
    draft.count = rng_below(s->random, 5);
    draft.acceptance = (tokpick_acceptance)rng_below(s->random, 2);
    draft.tokens = drafted;
    draft.probs = rng_one_in(s->random, 3) ? NULL : probs;
    draft.probs_stride = s->vocab * sizeof *probs;
    const tokpick_row *rows = next_rows(s, draft.count + 1)->rows;
    write_draft(s, rows, draft.count, drafted, probs);

    /* A corrected answer ends the comparison of its sequence, so most such drafts are dropped. */
    const char *correction = correction_of(&draft, &s->asked.params, rows->length);
    if (correction && !rng_one_in(s->random, 20))
        return;
    if (correction)
        say_correction_applies(correction);
    size_t count = 1;
    say_call("verify",
             tokpick_sampler_verify(s->sampler, s->ws, rows, sizeof *rows, &draft, tokens, &count));
    say_ids(tokens, count);
}

static void invent_settings(sequence *s) {
    tokpick_params *params = &s->asked.params;
    invent_request(s->random, s->likely, &s->asked);
    if (rng_one_in(s->random,
                   5)) { /* Mirostat's state shows only where no other filter cuts first */
        params->temperature = params->top_p = params->typical_p = 1;
        params->min_p = params->top_n_sigma = params->epsilon_cutoff = params->eta_cutoff = 0;
        params->top_k = 0;
        params->mirostat_tau = 3;
    }
    say_request(params);
}

static void change_params(sequence *s) {
    request next;
    invent_request(s->random, s->likely, &next);
    spoil_request(s->random, &next);
    tokpick_status checked = tokpick_params_check(&next.params, s->vocab);
    if (checked != TOKPICK_OK && rng_one_in(s->random, 4)) {
        say_call("set_params", tokpick_sampler_set_params(s->sampler, &next.params));
        return;
    }
    invent_settings(s);
    say_call("set_params", tokpick_sampler_set_params(s->sampler, &s->asked.params));
}

static void interrupt(sequence *s) {
    size_t action = rng_below(s->random, 10);
    if (action < 4) {
        size_t count = (size_t)ONE_OF(s->random, 0, 1, 1, 2, 3, 10, 70);
        say_call("rewind", tokpick_sampler_rewind(s->sampler, count));
    } else if (action < 7) {
        tokpick_sampler *original = s->sampler;
        say_call("clone", tokpick_sampler_clone(original, &s->sampler));
        tokpick_sampler_destroy(original);
    } else if (action < 9) {
        change_params(s);
    } else {
        if (rng_one_in(s->random, 3))
            tokpick_sampler_reset(s->sampler);
        add_prompt(s);
    }
}

/* What comes between a sample and its acceptance decides whether Mirostat learns from it. */
static void take_step(sequence *s) {
    const tokpick_row *row = next_rows(s, 1)->rows;
    int32_t token = -2;
    say_call("sample", tokpick_sampler_sample(s->sampler, s->ws, row, &token));
    say_integer(token);
    if (rng_one_in(s->random, 3))
        say_distribution(s->random, s->ws, row, s->sampler, NULL);
    if (rng_one_in(s->random, 10))
        interrupt(s);
    if (rng_one_in(s->random, 10))
        token = s->likely[rng_below(s->random, MAX_LIST)];
    if (!rng_one_in(s->random, 20))
        say_call("accept", tokpick_sampler_accept(s->sampler, token));
}

void play_sequence(rng *random, tokpick_workspace *ws) {
    sequence s = {.random = random, .ws = ws, .vocab = invent_vocab(random, 32000)};
    size_t actions = s.vocab > 2000 ? 25 : (size_t)ONE_OF(random, 40, 100, 400);
    size_t max_history = rng_one_in(random, 10) ? 50 : 2000;
    invent_likely_ids(random, s.vocab, s.likely);
    invent_settings(&s);
    say_call("create", tokpick_sampler_create(&s.asked.params, s.vocab, max_history, &s.sampler));
    add_prompt(&s);
    while (actions-- > 0)
        (rng_one_in(random, 12)   ? verify_draft
         : rng_one_in(random, 20) ? interrupt
                                  : take_step)(&s);
    tokpick_sampler_destroy(s.sampler);
}
