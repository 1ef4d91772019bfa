/* ONNX Runtime GenAI's top-p. A new generator takes logits from outside and samples them, so its
 * model never runs. Its wheel has no header, so each call names its types. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "peers.h"

#define FOLDER BENCH_PEERS "/onnxruntime"
#define LIBRARY FOLDER "/onnxruntime_genai/libonnxruntime-genai.so"

/* Calls Oga`name`, whose parameters are of these `types`. */
#define OGA(result, name, types) ((result(*) types)dlsym(library, "Oga" #name))
#define REQUIRE(name, types, ...) require(OGA(void *, name, types)(__VA_ARGS__))
#define DESTROY(kind, object) OGA(void, Destroy##kind, (void *))(object)

static void *library, *model, *params, *generator;
static void *(*generate)(void *generator);
static void *(*get_tokens)(void *generator, const int32_t **tokens, size_t *count);

static void require(void *failure) {
    if (failure)
        bench_fail("%s", OGA(const char *, ResultGetError, (void *))(failure));
}

static void start(peer *self, tokpick_isa isa) {
    (void)self, (void)isa;
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    setenv("ORT_LIB_PATH", FOLDER "/onnxruntime/capi/libonnxruntime.so.1.32.0", 1);
    library = peer_library(LIBRARY);
    generate = OGA(void *, Generator_GenerateNextToken, (void *));
    get_tokens = OGA(void *, Generator_GetNextTokens, (void *, const int32_t **, size_t *));
}

/* It has no min-p, and takes a temperature alone as a top-p of 1, which sorts the whole row. */
static bool supports(const task *what) {
    return what->recipe && what->params.top_p < 1 && what->params.min_p == 0;
}

static void open_model(job *work) {
    char settings[256];
    snprintf(settings, sizeof settings,
             "{\"model\": {\"vocab_size\": %zu}, \"search\": {\"temperature\": %g, \"top_p\": %g}}",
             work->rows->length, work->params.temperature, work->params.top_p);
    void *config;
    REQUIRE(CreateConfig, (const char *, void **), FOLDER, &config);
    REQUIRE(ConfigOverlay, (void *, const char *), config, settings);
    REQUIRE(CreateModelFromConfig, (void *, void **), config, &model);
    REQUIRE(CreateGeneratorParams, (void *, void **), model, &params);
    DESTROY(Config, config);
    generator = NULL;
}

static void set_logits(job *work) {
    enum { FLOAT32 = 1 };
    const int64_t shape[] = {1, 1, (int64_t)work->row.length};
    void *tensor;
    DESTROY(Generator, generator);
    REQUIRE(GeneratorParamsSetSearchNumber, (void *, const char *, double), params, "random_seed",
            (double)work->position);
    REQUIRE(CreateGenerator, (void *, void *, void **), model, params, &generator);
    REQUIRE(CreateTensorFromBuffer, (const void *, const int64_t *, size_t, int, void **),
            work->row.logits, shape, COUNT(shape), FLOAT32, &tensor);
    REQUIRE(Generator_SetLogits, (void *, void *), generator, tensor);
    DESTROY(Tensor, tensor);
}

static void run(job *work) {
    const int32_t *tokens;
    require(generate(generator));
    require(get_tokens(generator, &tokens, &(size_t){0}));
    work->token = tokens[0];
}

static void close_model(job *work) {
    (void)work;
    DESTROY(Generator, generator);
    DESTROY(GeneratorParams, params);
    DESTROY(Model, model);
}

/* It never sums the row. It counts each token below the line as if it were as heavy as the last one
 * above, and so keeps too many. */
static void widen(const job *work, tokpick_params *kept) {
    const float *logits = work->values;
    size_t count, length = work->row.length, rank = 0;
    bench_require(tokpick_top_k(work->ws, &work->row, length, NULL, work->values, &count));
    for (double above = 0; rank < count;) {
        double weight = exp((logits[rank++] - logits[0]) / kept->temperature);
        above += weight;
        if (above >= kept->top_p * (above + weight * (double)(length - rank)))
            break;
    }
    kept->top_k = (int64_t)rank;
    kept->top_p = 1;
}

AT_START static void add(void) {
    if (!peer_is_installed(LIBRARY))
        return;
    peer *genai =
        peer_add("onnxruntime", supports, (procedure){open_model, set_logits, run, close_model});
    genai->version = "GenAI 0.18.0; its top-p is inexact, and keeps too many tokens";
    genai->start = start;
    genai->widen = widen;
}
