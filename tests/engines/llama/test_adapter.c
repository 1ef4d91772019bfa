/* The adapter as a llama_sampler, and the direct call, on a real context. */
#include "corpus.h"
#include "shorthand.h"

static tokpick_params usual_params(void) {
    tokpick_params params = tokpick_llama_default_params();
    params.temperature = 1.5;
    params.repetition_penalty = 1.3;
    params.seed = 7;
    return params;
}

static struct llama_sampler *sampler_with(tokpick_params params, size_t max_history) {
    struct llama_sampler *sampler;
    assert_ok(tokpick_llama_create(&params, text.words, max_history, &sampler));
    return sampler;
}

static struct llama_sampler *make_sampler(size_t max_history) {
    return sampler_with(usual_params(), max_history);
}

/* The context's row after the first ten tokens. Most tests sample it again and again. */
static tokpick_row fresh_row(void) {
    restart(text.context);
    return tokpick_row_f32(llama_get_logits_ith(text.context, -1), text.vocab);
}

static llama_token next_token(struct llama_sampler *sampler) {
    return tokpick_llama_sample(sampler, text.context, -1);
}

/* A top-k before it sorts and cuts the array, and keeps all that the adapter would. */
TEST(chain_clone_and_direct_call_agree) {
    scoped_llama *direct = make_sampler(MOST_TOKENS);
    scoped_llama *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, llama_sampler_init_top_k(200));
    llama_sampler_chain_add(chain, make_sampler(MOST_TOKENS));
    llama_token first_run[16];
    for (int run = 0; run < 2; run++) {
        fresh_row();
        prime(direct);
        prime(chain);
        for (size_t step = 0; step < COUNT(first_run); step++) {
            scoped_llama *original = chain;
            chain = llama_sampler_clone(original);
            llama_token token = next_token(direct);
            assert_int_equal(llama_sampler_sample(chain, text.context, -1), token);
            assert_true(run == 0 || token == first_run[step]);
            advance(text.context, first_run[step] = token);
        }
        assert_int_equal(tokpick_sampler_position(tokpick_llama_sequence(direct)),
                         COUNT(first_run));
    }
    assert_null(tokpick_llama_error(direct));
    assert_null(tokpick_llama_sequence(chain));
}

TEST(kept_candidates_are_written_back) {
    tokpick_row row = fresh_row();
    float *probs = scratch(text.vocab, sizeof *probs);
    const int64_t sizes[] = {1, 20, 64, 65, 3000};
    for (size_t s = 0; s < COUNT(sizes); s++) {
        tokpick_params params = usual_params();
        params.top_k = sizes[s];
        params.top_p = 1;
        params.min_p = 0;
        scoped_llama *sampler = sampler_with(params, 64);
        prime(sampler);
        assert_ok(tokpick_sampler_filter(tokpick_llama_sequence(sampler), ws, &row, probs));
        llama_token token = sampler_draw(tokpick_llama_sequence(sampler), ws, &row);

        llama_token_data_array kept = candidates_of(&row);
        llama_sampler_apply(sampler, &kept);
        assert_int_equal(kept.size, sizes[s]);
        assert_int_equal(kept.data[kept.selected].id, token);
        for (size_t i = 0; i < kept.size; i++) {
            assert_near(kept.data[i].p / probs[kept.data[i].id], 1, 1e-4);
            assert_true(kept.data[i].logit == ((const float *)row.logits)[kept.data[i].id]);
            assert_true(!kept.sorted || i == 0 || kept.data[i].logit <= kept.data[i - 1].logit);
        }
    }
}

static uint64_t hash_of_answer(struct llama_sampler *sampler) {
    uint64_t hash = 0;
    for (int step = 0; step < 40; step++)
        hash = hash * 1000003 + (uint64_t)next_token(sampler);
    return hash;
}

TEST(the_default_seed_is_fresh) {
    fresh_row();
    tokpick_params params = usual_params();
    params.seed = LLAMA_DEFAULT_SEED;
    scoped_llama *first = sampler_with(params, 64), *second = sampler_with(params, 64);
    scoped_llama *clone = llama_sampler_clone(first);
    uint64_t hash = hash_of_answer(first);
    assert_true(hash_of_answer(clone) == hash);
    assert_true(hash_of_answer(second) != hash);
    llama_sampler_reset(first);
    assert_true(hash_of_answer(first) != hash);

    /* Through the sequence, a seed of the host's own is kept, and the default is fresh again. */
    for (int is_default = 0; is_default < 2; is_default++) {
        params.seed = is_default ? LLAMA_DEFAULT_SEED : 7;
        assert_ok(tokpick_sampler_set_params(tokpick_llama_sequence(first), &params));
        llama_sampler_reset(first);
        hash = hash_of_answer(first);
        llama_sampler_reset(first);
        assert_int_equal(hash_of_answer(first) != hash, is_default);
    }
}

TEST(a_sequence_outlives_its_history) {
    fresh_row();
    tokpick_params params = usual_params();
    params.penalty_window = params.dry_window = 16;
    params.dry_multiplier = 0.8;
    scoped_llama *small = sampler_with(params, 16), *large = sampler_with(params, 1000);
    params.dry_window = 0;
    params.penalty_window = 64;
    scoped_llama *unbounded = sampler_with(params, 16);
    for (int step = 0; step < 500; step++) {
        assert_int_equal(next_token(small), next_token(large));
        next_token(unbounded);
    }
    assert_null(tokpick_llama_error(small));
    assert_null(tokpick_llama_error(unbounded));
    assert_int_equal(tokpick_sampler_position(tokpick_llama_sequence(unbounded)), 500);
}

TEST(the_sequence_mixes_with_llamas_calls) {
    tokpick_row row = fresh_row();
    scoped_llama *mixed = make_sampler(64), *plain = make_sampler(64);
    tokpick_sampler *sequence = tokpick_llama_sequence(mixed);
    for (int run = 0; run < 2; run++) {
        prime(plain);
        tokpick_sampler_reset(sequence);
        for (size_t i = 0; i < PROMPT_LENGTH; i++)
            llama_sampler_accept(mixed, text.tokens[i]);
        assert_int_equal(tokpick_sampler_position(sequence), 0);
        for (uint64_t step = 1; step <= 12; step++) {
            int32_t token = sampler_draw(sequence, ws, &row);
            llama_sampler_accept(mixed, token);
            assert_int_equal(token, next_token(plain));
            assert_int_equal(tokpick_sampler_position(sequence), step);
        }
    }
    tokpick_sampler_new_turn(sequence);
    llama_sampler_accept(mixed, text.tokens[0]);
    assert_int_equal(tokpick_sampler_position(sequence), 0);
}

static struct llama_sampler *grammar_of(const char *rules) {
    struct llama_sampler *grammar = llama_sampler_init_grammar(text.words, rules, "root");
    assert_non_null(grammar);
    return grammar;
}

/* The reference applies the mask and the grammar to the whole array, and then the adapter. */
TEST(the_direct_step_takes_a_mask_and_a_grammar) {
    tokpick_row row = fresh_row();
    const char *rules = "root ::= \" \" [a-z ]{12} [0-9] \" \" (\"yes\" | \"no\") \".\"";
    scoped_llama *direct = make_sampler(64), *direct_grammar = grammar_of(rules);
    scoped_llama *whole = make_sampler(64), *whole_grammar = grammar_of(rules);
    size_t words = (text.vocab + 31) / 32;
    uint32_t *mask = scratch(words, sizeof *mask);
    memset(mask, 0xff, words * sizeof *mask);
    memset(mask + 10, 0x55, 900 * sizeof *mask); /* spares single bytes and the end token */

    llama_token token, top_ids[3];
    float logprob, top_logprobs[3];
    tokpick_outputs outputs = SIZED(tokpick_outputs, .tokens = &token, .logprobs = &logprob,
                                    .top_n = 3, .top_ids = top_ids, .top_logprobs = top_logprobs);
    float raw;
    assert_ok(tokpick_llama_step(direct, text.context, -1, NULL, 0, direct_grammar, &outputs));
    size_t count;
    assert_ok(tokpick_logprobs(ws, &row, NULL, token, &raw, 0, NULL, NULL, &count));
    assert_near(logprob, raw, 1e-4);
    assert_int_equal(tokpick_sampler_position(tokpick_llama_sequence(direct)), 0);

    outputs.scores = TOKPICK_PROCESSED_LOGPROBS;
    outputs.accept = 1;
    do {
        assert_ok(
            tokpick_llama_step(direct, text.context, -1, mask, words, direct_grammar, &outputs));
        llama_token_data_array kept = candidates_of(&row);
        for (size_t id = 0; id < text.vocab; id++)
            if (!(mask[id / 32] >> id % 32 & 1))
                kept.data[id].logit = -INFINITY;
        llama_sampler_apply(whole_grammar, &kept);
        llama_sampler_apply(whole, &kept);
        assert_int_equal(token, kept.data[kept.selected].id);
        assert_near(expf(logprob), kept.data[kept.selected].p, 1e-4);
        for (size_t i = 0; i < 3; i++)
            assert_int_equal(top_ids[i], i < kept.size ? kept.data[i].id : -1);
        llama_sampler_accept(whole_grammar, token);
        llama_sampler_accept(whole, token);
    } while (!llama_vocab_is_eog(text.words, token));
    assert_true(tokpick_sampler_position(tokpick_llama_sequence(direct)) > 4);

    const char *cause = NULL;
    outputs.causes = &cause;
    memset(mask, 0, words * sizeof *mask);
    assert_int_equal(tokpick_llama_step(direct, text.context, -1, mask, words, NULL, &outputs),
                     TOKPICK_NO_CANDIDATE);
    assert_true(cause && token == -1 && !tokpick_llama_error(direct));
    assert_int_equal(tokpick_llama_step(whole_grammar, text.context, -1, NULL, 0, NULL, &outputs),
                     TOKPICK_BAD_ARGUMENT);
    assert_non_null(strstr(cause, "tokpick's samplers"));
}

TEST(a_failure_ends_the_sequence) {
    scoped_llama *sampler = make_sampler(4);
    llama_token end = llama_vocab_eos(text.words);
    llama_token_data data[] = {{50, 1, 0}, {60, NAN, 0}, {end, -9, 0}};
    llama_token_data_array candidates = {data, 3, -1, false};
    llama_sampler_apply(sampler, &candidates);
    assert_int_equal(data[candidates.selected].id, end);
    assert_string_equal(tokpick_llama_error(sampler), "a logit is NaN");
    fresh_row();
    assert_int_equal(next_token(sampler), end);

    llama_sampler_reset(sampler);
    data[0] = (llama_token_data){50, -INFINITY, 0};
    data[1].logit = 0;
    candidates.size = 2;
    llama_sampler_apply(sampler, &candidates);
    assert_true(data[candidates.selected].id == 60 && !tokpick_llama_error(sampler));
}

/* The grammar would abort the process on an early end token, even one that top-k had cut. */
TEST(a_failure_lets_the_grammar_finish) {
    for (int32_t top_k = 0; top_k <= 5; top_k += 5) {
        scoped_llama *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
        struct llama_sampler *sampler = make_sampler(64); /* the chain owns it */
        llama_sampler_chain_add(chain, grammar_of("root ::= [0-9]{6}"));
        llama_sampler_chain_add(chain, llama_sampler_init_top_k(top_k));
        llama_sampler_chain_add(chain, sampler);
        llama_token_data broken = {50, NAN, 0};
        llama_sampler_apply(sampler, &(llama_token_data_array){&broken, 1, -1, false});
        assert_non_null(tokpick_llama_error(sampler));

        fresh_row();
        int32_t digits = 0;
        char piece[64];
        for (llama_token token; !llama_vocab_is_eog(text.words, token = next_token(chain));)
            digits += llama_token_to_piece(text.words, token, piece, sizeof piece, 0, false);
        assert_int_equal(digits, 6);
    }
}
