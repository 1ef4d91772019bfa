/* Editing one block. It goes token by token, so every instruction set shares it. */
#include "kernels/source.h"

/* With `numbers`, only the tokens whose number is not 0. */
static void penalise(const tp_edits *edits, size_t block, const uint32_t *numbers, float *logits) {
    for (uint32_t n = tp_first_seen(edits, block); n; n = edits->seen[n - 1].next) {
        size_t i = (size_t)edits->seen[n - 1].id % TP_BLOCK;
        if (!numbers || numbers[i])
            logits[i] = tp_edited_logit(edits, logits[i], NULL, &edits->seen[n - 1], 0);
    }
}

/* A token with both a bias and a penalty is rounded once, so its bias brings its penalty along. */
static void bias_and_penalise(const tp_edits *edits, size_t block, float *logits) {
    uint32_t numbers[TP_BLOCK] = {0};
    for (uint32_t n = tp_first_seen(edits, block); n; n = edits->seen[n - 1].next)
        numbers[edits->seen[n - 1].id % TP_BLOCK] = n;
    for (uint32_t b = edits->first_bias[block]; b < edits->first_bias[block + 1]; b++) {
        size_t i = (size_t)edits->biases[b].id % TP_BLOCK;
        const tp_seen *seen = numbers[i] ? &edits->seen[numbers[i] - 1] : NULL;
        logits[i] = tp_edited_logit(edits, logits[i], &edits->biases[b], seen, 0);
        numbers[i] = 0;
    }
    penalise(edits, block, numbers, logits);
}

void tp_edit_block(const tp_source *source, size_t block, float *logits) {
    if (source->edits && tp_has_biases(source->edits, block))
        bias_and_penalise(source->edits, block, logits);
    else if (source->edits)
        penalise(source->edits, block, NULL, logits);

    size_t first = block * TP_BLOCK, end = tp_min_size(first + TP_BLOCK, source->length);
    for (size_t word = first / 32; source->overlaid && word * 32 < end; word++) {
        uint32_t bits = source->overlaid[word] & (source->mask ? source->mask[word] : ~0u);
        for (; bits; bits &= bits - 1) {
            size_t id = 32 * word + tp_lowest_bit(bits);
            logits[id - first] = source->overlay[id];
        }
    }
}
