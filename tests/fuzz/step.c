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

/* Any number of the table, but for the two that the reference lacks. */
static void patch_number(tokpick_params *params, patch p) {
    const tokpick_param_info *info = tokpick_param_at(p.place % 64);
    uint64_t bits = (uint64_t)p.bits << 32;
    int64_t whole = (int32_t)p.bits * (p.place >> 15 ? INT64_C(1) << 32 : 1);
    double value;
    memcpy(&value, &bits, sizeof value);
    if (fpclassify(value) == FP_SUBNORMAL) /* as the library reads it */
        value = copysign(DBL_MIN, value);
    if (info && info->type == TOKPICK_PARAM_DOUBLE)
        memcpy((char *)params + info->offset, &value, sizeof value);
    if (info && info->type == TOKPICK_PARAM_INT64)
        memcpy((char *)params + info->offset, &whole, sizeof whole);
    params->adaptive_target = 0;
    params->endless = 0;
}

static void apply_patch(scenario *step, float *logits, uint32_t *mask, patch p) {
    if (p.kind % 8 <= 1)
        patch_number(&step->params, p);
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

    scenario step = scenario_of(tokpick_row_of(dtype, stored, length), logits);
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
