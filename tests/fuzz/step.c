/* Every instruction set against the reference. The first bytes seed a scenario, and each later
 * group of them overwrites a logit, a parameter, a mask word or a token of the history. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

enum { LONGEST = 1200 };

typedef struct patch {
    uint16_t kind, place;
    uint32_t bits;
} patch;

#define FIELD(name) offsetof(tokpick_params, name)

static void patch_number(tokpick_params *params, patch p) {
    static const size_t offsets[] = {FIELD(temperature),
                                     FIELD(top_p),
                                     FIELD(min_p),
                                     FIELD(repetition_penalty),
                                     FIELD(presence_penalty),
                                     FIELD(frequency_penalty),
                                     FIELD(dry_multiplier),
                                     FIELD(top_n_sigma),
                                     FIELD(typical_p),
                                     FIELD(epsilon_cutoff),
                                     FIELD(eta_cutoff),
                                     FIELD(xtc_probability),
                                     FIELD(xtc_threshold),
                                     FIELD(dynatemp_range),
                                     FIELD(dynatemp_exponent),
                                     FIELD(mirostat_tau)};
    uint64_t bits = (uint64_t)p.bits << 32;
    double value;
    memcpy(&value, &bits, sizeof value);
    if (fpclassify(value) == FP_SUBNORMAL) /* as the library reads it */
        value = copysign(DBL_MIN, value);
    memcpy((char *)params + offsets[p.place % (sizeof offsets / sizeof *offsets)], &value,
           sizeof value);
}

static void patch_count(tokpick_params *params, patch p) {
    int64_t *fields[] = {&params->top_k,          &params->min_keep,
                         &params->penalty_window, &params->dry_allowed_length,
                         &params->dry_window,     &params->min_tokens,
                         &params->no_repeat_ngram};
    *fields[p.place % 7] = (int32_t)p.bits * (p.place >> 15 ? INT64_C(1) << 32 : 1);
}

static void apply_patch(scenario *step, float *logits, uint32_t *mask, patch p) {
    if (p.kind % 8 == 0)
        patch_number(&step->params, p);
    else if (p.kind % 8 == 1)
        patch_count(&step->params, p);
    else if (p.kind % 8 == 2)
        mask[p.place % (LONGEST / 32 + 1)] = p.bits;
    else if (p.kind % 8 == 3)
        step->history[p.place % SCENARIO_MAX_IDS] = (int32_t)p.bits;
    else
        memcpy(&logits[p.place % step->row.length], &p.bits, sizeof p.bits);
}

static void check_every_isa(const scenario *step) {
    uint64_t digest = 0;
    for (tokpick_isa isa = TOKPICK_ISA_SCALAR; tokpick_isa_name(isa); isa++) {
        tokpick_workspace *ws;
        if (tokpick_workspace_create(step->row.length, isa, &ws))
            continue;
        verdict result = scenario_check(step, ws, 1);
        tokpick_workspace_destroy(ws);
        if (result.fault || (isa != TOKPICK_ISA_SCALAR && result.digest != digest)) {
            fprintf(stderr, "%s: %s\n", tokpick_isa_name(isa),
                    result.fault ? result.fault : "differs from scalar");
            abort();
        }
        digest = result.digest;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    patch head, p;
    if (size < sizeof head)
        return 0;
    memcpy(&head, data, sizeof head);
    rng random = {head.bits};
    size_t length = 1 + head.place % (head.kind & 64 ? LONGEST : 80);
    tokpick_dtype dtype = (tokpick_dtype)(head.kind / 128 % 3);
    float logits[LONGEST];
    uint32_t mask[LONGEST / 32 + 1];
    void *stored = malloc(length * (dtype == TOKPICK_F32 ? 4 : 2));
    scenario_fill_row(&random, logits, length);
    scenario_fill_mask(&random, mask, LONGEST / 32 + 1);

    scenario step;
    scenario_start(&step, tokpick_row_of(dtype, stored, length), logits);
    step.params.temperature = 1;
    if (head.kind & 1)
        scenario_add_filters(&step, &random);
    if (head.kind & 2)
        scenario_add_edits(&step, &random);
    if (head.kind & 4) {
        step.row.mask = mask;
        step.row.mask_words = (length + 31) / 32 - (head.kind / 8 & 1);
    }
    for (size_t at = sizeof head; at + sizeof p <= size; at += sizeof p) {
        memcpy(&p, data + at, sizeof p);
        apply_patch(&step, logits, mask, p);
    }
    shape_store(dtype, logits, length, stored);
    if (tokpick_params_check(&step.params, length) == TOKPICK_OK)
        check_every_isa(&step);
    free(stored);
    return 0;
}
