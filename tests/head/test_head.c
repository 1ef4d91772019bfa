/* A head's row gives what its full row of logits gives, and computes few of them. */
#include "made_head.h"
#include "mask_grammar.h"
#include "scenario.h"

enum { VOCAB = 3001, WIDTH = 100, WORDS = VOCAB / 32 + 1 };

/* `row`, with the logits of `source`, for a new call. */
static tokpick_row with_logits(tokpick_row row, tokpick_row source) {
    row.dtype = source.dtype;
    row.logits = source.logits;
    return row.grammar ? with_grammar(row, row.grammar_context) : row;
}

typedef struct reported {
    tokpick_status status;
    int32_t token, rank, top_ids[3];
    float score, top_scores[3];
} reported;

/* Accepts the token. A `scores` of -1 asks for nothing else. */
static reported step_with(tokpick_sampler *sampler, tokpick_workspace *ws, tokpick_row row,
                          int scores) {
    reported got = {0};
    tokpick_outputs outputs = SIZED(tokpick_outputs, .tokens = &got.token);
    if (scores >= 0)
        outputs = SIZED(tokpick_outputs, .scores = scores, .tokens = &got.token, .ranks = &got.rank,
                        .logprobs = &got.score, .top_n = 3, .top_ids = got.top_ids,
                        .top_logprobs = got.top_scores);
    got.status = tokpick_sampler_step(sampler, ws, &row, &outputs);
    tokpick_sampler_accept(sampler, got.token);
    return got;
}

/* Returns whether the first step left most logits uncomputed. */
static bool check_scenario(tokpick_workspace *ws, const scenario *step, tokpick_head *head,
                           const float *hidden, rng *random) {
    static float probs[2][VOCAB];
    scoped_sampler *plain = scenario_sampler(step), *lazy = scenario_sampler(step);
    bool was_lazy = false;
    for (int round = 0; round < 3; round++) {
        int scores = round < 2 ? -1 : (int)rng_below(random, 4);
        tokpick_row row = round == 1 && rng_one_in(random, 2) /* it goes on from the last call */
                              ? tokpick_row_of(TOKPICK_FROM_HEAD, head, VOCAB)
                              : head_row(head, hidden);
        reported expected = step_with(plain, ws, with_logits(step->row, step->row), scores);
        reported got = step_with(lazy, ws, with_logits(step->row, row), scores);
        assert_memory_equal(&got, &expected, sizeof got);
        was_lazy |= round == 0 && tokpick_head_stats_of(head).computed < VOCAB / 2;
    }
    tokpick_row row = with_logits(step->row, step->row);
    tokpick_status status = tokpick_filter(ws, &row, &step->params, probs[0]);
    row = with_logits(step->row, head_row(head, hidden));
    assert_status(tokpick_filter(ws, &row, &step->params, probs[1]), status);
    if (status == TOKPICK_OK)
        assert_memory_equal(probs[0], probs[1], row.length * sizeof(float));
    return was_lazy;
}

ISA_TEST(every_setting_gives_the_full_rows_result) {
    rng random = {91};
    mask_grammar grammar = {0};
    uint32_t mask[WORDS];
    float bias[VOCAB];
    size_t rounds = scaled(tokpick_workspace_isa(ws) == TOKPICK_ISA_SCALAR ? 40 : 250), lazy = 0;
    for (head_kind kind = 0; kind < HEAD_KIND_COUNT; kind++) {
        made_head made = make_head(kind, VOCAB, WIDTH, &random);
        for (size_t id = 0; id < VOCAB; id++)
            bias[id] = id % 97 ? (float)rng_normal(&random, 0, 1) : id % 2 ? -INFINITY : -1e9f;
        made.params.bias = kind % 2 ? bias : NULL;
        made.params.soft_cap = kind == HEAD_OFFSET ? 200 : 0;
        scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
        for (size_t round = 0; round < rounds; round++) {
            made_state(&made, &random, rng_uniform(&random, 3, 12), made.hidden);
            tokpick_row row = full_row(whole, made.hidden);
            row.length -= rng_one_in(&random, 4) * rng_below(&random, 200);
            scenario step = scenario_of(row, row.logits);
            scenario_add_filters(&step, &random);
            if (rng_one_in(&random, 2))
                scenario_add_edits(&step, &random);
            if (rng_one_in(&random, 5)) {
                step.row = with_mask(step.row, mask, WORDS - rng_below(&random, 9));
                scenario_fill_mask(&random, mask, step.row.mask_words);
            }
            if (rng_one_in(&random, 4)) {
                step.row = with_grammar(step.row, &grammar);
                scenario_fill_mask(&random, grammar.legal, WORDS);
            }
            lazy += check_scenario(ws, &step, head, made.hidden, &random);
        }
        assert_false(tokpick_head_stats_of(head).stale);
    }
    assert_true(lazy > rounds * HEAD_KIND_COUNT / 3);
}

TEST(the_usual_recipes_compute_few_logits) {
    rng random = {92};
    made_head made = make_head(HEAD_OFFSET, 8000, 512, &random);
    scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
    assert_true(tokpick_head_stats_of(head).sketch_bytes < 8000 * 512 * 3 / 8);
    size_t computed[COUNT(recipes)] = {0}, rounds = 20 + scaled(180);
    for (size_t position = 0; position < rounds; position++) {
        tokpick_row full = full_row(whole, made_state(&made, &random, 9, made.hidden));
        for (size_t i = 0; i < COUNT(recipes); i++) {
            tokpick_row row = head_row(head, made.hidden);
            assert_int_equal(draw(ws, &row, &recipes[i], position),
                             draw(ws, &full, &recipes[i], position));
            computed[i] += tokpick_head_stats_of(head).computed;
        }
    }
    for (size_t i = 0; i < COUNT(recipes); i++) {
        assert_false(tokpick_needs_all_logits(&recipes[i], NULL));
        assert_in_range(computed[i], rounds,
                        rounds * (recipes[i].top_k || recipes[i].top_p == 1 ? 1600 : 4000));
    }
}

ISA_TEST(logits_have_the_same_bits_everywhere_for_every_type_width_and_alignment) {
    enum { TOKENS = 131 };
    rng random = {93};
    const size_t widths[] = {1, 15, 16, 47, 576, 700};
    for (size_t round = 0; round < 3 * COUNT(widths); round++) {
        tokpick_dtype dtype = (tokpick_dtype)(round % 3);
        size_t width = widths[round / 3], size = dtype == TOKPICK_F32 ? 4 : 2;
        made_head made = make_head(HEAD_PLAIN, TOKENS, width, &random);
        made.params.dtype = dtype;
        made.params.stride = width * size + 3;
        char *stored = (char *)scratch(TOKENS * made.params.stride, 1) + 3;
        made.params.weights = stored;
        for (size_t i = 0; i < TOKENS * width; i++) {
            char *at = stored + i / width * made.params.stride + i % width * size;
            shape_store(dtype, &made.weights[i], 1, at); /* which rounds the weight to its type */
        }
        made.params.soft_cap = round % 2 ? 3 : 0;
        scoped_head *head = create_head(made.params, ws), *plain = NULL;
        made.params.isa = TOKPICK_ISA_SCALAR;
        assert_ok(tokpick_head_create(&made.params, &plain));
        const float *logits = full_row(head, made_state(&made, &random, 5, made.hidden)).logits;
        assert_memory_equal(logits, full_row(plain, made.hidden).logits, sizeof(float[TOKENS]));
        for (size_t id = 0; id < TOKENS; id++) {
            double product = 0;
            for (size_t j = 0; j < width; j++)
                product += (double)made.weights[id * width + j] * made.hidden[j];
            assert_near(logits[id], round % 2 ? 3 * tanh(product / 3) : product, 1e-5);
        }
    }
}

ISA_TEST(states_and_weights_that_are_no_numbers_act_as_their_logits_do) {
    rng random = {94};
    const float odd[] = {0, 1e-44f, 1e20f, 3e38f, INFINITY, NAN};
    for (size_t round = 0; round < 3 * COUNT(odd); round++) {
        made_head made = make_head(HEAD_PLAIN, VOCAB, 20, &random);
        float *hidden = made_state(&made, &random, 5, made.hidden), value = odd[round / 3];
        for (size_t j = 0; round % 3 == 0 && j < 20; j++)
            hidden[j] *= value;
        if (round % 3 > 0)
            *(round % 3 == 1 ? &hidden[7] : &made.weights[2999 * 20 + 7]) = value;
        scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
        tokpick_row full = full_row(whole, hidden);
        for (size_t i = 0; i < COUNT(recipes); i++) {
            int32_t token, expected;
            tokpick_row row = head_row(head, hidden);
            assert_status(tokpick_sample(ws, &row, &recipes[i], i, &token),
                          tokpick_sample(ws, &full, &recipes[i], i, &expected));
            assert_int_equal(token, expected);
        }
        assert_false(tokpick_head_stats_of(head).stale);
    }
}

TEST(changed_weights_are_noticed_and_give_their_own_token) {
    rng random = {95};
    for (size_t i = 0; i < COUNT(recipes); i++) {
        made_head made = make_head(HEAD_PLAIN, VOCAB, WIDTH, &random);
        scoped_head *head = create_head(made.params, ws), *whole = share_head(head);
        made_state(&made, &random, 9, made.hidden);
        for (size_t j = 0; j < (size_t)VOCAB * WIDTH; j++)
            made.weights[j] *= i % 2 ? -1 : 2;
        tokpick_row full = full_row(whole, made.hidden), row = head_row(head, made.hidden);
        assert_false(tokpick_head_stats_of(head).stale);
        assert_int_equal(draw(ws, &row, &recipes[i], 0), draw(ws, &full, &recipes[i], 0));
        assert_true(tokpick_head_stats_of(head).stale && tokpick_head_stats_of(whole).stale);
        row = head_row(head, made.hidden);
        draw(ws, &row, &recipes[i], 1);
        assert_int_equal(tokpick_head_stats_of(head).computed, VOCAB);
    }
}

/* Three threads that happen to run in turn. */
static void run_in_turn(void *context, tokpick_task *task, void *job) {
    (void)context;
    for (size_t thread = 3; thread-- > 0;)
        task(job, thread, 3);
}

static void check_host(tokpick_workspace *ws, made_head made, rng *random) {
    made.params.run = run_in_turn;
    scoped_head *head = create_head(as_host(&made), ws);
    float logits[VOCAB];
    size_t least_computed = VOCAB;
    for (size_t position = 0; position < 30; position++) {
        made_state(&made, random, 9, made.hidden);
        for (int32_t id = 0; id < VOCAB; id++)
            compute_backwards(&made, made.hidden, &id, 1, &logits[id]);
        tokpick_row row = head_row(head, made.hidden), full = tokpick_row_f32(logits, VOCAB);
        const tokpick_params *params = &recipes[position % COUNT(recipes)];
        assert_int_equal(draw(ws, &row, params, position), draw(ws, &full, params, position));
        if (tokpick_head_stats_of(head).computed < least_computed)
            least_computed = tokpick_head_stats_of(head).computed;
        const float *all; /* each is checked against its bounds */
        made.logit_calls = 0;
        assert_ok(tokpick_head_logits(head, &all));
        assert_true(made.logit_calls <= (made.params.has_threaded_logits ? 1 : 3));
        assert_memory_equal(all, logits, sizeof logits);
    }
    assert_false(tokpick_head_stats_of(head).stale);
    assert_true(least_computed < VOCAB / 2 || made.params.soft_cap == 0.25);
}

TEST(a_host_keeps_its_own_bits_cap_and_threads) {
    rng random = {96};
    const double caps[] = {0, 30, 0.25};
    for (size_t round = 0; round < 2 * COUNT(caps); round++) {
        made_head made = make_head(round < 2 ? HEAD_OFFSET : HEAD_PLAIN, VOCAB, WIDTH, &random);
        made.params.soft_cap = caps[round / 2];
        made.params.tolerance = round % 2 ? 0x1p-7 : 0;
        made.params.has_threaded_logits = round % 3 == 0;
        check_host(ws, made, &random);
    }
}

TEST(kernels_drafts_and_beams_take_a_heads_row) {
    rng random = {97};
    made_head made = make_head(HEAD_PLAIN, VOCAB, WIDTH, &random);
    scoped_head *head = create_head(made.params, ws), *other = share_head(head);
    scoped_head *whole = share_head(head), *other_whole = share_head(head);
    float second[WIDTH];
    made_state(&made, &random, 9, made.hidden);
    made_state(&made, &random, 9, second);
    struct {
        int32_t best[5], verified[2], parents[4], tokens[4];
        float logits[5];
        double total;
        size_t counts[3];
    } got[2];
    memset(got, 0, sizeof got);
    for (int lazy = 0; lazy < 2; lazy++) {
        tokpick_row rows[] = {lazy ? head_row(head, made.hidden) : full_row(whole, made.hidden),
                              lazy ? head_row(other, second) : full_row(other_whole, second)};
        size_t *counts = got[lazy].counts;
        assert_ok(tokpick_argmax(ws, rows, got[lazy].best));
        assert_true(tokpick_head_stats_of(head).computed < VOCAB / 2);
        assert_ok(tokpick_top_k(ws, rows, 5, got[lazy].best, got[lazy].logits, &counts[0]));

        scoped_sampler *sampler = create_sampler(&recipes[4], VOCAB, 8);
        tokpick_draft draft = RATIO_DRAFT(.tokens = got[lazy].best, .count = 1);
        counts[1] = verify(sampler, ws, rows, draft, got[lazy].verified);
        assert_int_equal(counts[1], 2);

        scoped_beams *beams = create_beams(
            &BEAM_PARAMS(.prompt = got[lazy].best, .prompt_length = 2, .repetition_penalty = 2));
        assert_ok(tokpick_beams_step(beams, ws, rows, 0, 1, got[lazy].parents, got[lazy].tokens,
                                     &counts[2]));
        assert_ok(tokpick_logsumexp(ws, &rows[1], &got[lazy].total));
    }
    assert_memory_equal(&got[0], &got[1], sizeof *got);
}

TEST(top_k_ranks_the_tokens_beside_an_infinite_logit) {
    const float weights[] = {1, 2, 3, 4}, bias[] = {INFINITY, 0, 0, 0};
    scoped_head *head =
        create_head(SIZED(tokpick_head_params, .vocab = 4, .width = 1, .weights = weights,
                          .bias = bias, .examples = weights, .example_count = 1),
                    ws);
    tokpick_row row = head_row(head, weights);
    int32_t ids[3];
    float logits[3];
    size_t count;
    assert_ok(tokpick_top_k(ws, &row, 3, ids, logits, &count));
    assert_int_equal(count, 3);
    assert_memory_equal(ids, ((int32_t[]){0, 3, 2}), sizeof ids);
    assert_memory_equal(logits, ((float[]){INFINITY, 4, 3}), sizeof logits);
}

TEST(a_host_is_told_which_steps_need_every_logit) {
    rng random = {98};
    made_head made = make_head(HEAD_PLAIN, VOCAB, WIDTH, &random);
    scoped_head *head = create_head(made.params, ws);
    made_state(&made, &random, 12, made.hidden);
    const struct {
        tokpick_params params;
        int scores, needs_all;
    } cases[] = {
        {recipes[0], TOKPICK_RAW_LOGPROBS, 1},
        {recipes[3], TOKPICK_PROCESSED_LOGPROBS, 1},
        {recipes[2], TOKPICK_PROCESSED_LOGPROBS, 0},
        {PARAMS(.order = TOKPICK_ORDER_VLLM), TOKPICK_PROCESSED_LOGITS, 1},
        {PARAMS(.temperature = 1, .typical_p = 0.9), -1, 1},
        {PARAMS(.temperature = 1, .typical_p = 0.9, .top_k = 2), -1, 0},
        {PARAMS(.temperature = 1, .top_n_sigma = 1), -1, 1},
        {PARAMS(.temperature = 1, .mirostat_tau = 3), -1, 1},
        {PARAMS(.temperature = 1, .xtc_probability = 1), -1, 1},
        {PARAMS(.temperature = 1, .repetition_penalty = 1.3), -1, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        float score;
        tokpick_outputs outputs =
            SIZED(tokpick_outputs, .scores = cases[i].scores, .logprobs = &score);
        assert_int_equal(
            tokpick_needs_all_logits(&cases[i].params, cases[i].scores < 0 ? NULL : &outputs),
            cases[i].needs_all);
        scoped_sampler *sampler = create_sampler(&cases[i].params, VOCAB, 8);
        assert_ok(step_with(sampler, ws, head_row(head, made.hidden), cases[i].scores).status);
        assert_int_equal(tokpick_head_stats_of(head).computed == VOCAB, cases[i].needs_all);
    }

    uint32_t mask[WORDS] = {0x15};
    tokpick_row row = with_mask(head_row(head, made.hidden), mask, WORDS);
    draw(ws, &row, &recipes[1], 0);
    assert_int_equal(tokpick_head_stats_of(head).computed, 3);
}

TEST(bad_heads_and_rows_are_refused) {
    const float numbers[] = {1, 2, 3, NAN};
    tokpick_head *head;
#define CREATE(...)                                                                                \
    tokpick_head_create(&SIZED(tokpick_head_params, .vocab = 3, .width = 1, .weights = numbers,    \
                               .examples = numbers, .example_count = 1, __VA_ARGS__),              \
                        &head)
    assert_bad(CREATE(.size = 8), "TOKPICK_HEAD_PARAMS_INIT");
    assert_bad(CREATE(.vocab = 0), "vocab");
    assert_bad(CREATE(.width = 0), "width");
    assert_too_large(CREATE(.width = TOKPICK_MAX_WIDTH + 1), "TOKPICK_MAX_WIDTH");
    assert_bad(CREATE(.weights = NULL), "either weights or read_weights");
    assert_bad(CREATE(.weights = NULL, .read_weights = read_made_weights), "compute_logits");
    assert_bad(CREATE(.dtype = TOKPICK_FROM_HEAD), "dtype");
    assert_bad(CREATE(.stride = 1), "stride is in bytes");
    assert_bad(CREATE(.tolerance = 0.1), "describes compute_logits");
    assert_bad(CREATE(.has_threaded_logits = 1), "describes compute_logits");
    assert_bad(CREATE(.lifetime = 9), "examples build the head at once");
    assert_bad(CREATE(.soft_cap = -1, .compute_logits = compute_backwards), "soft_cap");
    assert_bad(CREATE(.tolerance = NAN, .compute_logits = compute_backwards), "tolerance");
    assert_bad(CREATE(.example_count = 0), "example");
    assert_bad(CREATE(.example_count = 4), "finite");
    assert_null(head);

    assert_ok(CREATE(.stride = 4));
    const float *logits;
    int32_t tokens[2];
    assert_bad(tokpick_head_logits(head, &logits), "no hidden state");
    tokpick_row row = head_row(head, numbers);
    assert_int_equal(draw(ws, &row, &recipes[0], 0), 2);
    tokpick_batch batch = SIZED(tokpick_batch, .row_count = 2, .first_row = &row,
                                .logits_stride = 12, .params = recipes);
    assert_bad(step_rows(ws, &batch, 0, 2, tokens, NULL), "row_stride");
    row.length++;
    assert_bad(tokpick_argmax(ws, &row, tokens), "head's vocab");
    tokpick_head_destroy(head);
}
