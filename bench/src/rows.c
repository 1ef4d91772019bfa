#include "rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "logits.h"
#include "real.h"

enum { ROWS_IN_ROTATION = 32, FEATURE_VOCAB = 128256, MISALIGNMENT = 16, MOST_BUILT_IN = 64 };

static row_set describe_rows(const char *name, unsigned uses, size_t length, size_t count) {
    row_set set = {
        .uses = uses, .length = length, .count = count, .stride = (length + 15) / 16 * 16};
    snprintf(set.name, sizeof set.name, "%s", name);
    return set;
}

static float *allocate_form(row_set *set, row_form form) {
    set->stored[form] = bench_allocate(set->count * set->stride * sizeof(float) + MISALIGNMENT);
    return (float *)set->stored[form];
}

row_set rows_invent(row_shape shape, unsigned uses, size_t length) {
    row_set set =
        describe_rows(shape_name(shape), uses, length, uses == ON_HUGE ? 4 : ROWS_IN_ROTATION);
    set.shape = shape;
    return set;
}

static row_set real_rows(const char *name, logits_table *table) {
    row_set set =
        describe_rows(name, ON_GRID | ON_REAL | ON_SWEEP, table->length, table->row_count);
    float *logits = allocate_form(&set, AS_F32);
    for (size_t r = 0; r < set.count; r++)
        logits_narrow(table, r, logits + r * set.stride);
    logits_free(table);
    return set;
}

static void check_rows(row_set *set) {
    tokpick_workspace *ws;
    bench_require(tokpick_workspace_create(set->length, TOKPICK_ISA_AUTO, &ws));
    for (size_t r = 0; r < set->count; r++) {
        tokpick_row row = rows_in_form(set, r, AS_F32);
        int32_t token;
        if (tokpick_argmax(ws, &row, &token))
            bench_fail("row %zu: %s", r, tokpick_last_error());
    }
    tokpick_workspace_destroy(ws);
}

static bool is_name_taken(const char *name, const row_set *sets, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(sets[i].name, name) == 0)
            return true;
    return false;
}

/* Without folder or extension, in characters that are safe in a case's name. */
static void name_of_file(const char *path, char *name, size_t size) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    const char *slash = strrchr(path, '/');
    snprintf(name, size, "%s", slash ? slash + 1 : path);
    char *extension = strrchr(name, '.');
    if (extension && extension != name)
        *extension = '\0';
    for (char *c = name; *(c += strspn(c, safe)); c++)
        *c = '_';
}

/* Files of one name, from different folders, become NAME, NAME-2 and so on. */
static row_set rows_of_file(const char *path, logits_labels labels, const row_set *earlier,
                            size_t earlier_count) {
    logits_table table;
    logits_error error;
    bench_subject(path);
    if (!logits_read(path, (logits_hints){.labels = labels}, &table, &error))
        bench_fail("%s", error.message);
    char stem[48];
    name_of_file(path, stem, sizeof stem);
    row_set set = real_rows(stem, &table);
    for (int copy = 2; is_name_taken(set.name, earlier, earlier_count); copy++)
        snprintf(set.name, sizeof set.name, "%s-%d", stem, copy);
    set.uses |= ON_LARGE | (earlier_count == 0 ? ON_HEADLINE : 0);
    if (set.length > 1000) /* or a history could ban them all */
        set.uses |= ON_FEATURES | ON_STATE;
    check_rows(&set);
    bench_subject(NULL);
    return set;
}

static unsigned uses_of_everyday(row_shape shape, size_t length) {
    unsigned uses = ON_GRID;
    if (length == FEATURE_VOCAB || length == 262144)
        uses |= ON_LARGE;
    if (length == FEATURE_VOCAB)
        uses |= shape == SHAPE_FLAT ? ON_HARD : ON_FEATURES;
    if (shape == SHAPE_ZIPF && length != 50257) /* of the three, it costs most like a real row */
        uses |= ON_SWEEP;
    if (shape == SHAPE_ZIPF && (length == 50257 || length == 262144))
        uses |= ON_STATE;
    return uses;
}

size_t rows_list(const char *const *paths, size_t path_count, logits_labels labels,
                 row_set **sets) {
    static const size_t lengths[] = {32000, 50257, FEATURE_VOCAB, 151936, 262144};
    row_set *list = *sets = bench_allocate((path_count + MOST_BUILT_IN) * sizeof *list);
    size_t count = 0;
    for (; count < path_count; count++)
        list[count] = rows_of_file(paths[count], labels, list, count);
    if (count > 0)
        return count;

    for (const embedded_file *file = embedded_files; file->name; file++) {
        logits_table table;
        logits_error error;
        if (!logits_parse(file->bytes, file->size, LOGITS_LABELS_UNSAID, &table, &error))
            bench_fail("%s: %s", file->name, error.message);
        list[count] = real_rows(file->name, &table);
        list[count++].uses |= strcmp(file->name, "gpt2") == 0 ? ON_HEADLINE : 0;
    }
    for (size_t i = 0; i < COUNT(lengths); i++)
        for (row_shape shape = SHAPE_PEAKED; shape <= SHAPE_FLAT; shape++)
            list[count++] = rows_invent(shape, uses_of_everyday(shape, lengths[i]), lengths[i]);
    for (row_shape shape = SHAPE_EQUAL; shape < SHAPE_COUNT; shape++)
        list[count++] = rows_invent(shape, ON_HARD, FEATURE_VOCAB);
    list[count++] = rows_invent(SHAPE_FLAT, ON_HUGE, 2621440);
    return count;
}

const float *rows_at(row_set *set, size_t index) {
    if (!set->stored[AS_F32]) {
        rng random = {set->length * SHAPE_COUNT + (size_t)set->shape};
        float *logits = allocate_form(set, AS_F32);
        for (size_t r = 0; r < set->count; r++)
            shape_fill(set->shape, &random, logits + r * set->stride, set->length);
    }
    return (const float *)set->stored[AS_F32] + index % set->count * set->stride;
}

static char *place_of(const row_set *set, size_t index, row_form form) {
    size_t offset = index % set->count * set->stride * sizeof(float);
    return set->stored[form] + offset + (form == AS_UNALIGNED ? MISALIGNMENT : 0);
}

tokpick_row rows_in_form(row_set *set, size_t index, row_form form) {
    if (form == AS_F32)
        return tokpick_row_f32(rows_at(set, index), set->length);
    tokpick_dtype dtype = form == AS_F16    ? TOKPICK_F16
                          : form == AS_BF16 ? TOKPICK_BF16
                                            : TOKPICK_F32;
    if (!set->stored[form]) {
        allocate_form(set, form);
        float *copy = bench_allocate(set->length * sizeof(float));
        for (size_t r = 0; r < set->count; r++) {
            memcpy(copy, rows_at(set, r), set->length * sizeof(float));
            shape_store(dtype, copy, set->length, place_of(set, r, form));
        }
        free(copy);
    }
    return tokpick_row_of(dtype, place_of(set, index, form), set->length);
}

/* A file's neighbouring rows come from one text. The step is a prime above any count. */
size_t rows_turn(const row_set *set, uint64_t turn) {
    return (size_t)(turn % set->count * 2654435761u % set->count);
}
