#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "logits.h"
#include "real.h"
#include "shapes.h"

enum { CACHE_LINE = 64, ROWS_IN_ROTATION = 32, FEATURE_VOCAB = 128256 };

void *bench_allocate(size_t bytes) {
    bytes = (bytes / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    if (!memory) {
        fputs("tokpick-bench: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memset(memory, 0, bytes);
}

static row_set describe_rows(const char *name, unsigned uses, size_t length, size_t count) {
    row_set set = {
        .uses = uses, .length = length, .count = count, .stride = (length + 15) / 16 * 16};
    snprintf(set.name, sizeof set.name, "%s", name);
    return set;
}

static row_set invented_rows(row_shape shape, unsigned uses, size_t length) {
    row_set set =
        describe_rows(shape_name(shape), uses, length, uses == ON_HUGE ? 4 : ROWS_IN_ROTATION);
    set.shape = (int)shape;
    return set;
}

static row_set rows_of_table(const char *name, unsigned uses, logits_table *table) {
    row_set set = describe_rows(name, uses, table->length, table->row_count);
    set.logits = bench_allocate(set.count * set.stride * sizeof(float));
    for (size_t r = 0; r < set.count; r++)
        logits_narrow(table, r, logits_shift(table, r), set.logits + r * set.stride);
    logits_free(table);
    return set;
}

static void refuse(const char *path, const char *cause) {
    fprintf(stderr, "tokpick-bench: %s: %s\n", path, cause);
    exit(EXIT_FAILURE);
}

static void check_rows(row_set *set, const char *path) {
    tokpick_workspace *ws;
    bench_require(tokpick_workspace_create(set->length, TOKPICK_ISA_AUTO, &ws));
    for (size_t r = 0; r < set->count; r++) {
        tokpick_row row = tokpick_row_f32(rows_at(set, r), set->length);
        int32_t token;
        char cause[128];
        if (tokpick_argmax(ws, &row, &token)) {
            snprintf(cause, sizeof cause, "row %zu: %s", r, tokpick_last_error());
            refuse(path, cause);
        }
    }
    tokpick_workspace_destroy(ws);
}

/* The set takes the file's name, in characters that are safe in a case's name and in a filter. */
static row_set rows_of_file(const char *path) {
    logits_table table;
    logits_error error;
    if (!logits_read(path, &table, &error))
        refuse(path, error.message);
    const char *slash = strrchr(path, '/');
    unsigned features = table.length > 1000 ? ON_FEATURES : 0; /* or a history could ban them all */
    row_set set = rows_of_table(slash ? slash + 1 : path, ON_GRID | ON_LARGE | features, &table);
    char *extension = strrchr(set.name, '.');
    if (extension && extension != set.name)
        *extension = '\0';
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    for (char *c = set.name; *(c += strspn(c, safe)); c++)
        *c = '_';
    check_rows(&set, path);
    return set;
}

size_t rows_list(const char *const *paths, size_t path_count, row_set **sets) {
    static const size_t sizes[] = {32000, 50257, FEATURE_VOCAB, 151936, 262144};
    row_set *list = *sets = bench_allocate((path_count + 64) * sizeof *list);
    size_t count = 0;
    for (; count < path_count; count++)
        list[count] = rows_of_file(paths[count]);
    if (count > 0)
        return count;

    for (const embedded_file *file = embedded_files; file->name; file++) {
        logits_table table;
        logits_error error;
        if (!logits_parse(file->bytes, file->size, &table, &error))
            refuse(file->name, error.message);
        list[count++] = rows_of_table(file->name, ON_GRID, &table);
    }
    for (size_t s = 0; s < COUNT(sizes); s++) {
        for (row_shape shape = SHAPE_PEAKED; shape <= SHAPE_FLAT; shape++) {
            unsigned uses =
                ON_GRID | (sizes[s] == FEATURE_VOCAB || sizes[s] == 262144 ? ON_LARGE : 0);
            if (sizes[s] == FEATURE_VOCAB)
                uses |= shape == SHAPE_FLAT ? ON_HARD : ON_FEATURES;
            list[count++] = invented_rows(shape, uses, sizes[s]);
        }
    }
    for (row_shape shape = SHAPE_EQUAL; shape < SHAPE_COUNT; shape++)
        list[count++] = invented_rows(shape, ON_HARD, FEATURE_VOCAB);
    list[count++] = invented_rows(SHAPE_FLAT, ON_HUGE, 2621440);
    return count;
}

const float *rows_at(row_set *set, size_t index) {
    if (!set->logits) {
        rng random = {set->length * SHAPE_COUNT + (size_t)set->shape};
        set->logits = bench_allocate(set->count * set->stride * sizeof(float));
        for (size_t r = 0; r < set->count; r++)
            shape_fill((row_shape)set->shape, &random, set->logits + r * set->stride, set->length);
    }
    return set->logits + index % set->count * set->stride;
}
