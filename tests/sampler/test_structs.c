/* The structs that begin with their size: how they start, and that a wrong size is refused. */
#include "shorthand.h"

static const float logits[] = {1, 2};

static void assert_defaults(const tokpick_params *params) {
    const tokpick_param_info *info;
    for (size_t i = 0; (info = tokpick_param_at(i)); i++) {
        const void *field = (const char *)params + info->offset;
        if (info->type == TOKPICK_PARAM_DOUBLE)
            assert_true(*(const double *)field == info->initial);
        if (info->type == TOKPICK_PARAM_INT64)
            assert_true((double)*(const int64_t *)field == info->initial);
    }
}

typedef struct structs {
    tokpick_params params;
    tokpick_row row;
    tokpick_batch batch;
    tokpick_outputs outputs;
    tokpick_draft draft;
    tokpick_stop_params stop;
    tokpick_beam_params beam;
    int32_t token;
} structs;

/* As a language without macros starts them, in dirty memory. */
static void start_all(structs *s) {
    memset(s, 0x55, sizeof *s);
    assert_ok(tokpick_params_init(&s->params, sizeof s->params));
    assert_ok(tokpick_row_init(&s->row, sizeof s->row, TOKPICK_F32, logits, 2));
    assert_ok(tokpick_batch_init(&s->batch, sizeof s->batch));
    assert_ok(tokpick_outputs_init(&s->outputs, sizeof s->outputs));
    assert_ok(tokpick_draft_init(&s->draft, sizeof s->draft));
    assert_ok(tokpick_stop_params_init(&s->stop, sizeof s->stop));
    assert_ok(tokpick_beam_params_init(&s->beam, sizeof s->beam));
    s->batch.row_count = 1;
    s->batch.first_row = &s->row;
    s->batch.params = &s->params;
    s->outputs.tokens = &s->token;
}

TEST(initialisers_give_the_tables_defaults) {
    structs s;
    start_all(&s);
    assert_defaults(&s.params);
    assert_defaults(&(tokpick_params)TOKPICK_PARAMS_INIT);
    assert_defaults(&PARAMS(.seed = 0));
    assert_ok(tokpick_step_batch(ws, &s.batch, 0, 1, &s.outputs));
    assert_true(s.token == 1 && s.draft.size == sizeof s.draft && s.draft.count == 0);
    const tokpick_beam_params beams[] = {s.beam, TOKPICK_BEAM_PARAMS_INIT},
                              plain = BEAM_PARAMS(.prompt = NULL);
    for (const tokpick_beam_params *b = beams; b < beams + COUNT(beams); b++)
        assert_true(b->width == plain.width && b->max_tokens == plain.max_tokens &&
                    b->length_penalty == plain.length_penalty &&
                    b->repetition_penalty == plain.repetition_penalty &&
                    b->renormalize == plain.renormalize &&
                    b->early_stopping == plain.early_stopping);
    assert_bad(tokpick_params_init(NULL, sizeof s.params), "NULL");
}

/* Gives every struct to a call, and returns the first refusal. */
static tokpick_status use_all(const structs *s, tokpick_workspace *ws) {
    scoped_sampler *sampler = create_sampler(&PARAMS(.seed = 0), 2, 1);
    tokpick_stopper *stopper = NULL;
    scoped_beams *beams = NULL;
    int32_t token;
    size_t count;
    tokpick_status status = tokpick_step_batch(ws, &s->batch, 0, 1, &s->outputs);
    status = status ? status
                    : tokpick_sampler_verify(sampler, ws, &s->row, 0, &s->draft, &token, &count);
    status = status ? status : tokpick_stopper_create(&s->stop, &stopper);
    status = status ? status : tokpick_beams_create(&s->beam, &beams);
    tokpick_stopper_destroy(stopper);
    return status;
}

TEST(a_wrong_size_is_refused_with_its_cause) {
    structs s;
    const struct {
        size_t *size;
        const char *cause;
    } sized[] = {
        {&s.params.size, "TOKPICK_PARAMS_INIT"},   {&s.row.size, "tokpick_row_f32"},
        {&s.batch.size, "TOKPICK_BATCH_INIT"},     {&s.outputs.size, "TOKPICK_OUTPUTS_INIT"},
        {&s.draft.size, "TOKPICK_DRAFT_INIT"},     {&s.stop.size, "TOKPICK_STOP_PARAMS_INIT"},
        {&s.beam.size, "TOKPICK_BEAM_PARAMS_INIT"}};
    start_all(&s);
    for (size_t i = 0; i < COUNT(sized); i++) {
        const size_t right = *sized[i].size, wrong[] = {0, right - 8, right + 8};
        for (size_t w = 0; w < COUNT(wrong); w++) {
            *sized[i].size = wrong[w];
            assert_bad(use_all(&s, ws), sized[i].cause);
        }
        *sized[i].size = right;
    }
    assert_ok(use_all(&s, ws));
    assert_bad(tokpick_params_check(&(tokpick_params){0}, 4), "TOKPICK_PARAMS_INIT");

    for (int error = -8; error <= 8; error += 16) {
        assert_bad(tokpick_params_init(&s.params, sizeof s.params + error), "size");
        assert_bad(tokpick_row_init(&s.row, sizeof s.row + error, TOKPICK_F32, logits, 2), "size");
        assert_bad(tokpick_batch_init(&s.batch, sizeof s.batch + error), "size");
        assert_bad(tokpick_outputs_init(&s.outputs, sizeof s.outputs + error), "size");
        assert_bad(tokpick_draft_init(&s.draft, sizeof s.draft + error), "size");
        assert_bad(tokpick_stop_params_init(&s.stop, sizeof s.stop + error), "size");
        assert_bad(tokpick_beam_params_init(&s.beam, sizeof s.beam + error), "size");
    }
}
