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
    assert_bad(tokpick_params_init(&s.params, sizeof s.params + 8), "size");
    assert_bad(tokpick_params_check(&(tokpick_params){0}, 4), "TOKPICK_PARAMS_INIT");
    assert_bad(tokpick_params_check(&(tokpick_params){.size = 4096}, 4), "TOKPICK_PARAMS_INIT");
}
