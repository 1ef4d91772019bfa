/* Command-line flags as tables, from which both getopt_long's input and the help are made. */
#ifndef TOKPICK_TOOLS_FLAGS_H
#define TOKPICK_TOOLS_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stores `text` in `field` and returns NULL, or returns what the text should have been. */
typedef const char *flag_reader(const char *text, void *field);

typedef struct flag {
    char letter; /* or 0 */
    const char *name;
    const char *alias;      /* or NULL */
    const char *value_name; /* NULL if the flag takes no value */
    flag_reader *read;
    size_t offset; /* of the field in the group's target */
    const char *help;
} flag;

typedef struct flag_group {
    const char *title;
    const flag *flags; /* ended by {0} */
    void *target;
    uint64_t *given; /* or NULL: bit i is set if flags[i] is given */
} flag_group;

/* Zeroed at first. Its ids live until the program ends. */
typedef struct id_list {
    int32_t *ids;
    size_t count;
} id_list;

enum { MAX_TEXTS = 64 };

typedef struct text_list {
    const char *items[MAX_TEXTS];
    size_t count;
} text_list;

/* realloc for `count` items, even none. It ends the program if it fails. */
void *resized(void *items, size_t count, size_t item_size);

void id_list_append(id_list *list, int32_t id);

/* Names, ended by NULL, as "a, b or c"; valid until the next call. */
const char *flag_choices(const char *const *names);

/* The index in such names of the one that a word spells, with - and _ alike; or -1. */
int flag_index_of(const char *word, size_t length, const char *const *names);

#define LABELS_HELP "what whole numbers at a text's edge are: ids, skip or logits"

flag_reader flag_switch;   /* bool */
flag_reader flag_text;     /* const char * */
flag_reader flag_texts;    /* text_list: appends */
flag_reader flag_labels;   /* logits_labels */
flag_reader flag_isa;      /* tokpick_isa */
flag_reader flag_number;   /* double */
flag_reader flag_integer;  /* int64_t */
flag_reader flag_unsigned; /* uint64_t */
flag_reader flag_ids;      /* id_list: appends "1,2,3", "1 2 3" or "[1, 2, 3]" */

/* Returns the index in argv of the first operand, or -1 after a line on standard error. */
int flags_parse(const char *program, int argc, char **argv, const flag_group *groups, size_t count);

void flags_print_help(const flag_group *groups, size_t count);

#endif
