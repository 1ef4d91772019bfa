/* Beam search against a plain one, which sorts every continuation of every beam. */
#include "beam_reference.h"
#include "mask_grammar.h"
#include "shorthand.h"

/* Ids this far apart are each a block's maximum, so the bound that skips beams is tight. */
enum { SPREAD = 128, WORDS = VOCAB * SPREAD / 32 };

/* How the invented model's rows reach the library. */
typedef struct host {
    uint64_t seed;
    int32_t spread;
    bool asks_grammar;     /* in place of a mask */
    size_t restoring_step; /* after which the search is saved and restored */
} host;

typedef struct host_row {
    float logits[VOCAB * SPREAD];
    mask_grammar grammar;
} host_row;

static tokpick_row row_for(const host *h, const sequence *beam, host_row *own) {
    float dense[VOCAB];
    uint32_t allowed = predict(h->seed, beam, dense);
    uint32_t *mask = memset(own->grammar.legal, 0, sizeof(uint32_t[WORDS]));
    for (int32_t id = 0; id < VOCAB * h->spread; id++) {
        own->logits[id] = id % h->spread ? -INFINITY : dense[id / h->spread];
        mask[id / 32] |= (allowed >> id / h->spread & 1) << id % 32;
    }
    tokpick_row row = tokpick_row_f32(own->logits, VOCAB * (size_t)h->spread);
    if (allowed == ~0u)
        return row;
    return h->asks_grammar ? with_grammar(row, &own->grammar) : with_mask(row, mask, WORDS);
}

static void save_and_restore_beams(tokpick_beams **beams) {
    char bytes[1024];
    size_t length;
    assert_ok(tokpick_beams_save(*beams, bytes, sizeof bytes, &length));
    tokpick_beams_destroy(*beams);
    assert_ok(tokpick_beams_restore(bytes, length, beams));
}

/* As a host does it: its own copy of each beam follows the parents. */
static void run_search(const host *h, tokpick_beams **beams, tokpick_workspace *ws) {
    static host_row own[WIDEST];
    sequence live[WIDEST] = {{{0}, 0, 0}}, before[WIDEST];
    for (size_t count = 1, step = 0; count > 0; step++) {
        tokpick_row rows[WIDEST];
        int32_t parents[WIDEST], tokens[WIDEST];
        for (size_t b = 0; b < count; b++)
            rows[b] = row_for(h, &live[b], &own[b]);
        tokpick_status status =
            tokpick_beams_step(*beams, ws, rows, sizeof *rows, count, parents, tokens, &count);
        assert_true(status == TOKPICK_OK || status == TOKPICK_NO_CANDIDATE);
        if (step == h->restoring_step)
            save_and_restore_beams(beams);
        memcpy(before, live, sizeof live);
        for (size_t b = 0; b < count; b++) {
            live[b] = before[parents[b]];
            live[b].tokens[live[b].length++] = tokens[b] / h->spread;
        }
    }
}

typedef struct token_lists {
    int32_t ends[4], prompt[LONGEST_PROMPT], bad_words[9];
} token_lists;

static tokpick_beam_params invent_params(rng random, bool edits, int32_t spread, token_lists *ids) {
    static const double penalties[] = {1, 1, 0.5, 1.3, 4};
    tokpick_beam_params params =
        BEAM_PARAMS(.early_stopping = (tokpick_early_stopping)rng_below(&random, 3));
    params.renormalize = (tokpick_renormalize)rng_below(&random, 3);
    params.width = 1 + rng_below(&random, WIDEST);
    params.max_tokens = 1 + rng_below(&random, LONGEST);
    params.length_penalty = (double)rng_below(&random, 5) / 2 - 0.5;
    params.end_tokens = ids->ends;
    params.end_token_count = rng_below(&random, 5);
    for (int32_t i = 0; i < 4; i++) {
        ids->ends[i] = i * spread;
        ids->prompt[i] = spread * (int32_t)rng_below(&random, VOCAB + 1); /* perhaps past the row */
    }
    for (size_t i = 0; i < COUNT(ids->bad_words); i++)
        ids->bad_words[i] = spread * (int32_t)rng_below(&random, VOCAB + 1);
    ids->bad_words[2] = ids->bad_words[4] = ids->bad_words[8] = -1;
    if (!edits)
        return params;
    params.prompt = ids->prompt;
    params.prompt_length = rng_below(&random, LONGEST_PROMPT + 1);
    params.min_tokens = (int64_t)rng_below(&random, params.end_token_count ? 5 : 1);
    params.no_repeat_ngram = (int64_t)rng_below(&random, 4);
    params.repetition_penalty = penalties[rng_below(&random, COUNT(penalties))];
    params.bad_words = ids->bad_words;
    params.bad_words_length = (const size_t[]){0, 3, 5, 9}[rng_below(&random, 4)];
    return params;
}

static void compare_with_a_plain_search(tokpick_workspace *ws, bool edits, bool asks_grammar) {
    for (uint64_t seed = 0; seed < scaled(1500); seed++) {
        rng random = {seed};
        host h = {seed + 1, rng_below(&random, 2) ? SPREAD : 1, asks_grammar,
                  rng_below(&random, LONGEST)};
        token_lists ids;
        tokpick_beam_params params = invent_params(random, edits, 1, &ids);
        sequence expected[2 * WIDEST], got;
        size_t count = plain_search(seed, &params, expected);

        params = invent_params(random, edits, h.spread, &ids);
        params.bad_words_length -=
            seed % 2 && params.bad_words_length; /* the last -1 is optional */
        scoped_beams *beams = create_beams(&params);
        memset(&ids, 0, sizeof ids);
        run_search(&h, &beams, ws);
        tokpick_beams_reset(beams);
        h.seed = seed;
        run_search(&h, &beams, ws);
        assert_int_equal(tokpick_beams_finished(beams), count);
        for (size_t rank = 0; rank < count; rank++) {
            assert_ok(tokpick_beams_result(beams, rank, got.tokens, &got.length, &got.value));
            assert_int_equal(got.length, expected[rank].length);
            for (size_t i = 0; i < got.length; i++)
                assert_int_equal(got.tokens[i], expected[rank].tokens[i] * h.spread);
            assert_near(got.value, expected[rank].value, 1e-4);
        }
        assert_bad(tokpick_beams_result(beams, count, NULL, &got.length, NULL), "rank");
        assert_string_equal(tokpick_last_error_of(beams), tokpick_last_error());
    }
}

ISA_TEST(results_are_those_of_a_plain_search) { compare_with_a_plain_search(ws, false, false); }

ISA_TEST(edits_are_those_of_a_plain_search) { compare_with_a_plain_search(ws, true, false); }

ISA_TEST(a_grammar_acts_as_its_mask) {
    compare_with_a_plain_search(ws, false, true);
    compare_with_a_plain_search(ws, true, true);
}
