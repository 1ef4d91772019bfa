/* scenarios ISA SCALE FILE.npy...: exits with 77 if this CPU lacks the instruction set. */
#include <stdlib.h>

#include "scenarios.h"

static const struct {
    const char *name;
    scenario *play;
    int count;
} kinds[] = {
    {"kernels", play_kernels, 400},   {"step", play_step, 3000},
    {"batch", play_batch, 200},       {"refusals", play_refusals, 200},
    {"sequence", play_sequence, 250}, {"stopper", play_stopper, 300},
    {"choice", play_choice, 200},     {"beams", play_beams, 200},
};

void say_bytes(const void *bytes, size_t size) {
    rng digest = {size};
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            memcpy(&word, (const char *)bytes + at, size - at);
        digest.state = (digest.state ^ word ^ (digest.state >> 29)) * 0x9e3779b97f4a7c15;
    }
    printf(" #%08x", (unsigned)rng_next(&digest));
}

static void say_names(const tokpick_workspace *ws) {
    printf("scenario names");
    for (int number = TOKPICK_ISA_AUTO; number <= TOKPICK_ISA_NEON; number++) {
        tokpick_isa isa = (tokpick_isa)number, named = TOKPICK_ISA_AUTO;
        say_call(tokpick_isa_name(isa), tokpick_isa_from_name(tokpick_isa_name(isa), &named));
        say_integer(named);
        say_integer(tokpick_isa_supported(isa));
    }
    say_integer(tokpick_workspace_isa(ws));
    for (int status = TOKPICK_OK; status <= TOKPICK_NOT_BUILT; status++)
        say_integer(tokpick_status_message((tokpick_status)status)[0] != 0);
    say_integer(tokpick_version()[0] != 0);
}

int main(int argc, char **argv) {
    tokpick_isa isa;
    if (argc < 4 || tokpick_isa_from_name(argv[1], &isa) || !load_logits(argv + 3, argc - 3))
        return 2;
    /* A host may have set aside the bytes that the release's header promised to be enough. */
    static char memory[20 * MAX_VOCAB + 65536 + 1];
    tokpick_workspace *ws;
    tokpick_status status =
        tokpick_workspace_place(memory + 1, sizeof memory - 1, MAX_VOCAB, isa, &ws);
    if (status != TOKPICK_OK)
        return status == TOKPICK_UNSUPPORTED_ISA ? 77 : 1;

    say_names(ws);
    double scale = strtod(argv[2], NULL);
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        for (int number = 0; number < kinds[kind].count * scale; number++) {
            rng random = {(uint64_t)kind << 40 | (uint64_t)isa << 32 | (uint64_t)number};
            printf("\nscenario %s-%d", kinds[kind].name, number);
            kinds[kind].play(&random, ws);
        }
    }
    printf("\n");
    return 0;
}
