/* Restoring stoppers, choices and beams from forged bytes. The input edits a saved sample, which
 * then gets a true checksum. Whatever is restored must save as just as many bytes, and run. */
#undef NDEBUG /* the assertions are the test */
#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "../decode/saved_samples.h"
#include "resealing.h"
#include "tokpick.h"

enum { ROOM = 256, HEADER = 12, CHECKSUM = 4 };

static void try_stopper(const void *bytes, size_t length) {
    tokpick_stopper *stopper;
    const char *text;
    size_t size;
    tokpick_stop_reason reason;
    if (tokpick_stopper_restore(bytes, length, &stopper))
        return;
    assert(!tokpick_stopper_save(stopper, NULL, 0, &size) && size == length);
    for (const char *piece = "\nEND\xe2"; *piece; piece++) {
        tokpick_stopper_push(stopper, 0, piece, 1, &text, &size, &reason);
        assert(size <= length);
    }
    tokpick_stopper_destroy(stopper);
}

static void try_choice(const void *bytes, size_t length) {
    tokpick_choice *choice;
    size_t size;
    if (tokpick_choice_restore(bytes, length, &choice))
        return;
    assert(!tokpick_choice_save(choice, NULL, 0, &size) && size == length);
    for (int32_t token = -1, label; token < 32; token++) {
        bool is_allowed = token >= 0 && *tokpick_choice_mask(choice) >> token & 1;
        assert((tokpick_choice_accept(choice, token, &label) == TOKPICK_OK) == is_allowed);
    }
    tokpick_choice_destroy(choice);
}

static void try_beams(const void *bytes, size_t length) {
    static tokpick_workspace *ws;
    static const float logits[] = {1, 0, 2, 3};
    static int32_t parents[TOKPICK_MAX_BEAMS], tokens[TOKPICK_MAX_BEAMS];
    tokpick_row rows[] = {tokpick_row_f32(logits, 4), tokpick_row_f32(logits, 3)};
    tokpick_beams *beams;
    size_t size;
    if (tokpick_beams_restore(bytes, length, &beams))
        return;
    assert(ws || !tokpick_workspace_create(4, TOKPICK_ISA_AUTO, &ws));
    assert(!tokpick_beams_save(beams, NULL, 0, &size) && size == length);
    for (size_t step = 0; step < 6; step++)
        tokpick_beams_step(beams, ws, rows, sizeof *rows, 1 + step % 2, parents, tokens, &size);
    for (size_t rank = 0; rank < tokpick_beams_finished(beams); rank++)
        assert(!tokpick_beams_result(beams, rank, tokens, &size, NULL));
    tokpick_beams_destroy(beams);
}

/* The first byte picks the sample, the second may change its length, and each later pair sets a
 * byte. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct {
        const unsigned char *bytes;
        size_t length;
        void (*try_it)(const void *, size_t);
    } samples[] = {{saved_stopper_1, sizeof saved_stopper_1, try_stopper},
                   {saved_choice_1, sizeof saved_choice_1, try_choice},
                   {saved_beams_1, sizeof saved_beams_1, try_beams}};
    if (size < 2)
        return 0;
    unsigned char bytes[ROOM + CHECKSUM] = {0};
    size_t kind = data[0] % 3, length = samples[kind].length - CHECKSUM;
    memcpy(bytes, samples[kind].bytes, length);
    length = data[0] & 0x80 && data[1] > HEADER ? data[1] : length;
    for (size_t i = 2; i + 1 < size; i += 2)
        bytes[HEADER + data[i] % (length - HEADER)] = data[i + 1];
    reseal(bytes, length + CHECKSUM);
    samples[kind].try_it(bytes, length + CHECKSUM);
    return 0;
}
