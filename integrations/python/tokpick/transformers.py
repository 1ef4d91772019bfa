"""Makes a transformers model's own `generate` sample with tokpick.

`generate` builds a list of logits processors and then runs its loop. The patch takes the end of
that list, as far back as tokpick has the same edits and filters, and puts one draw in its place.
The loop stays transformers' own, and with it the cache, streamers and stopping criteria.
"""

import contextvars
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self, Unpack

import torch
import transformers as hf

import tokpick

__all__ = ["Patch", "patch"]

_logger = hf.logging.get_logger("transformers.tokpick")

# In the order that they run: each processor that tokpick has too, its name there, and how to read
# its setting. A minimum length is counted from the prompt's end.
_COUNTERPARTS: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (hf.RepetitionPenaltyLogitsProcessor, "repetition_penalty", lambda p: p.penalty),
    (hf.NoRepeatNGramLogitsProcessor, "no_repeat_ngram", lambda p: p.ngram_size),
    (hf.NoBadWordsLogitsProcessor, "bad_words", lambda p: list(p.sequence_bias)),
    (hf.MinLengthLogitsProcessor, "min_tokens", lambda p: p.min_length),
    (
        hf.MinNewTokensLengthLogitsProcessor,
        "min_tokens",
        lambda p: p.prompt_length_to_skip + p.min_new_tokens,
    ),
    (hf.TemperatureLogitsWarper, "temperature", lambda p: p.temperature),
    (hf.TopKLogitsWarper, "top_k", lambda p: p.top_k),
    (hf.TopPLogitsWarper, "top_p", lambda p: p.top_p),
    (hf.MinPLogitsWarper, "min_p", lambda p: p.min_p),
    (hf.TypicalLogitsWarper, "typical_p", lambda p: p.mass),
    (hf.EpsilonLogitsWarper, "epsilon_cutoff", lambda p: p.epsilon),
    (hf.EtaLogitsWarper, "eta_cutoff", lambda p: float(p.epsilon)),
]
# What the generation config says, and where it says it; `patch` and `generate` take the rest.
_IN_CONFIG = {name: name for _, name, _ in _COUNTERPARTS} | {
    "no_repeat_ngram": "no_repeat_ngram_size",
    "bad_words": "bad_words_ids",
    "min_tokens": "min_new_tokens",
    "end_tokens": "eos_token_id",
}
_OWN_KEYWORDS = tokpick.Params.__annotations__.keys() - _IN_CONFIG.keys()
_ARGUMENTS_BEFORE_ASSISTANT = 6


class _Call(NamedTuple):
    """What one call of `generate` was given."""

    params: dict[str, Any]
    has_own_loop: bool


_call: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("call", default=None)


class _Drawn(torch.Tensor):  # type: ignore[misc]
    """Scores that know their tokens, and become a plain tensor once they have given them.

    The loop is told to be greedy, so it calls argmax. Answering that call keeps the scores true
    for `output_scores`, and saves writing and searching a matrix for tokens that are known.
    """

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if function is not torch.argmax:
            raise RuntimeError("tokpick does not know this generation loop; remove the patch")
        scores = args[0]
        scores.__class__ = torch.Tensor
        return vars(scores).pop("tokens")


class _Draw:
    """The last logits processor of one call, with a sampler for each row."""

    def __init__(self, params: dict[str, Any], config: Any, attention_mask: Any) -> None:
        self._params = params
        self._attention_mask = attention_mask
        self._max_history = min(config.max_length + 1, 1 << 24)
        self._reports_scores = config.return_dict_in_generate and config.output_scores
        self._renormalizes = config.renormalize_logits
        self._samplers: list[tokpick.Sampler] = []
        if "seed" not in params:
            params["seed"] = int(torch.randint(2**63 - 1, ())) if config.do_sample else 0
        self._rng = tokpick.default_rng(params.pop("seed"))

    def _start(self, input_ids: Any, vocab: int) -> None:
        mask = self._attention_mask
        has_mask = mask is not None and mask.shape == input_ids.shape
        for row, prompt in enumerate(input_ids):
            sampler = self._rng.sampler(vocab, self._max_history, **self._params)
            sampler.prompt(prompt[mask[row] != 0] if has_mask else prompt)
            self._samplers.append(sampler)

    def _processed(self, batch: tokpick.Batch, device: Any) -> Any:
        rows, vocab = batch.top_ids.shape
        scores = torch.full((rows, vocab + 1), -torch.inf)  # the first column takes the ids of -1
        scores.scatter_(
            1, torch.from_numpy(batch.top_ids).long() + 1, torch.tensor(batch.top_logprobs)
        )
        return scores[:, 1:].contiguous().to(device)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self._samplers:
            for sampler, token in zip(self._samplers, input_ids[:, -1].tolist(), strict=True):
                sampler.accept(token)
        else:
            self._start(input_ids, scores.shape[-1])
        batch = tokpick.step_batch(
            scores.cpu(),
            self._samplers,
            top_n=scores.shape[-1] if self._reports_scores else None,
            scores="processed" if self._renormalizes else "processed_logits",
            threads="torch",
        )
        for error in batch.errors.values():
            raise error
        if self._reports_scores:
            scores = self._processed(batch, scores.device)
        drawn = scores.as_subclass(_Drawn)
        drawn.tokens = torch.from_numpy(batch.tokens).to(input_ids.device, torch.long)
        return drawn


def _take_over(processors: list[Any], own: list[Any], config: Any, start: int) -> dict[str, Any]:
    """Removes what tokpick will do from the end of `processors`, and returns its parameters.

    The user's `own` processors always run as they are, and so does whatever comes before one.
    """
    if config.renormalize_logits:
        processors.pop()  # it changes no token
    if not config.do_sample:
        return {"order": "vllm"}  # in which a greedy step's scores are the whole edited row
    params: dict[str, Any] = {"temperature": 1.0}
    for kind, name, setting_of in reversed(_COUNTERPARTS):
        if processors and type(processors[-1]) is kind and processors[-1] not in own:
            value = setting_of(processors.pop())
            params[name] = (
                max(value - start, params.get(name, 0)) if name == "min_tokens" else value
            )
    if config._eos_token_tensor is not None:
        params["end_tokens"] = config._eos_token_tensor.tolist()
    return params


class Patch:
    """A model's patch. `remove` undoes it, and so does leaving its `with` block."""

    # Its methods stand in the model's attributes, where a copy or a pickle of the model finds them
    # and binds them to itself. A closure would go on using the first model.
    def __init__(self, model: Any, params: tokpick.Params) -> None:
        self._model = model
        self._params = params
        self._hidden = vars(model).get("generate")
        model.generate = self._generate
        model._get_logits_processor = self._get_logits_processor

    def remove(self) -> None:
        if _patch_of(self._model) is self:
            del self._model.generate, self._model._get_logits_processor
            if self._hidden:
                self._model.generate = self._hidden

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def _generate(self, *args: Any, **kwargs: Any) -> Any:
        others = [
            *args[_ARGUMENTS_BEFORE_ASSISTANT:],
            *map(kwargs.get, ("assistant_model", "custom_generate")),
        ]
        call = _Call(
            {name: kwargs.pop(name) for name in _OWN_KEYWORDS & kwargs.keys()},
            any(other is not None for other in others),
        )
        generate = self._hidden or functools.partial(type(self._model).generate, self._model)
        outer = _call.set(call)
        try:
            return generate(*args, **kwargs)
        finally:
            _call.reset(outer)

    def _get_logits_processor(self, generation_config: Any, **arguments: Any) -> Any:
        model, config, call = self._model, generation_config, _call.get()
        processors = type(model)._get_logits_processor(model, config, **arguments)
        if call is None or config.is_assistant:
            return processors
        params = {**self._params, **call.params}
        # Continuous batching, and models that write their own `generate`, pass no model_kwargs.
        has_own_loop = call.has_own_loop or arguments.get("model_kwargs") is None
        if has_own_loop or config.get_generation_mode() not in ("sample", "greedy_search"):
            if call.params:
                raise ValueError(f"{sorted(call.params)} need plain sampling or greedy search")
            if params:
                _logger.warning_once(f"tokpick's {sorted(params)} do nothing in this mode")
            return processors
        if not params and not (config.do_sample and model.device.type == "cpu"):
            return processors

        own = arguments.get("logits_processor") or []
        params = _take_over(processors, own, config, arguments["input_ids_seq_length"]) | params
        mask_name = (
            "decoder_attention_mask" if model.config.is_encoder_decoder else "attention_mask"
        )
        mask = arguments["model_kwargs"].get(mask_name)
        processors.append(_Draw(params, config, mask))
        config.do_sample = False  # this call's own copy
        return processors


def _patch_of(model: Any) -> Patch | None:
    return getattr(vars(model).get("_get_logits_processor"), "__self__", None)


def patch(model: Any, **params: Unpack[tokpick.Params]) -> Patch:
    """Makes `model.generate`, and pipelines over the model, sample with tokpick.

    `params` are filters and penalties that transformers lacks, such as `dry_multiplier`. A call of
    `generate` takes them too, and `seed`. Patching again replaces the patch.
    """
    for name in params.keys() & (_IN_CONFIG.keys() | {"seed"}):
        raise TypeError(f"pass {_IN_CONFIG.get(name, name)} to generate, not {name} to patch")
    model = model.get_base_model() if hasattr(model, "peft_type") else model
    model = getattr(model, "_orig_mod", model)  # from torch.compile
    if not isinstance(model, hf.GenerationMixin):
        raise TypeError(f"{type(model).__name__} is not a transformers model that can generate")
    has_own_loop = isinstance(model.generate, functools.partial) or any(
        getattr(type(model), name) is not getattr(hf.GenerationMixin, name)
        for name in ("_sample", "_get_logits_processor")
    )
    if has_own_loop:
        raise TypeError(f"{type(model).__name__} samples in a loop of its own")
    tokpick.check_params(model.config.get_text_config().vocab_size, **params)
    if earlier := _patch_of(model):
        earlier.remove()
    return Patch(model, params)
