/* The state of a stopper. */
#ifndef TOKPICK_DECODE_STOPPER_H
#define TOKPICK_DECODE_STOPPER_H

#include "decode/matcher.h"

#define TP_UTF8_MAX_UNFINISHED 3
#define TP_REPLACEMENT "\xEF\xBF\xBD" /* U+FFFD */
#define TP_REPLACEMENT_BYTES 3

struct tokpick_stopper {
    const char *cause;
    int32_t *end_token_list;
    size_t end_token_count;
    tp_trie end_tokens;
    tp_matcher matcher;
    uint64_t min_tokens;
    uint64_t max_tokens;   /* none at 0 */
    uint64_t context_room; /* what the prompt leaves of the context; no limit at 0 */
    bool show_string;

    uint64_t generated;
    uint32_t state; /* the matcher's */
    int32_t match;
    bool stopped;

    /* The bytes from `shown` up to `end` are held back. */
    char *buffer;
    size_t shown, end;
    char *text; /* what the latest call showed */
};

#endif
