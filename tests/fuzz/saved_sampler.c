/* Restoring a sampler from forged bytes. Each three bytes of the input set a byte of the saved
 * sample or cut it short, and it then gets a true checksum. Whatever is restored must run, and save
 * again. */
#undef NDEBUG /* the assertions are the test */
#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "../sampler/saved_sampler.h"
#include "resealing.h"
#include "tokpick.h"

enum { HEADER = 12, SIZE = sizeof saved_sampler_1 };

static void exercise(tokpick_sampler *sampler) {
    static tokpick_workspace *ws;
    static const float logits[] = {1, 0, 2, 3, -1, 0.5f};
    tokpick_row row = tokpick_row_f32(logits, 6);
    assert(ws || !tokpick_workspace_create(6, TOKPICK_ISA_AUTO, &ws));
    while (tokpick_sampler_rewind(sampler, 1) == TOKPICK_OK)
        continue;
    for (int step = 0; step < 24; step++) {
        int32_t token;
        tokpick_status status = tokpick_sampler_sample(sampler, ws, &row, &token);
        assert(status ? token == -1 : token >= 0 && token < 6);
        tokpick_sampler_accept(sampler, token);
        if (step == 16)
            tokpick_sampler_new_turn(sampler);
    }
    unsigned char bytes[4 * SIZE];
    size_t length;
    tokpick_sampler *again;
    assert(!tokpick_sampler_save(sampler, bytes, sizeof bytes, &length));
    assert(!tokpick_sampler_restore(bytes, length, &again));
    assert(!tokpick_sampler_copy(sampler, again));
    tokpick_sampler_destroy(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    unsigned char bytes[SIZE];
    size_t length = SIZE;
    memcpy(bytes, saved_sampler_1, SIZE);
    for (size_t i = 0; i + 3 <= size; i += 3) {
        size_t at = HEADER + (data[i] | (data[i + 1] & 0x7f) << 8) % (SIZE - HEADER);
        bytes[at] = data[i + 2];
        length = data[i + 1] == 0xff ? at : length;
    }
    reseal(bytes, length);
    tokpick_sampler *sampler;
    if (tokpick_sampler_restore(bytes, length, &sampler) == TOKPICK_OK)
        exercise(sampler);
    tokpick_sampler_destroy(sampler);
    return 0;
}
