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

/* Thousands of tokens end in a breaker's first letter, so each rest of it is tokenized once. */
typedef struct breaker {
    const char *text;
    size_t length;
    struct {
        bool is_known;
        size_t count;
        int32_t ids[MAX_TAIL_TOKENS];
    } tails[MAX_BREAKER_BYTES + 1]; /* by the bytes that the first token holds */
} breaker;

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

static void tokenize_tail(const struct llama_vocab *vocab, breaker *word, size_t shared) {
    int32_t ids[MAX_BREAKER_TOKENS];
    int32_t count = shared == word->length ? 0
                                           : llama_tokenize(vocab, word->text + shared,
                                                            (int32_t)(word->length - shared), ids,
                                                            MAX_BREAKER_TOKENS, false, false);
    count = count < 0 ? 0 : count < MAX_TAIL_TOKENS ? count : (int32_t)MAX_TAIL_TOKENS;
    word->tails[shared].is_known = true;
    word->tails[shared].count = (size_t)count;
    memcpy(word->tails[shared].ids, ids, (size_t)count * sizeof *ids);
}

/* Appends `head`, the tokens of the rest of `word`, and the -1 that ends a sequence. */
static bool append(collector *self, llama_token head, breaker *word, size_t shared) {
    if (self->length + MAX_TAIL_TOKENS + 2 > self->capacity) {
        self->capacity = 2 * (self->length + MAX_TAIL_TOKENS + 2);
        int32_t *grown = (int32_t *)realloc(self->ids, self->capacity * sizeof(int32_t));
        if (!grown)
            return false;
        self->ids = grown;
    }
    if (!word->tails[shared].is_known)
        tokenize_tail(self->vocab, word, shared);
    self->ids[self->length++] = head;
    memcpy(self->ids + self->length, word->tails[shared].ids,
           word->tails[shared].count * sizeof head);
    self->length += word->tails[shared].count;
    self->ids[self->length++] = -1;
    return true;
}

/* Appends each way in which `word` can begin in the token in hand. */
static bool append_matches(collector *self, llama_token token, breaker *word) {
    for (size_t start = 0; word->length > 0 && start < self->piece_length; start++) {
        size_t left = self->piece_length - start;
        size_t shared = left < word->length ? left : word->length;
        if (self->piece[start] != word->text[0] ||
            memcmp(self->piece + start, word->text, shared) != 0)
            continue;
        if (!append(self, token, word, shared))
            return false;
        if (shared == word->length) /* a token that holds the whole string breaks by itself */
            break;
    }
    return true;
}

tokpick_status tokpick_llama_dry_breakers(const struct llama_vocab *vocab,
                                          const char *const *strings, size_t count,
                                          int32_t **sequences, size_t *length) {
    collector self = {vocab, NULL, 0, 0, NULL, 0, 0};
    breaker *words = (breaker *)calloc(count + 1, sizeof *words);
    bool ok = words != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        words[i].text = strings[i];
        while (strings[i] && strings[i][words[i].length] && words[i].length < MAX_BREAKER_BYTES)
            words[i].length++;
    }
    for (llama_token token = 0; ok && count > 0 && token < llama_vocab_n_tokens(vocab); token++) {
        ok = read_piece(&self, token);
        for (size_t i = 0; ok && self.piece && i < count; i++)
            ok = append_matches(&self, token, &words[i]);
    }
    free(words);
    free(self.piece);
    if (!ok)
        free(self.ids);
    *sequences = ok ? self.ids : NULL;
    *length = ok ? self.length : 0;
    return ok ? TOKPICK_OK : TOKPICK_OUT_OF_MEMORY;
}
