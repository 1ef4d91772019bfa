/* The adapter as a llama_sampler, and the direct call, on a real context. */
#include <math.h>

#include "corpus.h"
#include "harness.h"

static corpus text;

static struct llama_sampler *make_sampler(size_t max_history) {
    tokpick_params params = tokpick_llama_default_params();
    params.temperature = 1.5;
    params.repetition_penalty = 1.3;
    params.seed = 7;
    struct llama_sampler *sampler;
    assert_ok(tokpick_llama_create(&params, text.llm.vocab, max_history, &sampler));
    return sampler;
}

/* A top-k before it sorts and cuts the array, and keeps all that the adapter would. */
static void chain_clone_and_direct_call_agree(tokpick_workspace *ws) {
    (void)ws;
    struct llama_sampler *direct = make_sampler(MODEL_MAX_CONTEXT);
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, llama_sampler_init_top_k(200));
    llama_sampler_chain_add(chain, make_sampler(MODEL_MAX_CONTEXT));
    llama_token first_run[16];
    text.llm.prompt_length = 10;
    for (int run = 0; run < 2; run++) {
        assert_true(model_restart(&text.llm));
        model_prime(&text.llm, direct);
        model_prime(&text.llm, chain);
        for (size_t step = 0; step < COUNT(first_run); step++) {
            struct llama_sampler *clone = llama_sampler_clone(chain);
            llama_sampler_free(chain);
            llama_token token = tokpick_llama_sample(direct, text.llm.context, -1);
            assert_int_equal(llama_sampler_sample(chain = clone, text.llm.context, -1), token);
            assert_true(run == 0 || token == first_run[step]);
            assert_true(model_advance(&text.llm, first_run[step] = token));
        }
        assert_int_equal(tokpick_sampler_position(tokpick_llama_sequence(direct)),
                         COUNT(first_run));
    }
    assert_null(tokpick_llama_error(direct));
    assert_null(tokpick_llama_sequence(chain));
    llama_sampler_free(direct);
    llama_sampler_free(chain);
}

static void a_failure_ends_the_sequence(tokpick_workspace *ws) {
    (void)ws;
    struct llama_sampler *sampler = make_sampler(4);
    llama_token_data data[] = {{50, 1, 0}, {60, NAN, 0}};
    llama_token_data_array candidates = {data, 2, -1, false};
    llama_sampler_apply(sampler, &candidates);
    assert_int_equal(data[candidates.selected].id, llama_vocab_eos(text.llm.vocab));
    assert_string_equal(tokpick_llama_error(sampler), "a logit is NaN");

    llama_sampler_reset(sampler);
    data[0] = (llama_token_data){50, -INFINITY, 0};
    data[1].logit = 0;
    llama_sampler_apply(sampler, &candidates);
    assert_true(candidates.selected == 1 && !tokpick_llama_error(sampler));
    llama_sampler_free(sampler);
}

int main(int argc, char **argv) {
    corpus_open(&text);
    const isa_test tests[] = {ISA_TEST(chain_clone_and_direct_call_agree),
                              ISA_TEST(a_failure_ends_the_sequence)};
    int status = run_on_every_isa(tests, COUNT(tests), argc, argv);
    corpus_close(&text);
    return status;
}
