/* Constraints as masks: an allow-list of ids, and a choice among labels. */
#include "decode/saving.h"
#include "dispatch/guard.h"
#include "sampler/params.h"
#include "sampler/trie.h"

struct tokpick_choice {
    const char *cause;
    tp_trie labels;
    int32_t end_token;
    uint32_t node; /* where the accepted tokens lead */
    bool chosen;
    uint32_t *mask;

    /* For saving: the labels as they were given, then the accepted tokens. */
    int32_t *tokens;
    size_t vocab, labels_length, accepted;
};

static void flip_mask_bit(uint32_t *mask, int32_t token) { mask[token / 32] ^= 1u << token % 32; }

tokpick_status tokpick_mask_allow(const int32_t *ids, size_t count, uint32_t *mask,
                                  size_t mask_words) {
    TP_REQUIRE(ids || count == 0, "ids is NULL");
    TP_REQUIRE(mask && mask_words > 0, "mask is NULL or empty");
    TP_LIMIT(count <= TOKPICK_MAX_HISTORY, "count is past TOKPICK_MAX_HISTORY");
    TP_LIMIT(mask_words <= TOKPICK_MAX_VOCAB / 32, "mask_words is past TOKPICK_MAX_VOCAB / 32");
    for (size_t i = 0; i < count; i++)
        TP_REQUIRE(ids[i] >= 0 && (size_t)ids[i] / 32 < mask_words, "ids must be inside the mask");
    memset(mask, 0, mask_words * sizeof *mask);
    for (size_t i = 0; i < count; i++)
        mask[ids[i] / 32] |= 1u << ids[i] % 32;
    return TOKPICK_OK;
}

/* Ids are small, and so are the words of a mask that allows few tokens. But such a mask is as long
 * as the row needs, give or take a padded vocabulary, and has runs of zeros. */
tokpick_status tokpick_mask_check(const uint32_t *mask, size_t mask_words, size_t vocab) {
    TP_REQUIRE(mask || mask_words == 0, "mask is NULL");
    size_t needed = vocab / 32 + (vocab % 32 > 0), count = mask_words;
    bool fits = tp_max_size(count, needed) - tp_min_size(count, needed) <= needed / 8;
    while (count > 0 && mask[count - 1] == UINT32_MAX) /* the -1 after a short list of ids */
        count--;
    for (size_t i = 0; i < count; i++)
        if (mask[i] >= vocab || (fits && i > 0 && mask[i] == mask[i - 1]))
            return TOKPICK_OK;
    TP_REQUIRE(count == 0 || (fits && mask_words < 8),
               "mask looks like token ids or a flag for each token, but must have 32 tokens in "
               "each word; give ids as allowed_ids");
    return TOKPICK_OK;
}

/* Turns the present node's tokens on, or off again, so that a step never costs a whole mask. */
static void flip_allowed_tokens(tokpick_choice *choice) {
    if (choice->chosen)
        return;
    const tp_trie_node *nodes = choice->labels.nodes, *node = &nodes[choice->node];
    for (uint32_t i = 0; i < node->child_count; i++)
        flip_mask_bit(choice->mask, nodes[node->first_child + i].symbol);
    if (node->word >= 0)
        flip_mask_bit(choice->mask, choice->end_token);
}

static void move_choice(tokpick_choice *choice, uint32_t node, bool chosen) {
    flip_allowed_tokens(choice);
    choice->node = node;
    choice->chosen = chosen;
    flip_allowed_tokens(choice);
}

static tokpick_status check_labels(const int32_t *labels, size_t length, int32_t end_token,
                                   size_t vocab) {
    TP_REQUIRE(labels && length > 0, "labels is NULL or empty");
    TP_TRY(tp_check_vocab(vocab));
    TP_LIMIT(length <= TOKPICK_MAX_HISTORY, "labels_length is past TOKPICK_MAX_HISTORY");

    TP_REQUIRE(end_token >= -1 && end_token < (int32_t)vocab,
               "end_token must be -1 or inside the vocabulary");
    for (size_t i = 0; i < length; i++) {
        if (labels[i] == -1) {
            TP_REQUIRE(i > 0 && labels[i - 1] != -1, "a label is empty");
            continue;
        }
        TP_REQUIRE(labels[i] >= 0 && labels[i] < (int32_t)vocab,
                   "a label has a token outside the vocabulary");
        TP_REQUIRE(labels[i] != end_token, "a label contains end_token");
    }
    return TOKPICK_OK;
}

static tokpick_status build_choice(tokpick_choice *choice, const int32_t *labels, size_t length,
                                   size_t vocab) {
    TP_TRY(tp_trie_of_sequences(&choice->labels, labels, length));
    TP_REQUIRE(!choice->labels.has_duplicates, "two labels are the same");
    for (uint32_t i = 0; i < choice->labels.node_count; i++) {
        const tp_trie_node *node = &choice->labels.nodes[i];
        TP_REQUIRE(node->word < 0 || node->child_count == 0 || choice->end_token >= 0,
                   "one label is a prefix of another, which needs an end_token");
    }
    choice->mask = (uint32_t *)calloc((vocab + 31) / 32, sizeof *choice->mask);
    choice->tokens = tp_copy_of_ids(labels, length, length + 1);
    TP_ALLOCATED(choice->mask && choice->tokens, "the choice");
    choice->vocab = vocab;
    choice->labels_length = length;
    flip_allowed_tokens(choice);
    return TOKPICK_OK;
}

tokpick_status tokpick_choice_create(const int32_t *labels, size_t labels_length, int32_t end_token,
                                     size_t vocab, tokpick_choice **out) {
    TP_CLEAR(out, NULL);
    TP_TRY(check_labels(labels, labels_length, end_token, vocab));
    tokpick_choice *choice = (tokpick_choice *)calloc(1, sizeof *choice);
    TP_ALLOCATED(choice, "the choice");
    choice->end_token = end_token;
    TP_HAND_OVER(build_choice(choice, labels, labels_length, vocab), choice, tokpick_choice_destroy,
                 out);
}

void tokpick_choice_destroy(tokpick_choice *choice) {
    if (!choice)
        return;
    tp_trie_free(&choice->labels);
    free(choice->mask);
    free(choice->tokens);
    free(choice);
}

void tokpick_choice_reset(tokpick_choice *choice) {
    if (!choice)
        return;
    move_choice(choice, TP_TRIE_ROOT, false);
    choice->accepted = 0;
}

const uint32_t *tokpick_choice_mask(const tokpick_choice *choice) {
    return choice ? choice->mask : NULL;
}

static tokpick_status follow_token(tokpick_choice *choice, int32_t token, int32_t *label) {
    TP_CLEAR(label, -1);
    TP_REQUIRE(choice, "choice is NULL");
    TP_REQUIRE(!choice->chosen, "a label is already chosen; reset the choice first");
    const tp_trie_node *nodes = choice->labels.nodes;
    if (token == choice->end_token && nodes[choice->node].word >= 0) {
        move_choice(choice, choice->node, true);
    } else {
        uint32_t child = tp_trie_child(&choice->labels, choice->node, token);
        TP_REQUIRE(child != TP_TRIE_ROOT, "token is not one that the choice's mask allows");
        move_choice(choice, child, nodes[child].child_count == 0);
    }
    choice->tokens[choice->labels_length + choice->accepted++] = token;
    if (choice->chosen)
        *label = nodes[choice->node].word;
    return TOKPICK_OK;
}

tokpick_status tokpick_choice_accept(tokpick_choice *choice, int32_t token, int32_t *label) {
    return tp_note_failure(choice, follow_token(choice, token, label));
}

/* ---- Saving. The accepted tokens stand for the state, so the trie's layout is free to change. */

static void write_choice(tp_writer *writer, const void *object) {
    const tokpick_choice *choice = (const tokpick_choice *)object;
    tp_put(writer, choice->vocab, 4);
    tp_put(writer, (uint32_t)choice->end_token, 4);
    tp_put_ids(writer, choice->tokens, choice->labels_length);
    tp_put_ids(writer, choice->tokens + choice->labels_length, choice->accepted);
}

static const tp_saved_kind saved_choice = {'C', 1, write_choice};

tokpick_status tokpick_choice_save(const tokpick_choice *choice, void *bytes, size_t capacity,
                                   size_t *length) {
    return tp_note_failure(choice, tp_save(&saved_choice, choice, bytes, capacity, length));
}

static tokpick_status get_accepted_tokens(tp_reader *fields, tokpick_choice *choice) {
    for (size_t left = tp_get_count(fields, sizeof(int32_t)); left > 0; left--) {
        int32_t token, label;
        tp_get_ids(fields, &token, 1);
        TP_INTACT(follow_token(choice, token, &label) == TOKPICK_OK);
    }
    return tp_close_saved(fields);
}

tokpick_status tokpick_choice_restore(const void *bytes, size_t length, tokpick_choice **out) {
    TP_CLEAR(out, NULL);
    tp_restorer saved;
    TP_TRY(tp_begin_restoring(&saved, &saved_choice, bytes, length));
    size_t vocab = (size_t)tp_get(&saved.fields, 4), labels_length;
    int32_t end_token = (int32_t)(uint32_t)tp_get(&saved.fields, 4);
    const int32_t *labels = tp_next_ids(&saved, &labels_length);
    tokpick_choice *choice;
    tokpick_status status = tp_end_restoring(
        &saved, tokpick_choice_create(labels, labels_length, end_token, vocab, &choice));
    TP_HAND_OVER(status ? status : get_accepted_tokens(&saved.fields, choice), choice,
                 tokpick_choice_destroy, out);
}
