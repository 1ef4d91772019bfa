#include "sampler/workspace.h"

#include <stdlib.h>

#define TP_CACHE_LINE 64

/* Hands out whole cache lines. With no `base`, only counts them. */
typedef struct line_arena {
    char *base;
    size_t used;
} line_arena;

static void *take_lines(line_arena *arena, size_t bytes) {
    void *lines = arena->base ? arena->base + arena->used : NULL;
    arena->used += (bytes + TP_CACHE_LINE - 1) / TP_CACHE_LINE * TP_CACHE_LINE;
    return lines;
}

static void lay_out_arrays(tokpick_workspace *ws, line_arena *arena, size_t max_vocab) {
    size_t blocks = tp_block_count(max_vocab);
    /* The odd number of lines keeps neighbouring arrays out of each other's cache sets. */
    size_t by_token = (blocks * TP_BLOCK + TP_PADDING) * sizeof(float) + 5 * TP_CACHE_LINE;
    size_t by_block = (blocks + TP_PADDING) * sizeof(float);
    ws->block_maxima = (float *)take_lines(arena, by_block);
    ws->live_maxima = (float *)take_lines(arena, by_block);
    ws->live_hopes = (float *)take_lines(arena, by_block);
    ws->chosen_floors = (float *)take_lines(arena, by_block);
    ws->live_blocks = (int32_t *)take_lines(arena, by_block);
    ws->chosen_blocks = (int32_t *)take_lines(arena, by_block);
    ws->edited = (uint32_t *)take_lines(arena, blocks * TP_BLOCK / 8);
    ws->logits = (float *)take_lines(arena, by_token);
    ws->ids = (int32_t *)take_lines(arena, by_token);
    ws->scratch = (float *)take_lines(arena, by_token);
    ws->edits = (tp_cell *)take_lines(arena, by_token);
}

size_t tokpick_workspace_size(size_t max_vocab) {
    if (max_vocab == 0 || max_vocab > TOKPICK_MAX_VOCAB)
        return 0;
    tokpick_workspace ws;
    line_arena arena = {NULL, 0};
    take_lines(&arena, sizeof ws);
    lay_out_arrays(&ws, &arena, max_vocab);
    return arena.used + TP_CACHE_LINE - 1;
}

static tokpick_status plan_workspace(tokpick_workspace *plan, size_t max_vocab, tokpick_isa isa,
                                     tokpick_workspace **out) {
    TP_REQUIRE(out, "out is NULL");
    *out = NULL;
    TP_REQUIRE(max_vocab > 0, "max_vocab must be 1 or more");
    if (max_vocab > TOKPICK_MAX_VOCAB)
        return tp_fail(TOKPICK_TOO_LARGE, "max_vocab is past TOKPICK_MAX_VOCAB");
    memset(plan, 0, sizeof *plan);
    plan->max_vocab = max_vocab;
    plan->isa = isa;
    return tp_choose_kernels(&plan->isa, &plan->kernels);
}

static tokpick_workspace *build_workspace(const tokpick_workspace *plan, void *memory) {
    line_arena arena = {(char *)memory + (0 - (uintptr_t)memory) % TP_CACHE_LINE, 0};
    tokpick_workspace *ws = (tokpick_workspace *)take_lines(&arena, sizeof *ws);
    *ws = *plan;
    lay_out_arrays(ws, &arena, ws->max_vocab);
    return ws;
}

tokpick_status tokpick_workspace_place(void *memory, size_t bytes, size_t max_vocab,
                                       tokpick_isa isa, tokpick_workspace **out) {
    tokpick_workspace plan;
    TP_TRY(plan_workspace(&plan, max_vocab, isa, out));
    TP_REQUIRE(memory, "memory is NULL");
    TP_REQUIRE(bytes >= tokpick_workspace_size(max_vocab),
               "bytes must be at least tokpick_workspace_size(max_vocab)");
    *out = build_workspace(&plan, memory);
    return TOKPICK_OK;
}

tokpick_status tokpick_workspace_create(size_t max_vocab, tokpick_isa isa,
                                        tokpick_workspace **out) {
    tokpick_workspace plan;
    TP_TRY(plan_workspace(&plan, max_vocab, isa, out));
    plan.allocation = malloc(tokpick_workspace_size(max_vocab));
    if (!plan.allocation)
        return tp_fail(TOKPICK_OUT_OF_MEMORY, "no memory for the workspace");
    *out = build_workspace(&plan, plan.allocation);
    return TOKPICK_OK;
}

void tokpick_workspace_destroy(tokpick_workspace *ws) {
    if (ws)
        free(ws->allocation);
}

tokpick_isa tokpick_workspace_isa(const tokpick_workspace *ws) {
    return ws ? ws->isa : TOKPICK_ISA_AUTO;
}
