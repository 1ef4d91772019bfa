#include "flags.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "readers/logits.h"
#include "tokpick.h"

enum { MAX_NAMES = 128, FIRST_LONG_CODE = 256, HELP_COLUMN = 30, HELP_WIDTH = 100 };

const char *flag_switch(const char *text, void *field) {
    (void)text;
    *(bool *)field = true;
    return NULL;
}

const char *flag_text(const char *text, void *field) {
    *(const char **)field = text;
    return NULL;
}

const char *flag_texts(const char *text, void *field) {
    text_list *list = field;
    if (list->count == MAX_TEXTS)
        return "to be given at most 64 times";
    list->items[list->count++] = text;
    return NULL;
}

const char *flag_choices(const char *const *names) {
    static char text[512];
    for (size_t i = 0, used = 0; names[i] && used < sizeof text; i++) {
        const char *joint = i == 0 ? "" : names[i + 1] ? ", " : " or ";
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s", joint, names[i]);
    }
    return text;
}

int flag_index_of(const char *word, size_t length, const char *const *names) {
    for (int i = 0; names[i]; i++) {
        size_t same = 0;
        while (same < length &&
               (word[same] == names[i][same] || (word[same] == '-' && names[i][same] == '_')))
            same++;
        if (same == length && !names[i][same])
            return i;
    }
    return -1;
}

const char *flag_labels(const char *text, void *field) {
    static const char *const names[] = {"ids", "skip", "logits", NULL};
    int index = flag_index_of(text, strlen(text), names);
    *(logits_labels *)field = (logits_labels)(LOGITS_LABELS_IDS + index);
    return index < 0 ? flag_choices(names) : NULL;
}

const char *flag_isa(const char *text, void *field) {
    const char *names[MAX_NAMES + 1] = {NULL};
    for (int isa = 0; isa < MAX_NAMES; isa++)
        names[isa] = tokpick_isa_name((tokpick_isa)isa);
    return tokpick_isa_from_name(text, field) ? flag_choices(names) : NULL;
}

const char *flag_number(const char *text, void *field) {
    char *end;
    double value = strtod(text, &end);
    if (*end == ',')
        return "a number with a decimal point, not a comma";
    if (end == text || *end || !isfinite(value))
        return "a finite number";
    *(double *)field = value;
    return NULL;
}

const char *flag_integer(const char *text, void *field) {
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno)
        return "a whole number of at most 64 bits";
    *(int64_t *)field = value;
    return NULL;
}

const char *flag_unsigned(const char *text, void *field) {
    char *end;
    errno = 0;
    unsigned long long value = strtoull(text, &end, 10);
    if (end == text || *end || errno || strchr(text, '-'))
        return "a whole number from 0 to 2^64 - 1";
    *(uint64_t *)field = value;
    return NULL;
}

void *resized(void *items, size_t count, size_t item_size) {
    items = realloc(items, count ? count * item_size : 1);
    if (!items)
        errx(EXIT_FAILURE, "out of memory");
    return items;
}

void id_list_append(id_list *list, int32_t id) {
    list->ids = resized(list->ids, list->count + 1, sizeof id);
    list->ids[list->count++] = id;
}

const char *flag_ids(const char *text, void *field) {
    static const char separators[] = ", \t\r\n[]";
    for (char *end; *(text += strspn(text, separators)); text = end) {
        long long id = strtoll(text, &end, 10);
        if (end == text || !strchr(separators, *end) || id < INT32_MIN || id > INT32_MAX)
            return "token ids such as 15,7,42";
        id_list_append(field, (int32_t)id);
    }
    return NULL;
}

typedef struct bound_flag {
    const char *name;
    flag_reader *read;
    void *field;
    uint64_t *given, bit;
} bound_flag;

/* getopt_long's input, and the flag for each code that it returns: a letter, or a name's own. */
typedef struct flag_index {
    struct option names[MAX_NAMES + 1];
    char letters[2 * MAX_NAMES + 2];
    int count;
    bound_flag by_code[FIRST_LONG_CODE + MAX_NAMES];
} flag_index;

static void add_name(flag_index *index, const char *name, const flag *f, const flag_group *group) {
    if (!name || index->count == MAX_NAMES)
        return;
    int code = FIRST_LONG_CODE + index->count;
    int takes_value = f->value_name ? required_argument : no_argument;
    index->names[index->count++] = (struct option){name, takes_value, NULL, code};
    index->by_code[code] = (bound_flag){name, f->read, (char *)group->target + f->offset,
                                        group->given, (uint64_t)1 << (f - group->flags)};
    if (f->letter && name == f->name) {
        index->by_code[(unsigned char)f->letter] = index->by_code[code];
        sprintf(strchr(index->letters, '\0'), "%c%s", f->letter, f->value_name ? ":" : "");
    }
}

/* How much of a user's word fits a one-line message. */
static int shown(const char *text) {
    int length = 0;
    while (length < 60 && text[length] && !iscntrl((unsigned char)text[length]))
        length++;
    return length;
}

int flags_parse(const char *program, int argc, char **argv, const flag_group *groups,
                size_t count) {
    flag_index index = {.letters = ""};
    for (size_t g = 0; g < count; g++) {
        for (const flag *f = groups[g].flags; f->name; f++) {
            add_name(&index, f->name, f, &groups[g]);
            add_name(&index, f->alias, f, &groups[g]);
        }
    }
    argv[0] = (char *)program; /* getopt_long begins its own messages with it */
    for (int code; (code = getopt_long(argc, argv, index.letters, index.names, NULL)) != -1;) {
        bound_flag met = index.by_code[code];
        if (!met.read)
            return -1;
        const char *needed = met.read(optarg, met.field);
        if (needed) {
            fprintf(stderr, "%s: --%s needs %s; got '%.*s'\n", program, met.name, needed,
                    shown(optarg), optarg);
            return -1;
        }
        if (met.given)
            *met.given |= met.bit;
    }
    return optind;
}

/* Continues a line of `width` characters from the help's column, and breaks it between words. */
static void print_wrapped(const char *text, int width) {
    while (*(text += strspn(text, " "))) {
        int length = (int)strcspn(text, " ");
        if (width + 1 + length > HELP_WIDTH) {
            putchar('\n');
            width = 0;
        }
        width +=
            printf("%*s %.*s", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", length, text);
        text += length;
    }
    putchar('\n');
}

void flags_print_help(const flag_group *groups, size_t count) {
    for (size_t g = 0; g < count; g++) {
        printf("\n%s:\n", groups[g].title);
        for (const flag *f = groups[g].flags; f->name; f++) {
            int width = f->letter ? printf("  -%c, ", f->letter) : printf("      ");
            width += printf("--%s %s", f->name, f->value_name ? f->value_name : "");
            print_wrapped(f->help, width);
            if (f->alias)
                printf("%*s (also --%s)\n", HELP_COLUMN, "", f->alias);
        }
    }
}
