/* The adapter's head, on a second context of the model, beside the first one's full projection. */
#include <stdlib.h>

#include "corpus.h"
#include "shorthand.h"

enum { MOST_STEPS = 900 };

static tokpick_llama_head *head;
static struct llama_context *ours;

static uint64_t steps(tokpick_head_verdict verdict) {
    return tokpick_llama_head_stats(head).steps[verdict];
}

static void advance_both(llama_token token) {
    advance(text.context, token);
    advance(ours, token);
}

static void assert_same_logits(const float *logits) {
    assert_memory_equal(logits, llama_get_logits_ith(text.context, -1), text.vocab * sizeof(float));
}

TEST(a_head_gives_the_full_projections_tokens_and_logits) {
    struct llama_context_params options = corpus_context_params();
    assert_ok(tokpick_llama_head_create(getenv("TOKPICK_GGUF"), &options, &head));
    ours = llama_init_from_model(text.model, options);

    tokpick_params params = tokpick_llama_default_params();
    params.seed = 7;
    scoped_llama *plain = NULL;
    assert_ok(tokpick_llama_create(&params, text.words, MOST_STEPS, &plain));
    scoped_llama *quick = llama_sampler_clone(plain);
    assert_true(tokpick_llama_use_head(quick, head));
    restart(text.context);
    restart(ours);

    /* The policy gives the head its first two steps. The second is left unread. */
    for (uint64_t served = 0, step = 0; served == 0; step++) {
        assert_true(step < MOST_STEPS);
        llama_token token = tokpick_llama_sample(plain, text.context, -1);
        assert_int_equal(tokpick_llama_sample(quick, ours, -1), token);
        advance_both(token);
        served = steps(TOKPICK_HEAD_SERVES);
    }
    assert_true(steps(TOKPICK_HEAD_UNBUILT) > 0);
    assert_null(tokpick_llama_head_obstacle(head));
    assert_true(isnan(llama_get_logits_ith(ours, -1)[0]));
    assert_same_logits(tokpick_llama_head_logits(head, ours, -1));

    advance_both(0);
    assert_true(steps(TOKPICK_HEAD_NEEDS_ALL) > 0);
    assert_same_logits(llama_get_logits_ith(ours, -1));

    tokpick_llama_sample(quick, ours, -1);
    tokpick_llama_head_pause(head, true);
    advance_both(0);
    assert_same_logits(llama_get_logits_ith(ours, -1));

    llama_free(ours);
    tokpick_llama_head_destroy(head);
}

TEST(a_callback_that_is_taken_is_left_alone) {
    struct llama_context_params options = llama_context_default_params();
    tokpick_llama_head *first, *second;
    assert_ok(tokpick_llama_head_create("", &options, &first));
    assert_int_equal(tokpick_llama_head_create("", &options, &second), TOKPICK_BAD_ARGUMENT);
    assert_null(second);
    assert_ptr_equal(options.cb_eval_user_data, first);
    tokpick_llama_head_destroy(first);
}
