/* The calls that keep no history. */
#include "scenarios.h"

static float floats[MAX_VOCAB], more_floats[MAX_VOCAB];
static int32_t ids[MAX_VOCAB];

static const invented_rows *invent_step(rng *random, size_t longest, size_t row_count,
                                        int32_t *likely) {
    size_t vocab = invent_vocab(random, longest);
    invent_likely_ids(random, vocab, likely);
    const invented_rows *rows = invent_rows(random, vocab, row_count, likely);
    printf("\ngiven vocab=%zu dtype=%d mask_words=%zu", vocab, (int)rows->rows[0].dtype,
           rows->rows[0].mask_words);
    return rows;
}

void say_distribution(rng *random, tokpick_workspace *ws, const tokpick_row *row,
                      tokpick_sampler *sampler, const tokpick_params *params) {
    size_t capacity = (size_t)ONE_OF(random, 0, 1, 5, 5, 40, 40, 1000, MAX_VOCAB), count = 1;
    tokpick_status status = sampler ? tokpick_sampler_filter(sampler, ws, row, floats)
                                    : tokpick_filter(ws, row, params, floats);
    say_call("filter", status);
    say_bytes(floats, status ? 0 : row->length * sizeof *floats);

    float *probs = rng_one_in(random, 3) ? NULL : more_floats;
    say_call("shortlist",
             sampler
                 ? tokpick_sampler_shortlist(sampler, ws, row, capacity, ids, floats, probs, &count)
                 : tokpick_shortlist(ws, row, params, capacity, ids, floats, probs, &count));
    say_integer((long long)count);
    say_bytes(ids, count * sizeof *ids);
    say_bytes(floats, count * sizeof *floats);
    say_bytes(more_floats, probs ? count * sizeof *probs : 0);

    size_t top_n = (size_t)ONE_OF(random, 0, 1, 5, 20);
    int32_t token = (int32_t)rng_below(random, row->length);
    float logprob = 0;
    status = sampler ? tokpick_sampler_logprobs(sampler, ws, row, token, &logprob, top_n, ids,
                                                floats, &count)
                     : tokpick_logprobs(ws, row, rng_one_in(random, 3) ? NULL : params, token,
                                        &logprob, top_n, ids, floats, &count);
    say_call("logprobs", status);
    say_logprob(logprob);
    say_ids(ids, count);
    for (size_t i = 0; i < count; i++)
        say_logprob(floats[i]);
}

static void say_samples(rng *random, tokpick_workspace *ws, const tokpick_row *row,
                        const tokpick_params *params) {
    uint64_t first = rng_one_in(random, 4) ? rng_next(random) : 0;
    for (uint64_t position = 0; position < 8; position++) {
        int32_t token = -2;
        say_call("sample", tokpick_sample(ws, row, params, first + position, &token));
        say_integer(token);
    }
}

void play_step(rng *random, tokpick_workspace *ws) {
    int32_t likely[MAX_LIST];
    const invented_rows *rows = invent_step(random, MAX_VOCAB, 1, likely);
    request asked;
    invent_request(random, likely, &asked);
    /* A caller may have been compiled when the struct ended at min_p. */
    if (rng_one_in(random, 50))
        asked.params.size = offsetof(tokpick_params, min_keep);
    say_request(&asked.params);
    say_step_corrections(&asked.params, rows);
    say_samples(random, ws, rows->rows, &asked.params);
    say_distribution(random, ws, rows->rows, NULL, &asked.params);
}

/* These promise 2e-5, not their bits. A probability is compared by its logarithm. */
static void say_softmaxes(rng *random, tokpick_workspace *ws, const tokpick_row *row,
                          double temperature, int32_t top) {
    tokpick_status (*const calls[])(tokpick_workspace *, const tokpick_row *, double, float *) = {
        tokpick_softmax, tokpick_log_softmax, tokpick_softmax_precise, tokpick_log_softmax_precise};
    for (size_t call = 0; call < COUNT(calls); call++) {
        tokpick_status status = calls[call](ws, row, temperature, floats);
        say_call(call % 2 ? "log_softmax" : "softmax", status);
        for (int i = 0; i < 6 && status == TOKPICK_OK; i++) {
            double value = floats[i == 0 ? (size_t)top : rng_below(random, row->length)];
            say_logprob(call % 2 ? value : log(value + 1e-25));
        }
    }
}

void play_kernels(rng *random, tokpick_workspace *ws) {
    int32_t likely[MAX_LIST], top = -2;
    const tokpick_row *row = invent_step(random, MAX_VOCAB, 1, likely)->rows;
    double temperature = ONE_OF(random, 0, 1e-30, 0.1, 0.7, 1, 1, 2, 1e30), logsumexp = 0;
    say_call("argmax", tokpick_argmax(ws, row, &top));
    say_integer(top);
    say_call("logsumexp", tokpick_logsumexp(ws, row, &logsumexp));
    say_logprob(logsumexp);
    say_softmaxes(random, ws, row, temperature, top);

    size_t k = (size_t)ONE_OF(random, 0, 1, 2, 40, 40, 1000, MAX_VOCAB), count = 1;
    say_call("top_k", tokpick_top_k(ws, row, k, ids, floats, &count));
    say_bytes(ids, count * sizeof *ids);
    say_bytes(floats, count * sizeof *floats);
    double share = ONE_OF(random, 0, 1e-4, 0.05, 0.5, 0.9, 0.95, 0.999, 1);
    say_call("top_p", tokpick_top_p(ws, row, temperature, share, ids, &count));
    say_bytes(ids, count * sizeof *ids);
    say_call("min_p", tokpick_min_p(ws, row, temperature, share, ids, &count));
    say_bytes(ids, count * sizeof *ids);

    static uint32_t mask[MASK_WORDS];
    size_t words = row->length / 32 + rng_below(random, 2);
    tokpick_status status = tokpick_mask_allow(likely, MAX_LIST, mask, words);
    say_call("mask_allow", status);
    say_bytes(mask, status ? 0 : words * sizeof *mask);
}

void play_batch(rng *random, tokpick_workspace *ws) {
    int32_t likely[MAX_LIST], tokens[MAX_ROWS] = {0};
    tokpick_batch batch = TOKPICK_BATCH_INIT;
    batch.row_count = 1 + rng_below(random, MAX_ROWS);
    const invented_rows *rows = invent_step(random, 32000, batch.row_count, likely);
    batch.first_row = rows->rows;
    batch.logits_stride = rng_one_in(random, 8) ? 0 : rows->logits_stride;
    batch.mask_stride = rng_one_in(random, 3) ? 0 : rows->mask_stride;

    request asked[MAX_ROWS];
    tokpick_sampler *samplers[MAX_ROWS] = {0};
    uint64_t positions[MAX_ROWS];
    for (size_t r = 0; r < batch.row_count; r++) {
        invent_request(random, likely, &asked[r]);
        say_step_corrections(&asked[r].params, rows);
        positions[r] = rng_below(random, 1000);
        tokpick_sampler_create(&asked[r].params, rows->rows[0].length, 1, &samplers[r]);
        tokpick_sampler_accept(samplers[r], likely[r]);
        if (r > 0 && rng_one_in(random, 10))
            spoil_request(random, &asked[r]);
    }
    if (rng_one_in(random, 3)) {
        batch.samplers = samplers;
    } else {
        batch.params = &asked[0].params;
        batch.params_stride = rng_one_in(random, 2) ? 0 : sizeof asked[0];
        batch.positions = rng_one_in(random, 2) ? NULL : positions;
    }
    tokpick_status statuses[MAX_ROWS] = {0};
    size_t middle = rng_below(random, batch.row_count + 1);
    say_call("batch", tokpick_sample_batch(ws, &batch, middle, batch.row_count, tokens, statuses));
    say_ids(tokens, batch.row_count);
    say_call("batch", tokpick_sample_batch(ws, &batch, 0, middle, tokens, statuses));
    say_ids(tokens, batch.row_count);
    for (size_t r = 0; r < batch.row_count; r++) {
        say_call("row", statuses[r]);
        tokpick_sampler_destroy(samplers[r]);
    }
}

void play_refusals(rng *random, tokpick_workspace *ws) {
    int32_t likely[MAX_LIST], token;
    const invented_rows *rows = invent_step(random, 256, 1, likely);
    tokpick_row row = rows->rows[0];
    request asked;
    invent_request(random, likely, &asked);
    spoil_request(random, &asked);
    say_request(&asked.params);
    say_step_corrections(&asked.params, rows);
    say_call("params_check", tokpick_params_check(&asked.params, row.length));
    say_call("sample", tokpick_sample(ws, &row, &asked.params, 0, &token));
    say_distribution(random, ws, &row, NULL, &asked.params);
    tokpick_sampler *sampler;
    say_call("sampler_create", tokpick_sampler_create(&asked.params, row.length, 8, &sampler));
    tokpick_sampler_destroy(sampler);

    size_t vocab = (size_t)ONE_OF(random, 0, 1, 100, 256, TOKPICK_MAX_VOCAB + 1);
    tokpick_workspace *own;
    say_call("workspace_create", tokpick_workspace_create(vocab, TOKPICK_ISA_AUTO, &own));
    say_integer(tokpick_workspace_size(vocab) > 0);
    say_call("argmax", tokpick_argmax(own, &row, &token));
    tokpick_workspace_destroy(own);

    tokpick_row bad[] = {row, row, row, row};
    bad[0].length = 0, bad[1].logits = NULL, bad[2].dtype = (tokpick_dtype)99, bad[3].size = 0;
    say_call("argmax", tokpick_argmax(ws, &bad[rng_below(random, COUNT(bad))], &token));
    say_integer(token);
    say_call("argmax", tokpick_argmax(ws, &row, NULL));
}
