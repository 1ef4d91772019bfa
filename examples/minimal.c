#include <stdio.h>

#include "tokpick.h"

int main(void) {
    const float logits[] = {1.0f, 4.0f, 3.5f, -2.0f, 3.0f};
    tokpick_row row = tokpick_row_f32(logits, 5);

    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 0.8;
    params.top_p = 0.95;
    params.seed = 42;

    tokpick_workspace *ws;
    tokpick_status status = tokpick_workspace_create(row.length, TOKPICK_ISA_AUTO, &ws);
    for (uint64_t position = 0; status == TOKPICK_OK && position < 8; position++) {
        int32_t token;
        status = tokpick_sample(ws, &row, &params, position, &token);
        if (status == TOKPICK_OK)
            printf("%d\n", token);
    }
    if (status != TOKPICK_OK)
        fprintf(stderr, "%s\n", tokpick_last_error());
    tokpick_workspace_destroy(ws);
    return status != TOKPICK_OK;
}
