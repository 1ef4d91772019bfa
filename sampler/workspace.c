#include "sampler/workspace.h"

#include <stdlib.h>

/* The gap after each array shows ASan an overrun. Its odd number of lines also keeps neighbouring
 * arrays out of each other's cache sets. */
#define TP_GAP_LINES 5

#if defined(TP_CHECKS) && (defined(__SANITIZE_ADDRESS__) || defined(__clang__))
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) (void)0
#endif

/* Hands out whole cache lines. With no `base`, only counts them. */
typedef struct line_arena {
    char *base;
    size_t used;
    bool is_own; /* a caller's memory is not poisoned, since nothing would undo that */
} line_arena;

static void *take_lines(line_arena *arena, size_t bytes) {
    char *lines = arena->base ? arena->base + arena->used : NULL;
    size_t taken = ((bytes + TP_CACHE_LINE - 1) / TP_CACHE_LINE + TP_GAP_LINES) * TP_CACHE_LINE;
    if (arena->is_own)
        ASAN_POISON_MEMORY_REGION(lines + bytes, taken - bytes);
    arena->used += taken;
    return lines;
}

static void lay_out_arrays(tokpick_workspace *ws, line_arena *arena, size_t max_vocab) {
    size_t blocks = tp_block_count(max_vocab);
    size_t by_token = (blocks * TP_BLOCK + TP_PADDING) * sizeof(float);
    size_t by_block = (blocks + TP_PADDING) * sizeof(float);
    ws->block_maxima = (float *)take_lines(arena, by_block);
    ws->live_maxima = (float *)take_lines(arena, by_block);
    ws->live_bounds = (float *)take_lines(arena, by_block);
    ws->chosen_thresholds = (float *)take_lines(arena, by_block);
    ws->live_blocks = (int32_t *)take_lines(arena, by_block);
    ws->chosen_blocks = (int32_t *)take_lines(arena, by_block);
    ws->overlaid = (uint32_t *)take_lines(arena, blocks * TP_BLOCK / 8);
    ws->allowed = (uint32_t *)take_lines(arena, blocks * TP_BLOCK / 8);
    ws->checked = (uint32_t *)take_lines(arena, blocks * TP_BLOCK / 8);
    ws->legal = (uint32_t *)take_lines(arena, blocks * TP_BLOCK / 8);
    ws->scratch = ws->sorted_logits = (float *)take_lines(arena, by_token);
    void *overlay = take_lines(arena, by_token);
    ws->overlay = (float *)overlay;
    ws->sorted_ids = (int32_t *)overlay;

    size_t apart = by_token + TP_GAP_LINES * TP_CACHE_LINE;
    void *list = take_lines(arena, apart + by_token);
    ws->logits = (float *)list;
    ws->ids = list ? (int32_t *)list + apart / sizeof(int32_t) : NULL;
    ws->bias_sums = (double *)list;
    ws->longest_repeats = (uint32_t *)list;
}

size_t tokpick_workspace_size(size_t max_vocab) {
    if (max_vocab == 0 || max_vocab > TOKPICK_MAX_VOCAB)
        return 0;
    tokpick_workspace ws;
    line_arena arena = {NULL, 0, false};
    take_lines(&arena, sizeof ws);
    lay_out_arrays(&ws, &arena, max_vocab);
    return arena.used + TP_CACHE_LINE - 1;
}

/* With `memory` NULL, allocates it. */
static tokpick_status build_workspace(void *memory, size_t bytes, size_t max_vocab, tokpick_isa isa,
                                      tokpick_workspace **out) {
    TP_REQUIRE(max_vocab > 0, "max_vocab must be 1 or more");
    TP_LIMIT(max_vocab <= TOKPICK_MAX_VOCAB, "max_vocab is past TOKPICK_MAX_VOCAB");
    const tp_kernels *kernels;
    TP_TRY(tp_choose_kernels(&isa, &kernels));
    TP_REQUIRE(bytes >= tokpick_workspace_size(max_vocab),
               "bytes must be at least tokpick_workspace_size(max_vocab)");
    char *start = (char *)(memory ? memory : malloc(bytes));
    TP_ALLOCATED(start, "the workspace");
    line_arena arena = {start + (0 - (uintptr_t)start) % TP_CACHE_LINE, 0, !memory};
    tokpick_workspace *ws = *out = (tokpick_workspace *)take_lines(&arena, sizeof *ws);
    ws->cause = NULL;
    *ws->kernels = *kernels;
    ws->isa = isa;
    ws->max_vocab = max_vocab;
    ws->allocation = memory ? NULL : start;
    lay_out_arrays(ws, &arena, max_vocab);
    return TOKPICK_OK;
}

tokpick_status tokpick_workspace_place(void *memory, size_t bytes, size_t max_vocab,
                                       tokpick_isa isa, tokpick_workspace **out) {
    TP_CLEAR(out, NULL);
    TP_REQUIRE(memory, "memory is NULL");
    return build_workspace(memory, bytes, max_vocab, isa, out);
}

tokpick_status tokpick_workspace_create(size_t max_vocab, tokpick_isa isa,
                                        tokpick_workspace **out) {
    TP_CLEAR(out, NULL);
    return build_workspace(NULL, tokpick_workspace_size(max_vocab), max_vocab, isa, out);
}

void tokpick_workspace_destroy(tokpick_workspace *ws) {
    if (ws)
        free(ws->allocation);
}

tokpick_isa tokpick_workspace_isa(const tokpick_workspace *ws) {
    return ws ? ws->isa : TOKPICK_ISA_AUTO;
}
