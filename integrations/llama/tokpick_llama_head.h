/* Skips a llama.cpp context's output projection, and computes only the logits that could change a
 * token, with ggml's own kernels and so with the same bits. MIT licence.
 *
 * Compile the C++17 files of head/, and tokpick.c with TOKPICK_HEAD. Link ggml and ggml-base.
 */
#ifndef TOKPICK_LLAMA_HEAD_H
#define TOKPICK_LLAMA_HEAD_H

#include "llama.h"
#include "tokpick.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It serves one context, on the thread that decodes. Every call but the first takes NULL for it,
 * and then reads llama.cpp's logits as they are. */
typedef struct tokpick_llama_head tokpick_llama_head;

/* Sets the callback in `params`, which must have none; make the context from them next. This takes
 * no time: the sketch is built once the context has generated for a while, on a thread of its own
 * if a core is free. `path` is the model's file, which is read if ggml has repacked the weights.
 *
 * From then on, read that context's logits only through the head. A projection on a GPU is never
 * skipped, and the callback would slow such a model, so give it no head. */
tokpick_status tokpick_llama_head_create(const char *path, struct llama_context_params *params,
                                         tokpick_llama_head **out);

/* After the context's last decode, and before the model is freed. It cuts a build short. */
void tokpick_llama_head_destroy(tokpick_llama_head *head);

/* If you give llama_attach_threadpool a pool, give the head the same. */
void tokpick_llama_head_use_threadpool(tokpick_llama_head *head, ggml_threadpool_t pool);

/* While it is paused, decodes skip nothing and are not counted, so anything may read their logits.
 */
void tokpick_llama_head_pause(tokpick_llama_head *head, bool is_paused);

/* llama_get_logits_ith, which computes the row first if it was skipped. After this, any of
 * llama.cpp's calls may read that output. */
float *tokpick_llama_head_logits(tokpick_llama_head *head, struct llama_context *context,
                                 int32_t index);

/* Output `index`, for steps with these parameters and outputs. Either may be NULL: they only tell
 * whether every logit is needed. The row lasts until the next row or decode. Its logits are NULL if
 * there is no such output, or a sampler on the backend has left a shortened array in its place.
 *
 * Call _done when you have the token. The time between decides whether the head is used. */
tokpick_row tokpick_llama_head_row(tokpick_llama_head *head, struct llama_context *context,
                                   int32_t index, const tokpick_params *params,
                                   const tokpick_outputs *outputs);
void tokpick_llama_head_done(tokpick_llama_head *head);

/* How many steps the head has served, and why not the others. All is 0, and verdict_names is NULL,
 * until it has met a projection that it knows. */
tokpick_head_stats tokpick_llama_head_stats(const tokpick_llama_head *head);

/* Why the latest decode was no step of the head's at all, as under a LoRA; or NULL. */
const char *tokpick_llama_head_obstacle(const tokpick_llama_head *head);

#ifdef __cplusplus
}
#endif

#endif /* TOKPICK_LLAMA_HEAD_H */
