#include "vectors.h"

#include <stdlib.h>
#include <string.h>

#include "random.h"

void golden_fill_row(float *logits) {
    rng random = {2026};
    for (size_t id = 0; id < GOLDEN_VOCAB; id++) {
        uint64_t bits = rng_next(&random);
        int steps = (int)(bits % 4096 + bits / 4096 % 4096) + (bits >> 54 ? 0 : 6000);
        logits[id] = (float)steps / 512;
    }
}

static _Noreturn void refuse(const char *text) {
    fprintf(stderr, "cannot read \"%s\" in a golden vector\n", text);
    exit(EXIT_FAILURE);
}

static size_t index_of(const char *name, const char *const *names) {
    for (size_t i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    refuse(name);
}

/* Reads "1,2" or "1:0.5,2:-3". */
static const int32_t *read_list(golden_vector *vector, char *text, size_t *length) {
    size_t first = vector->id_count;
    do {
        if (vector->id_count == GOLDEN_MAX_IDS)
            refuse(text);
        vector->ids[vector->id_count] = (int32_t)strtol(text, &text, 10);
        vector->values[vector->id_count++] = *text == ':' ? strtod(text + 1, &text) : 0;
    } while (*text++ == ',');
    *length = vector->id_count - first;
    return vector->ids + first;
}

static void read_param(golden_vector *vector, const char *name, char *text) {
    const tokpick_param_info *info;
    for (size_t i = 0; (info = tokpick_param_at(i)) && strcmp(name, info->name) != 0;)
        i++;
    if (!info)
        refuse(name);
    tokpick_params *params = &vector->params;
    void *field = (char *)params + info->offset;
    switch (info->type) {
    case TOKPICK_PARAM_DOUBLE:
        *(double *)field = strtod(text, NULL);
        break;
    case TOKPICK_PARAM_INT64:
    case TOKPICK_PARAM_UINT64:
        *(uint64_t *)field = strtoull(text, NULL, 10);
        break;
    case TOKPICK_PARAM_ORDER:
        params->order = (tokpick_order)index_of(text, info->names);
        break;
    case TOKPICK_PARAM_BIAS:
        params->bias_values = vector->values + vector->id_count;
        params->bias_ids = read_list(vector, text, &params->bias_count);
        break;
    default:
        *(const int32_t **)field = read_list(vector, text, (size_t *)((const int32_t **)field + 1));
    }
}

bool golden_read(FILE *file, golden_vector *vector) {
    static const char *const dtypes[] = {"f32", "f16", "bf16", NULL};
    char line[512];
    do {
        if (!fgets(line, sizeof line, file))
            return false;
    } while (strchr("#\r\n", line[0]));

    *vector = (golden_vector){.params = TOKPICK_PARAMS_INIT};
    size_t steps = 0;
    for (char *name = strtok(line, " \r\n"); name; name = strtok(NULL, " \r\n")) {
        char *text = strchr(name, '=');
        if (!text)
            refuse(name);
        *text++ = '\0';
        if (strcmp(name, "dtype") == 0)
            vector->dtype = (tokpick_dtype)index_of(text, dtypes);
        else if (strcmp(name, "allow_every") == 0)
            vector->allow_every = strtoul(text, NULL, 10);
        else if (strcmp(name, "prompt") == 0)
            vector->prompt = read_list(vector, text, &vector->prompt_length);
        else if (strcmp(name, "kept") == 0)
            vector->kept = strtoul(text, NULL, 10);
        else if (strcmp(name, "logprob") == 0)
            vector->logprob = strtod(text, NULL);
        else if (strcmp(name, "tokens") == 0)
            vector->tokens = read_list(vector, text, &steps);
        else
            read_param(vector, name, text);
    }
    if (steps != GOLDEN_STEPS)
        refuse("tokens");
    return true;
}
