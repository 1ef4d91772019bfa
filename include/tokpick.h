/* tokpick: SIMD kernels that turn a row of logits into a token. MIT licence.
 *
 *     tokpick_params params = TOKPICK_PARAMS_INIT; // greedy, with everything off
 *     params.temperature = 0.8;
 *     params.min_p = 0.05;
 *     params.seed = 42;
 *
 *     tokpick_workspace_create(vocab, TOKPICK_ISA_AUTO, &ws);            // one for each thread
 *     tokpick_sampler_create(&params, vocab, context_length, &sampler);  // one for each sequence
 *     tokpick_sampler_prompt(sampler, prompt, prompt_length);
 *     do {
 *         tokpick_row row = tokpick_row_f32(run_model(), vocab);
 *         if (tokpick_sampler_sample(sampler, ws, &row, &token) != TOKPICK_OK)
 *             return report(tokpick_last_error());
 *     } while (token != end_token && tokpick_sampler_accept(sampler, token) == TOKPICK_OK);
 *
 * This header is the whole API, in order of need. Most hosts use only its first two parts.
 *
 *     1. Sampling                        6. Sampling from the hidden state
 *     2. Parameters                      7. Single kernels
 *     3. Logprobs and distributions      8. Stops, choices and beams
 *     4. Batches and drafts              9. For bindings and unusual hosts
 *     5. A sampler's state
 *
 * Rules for every call:
 *
 * - Nothing prints, aborts or starts a thread. Only *_create, *_clone, *_copy, *_share,
 *   *_restore, *_build and tokpick_sampler_set_params allocate. *_destroy accepts NULL.
 * - A failed call sets its token to -1, its counts to 0 and its new object to NULL, and changes
 *   nothing else. tokpick_last_error() then names the cause.
 * - An object serves one thread at a time. Different objects never interfere.
 * - Tokens rank by logit, highest first, ties to the lower id; -0 and subnormals equal 0.
 *   A logit of -inf is a ban. Logits of +inf share all the probability.
 * - Tokens and kept sets are the same on every CPU and compiler, and in every release since 2.0.
 *   The host's rounding mode and floating-point traps play no part, and are left as they were.
 * - Start a struct from its initialiser. That sets its `size`, by which a library of another
 *   release refuses it.
 */
#ifndef TOKPICK_H
#define TOKPICK_H

#include <stddef.h>
#include <stdint.h>

#define TOKPICK_VERSION "3.0.0"

/* Define TOKPICK_STATIC, and include tokpick.c in a source file, to keep every symbol private to
 * that file. Define TOKPICK_API to choose the linkage yourself. */
#ifndef TOKPICK_API
#if defined(TOKPICK_STATIC) && (defined(__GNUC__) || defined(__clang__))
#define TOKPICK_API static __attribute__((unused))
#elif defined(TOKPICK_STATIC)
#define TOKPICK_API static
#elif defined(TOKPICK_BUILD_SHARED) && defined(_WIN32)
#define TOKPICK_API __declspec(dllexport)
#elif defined(TOKPICK_BUILD_SHARED)
#define TOKPICK_API __attribute__((visibility("default")))
#else
#define TOKPICK_API
#endif
#endif

/* Keeps the structs' layout under -fshort-enums. */
#if defined(__GNUC__)
#define TOKPICK_32_BITS __attribute__((__mode__(__SI__)))
#else
#define TOKPICK_32_BITS
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1. Sampling ============================================================================= */

typedef enum tokpick_status {
    TOKPICK_OK = 0,
    TOKPICK_BAD_ARGUMENT = 1,    /* a parameter out of range or NaN, a null pointer, an empty row */
    TOKPICK_NAN_LOGIT = 2,       /* NaN in a token that is neither masked nor banned */
    TOKPICK_NO_CANDIDATE = 3,    /* every token is masked or banned */
    TOKPICK_TOO_LARGE = 4,       /* past a TOKPICK_MAX_ limit, or an object's capacity */
    TOKPICK_UNSUPPORTED_ISA = 5, /* this CPU or build lacks the instruction set */
    TOKPICK_OUT_OF_MEMORY = 6,
    TOKPICK_NOT_BUILT = 7 /* the call needs SLEEF or 16-bit rows, and this build has none */
} TOKPICK_32_BITS tokpick_status;

/* Why this thread's latest failed call failed, such as "top_p must be from 0 to 1". */
TOKPICK_API const char *tokpick_last_error(void);

typedef enum tokpick_isa {
    TOKPICK_ISA_AUTO = 0, /* the fastest that this CPU runs */
    TOKPICK_ISA_SCALAR = 1,
    TOKPICK_ISA_AVX2 = 2,   /* with FMA and F16C */
    TOKPICK_ISA_AVX512 = 3, /* F, VL, BW and DQ */
    TOKPICK_ISA_NEON = 4,
    TOKPICK_ISA_SIMD128 = 5 /* WebAssembly, compiled with -msimd128 */
} TOKPICK_32_BITS tokpick_isa;

/* Scratch memory for one thread, for rows of up to `max_vocab` tokens. */
typedef struct tokpick_workspace tokpick_workspace;

TOKPICK_API tokpick_status tokpick_workspace_create(size_t max_vocab, tokpick_isa isa,
                                                    tokpick_workspace **out);
TOKPICK_API void tokpick_workspace_destroy(tokpick_workspace *ws);

typedef enum tokpick_dtype {
    TOKPICK_F32 = 0,
    TOKPICK_F16 = 1,
    TOKPICK_BF16 = 2,
    TOKPICK_FROM_HEAD = 256 /* of a row from tokpick_head_row */
} TOKPICK_32_BITS tokpick_dtype;

/* Sets legal[i] to 1 or 0 for each of `count` ids. It must not use the call's workspace. */
typedef void tokpick_grammar(void *context, const int32_t *ids, size_t count, uint8_t *legal);

typedef struct tokpick_row {
    size_t size;
    tokpick_dtype dtype;
    const void *logits; /* any alignment */
    size_t length;
    /* Optional, as xgrammar and llguidance write it: token t is allowed if bit t % 32 of word
     * t / 32 is 1. Spare bits are ignored; ids past the end of a short mask are banned. */
    const uint32_t *mask;
    size_t mask_words;
    /* Optional: a lazy mask. It checks a few ids at a time, and none twice in a call.
     * The result is exactly that of the full mask. Raw logprobs alone ignore it. */
    tokpick_grammar *grammar;
    void *grammar_context;
    /* What was subtracted from the model's logits, as by tokpick_row_narrow. The repetition
     * penalty, finite masks and a batch's scores add it back; other outputs do not. */
    double shift;
} tokpick_row;

static inline tokpick_row tokpick_row_of(tokpick_dtype dtype, const void *logits, size_t length) {
    tokpick_row row = {sizeof(tokpick_row), dtype, logits, length, NULL, 0, NULL, NULL, 0};
    return row;
}
static inline tokpick_row tokpick_row_f32(const float *logits, size_t length) {
    return tokpick_row_of(TOKPICK_F32, logits, length);
}
static inline tokpick_row tokpick_row_f16(const void *logits, size_t length) {
    return tokpick_row_of(TOKPICK_F16, logits, length);
}
static inline tokpick_row tokpick_row_bf16(const void *logits, size_t length) {
    return tokpick_row_of(TOKPICK_BF16, logits, length);
}

typedef struct tokpick_params tokpick_params;   /* in part 2 */
typedef struct tokpick_outputs tokpick_outputs; /* in part 3 */

/* One sequence's parameters and history. Its noise depends on its seed and on a hash of every token
 * so far, prompt and output alike. So different texts get independent noise from one seed, and a
 * text that comes back as a prompt goes on as it would have. */
typedef struct tokpick_sampler tokpick_sampler;

/* For rows of `vocab` tokens or fewer, and up to `max_history` tokens of prompt and output.
 * The parameters and their arrays are copied. */
TOKPICK_API tokpick_status tokpick_sampler_create(const tokpick_params *params, size_t vocab,
                                                  size_t max_history, tokpick_sampler **out);
TOKPICK_API void tokpick_sampler_destroy(tokpick_sampler *sampler);

/* Appends to the prompt, which must come before the first accepted token. Here and in accept,
 * ids outside the row (-1, image placeholders) take a place in the history but no penalty. */
TOKPICK_API tokpick_status tokpick_sampler_prompt(tokpick_sampler *sampler, const int32_t *ids,
                                                  size_t count);

/* Edits, filters and draws the next token. It does not accept it. */
TOKPICK_API tokpick_status tokpick_sampler_sample(tokpick_sampler *sampler, tokpick_workspace *ws,
                                                  const tokpick_row *row, int32_t *token);

/* The same, with the token's logprob, its rank and the best tokens, from one scan of the row. */
TOKPICK_API tokpick_status tokpick_sampler_step(tokpick_sampler *sampler, tokpick_workspace *ws,
                                                const tokpick_row *row,
                                                const tokpick_outputs *outputs);

/* Appends to the output. Mirostat and adaptive-p learn from the token last sampled, if it is this
 * one. In llama.cpp's order Mirostat learns from it in any case. */
TOKPICK_API tokpick_status tokpick_sampler_accept(tokpick_sampler *sampler, int32_t token);

/* Forgets prompt and output. The seed stays, so the same text gets the same noise again. */
TOKPICK_API void tokpick_sampler_reset(tokpick_sampler *sampler);

/* The same two steps with no sampler. The token is a pure function of the row, the parameters and
 * `position`, the number of tokens generated so far: a loop must advance it, or every step gets the
 * same noise. Sequences with one seed get the same noise here, whatever their text. What needs a
 * sampler is refused: the penalties, DRY, no_repeat_ngram, bad words of several tokens, and any
 * draw with Mirostat or adaptive-p. */
TOKPICK_API tokpick_status tokpick_sample(tokpick_workspace *ws, const tokpick_row *row,
                                          const tokpick_params *params, uint64_t position,
                                          int32_t *token);
TOKPICK_API tokpick_status tokpick_step(tokpick_workspace *ws, const tokpick_row *row,
                                        const tokpick_params *params, uint64_t position,
                                        const tokpick_outputs *outputs);

/* ==== 2. Parameters =========================================================================== */

/* The order of the filters, which all come after the edits and before the draw. */
typedef enum tokpick_order {
    /* top-n-sigma, top-k, temperature, top-p, min-p, typical, epsilon, eta, XTC, Mirostat */
    TOKPICK_ORDER_DEFAULT = 0,
    /* top-n-sigma, top-k, typical, top-p, min-p, epsilon, eta, XTC, temperature, Mirostat.
     * Presence and frequency count the prompt too. Temperature 0 skips no filter before it, and
     * XTC may drop an end token. */
    TOKPICK_ORDER_LLAMA_CPP = 1,
    /* top-n-sigma, temperature, min-p, top-k, top-p, typical, epsilon, eta, XTC, Mirostat.
     * Bad words are matched within the output alone. */
    TOKPICK_ORDER_VLLM = 2
} TOKPICK_32_BITS tokpick_order;

/* The filters, for an order of the caller's own. Mirostat and adaptive-p steer by the token that is
 * drawn, so at most one of them is on, and it comes last. */
typedef enum tokpick_stage {
    TOKPICK_STAGE_TOP_N_SIGMA = 0,
    TOKPICK_STAGE_TOP_K = 1,
    TOKPICK_STAGE_TEMPERATURE = 2,
    TOKPICK_STAGE_TOP_P = 3,
    TOKPICK_STAGE_MIN_P = 4,
    TOKPICK_STAGE_TYPICAL = 5,
    TOKPICK_STAGE_EPSILON = 6,
    TOKPICK_STAGE_ETA = 7,
    TOKPICK_STAGE_XTC = 8,
    TOKPICK_STAGE_MIROSTAT = 9,
    TOKPICK_STAGE_ADAPTIVE_P = 10
} TOKPICK_32_BITS tokpick_stage;

/* Start from TOKPICK_PARAMS_INIT, which is greedy with everything off. It is a plain value: to
 * let a request override a server's defaults, copy them and assign the fields that it names.
 * Every number is finite unless its comment says otherwise. Defaults are in brackets.
 *
 * "Sequences" are runs of token ids in one array, each ended by -1 (optional after the last):
 * {5, 6, -1, 9} holds [5, 6] and [9]. None may be empty. */
struct tokpick_params {
    size_t size;
    tokpick_order order;
    uint64_t seed; /* the library has no entropy: give each sequence its own [0] */

    double temperature; /* 0 or more; 0 keeps the best token that earlier filters left [0] */
    int64_t top_k;      /* keep exactly the k best; off at 0 or less [0] */
    double top_p;       /* 0 to 1: keep a token while the total ranked above it is below p [1] */
    double min_p;       /* 0 to 1: keep what is at least this share of the top probability [0] */
    int64_t min_keep;   /* top-p, min-p, typical, epsilon, eta and XTC leave this many [0] */

    /* The edits, or logits processors, are computed in double, in the order below, and rounded once
     * to a finite float. Infinite logits stay as they are. */
    const int32_t *bias_ids;   /* inside the row; duplicates are summed */
    const double *bias_values; /* -inf bans, +inf forces; a ban beats any bias */
    size_t bias_count;
    double repetition_penalty; /* above 0: divides a positive logit and multiplies a negative one,
                                  once for each distinct token of prompt and output [1] */
    double presence_penalty;   /* subtracted once from each distinct token of the output [0] */
    double frequency_penalty;  /* subtracted for each occurrence in the output [0] */
    int64_t penalty_window;    /* the three see this many latest tokens; all at 0 or less [0] */

    /* DRY: a token that would extend a repeat of length L >= dry_allowed_length loses
     * dry_multiplier * dry_base^(L - dry_allowed_length). */
    double dry_multiplier;       /* 0 or more; off at 0 [0] */
    double dry_base;             /* 1 or more [1.75] */
    int64_t dry_allowed_length;  /* 1 or more [2] */
    int64_t dry_window;          /* latest tokens searched; all at 0 or less [0] */
    const int32_t *dry_breakers; /* sequences that no repeat reaches across */
    size_t dry_breakers_length;

    /* Bans. Ids past the row's end are skipped. */
    int64_t min_tokens; /* ban end_tokens, of which there must be some, until the output has this
                           many, unless a mask or grammar leaves nothing else [0] */
    const int32_t *end_tokens; /* they also end a draft, and XTC spares them */
    size_t end_token_count;
    int64_t no_repeat_ngram;  /* no run of this many tokens comes twice; off at 0 or less [0] */
    const int32_t *bad_words; /* sequences that are never completed */
    size_t bad_words_length;

    double top_n_sigma;       /* keep logits within N deviations of the top; off at 0 or less [0] */
    double typical_p;         /* 0 to 1: keep this mass of the tokens nearest the entropy [1] */
    double epsilon_cutoff;    /* 0 to 1: keep probabilities of at least this [0] */
    double eta_cutoff;        /* 0 to 1: likewise for min(eta, sqrt(eta) exp(-entropy)) [0] */
    double xtc_probability;   /* 0 to 1: the chance that XTC acts at a step [0] */
    double xtc_threshold;     /* 0 to 1: of the tokens this likely, XTC leaves only the least
                                 likely; off above 0.5 [0.1] */
    double dynatemp_range;    /* 0 or more: entropy moves the temperature this far each way [0] */
    double dynatemp_exponent; /* 0 or more [1] */
    double mirostat_tau;      /* 0 or more: Mirostat 2's target surprise in bits; off at 0 [0] */
    double mirostat_eta;      /* 0 or more: its learning rate [0.1] */
    double adaptive_target;   /* 0 to 1: adaptive-p favours tokens this likely; off at 0 [0] */
    double adaptive_decay;    /* 0 to 0.99: how slowly it forgets earlier tokens [0.9] */

    /* If not NULL, the filters to run, as distinct tokpick_stage numbers, in place of those of
     * `order`. Each that is on must be listed; without the temperature's stage, it is 1. */
    const int32_t *stages;
    size_t stage_count;

    /* 0 or 1: a sampler whose history is full forgets what no window needs, and goes on as if it
     * had forgotten nothing. max_history must be above every window in use and every bad word's
     * length, so DRY needs a window and no_repeat_ngram must be off; the penalties may still see
     * everything. At least (max_history - the longest window) / 2 tokens can be rewound [0] */
    int64_t endless;

    const int32_t *allowed_ids; /* if not NULL, a ban on every other token */
    size_t allowed_count;
};

/* clang-format off */
#define TOKPICK_PARAMS_INIT {                                          \
    sizeof(tokpick_params), TOKPICK_ORDER_DEFAULT, 0,                  \
    /* filters   */ 0.0, 0, 1.0, 0.0, 0,                               \
    /* edits     */ NULL, NULL, 0, 1.0, 0.0, 0.0, 0,                   \
    /* DRY       */ 0.0, 1.75, 2, 0, NULL, 0,                          \
    /* bans      */ 0, NULL, 0, 0, NULL, 0,                            \
    /* the rest  */ 0.0, 1.0, 0.0, 0.0, 0.0, 0.1, 0.0, 1.0, 0.0, 0.1,  \
    0.0, 0.9, NULL, 0, 0, NULL, 0}
/* clang-format on */

/* Lets a server refuse a request before it has logits. `vocab` is the rows' length. */
TOKPICK_API tokpick_status tokpick_params_check(const tokpick_params *params, size_t vocab);

/* The seed of stream number `stream` of `seed`, for a row, a request or a call that needs noise of
 * its own. Unlike seed + stream, it shares no stream with a neighbouring seed. */
TOKPICK_API uint64_t tokpick_stream_seed(uint64_t seed, uint64_t stream);

/* Writes the mask that allows exactly `ids`. Each must be from 0 to 32 * mask_words - 1. */
TOKPICK_API tokpick_status tokpick_mask_allow(const int32_t *ids, size_t count, uint32_t *mask,
                                              size_t mask_words);

/* Going past a limit gives TOKPICK_TOO_LARGE. */
#define TOKPICK_MAX_VOCAB 16777216   /* tokens in a row */
#define TOKPICK_MAX_HISTORY 16777216 /* tokens in a sequence; entries in any list of ids */
#define TOKPICK_MAX_BEAMS 1024       /* beams in a search; end tokens of a search */
#define TOKPICK_MAX_WIDTH 20480      /* numbers in a hidden state */
#define TOKPICK_MAX_BREAKER 64       /* tokens in one of DRY's breakers */
#define TOKPICK_MAX_STOP_BYTES 65536 /* bytes in all stop strings together; bytes in a token */

/* ==== 3. Logprobs and distributions =========================================================== */

/* What the outputs' logprobs, ranks and entropies are of. In vLLM's order, a row at temperature 0
 * reports its edited logits as processed: at temperature 1, with no filter and no grammar. */
typedef enum tokpick_scores {
    TOKPICK_RAW_LOGPROBS = 0,       /* the row behind its mask */
    TOKPICK_PROCESSED_LOGPROBS = 1, /* the distribution that the token is drawn from */
    TOKPICK_RAW_LOGITS = 2,         /* the same two before they are normalised */
    TOKPICK_PROCESSED_LOGITS = 3,   /* edited, and divided by the temperature */
    /* Processed, but with no filter, as an RL trainer computes them. Mask, grammar and edits all
     * count. The temperature is the fixed one, or 1 for a greedy row. */
    TOKPICK_UNFILTERED_LOGPROBS = 4,
    TOKPICK_UNFILTERED_LOGITS = 5
} TOKPICK_32_BITS tokpick_scores;

/* Each array has an item for each row, or top_n items. All but `tokens` may be NULL,
 * and then cost nothing. A row without a token has -1 for ids, -inf for logprobs, rank 0 and
 * an entropy of +inf. */
struct tokpick_outputs {
    size_t size;
    tokpick_scores scores;
    int32_t accept; /* 1: each sampler accepts its tokens */
    int32_t *tokens;
    tokpick_status *statuses;
    const char **causes; /* as tokpick_last_error gives them; NULL for a row that did not fail */
    float *logprobs;     /* of the token; -inf if it was given, and is dropped */
    int32_t *ranks;      /* how many tokens are at least as likely as it, itself included */
    size_t top_n;        /* the best tokens, ranked; then -1 and -inf if there are fewer */
    int32_t *top_ids;
    float *top_logprobs;
    const int32_t *wanted; /* optional: a lower top_n for each row; -1 for nothing but its token */
    float *entropies;      /* in nats, within 1e-4 */
};

#define TOKPICK_OUTPUTS_INIT                                                                       \
    {                                                                                              \
        sizeof(tokpick_outputs), TOKPICK_RAW_LOGPROBS, 0, NULL, NULL, NULL, NULL, NULL, 0, NULL,   \
            NULL, NULL, NULL                                                                       \
    }

/* The distribution that tokpick_sample draws from at position 0: row->length floats, 0 for dropped
 * tokens. `probs` may be an f32 row's own logits. */
TOKPICK_API tokpick_status tokpick_filter(tokpick_workspace *ws, const tokpick_row *row,
                                          const tokpick_params *params, float *probs);

/* The best `capacity` tokens of that distribution, ranked, with their edited logits and their
 * probabilities among all that are kept. Any of the three arrays may be NULL. */
TOKPICK_API tokpick_status tokpick_shortlist(tokpick_workspace *ws, const tokpick_row *row,
                                             const tokpick_params *params, size_t capacity,
                                             int32_t *ids, float *logits, float *probs,
                                             size_t *count);

/* Natural log-probabilities in that distribution or, if `params` is NULL, in the raw row (mask
 * applied): of `token` into *logprob (-inf if dropped; skipped if logprob is NULL), and of the
 * best `top_n`, ranked. top_ids or top_logprobs may be NULL. */
TOKPICK_API tokpick_status tokpick_logprobs(tokpick_workspace *ws, const tokpick_row *row,
                                            const tokpick_params *params, int32_t token,
                                            float *logprob, size_t top_n, int32_t *top_ids,
                                            float *top_logprobs, size_t *count);

/* The same three with a sampler's parameters, history and noise. */
TOKPICK_API tokpick_status tokpick_sampler_filter(tokpick_sampler *sampler, tokpick_workspace *ws,
                                                  const tokpick_row *row, float *probs);
TOKPICK_API tokpick_status tokpick_sampler_shortlist(tokpick_sampler *sampler,
                                                     tokpick_workspace *ws, const tokpick_row *row,
                                                     size_t capacity, int32_t *ids, float *logits,
                                                     float *probs, size_t *count);
TOKPICK_API tokpick_status tokpick_sampler_logprobs(tokpick_sampler *sampler, tokpick_workspace *ws,
                                                    const tokpick_row *row, int32_t token,
                                                    float *logprob, size_t top_n, int32_t *top_ids,
                                                    float *top_logprobs, size_t *count);

/* ==== 4. Batches and drafts =================================================================== */

/* A stride is the distance between two items, in bytes. */

typedef enum tokpick_acceptance {
    /* Sample as usual, and go on while the draft agrees: the tokens of a run with no draft.
     * A draft sampled with the same seed and text shares the noise, and agrees often. */
    TOKPICK_ACCEPT_MATCH = 0,
    /* Accept with probability p / q, otherwise draw from max(p - q, 0): distributed as p. */
    TOKPICK_ACCEPT_RATIO = 1
} TOKPICK_32_BITS tokpick_acceptance;

typedef struct tokpick_draft {
    size_t size;
    tokpick_acceptance acceptance;
    const int32_t *tokens;
    size_t count;
    /* For RATIO alone, the distribution that each token was drawn from, as tokpick_filter writes
     * it. NULL: the draft was greedy. */
    const float *probs;
    size_t probs_stride;
    size_t probs_length; /* later tokens have no chance; 0: as long as the target's rows */
} tokpick_draft;

#define TOKPICK_DRAFT_INIT                                                                         \
    { sizeof(tokpick_draft), TOKPICK_ACCEPT_MATCH, NULL, 0, NULL, 0, 0 }

/* Checks a draft against the target's draft->count + 1 rows. Writes the drafted tokens that pass
 * and one more, 1 to draft->count + 1 in all, and accepts them into the sampler. It stops after an
 * end token, and reads no later row. A drafted token outside the row does not pass. */
TOKPICK_API tokpick_status tokpick_sampler_verify(tokpick_sampler *sampler, tokpick_workspace *ws,
                                                  const tokpick_row *rows, size_t row_stride,
                                                  const tokpick_draft *draft, int32_t *tokens,
                                                  size_t *count);

#define TOKPICK_DRAW (-1)
#define TOKPICK_SKIP (-2) /* the row and its settings are not read; it gets -1 and TOKPICK_OK */

/* Row r is `first_row` with its logits moved by r * logits_stride and its mask by
 * r * mask_stride. The padding between rows is never read. */
typedef struct tokpick_batch {
    size_t size;
    size_t row_count;
    const tokpick_row *first_row;
    size_t logits_stride;
    size_t mask_stride; /* 0: one mask for all */

    /* Either a sampler for each row, which accepts its token only if asked to... */
    tokpick_sampler *const *samplers;
    /* ...or parameters. With a stride of 0 all rows share them, and row r gets stream r of
     * their seed. */
    const tokpick_params *params;
    size_t params_stride;
    const uint64_t *positions; /* NULL: all 0 */
    const uint64_t *seeds;     /* with params: one for each row, in place of theirs; or NULL */

    /* If not 0, `first_row` starts an array of rows this far apart, each with its own logits, mask
     * and grammar, and the two strides above are not used. */
    size_t row_stride;

    /* Optional: for each row, a token to take rather than draw, TOKPICK_DRAW or TOKPICK_SKIP. */
    const int32_t *given;

    /* Optional, both or neither. If follows[r] is not 0, row r goes on from row r - 1 and its
     * drafted token, draft->tokens[r - 1], with that row's settings, one position on. It is
     * read only if that token passes and is no end token; otherwise it gets -1 and TOKPICK_OK.
     * draft->count is row_count. A row that follows belongs to the range of the row before it. */
    const uint8_t *follows;
    const tokpick_draft *draft;
} tokpick_batch;

#define TOKPICK_BATCH_INIT                                                                         \
    { sizeof(tokpick_batch), 0, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL }

/* tokpick_step for rows `begin` to `end` - 1. It returns the status of the first that failed, and a
 * bad row spoils no other. To use a thread pool, give each thread its own workspace and range of
 * the one batch. */
TOKPICK_API tokpick_status tokpick_step_batch(tokpick_workspace *ws, const tokpick_batch *batch,
                                              size_t begin, size_t end,
                                              const tokpick_outputs *outputs);

/* ==== 5. A sampler's state ==================================================================== */

/* Takes back the latest `count` accepted tokens, and all that they changed. */
TOKPICK_API tokpick_status tokpick_sampler_rewind(tokpick_sampler *sampler, size_t count);

/* Starts a chat's next turn: the output joins the prompt, which may then grow. The noise and what
 * Mirostat or adaptive-p has learnt go on. */
TOKPICK_API void tokpick_sampler_new_turn(tokpick_sampler *sampler);

/* As tokpick_sampler_prompt, for tokens that the noise follows but no edit sees, such as an
 * encoder's input. They take no room in the history. */
TOKPICK_API tokpick_status tokpick_sampler_context(tokpick_sampler *sampler, const int32_t *ids,
                                                   size_t count);

/* Changes the seed. Unless `position` is TOKPICK_FOLLOW_TEXT, it also replaces the hash of the text
 * so far: the next token gets tokpick_sample's noise at that position, and later tokens join the
 * hash. */
#define TOKPICK_FOLLOW_TEXT UINT64_MAX
TOKPICK_API void tokpick_sampler_reseed(tokpick_sampler *sampler, uint64_t seed, uint64_t position);

/* The token last sampled, or -1 if the history has changed since. */
TOKPICK_API int32_t tokpick_sampler_pending(const tokpick_sampler *sampler);

/* The number of tokens in the output. */
TOKPICK_API uint64_t tokpick_sampler_position(const tokpick_sampler *sampler);

/* Replaces the parameters and keeps the history, or what an endless sampler still holds of it. */
TOKPICK_API tokpick_status tokpick_sampler_set_params(tokpick_sampler *sampler,
                                                      const tokpick_params *params);

/* The sampler's own copy, valid until its parameters change. */
TOKPICK_API const tokpick_params *tokpick_sampler_params(const tokpick_sampler *sampler);

TOKPICK_API tokpick_status tokpick_sampler_clone(const tokpick_sampler *sampler,
                                                 tokpick_sampler **out);

/* Makes `to` a clone of `from`, in the memory that it has if that suffices. */
TOKPICK_API tokpick_status tokpick_sampler_copy(tokpick_sampler *to, const tokpick_sampler *from);

/* Writes the whole sampler as *length bytes, which are the same on every CPU and open in every
 * later release. With `bytes` NULL it only gives the length. Restoring refuses bytes that are
 * damaged or from a newer format. */
TOKPICK_API tokpick_status tokpick_sampler_save(const tokpick_sampler *sampler, void *bytes,
                                                size_t capacity, size_t *length);
TOKPICK_API tokpick_status tokpick_sampler_restore(const void *bytes, size_t length,
                                                   tokpick_sampler **out);

/* ==== 6. Sampling from the hidden state ======================================================= */

/* A head stands in for a model's output projection, logits = weights * hidden + bias. It keeps a
 * sketch of the weights at 2 bits each, bounds every logit by that, and computes only the logits
 * that could change a result. The chance that a call's result differs from the full row's is at
 * most 1e-8. tokpick.c has these calls only if it is compiled with TOKPICK_HEAD. */
typedef struct tokpick_head tokpick_head;

typedef void tokpick_task(void *job, size_t thread, size_t thread_count);

typedef struct tokpick_head_params {
    size_t size;
    size_t vocab, width;

    /* A row of `width` weights for each token, at any alignment. They and the bias are read in
     * place, so they must outlive the head, and not change. */
    tokpick_dtype dtype;
    const void *weights;
    size_t stride;     /* in bytes; 0: the rows are packed */
    const float *bias; /* or NULL */

    /* Optional: hidden states of the model on any text, packed; 16 will do. With them, the head is
     * built as it is created. Without, creating costs nothing: it learns from the first states that
     * it is given, and is then built a piece at a time. */
    const float *examples;
    size_t example_count;

    /* In place of `weights`: writes a token's weights. The build calls it, and so does a step whose
     * state has an outlying column that the head has not met. */
    void (*read_weights)(void *context, int32_t token, float *weights);

    /* Writes the logits of `ids`, bias included, with the host's own kernels. They may differ from
     * the true product only by float32's rounding, so a host that quantises the hidden state gives
     * tokpick_head_row the quantised values. Optional with `weights`. */
    void (*compute_logits)(void *context, const float *hidden, const int32_t *ids, size_t count,
                           float *logits);
    double tolerance; /* 0 to 1: a further error in those, as a share of the sum of |each term| */
    double soft_cap;  /* if not 0, a logit is soft_cap * tanh(product / soft_cap) */

    /* Optional: calls task(job, i, n) on each of the host's n threads, and waits for them all. The
     * scan, the exact logits and a build from examples are then split, and the callbacks run on
     * those threads. */
    void (*run)(void *context, tokpick_task *task, void *job);

    void *context;
    tokpick_isa isa;

    /* For weights that are being trained: how many steps the ones before these lasted, or 0. The
     * plan then builds no sketch that is unlikely to repay its cost. */
    uint64_t lifetime;
    int32_t has_threaded_logits; /* 1: compute_logits splits its own work, so `run` is not to */
} tokpick_head_params;

/* clang-format off */
#define TOKPICK_HEAD_PARAMS_INIT {                                          \
    sizeof(tokpick_head_params), 0, 0, TOKPICK_F32, NULL, 0, NULL, NULL, 0, \
    NULL, NULL, 0.0, 0.0, NULL, NULL, TOKPICK_ISA_AUTO, 0, 0}
/* clang-format on */

/* Whether a head serves a step, and if not, why. */
typedef enum tokpick_head_verdict {
    TOKPICK_HEAD_SERVES = 0,
    TOKPICK_HEAD_UNBUILT = 1,   /* the sketch is not ready */
    TOKPICK_HEAD_NEEDS_ALL = 2, /* the call needs every logit, as raw logprobs do */
    TOKPICK_HEAD_LOOSE = 3,     /* the bounds ruled out too little */
    TOKPICK_HEAD_SLOWER = 4,    /* the host's product has been quicker for this many rows */
    TOKPICK_HEAD_TRIAL = 5,     /* that product is being timed */
    /* An exact logit has lain outside its bounds, as when the weights have changed. That step and
     * all later ones compute the full row, so the head should be made anew. */
    TOKPICK_HEAD_STALE = 6
} TOKPICK_32_BITS tokpick_head_verdict;
#define TOKPICK_HEAD_VERDICTS 7

typedef struct tokpick_head_stats {
    size_t sketch_bytes;
    size_t computed; /* the logits of the latest hidden state that are exact so far */
    int stale;       /* 1 once a step has had TOKPICK_HEAD_STALE */
    double built;    /* from 0 to 1, at which the sketch is ready */
    /* By verdict, for all the heads of one sketch. Each row of a batch is a step. */
    uint64_t steps[TOKPICK_HEAD_VERDICTS];
    const char *const *verdict_names; /* "served", "unbuilt", "needs_all" and so on */
} tokpick_head_stats;

/* What a host with a product of its own should do for its next batch. */
typedef struct tokpick_head_plan {
    tokpick_head_verdict verdict; /* any but TOKPICK_HEAD_SERVES: run the product for every row */
    /* If above 0, call tokpick_head_build for about this long now; or, with a core to spare, on a
     * thread of its own until the sketch is ready. */
    double build_seconds;
} tokpick_head_plan;

/* What it then did. Each time runs from the hidden states to the tokens. */
typedef struct tokpick_head_batch {
    size_t size;
    tokpick_head_verdict verdict; /* the plan's */
    size_t row_count, full_rows;
    const float *hidden;    /* the rows' states, packed, for an unbuilt head to learn; or NULL */
    double head_seconds;    /* for the rows that the head served */
    double product_seconds; /* for all the others; 0 if it could not be timed */
    double build_seconds;   /* that the batch waited for tokpick_head_build */
} tokpick_head_batch;

#define TOKPICK_HEAD_BATCH_INIT                                                                    \
    { sizeof(tokpick_head_batch), TOKPICK_HEAD_SERVES, 0, 0, NULL, 0.0, 0.0, 0.0 }

#if defined(TOKPICK_HEAD) || !defined(TOKPICK_STATIC)
TOKPICK_API tokpick_status tokpick_head_create(const tokpick_head_params *params,
                                               tokpick_head **out);
TOKPICK_API void tokpick_head_destroy(tokpick_head *head);

/* Copies a hidden state, and makes `row` its logits, for any call that takes a row. The host may
 * then shorten the row, or give it a mask or a grammar. No logit is bounded or computed until a
 * call needs it, and calls share their work. The row lasts until the head's next one. An unbuilt
 * head's rows are computed in full, and once it has learnt enough, each builds a piece of it. */
TOKPICK_API tokpick_status tokpick_head_row(tokpick_head *head, const float *hidden,
                                            tokpick_row *row);

/* All of that row's logits, for as long as it lasts. Without compute_logits, they have the same
 * bits on every CPU. */
TOKPICK_API tokpick_status tokpick_head_logits(tokpick_head *head, const float **logits);

/* A head for another row at the same time, as in a batch or on another thread. It shares the sketch
 * of the head that was created, which must outlive it, and gives the callbacks its own context. */
TOKPICK_API tokpick_status tokpick_head_share(const tokpick_head *head, void *context,
                                              tokpick_head **out);

/* tokpick_head_row for `count` packed states, each with its own head of one sketch. One scan bounds
 * them all, now, with the first head's context. */
TOKPICK_API tokpick_status tokpick_head_rows(tokpick_head *const *heads, size_t count,
                                             const float *hidden, tokpick_row *rows);

/* Builds the next piece of the sketch, and sets *built as in the statistics. The first piece fits
 * the sketch to the states so far, in tens of milliseconds, and each later one takes about one.
 * Any threads may call this at once, while others use the head, so it does not use `run`, and
 * read_weights gets the context that the head was created with. To cancel, stop calling. */
TOKPICK_API tokpick_status tokpick_head_build(tokpick_head *head, double *built);

TOKPICK_API tokpick_head_stats tokpick_head_stats_of(const tokpick_head *head);

/* 1 if steps with these parameters and outputs (or NULL, for the token alone) need every logit
 * whatever the row, as raw logprobs do. A head then saves nothing. */
TOKPICK_API int tokpick_needs_all_logits(const tokpick_params *params,
                                         const tokpick_outputs *outputs);

/* Before a batch, ask one head for a plan, which changes nothing. `full_rows` of the rows need
 * every logit, and get the host's product in any case. Afterwards, report to the same head. The
 * plans follow the times in those reports: the library reads no clock. */
TOKPICK_API tokpick_head_plan tokpick_head_plan_for(const tokpick_head *head, size_t row_count,
                                                    size_t full_rows);
TOKPICK_API tokpick_status tokpick_head_report(tokpick_head *head, const tokpick_head_batch *batch);

TOKPICK_API tokpick_status tokpick_head_params_init(tokpick_head_params *params, size_t size);
#endif

/* ==== 7. Single kernels ======================================================================= */

TOKPICK_API tokpick_status tokpick_argmax(tokpick_workspace *ws, const tokpick_row *row,
                                          int32_t *token);

/* softmax(logit / temperature) into row->length floats, which may be an f32 row's own logits.
 * Within 2e-5 (relative) of float64 above 1e-30; sums to 1 within 1e-6. One-hot at 0. */
TOKPICK_API tokpick_status tokpick_softmax(tokpick_workspace *ws, const tokpick_row *row,
                                           double temperature, float *probs);
TOKPICK_API tokpick_status tokpick_log_softmax(tokpick_workspace *ws, const tokpick_row *row,
                                               double temperature, float *logprobs);

/* The same through SLEEF's 1-ULP functions in double: slower, and within 2 ULP of the true value.
 * TOKPICK_NOT_BUILT without SLEEF. No token ever depends on them. */
TOKPICK_API tokpick_status tokpick_softmax_precise(tokpick_workspace *ws, const tokpick_row *row,
                                                   double temperature, float *probs);
TOKPICK_API tokpick_status tokpick_log_softmax_precise(tokpick_workspace *ws,
                                                       const tokpick_row *row, double temperature,
                                                       float *logprobs);

/* ln(sum(exp(logit))). */
TOKPICK_API tokpick_status tokpick_logsumexp(tokpick_workspace *ws, const tokpick_row *row,
                                             double *result);

/* The k best, ranked; *count is below k when fewer are eligible. ids or logits may be NULL. */
TOKPICK_API tokpick_status tokpick_top_k(tokpick_workspace *ws, const tokpick_row *row, size_t k,
                                         int32_t *ids, float *logits, size_t *count);

/* The ids that top-p or min-p alone keeps, ascending. `ids` has room for row->length. */
TOKPICK_API tokpick_status tokpick_top_p(tokpick_workspace *ws, const tokpick_row *row,
                                         double temperature, double top_p, int32_t *ids,
                                         size_t *count);
TOKPICK_API tokpick_status tokpick_min_p(tokpick_workspace *ws, const tokpick_row *row,
                                         double temperature, double min_p, int32_t *ids,
                                         size_t *count);

/* ==== 8. Stops, choices and beams ============================================================= */

/* ---- Stop conditions ---------------------------------------------------------------------- */

/* When one token meets several, the lowest number is reported. */
typedef enum tokpick_stop_reason {
    TOKPICK_STOP_NONE = 0,
    TOKPICK_STOP_END_TOKEN = 1,
    TOKPICK_STOP_STRING = 2,
    TOKPICK_STOP_MAX_TOKENS = 3,
    TOKPICK_STOP_CONTEXT = 4
} TOKPICK_32_BITS tokpick_stop_reason;

typedef struct tokpick_stop_params {
    size_t size;
    const int32_t *end_tokens;
    size_t end_token_count;
    const char *const *strings;   /* none may be empty */
    const size_t *string_lengths; /* NULL: the strings end in NUL */
    size_t string_count;
    size_t max_tokens;     /* the output's budget; none at 0 */
    size_t context_length; /* the most that prompt and output may hold; no limit at 0 */
    size_t prompt_length;  /* below context_length */
    size_t min_tokens;   /* a stop string counts only if it ends in a later token than this many */
    int32_t show_string; /* 1: the stop string is shown too */
} tokpick_stop_params;

#define TOKPICK_STOP_PARAMS_INIT                                                                   \
    { sizeof(tokpick_stop_params), NULL, 0, NULL, NULL, 0, 0, 0, 0, 0, 0 }

typedef struct tokpick_stopper tokpick_stopper;

/* The parameters and their arrays are copied. */
TOKPICK_API tokpick_status tokpick_stopper_create(const tokpick_stop_params *params,
                                                  tokpick_stopper **out);
TOKPICK_API void tokpick_stopper_destroy(tokpick_stopper *stopper);
TOKPICK_API void tokpick_stopper_reset(tokpick_stopper *stopper);

/* As tokpick_sampler_save and tokpick_sampler_restore. */
TOKPICK_API tokpick_status tokpick_stopper_save(const tokpick_stopper *stopper, void *bytes,
                                                size_t capacity, size_t *length);
TOKPICK_API tokpick_status tokpick_stopper_restore(const void *bytes, size_t length,
                                                   tokpick_stopper **out);

/* Takes a generated token with its bytes, and gives the text that is now safe to show, valid until
 * the next call. What may begin a stop string is held back, and released when generation stops.
 * The text is valid UTF-8: a character waits for its last byte, and is dropped if that never comes,
 * and a bad sequence becomes U+FFFD. A stop string and an end token's bytes are never shown. The
 * stop string that ends first wins, then the longest, so chunking never changes the text.
 * After a stop, pushing is an error until a reset. */
TOKPICK_API tokpick_status tokpick_stopper_push(tokpick_stopper *stopper, int32_t token,
                                                const char *bytes, size_t length, const char **text,
                                                size_t *text_length, tokpick_stop_reason *reason);

/* Releases what is held back, for a host that ends generation itself. */
TOKPICK_API tokpick_status tokpick_stopper_flush(tokpick_stopper *stopper, const char **text,
                                                 size_t *text_length);

/* The index of the end token or stop string that stopped generation, otherwise -1. */
TOKPICK_API int32_t tokpick_stopper_match(const tokpick_stopper *stopper);

/* ---- Constrained choice: one of several labels -------------------------------------------- */

typedef struct tokpick_choice tokpick_choice;

/* `labels` holds distinct sequences. Where one label is a prefix of another, the model picks the
 * shorter by `end_token`, which is in no label; it may be -1 if there is no such pair. */
TOKPICK_API tokpick_status tokpick_choice_create(const int32_t *labels, size_t labels_length,
                                                 int32_t end_token, size_t vocab,
                                                 tokpick_choice **out);
TOKPICK_API void tokpick_choice_destroy(tokpick_choice *choice);
TOKPICK_API void tokpick_choice_reset(tokpick_choice *choice);

/* As tokpick_sampler_save and tokpick_sampler_restore. */
TOKPICK_API tokpick_status tokpick_choice_save(const tokpick_choice *choice, void *bytes,
                                               size_t capacity, size_t *length);
TOKPICK_API tokpick_status tokpick_choice_restore(const void *bytes, size_t length,
                                                  tokpick_choice **out);

/* The tokens allowed next, as a row's mask of (vocab + 31) / 32 words. Accept and reset update it
 * in place. Once a label is chosen it allows nothing. */
TOKPICK_API const uint32_t *tokpick_choice_mask(const tokpick_choice *choice);

/* Follows an allowed token. *label is the chosen label's index, or -1 while that is open. */
TOKPICK_API tokpick_status tokpick_choice_accept(tokpick_choice *choice, int32_t token,
                                                 int32_t *label);

/* ---- Beam search, as in transformers ------------------------------------------------------ */

/* With `width` sequences finished, the search stops... */
typedef enum tokpick_early_stopping {
    TOKPICK_EARLY_STOPPING_HEURISTIC = 0, /* when no live beam beats them at its present length */
    TOKPICK_EARLY_STOPPING_ALWAYS = 1,    /* at once */
    TOKPICK_EARLY_STOPPING_NEVER = 2      /* when no live beam can beat them at any length */
} TOKPICK_32_BITS tokpick_early_stopping;

/* A beam's logprobs are made to sum to 1... */
typedef enum tokpick_renormalize {
    TOKPICK_RENORMALIZE_MASK = 0,  /* after the mask, and before the edits */
    TOKPICK_RENORMALIZE_NEVER = 1, /* before both: the default, as in transformers */
    TOKPICK_RENORMALIZE_ALWAYS = 2 /* again after both: its renormalize_logits */
} TOKPICK_32_BITS tokpick_renormalize;

typedef struct tokpick_beam_params {
    size_t size;
    tokpick_early_stopping early_stopping;
    size_t width;          /* 1 or more [4] */
    size_t max_tokens;     /* generated tokens, 1 or more; times width, TOKPICK_MAX_HISTORY [20] */
    double length_penalty; /* score = sum of logprobs / generated tokens^length_penalty [1] */
    const int32_t *end_tokens;
    size_t end_token_count;

    /* Edits, as in tokpick_params. They act on logprobs, as transformers' do. */
    const int32_t *prompt; /* what they see before the output; for T5, the decoder's start token */
    size_t prompt_length;
    int64_t min_tokens;
    int64_t no_repeat_ngram;
    double repetition_penalty; /* above 0; off at 1 [1] */
    const int32_t *bad_words;
    size_t bad_words_length;
    tokpick_renormalize renormalize;
} tokpick_beam_params;

#define TOKPICK_BEAM_PARAMS_INIT                                                                   \
    {                                                                                              \
        sizeof(tokpick_beam_params), TOKPICK_EARLY_STOPPING_HEURISTIC, 4, 20, 1.0, NULL, 0, NULL,  \
            0, 0, 0, 1.0, NULL, 0, TOKPICK_RENORMALIZE_NEVER                                       \
    }

typedef struct tokpick_beams tokpick_beams;

/* The parameters and their arrays are copied. */
TOKPICK_API tokpick_status tokpick_beams_create(const tokpick_beam_params *params,
                                                tokpick_beams **out);
TOKPICK_API void tokpick_beams_destroy(tokpick_beams *beams);
TOKPICK_API void tokpick_beams_reset(tokpick_beams *beams);

/* As tokpick_sampler_save and tokpick_sampler_restore. */
TOKPICK_API tokpick_status tokpick_beams_save(const tokpick_beams *beams, void *bytes,
                                              size_t capacity, size_t *length);
TOKPICK_API tokpick_status tokpick_beams_restore(const void *bytes, size_t length,
                                                 tokpick_beams **out);

/* Takes a row for each live beam: one at first, then as many as *live last said. New beam b
 * continues old beam parents[b] with tokens[b]; both arrays have room for `width`.
 * The search is over when *live is 0. */
TOKPICK_API tokpick_status tokpick_beams_step(tokpick_beams *beams, tokpick_workspace *ws,
                                              const tokpick_row *rows, size_t row_stride,
                                              size_t row_count, int32_t *parents, int32_t *tokens,
                                              size_t *live);

/* How many sequences have finished: at most `width`. */
TOKPICK_API size_t tokpick_beams_finished(const tokpick_beams *beams);

/* The finished sequence of the given rank (0 is best), with its end token and without the prompt.
 * `tokens` has room for max_tokens. tokens or score may be NULL. */
TOKPICK_API tokpick_status tokpick_beams_result(const tokpick_beams *beams, size_t rank,
                                                int32_t *tokens, size_t *length, double *score);

/* ==== 9. For bindings and unusual hosts ======================================================= */

/* What a status means. Like all strings that the library returns, it lives for ever. */
TOKPICK_API const char *tokpick_status_message(tokpick_status status);

/* Why the latest call failed that had `object` as its first argument: a workspace, sampler,
 * stopper, choice or beam search. It suits hosts whose tasks move between threads, as Go's do. */
TOKPICK_API const char *tokpick_last_error_of(const void *object);

/* TOKPICK_VERSION of the library that is running. */
TOKPICK_API const char *tokpick_version(void);

/* 1 if this CPU and build can run `isa`, otherwise 0. */
TOKPICK_API int tokpick_isa_supported(tokpick_isa isa);

/* "auto", "scalar", "avx2", "avx512", "neon" or "simd128"; NULL for a number past the last. */
TOKPICK_API const char *tokpick_isa_name(tokpick_isa isa);
TOKPICK_API tokpick_status tokpick_isa_from_name(const char *name, tokpick_isa *isa);

/* The instruction set in use; never TOKPICK_ISA_AUTO, unless ws is NULL. */
TOKPICK_API tokpick_isa tokpick_workspace_isa(const tokpick_workspace *ws);

/* Bytes that a workspace takes: at most 20 a token plus 64 KiB. 0 if max_vocab is out of range. */
TOKPICK_API size_t tokpick_workspace_size(size_t max_vocab);

/* Places a workspace in the caller's memory, of any alignment. It needs no destroying. */
TOKPICK_API tokpick_status tokpick_workspace_place(void *memory, size_t bytes, size_t max_vocab,
                                                   tokpick_isa isa, tokpick_workspace **out);

/* For a binding whose users may pass any integers as a mask: refuses those that look like token
 * ids, or like a 0 or 1 for each token, rather than the words for a row of `vocab` tokens. */
TOKPICK_API tokpick_status tokpick_mask_check(const uint32_t *mask, size_t mask_words,
                                              size_t vocab);

/* Makes `row`, which has its length and any mask or grammar, an f32 row of float64 `logits`. They
 * are written to `narrowed`, less a row->shift that keeps the gaps between the best tokens. Those
 * are the best after the edits of `sampler`, else of `params`; both may be NULL. This calls the
 * grammar, as the step that follows will again. */
TOKPICK_API tokpick_status tokpick_row_narrow(tokpick_workspace *ws, tokpick_row *row,
                                              const double *logits, const tokpick_params *params,
                                              tokpick_sampler *sampler, float *narrowed);

/* The initialisers, for a language without C's macros. `size` is the struct's as that language
 * declares it. */
TOKPICK_API tokpick_status tokpick_row_init(tokpick_row *row, size_t size, tokpick_dtype dtype,
                                            const void *logits, size_t length);
TOKPICK_API tokpick_status tokpick_params_init(tokpick_params *params, size_t size);
TOKPICK_API tokpick_status tokpick_outputs_init(tokpick_outputs *outputs, size_t size);
TOKPICK_API tokpick_status tokpick_draft_init(tokpick_draft *draft, size_t size);
TOKPICK_API tokpick_status tokpick_batch_init(tokpick_batch *batch, size_t size);
TOKPICK_API tokpick_status tokpick_stop_params_init(tokpick_stop_params *params, size_t size);
TOKPICK_API tokpick_status tokpick_beam_params_init(tokpick_beam_params *params, size_t size);

/* The table of parameters, from which a binding or a command can make its options. */
typedef enum tokpick_param_type {
    TOKPICK_PARAM_DOUBLE = 0,
    TOKPICK_PARAM_INT64 = 1,
    TOKPICK_PARAM_UINT64 = 2,
    TOKPICK_PARAM_ORDER = 3,     /* a tokpick_order */
    TOKPICK_PARAM_IDS = 4,       /* a pointer to int32_t, then a size_t */
    TOKPICK_PARAM_SEQUENCES = 5, /* likewise */
    TOKPICK_PARAM_STAGES = 6,    /* likewise */
    TOKPICK_PARAM_BIAS = 7       /* bias_ids, bias_values and bias_count */
} TOKPICK_32_BITS tokpick_param_type;

typedef struct tokpick_param_info {
    const char *name; /* of the field, or "bias" */
    tokpick_param_type type;
    size_t offset;                   /* in tokpick_params */
    double initial, lowest, highest; /* of a number */
    const char *range;               /* in words, such as "from 0 to 1" */
    const char *help;
    const char *const *names; /* of the orders or stages by number, ended by NULL; or NULL */
    int32_t stage;            /* the tokpick_stage that it turns on, or -1 */
} tokpick_param_info;

/* NULL past the last. Later releases only append. */
TOKPICK_API const tokpick_param_info *tokpick_param_at(size_t index);

/* Applies the rules that every binding shares, to parameters that a user has set by name. Bit i of
 * `named` is 1 if the user named tokpick_param_at(i). One who names a filter or `stages` means to
 * sample, so the temperature becomes 1 unless it is named too. `has_position` is 0 for a draw with
 * neither a sampler nor a position. What would go wrong in a loop over such draws is then refused:
 * min_tokens, and a named seed whose noise is used. */
TOKPICK_API tokpick_status tokpick_params_resolve(tokpick_params *params, uint64_t named,
                                                  int has_position);

#ifdef __cplusplus
}
#endif

#endif /* TOKPICK_H */
