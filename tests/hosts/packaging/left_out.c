/* Prints, for each instruction set and type of row, a token or the cause of the refusal. */
#include <stdio.h>

#include "tokpick.h"

enum { LENGTH = 300 };

int main(void) {
    static float logits[LENGTH];
    static uint16_t halves[LENGTH];
    logits[290] = 64;
    halves[290] = 0x4280; /* the same in bf16 */
    const tokpick_row rows[] = {tokpick_row_f32(logits, LENGTH), tokpick_row_bf16(halves, LENGTH)};
    tokpick_params params = TOKPICK_PARAMS_INIT;
    params.temperature = 1;
    for (int isa = TOKPICK_ISA_AUTO; isa <= TOKPICK_ISA_AVX2; isa++) {
        for (int half = 0; half < 2; half++) {
            tokpick_workspace *ws;
            int32_t token = -1;
            tokpick_status status = tokpick_workspace_create(LENGTH, (tokpick_isa)isa, &ws);
            if ((status == TOKPICK_OK) != tokpick_isa_supported((tokpick_isa)isa))
                return 1;
            if (status == TOKPICK_OK)
                status = tokpick_sample(ws, &rows[half], &params, 0, &token);
            printf("%s %s: %d %s\n", tokpick_isa_name((tokpick_isa)isa), half ? "bf16" : "f32",
                   (int)token, status == TOKPICK_OK ? "drawn" : tokpick_last_error());
            tokpick_workspace_destroy(ws);
        }
    }
    return 0;
}
