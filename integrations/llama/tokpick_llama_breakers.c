/* DRY's breakers, from strings to token sequences. A string can lie inside one token, or begin at
 * the end of one and go on in the next, so each string becomes many sequences. */
#include "tokpick_llama.h"

#include <stdlib.h>
#include <string.h>

/* llama.cpp cuts a breaker to this many bytes, and what follows its first token to this many
 * tokens. */
enum { MAX_BREAKER_BYTES = 40, MAX_TAIL_TOKENS = 20 };

/* A tokenizer may escape a byte as three, and add a prefix. */
enum { MAX_BREAKER_TOKENS = 4 * MAX_BREAKER_BYTES };

typedef struct collector {
    const struct llama_vocab *vocab;
    int32_t *ids;
    size_t length, capacity;
    char *piece; /* the text of the token in hand */
    size_t piece_length, piece_capacity;
} collector;

static bool read_piece(collector *self, llama_token token) {
    int32_t length;
    while ((length = llama_detokenize(self->vocab, &token, 1, self->piece,
                                      (int32_t)self->piece_capacity, false, true)) < 0) {
        free(self->piece);
        self->piece_capacity = (size_t)-length;
        self->piece = (char *)malloc(self->piece_capacity);
        if (!self->piece)
            return false;
    }
    self->piece_length = (size_t)length;
    return true;
}

/* Appends `head`, the tokens of `rest`, and the -1 that ends a sequence. */
static bool append(collector *self, llama_token head, const char *rest, size_t rest_length) {
    if (self->length + MAX_BREAKER_TOKENS + 2 > self->capacity) {
        self->capacity = 2 * (self->length + MAX_BREAKER_TOKENS + 2);
        int32_t *grown = (int32_t *)realloc(self->ids, self->capacity * sizeof(int32_t));
        if (!grown)
            return false;
        self->ids = grown;
    }
    self->ids[self->length++] = head;
    int32_t tail = rest_length == 0
                       ? 0
                       : llama_tokenize(self->vocab, rest, (int32_t)rest_length,
                                        self->ids + self->length, MAX_BREAKER_TOKENS, false, false);
    if (tail > 0)
        self->length += (size_t)(tail < MAX_TAIL_TOKENS ? tail : MAX_TAIL_TOKENS);
    self->ids[self->length++] = -1;
    return true;
}

/* Appends each way in which `breaker` can begin in the token in hand. */
static bool append_matches(collector *self, llama_token token, const char *breaker) {
    size_t length = 0;
    while (breaker && breaker[length] && length < MAX_BREAKER_BYTES)
        length++;
    if (length == 0 || !self->piece)
        return true;

    for (size_t start = 0; start < self->piece_length; start++) {
        size_t left = self->piece_length - start;
        size_t shared = left < length ? left : length;
        if (memcmp(self->piece + start, breaker, shared) != 0)
            continue;
        if (!append(self, token, breaker + shared, length - shared))
            return false;
        if (shared == length) /* a token that holds the whole string breaks by itself */
            break;
    }
    return true;
}

tokpick_status tokpick_llama_dry_breakers(const struct llama_vocab *vocab,
                                          const char *const *strings, size_t count,
                                          int32_t **sequences, size_t *length) {
    collector self = {vocab, NULL, 0, 0, NULL, 0, 0};
    bool ok = true;
    for (llama_token token = 0; ok && token < llama_vocab_n_tokens(vocab); token++) {
        ok = read_piece(&self, token);
        for (size_t i = 0; ok && i < count; i++)
            ok = append_matches(&self, token, strings[i]);
    }
    free(self.piece);
    if (!ok)
        free(self.ids);
    *sequences = ok ? self.ids : NULL;
    *length = ok ? self.length : 0;
    return ok ? TOKPICK_OK : TOKPICK_OUT_OF_MEMORY;
}
