/* Beam search against a plain one, which sorts every continuation of every beam. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "shapes.h"

enum { VOCAB = 12, WIDEST = 5, LONGEST = 7 };

/* With ids this far apart every token is a block's maximum, so the bound that skips beams is tight.
 */
enum { SPREAD = 128 };

typedef struct sequence {
    int32_t tokens[LONGEST];
    size_t length;
    double value; /* the sum while it lives, then the score */
} sequence;

/* An invented model: the logits are a function of the tokens so far, and some are banned. */
static void predict(uint64_t seed, const sequence *so_far, float *logits) {
    rng random = {seed};
    for (size_t i = 0; i < so_far->length; i++)
        random.state = rng_next(&random) + (uint64_t)so_far->tokens[i];
    shape_fill(SHAPE_FLAT, &random, logits, VOCAB);
    for (size_t id = 0; id < VOCAB - 1; id++)
        logits[id] = rng_below(&random, 10) < seed % 10 ? -INFINITY : logits[id];
}

static int by_value(const void *left, const void *right) {
    const sequence *a = left, *b = right;
    return (a->value < b->value) - (a->value > b->value);
}

static size_t extend_all(uint64_t seed, const sequence *live, size_t live_count, sequence *next) {
    size_t count = 0;
    for (const sequence *beam = live; beam < live + live_count; beam++) {
        float logits[VOCAB];
        double total = 0;
        predict(seed, beam, logits);
        for (size_t id = 0; id < VOCAB; id++)
            total += exp((double)logits[id]);
        for (int32_t id = 0; id < VOCAB; id++) {
            next[count] = *beam;
            next[count].tokens[next[count].length++] = id;
            next[count].value += logits[id] - log(total);
            count += logits[id] > -INFINITY;
        }
    }
    qsort(next, count, sizeof *next, by_value);
    return count;
}

/* The end tokens are the lowest ids. */
static size_t plain_search(uint64_t seed, const tokpick_beam_params *p, sequence *pool) {
    sequence live[WIDEST] = {{{0}, 0, 0}}, next[WIDEST * VOCAB + 1];
    size_t live_count = 1, pooled = 0;
    for (size_t length = 1; live_count > 0; length++) {
        size_t count = extend_all(seed, live, live_count, next);
        live_count = 0;
        for (size_t i = 0; i < count; i++) {
            bool ends =
                length == p->max_tokens || (size_t)next[i].tokens[length - 1] < p->end_token_count;
            if (ends && i < p->width) {
                pool[pooled] = next[i];
                pool[pooled++].value /= pow((double)length, p->length_penalty);
            } else if (!ends && live_count < p->width) {
                live[live_count++] = next[i];
            }
        }
        qsort(pool, pooled, sizeof *pool, by_value);
        pooled = pooled < p->width ? pooled : p->width;
        bool at_most = p->early_stopping == TOKPICK_EARLY_STOPPING_NEVER && p->length_penalty > 0;
        double hope =
            live[0].value / pow((double)(at_most ? p->max_tokens : length), p->length_penalty);
        if (pooled == p->width &&
            (p->early_stopping == TOKPICK_EARLY_STOPPING_ALWAYS || hope <= pool[pooled - 1].value))
            break;
    }
    return pooled;
}

/* As a host does it: its own copy of each beam follows the parents. */
static void run_search(uint64_t seed, int32_t spread, tokpick_beams *beams, tokpick_workspace *ws) {
    sequence live[WIDEST] = {{{0}, 0, 0}}, before[WIDEST];
    for (size_t count = 1; count > 0;) {
        float dense[VOCAB], logits[WIDEST][VOCAB * SPREAD];
        int32_t length = VOCAB * spread;
        tokpick_row rows[WIDEST];
        int32_t parents[WIDEST], tokens[WIDEST];
        for (size_t b = 0; b < count; b++) {
            predict(seed, &live[b], dense);
            for (int32_t id = 0; id < length; id++)
                logits[b][id] = id % spread ? -INFINITY : dense[id / spread];
            rows[b] = tokpick_row_f32(logits[b], (size_t)length);
        }
        assert_ok(
            tokpick_beams_step(beams, ws, rows, sizeof *rows, count, parents, tokens, &count));
        memcpy(before, live, sizeof live);
        for (size_t b = 0; b < count; b++) {
            live[b] = before[parents[b]];
            live[b].tokens[live[b].length++] = tokens[b] / spread;
        }
    }
}

static void results_are_those_of_a_plain_search(tokpick_workspace *ws) {
    for (uint64_t seed = 0; seed < scaled(1500); seed++) {
        rng random = {seed};
        const int32_t spread = rng_below(&random, 2) ? SPREAD : 1;
        const int32_t ends[] = {0, spread, 2 * spread, 3 * spread};
        tokpick_beam_params params = TOKPICK_BEAM_PARAMS_INIT;
        params.early_stopping = (tokpick_early_stopping)rng_below(&random, 3);
        params.width = 1 + rng_below(&random, WIDEST);
        params.max_tokens = 1 + rng_below(&random, LONGEST);
        params.length_penalty = (double)rng_below(&random, 5) / 2 - 0.5;
        params.end_tokens = ends;
        params.end_token_count = rng_below(&random, 5);
        sequence expected[2 * WIDEST], got;
        size_t count = plain_search(seed, &params, expected);

        tokpick_beams *beams;
        assert_ok(tokpick_beams_create(&params, &beams));
        run_search(seed + 1, spread, beams, ws);
        tokpick_beams_reset(beams);
        run_search(seed, spread, beams, ws);
        assert_int_equal(tokpick_beams_finished(beams), count);
        for (size_t rank = 0; rank < count; rank++) {
            assert_ok(tokpick_beams_result(beams, rank, got.tokens, &got.length, &got.value));
            assert_int_equal(got.length, expected[rank].length);
            for (size_t i = 0; i < got.length; i++)
                assert_int_equal(got.tokens[i], expected[rank].tokens[i] * spread);
            assert_near(got.value, expected[rank].value, 1e-4);
        }
        assert_bad(tokpick_beams_result(beams, count, NULL, &got.length, NULL), "rank");
        tokpick_beams_destroy(beams);
    }
}

static void end_tokens_crowd_out_no_live_beam(tokpick_workspace *ws) {
    const float logits[] = {5, 5, 5, 5, 1, 0}, with_nan[] = {NAN}, banned[] = {-INFINITY};
    const int32_t ends[] = {0, 1, 2, 3};
    tokpick_beam_params params = {sizeof params, TOKPICK_EARLY_STOPPING_NEVER, 2, 20, 1, ends, 4};
    tokpick_row rows[] = {tokpick_row_f32(logits, 6), tokpick_row_f32(with_nan, 1),
                          tokpick_row_f32(banned, 1)};
    tokpick_beams *beams;
    int32_t parents[2], tokens[2];
    size_t live;
    assert_ok(tokpick_beams_create(&params, &beams));
    assert_bad(tokpick_beams_step(beams, ws, rows, sizeof *rows, 2, parents, tokens, &live),
               "row_count");
    assert_status(tokpick_beams_step(beams, ws, rows + 1, 0, 1, parents, tokens, &live),
                  TOKPICK_NAN_LOGIT);
    assert_status(tokpick_beams_step(beams, ws, rows + 2, 0, 1, parents, tokens, &live),
                  TOKPICK_NO_CANDIDATE);
    assert_ok(tokpick_beams_step(beams, ws, rows, 0, 1, parents, tokens, &live));
    assert_true(live == 2 && tokens[0] == 4 && tokens[1] == 5 && parents[0] == 0 &&
                parents[1] == 0);
    tokpick_beams_destroy(beams);

    params.width = TOKPICK_MAX_BEAMS + 1;
    assert_too_large(tokpick_beams_create(&params, &beams), "width");
    params.width = 2;
    params.max_tokens = SIZE_MAX;
    assert_too_large(tokpick_beams_create(&params, &beams), "max_tokens");
}

int main(int argc, char **argv) {
    const isa_test tests[] = {ISA_TEST(results_are_those_of_a_plain_search),
                              ISA_TEST(end_tokens_crowd_out_no_live_beam)};
    return run_on_every_isa(tests, COUNT(tests), argc, argv);
}
